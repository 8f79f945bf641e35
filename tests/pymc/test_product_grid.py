import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pmfield as pf

GRID = pf.ProductGrid(pf.Grid((0, 2), 4), pf.Grid((0, 3), 5, periodic=True))


def test_logp_matches_the_dense_laplacian_prior():
    rows, columns = np.diff(np.eye(4), axis=0) / 0.5, (np.roll(np.eye(5), 1, 0) - np.eye(5)) / 0.6
    laplacian = np.kron(rows.T @ rows, np.eye(5)) + np.kron(np.eye(4), columns.T @ columns)
    precision = 0.4**4 * 0.3 * np.linalg.matrix_power(laplacian, 3)  # ℓ^(2η−2) × the cell's area.
    field = pf.DensityField.dist(GRID, eta=3, ell=0.4)
    value = pm.draw(field, random_seed=0, mode="FAST_COMPILE")
    assert np.exp(value) @ GRID.spans == pytest.approx(1)
    expected = stats.multivariate_normal(cov=np.linalg.inv(precision[1:, 1:])).logpdf(
        value[1:] - value[0]
    )
    assert pm.logp(field, value).eval(mode="FAST_COMPILE") == pytest.approx(expected)


def test_observed_counts_center_the_field_on_the_data():
    counts = np.random.default_rng(0).poisson(3000 * np.exp(-GRID.centers[:, 0]))
    with pm.Model() as model:
        field = pf.DensityField("field", GRID, eta=2, ell=pm.LogNormal("ell"), dims="cell")
        pf.DensityCounts("counts", GRID, field, observed=counts)
    [value] = model.replace_rvs_by_values([field])
    log_density = value.eval({"field_z__": np.zeros(20), "ell_log__": -1.0}, mode="FAST_COMPILE")
    np.testing.assert_allclose(np.exp(log_density) * GRID.spans, counts / counts.sum(), rtol=0.05)


def test_product_grid_refuses_points_and_low_orders():
    with pytest.raises(ValueError, match="eta must exceed 1"):
        pf.DensityField.dist(GRID, eta=1, ell=1.0)
    with pm.Model(), pytest.raises(TypeError, match="takes counts"):
        pf.DensityPoints("x", GRID, np.zeros(20), observed=[0.5, 1.0])
