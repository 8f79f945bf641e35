"""The PyMC model of a fit, as ``Fit.to_pymc`` returns it."""

import pymc as pm
import pytensor.tensor as pt

from pmfield.pymc.counts import DensityCounts
from pmfield.pymc.density_field import DensityField
from pmfield.pymc.likelihood_op import build_log_likelihood
from pmfield.pymc.scale import create_scale_variable
from pmfield.reparameterization.builder import build_transform
from pmfield.saddle.path import LaplacePath

__all__ = ["to_pymc"]


def to_pymc(path: LaplacePath) -> pm.Model:
    """The model of one fit, with the same variables as its ArviZ output."""
    model, grid = path.model, path.model.grid
    with pm.Model(model=None) as result:
        field = DensityField(
            "log_density",
            grid,
            eta=model.eta,
            ell=create_scale_variable(path),
            polynomial_sd=model.polynomial_sd,
            looseness=model.looseness,
            reference=model.reference,
            whitening=build_transform(path),
            dims="cell",
        )
        pm.Deterministic("phi", model.log_jacobian - field, dims="cell")
        pm.Deterministic("density", pt.exp(field), dims="cell")
        if model.is_multinomial:
            counts = model.likelihood.counts
            DensityCounts("counts", grid, field, observed=counts, as_points=True, dims="cell")
        else:
            pm.Potential("likelihood", build_log_likelihood(model.packed_likelihood, field))
    return result
