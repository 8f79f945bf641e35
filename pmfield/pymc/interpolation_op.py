"""The log-pdf and log-cdf of a density whose logarithm is linear between nodes, as one Op.

The K + 2 ``nodes`` are 0, the centers of the K cells, and 1. ``ends`` has one row for each end:
the decay length of its exponential tail (0 for none), and the weight of the first cell in the
value at that end. The last cell has the remaining weight.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type, grad_not_implemented
from pytensor.graph import Apply

from pmfield.jit import Floats, as_contiguous, kernel
from pmfield.pymc.kernel_op import KernelOp, cast_to_float64

__all__ = ["Interpolate"]

_SERIES_LIMIT = 2e-3  # Below this increment, a Taylor series replaces a quotient that cancels.


class Interpolate(KernelOp):
    """``(is_cdf, nodes, ends, log_density, t, rows) → (result, table)``.

    ``log_density`` has shape (groups, K) and any normalization. ``rows`` holds the group of each
    point of the vector ``t``, or one group for all.
    """

    def make_node(self, *inputs: Any) -> Apply:
        is_cdf, *arrays, rows = map(pt.as_tensor, inputs)
        arrays = cast_to_float64(*arrays)
        return Apply(self, [is_cdf, *arrays, rows], [arrays[-1].type(), pt.dtensor3()])

    def get_kernel(self, node: Apply) -> Callable[..., Any]:
        return _run_forward

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[0 < index < 5, False] for index in range(6)]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        adjoint = InterpolateAdjoint().make_node(*inputs, *outputs, *cast_to_float64(cotangents[0]))
        constants = [grad_not_implemented(self, k, inputs[k]) for k in (1, 2)]
        return [disconnected_type(), *constants, *adjoint.outputs, disconnected_type()]


class InterpolateAdjoint(KernelOp):
    """The inputs and outputs of `Interpolate` and a cotangent → ``(grad_log_density, grad_t)``."""

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [inputs[3].type(), inputs[4].type()])

    def get_kernel(self, node: Apply) -> Callable[..., Any]:
        return _run_adjoint


def _run_forward(is_cdf: Any, nodes: Any, ends: Any, log_density: Any, t: Any, rows: Any) -> Any:
    nodes_, ends_ = as_contiguous(nodes), as_contiguous(ends)
    table = _build_table(nodes_, ends_, as_contiguous(log_density))
    points = as_contiguous(t), as_contiguous(rows)
    return _evaluate_points(is_cdf.item(), nodes_, ends_, table, *points), table


def _run_adjoint(
    is_cdf: Any,
    nodes: Any,
    ends: Any,
    log_density: Any,
    t: Any,
    rows: Any,
    result: Any,
    table: Any,
    cotangent: Any,
) -> Any:
    constants = as_contiguous(nodes), as_contiguous(ends), as_contiguous(table)
    points = as_contiguous(t), as_contiguous(rows), as_contiguous(result), as_contiguous(cotangent)
    grad_table, grad_t = _evaluate_points_adjoint(is_cdf.item(), *constants, *points)
    return _build_table_adjoint(*constants, grad_table), grad_t


@kernel
def _integrate_segment(left: float, right: float, increment: float) -> tuple[float, float]:
    """The mean density from ``left`` to ``right``, and its derivative by log ``right``."""
    d = increment
    if abs(d) < _SERIES_LIMIT:
        mean = 1 + d * (1 / 2 + d * (1 / 6 + d / 24))
        return left * mean, left * (1 / 2 + d * (1 / 3 + d * (1 / 8 + d / 30)))
    mean = (right - left) / d
    return mean, (right - mean) / d


@kernel
def _find_segment(nodes: Floats, t: float) -> int:
    """The index of the last node at or below t in [0, 1]. Equal cells need no search."""
    last = nodes.size - 2
    index = min(int(t * last + 0.5), last)
    if nodes[index] <= t <= nodes[index + 1]:
        return index
    lower, upper = 0, last + 1
    while upper - lower > 1:
        middle = (lower + upper) // 2
        lower, upper = (middle, upper) if nodes[middle] <= t else (lower, middle)
    return lower


@kernel
def _build_table(nodes: Floats, ends: Floats, log_density: Floats) -> Floats:
    """For each group, the normalized log-pdf, pdf and cdf at the nodes."""
    size = log_density.shape[1]
    table = np.empty((log_density.shape[0], 3, size + 2))
    for g in range(log_density.shape[0]):
        row, log_pdf, pdf, cdf = log_density[g], table[g, 0], table[g, 1], table[g, 2]
        peak = row[0]
        for j in range(size):
            log_pdf[j + 1], peak = row[j], max(peak, row[j])
        for end in range(2):
            log_pdf[-end] = ends[end, 1] * row[0] + (1 - ends[end, 1]) * row[-1]
        for j in range(size + 2):
            pdf[j] = math.exp(log_pdf[j] - peak)
        cdf[0] = ends[0, 0] * pdf[0]
        for j in range(size + 1):
            mean = _integrate_segment(pdf[j], pdf[j + 1], log_pdf[j + 1] - log_pdf[j])[0]
            cdf[j + 1] = cdf[j] + mean * (nodes[j + 1] - nodes[j])
        total = cdf[-1] + ends[1, 0] * pdf[-1]
        shift = peak + math.log(total)
        for j in range(size + 2):
            log_pdf[j], pdf[j], cdf[j] = log_pdf[j] - shift, pdf[j] / total, cdf[j] / total
    return table


@kernel
def _build_table_adjoint(nodes: Floats, ends: Floats, table: Floats, grad_table: Floats) -> Floats:
    """``grad_table`` holds the gradients by the log-pdf and by the cdf, and is overwritten."""
    size = nodes.size - 2
    gradient = np.empty((table.shape[0], size))
    for g in range(table.shape[0]):
        log_pdf, pdf, cdf, grad_log_pdf = table[g, 0], table[g, 1], table[g, 2], grad_table[g, 0]
        grad_mass = 0.0  # Starts as the gradient through the normalizer, which has every segment.
        for j in range(size + 2):
            grad_mass -= grad_log_pdf[j] + grad_table[g, 1, j] * cdf[j]
        grad_log_pdf[-1] += grad_mass * ends[1, 0] * pdf[-1]
        for j in range(size, -1, -1):
            grad_mass += grad_table[g, 1, j + 1]
            mean, by_right = _integrate_segment(pdf[j], pdf[j + 1], log_pdf[j + 1] - log_pdf[j])
            grad_log_pdf[j] += grad_mass * (nodes[j + 1] - nodes[j]) * (mean - by_right)
            grad_log_pdf[j + 1] += grad_mass * (nodes[j + 1] - nodes[j]) * by_right
        grad_log_pdf[0] += (grad_mass + grad_table[g, 1, 0]) * ends[0, 0] * pdf[0]
        for j in range(size):
            gradient[g, j] = grad_log_pdf[j + 1]
        for end in range(2):
            gradient[g, 0] += ends[end, 1] * grad_log_pdf[-end]
            gradient[g, -1] += (1 - ends[end, 1]) * grad_log_pdf[-end]
    return gradient


@kernel
def _evaluate_points(
    is_cdf: bool, nodes: Floats, ends: Floats, table: Floats, t: Floats, rows: Any
) -> Floats:
    result = np.empty(t.size)
    for i in range(t.size):
        g = rows[min(i, rows.size - 1)]
        if 0 <= t[i] <= 1:
            j = _find_segment(nodes, t[i])
            width = t[i] - nodes[j]
            increment = (table[g, 0, j + 1] - table[g, 0, j]) * width / (nodes[j + 1] - nodes[j])
            result[i] = table[g, 0, j] + increment
            if is_cdf:
                mean = _integrate_segment(table[g, 1, j], math.exp(result[i]), increment)[0]
                result[i] = math.log(min(table[g, 2, j] + mean * width, 1.0))
        elif t[i] < 0 and ends[0, 0] > 0:
            result[i] = table[g, 0, 0] + t[i] / ends[0, 0] + is_cdf * math.log(ends[0, 0])
        elif t[i] > 1:
            result[i] = table[g, 0, -1] - (t[i] - 1) / ends[1, 0]
            if is_cdf:
                result[i] = math.log1p(-ends[1, 0] * math.exp(result[i]))
        else:
            result[i] = -math.inf
    return result


@kernel
def _evaluate_points_adjoint(
    is_cdf: bool,
    nodes: Floats,
    ends: Floats,
    table: Floats,
    t: Floats,
    rows: Any,
    result: Floats,
    cotangent: Floats,
) -> tuple[Floats, Floats]:
    grad_table, grad_t = np.zeros((table.shape[0], 2, nodes.size)), np.zeros(t.size)
    for i in range(t.size):
        g, weight = rows[min(i, rows.size - 1)], cotangent[i]
        if weight == 0 or result[i] == -math.inf:
            continue
        if t[i] < 0:
            grad_table[g, 0, 0] += weight
            grad_t[i] = weight / ends[0, 0]
        elif t[i] <= 1:
            j = _find_segment(nodes, t[i])
            width, spacing = t[i] - nodes[j], nodes[j + 1] - nodes[j]
            slope = (table[g, 0, j + 1] - table[g, 0, j]) / spacing
            grad_shift, grad_value, grad_t[i] = weight, weight, weight * slope
            if is_cdf:
                weight *= math.exp(-result[i])
                pdf = math.exp(table[g, 0, j] + slope * width)
                mean, by_right = _integrate_segment(table[g, 1, j], pdf, slope * width)
                grad_shift, grad_value = weight * width * mean, weight * width * by_right
                grad_t[i] = weight * pdf
                grad_table[g, 1, j] += weight
            grad_table[g, 0, j] += grad_shift - grad_value * width / spacing
            grad_table[g, 0, j + 1] += grad_value * width / spacing
        elif ends[1, 0] > 0:
            if is_cdf:
                weight *= -math.expm1(-result[i])
            grad_table[g, 0, -1] += weight
            grad_t[i] = -weight / ends[1, 0]
    return grad_table, grad_t
