"""The likelihood of counts on the cells."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters, factln
from pymc.distributions.distribution import _support_point
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.logprob.abstract import _logprob
from pymc.pytensorf import normalize_rng_param
from pytensor.graph import Variable
from pytensor.tensor.random.utils import normalize_size_param

from pmfield.grids.grid import Grid
from pmfield.pymc.arguments import check_grid, read_cells, register_cell_dimension
from pmfield.pymc.observing import find_zero_cells, normalize_log_density, set_default_pilot
from pmfield.pymc.precision import use_float64
from pmfield.pymc.random_op import ParameterizedRV

__all__ = ["DensityCounts"]

_MAX_INTEGER_TOTAL = 2**53  # Larger totals stay float64, which cannot overflow in a sum.


class DensityCountsRV(ParameterizedRV):
    name = "density_counts"
    _print_name = ("DensityCounts", r"\operatorname{DensityCounts}")
    extended_signature = "[rng],[size],(cells),()->[rng],(cells)"
    grid: Grid
    as_points: bool
    infer_total: bool
    """Whether logp takes the total from the value, which ``pm.observe`` can replace."""
    attribute_names = ("grid", "as_points", "infer_total")

    @classmethod
    @use_float64()
    def rv_op(
        cls,
        log_density: Any,
        total: Any,
        *,
        grid: Grid,
        as_points: bool,
        infer_total: bool = False,
        size: Any = None,
        rng: Any = None,
    ) -> Any:
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        masses = pt.special.softmax(log_density + np.log(grid.spans), axis=-1)
        next_rng, draw = pt.random.multinomial(
            (total + 0.5).astype("int64"), masses, size=size, rng=rng, return_next_rng=True
        )
        op = cls(
            inputs=[rng, size, log_density, total], outputs=[next_rng, draw.astype(total.dtype)]
        )
        op.grid, op.as_points, op.infer_total = grid, as_points, infer_total
        return op(rng, size, log_density, total)


class DensityCounts(pm.distributions.Discrete):
    """The multinomial counts of points on the cells of a grid.

    Parameters
    ----------
    name
        The variable's name in the model.
    grid
        The cells.
    log_density
        A `DensityField`, or any expression of shape (..., cells). An expression is normalized
        over the grid.
    total
        The number of points; by default, that of the observed counts. ``pm.observe`` updates
        this default in the likelihood, but not in predictive draws.
    as_points
        Use the likelihood of the counted points, as `DensityPoints` and ``fit.log_evidence`` do.
        This differs from the multinomial by a constant.
    observed
        The counts, of shape (..., cells). Fractional ones, as from weights, are kept as they are.
    """

    rv_type = DensityCountsRV
    rv_op = DensityCountsRV.rv_op

    def __new__(
        cls,
        name: str,
        grid: Grid,
        log_density: Any,
        total: Any = None,
        *,
        observed: Any = None,
        dims: Any = None,
        **kwargs: Any,
    ) -> Any:
        dims = register_cell_dimension(check_grid(grid), dims)
        if observed is not None and not isinstance(observed, Variable):
            observed = _read_counts(grid, observed)
        if total is None:
            if observed is None:
                raise ValueError("DensityCounts needs observed counts, or their total.")
            total, kwargs["infer_total"] = observed.sum(axis=-1), True
        elif observed is not None:  # The total's type is the variable's, and must not truncate.
            total = pt.as_tensor(total).astype(observed.dtype)
        data = observed
        if observed is not None and observed.dtype == "int64":
            data = observed.astype("uint64")  # PyMC casts signed integers to int32.
        with use_float64():
            variable = super().__new__(
                cls, name, grid, log_density, total, observed=data, dims=dims, **kwargs
            )
        if isinstance(observed, np.ndarray):
            set_default_pilot(log_density, observed)
        return variable

    @classmethod
    @use_float64()
    def dist(  # type: ignore[override]
        cls, grid: Grid, log_density: Any, total: Any, *, as_points: bool = False, **kwargs: Any
    ) -> Any:
        """The same variable outside a model, for ``pm.draw`` and ``pm.logp``."""
        total = pt.as_tensor(total)
        dtype = "int64" if total.dtype in pt.type.discrete_dtypes else "float64"
        parameters = [normalize_log_density(check_grid(grid), log_density), total.astype(dtype)]
        return super().dist(parameters, grid=grid, as_points=as_points, **kwargs)


@_logprob.register(DensityCountsRV)
@use_float64()
def _compute_logp(op: DensityCountsRV, values: Any, *inputs: Any, **_: Any) -> Any:
    [counts], (log_density, total) = values, inputs[2:]
    in_zero_cell = ((counts > 0) & find_zero_cells(log_density)).any(axis=-1)
    logp = (counts * log_density).sum(axis=-1) + pt.where(in_zero_cell, -np.inf, 0)
    is_valid = (counts >= 0) & ~pt.isinf(counts)
    if op.as_points:
        return check_parameters(logp, is_valid, msg="0 <= counts < inf")
    value_total = counts.sum(axis=-1)
    possible = is_valid.all(axis=-1)
    if not op.infer_total:
        possible &= pt.isclose(value_total, total, rtol=1e-12)
    terms = counts * np.log(op.grid.spans) - factln(counts)
    return pt.where(possible, logp + factln(value_total) + terms.sum(axis=-1), -np.inf)


@_support_point.register(DensityCountsRV)
@use_float64()
def _compute_support_point(op: DensityCountsRV, rv: Any, *inputs: Any) -> Any:
    _, size, log_density, total = inputs
    cumulative = pt.round(total[..., None] * (pt.exp(log_density) * op.grid.spans).cumsum(axis=-1))
    counts = cumulative[..., 1:].inc(-cumulative[..., :-1])
    return counts if rv_size_is_none(size) else pt.full((*size, op.grid.size), counts)


def _read_counts(grid: Grid, observed: Any) -> np.ndarray:
    counts = read_cells("observed", observed, grid)
    keep_float = (counts % 1).any() or (counts.sum(axis=-1) > _MAX_INTEGER_TOTAL).any()
    return counts if keep_float else counts.astype(np.int64)
