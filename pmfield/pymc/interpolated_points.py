"""The continuous form of `DensityPoints`: log-linear between the cells' centers.

The interpolation is in the grid's unit coordinate t, and is normalized exactly.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_icdf_parameters, check_icdf_value, check_parameters
from pymc.distributions.distribution import _support_point
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.distributions.transforms import Interval, _default_transform
from pymc.logprob.abstract import _icdf, _logccdf, _logcdf, _logprob
from pymc.logprob.transform_value import TransformedValue
from pymc.pytensorf import normalize_rng_param
from pytensor.graph import Constant
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.random.utils import normalize_size_param
from pytensor.tensor.sharedvar import TensorSharedVariable

from pmfield.grids.grid import TAIL_LENGTH, Grid
from pmfield.jit import Floats
from pmfield.pymc.interpolation_op import Interpolate
from pmfield.pymc.precision import use_float64
from pmfield.pymc.random_op import ParameterizedRV

__all__ = ["InterpolatedPoints", "InterpolatedPointsRV"]

type Tails = tuple[bool, bool]


class InterpolatedPointsRV(ParameterizedRV):
    name = "density_points"
    _print_name = ("DensityPoints", r"\operatorname{DensityPoints}")
    extended_signature = "[rng],[size],(groups,cells),(),(),()->[rng],()"
    grid: Grid
    tails: Tails | None
    """The closed ends that get a tail. ``None`` is both for a computed value, and else neither."""
    attribute_names = ("grid", "tails")

    @classmethod
    @use_float64()
    def rv_op(
        cls, *parameters: Any, grid: Grid, tails: Tails | None, size: Any = None, rng: Any = None
    ) -> Any:
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        # The inner graph needs distinct inputs, and loc and scale may be the same variable.
        inputs = [parameter.type() for parameter in parameters]
        shape = pt.broadcast_shape(*inputs[1:]) if rv_size_is_none(size) else size
        next_rng, uniform = pt.random.uniform(size=shape, rng=rng, return_next_rng=True)
        draw = _compute_quantile(grid, tails, uniform, *inputs)
        op = cls(inputs=[rng, size, *inputs], outputs=[next_rng, draw])
        op.grid, op.tails = grid, tails
        return op(rng, size, *parameters)


class InterpolatedPoints(pm.distributions.Continuous):
    """Its parameters are ``log_density`` of shape (groups, cells), group, loc and scale."""

    rv_type = InterpolatedPointsRV
    rv_op = InterpolatedPointsRV.rv_op


@_logprob.register(InterpolatedPointsRV)
@use_float64()
def _compute_logp(op: InterpolatedPointsRV, values: Any, *inputs: Any, **_: Any) -> Any:
    [value], (log_density, group, loc, scale), grid = values, inputs[2:], op.grid
    tails = (True, True) if op.tails is None and _is_computed(value) else op.tails
    x = (pt.cast(value, "float64") - loc) / scale
    t: Any = grid.to_unit(x)
    log_slope = pt.log(pt.grad(t.sum(), x))
    t = t - pt.floor(t) if grid.periodic else t
    logp = _interpolate_points(False, *_build_nodes(grid, tails, log_density), t, group)
    if grid.warp.kind != "linear":  # The slope is NaN outside the domain of the warp.
        log_slope = pt.where(pt.isinf(logp), 0, log_slope)
    return check_parameters(logp + log_slope - pt.log(scale), scale > 0, msg="scale > 0")


@_logcdf.register(InterpolatedPointsRV)
def _compute_logcdf(op: InterpolatedPointsRV, value: Any, *inputs: Any, **_: Any) -> Any:
    return _compute_log_probability(op, False, value, *inputs[2:])


@_logccdf.register(InterpolatedPointsRV)
def _compute_logccdf(op: InterpolatedPointsRV, value: Any, *inputs: Any, **_: Any) -> Any:
    return _compute_log_probability(op, True, value, *inputs[2:])


@_icdf.register(InterpolatedPointsRV)
@use_float64()
def _compute_icdf(op: InterpolatedPointsRV, value: Any, *inputs: Any, **_: Any) -> Any:
    quantile = check_icdf_value(_compute_quantile(op.grid, op.tails, value, *inputs[2:]), value)
    return check_icdf_parameters(quantile, inputs[-1] > 0, msg="scale > 0")


@_support_point.register(InterpolatedPointsRV)
@use_float64()
def _compute_support_point(op: InterpolatedPointsRV, rv: Any, *inputs: Any) -> Any:
    _, size, log_density, group, loc, scale = inputs
    masses = pt.special.softmax(log_density + np.log(op.grid.spans), axis=-1)
    center = loc + scale * (masses @ op.grid.centers)[group]
    return center if rv_size_is_none(size) else pt.full(size, center)


@_default_transform.register(InterpolatedPointsRV)
def _get_default_transform(op: InterpolatedPointsRV, rv: Any) -> Interval | None:
    support = _get_support(op.grid, op.tails)
    if np.isinf(support).all():
        return None

    def compute_bounds(*inputs: Any) -> Any:
        loc, scale = inputs[-2:]
        return [None if np.isinf(end) else (loc + scale * end).astype(rv.dtype) for end in support]

    return Interval(bounds_fn=compute_bounds)


def _is_computed(value: Any) -> bool:
    """Whether ``value`` is an expression of parameters, which no transform keeps on the grid."""
    if value.owner is None or isinstance(value.owner.op, TransformedValue):
        return False
    data_types = Constant | TensorSharedVariable
    return not all(isinstance(each, data_types) for each in graph_inputs([value]))


def _get_support(grid: Grid, tails: Tails | None) -> Floats:
    is_open = _compute_ends(grid, tails)[:, 0] > 0
    return np.array(Grid.from_edges(grid.edges, False, grid.warp, tuple(is_open)).support)


def _compute_ends(grid: Grid, tails: Tails | None) -> Floats:
    """The ``ends`` of `Interpolate`. A tail at a closed end decays over one cell."""
    end_spacings = grid.spacings[[0, -1]]
    if grid.periodic:
        return np.array([[0, end_spacings[1] / end_spacings.sum()]] * 2)
    lengths = np.where(grid.tails, TAIL_LENGTH, end_spacings * (tails or (False, False)))
    return np.column_stack([lengths, [1.0, 0.0]])


def _build_nodes(grid: Grid, tails: Tails | None, log_density: Any) -> tuple[Floats, Floats, Any]:
    """The ``nodes`` and ``ends`` of `Interpolate`, and the log-density in t, up to a constant."""
    if grid.warp.kind != "linear":
        log_density = log_density + np.log(grid.widths / grid.spacings)
    return np.concatenate([[0], grid.positions, [1]]), _compute_ends(grid, tails), log_density


def _interpolate_points(
    is_cdf: bool, nodes: Floats, ends: Floats, log_density: Any, t: Any, group: Any
) -> Any:
    if group.ndim:
        t, group = pt.broadcast_arrays(t, group)
    inputs = np.bool(is_cdf), nodes, ends, log_density, t.ravel(), group.ravel()
    result = Interpolate().make_node(*inputs).outputs[0]
    return result if t.ndim == 1 else pt.specify_shape(pt.reshape(result, t.shape), t.type.shape)


@use_float64()
def _compute_log_probability(
    op: InterpolatedPointsRV, is_upper: bool, value: Any, *parameters: Any
) -> Any:
    """The log-probability below ``value`` or, by reflection, above it."""
    (log_density, group, loc, scale), grid = parameters, op.grid
    lower, upper = _get_support(grid, op.tails)
    # Infinite bounds, and values outside the domain of a warp, must not reach the gradient.
    is_infinite = pt.isinf(value)
    x = (pt.where(is_infinite, 0, pt.cast(value, "float64")) - loc) / scale
    is_below, is_above = (
        pt.where(is_infinite, sign * value > 0, sign * x >= sign * end)
        for sign, end in ((-1, lower), (1, upper))
    )
    t = grid.to_unit(pt.where(is_below | is_above, grid.centers[0], x))
    nodes, ends, log_density = _build_nodes(grid, op.tails, log_density)
    if is_upper:
        ends = np.column_stack([ends[::-1, 0], 1 - ends[::-1, 1]])
        nodes, log_density, t = 1 - nodes[::-1], log_density[:, ::-1], 1 - t
        is_below, is_above = is_above, is_below
    result = _interpolate_points(True, nodes, ends, log_density, t, group)
    result = pt.where(is_below, -np.inf, pt.where(is_above, 0, result))
    return check_parameters(result, scale > 0, msg="scale > 0")


def _compute_quantile(grid: Grid, tails: Tails | None, probability: Any, *parameters: Any) -> Any:
    """The inverse cdf, as a differentiable graph."""
    log_density, group, loc, scale = parameters
    nodes, ends, log_density = _build_nodes(grid, tails, log_density)
    first, last = (w * log_density[:, :1] + (1 - w) * log_density[:, -1:] for w in ends[:, 1])
    log_pdf = pt.concatenate([first, log_density, last], axis=1)
    log_pdf -= log_pdf.max(axis=1, keepdims=True)
    increments = log_pdf[:, 1:] - log_pdf[:, :-1]
    # Each segment is measured from its higher end, so that no exponential overflows.
    decays = pt.where(abs(increments) < 1e-8, 1e-8, abs(increments))
    heights = pt.exp(pt.where(increments > 0, log_pdf[:, 1:], log_pdf[:, :-1]))
    tail_masses = [ends[0, 0] * pt.exp(log_pdf[:, :1]), ends[1, 0] * pt.exp(log_pdf[:, -1:])]
    masses = heights * np.diff(nodes) * -pt.expm1(-decays) / decays
    masses = pt.concatenate([tail_masses[0], masses, tail_masses[1]], axis=1)
    masses /= masses.sum(axis=1, keepdims=True)
    cdf = masses.cumsum(axis=1)

    # Group k's cumulative masses run from k to k + 1, so one search serves all groups.
    probability, group = pt.broadcast_arrays(pt.cast(probability, "float64"), group)
    stacked = (cdf + pt.arange(cdf.shape[0])[:, None]).ravel()
    index = pt.searchsorted(stacked, (group + probability).ravel(), side="right")
    j = pt.clip(index.reshape(group.shape) - group * (grid.size + 3) - 1, 0, grid.size)
    fraction = pt.clip((probability - cdf[group, j]) / (masses[group, j + 1] + 1e-300), 0, 1)
    is_rising, decay = increments[group, j] > 0, decays[group, j]
    distance = -pt.log1p(pt.where(is_rising, 1 - fraction, fraction) * pt.expm1(-decay)) / decay
    distance = pt.minimum(distance, 1)
    starts, widths = pt.as_tensor(nodes)[j], pt.as_tensor(np.diff(nodes))[j]
    t = starts + widths * pt.where(is_rising, 1 - distance, distance)
    for end, sign, excess in ((0, 1, probability), (-1, -1, 1 - probability)):
        if ends[end, 0]:
            t += sign * ends[end, 0] * pt.log(pt.minimum(excess / masses[group, end], 1))
    return loc + scale * grid.from_unit(t)
