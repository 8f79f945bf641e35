"""Further measures of the default fit: ``python -m benchmarks.accuracy.studies rate``."""

import argparse
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

import pmfield as pf

from .run import SIZES
from .score import Mesh, build_mesh, compute_squared_hellinger
from .targets import TUNING, Bounds

__all__ = ["measure_grid_sensitivity", "measure_learning_rates"]


def _generate_samples(repeats: int) -> Iterator[tuple[np.ndarray, Bounds, Mesh]]:
    for target, size, seed in product(TUNING, SIZES, range(repeats)):
        x = target.sample(size, seed)
        yield x, target.bounds, build_mesh(target, x)


def measure_learning_rates(
    sizes: tuple[int, ...] = (10**3, 10**4, 10**5, 10**6), repeats: int = 20
) -> pd.DataFrame:
    """The slope of log KL against log N, on targets drawn from the prior with η = 2."""
    points = (np.arange(8192) + 0.5) / 8192
    learners = {"automatic": "auto", "η = 1": 1}
    divergences = np.empty((len(learners), repeats, len(sizes)))
    for seed in range(repeats):
        target = pf.theory.draw_target(2, 0.1, random_seed=seed)
        truth = target.pdf(points)
        for j, size in enumerate(sizes):
            x = target.rvs(size, random_state=np.random.default_rng([seed, size]))
            for i, eta in enumerate(learners.values()):
                fit = pf.fit(x, eta=eta, bounds=(0, 1), periodic=True)
                divergences[i, seed, j] = np.mean(truth * np.log(truth / fit.pdf(points)))
    slopes = np.array([np.polyfit(np.log(sizes), np.log(kl).T, 1)[0] for kl in divergences])
    columns = {
        "slope": slopes.mean(axis=1),
        "standard error": slopes.std(axis=1, ddof=1) / np.sqrt(repeats),
        "last KL": divergences[:, :, -1].mean(axis=1),
    }
    return pd.DataFrame(columns, index=list(learners))


def measure_grid_sensitivity(repeats: int = 8) -> pd.DataFrame:
    """How far a fit moves on twice as many cells, as a fraction of its own error."""
    ratios = []
    for x, bounds, mesh in _generate_samples(repeats):
        fit = pf.fit(x, bounds=bounds)
        density = fit.pdf(mesh.points)
        finer = pf.fit(x, bounds=bounds, grid_size=2 * fit.grid.size).pdf(mesh.points)
        mass = density * mesh.widths
        change = compute_squared_hellinger(Mesh(mesh.points, mesh.widths, mass / mass.sum()), finer)
        ratios.append(change / compute_squared_hellinger(mesh, density))
    return pd.DataFrame({"fraction": ratios}).quantile([0.5, 0.99, 1])


def main() -> None:
    """Run one study from the command line."""
    studies = {
        "rate": measure_learning_rates,
        "cells": measure_grid_sensitivity,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    print(studies[parser.parse_args().study]().to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
