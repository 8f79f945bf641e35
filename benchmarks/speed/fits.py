"""Fits and their bands, against SUFTware and KDEpy."""

import contextlib
import io
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from KDEpy import FFTKDE
from suftware import DensityEstimator

import pmfield as pf

from .timing import BOUNDS, draw_mixture, format_seconds, print_table, time_interleaved

__all__ = ["run_benchmark"]

_POINTS = np.linspace(-4, 4, 200)
_SAMPLES = 3


def _fit_suftware(x: np.ndarray, draws: int = 0, **options: Any) -> Any:
    """Without its K coefficient, a costly diagnostic that leaves the estimate unchanged."""
    with contextlib.redirect_stdout(io.StringIO()):
        fit = DensityEstimator(x, num_posterior_samples=draws, compute_K_coeff=False, **options)
    fit.evaluate(_POINTS)
    return fit


def _fit_pmfield(x: np.ndarray, **options: Any) -> None:
    pf.fit(x, **options).pdf(_POINTS)


def _fit_kde(x: np.ndarray, bandwidth: str | float) -> None:
    np.interp(_POINTS, *FFTKDE(bw=bandwidth).fit(x).evaluate())


def _compare_times(
    ours: Callable[..., Any], theirs: Callable[..., Any], samples: list[np.ndarray]
) -> Any:
    times = []
    for x in samples:
        try:
            times.append(time_interleaved(partial(ours, x), partial(theirs, x)))
        except SystemExit:  # How SUFTware reports that it has not converged.
            print("SUFTware failed on a sample, which is left out.", file=sys.stderr)
    return np.mean(times, axis=0)


def _measure_band_times(x: np.ndarray) -> tuple[float, float]:
    """The time that 1,000 effective draws add to a fit."""
    ours = partial(pf.fit, x, eta=3, bounds=BOUNDS, grid_size=100)
    theirs = partial(_fit_suftware, x, bounding_box=list(BOUNDS), num_grid_points=100, seed=0)
    times = time_interleaved(
        lambda: ours().band(_POINTS), ours, partial(theirs, 1000), theirs, repeats=3
    )
    sizes = [ours().diagnostics.ess, theirs(1000).effective_sample_size]
    return 1000 * (times[::2] - times[1::2]) / sizes


def _run_comparisons(seed: int) -> Iterator[tuple[str, str, Any]]:
    def draw_samples(size: int) -> list[np.ndarray]:
        return [draw_mixture(size, seed + k) for k in range(_SAMPLES)]

    for cells in (100, 1000):
        ours = partial(_fit_pmfield, eta=3, bounds=BOUNDS, grid_size=cells)
        theirs = partial(_fit_suftware, bounding_box=list(BOUNDS), num_grid_points=cells)
        yield (
            f"η = 3, N = 300, {cells:,} cells",
            "SUFTware",
            _compare_times(ours, theirs, draw_samples(300)),
        )
    yield (
        "No options, N = 1,000",
        "SUFTware",
        _compare_times(_fit_pmfield, _fit_suftware, draw_samples(1000)),
    )
    band_times = np.exp(np.log([_measure_band_times(x) for x in draw_samples(300)]).mean(axis=0))
    yield "1,000 effective draws for a band", "SUFTware", band_times

    rng = np.random.default_rng(seed)
    large = {
        "mixture": draw_mixture(10**7, seed),
        "lognormal": rng.lognormal(0, 2, 10**7),
        "half zeros": rng.normal(size=10**7).clip(0),
    }
    for name, x in large.items():
        times = _compare_times(_fit_pmfield, partial(_fit_kde, bandwidth="ISJ"), [x])
        yield f"No options, N = 10⁷, {name}", "FFTKDE, ISJ bandwidth", times
    times = _compare_times(_fit_pmfield, partial(_fit_kde, bandwidth=1), [large["mixture"]])
    yield "No options, N = 10⁷, mixture", "FFTKDE, bandwidth given", times


def run_benchmark(seed: int) -> None:
    rows = (
        [work, peer, format_seconds(ours), format_seconds(theirs), f"{theirs / ours:.3g}×"]
        for work, peer, (ours, theirs) in _run_comparisons(seed)
    )
    print_table(["Work", "Peer", "pmfield", "Peer's time", "Ratio"], rows)
