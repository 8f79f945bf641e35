"""A probability distribution from cell masses, with SciPy's methods."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pmfield.arguments import check_count, check_interval, check_probability, check_unitless
from pmfield.data.reading import decode_arrow
from pmfield.distributions.continuous import ContinuousDensity
from pmfield.distributions.modes import find_modes
from pmfield.grids.grid import Grid
from pmfield.jit import Floats

__all__ = ["Distribution", "read_points"]

_BLOCK_SIZE = 16_384  # Points at a time, so that temporaries stay in the cache.
_NO_ATOMS, _UNIT_WEIGHT = np.empty(0), np.ones(1)


class Distribution:
    """A continuous density, and any point masses beside it.

    Parameters
    ----------
    density
        The continuous part. On a circle, ``cdf`` and the quantiles count from the lower bound.
    atoms
        The locations of the point masses, in increasing order.
    weights
        The probability of the continuous part, which may be 0, and then of each point mass.
    reference_angle
        On a circle, ``mean`` is given within half a turn of this angle, so that the means of
        similar densities stay together across the periodic boundary. By default it lies
        within the bounds.
    """

    def __init__(
        self,
        density: ContinuousDensity,
        atoms: Floats = _NO_ATOMS,
        weights: Floats = _UNIT_WEIGHT,
        reference_angle: float = math.nan,
    ) -> None:
        self.density, self.grid, self.masses = density, density.grid, density.masses
        self.atoms, self.atom_masses, self.continuous_mass = atoms, weights[1:], float(weights[0])
        self._reference_angle = reference_angle

    @classmethod
    def from_masses(
        cls, grid: Grid, masses: ArrayLike, atoms: ArrayLike = (), atom_masses: ArrayLike = ()
    ) -> Self:
        """The smooth distribution with these cell probabilities in its continuous part."""
        locations = grid.wrap(read_points(atoms, "atoms"))
        atom_masses = np.asarray(atom_masses, float)
        if atom_masses.sum() > 1:
            raise ValueError(f"atom_masses must sum to at most 1, but sum to {atom_masses.sum()}.")
        order = np.argsort(locations)
        weights = np.append(1 - atom_masses.sum(), atom_masses[order])
        return cls(
            ContinuousDensity.from_masses(grid, np.asarray(masses)), locations[order], weights
        )

    def pdf(self, x: ArrayLike) -> Any:
        """The density of the continuous part, which integrates to ``continuous_mass``."""
        return _map_blocks(lambda block: np.exp(self._compute_logpdf(block)), x)

    def logpdf(self, x: ArrayLike) -> Any:
        """The log of ``pdf``: finite on an open side, and −inf outside declared bounds."""
        return _map_blocks(self._compute_logpdf, x)

    def cdf(self, x: ArrayLike) -> Any:
        """The probability of a value at or below x."""
        return np.exp(self.logcdf(x))

    def logcdf(self, x: ArrayLike) -> Any:
        """The log of ``cdf``, accurate where that underflows."""
        return _map_blocks(lambda block: self._compute_log_tail_mass(block, 1), x)

    def sf(self, x: ArrayLike) -> Any:
        """The probability of a value above x, accurate where ``1 − cdf`` is not."""
        return np.exp(self.logsf(x))

    def logsf(self, x: ArrayLike) -> Any:
        """The log of ``sf``, accurate where that underflows."""
        return _map_blocks(lambda block: self._compute_log_tail_mass(block, -1), x)

    def hazard(self, x: ArrayLike) -> Any:
        """The hazard rate ``pdf / sf``. It is NaN above the support."""
        with np.errstate(invalid="ignore"):
            return np.exp(self.logpdf(x) - self.logsf(x))

    def ppf(self, q: ArrayLike) -> Any:
        """The least x at which ``cdf`` reaches q; NaN unless 0 ≤ q ≤ 1."""
        return _map_blocks(lambda block: self._compute_quantile(block, 1), q, "q")

    def isf(self, q: ArrayLike) -> Any:
        """The inverse of ``sf``."""
        return _map_blocks(lambda block: self._compute_quantile(block, -1), q, "q")

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Any = None) -> Any:
        """Random values. ``random_state`` is a seed, a ``Generator`` or a ``RandomState``.

        As in SciPy, ``None`` uses NumPy's global state, which ``np.random.seed`` sets.
        """
        use_global = random_state is None or random_state is np.random
        rng: Any = np.random if use_global else np.random.default_rng(random_state)
        return self.ppf(rng.random(size))

    def support(self) -> tuple[float, float]:
        """The least and the greatest possible value."""
        lower, upper = self.grid.support if self.continuous_mass else (np.inf, -np.inf)
        return float(self.atoms.min(initial=lower)), float(self.atoms.max(initial=upper))

    def median(self) -> float:
        return float(self.ppf(0.5))

    def interval(self, confidence: ArrayLike) -> tuple[Any, Any]:
        """The equal-tailed range that holds a new value with probability ``confidence``."""
        tail_mass = (1 - read_points(confidence, "confidence")) / 2
        if ((tail_mass < 0) | (tail_mass > 0.5)).any():
            raise ValueError(f"confidence must lie between 0 and 1, but is {confidence!r}.")
        return self.ppf(tail_mass), self.isf(tail_mass)

    def hdi(self, prob: float = 0.9) -> tuple[float, float]:
        """The shortest interval that holds a new value with probability ``prob``, as in ArviZ."""
        prob, lower, upper = check_probability("prob", prob), 0.0, 1.0
        for _ in range(4):  # Search the mass below the interval on ever finer meshes.
            below = np.linspace(lower, upper, 65) * (1 - prob)
            # Just past a jump of the cdf, the interval starts at the next possible value.
            starts = self.ppf(np.where(below > 0, below + 1e-12, 0))
            stops = self.ppf(np.minimum(below + prob, 1))
            best = int(np.argmin(stops - starts))
            lower, upper = below[[max(best - 1, 0), min(best + 1, 64)]] / (1 - prob)
        return float(starts[best]), float(stops[best])

    def expect(
        self,
        func: Callable[[Any], Any] | None = None,
        lb: float | None = None,
        ub: float | None = None,
        conditional: bool = False,
    ) -> float:
        """The mean of ``func(x)``, by default of x, over values from ``lb`` to ``ub``, as in SciPy.

        With ``conditional`` it is the mean given that x lies in that range.
        """
        if func is None and lb is None and ub is None:
            return self._compute_moment(1, 0.0)
        lower, upper = check_interval("(lb, ub)", (lb, ub), open_ends=True)
        x, weights = self.density.build_quadrature(lower, upper)
        is_inside = (self.atoms >= lower) & (self.atoms <= upper)
        x = np.append(x, self.atoms[is_inside])
        weights = np.append(self.continuous_mass * weights, self.atom_masses[is_inside])
        x, weights = x[weights > 0], weights[weights > 0]
        total = float(weights @ (x if func is None else _apply_function(func, x)))
        return total / float(weights.sum()) if conditional else total

    def moment(self, order: int) -> float:
        """The mean of x to the power ``order``; ±inf or NaN where a heavy tail leaves none."""
        return self._compute_moment(check_count("order", order, 0), 0.0)

    def mean(self) -> float:
        """The mean. On a circle it is the mean direction, or NaN if there is none."""
        if not self.grid.periodic:
            center = self.median()
            return center + self._compute_moment(1, center)
        turns, weights = self._angular_quadrature
        resultant = weights @ np.exp(2j * np.pi * turns)
        turn = np.angle(resultant) / (2 * np.pi) % 1 if abs(resultant) > 1e-9 else math.nan
        mean = float(self.grid.wrap(self.grid.from_unit(np.asarray(turn))))
        if math.isnan(self._reference_angle):
            return mean
        return self._reference_angle + math.remainder(
            mean - self._reference_angle, self.grid.length
        )

    def var(self) -> float:
        """The variance. On a circle it is the mean squared arc from the mean direction."""
        mean = self.mean()
        if not self.grid.periodic:
            return self._compute_moment(2, mean) if math.isfinite(mean) else abs(mean)
        turns, weights = self._angular_quadrature
        center = 0.5 if math.isnan(mean) else self.grid.to_unit(np.asarray(mean))
        return float(weights @ ((turns - center + 0.5) % 1 - 0.5) ** 2) * self.grid.length**2

    def std(self) -> float:
        return math.sqrt(self.var())

    def modes(self) -> Floats:
        """The peaks of ``pdf``, highest first. A flat density has none.

        For a discrete distribution they are the values more probable than their neighbors.
        """
        if not self.continuous_mass:
            masses = np.pad(self.atom_masses, 1)
            is_peak = (masses[1:-1] > masses[:-2]) & (masses[1:-1] >= masses[2:])
            return self.atoms[is_peak][np.argsort(-self.atom_masses[is_peak], kind="stable")]
        peaks = find_modes(self.grid, self.density.compute_cell_log_pdf(), self._compute_logpdf)
        return peaks[np.argsort(-self._compute_logpdf(peaks), kind="stable")]

    def entropy(self) -> float:
        """In nats: of the continuous part alone or, without one, of the point masses."""
        if not self.continuous_mass:
            return -float(self.atom_masses @ np.log(np.maximum(self.atom_masses, 1e-300)))
        x, weights = self.density.build_quadrature()
        return -float(weights @ self.density.logpdf(x))

    def wrap_points(self, x: Floats) -> Floats:
        """Angles within the bounds, for the cdf: the upper bound holds all of the mass."""
        top = self.grid.bounds[1]
        return np.where(x == top, top, self.grid.wrap(x)) if self.grid.periodic else x

    @cached_property
    def _angular_quadrature(self) -> tuple[Floats, Floats]:
        x, weights = self.density.build_quadrature()
        turns = self.grid.to_unit(np.append(x, self.atoms))
        return turns, np.append(self.continuous_mass * weights, self.atom_masses)

    def _compute_moment(self, order: int, center: float) -> float:
        total = float(self.atom_masses @ (self.atoms - center) ** order)
        if self.continuous_mass:
            total += self.continuous_mass * self.density.compute_moment(order, center)
        return total

    @property
    def _log_continuous_mass(self) -> float:
        return math.log(self.continuous_mass) if self.continuous_mass else -math.inf

    def _compute_logpdf(self, x: Floats) -> Floats:
        return self.density.logpdf(x) + self._log_continuous_mass

    def _sum_atom_masses(self, sign: int) -> Floats:
        """The mass of the first 0, 1, 2, … atoms, in the order of sign · x."""
        return np.cumsum(np.append(0, self.atom_masses[::sign]))

    def _compute_log_tail_mass(self, x: Floats, sign: int) -> Floats:
        """The log of the mass at or below x, or with ``sign=-1`` above it."""
        x = self.wrap_points(x)
        continuous = self.density.compute_log_tail_mass(x, sign) + self._log_continuous_mass
        if not self.atoms.size:
            return continuous
        counts = np.searchsorted(
            sign * self.atoms[::sign], sign * x, "right" if sign > 0 else "left"
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.minimum(
                np.logaddexp(continuous, np.log(self._sum_atom_masses(sign)[counts])), 0
            )

    def _compute_quantile(self, q: Floats, sign: int) -> Floats:
        is_interior = (q > 0) & (q < 1)
        levels = np.where(is_interior, q, 0.5)
        if self.atoms.size:  # Each atom occupies an interval of q.
            atoms, cumulative = self.atoms[::sign], self._sum_atom_masses(sign)
            continuous = np.exp(self.density.compute_log_tail_mass(atoms, sign))
            starts = self.continuous_mass * continuous + cumulative[:-1]
            indices = np.searchsorted(starts + self.atom_masses[::sign], levels)
            if not self.continuous_mass:
                indices = np.minimum(indices, atoms.size - 1)
            is_atom = (levels >= np.append(starts, np.inf)[indices]) | (not self.continuous_mass)
            levels = ((levels - cumulative[indices]) / (self.continuous_mass or 1)).clip(0, 1)
            x = self.density.compute_quantile(levels, sign)
            x[is_atom] = atoms[indices[is_atom]]
        else:
            x = self.density.compute_quantile(levels, sign)
        if not is_interior.all():
            x[~is_interior] = np.nan
            x[q == 0], x[q == 1] = self.support()[::sign]
        return x


def _apply_function(function: Callable[[Any], Any], x: Floats) -> Floats:
    """SciPy's ``expect`` passes one number at a time, so ``function`` may not accept an array."""
    try:
        return np.broadcast_to(function(x), x.shape)
    except TypeError, ValueError:
        return np.array([function(point) for point in x.tolist()])


def read_points(x: ArrayLike, argument: str = "x") -> Floats:
    """Floats of the same shape, with NaN for masked entries."""
    check_unitless(argument, x)
    decoded = decode_arrow(x)
    points = np.asarray(np.ma.filled(np.asanyarray(decoded, dtype=float), np.nan))
    return points if decoded is x else points.reshape(getattr(x, "shape", -1))


def _map_blocks(
    function: Callable[[Floats], Floats], values: ArrayLike, argument: str = "x"
) -> Any:
    """Apply a function of flat arrays, keeping the shape; a scalar gives a scalar."""
    array = read_points(values, argument)
    flat = array.ravel()
    result = np.empty(flat.size)
    for start in range(0, flat.size, _BLOCK_SIZE):
        result[start : start + _BLOCK_SIZE] = function(flat[start : start + _BLOCK_SIZE])
    return result.reshape(array.shape)[()]
