"""Bridge sampling: a ratio of normalising constants, from draws of both distributions."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from pmfield.estimate import Estimate
from pmfield.jit import Floats

__all__ = ["compute_bridge_errors", "estimate_by_bridge_sampling"]


def estimate_by_bridge_sampling(log_weights: Mapping[float, Floats]) -> Estimate:
    """log ∫ reference × weight, through the distributions reference × weight^β.

    ``log_weights`` maps each β, with 0 and 1 among them, to the log-weights of its draws by
    (chain, draw). Neighbours are joined by Bennett's estimator. The error allows for
    autocorrelation, and for the draws that two adjacent ratios share.
    """
    total, influences = 0.0, {beta: np.zeros(w.shape) for beta, w in log_weights.items()}
    for low, high in pairwise(sorted(log_weights)):
        ratio, low_influence, high_influence = _estimate_log_ratio(log_weights, low, high)
        total += ratio
        influences[low] += low_influence
        influences[high] += high_influence
    return Estimate(total, None, _compute_error(*influences.values()))


def compute_bridge_errors(log_weights: Mapping[float, Floats]) -> dict[tuple[float, float], float]:
    """The standard error of each bridge between neighbouring β."""
    pairs = pairwise(sorted(log_weights))
    return {pair: _compute_error(*_estimate_log_ratio(log_weights, *pair)[1:]) for pair in pairs}


def _estimate_log_ratio(
    log_weights: Mapping[float, Floats], low: float, high: float
) -> tuple[float, Floats, Floats]:
    """One log-ratio, and each draw's first-order influence on it."""
    below, above = ((high - low) * log_weights[beta] for beta in (low, high))
    middle = np.median(below), np.median(above)
    ratio = brentq(
        lambda ratio: expit(below - ratio).mean() - expit(ratio - above).mean(),
        min(middle) - 1e3,
        max(middle) + 1e3,
    )
    up, down = expit(below - ratio), expit(ratio - above)
    overlap = (up * (1 - up)).mean() + (down * (1 - down)).mean()
    return ratio, up / max(overlap, 1e-100), -down / max(overlap, 1e-100)


def _compute_error(*influences: Floats) -> float:
    return math.hypot(*(Estimate.from_draws(influence).mcse for influence in influences))
