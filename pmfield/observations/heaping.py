"""Heaping: each value is rounded to one of several steps (the model of Heitjan and Rubin)."""

from typing import NamedTuple

import numpy as np

from pmfield.data.rounding import Lattice
from pmfield.jit import Floats
from pmfield.observations.coarsening import Bins
from pmfield.observations.overdispersion import MIN_BINS, compute_residuals

__all__ = ["Heaping", "find_heaping", "measure_bulk"]

_DECIMAL_STEPS = np.array([1, 2, 2.5, 5])
_LATTICE_MULTIPLES = np.array([2, 3, 4, 5, 6, 10, 12, 15, 24, 30, 60])
_MAX_STEP = 1.3  # In interquartile ranges. A coarser heap cannot be told from a mode.
_MAX_SITES = 1000
_MIN_SCORE = 4.0  # Standard errors.
_MIN_RELATIVE_EXCESS = 0.25  # The curvature of a smooth density gives less.
_MIN_PROBABILITY = 0.004
_EM_ITERATIONS = 200
_BLOCK_COUNT = 8
_MAX_INFORMATION = 0.08  # Nats of mutual information between x and the step.
_MAX_HEAP_RATIO = 2.5
_ATOM_RATIO = 5.0  # A heap this many times its neighbors holds a point mass.


class Heaping(NamedTuple):
    """A value is rounded to ``steps[i]`` with ``probabilities[i]``, or else to ``resolution``."""

    steps: Floats
    probabilities: Floats
    resolution: float

    def find_sites(self, x: Floats) -> np.ndarray:
        """Whether each x is a multiple of each step, with shape (values, steps)."""
        tolerance = 0.2 * self.resolution or 1e-7 * self.steps[0]
        return abs(x[:, None] - self.steps * np.rint(x[:, None] / self.steps)) < tolerance

    def compute_widths(self, x: Floats) -> Floats:
        """The expected width of the range of true values that is recorded as each x."""
        base = max(1 - self.probabilities.sum(), _MIN_PROBABILITY) * self.resolution
        return base + self.find_sites(x) @ (self.probabilities * self.steps)

    def find_heaps(self, distinct: Floats, ties: Floats) -> np.ndarray:
        """Which values are round, and not tied so much more than their neighbors as an atom is."""
        is_atom = ties > _ATOM_RATIO * (self.count_neighbors(distinct, ties) + 1)
        return self.find_sites(distinct).any(axis=1) & ~is_atom

    def remove_heaps(self, distinct: Floats, ties: Floats) -> Floats:
        """The ties to be expected from the values that were rounded only to ``resolution``."""
        widths = self.compute_widths(distinct)
        fractions = widths.min() / np.maximum(widths, 1e-300)
        return np.where(self.find_heaps(distinct, ties), ties * fractions, ties)

    def estimate_dispersion(self, distinct: Floats, ties: Floats, iqr: float) -> float:
        """The dispersion of the heaps about a smooth curve, or 1 if it is not significant."""
        is_heap = self.find_sites(distinct).any(axis=1)
        sites, ties = distinct[is_heap], ties[is_heap]
        if sites.size < MIN_BINS:
            return 1.0
        residuals = compute_residuals(sites, self.compute_widths(sites), ties)
        dispersion, error = residuals.estimate_mean()
        # The curvature of the density adds a squared coefficient of variation of this order.
        dispersion -= (self.steps[-1] / iqr) ** 4 * (ties @ ties) / ties.sum()
        return float(dispersion) if dispersion > np.exp(2.5 * error) else 1.0

    def build_bins(self, distinct: Floats) -> Bins:
        """The nonempty intervals of the coarsest step, shifted so that no site lies on an edge."""
        top, shift = self.steps[-1], self.resolution / 2 or self.steps[0] / 100
        sites = np.unique(np.floor((distinct - shift) / top + 0.5))
        return Bins(shift + top * (sites - 0.5), shift + top * (sites + 0.5))

    def count_neighbors(self, distinct: Floats, ties: Floats) -> Floats:
        """The greater of the ties one step below and above each value, at its coarsest step."""
        steps = (self.find_sites(distinct) * self.steps).max(axis=1)
        steps[steps == 0] = self.steps[-1]
        centers = distinct + np.array([[-1], [1]]) * steps
        return _count_near(distinct, ties, centers, 1e-3 * self.steps[0]).max(axis=0)


def find_heaping(distinct: Floats, ties: Floats, lattice: Lattice | None) -> Heaping | None:
    """Select the steps at whose sites ties are in excess, and estimate their probabilities."""
    resolution = lattice.step if lattice else 0.0
    low, high, iqr = measure_bulk(distinct, ties)
    steps: list[float] = []
    step_range = (high - low) / _MAX_SITES, _MAX_STEP * iqr
    for step in _propose_steps(distinct, ties, lattice, *step_range):
        sites = step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)
        # Ties on an extreme may be a floor or a ceiling.
        sites = sites[(sites > distinct[0] + step / 4) & (sites < distinct[-1] - step / 4)]
        finer = max((s for s in steps if _is_multiple(step, s)), default=resolution)
        if sites.size > 1 and _has_excess(distinct, ties, sites, step, finer, resolution):
            steps.append(step)
    if not steps:
        return None
    heaping = Heaping(np.array(steps), np.zeros(len(steps)), resolution)
    # A point mass must not count as a heap, so ties are capped by the heaps beside them.
    capped = np.minimum(ties, _MAX_HEAP_RATIO * (heaping.count_neighbors(distinct, ties) + 2))
    heaping = _estimate_probabilities(heaping, distinct, capped)
    return heaping if heaping.steps.size and _is_stationary(heaping, distinct, capped) else None


def measure_bulk(distinct: Floats, ties: Floats) -> tuple[float, float, float]:
    """The 1% and 99% quantiles, and the interquartile range."""
    midranks = (ties.cumsum() - ties / 2) / ties.sum()
    low, first, third, high = np.interp([0.01, 0.25, 0.75, 0.99], midranks, distinct).tolist()
    return low, high, third - first


def _is_stationary(heaping: Heaping, distinct: Floats, ties: Floats) -> bool:
    """Whether the step is about independent of x. For significant digits it is not."""
    levels = (heaping.find_sites(distinct) * np.arange(1, heaping.steps.size + 1)).max(axis=1)
    windows = np.unique(np.floor(distinct / heaping.steps[-1] + 0.5), return_inverse=True)[1]
    blocks = (np.cumsum(np.bincount(windows, ties)) * (_BLOCK_COUNT / (ties.sum() + 1))).astype(int)
    table = np.zeros((_BLOCK_COUNT, heaping.steps.size + 1))
    np.add.at(table, (blocks[windows], levels), ties)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    deviance = 2 * table[table > 0] @ np.log(table[table > 0] / expected[table > 0])
    return bool(deviance - 2 * np.count_nonzero(expected) < 2 * _MAX_INFORMATION * table.sum())


def _propose_steps(
    distinct: Floats, ties: Floats, lattice: Lattice | None, least: float, greatest: float
) -> Floats:
    if not 0 < least < greatest:
        return np.empty(0)
    decades = 10.0 ** np.arange(np.floor(np.log10(least)), np.ceil(np.log10(greatest)))
    # Any other step shows as the spacing of the most tied values.
    spacing = float(f"{np.diff(np.sort(distinct[np.argsort(-ties)[:4]])).min():.9g}")
    steps = np.union1d([float(f"{s:.9g}") for s in np.outer(decades, _DECIMAL_STEPS).flat], spacing)
    if lattice:
        if abs(np.remainder(lattice.origin / lattice.step + 0.5, 1) - 0.5) > 0.1:
            return np.empty(0)  # Zero is not a site, so no site is a round number.
        multiples = np.rint(steps[_is_multiple(steps, lattice.step)] / lattice.step)
        steps = lattice.step * np.union1d(multiples[multiples > 1], _LATTICE_MULTIPLES)
    return steps[(steps > least) & (steps < greatest)]


def _is_multiple(step: Floats | float, finer: float) -> np.ndarray:
    return abs(step / finer - np.rint(step / finer)) < 1e-3


def _count_near(distinct: Floats, ties: Floats, centers: Floats, radius: float) -> Floats:
    cumulative = np.concatenate([[0], ties.cumsum()])
    start, stop = distinct.searchsorted(centers - radius), distinct.searchsorted(centers + radius)
    return cumulative[stop] - cumulative[start]


def _has_excess(
    distinct: Floats, ties: Floats, sites: Floats, step: float, finer: float, resolution: float
) -> bool:
    """Whether most sites have more ties than their neighbors on the next finer lattice.

    The median over the sites is blind to a point mass, and to the heaps of a coarser step.
    """
    centers, radius = sites + np.array([[0], [-finer], [finer]]), 0.2 * resolution or 1e-7 * step
    observed, left, right = _count_near(distinct, ties, centers, radius)
    expected = (left + right) / 2 * (finer > 0)
    totals = _count_near(distinct, ties, sites, step / 2) + 1e-9
    excess = (observed - (1 + _MIN_RELATIVE_EXCESS) * expected) / totals
    order = excess.argsort()
    median = excess[order[totals[order].cumsum().searchsorted(totals.sum() / 2)]]
    if median <= 0:
        return False
    error = np.sqrt(1.5 * expected.sum() + median * totals.sum() + 1) / totals.sum()
    has_support = np.count_nonzero((excess > median / 3) & (observed > 1)) > 1
    return bool(median > _MIN_SCORE * error and has_support)


def _estimate_probabilities(heaping: Heaping, distinct: Floats, ties: Floats) -> Heaping:
    """Fit the probabilities, with the density taken as constant across a step.

    A step is dropped unless a likelihood-ratio test supports it.
    """
    steps, _, resolution = heaping
    codes, indices = np.unique(
        heaping.find_sites(distinct) @ 2 ** np.arange(steps.size), return_inverse=True
    )
    counts = np.bincount(indices, ties)
    widths = (codes[:, None] >> np.arange(steps.size) & 1) * steps
    # An unrounded value is on no site. On a site, its width is that of the tolerance.
    base_widths = np.full(codes.size, resolution or 1e-7 * steps[0])
    widths = np.column_stack([widths, base_widths])
    is_kept = np.ones(steps.size + 1, dtype=bool)
    probabilities, log_likelihood = _fit_mixture(widths, counts, is_kept)
    for i in range(steps.size):
        is_kept[i] = False
        reduced = _fit_mixture(widths, counts, is_kept)
        deviance = 2 * (log_likelihood - reduced[1])
        if deviance > _MIN_SCORE**2 and probabilities[i] > _MIN_PROBABILITY:
            is_kept[i] = True
        else:
            probabilities, log_likelihood = reduced
    return Heaping(steps[is_kept[:-1]], probabilities[is_kept][:-1], resolution)


def _fit_mixture(widths: Floats, counts: Floats, is_allowed: np.ndarray) -> tuple[Floats, float]:
    """The probabilities of the allowed columns of ``widths`` by EM, and their log-likelihood."""
    probabilities, fractions = is_allowed / is_allowed.sum(), counts / counts.sum()
    for _ in range(_EM_ITERATIONS):
        probabilities *= (fractions / (widths @ probabilities)) @ widths
    return probabilities, float(counts @ np.log(widths @ probabilities))
