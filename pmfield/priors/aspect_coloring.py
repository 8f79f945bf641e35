"""A coloring map under which the ratio of the two axes' scales is a variable of the sampler.

Let r be the change of log(ℓ₂/ℓ₁) from its fitted value. It multiplies the precision of a difference
of order k along the second axis by exp(2 (k − center) r). The map wraps a `TensorColoring`, and z
has one more entry, for r.

The modes are colored in turn, those with the most information first. Each one's prior given the
earlier ones is tabulated along r, and is combined with a Gaussian likelihood. `correct_prior` gives
the true prior over that of r = 0, so the target is exact however poor the table is.
"""

import math
from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats, add_scaled, dot, get_unowned_view, kernel, take_matrix
from pmfield.linking import linked_kernel
from pmfield.priors import tensor_coloring
from pmfield.priors.state import LAYOUT_SIZE

__all__ = [
    "KNOTS",
    "MAX_LOG_ASPECT",
    "NODE_COUNT",
    "ORDER_COUNT",
    "TAG",
    "AspectColoring",
    "AspectTables",
    "apply_coloring",
    "apply_coloring_adjoint",
    "compute_log_aspect",
    "correct_prior",
    "correct_prior_adjoint",
]

TAG = 3
ORDER_COUNT = 4
NODE_COUNT = 64
MAX_LOG_ASPECT = 2.5
KNOTS, _KNOT_SPACING = np.linspace(-2.4, 2.4, 13, retstep=True)
_SLOPE = 0.1  # Of the argument of tanh, by the entry of z.


class AspectTables(NamedTuple):
    """What the map needs beside the `TensorColoring`.

    Attributes
    ----------
    log_prior
        Chebyshev coefficients in r / MAX_LOG_ASPECT of the log-prior of r, plus half the
        log-determinant of the precision.
    information, forces
        The curvature and the slope at 0 of the log-likelihood, along each scaled mode.
    regressions
        For each knot, a lower triangle by rows. A row holds minus the regression of a mode on the
        earlier ones, then its conditional precision over the diagonal of the prior precision.
    precisions
        For each order, its part of the prior precision of the scaled modes at r = 0 and σ = 1.
    """

    center: float
    unscaled_count: int
    log_prior: Floats
    information: Floats
    forces: Floats
    regressions: Floats
    precisions: Floats


class AspectColoring(NamedTuple):
    """Implements `Coloring`. Its parameters are the sds that it passes to ``inner``: all 1."""

    inner: tensor_coloring.TensorColoring
    tables: AspectTables

    @property
    def log_normalizer(self) -> float:
        return self.inner.log_normalizer

    def pack_constants(self) -> Floats:
        tables = self.tables
        header = [*self.inner.layout, TAG, tables.center, tables.unscaled_count, tables.forces.size]
        return np.concatenate([header, *map(np.ravel, tables[2:]), self.inner.pack_constants()])

    def compute_parameters(self, sigma: float, weights: Floats) -> Floats:
        return np.ones(self.tables.forces.size)

    def convert_state(self, state: Floats) -> Floats:
        return self.inner.convert_state(state)


@kernel
def compute_log_aspect(z: float) -> float:
    """r for its entry of z."""
    return MAX_LOG_ASPECT * math.tanh(_SLOPE * z)


@kernel
def _unpack_constants(packed: Floats) -> tuple[AspectTables, Floats]:
    """The tables, and the packed constants of the inner map."""
    header = get_unowned_view(packed, LAYOUT_SIZE + 1, 3)
    log_prior, offset = take_matrix(packed, LAYOUT_SIZE + 4, 1, NODE_COUNT)
    size = int(header[2])
    vectors, offset = take_matrix(packed, offset, 2, size)
    regressions, offset = take_matrix(packed, offset, KNOTS.size, size * (size + 1) // 2)
    precisions = get_unowned_view(packed, offset, (ORDER_COUNT, size, size))
    offset += precisions.size
    tables = AspectTables(
        header[0], int(header[1]), log_prior[0], vectors[0], vectors[1], regressions, precisions
    )
    return tables, get_unowned_view(packed, offset, packed.size - offset)


@kernel
def _evaluate_chebyshev(coefficients: Floats, x: float) -> tuple[float, float]:
    """The series and its derivative, by Clenshaw's recurrence."""
    value, previous, slope, previous_slope = 0.0, 0.0, 0.0, 0.0
    for k in range(coefficients.size - 1, 0, -1):
        slope, previous_slope = 2 * (value + x * slope) - previous_slope, slope
        value, previous = coefficients[k] + 2 * x * value - previous, value
    return coefficients[0] + x * value - previous, value + x * slope - previous_slope


class _Aspect(NamedTuple):
    """r / MAX_LOG_ASPECT; the factor on each order's precision; and three knots, with the weights
    of a quadratic B-spline. Each of the ``slopes`` is a derivative by r.
    """

    position: float
    factors: Floats
    factor_slopes: Floats
    knots: tuple[int, int, int]
    weights: tuple[float, float, float]
    weight_slopes: tuple[float, float, float]


@kernel
def _read_aspect(tables: AspectTables, z: Floats) -> _Aspect:
    log_aspect = compute_log_aspect(z[tables.unscaled_count + tables.forces.size])
    factors, factor_slopes = np.empty(ORDER_COUNT), np.empty(ORDER_COUNT)
    for k in range(ORDER_COUNT):
        factors[k] = math.exp(2 * (k - tables.center) * log_aspect)
        factor_slopes[k] = 2 * (k - tables.center) * factors[k]
    scaled = (log_aspect - KNOTS[0]) / _KNOT_SPACING if math.isfinite(log_aspect) else 0.0
    i, last = math.floor(scaled + 0.5), KNOTS.size - 1
    s = scaled - i
    return _Aspect(
        log_aspect / MAX_LOG_ASPECT,
        factors,
        factor_slopes,
        (min(max(i - 1, 0), last), min(max(i, 0), last), min(max(i + 1, 0), last)),
        ((s - 0.5) ** 2 / 2, 0.75 - s**2, (s + 0.5) ** 2 / 2),
        ((s - 0.5) / _KNOT_SPACING, -2 * s / _KNOT_SPACING, (s + 0.5) / _KNOT_SPACING),
    )


@kernel
def _get_regression(tables: AspectTables, knot: int, index: int) -> Floats:
    offset = knot * tables.regressions.shape[1] + index * (index + 1) // 2
    return get_unowned_view(tables.regressions, offset, index)


@kernel
def _interpolate_precision(
    tables: AspectTables, aspect: _Aspect, index: int
) -> tuple[float, float]:
    """The prior precision of a mode given the earlier ones, and its derivative by r."""
    diagonal, diagonal_slope, ratio, ratio_slope = 0.0, 0.0, 0.0, 0.0
    for k in range(ORDER_COUNT):
        diagonal += aspect.factors[k] * tables.precisions[k, index, index]
        diagonal_slope += aspect.factor_slopes[k] * tables.precisions[k, index, index]
    for j in range(3):
        entry = tables.regressions[aspect.knots[j], index * (index + 3) // 2]
        ratio += aspect.weights[j] * entry
        ratio_slope += aspect.weight_slopes[j] * entry
    return ratio * diagonal, ratio_slope * diagonal + ratio * diagonal_slope


class _Tape(NamedTuple):
    inner_z: Floats
    amplitudes: Floats
    """Of the scaled modes, over σ."""
    prior_means: Floats
    """Of each amplitude, given the earlier ones."""
    mean_slopes: Floats
    correction_slopes: Floats
    """The derivatives of `correct_prior` by the final amplitudes, and then by r."""


@kernel
def _split_tape(tables: AspectTables, tape: Floats) -> _Tape:
    size = tables.forces.size
    inner_z, offset = take_matrix(tape, 0, 1, tables.unscaled_count + size)
    rows, offset = take_matrix(tape, offset, 3, size)
    return _Tape(inner_z[0], rows[0], rows[1], rows[2], get_unowned_view(tape, offset, size + 1))


@linked_kernel
def apply_coloring(
    packed: Floats, sigma: float, ones: Floats, z: Floats, state: Floats, buffer: Floats
) -> float:
    """See ``coloring.apply_coloring``. It leaves out the mean at r = 0, which the knots add."""
    tables, inner = _unpack_constants(packed)
    aspect, start, tape = (
        _read_aspect(tables, z),
        tables.unscaled_count,
        _split_tape(tables, buffer),
    )
    log_determinant = math.log1p(-(aspect.position**2))
    for i in range(start):
        tape.inner_z[i] = z[i]
    for i in range(tables.forces.size):
        tape.prior_means[i] = tape.mean_slopes[i] = 0.0
        for j in range(3):
            product = dot(_get_regression(tables, aspect.knots[j], i), tape.amplitudes)
            tape.prior_means[i] -= aspect.weights[j] * product
            tape.mean_slopes[i] -= aspect.weight_slopes[j] * product
        prior_precision = _interpolate_precision(tables, aspect, i)[0]
        information, force = sigma**2 * tables.information[i], sigma * tables.forces[i]
        precision = prior_precision + information
        mean = (force + prior_precision * tape.prior_means[i]) / precision
        tape.amplitudes[i] = mean + z[start + i] / math.sqrt(precision)
        tape.inner_z[start + i] = tape.amplitudes[i] - force / (1 + information)
        log_determinant -= math.log(precision) / 2
    tensor_coloring.apply_coloring(inner, sigma, ones, tape.inner_z, state)
    return log_determinant


@linked_kernel
def correct_prior(packed: Floats, sigma: float, z: Floats, state: Floats, buffer: Floats) -> float:
    """See ``coloring.correct_prior``. It includes the prior of r."""
    tables = _unpack_constants(packed)[0]
    aspect, slopes = _read_aspect(tables, z), _split_tape(tables, buffer).correction_slopes
    size = tables.forces.size
    amplitudes, products = np.empty(size), np.empty(size)
    for i in range(size):
        slopes[i] = amplitudes[i] = state[state.size - size + i] / sigma
    total, slope = _evaluate_chebyshev(tables.log_prior, aspect.position)
    slopes[size] = slope / MAX_LOG_ASPECT
    for k in range(ORDER_COUNT):
        for i in range(size):  # The matrix is symmetric, and reading it is the main cost.
            row = get_unowned_view(tables.precisions, (k * size + i) * size, i)
            products[i] = dot(row, amplitudes) + tables.precisions[k, i, i] * amplitudes[i]
            add_scaled(products, amplitudes[i], row)
        add_scaled(slopes, -aspect.factors[k], products)
        slopes[size] -= aspect.factor_slopes[k] * dot(products, amplitudes) / 2
    return total + dot(amplitudes, slopes) / 2


@linked_kernel
def correct_prior_adjoint(
    packed: Floats,
    sigma: float,
    state: Floats,
    buffer: Floats,
    cotangent: float,
    grad_state: Floats,
) -> float:
    """See ``coloring.correct_prior_adjoint``."""
    slopes = _split_tape(_unpack_constants(packed)[0], buffer).correction_slopes[:-1]
    add_scaled(grad_state[-slopes.size :], cotangent / sigma, slopes)
    return -cotangent / sigma * dot(slopes, state[-slopes.size :])


@linked_kernel
def apply_coloring_adjoint(
    packed: Floats,
    sigma: float,
    ones: Floats,
    zeros: Floats,
    z: Floats,
    buffer: Floats,
    grad_state: Floats,
    grad_log_volume: float,
    grad_z: Floats,
) -> tuple[float, float]:
    """See ``coloring.apply_coloring_adjoint``."""
    tables, inner = _unpack_constants(packed)
    aspect, tape = _read_aspect(tables, z), _split_tape(tables, buffer)
    _, grad_log_sigma = tensor_coloring.apply_coloring_adjoint(
        inner, sigma, ones, zeros, tape.inner_z, grad_state, 0.0, grad_z
    )
    grad_amplitudes = grad_z[tables.unscaled_count :]
    for i in range(tables.forces.size):  # Through the mean at r = 0.
        information, force = sigma**2 * tables.information[i], sigma * tables.forces[i]
        grad_log_sigma -= grad_amplitudes[i] * force * (1 - information) / (1 + information) ** 2
    grad_log_aspect = grad_log_volume * tape.correction_slopes[-1]
    for i in range(tables.forces.size - 1, -1, -1):
        prior_precision, precision_slope = _interpolate_precision(tables, aspect, i)
        information, force = sigma**2 * tables.information[i], sigma * tables.forces[i]
        precision = prior_precision + information
        mean = (force + prior_precision * tape.prior_means[i]) / precision
        grad_force = grad_amplitudes[i] / precision
        grad_precision = (
            -(grad_force * (tape.amplitudes[i] + mean) + grad_log_volume / precision) / 2
        )
        grad_log_sigma += grad_force * force + 2 * grad_precision * information
        grad_log_aspect += (grad_precision + grad_force * tape.prior_means[i]) * precision_slope
        grad_log_aspect += grad_force * prior_precision * tape.mean_slopes[i]
        for j in range(3):
            factor = -grad_force * prior_precision * aspect.weights[j]
            add_scaled(grad_amplitudes, factor, _get_regression(tables, aspect.knots[j], i))
        grad_amplitudes[i] /= math.sqrt(precision)
    position = aspect.position
    grad_tanh = (
        1 - position**2
    ) * MAX_LOG_ASPECT * grad_log_aspect - 2 * position * grad_log_volume
    grad_z[tape.inner_z.size] = _SLOPE * grad_tanh
    return 0.0, grad_log_sigma
