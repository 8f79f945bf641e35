"""One model with its data on the cells: what both engines work on."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.likelihoods.packed import NEEDS_INTENSITY, pack_likelihood
from pmfield.likelihoods.protocol import Likelihood
from pmfield.priors.factory import build_prior
from pmfield.priors.protocol import Prior
from pmfield.priors.scale import ScalePrior

__all__ = ["Model", "find_max_proper_order"]


@dataclass(frozen=True, eq=False)
class Model:
    """A grid, the likelihood on it and the settings of the prior.

    Attributes
    ----------
    ell
        The fixed ℓ, or ``None`` if it follows ``ell_prior``.
    looseness
        A factor on the sd of the η-th differences at each cell, or ``None`` for 1 everywhere.
    polynomial_sd
        The prior sd of the free polynomials' Legendre coefficients, or ``None`` for a flat prior.
    reference
        A known factor on the density at each cell, or ``None`` for 1 everywhere.
    """

    grid: Grid
    likelihood: Likelihood
    eta: float
    ell_prior: ScalePrior
    ell: float | None = None
    looseness: Floats | None = None
    polynomial_sd: float | None = None
    reference: Floats | None = None

    def __post_init__(self) -> None:
        counts = self.likelihood.counts
        if self.has_flat_polynomials and self.eta > (max_order := find_max_proper_order(counts)):
            raise ValueError(
                f"With eta={self.eta} the posterior is improper: {np.count_nonzero(counts)} "
                f"nonempty cells do not identify the polynomials of degree below {self.eta}. "
                f"Use eta={max_order} or lower, or set polynomial_sd."
            )

    @property
    def has_flat_polynomials(self) -> bool:
        return self.polynomial_sd is None and not self.grid.periodic

    @cached_property
    def prior(self) -> Prior:
        return build_prior(self.grid, self.eta, self.looseness, self.polynomial_sd, self.reference)

    @property
    def total(self) -> float:
        """The number of points."""
        return self.likelihood.total

    @property
    def noise_count(self) -> int:
        """The length of the whitened coordinates z."""
        return self.grid.size

    def compute_saturated_value(self) -> float | None:
        """An upper bound on the log-likelihood of any field, if one is known."""
        return self.likelihood.compute_saturated_value(self.prior.base_measure)

    @property
    def is_multinomial(self) -> bool:
        """Whether the counts on the cells are all of the data, at equal exposure."""
        return not self.packed_likelihood[NEEDS_INTENSITY]

    @cached_property
    def packed_likelihood(self) -> Floats:
        """The likelihood of a log-density per unit x, in the form that the samplers read."""
        return pack_likelihood(self.likelihood, self.grid.spans)

    @cached_property
    def log_jacobian(self) -> Floats:
        """log Q + φ on each cell: −log L, if there is no warp and no reference."""
        reference = 1.0 if self.reference is None else self.reference
        return np.log(self.grid.spacings / self.grid.widths * reference)

    @property
    def evidence_offset(self) -> float:
        """log p(x | ℓ) less a solution's ``score``."""
        return float(self.likelihood.counts @ self.log_jacobian) + self.likelihood.log_constant

    @property
    def log_scale_bounds(self) -> tuple[float, float]:
        """The range of log(ℓ/L) that the prior allows."""
        (lower, upper), log_length = self.ell_prior.log_bounds, math.log(self.grid.length)
        return lower - log_length, upper - log_length

    def to_log_scale(self, ell: float) -> float:
        """log(ℓ/L), the engines' variable."""
        return math.log(ell / self.grid.length)

    def to_ell(self, log_scale: float) -> float:
        return math.inf if log_scale > 700 else self.grid.length * math.exp(log_scale)

    def compute_log_scale_prior(self, log_scale: Floats) -> Floats:
        return self.ell_prior.compute_log_density(log_scale + math.log(self.grid.length))

    def compute_masses(self, expected_counts: Floats) -> Floats:
        """The cell probabilities that give these expected counts."""
        masses = expected_counts / self.likelihood.exposure
        return masses / masses.sum()

    def compute_wavenumbers(self, sigma: float, expected_counts: Floats) -> Floats:
        """L over the correlation length of the posterior, at each cell."""
        sd = sigma if self.looseness is None else sigma * self.looseness
        return (expected_counts / self.grid.base_measure * sd**2) ** (0.5 / self.eta)

    def is_equal(self, other: Model) -> bool:
        def get_settings(model: Model) -> tuple[object, ...]:
            return model.grid, model.eta, model.ell_prior, model.ell, model.polynomial_sd

        return (
            get_settings(self) == get_settings(other)
            and np.array_equal(self.packed_likelihood, other.packed_likelihood)
            and np.array_equal(self.looseness, other.looseness)  # type: ignore[arg-type]
        )


def find_max_proper_order(counts: Floats) -> int:
    """The largest η, up to 4, at which flat polynomials leave the posterior proper.

    It is improper if a polynomial of degree below η is zero on the nonempty cells and positive
    on the rest. That takes one root for each cell, and an even number for each interior run.
    """
    nonempty = np.flatnonzero(counts)
    if nonempty.size >= 4:
        return 4
    runs = np.split(nonempty, np.flatnonzero(np.diff(nonempty) > 1) + 1)
    interior = [run for run in runs if run.size and run[0] > 0 and run[-1] < counts.size - 1]
    return max(min(4, nonempty.size + sum(run.size % 2 for run in interior)), 1)
