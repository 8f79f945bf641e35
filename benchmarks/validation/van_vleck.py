"""Van Vleck's two formulas against the determinant, at ℓ*. Each entry is the largest gap."""

from itertools import product

import numpy as np
from scipy import stats

import pmfield as pf

from .cases import print_header, print_row

SIZES = (1000, 10_000, 100_000)
REPEATS = 3
# Unnormalized densities on (0, 1), with the number of cells and whether they lie on a circle.
CASES = {
    "linear, 1 to 4": (lambda x: 1 + 3 * x, 8192, False),
    "Cauchy, truncated": (stats.cauchy(0.35, 0.2).pdf, 8192, False),
    "two peaks on a background": (
        lambda x: 1 + stats.norm(0.25, 0.06).pdf(x) + stats.norm(0.7, 0.12).pdf(x),
        8192,
        False,
    ),
    "exponential, 20 to 1": (lambda x: 20.0**-x, 8192, False),
    "von Mises, on a circle": (lambda x: np.exp(1.5 * np.cos(2 * np.pi * x)), 8192, True),
    "Beta(3, 3): zero at the ends": (stats.beta(3, 3).pdf, 8192, False),
    "normal, ±8 sd: empty ends": (stats.norm(0.5, 1 / 16).pdf, 8192, False),
    "linear, on 64 cells": (lambda x: 1 + 3 * x, 64, False),
}


def measure_gaps(density, cell_count, periodic, eta, size, seed):
    edges = np.linspace(0, 1, cell_count + 1)
    masses = density((edges[1:] + edges[:-1]) / 2)
    counts = np.random.default_rng([size, seed]).multinomial(size, masses / masses.sum())
    saddle = pf.fit_histogram(counts, edges, eta=eta, periodic=periodic).saddle()
    return abs(np.array([saddle.van_vleck, saddle.van_vleck_completed]) - saddle.occam)


def run_benchmark():
    print_header("density", *(f"η = {eta}" for eta in (1, 2, 3, 4)))
    for name, case in CASES.items():
        gaps = (
            np.max([measure_gaps(*case, eta, *run) for run in product(SIZES, range(REPEATS))], 0)
            for eta in (1, 2, 3, 4)
        )
        print_row(name, *(f"{published:.1f} → {completed:.2f}" for published, completed in gaps))
