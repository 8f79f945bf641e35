import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import integrate, special, stats

import pmfield as pf
from pmfield.distributions.bands import compute_simultaneous_band
from tests.cases import (
    assert_within_errors,
    draw_multimodal_counts,
    fit_sparse_mixture,
    fit_unit_interval,
    sample_posterior,
)
from tests.independent import compute_weighted_mean, draw_importance_sample
from tests.reference import DenseModel


def test_draws_are_dirichlet_without_smoothing():
    counts = np.array([4, 9, 2, 15])
    fit = fit_unit_interval(counts, 1, ell=1e-7)
    masses = np.exp(fit.draws.log_density) / 4
    for cell, count in enumerate(counts):
        for level in (0.05, 0.95):
            below = masses[..., cell] < stats.beta(count, 30 - count).ppf(level)
            assert_within_errors(pf.Estimate.from_draws(below), level)
    entropy = special.digamma(31) - counts @ special.digamma(counts + 1) / 30 - np.log(4)
    assert_within_errors(fit.entropy(), entropy)


@pytest.mark.parametrize("size", [10, 30])
def test_draws_match_importance_sampler_for_sparse_data(size):
    fit = fit_sparse_mixture(size, grid_size=24)
    *drawn, weights = draw_importance_sample(
        fit.model.likelihood.counts, 3, np.random.default_rng(0)
    )
    assert 1 / (weights @ weights) > 1000
    peak, empty = fit.masses.argmax(), np.flatnonzero(fit.model.likelihood.counts)[-1] + 1
    statistics = [lambda t, q: t, lambda t, q: t < -3, lambda t, q: q[..., peak]]
    statistics.append(lambda t, q: np.exp(q[..., empty]))
    for log_scale, log_density in (fit.draws, sample_posterior(fit).draws):
        for statistic in statistics:
            found = pf.Estimate.from_draws(statistic(log_scale, log_density + np.log(30)))
            assert_within_errors(found, *compute_weighted_mean(statistic(*drawn), weights))


def test_band_matches_nuts_for_sparse_data():
    fit = fit_sparse_mixture()
    posterior = sample_posterior(fit, draws=5000)
    density = posterior.pdf(fit.grid.centers)
    x = fit.grid.centers[density > 0.05 * density.max()]
    lower, upper = expected = np.array(posterior.band(x))
    assert (abs(fit.band(x) - expected) < 0.1 * (upper - lower)).all()
    assert fit.laplace.entropy().sd > 3 * fit.entropy().sd


def test_laplace_draws_match_dense_gaussian():
    counts = draw_multimodal_counts(12, 40)
    dense = DenseModel(counts, 2, True)
    mode, _, hessian = dense.solve_saddle(0.1)
    contrast = dense.build_basis(0.1)[7] - dense.build_basis(0.1)[2]
    draws = fit_unit_interval(counts, 2, True, ell=0.1).laplace.draws.log_density
    offsets = draws[..., 2] - draws[..., 7] - contrast @ mode
    assert_within_errors(pf.Estimate.from_draws(offsets), 0)
    variance = contrast @ np.linalg.solve(hessian, contrast)
    assert_within_errors(pf.Estimate.from_draws(offsets**2), variance)


def test_band_is_deterministic():
    x = np.linspace(-4, 4, 9).reshape(3, 3)
    first, second = np.array(fit_sparse_mixture().band(x)), np.array(fit_sparse_mixture().band(x))
    assert first.shape == (2, 3, 3)
    np.testing.assert_array_equal(first, second)


def test_simultaneous_band_has_nominal_coverage():
    fit = fit_unit_interval(draw_multimodal_counts(64, 500), 2)
    lower, upper = fit.band(fit.grid.centers, 0.8, simultaneous=True)
    fresh = sample_posterior(fit).pdf_draws(fit.grid.centers, 4000)
    inside = pf.Estimate.from_draws(((fresh > lower) & (fresh < upper)).all(axis=1)[None])
    assert_within_errors(inside, 0.8, np.sqrt(0.8 * 0.2 / fit.diagnostics.ess))
    with pytest.raises(ValueError, match="Lower prob"):
        fit.band(0.5, 0.9999, simultaneous=True)


def test_simultaneous_band_exceeds_envelope_for_rough_field():
    fit = fit_unit_interval(draw_multimodal_counts(256, 10**6), 1, ell=0.01)
    drawn, fresh = fit.draws.log_density.reshape(-1, 256), sample_posterior(fit).draws.log_density
    lower, upper = compute_simultaneous_band(drawn, 0.95)
    assert (upper > drawn.max(axis=0)).all()
    inside = pf.Estimate.from_draws(((fresh > lower) & (fresh < upper)).all(axis=-1))
    assert_within_errors(inside, 0.95, np.sqrt(0.95 * 0.05 / fit.diagnostics.ess))


def test_estimate_of_mean_matches_standard_error():
    x = np.random.default_rng(0).normal(3, 2, 2000)
    estimate = pf.fit(x, eta=3, grid_size=128).estimate(lambda density: density.mean(), 400)
    assert_within_errors(estimate, x.mean())
    assert estimate.sd == pytest.approx(x.std() / np.sqrt(2000), rel=4 / np.sqrt(2 * 400))


def test_band_includes_point_mass_uncertainty():
    """With a flat field, only the continuous part's share is uncertain, and it is a Beta."""
    x = np.r_[np.zeros(200), np.random.default_rng(0).random(40)]
    band = pf.fit(x, eta=1, ell=1e9, bounds=(0, 1)).band(0.5)
    error = np.sqrt(0.05 * 0.95 / 4000)
    np.testing.assert_allclose(stats.beta(40, 200).cdf(band), [0.05, 0.95], atol=4 * error)


@pytest.mark.parametrize("counts", [[900, 100], [12_500, 37_500, 37_500, 12_500]])
def test_band_and_draws_follow_pdf_across_wide_cells_beside_empty_ones(counts):
    fit = pf.fit(np.arange(len(counts)), counts=counts, atoms=None, resolution=1)
    x = (np.arange(100 * len(counts)) + 0.5) / 100 - 0.5
    lower, upper = fit.band(x)
    assert ((lower < fit.pdf(x)) & (fit.pdf(x) < upper)).all()
    # No draw may differ from unit mass by more than the noise of one cell's count.
    assert abs(fit.pdf_draws(x).sum(axis=1) / 100 - 1).max() < min(counts) ** -0.5


def test_estimate_of_circular_mean_is_independent_of_bounds():
    x = np.random.default_rng(0).normal(0, 30, 200)
    x -= x.mean()
    seam, middle = (
        pf.fit(x, eta=2, bounds=bounds, periodic=True).estimate(lambda d: d.mean(), 400)
        for bounds in [(0, 360), (-180, 180)]
    )
    assert abs(np.remainder(seam.value - middle.value + 180, 360) - 180) < 4 * 2**0.5 * middle.mcse
    assert seam.sd == pytest.approx(middle.sd, rel=4 / np.sqrt(400))


def test_plot_uses_given_axes_and_keeps_rcparams():
    fit, (figure, axes) = fit_sparse_mixture(), plt.subplots(2)
    settings = dict(plt.rcParams)
    assert fit.plot(axes[0], draws=3) is axes[0]
    assert fit.plot_terms(axes[1]) is axes[1]
    x, y = axes[0].lines[0].get_data()
    np.testing.assert_allclose(y, fit.pdf(x))
    assert dict(plt.rcParams) == settings
    plt.close(figure)


def test_fit_imports_no_heavy_library():
    code = (
        "import sys, pmfield; pmfield.fit([1.0, 2.5, 2.6, 4.0, 7.1]).pdf(3);"
        "print({'pymc', 'pytensor', 'matplotlib', 'pandas', 'arviz'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("case", ["coarse", "tails", "warped", "periodic", "atom"])
def test_pdf_draws_integrate_to_continuous_mass(case):
    x = np.random.default_rng(0).normal(size=40)
    fit = {
        "coarse": lambda: pf.fit([0, 1], counts=[900, 100], atoms=None, resolution=1),
        "tails": lambda: pf.fit(x, eta=1, grid_size=6),
        "warped": lambda: pf.fit(x**3, eta=2, grid_size=12, coordinate="arcsinh"),
        "periodic": lambda: pf.fit(x, eta=2, grid_size=8, bounds=(-4, 4), periodic=True),
        "atom": lambda: pf.fit(np.r_[x, np.zeros(30)], eta=2, grid_size=8, atoms=[0]),
    }[case]()
    lower, upper = np.where(fit.grid.tails, [-0.5, 1.5], [1e-12, 1 - 1e-12])
    mesh = fit.grid.from_unit(np.linspace(lower, upper, 100_001))
    # The Pareto tails extend beyond the mesh.
    expected = fit.draws_of(lambda d: d.continuous_mass - d.cdf(mesh[0]) - d.sf(mesh[-1]), 20)
    masses = integrate.trapezoid(fit.pdf_draws(mesh, 20), mesh)
    np.testing.assert_allclose(masses, expected, rtol=1e-3)
