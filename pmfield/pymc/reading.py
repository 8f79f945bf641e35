"""Read the draws of a field, and of its ℓ, from a DataTree."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import rvs_in_graph
from pytensor.graph import ancestors, vectorize_graph

from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.pymc.density_field import DensityFieldRV

__all__ = ["get_field_grid", "read_field_draws"]


def get_field_grid(variable: Any) -> Grid | None:
    """The grid of a `DensityField`, or ``None`` for anything else."""
    op = getattr(variable, "owner_op", None)
    return op.field_transform.prior.grid if isinstance(op, DensityFieldRV) else None


def read_field_draws(tree: Any, field: Any) -> tuple[Floats, Floats]:
    """log(ℓ/L) of shape (chains, draws, *batch), and the log-density, with the cells last.

    log(ℓ/L) is NaN if ``tree`` lacks a variable that ℓ depends on.
    """
    posterior, prior = tree["posterior"], field.owner.op.field_transform.prior

    def read_variable(name: str) -> Floats:
        return posterior[name].transpose("chain", "draw", ...).values

    log_densities, ell = read_variable(field.name).astype(float), field.owner.inputs[-1]
    if log_densities.ndim != field.ndim + 2 or log_densities.shape[-1] != prior.grid.size:
        raise ValueError(
            f"{field.name!r} has shape {log_densities.shape[2:]} in tree, but shape "
            f"{field.type.shape} in the model. Pass the tree that this model produced."
        )
    stored = [each for each in ancestors([ell]) if each.name in posterior.data_vars]
    inputs = [each for each in ancestors([ell], blockers=stored) if each in stored]
    draws = {each: pt.as_tensor(read_variable(str(each.name))) for each in inputs}
    batch_ell = vectorize_graph(pt.atleast_Nd(ell, n=field.ndim - 1), draws)
    values = np.nan if rvs_in_graph(batch_ell) else batch_ell.eval(mode="FAST_COMPILE")
    log_scales = np.log(np.broadcast_to(values, log_densities.shape[:-1]) / prior.grid.length)
    return log_scales, log_densities
