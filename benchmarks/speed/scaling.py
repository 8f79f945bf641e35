"""Time and memory against the number of points and of cells."""

import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import pmfield as pf

from .timing import BOUNDS, draw_mixture, format_seconds, print_table, time_interleaved

__all__ = ["run_benchmark"]


def _measure_peak_bytes(call: Callable[[], Any]) -> int:
    """What NumPy and numba allocate."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _measure_sample_size(size: int, seed: int) -> list[str]:
    x = np.random.default_rng(seed).normal(size=size)
    [time], peak = (
        time_interleaved(partial(pf.fit, x), repeats=3),
        _measure_peak_bytes(partial(pf.fit, x)),
    )
    return [f"{size:,}", format_seconds(time), f"{peak / 1e6:,.0f} MB", f"{peak / x.nbytes:.2f}"]


def _measure_grid_size(cells: int, seed: int) -> list[str]:
    options = {"eta": 3, "bounds": BOUNDS, "grid_size": cells}
    line = partial(pf.fit, draw_mixture(1000, seed), **options)
    circle = partial(line, periodic=True)
    sample = partial(pf.sample, line(), draws=500, random_seed=seed, progressbar=False)
    times = time_interleaved(line, circle, sample, repeats=1)
    return [f"{cells:,}", *map(format_seconds, times), f"{_measure_peak_bytes(line) / 1e6:,.1f} MB"]


def run_benchmark(seed: int) -> None:
    heading = ["N", "`fit`", "Peak memory", "Copies of the data"]
    print_table(heading, (_measure_sample_size(10**power, seed) for power in (6, 7, 8)))
    heading = [
        "Cells",
        "`fit`",
        "`fit` on a circle",
        "`sample`, 2,000 draws",
        "Peak memory of `fit`",
    ]
    print_table(heading, (_measure_grid_size(4**power, seed) for power in (5, 6, 7, 8)))
