"""Default NUTS runs. R-hat is the worst over log ℓ and every cell that holds mass."""

import numpy as np
from arviz_stats.base import array_stats

from .cases import (
    EXACT_DATASETS,
    fit_dataset,
    fit_sparse_mixture,
    print_header,
    print_row,
    sample_posterior,
)

SAMPLES = 10
MIN_MASS = 1e-6


def measure_diagnostics(fit, seed):
    posterior = sample_posterior(fit, seed)
    log_scale, log_density = posterior.draws
    cells = np.moveaxis(log_density[..., posterior.masses > MIN_MASS], -1, 0)
    r_hat = array_stats.rhat(np.concatenate([log_scale[None], cells])).max()
    divergent = posterior.statistics["diverging"].mean()
    return r_hat, array_stats.ess(log_scale), divergent, posterior.diagnostics.ok


def print_summary(name, fits, max_divergent):
    r_hat, ess, divergent, ok = np.transpose(
        [measure_diagnostics(fit, i) for i, fit in enumerate(fits)]
    )
    met = np.sum((r_hat <= 1.01) & (divergent <= max_divergent))
    print_row(
        *(name, f"{r_hat.max():.3f}", f"{ess.min():,.0f}", f"{divergent.max():.2%}"),
        *(f"{met} of {len(fits)}", int(np.sum(ok == 0))),
    )


def run_benchmark():
    print_header(
        "fits", "worst R-hat", "least ESS of log ℓ", "most divergent", "on target", "warned"
    )
    for cells in (100, 256):
        for total in (10, 20, 30):
            fits = [fit_sparse_mixture(total, seed, cells) for seed in range(SAMPLES)]
            print_summary(f"sparse mixture, N = {total}, {cells} cells", fits, 0.01)
    for eta in ("auto", 1, 2, 3):
        fits = [fit_dataset(name, eta) for name in EXACT_DATASETS]
        print_summary(f"bundled, η = {eta}", fits, 0.005)
    print_summary("recurrence, five seeds", [fit_dataset("recurrence")] * 5, 0.01)
