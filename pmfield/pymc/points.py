"""The likelihood of raw points."""

import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.logprob.abstract import _logprob
from pymc.pytensorf import normalize_rng_param
from pytensor.graph import Variable
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.random.utils import normalize_size_param

from pmfield.data.binning import find_cell_indices
from pmfield.data.reading import read_column
from pmfield.grids.grid import TAIL_LENGTH, Grid
from pmfield.pymc.arguments import check_grid
from pmfield.pymc.interpolated_points import InterpolatedPoints
from pmfield.pymc.kernel_op import cast_to_float64
from pmfield.pymc.observing import (
    evaluate_shape,
    find_zero_cells,
    normalize_log_density,
    read_log_density,
    set_default_pilot,
)
from pmfield.pymc.precision import use_float64
from pmfield.pymc.random_op import ParameterizedRV

__all__ = ["DensityPoints"]


class DensityPointsRV(ParameterizedRV):
    name = "density_points"
    _print_name = ("DensityPoints", r"\operatorname{DensityPoints}")
    extended_signature = "[rng],[size],(groups,cells),()->[rng],()"
    grid: Grid
    attribute_names = ("grid",)

    @classmethod
    @use_float64()
    def rv_op(
        cls, log_density: Any, group: Any, *, grid: Grid, size: Any = None, rng: Any = None
    ) -> Any:
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        shape = group.shape if rv_size_is_none(size) else size
        next_rng, uniform = pt.random.uniform(size=(2, *shape), rng=rng, return_next_rng=True)
        # Group k's cumulative masses run from k to k + 1, so one search serves all groups.
        cumulative = (pt.exp(log_density) * grid.spans).ravel().cumsum()
        index = pt.searchsorted(cumulative, (group + uniform[0]).ravel(), side="right")
        cell = pt.clip(index.reshape(uniform[0].shape) - group * grid.size, 0, grid.size - 1)
        draw = _compute_cell_quantile(grid, cell, uniform[1])
        op = cls(inputs=[rng, size, log_density, group], outputs=[next_rng, draw])
        op.grid = grid
        return op(rng, size, log_density, group)


class DensityPoints(pm.distributions.Continuous):
    """Independent points from the density on a grid.

    Observed points with no ``loc`` or ``scale`` have a density that is constant on each cell.
    In every other use, the log-density is linear between the cells' centers and normalized
    exactly. It then has a gradient in its value, and ``pm.logcdf`` and ``pm.icdf``, so it can be a
    residual distribution, a prior, or the ``.dist`` in ``pm.Censored``, ``pm.Truncated`` and
    ``pm.Mixture``.

    An open end of the grid has its exponential tail, and angles on a circle are wrapped. A
    gradient costs time in proportion to the number of points, so count large samples and use
    `DensityCounts`.

    Parameters
    ----------
    name
        The variable's name in the model.
    grid
        The cells.
    log_density
        A `DensityField`, or any expression of shape (cells,) or (groups, cells). An expression
        is normalized over the grid.
    group
        For a batch of densities, the row that each point comes from.
    loc, scale
        The variable is loc + scale × a point from the density. A field has a location and a
        width of its own, so give ``loc`` no intercept and ``scale`` no free constant factor.
    tails
        Whether each closed end, lower and upper, gets an exponential tail that falls by a factor
        e over one cell. By default an end gets one if ``loc``, ``scale`` or a computed value can
        move a point across it. A free variable is kept inside by an interval transform instead.
    interpolate
        Overrides the choice between the two forms.
    observed
        The points, as in PyMC.
    """

    rv_type = DensityPointsRV
    rv_op = DensityPointsRV.rv_op

    def __new__(
        cls,
        name: str,
        grid: Grid,
        log_density: Any,
        group: Any = None,
        *,
        loc: Any = None,
        scale: Any = None,
        tails: tuple[bool, bool] | None = None,
        interpolate: bool | None = None,
        observed: Any = None,
        **kwargs: Any,
    ) -> Any:
        is_standard = loc is None and scale is None and tails is None
        if interpolate is None:
            interpolate = observed is None or not is_standard
        if observed is None and tails is None and interpolate:
            tails = (False, False)
        kwargs |= {"loc": loc, "scale": scale, "tails": tails, "interpolate": interpolate}
        is_constant = observed is not None and not isinstance(observed, Variable)
        if is_constant:
            observed = _read_points(check_grid(grid), observed, check_support=is_standard)
        is_constant = is_constant and not isinstance(group, Variable)
        if is_constant and group is not None and np.shape(group) != observed.shape:
            raise ValueError(
                f"group has shape {np.shape(group)}, but there are {observed.size:,} points. "
                "Give one row number for each."
            )
        with use_float64():
            variable = super().__new__(
                cls, name, grid, log_density, group, observed=observed, **kwargs
            )
        shape = evaluate_shape(log_density)
        if is_constant and is_standard and None not in shape:
            cells = find_cell_indices(grid.wrap(observed), grid.edges)
            indices = cells if group is None else cells + grid.size * np.asarray(group, dtype=int)
            set_default_pilot(
                log_density, np.bincount(indices, minlength=math.prod(shape)).reshape(shape)
            )
        return variable

    @classmethod
    @use_float64()
    def dist(  # type: ignore[override]
        cls,
        grid: Grid,
        log_density: Any,
        group: Any = None,
        *,
        loc: Any = None,
        scale: Any = None,
        tails: tuple[bool, bool] | None = None,
        interpolate: bool = True,
        **kwargs: Any,
    ) -> Any:
        """The same variable outside a model, for ``pm.logp``, ``pm.draw`` and PyMC's wrappers."""
        shape = evaluate_shape(log_density)
        log_density = read_log_density(check_grid(grid), log_density)
        if log_density.ndim != (1 if group is None else 2):
            raise ValueError(
                "Pass one log_density of shape (cells,), or a batch of shape (groups, cells) "
                "together with group, the row of each point."
            )
        rows = pt.as_tensor(0) if group is None else _read_group(group, log_density, shape[0])
        if interpolate:
            tails = _resolve_tails(grid, tails, loc, scale)
            affine = cast_to_float64(0 if loc is None else loc, 1 if scale is None else scale)
            parameters = [pt.atleast_2d(log_density), pt.cast(rows, "int64"), *affine]
            return InterpolatedPoints.dist(parameters, grid=grid, tails=tails, **kwargs)
        if any(argument is not None for argument in (loc, scale, tails)):
            raise ValueError("loc, scale and tails require interpolate=True.")
        log_density = pt.atleast_2d(normalize_log_density(grid, log_density))
        return super().dist([log_density, rows], grid=grid, **kwargs)


@_logprob.register(DensityPointsRV)
@use_float64()
def _compute_logp(op: DensityPointsRV, values: Any, *inputs: Any, **_: Any) -> Any:
    [x], (log_density, group), grid = values, inputs[2:], op.grid
    lower, upper = grid.support
    x = pt.cast(x, "float64")
    if grid.periodic:
        x = pt.where((x >= lower) & (x < upper), x, lower + (x - lower) % (upper - lower))
    cell = pt.searchsorted(grid.edges[1:-1], x.ravel(), side="right").reshape(x.shape)
    index = group * grid.size + cell
    logp = log_density.ravel()[index]
    if any(grid.tails):
        t: Any = grid.to_unit(x)
        excess = pt.maximum(abs(t - 0.5) - 0.5, 0)
        slope = pt.grad(t.sum(), x) * pt.as_tensor(grid.widths / grid.spacings)[cell]
        logp += pt.where(excess > 0, pt.log(slope) - excess / TAIL_LENGTH, 0)
    impossible = pt.isnan(x) | pt.isinf(x) | (x < lower) | (x > upper)
    return pt.where(impossible | find_zero_cells(log_density).ravel()[index], -np.inf, logp)


@_support_point.register(DensityPointsRV)
@use_float64()
def _compute_support_point(op: DensityPointsRV, rv: Any, *inputs: Any) -> Any:
    _, size, log_density, group = inputs
    mode = pt.as_tensor(op.grid.centers)[log_density.argmax(axis=-1)[group]]
    return mode if rv_size_is_none(size) else pt.full(size, mode)


def _compute_cell_quantile(grid: Grid, cell: Any, probability: Any) -> Any:
    """The quantile of the density conditional on ``cell``, which includes its tail."""
    lengths = np.zeros(grid.size)
    lengths[0] = TAIL_LENGTH * grid.tails[0]
    tail_mass, mass, spacing, edge, width = (
        pt.as_tensor(array)[cell]
        for array in (lengths, grid.base_measure, grid.spacings, grid.edges[:-1], grid.widths)
    )
    fraction = (probability * mass - tail_mass) / spacing
    x = edge + fraction * width
    if grid.tails[0]:
        x = pt.where(
            fraction < 0, grid.from_unit(TAIL_LENGTH * pt.log(probability * mass / TAIL_LENGTH)), x
        )
    if grid.tails[1]:
        t = 1 - TAIL_LENGTH * pt.log((1 - probability) * mass / TAIL_LENGTH)
        x = pt.where(fraction > 1, grid.from_unit(t), x)
    return x


def _resolve_tails(grid: Grid, tails: Any, loc: Any, scale: Any) -> tuple[bool, bool] | None:
    if tails is None:
        if loc is None and scale is None:
            return None
        lower, upper = grid.bounds  # No scale moves a point across zero.
        return loc is not None or lower != 0, loc is not None or upper != 0
    if np.shape(tails) != (2,) or np.asarray(tails).dtype != bool:
        raise TypeError(f"tails must be two booleans, such as (False, True), but is {tails!r}.")
    if grid.periodic and any(tails):
        raise ValueError(f"tails must be (False, False) on a periodic grid, but is {tails!r}.")
    return bool(tails[0]), bool(tails[1])


def _read_points(grid: Grid, observed: Any, check_support: bool) -> np.ndarray:
    points = read_column("observed", observed)
    lower, upper = grid.support if check_support and not grid.periodic else (-np.inf, np.inf)
    if missing := np.count_nonzero(~np.isfinite(points)):
        raise ValueError(f"observed has {missing:,} missing or infinite values. Leave them out.")
    if outside := np.count_nonzero((points < lower) | (points > upper)):
        raise ValueError(
            f"observed has {outside:,} values outside the grid, from {lower:g} to {upper:g}: the "
            f"data run from {points.min():g} to {points.max():g}. Widen the grid."
        )
    return points


def _read_group(group: Any, log_density: Any, row_count: int | None) -> Any:
    message = (
        "group must hold each point's row of log_density, as an integer counted from 0. "
        "For labels, use pd.factorize."
    )
    if not isinstance(group, Variable):
        group = np.asarray(group)
        if group.dtype.kind not in "iu" or group.min() < 0 or group.max() >= (row_count or np.inf):
            raise ValueError(message)
        group = pt.as_tensor(group.astype(np.int64))
        if log_density.type.shape[0] is not None:
            return group
    # The values or the row count may change, and compiled code checks no index.
    row = pt.cast(group, "int64")
    valid = (row >= 0) & (row < log_density.shape[0]) & pt.eq(row, group)
    return CheckAndRaise(ValueError, message)(row, valid.all())
