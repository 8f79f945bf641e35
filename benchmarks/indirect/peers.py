"""Other estimators. Their results are cached in ``benchmarks/.cache``, by their data."""

import subprocess
import tempfile
from multiprocessing.pool import ThreadPool
from pathlib import Path
from unittest.mock import patch

import joblib
import numpy as np
from scipy import stats

__all__ = ["run_extreme_deconvolution", "run_oldlogspline"]

_MAX_COMPONENTS = 6
_memory = joblib.Memory(Path(__file__).parents[1] / ".cache", verbose=0)


@_memory.cache
def run_oldlogspline(
    samples: list[tuple[np.ndarray, np.ndarray]], points: list[np.ndarray]
) -> list[np.ndarray | None]:
    """The density of each sample of (times, is_censored) at its points, or None if R fails."""
    with tempfile.TemporaryDirectory() as directory:
        stems = [Path(directory, str(i)) for i in range(len(samples))]
        for stem, (times, is_censored), query in zip(stems, samples, points, strict=True):
            times[~is_censored].tofile(stem.with_suffix(".exact"))
            times[is_censored].tofile(stem.with_suffix(".right"))
            query.tofile(stem.with_suffix(".points"))
        script = Path(__file__).with_name("oldlogspline.R")
        command = ["Rscript", str(script), directory, str(len(samples))]
        subprocess.run(command, check=True, capture_output=True)
        paths = [stem.with_suffix(".density") for stem in stems]
        return [np.fromfile(path) if path.exists() else None for path in paths]


@_memory.cache
def run_extreme_deconvolution(values: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """Rows of weights, means and sds: pyGMMis's mixture, with components added while BIC falls."""
    import pygmmis

    best_bic, best = np.inf, np.empty((3, 0))
    for count in range(1, _MAX_COMPONENTS + 1):
        model, groups = pygmmis.GMM(count, 1), np.array_split(np.sort(values), count)
        # Equal groups are a repeatable start, where pyGMMis's k-means is not.
        model.amp[:] = 1 / count
        model.mean[:, 0] = [group.mean() for group in groups]
        model.covar[:, 0, 0] = values.var() / count
        data, variances = values[:, None], sds[:, None, None] ** 2
        with patch("multiprocessing.Pool", lambda: ThreadPool(1)):  # Processes start too slowly.
            pygmmis.fit(model, data, variances, init_method="none", tol=1e-5, maxiter=300)
        weights, means, scales = model.amp, model.mean[:, 0], np.sqrt(model.covar[:, 0, 0])
        likelihoods = stats.norm.pdf(data, means, np.hypot(scales, sds[:, None])) @ weights
        bic = (3 * count - 1) * np.log(values.size) - 2 * np.log(likelihoods).sum()
        if not bic < best_bic:
            break
        best_bic, best = bic, np.array([weights, means, scales])
    return best
