"""The dispersion of counts, against compound Poisson counts of known variance."""

import numpy as np
import pytest

from pmfield.observations.overdispersion import (
    build_profile,
    compute_residuals,
    estimate_lattice_dispersions,
)

SITES = np.arange(20_000.0)


def estimate_dispersions(counts):
    is_nonempty = counts > 0
    is_used = np.ones(is_nonempty.sum(), dtype=bool)
    return estimate_lattice_dispersions(SITES[is_nonempty], counts[is_nonempty], is_used)


@pytest.mark.parametrize("rate", [0.05, 1, 50])
def test_estimate_lattice_dispersions_recovers_cluster_size(rate):
    counts = np.random.default_rng(0).poisson(rate, SITES.size).astype(float)
    assert estimate_dispersions(counts) is None
    mean = np.average(estimate_dispersions(4 * counts), weights=counts[counts > 0])
    assert mean == pytest.approx(4, rel=0.06)


def test_compute_residuals_is_zero_for_quadratic_density():
    centers = np.random.default_rng(0).uniform(1, 2, 30).cumsum()
    widths = np.gradient(centers)
    counts = widths * (5 + (centers - 20) ** 2)
    np.testing.assert_allclose(compute_residuals(centers, widths, counts).squares, 0, atol=1e-12)


def test_compute_residuals_is_zero_for_steep_gaussian_flank():
    x = np.arange(-4.0, 5)
    residuals = compute_residuals(x, np.ones(9), 1e8 * np.exp(-(x**2) / 2))
    np.testing.assert_allclose(residuals.squares, 0, atol=1e-12)


def test_build_profile_follows_dispersion_along_x():
    counts = np.repeat([1.0, 6.0], 500)
    profile = build_profile(SITES[:1000], counts, counts)
    assert profile.mean == pytest.approx(counts @ counts / counts.sum())
    np.testing.assert_allclose(profile.mean * profile.compute_ratios(SITES[[100, 900]]), [1, 6])
