"""Simulation-based calibration on a circle. A p-value above 0.01 is inside the 99% envelope."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import log_softmax

import pmfield as pf

from .cases import print_header, print_row, sample_posterior

PRIOR = stats.lognorm(0.75, scale=0.1)
THINNED_DRAWS = 99  # Draws, spread over the chains so that they are nearly independent.
NAMES = ("ℓ", "entropy", "density at 0", "density at ½")


class Trial(NamedTuple):
    ranks: np.ndarray
    """The truth's rank among the draws, by (engine, statistic): NUTS first, then the fit."""
    coverage: float


def draw_log_density(eta, ell, cells, rng):
    """A draw of the prior, from its spectrum alone."""
    stiffness = (ell * cells) ** (2 * eta - 1)
    precision = stiffness * (2 * np.sin(np.pi * np.arange(1, cells // 2 + 1) / cells)) ** (2 * eta)
    modes = np.fft.rfft(rng.normal(size=cells)) * np.append(0, precision**-0.5)
    return log_softmax(-np.fft.irfft(modes, cells)) + np.log(cells)


def compute_statistics(log_scale, log_density):
    entropy = -(np.exp(log_density) * log_density).mean(axis=-1)
    opposite = log_density.shape[-1] // 2
    return np.stack([log_scale, entropy, log_density[..., 0], log_density[..., opposite]], axis=-1)


def run_trial(eta, total, cells, rng):
    ell = PRIOR.rvs(random_state=rng)
    log_density = draw_log_density(eta, ell, cells, rng)
    counts = rng.multinomial(total, np.exp(log_density) / cells)
    edges = np.linspace(0, 1, cells + 1)
    fit = pf.fit_histogram(counts, edges, eta=eta, periodic=True, ell_prior=PRIOR)
    truth, ranks = compute_statistics(np.log(ell), log_density), []
    for result in (sample_posterior(fit, rng, chains=2, draws=350), fit):
        drawn = compute_statistics(*result.draws).reshape(-1, len(NAMES))
        # Every fit uses the same seed, so the same rows would err alike in all data sets.
        kept = (
            rng.integers(len(drawn)) + np.arange(THINNED_DRAWS) * len(drawn) // THINNED_DRAWS
        ) % len(drawn)
        ranks.append((drawn[kept] < truth).sum(axis=0))
    lower, upper = fit.band(fit.grid.centers)
    covered = (lower <= np.exp(log_density)) & (np.exp(log_density) <= upper)
    return Trial(np.array(ranks), covered.mean())


def compute_envelope_p_values(ranks):
    """For ranks by (trial, ...): the p-value of the cdf's largest deviation from uniform."""
    count, levels = len(ranks), np.arange(1, THINNED_DRAWS + 1)
    law = stats.binom(count, levels[:, None] / (THINNED_DRAWS + 1))
    tails = np.minimum(law.cdf(np.arange(count + 1)), law.sf(np.arange(count + 1) - 1))

    def compute_min_tail(below):
        return tails[levels - 1, below].min(axis=-1)

    even = np.full(THINNED_DRAWS + 1, 1 / (THINNED_DRAWS + 1))
    null = compute_min_tail(
        np.random.default_rng(0).multinomial(count, even, 10_000).cumsum(1)[:, :-1]
    )
    return (null <= compute_min_tail((ranks[..., None] < levels).sum(axis=0))[..., None]).mean(
        axis=-1
    )


def print_trials(name, trials):
    ranks, coverage = map(np.array, zip(*trials, strict=True))
    by_nuts, by_fit = compute_envelope_p_values(ranks)
    error = coverage.std(ddof=1) / np.sqrt(coverage.size)
    pairs = map("{:.3f}, {:.3f}".format, by_nuts, by_fit, strict=True)
    print_row(name, *pairs, f"{coverage.mean():.1%} ± {error:.1%}")


def run_benchmark():
    print_header("data sets", *NAMES, "90% band covers")
    pooled = []
    for eta in (1, 2):
        for total in (20, 500):
            rng = np.random.default_rng([eta, total])
            pooled += (trials := [run_trial(eta, total, 32, rng) for _ in range(250)])
            print_trials(f"η = {eta}, N = {total}", trials)
    print_trials("all 1,000", pooled)
    print("\nEach pair of p-values is for NUTS, then for the fit's draws.")
