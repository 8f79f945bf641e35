"""Irregular rounding: the finest bins on which the counts have only sampling noise.

Significant digits, logs of integers and ratios of counts put ties on no one lattice, but they move
each point only a little. So the counts in wide enough bins are those of the unrounded values.
Repeated rows, in contrast, inflate the variance of the counts equally at every width.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats
from pmfield.observations.overdispersion import (
    MIN_BINS,
    DispersionProfile,
    Residuals,
    build_profile,
    compute_residuals,
)

__all__ = ["Bins", "Coarsening", "find_digit_bins", "select_coarsening"]

_MIN_MERGED_BINS = 12  # Among several partitions into fewer, one fits well by chance.
_AMPLE_BINS = 30
_EMPTY_GAP_RATIO = 8.0  # A gap this many times its neighbors is empty, and belongs to no bin.
_REGULAR_GAP_RATIO = 1.5
_MAX_DIGITS = 4
_MAX_ISOLATED_TIES = 6  # More between two empty bins indicate a coarser step.
_MIN_COARSE_POINTS = 4  # Each ends in a zero by chance with probability 0.1.


class Bins(NamedTuple):
    """Disjoint intervals in increasing order, which no cell edge may split."""

    lower: Floats
    upper: Floats

    @property
    def centers(self) -> Floats:
        return (self.lower + self.upper) / 2

    @property
    def widths(self) -> Floats:
        return self.upper - self.lower

    def snap_edges(self, edges: Floats) -> Floats:
        """Move each edge that lies inside a bin to its nearer end."""
        indices = (np.searchsorted(self.lower, edges) - 1).clip(0)
        lower, upper = self.lower[indices], self.upper[indices]
        nearest = np.where(edges - lower < upper - edges, lower, upper)
        return np.where((edges > lower) & (edges < upper), nearest, edges)


class Coarsening(NamedTuple):
    """Bins, their counts and residuals, the mean dispersion and its relative error."""

    bins: Bins
    counts: Floats
    residuals: Residuals
    dispersion: float
    relative_error: float

    def compute_upper_limit(self, score: float) -> float:
        """The confidence limit of the dispersion, at ``score`` standard errors."""
        return max(self.dispersion, 1) * math.exp(score * self.relative_error)

    def compute_lower_limit(self, score: float) -> float:
        return self.dispersion * math.exp(-score * self.relative_error)

    def build_profile(self) -> DispersionProfile | None:
        """The dispersion that the bins leave, unless it is within a standard error of 1."""
        if self.compute_lower_limit(1) <= 1:
            return None
        return build_profile(self.bins.centers, self.counts, self.residuals.estimate_by_bin())


def find_digit_bins(distinct: Floats, ties: Floats) -> Bins | None:
    """The intervals of values that have a few significant digits, and span several decades."""
    values, ties = distinct[distinct != 0], ties[distinct != 0]
    decades = 10.0 ** np.floor(np.log10(abs(values)) + 1e-7)
    mantissas = values / decades
    for step in 0.1 ** np.arange(_MAX_DIGITS):
        if abs(mantissas - step * np.rint(mantissas / step)).max() < 1e-6:
            break
    else:
        return None
    # Integers below 100 have two digits but one step, so count from the first decade that uses all.
    uses_all_digits = np.rint(mantissas / step) % 10 != 0
    finest = decades[uses_all_digits].min(initial=np.inf)
    if ties @ (decades > finest) < _MIN_COARSE_POINTS:
        return None
    outward = np.copysign(step * np.maximum(decades, finest) / 2, values)
    inward = np.where((abs(mantissas) < 1 + step / 2) & (decades > finest), outward / 10, outward)
    bins = Bins(*np.sort([values - inward, values + outward], axis=0))
    is_adjacent = bins.lower[1:] - bins.upper[:-1] < 1e-3 * bins.widths[1:]
    # An edge that two bins share must be one float, or a cell could fall between them.
    bins.lower[1:][is_adjacent] = bins.upper[:-1][is_adjacent]
    is_isolated = ~(np.append(is_adjacent, False) | np.append(False, is_adjacent))
    if np.count_nonzero(ties[is_isolated] > _MAX_ISOLATED_TIES) > 1:  # One may be a point mass.
        return None
    return None if compute_residuals(bins.centers, bins.widths, ties).is_significant else bins


def select_coarsening(distinct: Floats, ties: Floats) -> Coarsening | None:
    """Fine bins whose dispersion is not significantly above that of any others."""
    if distinct.size < MIN_BINS:
        return None
    candidates = []
    for bins, counts in _iterate_partitions(distinct, ties):
        # A bin that holds much of the data would hide its ties, and explain none of them.
        is_fine = counts.max() <= ties.max() + ties.sum() / 4
        if is_fine and counts.size >= min(_MIN_MERGED_BINS, distinct.size):
            residuals = compute_residuals(bins.centers, bins.widths, counts)
            candidates.append(Coarsening(bins, counts, residuals, *residuals.estimate_mean()))
    # Bins around single values follow the noise, so the next coarser ones must agree.
    for i, coarser in enumerate(candidates[1:]):
        if coarser.counts.size >= _AMPLE_BINS:
            dispersion = max(candidates[i].dispersion, coarser.compute_lower_limit(2))
            candidates[i] = candidates[i]._replace(dispersion=dispersion)
    limit = min((each.compute_upper_limit(2) for each in candidates), default=0)
    admissible = [each for each in candidates if each.dispersion <= limit]
    # The finest admissible bins may hide a few large heaps, so take a margin where it costs little.
    margin = [each for each in admissible[1:3] if each.bins.lower.size >= _AMPLE_BINS]
    return next(iter(margin[::-1] + admissible), None)


def _iterate_partitions(distinct: Floats, ties: Floats) -> Iterator[tuple[Bins, Floats]]:
    """Voronoi cells of the distinct values, then of those with the most ties within a radius."""
    from scipy.ndimage import maximum_filter1d

    gaps = np.diff(distinct)
    before, after = np.append(gaps[1], gaps[:-1]), np.append(gaps[1:], gaps[-2])
    midpoints = distinct[:-1] + gaps / 2
    # The median keeps an ordinary gap between two close pairs from counting as empty.
    empty_gaps = _EMPTY_GAP_RATIO * np.maximum(before, after).clip(np.median(gaps))

    def merge_bins(is_boundary: np.ndarray, spacing: float = 0.0) -> tuple[Bins, Floats]:
        is_empty = gaps > np.maximum(empty_gaps, 2 * spacing)
        upper = np.where(is_empty, distinct[:-1] + before / 2, midpoints)
        lower = np.where(is_empty, distinct[1:] - after / 2, midpoints)
        lower = np.append(2 * distinct[0] - upper[0], lower)
        upper = np.append(upper, 2 * distinct[-1] - lower[-1])
        starts = np.flatnonzero(np.append(True, is_boundary | is_empty))
        stops = np.append(starts[1:], distinct.size) - 1
        return Bins(lower[starts], upper[stops]), np.add.reduceat(ties, starts)

    # Where the step changes, the boundary between two tied values is not known.
    ratios = np.array([gaps / before, gaps / after])
    is_regular = (abs(np.log(ratios)) < math.log(_REGULAR_GAP_RATIO)).all(axis=0)
    is_known = is_regular | (np.maximum(ties[1:], ties[:-1]) < 3)
    yield merge_bins(is_known)

    # A sawtooth breaks equal ties, and gives untied values bins of regular size.
    for radius in 2 ** np.arange(1, max(int(math.log2(distinct.size / MIN_BINS)) + 1, 1)):
        heights = ties + np.arange(ties.size) % (2 * radius) / (4 * radius)
        seeds = distinct[heights == maximum_filter1d(heights, 2 * radius + 1)]
        is_boundary = np.zeros(gaps.size, dtype=bool)
        is_boundary[np.searchsorted(distinct, (seeds[1:] + seeds[:-1]) / 2).clip(1) - 1] = True
        # Values that are already further apart than the seeds need no merging.
        if seeds.size > 1:
            spacing = float(np.median(np.diff(seeds)))
            yield merge_bins(np.where(gaps > spacing, is_known, is_boundary), spacing)
