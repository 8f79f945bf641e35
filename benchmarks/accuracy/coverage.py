"""Coverage, interval score and error of the default fit, beside those of the first release."""

import argparse
import multiprocessing
import os
from concurrent.futures import Executor, ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.release import RELEASE, start_release_pool

from .score import build_mesh, compute_squared_hellinger
from .targets import COVERAGE_SETS

__all__ = ["measure_sample"]

_SIZES = (20, 100, 1000, 10_000)
_PROBABILITY = 0.9
_TAIL = (1 - _PROBABILITY) / 2
_LOSSES = ["interval score", "error"]
_BAND_LEVELS = (np.arange(50) + 0.5) / 50
_QUANTILE_LEVELS = (0.5, 0.95, 0.99)
_FUNCTIONALS = ("mean", "entropy", "50%", "95%", "99%")
_DRAW_COUNT = 300

_memory = joblib.Memory(Path(__file__).parents[1] / ".cache", verbose=0)


def measure_sample(set_name: str, index: int, size: int, seed: int) -> dict[str, object]:
    """Fit one sample, and record which of its 90% intervals hold the truth."""
    import pmfield as pf

    target = COVERAGE_SETS[set_name][index]
    x = target.sample(size, seed)
    fit, mesh = pf.fit(x, bounds=target.bounds), build_mesh(target, x)
    points = target.ppf(_BAND_LEVELS)
    truth = target.pdf(points)
    lower, upper = np.array(fit.band(points, _PROBABILITY)) / truth
    outer = np.array(fit.band(points, _PROBABILITY, simultaneous=True)) / truth
    excess = np.maximum(lower - 1, 0) + np.maximum(1 - upper, 0)

    row = {
        "target": target.name,
        "N": size,
        "pointwise": np.mean(excess == 0),
        "simultaneous": ((outer[0] <= 1) & (outer[1] >= 1)).all(),
        "interval score": np.mean(upper - lower + excess / _TAIL),
        "error": compute_squared_hellinger(mesh, fit.pdf(mesh.points)),
    }
    if pf.__version__ == RELEASE:
        return row

    draws = fit.draws_of(lambda draw: [draw.mean(), *draw.ppf(_QUANTILE_LEVELS)], _DRAW_COUNT)
    mean, *quantiles = np.quantile(draws, [_TAIL, 1 - _TAIL], axis=0, method="nearest").T
    entropy = fit.entropy()
    intervals = mean, stats.norm.interval(_PROBABILITY, entropy.value, entropy.sd), *quantiles
    true_entropy = -mesh.mass @ np.log(np.maximum(mesh.mass / mesh.widths, 1e-300))
    values = mesh.mass @ mesh.points, true_entropy, *target.ppf(_QUANTILE_LEVELS)
    for name, (low, high), value in zip(_FUNCTIONALS, intervals, values, strict=True):
        row[name] = low <= value <= high
    return row | {"false alarms": not fit.check_model().ok}


def _measure_or_load(*case: Any) -> dict[str, object]:
    """The release never changes, so its results are cached."""
    import pmfield as pf

    return (_memory.cache(measure_sample) if pf.__version__ == RELEASE else measure_sample)(*case)


def _measure_set(title: str, pool: Executor, set_name: str, seeds: range) -> pd.DataFrame:
    """Print the coverage, and return the mean losses for each target and size."""
    cases = product([set_name], range(len(COVERAGE_SETS[set_name])), _SIZES, seeds)
    with pool:
        rows = list(pool.map(_measure_or_load, *zip(*cases, strict=True), chunksize=4))
    table = pd.DataFrame(rows).groupby(["target", "N"], sort=False).mean()
    coverage = 100 * table.drop(columns=_LOSSES).groupby("N").mean()
    print(f"{title}, in %\n{coverage.round(1).to_string()}\n", flush=True)
    return table[_LOSSES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=COVERAGE_SETS)
    parser.add_argument("--repeats", type=int, default=20)
    options = parser.parse_args()
    seeds, worker_count = range(options.repeats), os.process_cpu_count()
    pool = ProcessPoolExecutor(worker_count, multiprocessing.get_context("spawn"))
    current = _measure_set("Now", pool, options.set, seeds)
    pool = start_release_pool(worker_count)
    log_ratios = np.log(current / _measure_set(f"Version {RELEASE}", pool, options.set, seeds))
    print(f"Over version {RELEASE}, as geometric means")
    for means in (
        log_ratios.groupby("N").mean(),
        log_ratios.groupby("target").mean(),
        log_ratios.mean(),
    ):
        print(np.exp(means).round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
