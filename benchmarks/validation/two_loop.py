"""The two-loop term: its error against the exact evidence, and its processor time."""

import time
import timeit
from functools import partial
from itertools import product

import numpy as np

import pmfield as pf
from pmfield.saddle.loops import compute_two_loop
from pmfield.saddle.newton import solve_saddle

from .cases import fit_beta_sample, print_header, print_row

REPEATS = 20


def measure_errors(total, seed, factor):
    fit = fit_beta_sample(total, 256, 1, seed)
    ell = factor * fit.ell_star
    exact = pf.exact_log_evidence(fit, ell)
    return [abs(fit.log_evidence(ell, method) - exact) for method in ("laplace", "two_loop")]


def measure_milliseconds(function):
    function()  # Compiles the kernels.
    return 100 * min(timeit.repeat(function, timer=time.process_time, number=10, repeat=7))


def measure_times(eta, periodic, cell_count):
    """Milliseconds for the two-loop term, a solve from a flat field, and a warm-started solve."""
    path = fit_beta_sample(1000, cell_count, eta, periodic=periodic).path
    model, best = path.model, path.best
    functions = (
        lambda: compute_two_loop(path.build_gaussian(best)),
        partial(solve_saddle, model.prior, model.likelihood, best.log_scale),
        partial(path.solve_at, best.log_scale),
    )
    return [measure_milliseconds(function) for function in functions]


def run_benchmark():
    factors = {"ℓ*/2": 0.5, "ℓ*": 1, "2ℓ*": 2}
    print_header("N", "Laplace's error at ℓ*", *(f"removed at {name}" for name in factors))
    for total in (10, 30, 100, 1000, 10_000):
        cells = []
        for factor in factors.values():
            laplace, two_loop = np.transpose(
                [measure_errors(total, seed, factor) for seed in range(REPEATS)]
            )
            # Laplace is exact at ℓ = ∞, so such a sample has no error to remove.
            removed = 1 - two_loop[laplace > 1e-6] / laplace[laplace > 1e-6]
            cells.append(f"{np.median(removed):.1%} ({removed.min():.1%})")
            if factor == 1:
                cells.insert(0, f"{np.median(laplace):.3f}")
        print_row(f"{total:,}", *cells)

    print_header("η", "ends", "ms", "in cold solves", "in warm solves", "ms on 16,384 cells")
    for periodic, eta in product((False, True), (1, 2, 3, 4)):
        term, cold, warm = measure_times(eta, periodic, 1024)
        print_row(
            *(eta, "circle" if periodic else "free", f"{term:.2f}"),
            *(f"{term / cold:.1f}", f"{term / warm:.1f}"),
            f"{measure_times(eta, periodic, 16_384)[0]:.1f}",
        )
