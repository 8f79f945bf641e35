"""The default fit's calls beside those of the first release, each in a process of its own."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.release import RELEASE, start_release_pool

from .timing import draw_mixture, format_seconds, print_table, time_call

__all__ = ["run_benchmark", "time_calls"]

_SAMPLE_COUNT = 12
_WORK = ("Default fit, N = 250", "The same and its first `band`", "`estimate` of a quantile")


def time_calls(seed: int) -> list[float]:
    import pmfield as pf

    x = draw_mixture(250, seed)
    fit_time, fit = time_call(lambda: pf.fit(x))
    band_time, _ = time_call(lambda: fit.band(np.linspace(-4, 4, 200)))
    estimate_time, _ = time_call(lambda: fit.estimate(lambda density: density.ppf(0.9)))
    return [fit_time, fit_time + band_time, estimate_time]


def run_benchmark(seed: int) -> None:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context) as current, start_release_pool() as released:
        times = [
            [pool.submit(time_calls, seed + k).result() for pool in (current, released)]
            for k in range(_SAMPLE_COUNT + 1)
        ]
    rows = (
        [work, format_seconds(ours), format_seconds(theirs), f"{theirs / ours:.2g}×"]
        for work, ours, theirs in zip(_WORK, *np.median(times[1:], axis=0), strict=True)
    )
    print_table(["Work", "pmfield", f"Version {RELEASE}", "Ratio"], rows)
