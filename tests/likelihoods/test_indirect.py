import numpy as np
import pytest
from scipy import stats

import pmfield as pf
from pmfield.data.noise import Noise
from pmfield.estimate import Estimate
from pmfield.likelihoods.indirect import sum_subtrees
from pmfield.likelihoods.packed import evaluate_log_likelihood
from pmfield.observations.rows import build_interval_rows, build_noise_rows
from tests.cases import assert_within_errors
from tests.likelihoods.cases import KINDS, build_case
from tests.quadrature import integrate_posterior


@pytest.mark.parametrize("kind", KINDS)
def test_evidence_and_posterior_match_quadrature(kind):
    fit, dense = build_case(kind, 4, ell=0.3)
    log_evidence, density = integrate_posterior(dense, 0.3)
    assert_within_errors(pf.mcmc_log_evidence(fit, 0.3, random_seed=0), log_evidence)
    for cell, expected in enumerate(density):
        draws = np.exp(fit.draws.log_density[..., cell])
        assert_within_errors(Estimate.from_draws(draws), expected)


@pytest.mark.parametrize(
    ("kind", "eta", "periodic", "noise_sd"),
    [
        *((kind, eta, False, 0.12) for kind in KINDS for eta in (1, 3)),
        ("noise", 2, True, 0.12),
        ("noise", 1.5, True, 0.12),
        ("noise", 2, True, 0.5),
    ],
)
def test_saddle_matches_dense_observed_information(kind, eta, periodic, noise_sd):
    size, ell = 24, 0.15
    fit, dense = build_case(kind, size, eta, periodic, ell, noise_sd)
    saddle, (_, masses, hessian) = fit.saddle(), dense.solve_saddle(ell)
    np.testing.assert_allclose(saddle.density, size * masses, rtol=1e-3)
    assert saddle.log_evidence == pytest.approx(dense.log_evidence(ell), abs=2e-3)

    centering, propagator = np.eye(size) - 1 / size, saddle.compute_propagator()
    basis = centering @ dense.build_basis(ell)
    expected = basis @ np.linalg.solve(hessian, basis.T)
    np.testing.assert_allclose(
        centering @ propagator @ centering, expected, atol=1e-3 * expected.max()
    )
    np.testing.assert_allclose(saddle.compute_hessian() @ propagator, np.eye(size), atol=1e-6)
    variances = fit.path.build_gaussian(fit.path.solve_at(np.log(ell))).compute_field_variances()
    np.testing.assert_allclose(variances, np.diag(propagator), rtol=0.02)


def test_open_bin_likelihood_is_multinomial_in_bin_masses():
    counts, edges = np.array([7, 20, 31, 12, 9]), np.array([-np.inf, 0, 1, 2, 4, np.inf])
    model = pf.fit_histogram(counts, edges).model
    grid, rng = model.grid, np.random.default_rng(0)
    for masses in rng.dirichlet(np.ones(grid.size), 3):
        bin_masses = np.bincount(np.searchsorted(edges, grid.centers) - 1, masses)
        expected = counts @ np.log(bin_masses / [1, 1, 1, 2, 1])
        log_density, gradient = np.log(masses / grid.spans), np.empty(grid.size)
        actual = evaluate_log_likelihood(model.packed_likelihood, log_density, gradient)
        assert actual == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["interval", "noise"])
def test_grouped_rows_approximate_ungrouped_likelihood(kind):
    """Grouping moves a log-likelihood ratio by less than a tenth of its sampling sd."""
    grid, rng, size = pf.Grid((-6, 6), 128), np.random.default_rng(0), 20_000
    x, widths = rng.normal(size=size), rng.uniform(0.05, 1, size)
    if kind == "noise":
        x = x + widths * rng.normal(size=size)
        rows = build_noise_rows(grid, x, Noise(widths))
        matrix = -np.diff(stats.norm.cdf((x[:, None] - grid.edges) / widths[:, None]))
    else:
        lower = x - widths * rng.random(size)
        rows = build_interval_rows(grid, lower, lower + widths)
        matrix = np.diff(np.clip(grid.edges, lower[:, None], (lower + widths)[:, None]))
    masses = np.diff(stats.norm([[0], [0.01]], [[1], [1.01]]).cdf(grid.edges)).T.copy()
    ratios = np.diff(np.log(matrix @ masses))
    actual = np.diff(rows.count_rows(None) @ np.log(rows.matrix @ sum_subtrees(masses)))
    assert rows.matrix.shape[0] < size / 10
    assert actual.item() == pytest.approx(ratios.sum(), abs=0.1 * ratios.std() * size**0.5)
