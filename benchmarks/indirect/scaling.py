"""The CPU time and the memory of a fit."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import stats

import pmfield as pf

from .cases import LIFETIMES, add_noise, apply_right_censoring, create_rng

__all__ = ["measure_scaling"]


def measure_scaling(seeds: range = range(2)) -> Iterator[tuple[str, str]]:
    """Times are the least of a few runs, and leave out the making of the data."""
    seconds = []
    for target in LIFETIMES:
        for seed in seeds:
            censored = stats.CensoredData.right_censored(
                *apply_right_censoring(target, 10_000, seed)
            )
            inputs = censored, target.sample(10_000, seed)
            seconds.append([_time_call(partial(pf.fit, x, bounds=(0, None)), 2) for x in inputs])
    censored_time, exact_time = np.mean(seconds, axis=0)
    text = f"{censored_time / exact_time:.1f} ({1e3 * censored_time:.0f} ms)"
    yield "Time of 10,000 right-censored points over exact ones", text

    for name, build_call in (
        ("intervals", _build_interval_call),
        ("error bars", _build_noise_call),
    ):
        calls = [build_call(size) for size in (10**4, 10**5, 10**6)]
        times = ", ".join(f"{_time_call(call, 1):.2f}" for call in calls)
        peaks = ", ".join(f"{_measure_peak_bytes(call) / 1e6:.0f}" for call in calls)
        yield f"10⁴, 10⁵ and 10⁶ {name}", f"{times} s; {peaks} MB"


def _build_interval_call(size: int) -> Callable[[], object]:
    target = LIFETIMES[1]
    x, (below, above) = target.sample(size, 0), create_rng(target, size, 0).random((2, size))
    return partial(pf.fit_intervals, x - below, x + above, bounds=target.bounds)


def _build_noise_call(size: int) -> Callable[[], object]:
    values, sds = add_noise(LIFETIMES[1], size, 0)
    return partial(pf.fit, values, noise=sds, bounds=LIFETIMES[1].bounds)


def _time_call(call: Callable[[], object], run_count: int) -> float:
    seconds = []
    for _ in range(run_count):
        start = time.process_time()
        call()
        seconds.append(time.process_time() - start)
    return min(seconds)


def _measure_peak_bytes(call: Callable[[], object]) -> int:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
