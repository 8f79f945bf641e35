"""The surrogate likelihood, from the exact derivatives of known likelihoods."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from pmfield.mcmc.surrogate import build_surrogate, partition_cells


def compute_derivatives(response, counts, masses):
    """The gradient and the information of Σ counts × log(response @ masses), by blocks."""
    responsibilities = response * masses / (response @ masses)[:, None]
    gradient = counts @ responsibilities - counts.sum() * masses
    information = (responsibilities.T * counts) @ responsibilities - np.diag(gradient)
    information -= counts.sum() * np.outer(masses, masses)
    blocks = partition_cells(masses.size)
    indicators = np.eye(blocks[-1] + 1)[:, blocks]
    return gradient, indicators @ information @ indicators.T


@pytest.mark.parametrize("size", [2, 30, 500])
def test_surrogate_recovers_direct_counts(size):
    rng = np.random.default_rng(0)
    counts, masses = rng.poisson(3, size).astype(float), softmax(rng.normal(size=size))
    surrogate = build_surrogate(masses, *compute_derivatives(np.eye(size), counts, masses))
    np.testing.assert_allclose(surrogate.counts, counts, atol=1e-9)
    np.testing.assert_allclose(surrogate.exposure, 1)


def test_surrogate_matches_noisy_likelihood_away_from_expansion_point():
    x = np.linspace(-4, 4, 40)
    response = np.diff(stats.norm.cdf(np.linspace(-8, 8, 65)[:, None], x, 0.5), axis=0)
    masses = softmax(-(x**2) / 2)
    counts = 2000 * response @ masses
    surrogate = build_surrogate(masses, *compute_derivatives(response, counts, masses))

    def evaluate_surrogate(masses):
        intensity = surrogate.exposure * masses
        value = surrogate.evaluate_field(np.log(masses), intensity, np.empty(x.size))
        return value - surrogate.total * np.log(intensity.sum())

    for change in (0.4 * x, 0.2 * x**2, 0.5 * np.sin(2 * x)):
        changed = softmax(np.log(masses) + change)
        expected = counts @ np.log(response @ changed / (response @ masses))
        actual = evaluate_surrogate(changed) - evaluate_surrogate(masses)
        assert actual == pytest.approx(expected, rel=0.1)


def test_surrogate_is_empty_without_information():
    assert build_surrogate(np.full(5, 0.2), np.zeros(5), np.zeros((5, 5))).total == 0
