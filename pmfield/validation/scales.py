"""The Occam factor, ℓ* and the posterior of ℓ, by MCMC."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.interpolate import CubicSpline

from pmfield.estimate import Estimate
from pmfield.jit import Floats
from pmfield.saddle.path import LaplacePath
from pmfield.saddle.scale_posterior import ScalePosterior
from pmfield.saddle.terms import OCCAM_METHODS, Approximation, describe_saddle
from pmfield.validation.densities import Discrepancy
from pmfield.validation.evidence import EvidenceCurve, compute_jackknife_error

__all__ = [
    "PLATEAU_DROP",
    "QUANTILES",
    "MethodEstimates",
    "build_occam_table",
    "compute_cdf_discrepancy",
    "estimate_from_draws",
    "estimate_from_evidence",
    "find_first_crossing",
]

PLATEAU_DROP = 2.0
"""If ℓ = ∞ is within this many nats of the best evidence, the data bound ℓ only from below."""
QUANTILES = {"5%": 0.05, "median": 0.5, "95%": 0.95}
_MIN_PEAK_HEIGHT = 0.01  # Nats. The plateau itself is flat only to about this.

type MethodEstimates = dict[str, Estimate]
"""One method's estimates, keyed by their row in the summary."""


class _Peak(NamedTuple):
    best: float
    lower_bound: float


def build_occam_table(
    path: LaplacePath, evidence: EvidenceCurve, approximations: dict[str, Approximation]
) -> pd.DataFrame:
    """The Occam factor by each method across ℓ, and the log evidence by MCMC."""
    model = path.model
    saddles = [describe_saddle(model, path.solve_at(scale)) for scale in evidence.log_scales]
    analytic = {
        name: [compute_occam(saddle) for saddle in saddles]
        for name, compute_occam in (OCCAM_METHODS | approximations).items()
    }
    columns = {
        "van_vleck": analytic["van_vleck"],
        "laplace": analytic["laplace"],
        "nuts": np.array([s.occam + s.log_evidence for s in saddles]) - evidence.values,
        "nuts_mcse": evidence.errors,
        "log_evidence": evidence.values,
        "two_loop_error": [saddle.two_loop_error for saddle in saddles],
    }
    index = pd.Index(model.grid.length * np.exp(evidence.log_scales), name="ell")
    return pd.DataFrame(columns | analytic, index=index)


def estimate_from_draws(path: LaplacePath, log_scale: Floats) -> MethodEstimates:
    """The quantiles of ℓ, from draws by (chain, draw)."""
    estimates = {}
    for name, prob in QUANTILES.items():
        ell = path.model.to_ell(float(np.quantile(log_scale, prob)))
        error = float(array_stats.mcse(log_scale, method="quantile", prob=prob))
        estimates[f"ell {name}"] = Estimate(ell, None, ell * error)
    return estimates


def estimate_from_evidence(path: LaplacePath, evidence: EvidenceCurve) -> MethodEstimates:
    """ℓ* from the MCMC evidence, in which the prior on ℓ is divided out."""
    scales, laplace_peak = evidence.log_scales, path.best.log_scale
    flat = scales[-1] > path.plateau
    if laplace_peak < scales[0] or (
        laplace_peak > scales[-1] and not flat
    ):  # The prior excludes the peak.
        return {"ell_star": Estimate(math.nan, None, math.nan)}
    # A maximum on a plateau is a peak only if it exceeds the Monte Carlo error.
    top, replicates = evidence.values.argmax(), evidence.replicates
    noise = _MIN_PEAK_HEIGHT + 3 * compute_jackknife_error(replicates[:, top] - replicates[:, -1])
    if flat and evidence.values[top] < evidence.values[-1] + noise:
        find = partial(_locate_plateau, scales)
    else:
        find = partial(_locate_peak, scales, flat)
    peak = find(evidence.values)
    with np.errstate(invalid="ignore"):
        errors = compute_jackknife_error(np.array([find(values) for values in replicates]))
    ells = map(path.model.to_ell, peak)
    return {
        name: Estimate(ell, None, ell * float(error))
        for name, ell, error in zip(("ell_star", "ell lower bound"), ells, errors, strict=True)
    }


def compute_cdf_discrepancy(posterior: ScalePosterior, log_scale: Floats) -> Discrepancy:
    """The largest difference between the cdf of the draws of ℓ and that of ``posterior``."""
    levels = np.linspace(0.02, 0.98, 49)
    below = log_scale[..., None] <= posterior.ppf(levels)
    index = np.argmax(abs(below.mean(axis=(0, 1)) - levels))
    fraction = Estimate.from_draws(below[..., index])
    return Discrepancy(abs(fraction.value - levels[index]), fraction.mcse)


def _fit_spline(scales: Floats, values: Floats) -> CubicSpline:
    # The floor keeps the spline from ringing beside a node that the draws never reached.
    return CubicSpline(scales, np.maximum(values, values.max() - 50), extrapolate=False)


def find_first_crossing(scales: Floats, values: Floats, level: float) -> float:
    """NaN if the values start above ``level``."""
    crossings = _fit_spline(scales, values).solve(level)
    return float(crossings[0]) if values[0] < level and crossings.size else math.nan


def _locate_plateau(scales: Floats, values: Floats) -> _Peak:
    return _Peak(math.inf, find_first_crossing(scales, values, values[-1] - PLATEAU_DROP))


def _locate_peak(scales: Floats, flat: bool, values: Floats) -> _Peak:
    """NaN denotes a value that lies outside ``scales``, or for no plateau."""
    spline = _fit_spline(scales, values)
    positions = np.concatenate([scales[[0, -1]], spline.derivative().roots()])
    top = int(np.nanargmax(spline(positions)))
    level = float(spline(positions[top])) - PLATEAU_DROP
    bound = find_first_crossing(scales, values, level) if flat and values[-1] > level else math.nan
    return _Peak(positions[top] if top > 1 else math.nan, bound)
