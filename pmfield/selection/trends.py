"""A robust regression for the location and the scale of one coordinate given another."""

import math

import numpy as np

from pmfield.grids.frame import Trend, build_trend_features
from pmfield.grids.grid import Grid
from pmfield.jit import Floats, add_scaled, dot, kernel

__all__ = ["fit_trend"]

_DEGREES_OF_FREEDOM = 6.0  # Of the Student's t errors.
_ITERATION_COUNT = 6
_MAX_SCALE_TERMS = 4
_MAX_LOG_SCALE_RANGE = 14.0


def fit_trend(
    grid: Grid, given: Floats, values: Floats, weights: Floats, max_terms: int
) -> tuple[Trend, float]:
    """The trend whose series have the lengths that BIC selects, and its score in nats.

    With ``max_terms=2`` the location is linear and the scale is constant.
    """
    features = np.ascontiguousarray(build_trend_features(grid, given, max_terms).T)
    nu, total = _DEGREES_OF_FREEDOM, weights.sum()
    cost, scale_features = math.log(total) / 2, features[: min(_MAX_SCALE_TERMS, max_terms - 1)]
    residuals = values - _select_quantile(values, 0.5)
    floor = 1e-12 * abs(residuals).max() + 1e-300
    log_scales = np.full(values.size, math.log(_select_quantile(abs(residuals), 0.7) + floor))
    values = np.ascontiguousarray(values)
    for _ in range(_ITERATION_COUNT):
        precisions = np.exp(-2 * log_scales)
        robust_weights = weights * precisions * (nu + 1) / (nu + residuals**2 * precisions)
        location = _regress_nested(features, values, robust_weights, cost)
        residuals = values - location @ features[: location.size]
        # The overall scale moves fastest at first, so it gets a step of its own.
        squares = (residuals**2 + floor**2) * precisions
        mean_square = weights @ ((nu + 1) * squares / (nu + squares)) / total
        log_scales, squares = log_scales + math.log(mean_square) / 2, squares / mean_square
        information = 2 * nu / (nu + 3)
        targets = log_scales + ((nu + 1) * squares / (nu + squares) - 1) / information
        log_scale = _regress_nested(scale_features, targets, information * weights, cost)
        log_scales = log_scale @ features[: log_scale.size]
        # Where points are few, the series would otherwise collapse onto single ones.
        if (excess := np.ptp(log_scales) / _MAX_LOG_SCALE_RANGE) > 1:
            log_scale /= excess
            log_scale[0] += (1 - 1 / excess) * np.median(log_scales)
            log_scales = log_scale @ features[: log_scale.size]
    log_densities = -log_scales - (nu + 1) / 2 * np.log1p(
        (residuals / np.exp(log_scales)) ** 2 / nu
    )
    score = weights @ log_densities - cost * (location.size + log_scale.size)
    return Trend(grid, location, log_scale), float(score)


def _select_quantile(values: Floats, level: float) -> float:
    """An order statistic. The checks of ``np.quantile`` take longer than an iteration above."""
    index = int(level * values.size)
    return float(np.partition(values, index)[index])


@kernel
def _regress_nested(features: Floats, targets: Floats, precisions: Floats, cost: float) -> Floats:
    """Weighted least squares on as many leading rows as gain more than ``cost`` nats each."""
    size = len(features)
    weighted, inverse = np.empty(targets.size), np.zeros((size, size))
    products, moments = np.zeros(size), np.zeros(size)
    coefficients, best = np.zeros(size), np.zeros(0)
    gain, best_gain = 0.0, -math.inf
    for i in range(size):  # Each pass adds a row to the inverse Cholesky factor of the Gram matrix.
        for n in range(targets.size):
            weighted[n] = precisions[n] * features[i, n]
        for j in range(i + 1):
            products[j] = dot(weighted, features[j])
        moments[i], inverse[i, i] = dot(weighted, targets), 1.0
        for j in range(i):
            add_scaled(inverse[i], -dot(inverse[j], products), inverse[j])
        # A covariate may have few distinct values.
        norm = math.sqrt(max(dot(inverse[i], products), 1e-10 * products[i]))
        for j in range(i + 1):
            inverse[i, j] /= norm
        projection = dot(inverse[i], moments)
        add_scaled(coefficients, projection, inverse[i])
        gain += (projection**2 / 2 - cost) if i else 0.0
        if gain > best_gain:
            best_gain, best = gain, coefficients[: i + 1].copy()
    return best
