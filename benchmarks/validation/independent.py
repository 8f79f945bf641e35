"""The hard case: 40,000 NUTS draws against a dense importance sampler, and an exact identity."""

import numpy as np

import pmfield as pf

from .cases import fit_sparse_mixture, print_header, print_row, sample_posterior
from .importance import draw_importance_sample

REPEATS = 5  # Its error comes from whole repeats, as uneven weights bias the error of one.


def compute_statistics(fit, log_scale, log_density):
    """From the log-density on (0, 1)."""
    density, edge = np.exp(log_density), np.flatnonzero(fit.model.likelihood.counts)[-1] + 1
    entropy = np.log(fit.grid.length) - (density * log_density).mean(axis=-1)
    return log_scale, entropy, density[..., fit.masses.argmax()], density[..., edge:].mean(axis=-1)


def compute_moment_z_score(result):
    squares, counts = result.grid.centers**2, result.model.likelihood.counts
    found = pf.Estimate.from_draws(
        np.exp(result.draws.log_density) @ (squares * result.grid.widths)
    )
    return (found.value - counts @ squares / counts.sum()) / found.mcse


def run_benchmark():
    print_header(
        "sample", "method", "log(ℓ/L)", "entropy", "peak density × L", "density × L past the data"
    )
    for total, seed, cells in [(10, 0, 24), (30, 0, 24)]:
        fit, rng, means = fit_sparse_mixture(total, seed, cells), np.random.default_rng(0), []
        for _ in range(REPEATS):
            *drawn, weights = draw_importance_sample(fit.model.likelihood.counts, 3, rng)
            means.append([weights @ values for values in compute_statistics(fit, *drawn)])
        errors = np.std(means, axis=0, ddof=1) / np.sqrt(REPEATS)
        shown = map("{:.4f} ± {:.4f}".format, np.mean(means, axis=0), errors, strict=True)
        print_row(f"N = {total}, {cells} cells", "importance", *shown)
        log_scale, log_density = sample_posterior(fit, draws=10_000).draws
        drawn = compute_statistics(fit, log_scale, log_density + np.log(fit.grid.length))
        found = map(pf.Estimate.from_draws, drawn)
        print_row("", "NUTS", *(f"{each.value:.4f} ± {each.mcse:.4f}" for each in found))

    # With flat polynomials, the posterior mean density has exactly the data's second moment.
    print_header("sample", "z-score of NUTS", "z-score of the fit's draws")
    for total in (10, 30):
        for cells in (24, 100, 256):
            fit = fit_sparse_mixture(total, 0, cells)
            z_scores = (
                compute_moment_z_score(each) for each in (sample_posterior(fit, draws=5000), fit)
            )
            print_row(f"N = {total}, {cells} cells", *(f"{z_score:.1f}" for z_score in z_scores))
