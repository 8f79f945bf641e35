"""Preprocessing of the log-density that `DensityPoints` and `DensityCounts` take."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.util import UNSET
from pytensor.graph import Variable, ancestors, graph_replace

from pmfield.grids.grid import Grid
from pmfield.pymc.arguments import evaluate_length
from pmfield.pymc.density_field import DensityFieldRV
from pmfield.pymc.pilot import build_pilot_transform
from pmfield.pymc.transforms import NonCenteredTransform, get_field_transform

__all__ = [
    "evaluate_shape",
    "find_zero_cells",
    "normalize_log_density",
    "read_log_density",
    "set_default_pilot",
]

_LOG_ZERO = -1e30  # Finite, so that a cell of zero density and zero count does not give 0 × ∞.
_LOG_ZERO_THRESHOLD = -1e20  # Also matches _LOG_ZERO after an expression has scaled it.


def read_log_density(grid: Grid, log_density: Any) -> Any:
    """``log_density`` as a finite float64 tensor on the cells."""
    log_density = pt.cast(pt.as_tensor(log_density), "float64")
    if log_density.ndim == 0 or log_density.type.shape[-1] not in (None, grid.size):
        raise ValueError(
            f"log_density must have the grid's {grid.size} cells along its last axis, but has "
            f"shape {log_density.type.shape}."
        )
    return pt.maximum(log_density, _LOG_ZERO)


def normalize_log_density(grid: Grid, log_density: Any) -> Any:
    """``log_density`` with unit mass on the grid. Fields too: ``pm.do`` can replace them."""
    log_spans = np.log(grid.spans)
    log_masses = pt.special.log_softmax(read_log_density(grid, log_density) + log_spans, axis=-1)
    return log_masses - log_spans


def find_zero_cells(log_density: Any) -> Any:
    """A mask of the cells of zero density, for a normalized ``log_density`` in a logp graph.

    A field is finite where its ``reference`` is zero, so ``log_density`` is evaluated again with
    zero density on those cells. No gradient passes through that second evaluation.
    """
    replacements = {
        field: pt.where(transform.prior.zero_cells, _LOG_ZERO, field).astype(field.type.dtype)
        for field in ancestors([log_density])
        if (transform := get_field_transform(field)) and transform.prior.zero_cells.any()
    }
    if replacements:
        log_density = graph_replace(log_density, replacements)
    return log_density < _LOG_ZERO_THRESHOLD


def evaluate_shape(log_density: Any) -> tuple[Any, ...]:
    """The static shape of ``log_density``; for a field, with the current lengths of its dims."""
    log_density = pt.as_tensor(log_density)
    shape = log_density.type.shape
    if not isinstance(log_density.owner_op, DensityFieldRV) or None not in shape:
        return shape
    _, size, _, ell = log_density.owner.inputs
    batch = ell.shape if rv_size_is_none(size) else size
    return *map(evaluate_length, batch), shape[-1]


def set_default_pilot(field: Any, counts: np.ndarray) -> None:
    """Make observed counts the pilot of ``field``, if it is a field that has none yet."""
    model = pm.modelcontext(None)
    current = model.rvs_to_transforms.get(field) if isinstance(field, Variable) else None
    if isinstance(current, NonCenteredTransform):
        counts = counts.sum(axis=tuple(range(counts.ndim - field.ndim)))
        transform = build_pilot_transform(current.prior, counts, field.owner.inputs[-1])
        field.owner.op.field_transform = transform
        del model.values_to_rvs[model.rvs_to_values[field]]
        model.create_value_var(field, default_transform=transform, transform=UNSET)
