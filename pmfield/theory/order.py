"""The evidence over both ℓ and a real η. On a circle the priors are proper, so it compares η."""

import math
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from pmfield.arguments import check_positive
from pmfield.priors.factory import build_prior, check_eta
from pmfield.progress import start_progress
from pmfield.results.fit import Fit
from pmfield.saddle.model import Model
from pmfield.saddle.newton import solve_saddle
from pmfield.theory.laws import compute_cutoff_wavenumber

__all__ = ["BestPrior", "best_prior", "evidence_surface"]

_ETA_RANGE = (0.55, 8.0)


class BestPrior(NamedTuple):
    """The peak of the evidence, with standard errors from its curvature.

    The errors are infinite if there is no peak: the data suggest a flat density, or η is at
    an end of its range, 0.55 to 8.
    """

    eta: float
    ell: float
    eta_error: float
    log_ell_error: float
    log_evidence: float


@start_progress("Solving")
def evidence_surface(fit: Fit, *, etas: ArrayLike, ells: ArrayLike) -> xr.DataArray:
    """The Laplace log p(x | η, ℓ) in nats, over the dimensions ``eta`` and ``ell``.

    Parameters
    ----------
    fit
        A fit on a circle, which gives the data and the cells: at most 2,048, and equal. Time
        grows as the cube of their number.
    etas, ells
        Orders above ½, and scales in the units of the data.
    """
    model = _get_periodic_model(fit)
    orders = [check_eta(eta, True) for eta in np.ravel(etas).tolist()]
    scales = [check_positive("Each of ells", ell) for ell in np.ravel(ells).tolist()]
    table = np.empty((len(orders), len(scales)))
    for row, eta in zip(table, orders, strict=True):
        prior, start = build_prior(model.grid, eta), None
        for i in np.argsort(scales)[::-1]:  # A smoother saddle is a safe start for a rougher.
            saddle = solve_saddle(
                prior, model.likelihood, model.to_log_scale(scales[i]), start, 1e-4
            )
            row[i], start = saddle.score + model.evidence_offset, saddle.state
    return xr.DataArray(table, {"eta": orders, "ell": scales}, name="log_evidence")


@start_progress("Solving")
def best_prior(fit: Fit) -> BestPrior:
    """The η and ℓ that together maximise the Laplace evidence. See `evidence_surface`."""
    model = _get_periodic_model(fit)

    # The data fix the cutoff wavenumber almost independently of η, unlike ℓ.
    def compute_log_scale(eta: float, log_cutoff: float) -> float:
        return (math.log(model.total) - 2 * eta * log_cutoff) / (2 * eta - 1)

    def compute_objective(point: np.ndarray) -> float:
        prior = build_prior(model.grid, point[0])
        return -solve_saddle(
            prior, model.likelihood, compute_log_scale(*point), tolerance=1e-5
        ).score

    cutoff = compute_cutoff_wavenumber(model.total, model.eta, fit.ell_star / model.grid.length)
    bounds = np.array([_ETA_RANGE, (0, math.log(30 * model.grid.size))])
    start = np.clip([model.eta, math.log(max(cutoff, 6))], *bounds.T)
    options = {"initial_tr_radius": 0.2, "final_tr_radius": 2e-3}
    result = minimize(compute_objective, start, method="COBYQA", bounds=bounds, options=options)
    eta, scale = float(result.x[0]), compute_log_scale(*result.x)

    step = 0.02
    offsets = step * np.array([[1, 0], [0, 1], [1, 1]])
    a, b, both = (
        compute_objective(result.x + offset) + compute_objective(result.x - offset) - 2 * result.fun
        for offset in offsets
    )
    curvature = np.array([[a, (both - a - b) / 2], [(both - a - b) / 2, b]]) / step**2
    errors = [math.inf, math.inf]
    if np.linalg.eigvalsh(curvature)[0] > 0 and (abs(result.x - bounds.T) > step).all():
        jacobian = np.array([[1, 0], [result.x[1] + scale, eta] / np.array(0.5 - eta)])
        errors = np.sqrt(np.diag(jacobian @ np.linalg.solve(curvature, jacobian.T))).tolist()
    evidence = model.evidence_offset - float(result.fun)
    return BestPrior(eta, model.to_ell(scale), errors[0], errors[1], evidence)


def _get_periodic_model(fit: Fit) -> Model:
    if not isinstance(fit, Fit):
        raise TypeError(f"fit must be the result of pf.fit, but is a {type(fit).__name__}.")
    if not fit.grid.periodic:
        raise ValueError(
            "fit must be on a circle: with free ends the evidence cannot compare orders. "
            "Fit with bounds and periodic=True."
        )
    return fit.model
