"""Overdispersion: the factor by which the variance of counts exceeds that of independent points.

The third divided difference of four adjacent bins is zero for a smooth density, so its square
measures the variance of the counts without a fit.
"""

import math
from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats

__all__ = [
    "MIN_BINS",
    "DispersionProfile",
    "Residuals",
    "build_profile",
    "compute_residuals",
    "estimate_lattice_dispersions",
]

MIN_BINS = 8  # With fewer, the dispersion cannot be estimated.
_STENCIL = 4
_OVERLAP_FACTOR = 2.31  # The sum of a stencil's squared correlations with all stencils.
_MIN_LOG_COUNT = 10  # Above it, the log of a count is nearly normal.
_MAX_TEST_SQUARE = 5.0  # Caps the evidence from any one sharp feature of the density.
_MIN_SCORE = 3.0  # Standard errors.
_MIN_HALF_WINDOW = 20
_MAX_VALUE_WEIGHT = 2.5  # The most effective points that the repeats of one value are worth.
_ENVELOPE_SLOPE = 0.2


class Residuals(NamedTuple):
    """The squared standardized difference on each stencil. Its mean is the dispersion.

    Attributes
    ----------
    squares, null_variances
        The squares, and their variances for independent points. An empty stencil has 1 and 0.
    totals
        The count in each stencil.
    weights
        The fraction of each stencil's variance that each of its bins contributes at equal density.
    """

    squares: Floats
    null_variances: Floats
    totals: Floats
    weights: Floats

    @property
    def is_significant(self) -> bool:
        excess = (np.minimum(self.squares, _MAX_TEST_SQUARE) - 1).sum()
        return bool(excess > _MIN_SCORE * math.sqrt(_OVERLAP_FACTOR * self.null_variances.sum()))

    def estimate_mean(self) -> tuple[float, float]:
        """The dispersion averaged over the points, and its relative error.

        The outermost bins are left out, since their widths are not known.
        """
        squares, totals = self.squares[1:-1], self.totals[1:-1]
        total = float(totals.sum())
        return float(squares @ totals) / total, 2 * math.sqrt(totals @ totals) / total

    def estimate_by_bin(self) -> Floats:
        """A noisy dispersion for each bin. For a bin between empty ones it is the count."""
        bins = _list_stencils(self.squares.size + _STENCIL - 1).ravel()
        weighted = self.weights * self.squares[:, None]
        return np.bincount(bins, weighted.ravel()) / np.bincount(bins, self.weights.ravel())


class DispersionProfile(NamedTuple):
    """The dispersion at knots in x, and its mean over the rows."""

    knots: Floats
    dispersions: Floats
    mean: float

    def compute_ratios(self, x: Floats) -> Floats:
        """The dispersion at each x over the mean."""
        return np.interp(x, self.knots, self.dispersions) / self.mean


def compute_residuals(
    centers: Floats, widths: Floats, counts: Floats, pooled: bool = True
) -> Residuals:
    """With ``pooled``, a bin's variance is its share of the stencil's total, as in Pearson's test.

    Otherwise it is the bin's own count, which suits sparse counts in equal bins.
    """
    stencils = _list_stencils(counts.size)
    centers, widths, counts = centers[stencils], widths[stencils], counts[stencils]
    spans = widths.sum(axis=1, keepdims=True)
    distances = (centers[:, :, None] - centers[:, None]) / spans[:, None] + np.eye(_STENCIL)
    coefficients, fractions = 1 / distances.prod(axis=2), widths / spans
    contrast = coefficients / fractions
    totals = counts.sum(axis=1)
    terms = contrast**2 * (totals[:, None] * fractions if pooled else counts)
    scales = terms.sum(axis=1)
    is_empty = scales == 0
    scales[is_empty] = 1
    squares = np.where(is_empty, 1, (contrast * counts).sum(axis=1) ** 2 / scales)
    # On a steep flank, the log of a smooth density is closer to a quadratic than the density is.
    rows = counts.min(axis=1) >= _MIN_LOG_COUNT
    differences = (coefficients[rows] * np.log(counts[rows] / fractions[rows])).sum(axis=1)
    log_scales = (coefficients[rows] ** 2 / counts[rows]).sum(axis=1)
    squares[rows] = np.minimum(squares[rows], differences**2 / log_scales)
    kurtoses = ((terms / scales[:, None]) ** 2 / np.maximum(counts, 1)).sum(axis=1)
    weights = contrast**2 * fractions
    weights /= weights.sum(axis=1, keepdims=True)
    return Residuals(squares, 2 * (1 - kurtoses) * ~is_empty, totals, weights)


def estimate_lattice_dispersions(
    sites: Floats, counts: Floats, is_used: np.ndarray
) -> Floats | None:
    """A noisy dispersion for each of the used ``sites``, or ``None`` if it may be 1 everywhere."""
    # Runs of empty sites add nothing, so they are shortened.
    bins = np.append(0, np.minimum(np.diff(sites), _STENCIL).cumsum()).astype(int)
    centers = np.delete(np.arange(bins[-1] + 1.0), np.setdiff1d(bins, bins[is_used]))
    if centers.size < MIN_BINS:
        return None
    bins = centers.searchsorted(bins[is_used])
    counts = np.bincount(bins, counts[is_used], centers.size)
    residuals = compute_residuals(centers, np.ones(centers.size), counts, pooled=False)
    return residuals.estimate_by_bin()[bins] if residuals.is_significant else None


def build_profile(x: Floats, counts: Floats, dispersions: Floats) -> DispersionProfile:
    """Smooth the noisy ``dispersions`` of the ``counts`` at increasing x."""
    indices, half_window = np.arange(x.size), max(_MIN_HALF_WINDOW, x.size // 8)
    starts, stops = (indices - half_window).clip(0), (indices + half_window + 1).clip(0, x.size)
    ranks, variances = np.append(0, counts.cumsum()), np.append(0, (counts * dispersions).cumsum())
    smoothed = (variances[stops] - variances[starts]) / (ranks[stops] - ranks[starts])
    # A value with far more repeats than usual would become a peak. Discounting it alone would
    # lose its mass, so the rows around it are discounted too.
    ramp, peaks = _ENVELOPE_SLOPE * (ranks[1:] - counts / 2), dispersions / _MAX_VALUE_WEIGHT
    rightward = np.maximum.accumulate(peaks + ramp) - ramp
    leftward = np.maximum.accumulate((peaks - ramp)[::-1])[::-1] + ramp
    profile = np.max([smoothed, rightward, leftward], axis=0).clip(1)
    return DispersionProfile(x, profile, max(float(variances[-1] / ranks[-1]), 1))


def _list_stencils(bin_count: int) -> np.ndarray:
    return np.arange(bin_count - _STENCIL + 1)[:, None] + np.arange(_STENCIL)
