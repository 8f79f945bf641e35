import dataclasses

import numpy as np
import pytest

import pmfield as pf
from pmfield.likelihoods.indirect import build_indirect_likelihood
from pmfield.likelihoods.multinomial import build_multinomial
from pmfield.saddle.path import LaplacePath
from pmfield.saddle.terms import describe_saddle
from tests.cases import draw_multimodal_counts, fit_unit_interval, parametrize_priors
from tests.reference import build_difference_matrix


def solve_model(model, ell):
    model = dataclasses.replace(model, ell=ell)
    return describe_saddle(model, LaplacePath(model).solve_at(model.to_log_scale(ell)))


def build_irregular_model(eta, periodic, polynomial_sd):
    """Unequal cells, varying stiffness and exposure, where the prior allows them."""
    rng, counts = np.random.default_rng(0), draw_multimodal_counts(24, 40)
    model = fit_unit_interval(counts, eta, periodic, polynomial_sd=polynomial_sd, ell=0.1).model
    model = dataclasses.replace(model, likelihood=build_multinomial(counts, rng.uniform(1, 2, 24)))
    if eta % 1:
        return model
    edges = np.cumsum(rng.uniform(1, 2, 25)) / 36
    options = {} if periodic else {"warp": pf.Warp("log", -1.0), "tails": (True, True)}
    grid = pf.Grid.from_edges(edges, periodic, **options)
    return dataclasses.replace(model, grid=grid, looseness=rng.uniform(0.5, 2, 24))


def compute_dense_two_loop(counts, covariance):
    leverages = counts * np.diag(covariance)
    return (
        leverages @ np.diag(covariance) / 8
        - leverages @ covariance @ leverages / 8
        - counts @ covariance**3 @ counts / 12
        + 1 / (12 * counts.sum())
    )


@pytest.mark.parametrize(("eta", "periodic"), [(1, False), (3, False), (2, True), (1.5, True)])
def test_hessian_matches_definition(eta, periodic):
    saddle = fit_unit_interval(draw_multimodal_counts(24, 40), eta, periodic, ell=0.1).saddle()
    difference = build_difference_matrix(24, eta, periodic)
    expected = 2.4 ** (2 * eta - 1) * difference.T @ difference
    expected += np.diag(40 / 24 * np.exp(-saddle.phi))
    np.testing.assert_allclose(saddle.compute_hessian(), expected, atol=1e-8)


@parametrize_priors
def test_propagator_and_two_loop_match_dense_inverse(eta, periodic, polynomial_sd):
    saddle = solve_model(build_irregular_model(eta, periodic, polynomial_sd), 0.07)
    covariance = np.linalg.inv(saddle.compute_hessian())
    np.testing.assert_allclose(saddle.compute_propagator(), covariance, atol=1e-8)
    expected = compute_dense_two_loop(saddle.expected_counts, covariance)
    assert saddle.two_loop == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("ell", [0.01, 0.1, np.inf])
def test_two_loop_is_accurate_on_fine_empty_cells(periodic, ell):
    counts = np.histogram(np.random.default_rng(0).normal(0.5, 0.05, 50), 1024, (0, 1))[0]
    saddle = fit_unit_interval(counts, 4, periodic, ell=ell).saddle()
    expected = compute_dense_two_loop(saddle.expected_counts, saddle.compute_propagator())
    assert saddle.two_loop == pytest.approx(expected, rel=1e-5, abs=1e-8)


@pytest.mark.parametrize("total", [10, 100, 3000])
def test_two_loop_removes_most_of_laplace_error(total):
    counts = np.histogram(np.random.default_rng(0).beta(2, 5, total), 128, (0, 1))[0]
    fit = fit_unit_interval(counts, 1)
    exact = pf.exact_log_evidence(fit, fit.ell_star)
    laplace, two_loop = (fit.log_evidence(fit.ell_star, name) for name in ("laplace", "two_loop"))
    assert abs(two_loop - exact) < 0.1 * abs(laplace - exact)


def test_mean_density_approaches_ratio_of_exact_evidences():
    counts, cells = draw_multimodal_counts(16, 60), np.arange(0, 16, 2)
    fit = fit_unit_interval(counts, 1, ell=0.2)
    extended = [fit_unit_interval(counts + unit, 1, ell=0.2) for unit in np.eye(16)[cells]]
    log_evidences = np.array([pf.exact_log_evidence(each, 0.2) for each in extended])
    exact, saddle = np.exp(log_evidences - pf.exact_log_evidence(fit, 0.2)), fit.saddle()
    corrected, raw = (abs(q[cells] - exact).max() for q in (saddle.mean_density, saddle.density))
    assert corrected < 0.1 * raw


def test_saddle_subtracts_missing_information():
    fit = fit_unit_interval(draw_multimodal_counts(16, 60), 2, ell=0.1, polynomial_sd=5)
    complete, solution = fit.saddle(), fit.path.solve_at(np.log(0.1))
    left, right = complete.expected_counts.reshape(-1, 2).T
    missing = np.kron(np.diag(left * right / (left + right)), [[1, -1], [-1, 1]])
    # Cells 2i and 2i + 1 are indistinguishable. Their parent is node 8 + i of the segment tree.
    likelihood = build_indirect_likelihood(
        np.zeros(16), np.eye(32)[8:16], left + right, 60.0, np.ones(16)
    )
    model = dataclasses.replace(fit.model, likelihood=likelihood)
    saddle, expected = describe_saddle(model, solution), complete.compute_hessian() - missing
    np.testing.assert_allclose(saddle.compute_hessian(), expected, atol=1e-10)
    np.testing.assert_allclose(saddle.compute_propagator(), np.linalg.inv(expected), atol=1e-10)


def test_saddle_uses_observed_information_of_censored_data():
    counts, censored_count, first_cell = draw_multimodal_counts(16, 60), 25, 10
    x = np.repeat((np.arange(16) + 0.5) / 16, counts) + np.linspace(-0.02, 0.02, 60)
    lower = np.append(x, np.full(censored_count, first_cell / 16))
    upper = np.append(x, np.ones(censored_count))
    fit = pf.fit_intervals(lower, upper, eta=1, ell=0.1, bounds=(0, 1), grid_size=16)
    saddle, difference = fit.saddle(), build_difference_matrix(16, 1, False)
    # The censored points add −n log Σ exp(−φ) over their cells, whose Hessian is a covariance.
    p = saddle.density * (np.arange(16) >= first_cell)
    p /= p.sum()
    expected = 1.6 * difference.T @ difference + np.diag(85 * saddle.density / 16)
    expected -= censored_count * (np.diag(p) - np.outer(p, p))
    np.testing.assert_allclose(saddle.compute_hessian(), expected, atol=1e-5)
    np.testing.assert_allclose(saddle.compute_propagator(), np.linalg.inv(expected), atol=1e-5)
    assert np.isnan([saddle.two_loop, saddle.two_loop_error, saddle.van_vleck_completed]).all()
    with pytest.raises(ValueError, match="method='two_loop' needs"):
        fit.log_evidence(0.1, method="two_loop")
    with pytest.raises(ValueError, match="exact evidence needs the cell"):
        pf.exact_log_evidence(fit, 0.1)


def test_dense_methods_reject_large_grid():
    saddle = fit_unit_interval(np.ones(4097), 1, ell=1).saddle()
    for compute_matrix in (saddle.compute_hessian, saddle.compute_propagator):
        with pytest.raises(ValueError, match="at most 4,096 cells"):
            compute_matrix()


def test_log_evidence_rejects_unknown_method():
    with pytest.raises(ValueError, match="method must be one of"):
        fit_unit_interval([3, 4, 5], 1).log_evidence(1, method="exact")


@parametrize_priors
@pytest.mark.parametrize("ell", [0.05, 0.3, 2, np.inf])
def test_completed_van_vleck_equals_determinant_when_flat(eta, periodic, polynomial_sd, ell):
    counts = np.full(2048 if eta in (1, 2, 3, 4) else 256, 0.5)
    saddle = fit_unit_interval(counts, eta, periodic, polynomial_sd=polynomial_sd, ell=ell).saddle()
    assert saddle.van_vleck_completed == pytest.approx(saddle.occam, abs=0.05)


@pytest.mark.parametrize("eta", [1, 2, 3])
@pytest.mark.parametrize("periodic", [False, True])
def test_completed_van_vleck_follows_density_stiffness_and_tails(eta, periodic):
    x = (np.arange(4096) + 0.5) / 4096
    wave = np.sin(2 * np.pi * x) if periodic else 2 * x
    model = fit_unit_interval(np.exp(wave), eta, periodic, ell=1).model
    grid = pf.Grid.from_edges(model.grid.edges, periodic, tails=(not periodic, False))
    counts = 3000 * np.exp(wave) * grid.base_measure
    model = dataclasses.replace(
        model, grid=grid, likelihood=build_multinomial(counts), looseness=np.exp(wave / 2)
    )
    saddle = solve_model(model, 0.2 if eta == 1 else 0.03)
    assert abs(saddle.van_vleck - saddle.occam) > 1
    assert saddle.van_vleck_completed == pytest.approx(saddle.occam, abs=0.2)
