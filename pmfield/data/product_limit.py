"""Nonparametric maximum-likelihood estimates of the cdf: Kaplan–Meier's and Turnbull's."""

import numpy as np

from pmfield.data.sample import Sample
from pmfield.jit import Floats

__all__ = ["estimate_empirical_cdf", "estimate_product_limit"]

_MAX_SUPPORT_POINTS = 400
_EM_ITERATIONS = 500


def estimate_product_limit(
    times: Floats, is_event: np.ndarray, multiplicities: Floats, entries: Floats | None = None
) -> tuple[Floats, Floats]:
    """The distinct times, and the Kaplan–Meier survival function just after each."""
    distinct, indices = np.unique(times, return_inverse=True)
    exits = np.bincount(indices, multiplicities)
    at_risk = exits[::-1].cumsum()[::-1]
    if entries is not None:
        first_at_risk = np.minimum(np.searchsorted(distinct, entries, side="right"), indices)
        at_risk -= np.bincount(first_at_risk, multiplicities, exits.size + 1)[::-1].cumsum()[-2::-1]
    hazards = np.bincount(indices, multiplicities * is_event) / np.maximum(at_risk, 1e-300)
    return distinct, np.cumprod(1 - hazards.clip(0, 1))


def estimate_empirical_cdf(sample: Sample) -> tuple[Floats, Floats, str]:
    """Increasing x, the estimate of the cdf from each x to the next, and the estimate's name."""
    lower = sample.values
    upper = lower if sample.upper is None else sample.upper
    multiplicities = np.ones(lower.size) if sample.multiplicities is None else sample.multiplicities
    start, stop = sample.truncation_lower, sample.truncation_upper
    if ((lower == upper) | np.isposinf(upper)).all() and (stop is None or np.isinf(stop).all()):
        is_kept = np.isfinite(lower)
        entries = None if start is None else start[is_kept]
        x, survival = estimate_product_limit(
            lower[is_kept], (lower == upper)[is_kept], multiplicities[is_kept], entries
        )
        return x, 1 - survival, "Kaplan–Meier" if sample.is_indirect else "empirical"
    ends = np.unique(np.concatenate([lower, upper]))
    ends = ends[np.isfinite(ends)]
    x = ends[np.unique(np.linspace(0, ends.size - 1, _MAX_SUPPORT_POINTS).astype(int))]
    intervals = _count_ranges(x, lower, upper, multiplicities)
    windows = (
        None if start is None or stop is None else _count_ranges(x, start, stop, multiplicities)
    )
    masses = np.full(x.size + 1, 1 / (x.size + 1))
    for _ in range(_EM_ITERATIONS):
        exposure = 1.0 if windows is None else np.maximum(_sum_rates(windows, masses), 1e-300)
        masses = masses * _sum_rates(intervals, masses) / exposure
        masses /= masses.sum()
    return x, masses.cumsum()[:-1], "Turnbull"


def _count_ranges(
    x: Floats, lower: Floats, upper: Floats, multiplicities: Floats
) -> tuple[np.ndarray, np.ndarray, Floats]:
    """The distinct ranges of bins (x[i − 1], x[i]] that the intervals cover, and their counts."""
    stops = np.searchsorted(x, upper) + 1
    starts = np.minimum(np.searchsorted(x, lower, side="right"), stops - 1)
    keys, indices = np.unique(starts * (x.size + 2) + stops, return_inverse=True)
    return *np.divmod(keys, x.size + 2), np.bincount(indices, multiplicities)


def _sum_rates(ranges: tuple[np.ndarray, np.ndarray, Floats], masses: Floats) -> Floats:
    """For each bin, the sum of count / probability over the ranges that cover it."""
    starts, stops, counts = ranges
    cumulative, size = np.append(0, masses.cumsum()), masses.size + 1
    rates = counts / np.maximum(cumulative[stops] - cumulative[starts], 1e-12)
    changes = np.bincount(starts, rates, size) - np.bincount(stops, rates, size)
    return np.maximum(changes.cumsum()[:-1], 0)
