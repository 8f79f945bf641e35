"""Score an estimator and its peers on the same seeded samples.

The peers' errors are cached by sample and mesh. Delete ``benchmarks/.cache`` after changing or
upgrading a peer, or changing the error measure.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from .peers import Estimator, find_available_peers, run_peer
from .score import Mesh, build_mesh, compute_squared_hellinger
from .targets import Bounds, Target

__all__ = ["OURS", "REPEATS", "SIZES", "evaluate_estimators"]

OURS = "pmfield"
SIZES = (50, 500, 5000)
REPEATS = 8

_memory = joblib.Memory(Path(__file__).parents[1] / ".cache", verbose=0)

type Outcome = tuple[float, str | None]


@cache
def _build_case(
    target: Target, size: int, repeats: int
) -> tuple[list[np.ndarray], list[Mesh], str]:
    """Give the samples, their meshes and a digest of both."""
    samples = [target.sample(size, seed) for seed in range(repeats)]
    meshes = [build_mesh(target, x) for x in samples]
    return samples, meshes, joblib.hash((samples, [mesh.mass for mesh in meshes]))


def _score(mesh: Mesh, result: np.ndarray | str) -> Outcome:
    if isinstance(result, str):
        return np.nan, result
    try:
        return compute_squared_hellinger(mesh, result), None
    except ValueError as error:
        return np.nan, str(error)


@_memory.cache(ignore=["samples", "meshes"])
def _score_peer(
    name: str, bounds: Bounds, samples: list[np.ndarray], meshes: list[Mesh], digest: str
) -> list[Outcome]:
    """Score one peer on one case. ``digest`` stands for the arrays in the cache's key."""
    results = run_peer(name, samples, bounds, [mesh.points for mesh in meshes])
    return [_score(mesh, result) for mesh, result in zip(meshes, results, strict=True)]


def _score_estimator(estimator: Estimator, x: np.ndarray, bounds: Bounds, mesh: Mesh) -> Outcome:
    try:
        density = estimator(x.copy(), bounds)(mesh.points.copy())
    except ImportError:
        raise
    except Exception as error:  # Every failure is recorded.
        return np.nan, f"{type(error).__name__}: {error}"
    return _score(mesh, density)


def evaluate_estimators(
    estimator: Estimator | None,
    targets: Sequence[Target],
    *,
    sizes: Sequence[int] = SIZES,
    repeats: int = REPEATS,
) -> pd.DataFrame:
    """Measure the squared Hellinger errors of ``estimator`` and of every peer.

    Parameters
    ----------
    estimator
        Takes ``(x, bounds)`` and returns a density function, which is called once on sorted
        points that reach far outside the data and the bounds. ``None`` scores the peers alone.
    targets
        The densities to draw samples from.
    sizes, repeats
        The sample sizes, and the number of samples of each size from each target.

    Returns
    -------
    One row for each ``target``, ``n``, ``repeat`` and ``method``; the estimator's method is
    ``OURS``. Where a method failed, ``error`` is NaN and ``failure`` gives the reason.
    """
    rows = []
    for target, size in product(targets, sizes):
        samples, meshes, digest = _build_case(target, size, repeats)
        outcomes = {
            name: _score_peer(name, target.bounds, samples, meshes, digest)
            for name in find_available_peers()
        }
        if estimator is not None:
            outcomes[OURS] = [
                _score_estimator(estimator, x, target.bounds, mesh)
                for x, mesh in zip(samples, meshes, strict=True)
            ]
        rows += [
            (target.name, size, repeat, method, *outcome)
            for method, column in outcomes.items()
            for repeat, outcome in enumerate(column)
        ]
    return pd.DataFrame(rows, columns=["target", "n", "repeat", "method", "error", "failure"])
