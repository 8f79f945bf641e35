"""Effective draws per second: a whole ``pf.sample`` call against the baseline's sampling alone."""

import itertools
from functools import partial

import numpy as np
import nutpie
from arviz_stats.base import array_stats

import pmfield as pf

from .baseline import build_eigenbasis_model
from .timing import BOUNDS, draw_mixture, print_table, time_call

__all__ = ["run_benchmark"]

_MIN_SECONDS = 10
_CASES = [  # N, cells, η
    *((30, 128, 1), (30, 128, 3), (30, 512, 2), (300, 128, 1)),
    *((300, 256, 1), (300, 256, 2), (300, 256, 3), (300, 1024, 2)),
    *((3000, 512, 1), (100_000, 256, 2), (10**6, 128, 1), (10**6, 128, 3)),
]


def _compute_min_ess(log_ell: np.ndarray, log_density: np.ndarray, masses: np.ndarray) -> float:
    cells = np.moveaxis(log_density[..., masses > 0.05 * masses.max()], -1, 0)
    return min(array_stats.ess(log_ell), array_stats.ess(cells).min())


def _measure_ess_rates(size: int, cells: int, eta: int, seed: int) -> np.ndarray:
    """ESS/s of pmfield and the baseline, alternated with new seeds for ``_MIN_SECONDS``."""
    fit = pf.fit(draw_mixture(size, seed), eta=eta, bounds=BOUNDS, grid_size=cells)
    ours = partial(pf.sample, fit, progressbar=False)
    ours(random_seed=0)
    compiled = nutpie.compile_pymc_model(build_eigenbasis_model(fit.model.likelihood.counts, eta))
    theirs = partial(nutpie.sample, compiled, chains=4, progress_bar=False)
    ess, time, seeds = np.zeros(2), np.zeros(2), itertools.count(seed)
    while time.sum() < _MIN_SECONDS:
        our_time, posterior = time_call(partial(ours, random_seed=next(seeds)))
        their_time, trace = time_call(partial(theirs, seed=next(seeds)))
        drawn = np.log(trace.posterior["ell"].values), trace.posterior["log_mass"].values
        ess += _compute_min_ess(*posterior.draws, fit.masses), _compute_min_ess(*drawn, fit.masses)
        time += our_time, their_time
    return ess / time


def run_benchmark(seed: int) -> None:
    ratios = []

    def measure_case(size: int, cells: int, eta: int) -> list[object]:
        ours, theirs = _measure_ess_rates(size, cells, eta, seed)
        ratios.append(ours / theirs)
        return [
            f"{size:,}",
            f"{cells:,}",
            eta,
            f"{ours:,.0f}",
            f"{theirs:,.0f}",
            f"{ratios[-1]:,.1f}×",
        ]

    heading = ["N", "Cells", "η", "pmfield, ESS/s", "Baseline, ESS/s", "Ratio"]
    print_table(heading, (measure_case(*case) for case in _CASES))
    print(f"Geometric mean {np.exp(np.log(ratios).mean()):.0f}×, least {min(ratios):.1f}×.\n")
