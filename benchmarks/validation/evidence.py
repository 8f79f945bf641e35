"""`mcmc_log_evidence` on 512 cells: its stated error against its scatter over seeds."""

import numpy as np

import pmfield as pf

from .cases import compute_rms, fit_beta_sample, print_header, print_row

SEEDS = 6
SMALL = {1: 0.001, 2: 0.01, 3: 0.02, 4: 0.025}
CASES = [
    (eta, periodic, total, ell)
    for eta, small in SMALL.items()
    for periodic in (False, True)
    for total, ell in [(1000, 0.1), (10, small)]
]
# Here the posterior is so far from Gaussian that the bridge needs tempering.
CASES += [(1, False, 10, 0.0004), (2, True, 10, 0.002)]


def run_benchmark():
    print_header("η", "ends", "N", "ℓ/L", "true − Laplace", "largest error", "scatter / error")
    ratios, z_scores = [], []
    for case, (eta, periodic, total, ell) in enumerate(CASES):
        # Every case has its own seeds, so that the ratios can be pooled.
        fit, rng = fit_beta_sample(total, 512, eta, periodic=periodic), np.random.default_rng(case)
        found = [pf.mcmc_log_evidence(fit, ell, random_seed=rng) for _ in range(SEEDS)]
        values, errors = np.array([(each.value, each.mcse) for each in found]).T
        ratios.append(values.std(ddof=1) / compute_rms(errors))
        if eta == 1 and not periodic:
            z_scores += list((values - pf.exact_log_evidence(fit, ell)) / errors)
        print_row(
            *(eta, "circle" if periodic else "free", f"{total:,}", ell),
            f"{values.mean() - fit.log_evidence(ell):.2f}",
            *(f"{errors.max():.3f}", f"{ratios[-1]:.2f}"),
        )
    standard_error = (2 * (SEEDS - 1) * len(ratios)) ** -0.5
    print(f"\nPooled scatter / error: {compute_rms(ratios):.2f} ± {standard_error:.2f}")
    print(
        f"Against the exact evidence: mean z {np.mean(z_scores):.2f}, "
        f"rms z {compute_rms(z_scores):.2f}"
    )
