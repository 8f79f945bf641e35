"""Known densities: one set to tune on, and a disjoint one to report on."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

__all__ = ["COVERAGE_SETS", "REPORTED", "TUNING", "Bounds", "Target"]

type Bounds = tuple[float | None, float | None]


@dataclass(frozen=True, eq=False)
class Target:
    """A mixture of frozen SciPy distributions, with weights that sum to one."""

    name: str
    components: tuple[Any, ...]
    weights: tuple[float, ...] = (1.0,)

    @cached_property
    def bounds(self) -> Bounds:
        """The ends of the support, with ``None`` for an open side."""
        ends = np.array([part.support() for part in self.components])
        lower, upper = (float(e) if np.isfinite(e) else None for e in (ends.min(), ends.max()))
        return lower, upper

    @cached_property
    def quantiles(self) -> np.ndarray:
        """Quantiles of each component out to 1e-9, so that low-weight components are resolved."""
        levels = stats.norm.cdf(np.linspace(-6, 6, 1200 // len(self.components)))
        return np.concatenate([part.ppf(levels) for part in self.components])

    def pdf(self, x: ArrayLike) -> np.ndarray:
        """Evaluate the density."""
        return np.dot(self.weights, [part.pdf(x) for part in self.components])

    def cdf(self, x: ArrayLike) -> np.ndarray:
        """Evaluate the distribution function."""
        return np.dot(self.weights, [part.cdf(x) for part in self.components])

    def ppf(self, levels: ArrayLike) -> np.ndarray:
        """Evaluate the quantile function, by interpolation."""
        x = np.sort(self.quantiles)
        return np.interp(levels, self.cdf(x), x)

    def sample(self, size: int, seed: int) -> np.ndarray:
        """Draw values from a stream that is unique to this target, size and seed."""
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), size, seed])
        counts = rng.multinomial(size, self.weights)
        draws = [p.rvs(n, random_state=rng) for p, n in zip(self.components, counts, strict=True)]
        return rng.permutation(np.concatenate(draws))


def _build_mixture(name: str, *rows: tuple[float, float, float]) -> Target:
    """Build a normal mixture from rows of (weight, mean, standard deviation)."""
    return Target(name, tuple(stats.norm(m, s) for _, m, s in rows), tuple(w for w, _, _ in rows))


# Marron and Wand (1992), "Exact mean integrated squared error". R's nor1mix has the same
# parameters, except that it shifts and rescales the second mixture.
_MARRON_WAND = (
    _build_mixture("MW1 Gaussian", (1, 0, 1)),
    _build_mixture("MW2 skewed", (0.2, 0, 1), (0.2, 1 / 2, 2 / 3), (0.6, 13 / 12, 5 / 9)),
    _build_mixture(
        "MW3 strongly skewed", *((1 / 8, 3 * ((2 / 3) ** k - 1), (2 / 3) ** k) for k in range(8))
    ),
    _build_mixture("MW4 kurtotic", (2 / 3, 0, 1), (1 / 3, 0, 0.1)),
    _build_mixture("MW5 outlier", (0.1, 0, 1), (0.9, 0, 0.1)),
    _build_mixture("MW6 bimodal", (0.5, -1, 2 / 3), (0.5, 1, 2 / 3)),
    _build_mixture("MW7 separated bimodal", (0.5, -1.5, 0.5), (0.5, 1.5, 0.5)),
    _build_mixture("MW8 skewed bimodal", (0.75, 0, 1), (0.25, 1.5, 1 / 3)),
    _build_mixture("MW9 trimodal", (0.45, -1.2, 0.6), (0.45, 1.2, 0.6), (0.1, 0, 0.25)),
    _build_mixture("MW10 claw", (0.5, 0, 1), *((0.1, k / 2 - 1, 0.1) for k in range(5))),
    _build_mixture(
        "MW11 double claw",
        *((0.49, mean, 2 / 3) for mean in (-1, 1)),
        *((1 / 350, (k - 3) / 2, 0.01) for k in range(7)),
    ),
    _build_mixture(
        "MW12 asymmetric claw",
        (0.5, 0, 1),
        *((2 ** (1 - k) / 31, k + 0.5, 2**-k / 10) for k in range(-2, 3)),
    ),
    _build_mixture(
        "MW13 asymmetric double claw",
        *((0.46, mean, 2 / 3) for mean in (-1, 1)),
        *((1 / 300, -k / 2, 0.01) for k in (1, 2, 3)),
        *((7 / 300, k / 2, 0.07) for k in (1, 2, 3)),
    ),
    _build_mixture(
        "MW14 smooth comb",
        *((2 ** (5 - k) / 63, (65 - 96 / 2**k) / 21, 32 / 63 / 2**k) for k in range(6)),
    ),
    _build_mixture(
        "MW15 discrete comb",
        *((2 / 7, (12 * k - 15) / 7, 2 / 7) for k in range(3)),
        *((1 / 21, 2 * k / 7, 1 / 21) for k in (8, 9, 10)),
    ),
)

REPORTED = (
    *_MARRON_WAND,
    Target("uniform", (stats.uniform(),)),
    Target("beta(2, 5)", (stats.beta(2, 5),)),
    Target("arcsine", (stats.arcsine(),)),
    Target("exponential", (stats.expon(),)),
    Target("gamma(3)", (stats.gamma(3),)),
    Target("lognormal(1)", (stats.lognorm(1),)),
    Target("Cauchy", (stats.cauchy(),)),
    Target("Student t(3)", (stats.t(3),)),
    Target("Pareto(2)", (stats.pareto(2),)),
)

TUNING = (
    _build_mixture("near Gaussian", (0.6, -0.2, 1), (0.4, 0.3, 1.1)),
    _build_mixture("leaning", (0.55, 0, 0.7), (0.3, 0.8, 1), (0.15, 1.8, 1.3)),
    _build_mixture("ramp", *((0.2, -2 * 0.55**k, 0.8 * 0.55**k) for k in range(5))),
    _build_mixture("peaked", (0.55, 0, 1.4), (0.45, 0.3, 0.22)),
    _build_mixture("contaminated", (0.85, 0, 0.5), (0.15, 0.8, 3.5)),
    _build_mixture("two hills", (0.42, -1.1, 0.7), (0.58, 1.2, 0.85)),
    _build_mixture("two islands", (0.35, -2.4, 0.5), (0.65, 1.8, 0.8)),
    _build_mixture("shoulder", (0.8, 0, 1.2), (0.2, -1.5, 0.5)),
    _build_mixture("three hills", (0.3, -2, 0.7), (0.45, 0.2, 0.6), (0.25, 1.9, 0.4)),
    _build_mixture("fork", (0.55, 0, 1.3), *((0.15, mean, 0.12) for mean in (-0.9, -0.1, 0.8))),
    _build_mixture(
        "needles",
        (0.6, -0.5, 0.9),
        (0.36, 1.4, 0.6),
        *((0.01, mean, 0.02) for mean in (-1.3, -0.2, 0.7, 1.7)),
    ),
    _build_mixture("even comb", *((0.2, 1.3 * k - 2, 0.22) for k in range(5))),
    _build_mixture(
        "fading comb",
        (0.4, 2, 0.7),
        (0.28, -0.6, 0.3),
        (0.17, -1.8, 0.14),
        (0.1, -2.4, 0.07),
        (0.05, -2.75, 0.035),
    ),
    Target("truncated normal", (stats.truncnorm(-0.6, 1.4),)),
    Target("beta(0.6, 1.8)", (stats.beta(0.6, 1.8),)),
    Target("two betas", (stats.beta(3, 7), stats.beta(9, 2.5)), (0.6, 0.4)),
    Target("half-normal", (stats.halfnorm(),)),
    Target("Weibull(1.6)", (stats.weibull_min(1.6),)),
    Target("inverse Gaussian(1.5)", (stats.invgauss(1.5),)),
    Target("Student t(1.5)", (stats.t(1.5),)),
    Target("Johnson SU(-0.5, 1)", (stats.johnsonsu(-0.5, 1),)),
    Target("log-logistic(1.7)", (stats.fisk(1.7),)),
)


def _select_targets(targets: tuple[Target, ...], *names: str) -> tuple[Target, ...]:
    return tuple(each for each in targets if each.name in names or each.name.split()[0] in names)


_ROUGH_TUNING = _select_targets(TUNING, "ramp", "fork", "needles", "even comb", "fading comb")
COVERAGE_SETS = {
    "smooth": (
        *_select_targets(REPORTED, "MW1", "MW2", "MW5", "MW6", "MW7", "MW8", "beta(2, 5)"),
        *_select_targets(REPORTED, "exponential", "gamma(3)", "lognormal(1)"),
        Target("Student t(5)", (stats.t(5),)),
        Target("logistic", (stats.logistic(),)),
        Target("Gumbel", (stats.gumbel_r(),)),
        Target("skew normal(4)", (stats.skewnorm(4),)),
    ),
    "rough": _select_targets(REPORTED, "MW3", "MW4", *(f"MW{number}" for number in range(9, 16))),
    "tuning": tuple(each for each in TUNING if each not in _ROUGH_TUNING),
}
