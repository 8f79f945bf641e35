import numpy as np
import pytest

import pmfield as pf
from pmfield.priors.factory import build_prior
from pmfield.priors.state import compute_innovation_sd
from tests.cases import parametrize_priors
from tests.reference import DenseModel


@parametrize_priors
@pytest.mark.parametrize("ell", [0.03, 0.5, 1e3])
def test_factorize_hessian_matches_dense_inverse(eta, periodic, polynomial_sd, ell):
    size, rng = 23, np.random.default_rng(1)
    weights, force = rng.gamma(0.5, size=size), rng.normal(size=size)
    dense = DenseModel(np.ones(size), eta, periodic, polynomial_sd)
    basis = np.column_stack([dense.build_basis(ell), np.ones(size)])
    hessian = np.diag(np.r_[dense.precision, 0]) + basis.T @ (weights[:, None] * basis)
    covariance = basis @ np.linalg.solve(hessian, basis.T)

    prior = build_prior(pf.Grid((0, 1), size, periodic), eta, None, polynomial_sd)
    sigma = compute_innovation_sd(eta, np.log(ell))
    factor = prior.factorize_hessian(sigma, weights)
    state_force = np.pad(force, (0, prior.layout.size - size))
    step, whitened = factor.solve_system(state_force), factor.whiten_force(state_force)
    np.testing.assert_allclose(step[:size], covariance @ force, atol=1e-9)
    assert whitened @ whitened == pytest.approx(force @ covariance @ force, rel=1e-9)
    np.testing.assert_allclose(factor.compute_variances()[:size], np.diag(covariance), 1e-8)


def test_build_prior_scales_differences_by_looseness():
    size, rng = 15, np.random.default_rng(2)
    looseness, weights = rng.uniform(0.3, 3, size), rng.gamma(2, size=size)
    difference = np.diff(np.eye(size), 2, axis=0) / looseness[1:-1, None]
    hessian = (0.1 * size) ** 3 * difference.T @ difference + np.diag(weights)
    prior = build_prior(pf.Grid((0, 1), size), 2, looseness)
    factor = prior.factorize_hessian(compute_innovation_sd(2, np.log(0.1)), weights)
    found = factor.compute_variances()[:size]
    np.testing.assert_allclose(found, np.diag(np.linalg.inv(hessian)), 1e-9)


@pytest.mark.parametrize(
    ("bounds", "size", "name"),
    [((1, 0), 8, "bounds"), ((0, None), 8, "bounds"), ((0, 1), 1, "size"), ((0, 1), 2**17, "size")],
)
def test_grid_names_invalid_argument(bounds, size, name):
    with pytest.raises(ValueError, match=name):
        pf.Grid(bounds, size)
