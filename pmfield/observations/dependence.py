"""Serial dependence: its detection in a flat array, and the autocorrelation times of a density.

Fine detail of a density decorrelates sooner than its mean does. So the counts are scaled by the
autocorrelation time at the scale of the smoothing, and the slower modes add their excess variance
to the draws.
"""

import math
from typing import NamedTuple

import numpy as np

from pmfield.data.sample import Sample
from pmfield.jit import Floats

__all__ = ["SerialDependence", "detect_dependence"]

_MAX_LENGTH = 2**17
_MIN_SCORE = 3.5  # Standard errors.
_MIN_TURNING_DEFICIT = 0.02  # That of an AR(1) series with ρ = 0.12.
_MAX_PANEL_LENGTH = 2048
_MIN_UNITS = 20
_MIN_UNIT_SIZE = 4
# The median step in rank over the mean. It is 0.88 for independent values, and 0.4 to 1 for sorted.
_MAX_PANEL_STEP = 0.25
_MODE_COUNT = 8
# By decreasing time. The first two modes are polynomials that η = 3 leaves free.
_FINE_MODES = slice(2, 6)
_KNOT_LEVELS = np.linspace(-2.6, 2.6, 53)  # Normal scores.
_MIN_SIZE = 5.0


class SerialDependence(NamedTuple):
    """Integrated autocorrelation times, and the modes of `Recording.slow_modes`."""

    fine_time: float
    slow_time: float
    knots: Floats
    modes: Floats

    def fix_time(self, time: float) -> SerialDependence:
        """The dependence in which every statistic has one autocorrelation time."""
        return SerialDependence(time, time, np.empty(0), np.empty(0))


def detect_dependence(sample: Sample) -> SerialDependence | None:
    """The dependence between consecutive rows, or ``None`` if they are independent."""
    if sample.counts is not None or sample.upper is not None:
        return None
    values = sample.values
    if sample.chain_count:
        return _estimate_dependence(values, sample.chain_count)
    if lag := _find_panel_lag(values):
        dependence = _estimate_dependence(np.concatenate([values[i::lag] for i in range(lag)]), 0)
        # A sorted column with a few rows out of order has the same steps, but few units.
        if dependence and values.size > _MIN_UNITS * dependence.slow_time:
            return dependence
    return _estimate_dependence(values, 0) if _is_persistent(values) else None


def _find_panel_lag(values: Floats) -> int | None:
    """The number of rows between those of one unit, if each unit keeps to its own narrow range.

    A panel of slowly growing quantities has no more turning points than a sorted table. But its
    steps within a unit are far below the mean step, which includes the jumps between units.
    """
    values = values[:_MAX_PANEL_LENGTH]
    if values.size < _MIN_UNITS * _MIN_UNIT_SIZE:
        return None
    order = values.argsort(kind="stable")
    ordered, ranks = values[order], np.empty(values.size)
    ranks[order] = ordered.searchsorted(ordered) + ordered.searchsorted(ordered, side="right")
    commonest_lag = int(np.bincount(np.abs(order[1:] - order[:-1])).argmax())
    for lag in sorted({1, commonest_lag if _MIN_UNIT_SIZE * commonest_lag <= values.size else 1}):
        by_unit = ranks[(np.arange(values.size) % lag).argsort(kind="stable")]
        steps = abs(np.diff(by_unit))
        if (steps := np.sort(steps[steps > 0])).size and (
            steps[steps.size // 2] < _MAX_PANEL_STEP * steps.mean()
        ):
            return lag
    return None


def _is_persistent(values: Floats) -> bool:
    """The turning-point test, which ignores shifts between groups and trends along a covariate."""
    steps = np.diff(values[:_MAX_LENGTH])
    is_rise = steps[steps != 0] > 0
    if is_rise.size < 2:
        return False
    turn_count = np.count_nonzero(is_rise[1:] != is_rise[:-1])
    deficit = 2 / 3 - turn_count / (is_rise.size - 1)
    if deficit < max(_MIN_TURNING_DEFICIT, _MIN_SCORE * math.sqrt(8 / 45 / is_rise.size)):
        return False
    # Independent values rise and fall in runs of mean length 1.5. Sorting, within groups or not,
    # lengthens the runs in one direction, and shortens those in the other to one step.
    rise_count = np.count_nonzero(is_rise)
    return bool(min(rise_count, is_rise.size - rise_count) > 1.5 * (turn_count + 1) / 2)


def _estimate_dependence(values: Floats, chain_count: int) -> SerialDependence | None:
    """``values`` are chains end to end. Returns ``None`` if they are as good as independent."""
    chains = values.reshape(chain_count if chain_count and not values.size % chain_count else 1, -1)
    if chains.shape[1] < 8:
        return None
    length = max(_MAX_LENGTH // len(chains), 8)
    times, knots, modes = _estimate_times(chains[:, :length])
    if (stride := chains.shape[1] // length) > 1 and times[0] > 4 * stride:
        slow_times, knots, modes = _estimate_times(chains[:, ::stride])
        times = np.where(slow_times > 2, stride * slow_times, np.resize(times, slow_times.size))
    times = times.clip(1, max(values.size / _MIN_SIZE, 1))
    if times[0] < 1.2:
        return None
    fine_time = float(times[_FINE_MODES].mean() if times.size > 2 else times[-1])
    sds = np.sqrt(np.maximum(times - fine_time, 0) / values.size)
    return SerialDependence(fine_time, float(times[0]), knots, (sds[:, None] * modes)[sds > 0])


def _estimate_times(chains: Floats) -> tuple[Floats, Floats, Floats]:
    """Time-lagged independent component analysis of polynomials in the normal scores.

    Returns the autocorrelation times in decreasing order, knots in x, and the components there.
    """
    from arviz_stats.base import array_stats
    from scipy.special import ndtr

    knots, first = np.unique(np.quantile(chains, ndtr(_KNOT_LEVELS)), return_index=True)
    table = np.polynomial.hermite_e.hermevander(_KNOT_LEVELS[first], _MODE_COUNT).T[1:]
    series = np.array([np.interp(chains.ravel(), knots, row) for row in table])
    means = series.mean(axis=1, keepdims=True)
    sds = series.std(axis=1, keepdims=True)
    if knots.size < 2 or not sds.all():
        return np.ones(1), knots, np.zeros((1, knots.size))
    table, series = (table - means) / sds, (series - means) / sds
    variances, vectors = np.linalg.eigh(series @ series.T / chains.size)
    whitening = (vectors / np.sqrt(variances.clip(1e-12))).T[variances > 1e-6]
    series = (whitening @ series).reshape(-1, *chains.shape)

    def compute_times(components: Floats) -> Floats:
        return chains.size / np.atleast_1d(array_stats.ess(components, method="mean"))

    lag = int(np.clip(compute_times(series).max() / 8, 1, chains.shape[1] // 4))
    lagged = np.einsum("ict,jct->ij", series[..., lag:], series[..., :-lag], optimize=True)
    rotation = np.linalg.eigh(lagged + lagged.T)[1].T
    times = compute_times(np.tensordot(rotation, series, 1))
    order = np.argsort(-times)
    return times[order], knots, (rotation @ whitening @ table)[order]
