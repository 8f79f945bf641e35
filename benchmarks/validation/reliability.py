"""How well ``two_loop_error`` predicts the true error of the two-loop evidence."""

import numpy as np
import pandas as pd
from scipy import stats

import pmfield as pf
from benchmarks.accuracy.targets import REPORTED
from pmfield.saddle.loops import MAX_TWO_LOOP_ERROR

from .cases import print_header, print_row

CASE_COUNT = 240
TOLERANCE = 0.1  # Nats.


def build_case(targets, seed):
    """A random target, N, η, grid and ℓ. The bounds are up to twice as wide as the sample."""
    rng = np.random.default_rng(seed)
    size, eta = rng.choice([10, 30, 100, 1000]), int(rng.integers(1, 5))
    x = targets[seed % len(targets)].sample(size, seed)
    margin = np.ptp(x) * rng.choice([0.02, 0.1, 0.5])
    counts = np.histogram(x, 96, (x.min() - margin, x.max() + margin))[0]
    edges, periodic = np.linspace(0, 1, 97), rng.random() < 0.25
    eta = min(eta, np.count_nonzero(counts))
    fit = pf.fit_histogram(counts, edges, eta=eta, periodic=periodic)
    return fit, min(fit.ell_star, 1) * 5 ** (rng.uniform(-1, 1) / eta)


def measure_case(fit, ell):
    saddle = fit.saddle(ell)
    if fit.eta == 1 and not fit.grid.periodic:
        truth = pf.exact_log_evidence(fit, ell)
    else:
        truth = pf.mcmc_log_evidence(fit, ell, random_seed=0).value
    error = saddle.log_evidence - truth
    return saddle.two_loop_error, abs(error), abs(error - saddle.two_loop)


def run_benchmark(targets=REPORTED):
    rows = [measure_case(*build_case(targets, seed)) for seed in range(CASE_COUNT)]
    table = pd.DataFrame(rows, columns=["criterion", "laplace", "two_loop"])
    print_header(
        *("`two_loop_error`", "cases", "median error: Laplace, two loops"),
        *("largest two-loop error", f"off by over {TOLERANCE}", "closer than Laplace"),
    )
    bins = pd.cut(table["criterion"], [0, 0.01, MAX_TWO_LOOP_ERROR, 1, 10, np.inf])
    for interval, group in table.groupby(bins):
        errors = group["two_loop"]
        print_row(
            f"{interval.left:g} to {interval.right:g}".replace("inf", "∞"),
            *(len(group), f"{group['laplace'].median():.3f}, {errors.median():.3f}"),
            *(f"{errors.max():.2f}", (errors > TOLERANCE).sum(), (errors < group["laplace"]).sum()),
        )
    failed = table["two_loop"] > TOLERANCE
    positives, negatives = table["criterion"][failed], table["criterion"][~failed]
    area = stats.mannwhitneyu(positives, negatives).statistic / (len(positives) * len(negatives))
    print(f"\nArea under the ROC curve: {area:.2f}")
