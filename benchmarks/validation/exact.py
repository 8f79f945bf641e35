"""η = 1 on 128 cells, against the transfer operator: the largest absolute z-score."""

import numpy as np
from scipy import stats
from scipy.interpolate import CubicSpline
from scipy.special import logsumexp, softmax

import pmfield as pf

from .cases import fit_beta_sample, print_header, print_row

CELLS = 128
CELL_INDICES = (3, 25, 50, 90, 120)
LEVELS = {"ell 5%": 0.05, "ell median": 0.5, "ell 95%": 0.95}


def interpolate_exact_evidence(fit, nodes):
    """The exact log evidence against log ℓ, on a grid of length 1."""
    return CubicSpline(nodes, [pf.exact_log_evidence(fit, ell) for ell in np.exp(nodes)])


def build_scale_meshes(fit):
    """Nodes and a fine mesh of log ℓ that hold all of its posterior."""
    lower, upper = fit.path.posterior.ppf(np.array([1e-5, 1 - 1e-5]))
    return np.linspace(lower - 0.3, upper, 30), np.linspace(lower - 0.3, upper, 20_001)


def compute_exact_rows(evidence, mesh):
    """ℓ* and the quantiles of ℓ, by their names in a report."""
    weights = softmax(evidence(mesh) + stats.norm.logpdf(mesh, np.log(0.1), 2.5))
    cdf = weights.cumsum() - weights / 2
    found = {name: np.interp(level, cdf, mesh) for name, level in LEVELS.items()}
    found["ell_star"] = mesh[evidence(mesh).argmax()]
    return {name: np.exp(value) for name, value in found.items()}


def run_benchmark():
    print_header("N", "mcmc_log_evidence", "report.occam", "ℓ*", "quantiles of ℓ", "mean density")
    for total in (10, 30, 100, 1000, 10_000):
        fit, rng = fit_beta_sample(total, CELLS, 1), np.random.default_rng(total)
        report = pf.validate(fit, random_seed=rng)
        nodes, mesh = build_scale_meshes(fit)
        evidence = interpolate_exact_evidence(fit, nodes)
        direct = []
        for ell in (0.002, 0.02, 0.2, 2):
            found = pf.mcmc_log_evidence(fit, ell, random_seed=rng)
            direct.append((found.value - pf.exact_log_evidence(fit, ell)) / found.mcse)
        curve = [
            (each["log_evidence"] - pf.exact_log_evidence(fit, ell)) / each["nuts_mcse"]
            for ell, each in report.occam.iterrows()
        ]
        *quantiles, best = [
            (report.summary.loc[name, "nuts"] - value) / report.summary.loc[name, "nuts_mcse"]
            for name, value in compute_exact_rows(evidence, mesh).items()
        ]
        # The mean density is p(x, one more point) / p(x), with ℓ integrated out of both.
        prior, density = stats.norm.logpdf(mesh, np.log(0.1), 2.5), []
        for cell in CELL_INDICES:
            more = interpolate_exact_evidence(
                fit_beta_sample(total, CELLS, 1, extra=np.arange(CELLS) == cell), nodes
            )
            ratio = np.exp(logsumexp(more(mesh) + prior) - logsumexp(evidence(mesh) + prior))
            found = pf.Estimate.from_draws(np.exp(report.posterior.draws.log_density[..., cell]))
            density.append((found.value - ratio) / found.mcse)
        z_scores = (direct, curve, best, quantiles, density)
        print_row(f"{total:,}", *(f"{np.abs(each).max():.1f}" for each in z_scores))
