"""Checks of the arguments of the PyMC distributions."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import convert_dims
from pytensor.graph import Variable
from pytensor.graph.traversal import explicit_graph_inputs

from pmfield.arguments import check_polynomial_sd, check_positive
from pmfield.grids.grid import Grid
from pmfield.grids.product import ProductGrid
from pmfield.jit import Floats
from pmfield.priors.factory import check_eta
from pmfield.pymc.noncentered import NonCenteredPrior

__all__ = [
    "check_grid",
    "evaluate_length",
    "read_cells",
    "read_ell",
    "read_prior",
    "register_cell_dimension",
    "resolve_batch_size",
]


def check_grid(grid: Any) -> Grid:
    if not isinstance(grid, Grid):
        raise TypeError(
            f"grid must be a pmfield Grid, but is a {type(grid).__name__}. Pass "
            "pf.Grid((lower, upper), cells) or the grid of a fit, after the name."
        )
    return grid


def register_cell_dimension(grid: Grid, dims: Any) -> Any:
    """Give the last of ``dims`` the cells' centers, unless the model already has it."""
    dims, model = convert_dims(dims), pm.Model.get_context(error_if_none=False)
    if not dims or model is None:
        return dims
    if dims[-1] not in model.dim_lengths:
        model.add_coord(
            dims[-1], range(grid.size) if isinstance(grid, ProductGrid) else grid.centers
        )
        model.dim_lengths[dims[-1]].tag.grid = grid
    elif getattr(model.dim_lengths[dims[-1]].tag, "grid", grid) != grid:
        raise ValueError(
            f"dims ends in {dims[-1]!r}, which already names the cells of another grid. Give each "
            "grid a dimension of its own."
        )
    return dims


def read_ell(ell: Any) -> Floats:
    for value in np.ravel(ell):
        check_positive("ell", value, infinite=True)
    return np.asarray(ell, dtype=float)


def read_cells(argument: str, values: Any, grid: Grid) -> Floats:
    array = np.ma.asarray(values, dtype=float).filled(np.nan).copy()
    if array.shape[-1:] != (grid.size,):
        raise ValueError(
            f"{argument} must have one entry for each of the {grid.size} cells along its last "
            f"axis, but has shape {array.shape}."
        )
    if not (np.isfinite(array) & (array >= 0)).all():
        raise ValueError(f"{argument} must be finite, not masked and not negative on every cell.")
    return array


def read_prior(
    grid: Grid, eta: Any, polynomial_sd: Any, reference: Any, looseness: Any
) -> NonCenteredPrior:
    eta = check_eta(eta, grid.periodic)
    if isinstance(grid, ProductGrid):
        if eta <= 1:
            raise ValueError(f"In two dimensions eta must exceed 1, but is {eta}.")
        eta -= 0.5  # The engines' exponent: see build_product_prior.
    if polynomial_sd is not None:
        polynomial_sd = check_polynomial_sd(polynomial_sd)
    if isinstance(reference, Variable):
        raise TypeError(
            "reference must be known numbers, but is a PyTensor variable. Add its logarithm to "
            "the field instead, and pass the sum to DensityPoints or DensityCounts."
        )
    if reference is not None:
        values = reference(grid.centers) if callable(reference) else reference
        reference = read_cells("reference", values, grid)
        if not reference.any(axis=-1).all():
            raise ValueError("reference is zero on every cell. Make it positive somewhere.")
        reference = reference / reference.max(axis=-1, keepdims=True)
    if looseness is not None:
        looseness = read_cells("looseness", looseness, grid)
        if looseness.ndim > 1 or not looseness.all() or not isinstance(eta, int):
            raise ValueError("looseness must be one row of positive numbers, with a whole eta.")
    return NonCenteredPrior(grid, eta, polynomial_sd, looseness, reference)


def evaluate_length(length: Any) -> int | None:
    """The current value of a length that ``set_dim`` may change, or None if it has no value."""
    if not isinstance(length, Variable):
        return length
    return None if list(explicit_graph_inputs(length)) else int(length.eval(mode="FAST_COMPILE"))


def resolve_batch_size(
    kwargs: dict[str, Any], ell: Any, grid: Grid, arrays: dict[str, Any]
) -> None:
    """Check the batch's shape against the arrays on cells, or take it from them."""
    shape, size = kwargs.get("shape"), kwargs.get("size")
    if shape is not None:
        *size, cells = np.atleast_1d(np.array(shape, dtype=object))
        if (cells := evaluate_length(cells)) not in (None, grid.size):
            raise ValueError(
                f"The last of shape or dims must be the grid's {grid.size} cells, but has length "
                f'{cells}. For a batch, pass dims=("group", "cell").'
            )
    batches = {name: array.shape[:-1] for name, array in arrays.items() if array is not None}
    if size is None:
        if any(batches.values()):
            shapes = [pt.zeros(batch) for batch in batches.values()]
            kwargs["size"] = tuple(pt.broadcast_shape(ell, *shapes))
        return
    size = tuple(map(evaluate_length, np.atleast_1d(np.array(size, dtype=object))))
    for name, batch in {**batches, "ell": ell.type.shape}.items():
        pairs = zip(batch[::-1], size[::-1], strict=False)
        is_mismatched = any(a not in (1, None) and b not in (a, None) for a, b in pairs)
        if is_mismatched or len(batch) > len(size):
            raise ValueError(
                f"{name} is for a batch of shape {batch}, but the field's is {size}. Give one "
                "for each field, or one for all."
            )
