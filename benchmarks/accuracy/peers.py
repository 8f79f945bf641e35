"""Other density estimators, each with its defaults and the true bounds.

The packages are imported on first use, so a run that finds their errors cached never loads them.
"""

import contextlib
import io
import logging
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from scipy import stats

from .targets import Bounds

__all__ = ["Estimator", "Pdf", "find_available_peers", "run_peer"]

_MAX_COMPONENTS = 10

type Pdf = Callable[[np.ndarray], np.ndarray]
type Estimator = Callable[[np.ndarray, Bounds], Pdf]


def _apply_reflection(pdf: Pdf, bounds: Bounds) -> Pdf:
    """Fold the mass that a kernel estimate puts past each bound back inside."""

    def evaluate_reflected(points: np.ndarray) -> np.ndarray:
        inside = np.clip(points, *bounds) == points
        kept = points[inside]
        density = np.zeros_like(points)
        density[inside] = pdf(kept) + sum(pdf(2 * b - kept) for b in bounds if b is not None)
        return density

    return evaluate_reflected


def _fit_scott(x: np.ndarray, bounds: Bounds) -> Pdf:
    return _apply_reflection(stats.gaussian_kde(x), bounds)


def _fit_isj(x: np.ndarray, bounds: Bounds) -> Pdf:
    from KDEpy import FFTKDE

    # A fine grid, so that interpolation adds nothing to the error.
    grid, density = FFTKDE(bw="ISJ").fit(x).evaluate(2**14)
    return _apply_reflection(
        lambda points: np.interp(points, grid, density, left=0, right=0), bounds
    )


def _fit_getdist(x: np.ndarray, bounds: Bounds) -> Pdf:
    from getdist import MCSamples

    return MCSamples(samples=x, names=["x"], ranges={"x": bounds}).get1DDensity("x").Prob


def _get_suftware_box(x: np.ndarray, bounds: Bounds) -> list[float] | None:
    """Close an open side as SUFTware does: pad by a fifth of the span, but stop at 0, 1 or 100."""
    lower, upper = bounds
    if lower is None and upper is None:
        return None
    span = np.ptp(x)
    if lower is None:
        lower = max(x.min() - span / 5, 0 if x.min() >= 0 else -np.inf) - 1e-6 * span
    if upper is None:
        stops = [stop for stop in (0, 1, 100) if x.max() <= stop]
        upper = min([x.max() + span / 5, *stops]) + 1e-6 * span
    return [float(lower), float(upper)]


def _fit_suftware(x: np.ndarray, bounds: Bounds) -> Pdf:
    from suftware import DensityEstimator

    # The K coefficient is a costly diagnostic that leaves the estimate unchanged.
    return DensityEstimator(
        x, bounding_box=_get_suftware_box(x, bounds), num_posterior_samples=0, compute_K_coeff=False
    ).evaluate


def _fit_kde1d(x: np.ndarray, bounds: Bounds) -> Pdf:
    from pyvinecopulib.core import Kde1d

    estimator = Kde1d(xmin=bounds[0], xmax=bounds[1])
    estimator.fit(x)
    return estimator.pdf


def _fit_gaussian_mixture(x: np.ndarray, bounds: Bounds) -> Pdf:
    """Add components until the BIC has failed to improve twice in a row."""
    from sklearn.mixture import GaussianMixture

    column, scores, mixtures = x[:, None], [], []
    while len(scores) < _MAX_COMPONENTS and len(scores) - np.argmin(scores or [0]) < 3:
        mixtures.append(GaussianMixture(len(scores) + 1, tol=1e-4, random_state=0).fit(column))
        scores.append(mixtures[-1].bic(column))
    best = mixtures[np.argmin(scores)]
    return _apply_reflection(lambda points: np.exp(best.score_samples(points[:, None])), bounds)


_PYTHON_PEERS: dict[str, Estimator] = {
    "Scott": _fit_scott,
    "ISJ": _fit_isj,
    "GetDist": _fit_getdist,
    "SUFTware": _fit_suftware,
    "kde1d": _fit_kde1d,
    "mixture": _fit_gaussian_mixture,
}


def _run_python(
    estimator: Estimator, x: np.ndarray, bounds: Bounds, points: np.ndarray
) -> np.ndarray | str:
    output = io.StringIO()
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(output):
        logging.disable(logging.WARNING)
        try:
            return estimator(x.copy(), bounds)(points)
        except ImportError:
            raise  # A missing package is not a failure of its method, and must not be cached.
        except SystemExit:  # SUFTware prints its reason and exits.
            return output.getvalue().strip() or "SystemExit"
        except Exception as error:  # Every failure is recorded.
            return f"{type(error).__name__}: {error}"
        finally:
            logging.disable(logging.NOTSET)


def _run_logspline(
    samples: Sequence[np.ndarray], bounds: Bounds, points: Sequence[np.ndarray]
) -> list[np.ndarray | str]:
    with tempfile.TemporaryDirectory() as directory:
        stems = [Path(directory, str(i)) for i in range(len(samples))]
        for stem, x, query in zip(stems, samples, points, strict=True):
            x.tofile(stem.with_suffix(".x"))
            query.tofile(stem.with_suffix(".points"))
        script = Path(__file__).with_name("logspline.R")
        ends = ["NA" if bound is None else str(bound) for bound in bounds]
        command = ["Rscript", str(script), directory, str(len(samples)), *ends]
        subprocess.run(command, check=True, capture_output=True)
        return [
            stem.with_suffix(".error").read_text().strip()
            if stem.with_suffix(".error").exists()
            else np.fromfile(stem.with_suffix(".density"))
            for stem in stems
        ]


@cache
def find_available_peers() -> tuple[str, ...]:
    """Name the peers that can run here, with a warning if logspline cannot."""
    command = ["Rscript", "-e", "library(logspline)"]
    with contextlib.suppress(FileNotFoundError, subprocess.CalledProcessError):
        subprocess.run(command, check=True, capture_output=True)
        return (*_PYTHON_PEERS, "logspline")
    warnings.warn("Skipping logspline: install R and r-cran-logspline.", stacklevel=2)
    return tuple(_PYTHON_PEERS)


def run_peer(
    name: str, samples: Sequence[np.ndarray], bounds: Bounds, points: Sequence[np.ndarray]
) -> list[np.ndarray | str]:
    """Fit each sample, and give the density at its points or the reason for failure."""
    if name == "logspline":
        return _run_logspline(samples, bounds, points)
    return [
        _run_python(_PYTHON_PEERS[name], x, bounds, query)
        for x, query in zip(samples, points, strict=True)
    ]
