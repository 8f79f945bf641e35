"""Data and models that several test files share."""

import numpy as np
import pytest

import pmfield as pf

MIN_EFFECTIVE_DRAWS = 400  # The effective sample size that the diagnostics require.
MAX_EVIDENCE_ERROR = 0.04  # Nats; the standard error that mcmc_log_evidence documents.

PRIORS = [
    *((eta, periodic, None) for eta in (1, 2, 3, 4) for periodic in (False, True)),
    (2, False, 0.7),
    (4, False, 3.0),
    (1.5, True, None),
]
parametrize_priors = pytest.mark.parametrize(("eta", "periodic", "polynomial_sd"), PRIORS)


def draw_multimodal_counts(size, total, seed=0):
    x = (np.arange(size) + 0.5) / size
    mass = np.exp(np.sin(2 * np.pi * x) + 0.8 * np.cos(6 * np.pi * x))
    return np.random.default_rng(seed).multinomial(total, mass / mass.sum())


def fit_unit_interval(counts, eta, periodic=False, **options):
    """The plain model on equal cells of (0, 1)."""
    edges = np.linspace(0, 1, len(counts) + 1)
    return pf.fit_histogram(counts, edges, eta=eta, periodic=periodic, **options)


def fit_sparse_mixture(size=30, seed=0, grid_size=100):
    """Few points from two Gaussians, inside wide and mostly empty bounds."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=size) + np.where(rng.random(size) < 2 / 3, -2, 2)
    return pf.fit(x, eta=3, bounds=(-15, 15), grid_size=grid_size)


def sample_posterior(fit, **options):
    return pf.sample(fit, **{"random_seed": 0, "progressbar": False} | options)


def assert_within_errors(estimate, expected, other_error=0.0):
    """Allow 4 standard errors, each capped so that poor mixing cannot widen the tolerance.

    An estimate with no posterior sd is a log evidence.
    """
    max_error = MAX_EVIDENCE_ERROR
    if estimate.sd is not None:
        max_error = estimate.sd / np.sqrt(MIN_EFFECTIVE_DRAWS)
    errors = np.minimum([estimate.mcse, other_error], max_error)
    assert abs(estimate.value - expected) < 4 * np.hypot(*errors)
