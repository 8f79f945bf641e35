import numpy as np
import pytest
from scipy import optimize, stats

import pmfield as pf
from pmfield.saddle.newton import solve_saddle
from tests.cases import draw_multimodal_counts, fit_unit_interval, parametrize_priors
from tests.reference import DenseModel


@parametrize_priors
@pytest.mark.parametrize("ell", [0.02, 0.3, 1e3, np.inf])
def test_solve_saddle_matches_dense_model(eta, periodic, polynomial_sd, ell):
    counts = draw_multimodal_counts(24, 60)
    dense = DenseModel(counts, eta, periodic, polynomial_sd)
    coefficients, masses, _ = dense.solve_saddle(ell)
    saddle = fit_unit_interval(counts, eta, periodic, polynomial_sd=polynomial_sd).saddle(ell)
    np.testing.assert_allclose(saddle.density / 24, masses, rtol=1e-6)
    assert saddle.smoothness == pytest.approx(dense.precision @ coefficients**2 / 2, abs=1e-6)
    assert saddle.data_term == pytest.approx(-counts @ np.log(24 * masses), abs=1e-6)
    assert saddle.log_evidence == pytest.approx(dense.log_evidence(ell), abs=1e-6)


def test_saddle_terms_sum_to_log_evidence_in_data_units():
    x = 7 * np.random.default_rng(0).beta(2, 5, 100)
    fit = pf.fit(x, eta=2, bounds=(0, 7))
    saddle = fit.saddle(0.9)
    total = saddle.smoothness + saddle.data_term + saddle.occam + 100 * np.log(7)
    assert fit.log_evidence(0.9) == pytest.approx(-total)
    np.testing.assert_allclose(np.exp(-saddle.phi) / 7, saddle.density)


@pytest.mark.parametrize("eta", [1, 2, 3, 4])
def test_van_vleck_omits_only_constant_mode_on_uniform_circle(eta):
    size, ell = 4096, 0.05
    total = size * 5
    saddle = fit_unit_interval(np.full(size, 5), eta, True, ell=ell).saddle()
    constant_mode = np.log(total / ell ** (2 * eta - 1)) / 2
    # For η = 1 discretization reduces the mode sum by a fraction (k h)²/24, here 0.3 nats.
    lattice = saddle.van_vleck * (total / ell) / size**2 / 24 if eta == 1 else 0
    assert saddle.occam == pytest.approx(saddle.van_vleck - constant_mode - lattice, abs=0.02)


@pytest.mark.parametrize("ell", [1e3, np.inf])
def test_saddle_is_maximum_entropy_density_at_large_ell(ell):
    x = np.random.default_rng(0).normal(size=400)
    fit = pf.fit(x, eta=3, bounds=(-12, 12), grid_size=16_384, ell=24 * ell)
    gaussian = stats.norm(x.mean(), x.std()).pdf(fit.grid.centers)
    np.testing.assert_allclose(fit.saddle().density, gaussian, atol=1e-4)


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("eta", [3, 4])
def test_ell_star_and_log_evidence_converge_on_fine_grids(eta, periodic):
    rng = np.random.default_rng(3)
    x = rng.normal(size=500) + rng.choice([-2, 2], 500)
    coarse, fine = (
        pf.fit(x, eta=eta, bounds=(-6, 6), periodic=periodic, grid_size=size)
        for size in (1024, 16_384)
    )
    assert fine.ell_star == pytest.approx(coarse.ell_star, rel=0.01)
    # Binning moves each point by up to half a cell, which costs about √N h |φ'|/√12 = 0.1 nats.
    assert fine.log_evidence(1.0) == pytest.approx(coarse.log_evidence(1.0), abs=0.4)


@pytest.mark.parametrize(("eta", "periodic"), [(1, False), (2, True), (3, False), (4, False)])
def test_ell_star_maximizes_dense_evidence(eta, periodic):
    counts = draw_multimodal_counts(32, 400)
    dense = DenseModel(counts, eta, periodic)
    found = optimize.minimize_scalar(lambda t: -dense.log_evidence(np.exp(t)), bounds=(-5, -1))
    assert fit_unit_interval(counts, eta, periodic).ell_star == pytest.approx(
        np.exp(found.x), rel=1e-3
    )


def test_ell_star_is_infinite_for_flat_data():
    assert fit_unit_interval(np.full(32, 10), 2).ell_star == np.inf


@pytest.mark.parametrize("prior", [None, stats.gamma(3, scale=0.2), stats.loguniform(0.3, 9)])
@pytest.mark.parametrize("total", [15, 400])
def test_fit_averages_saddles_over_ell(prior, total):
    counts = draw_multimodal_counts(16, total)
    dense, law = DenseModel(counts, 2, False), prior or stats.lognorm(2.5, scale=0.1)
    edges = np.linspace(*np.log([max(law.ppf(1e-7), 2e-3), law.isf(1e-7)]), 151)
    ells = np.exp(edges[1:] + edges[:-1]) ** 0.5
    weights = np.exp([dense.log_evidence(ell) for ell in ells]) * law.pdf(ells) * ells
    expected = weights @ [dense.solve_saddle(ell)[1] for ell in ells] / weights.sum()
    np.testing.assert_allclose(
        fit_unit_interval(counts, 2, ell_prior=prior).masses, expected, rtol=0.02
    )


def test_solve_saddle_raises_without_convergence():
    model = fit_unit_interval(draw_multimodal_counts(16, 50), 2).model
    with pytest.raises(pf.ConvergenceError, match="did not converge"):
        solve_saddle(model.prior, model.likelihood, -3.0, tolerance=0.0)


@pytest.mark.parametrize("seed", range(20))
def test_saddle_matches_moments_of_random_counts(seed):
    rng = np.random.default_rng(seed)
    size, eta = rng.integers(8, 400), int(rng.integers(1, 5))
    counts = rng.multinomial(int(10 ** rng.uniform(1, 7)), rng.dirichlet(np.full(size, 0.3)))
    fit = fit_unit_interval(counts, eta)
    powers = np.vander(fit.grid.centers, eta)
    for ell in (None, 10 ** rng.uniform(-2, 3)):
        found = fit.saddle(ell).density / size @ powers
        np.testing.assert_allclose(found, counts @ powers / counts.sum(), rtol=1e-6)


@pytest.mark.parametrize(("eta", "periodic"), [(3, False), (4, True)])
def test_solve_saddle_converges_with_long_empty_ranges(eta, periodic):
    counts = np.bincount([0, 1189, 1378, 3408, 4095])
    saddle = fit_unit_interval(counts, eta, periodic, ell=2e-4).saddle()
    # At the saddle the η-fold sum of the residual counts is λ times the η-th difference of φ.
    residual = saddle.density * 5 / 4096 - counts
    assert abs(residual.sum()) < 1e-6
    difference = np.diff(np.pad(saddle.phi, eta, "wrap") if periodic else saddle.phi, eta)
    force = (-1) ** eta * np.diff(difference if periodic else np.pad(difference, eta), eta)
    np.testing.assert_allclose((2e-4 * 4096) ** (2 * eta - 1) * force, residual, atol=1e-4)


def test_fit_rejects_evidence_without_maximum():
    with pytest.raises(ValueError, match="eta=2 or lower"):
        pf.fit([1.3, 2.7], eta=3)
    assert np.isfinite(pf.fit([1.3, 2.7], eta=3, ell=1.0).logpdf(2.0))


def test_ell_star_is_zero_for_decreasing_evidence():
    fit = pf.fit([1.3, 2.7], eta=3, ell=1.0)
    assert (np.diff(fit.log_evidence([1e-2, 1e-3, 1e-4])) > 0).all()
    assert fit.ell_star == 0
