"""Score the default fit, and GetDist, on one recorded sample."""

import contextlib
import io
import logging
import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import pmfield as pf
from benchmarks.accuracy.targets import Bounds, Target

from .forms import Data
from .targets import compute_quantiles

__all__ = ["Score", "score_sample"]

_BAND_LEVELS = (np.arange(25) + 0.5) / 25
_MESH_SIZE = 2000


class Score(NamedTuple):
    """The errors are squared Hellinger distances."""

    coverage: float
    has_false_mode: bool
    error: float
    getdist_error: float


def score_sample(target: Target, data: Data, with_getdist: bool) -> Score:
    """A point mass counts as a mode, and its probability as error."""
    compute_pdf = data.truth or target.pdf
    fit = pf.fit(data.x, weights=data.weights, bounds=None if data.truth else target.bounds)
    x = compute_quantiles(target, _BAND_LEVELS)
    (lower, upper), truth = fit.band(x), compute_pdf(x)
    coverage = np.mean((lower <= truth) & (truth <= upper))

    mesh = np.linspace(*compute_quantiles(target, np.array([1e-6, 1 - 1e-6])), _MESH_SIZE)
    truth = compute_pdf(mesh)

    def compute_error(density: np.ndarray) -> float:
        differences = np.sqrt(density.clip(0)) - np.sqrt(truth)
        return (np.trapezoid(differences**2, mesh) + abs(1 - np.trapezoid(density, mesh))) / 2

    mode_count = _count_modes(fit.pdf(mesh)) + fit.sample.atoms.size
    return Score(
        float(coverage),
        mode_count > _count_modes(truth),
        compute_error(fit.pdf(mesh)),
        compute_error(_fit_getdist(data, target.bounds)(mesh)) if with_getdist else math.nan,
    )


def _count_modes(density: np.ndarray) -> int:
    """The local maxima whose prominence is at least a thousandth of the highest."""
    from scipy.signal import find_peaks

    return find_peaks(np.pad(density, 1), prominence=1e-3 * density.max())[0].size


def _fit_getdist(data: Data, bounds: Bounds) -> Callable[[np.ndarray], np.ndarray]:
    """GetDist takes the same chains and weights, and allows for their autocorrelation itself."""
    from getdist import MCSamples

    x = np.asarray(data.x)
    chains = [chain[:, None] for chain in x] if x.ndim == 2 else x
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            peer = MCSamples(
                samples=chains, weights=data.weights, names=["x"], ranges={"x": bounds}
            )
            density = peer.get1DDensity("x")
    finally:
        logging.disable(logging.NOTSET)
    return density.normalize(in_place=True).Prob
