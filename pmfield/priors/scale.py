"""Priors on the smoothness scale ℓ."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba.extending import register_jitable

from pmfield.jit import Floats
from pmfield.scipy_adapter import adapt_distribution, is_random_variable

__all__ = ["FAMILIES", "LOG_UNIFORM", "ScalePrior", "evaluate_log_prior"]

FAMILIES = ("lognorm", "loguniform", "gamma", "invgamma")
_LOG_NORMAL, LOG_UNIFORM, _GAMMA = range(3)


@dataclass(frozen=True)
class ScalePrior:
    """A SciPy family, kept as plain numbers so that it can be saved and compiled.

    ``(a, b)`` is (mean, sd) of log ℓ for ``lognorm``, the two ends for ``loguniform``, and
    (shape, scale) for ``gamma`` and ``invgamma``.
    """

    family: str
    a: float
    b: float

    @classmethod
    def from_length(cls, length: float) -> Self:
        return cls("lognorm", math.log(0.1 * length), 2.5)

    @classmethod
    def from_scipy(cls, frozen: Any) -> Self:
        if is_random_variable(frozen):
            return cls._from_random_variable(frozen)
        family = getattr(getattr(frozen, "dist", None), "name", None)
        family = "loguniform" if family == "reciprocal" else family
        if family not in FAMILIES:
            raise TypeError(
                "ell_prior must be a frozen SciPy lognorm, loguniform, gamma or invgamma, such "
                f"as scipy.stats.lognorm(1, scale=0.5), but is {family or frozen!r}."
            )
        names = [*frozen.dist.shapes.split(", "), "loc", "scale"]
        parameters = (
            {"loc": 0, "scale": 1} | dict(zip(names, frozen.args, strict=False)) | frozen.kwds
        )
        *shapes, loc, scale = (float(parameters[name]) for name in names)
        if loc != 0 or math.isnan(frozen.support()[0]):
            raise ValueError("ell_prior must have loc=0 and valid, positive parameters.")
        if family == "lognorm":
            return cls(family, math.log(scale), shapes[0])
        if family == "loguniform":
            return cls(family, shapes[0] * scale, shapes[1] * scale)
        return cls(family, shapes[0], scale)

    @classmethod
    def _from_random_variable(cls, variable: Any) -> Self:
        """Identify the family from the density, since a transformed variable has no family name."""
        distribution = adapt_distribution(variable)
        lower, upper = distribution.support()
        if hasattr(distribution, "logpdf") and np.ndim(lower) == 0 and lower >= 0:
            tail = np.geomspace(1e-6, 0.4, 16)
            with np.errstate(all="ignore"):
                ell = distribution.ppf(np.concatenate([tail, [0.5], 1 - tail[::-1]]))
                ell = ell[(ell > 1e-100) & (ell < 1e100)]
                log_ell = np.log(ell)
                expected = distribution.logpdf(ell) + log_ell
            if 0 < lower < upper < math.inf:
                candidates = [cls("loguniform", float(lower), float(upper))]
            elif ell.size > 3 and np.isfinite(expected).all():
                candidates = cls._fit_families(log_ell, expected)
            else:
                candidates = []
            for prior in candidates:
                if ell.size and np.abs(prior.compute_log_density(log_ell) - expected).max() < 1e-6:
                    return prior
        raise TypeError(
            "ell_prior must be a log-normal, log-uniform, gamma or inverse gamma distribution "
            f"with no shift, such as scipy.stats.exp(scipy.stats.Normal()), but is {variable}."
        )

    @classmethod
    def _fit_families(cls, log_ell: Floats, log_density: Floats) -> list[Self]:
        """Least-squares fits: in t = log ℓ, each log-density is linear in 1, t and t² or e^±t."""

        def solve_coefficients(t: Floats, term: Floats) -> list[float]:
            design = np.column_stack([t, -term, np.ones_like(t)])
            return np.linalg.lstsq(design, log_density)[0][:2].tolist()

        priors = []
        center = float(log_ell.mean())
        slope, precision = solve_coefficients(log_ell - center, (log_ell - center) ** 2 / 2)
        if precision > 0:
            priors.append(cls("lognorm", center + slope / precision, precision**-0.5))
        for family, sign in (("gamma", 1), ("invgamma", -1)):
            offset = float(np.max(sign * log_ell))
            t = sign * log_ell - offset
            shape, rate = solve_coefficients(t, np.exp(t))
            if shape > 0 and rate > 0:
                priors.append(cls(family, shape, (math.exp(offset) / rate) ** sign))
        return priors

    def compute_log_density(self, log_ell: Floats) -> Floats:
        """The log-density of log ℓ."""
        log_density, _ = evaluate_log_prior(FAMILIES.index(self.family), self.a, self.b, log_ell)
        if self.family != "loguniform":
            return log_density
        lower, upper = self.log_bounds
        inside = (log_ell >= lower - 1e-12) & (log_ell <= upper + 1e-12)
        return np.where(inside, log_density, -np.inf)

    @property
    def log_bounds(self) -> tuple[float, float]:
        """The range of log ℓ outside which the density is some 25 nats below its peak."""
        a, b = self.a, self.b
        if self.family == "lognorm":
            return a - 7 * b, a + 7 * b
        if self.family == "loguniform":
            return math.log(a), math.log(b)
        low, high = math.log(a) - 25 / a - 7 / math.sqrt(a), math.log(a + 7 * math.sqrt(a) + 25)
        low, high = (low, high) if self.family == "gamma" else (-high, -low)
        return math.log(b) + low, math.log(b) + high


@register_jitable
def evaluate_log_prior(family_index: int, a: float, b: float, log_ell: Any) -> tuple[Any, Any]:
    """The log-density of log ℓ within the support, and its derivative."""
    if family_index == _LOG_NORMAL:
        score = (log_ell - a) / b
        return -score * score / 2 - math.log(b * math.sqrt(2 * math.pi)), -score / b
    if family_index == LOG_UNIFORM:
        return -math.log(math.log(b / a)), 0.0
    sign = 1.0 if family_index == _GAMMA else -1.0
    log_gamma = sign * (log_ell - math.log(b))
    gamma = np.exp(np.minimum(log_gamma, 700.0))
    return a * log_gamma - gamma - math.lgamma(a), sign * (a - gamma)
