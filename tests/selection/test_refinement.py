import numpy as np
import pytest
from scipy import stats

import pmfield as pf


def compute_squared_hellinger(p, q, t):
    return np.trapezoid((np.sqrt(p) - np.sqrt(q)) ** 2, t) / 2


@pytest.mark.parametrize("eta", ["auto", 1, 2])
@pytest.mark.parametrize("size", [50, 5000])
def test_refine_grid_error_is_small_relative_to_estimation_error(size, eta):
    rng, t = np.random.default_rng(size), np.linspace(-7, 7, 14001)
    x = np.where(rng.random(size) < 0.3, rng.normal(1, 0.15, size), rng.normal(size=size))
    truth = 0.3 * stats.norm.pdf(t, 1, 0.15) + 0.7 * stats.norm.pdf(t)
    fit = pf.fit(x, eta=eta)
    finer = pf.fit(x, eta=eta, grid_size=2 * fit.grid.size)
    assert compute_squared_hellinger(fit.pdf(t), finer.pdf(t), t) < 0.1 * compute_squared_hellinger(
        fit.pdf(t), truth, t
    )


@pytest.mark.parametrize("decimals", [1, 15])
@pytest.mark.parametrize("distance", [1e2, 1e4, 1e6])
def test_refine_grid_resolves_distant_narrow_peaks(distance, decimals):
    near, far = np.random.default_rng(0).normal(size=(2, 1000))
    fit = pf.fit(np.append(near, far + distance).round(decimals))
    t = np.linspace(-5, 5, 1001)
    for centre in (0, distance):
        assert compute_squared_hellinger(2 * fit.pdf(t + centre), stats.norm.pdf(t), t) < 0.01
    assert fit.grid.size <= 1024


def test_refine_grid_aligns_edges_with_rounding_steps():
    rng = np.random.default_rng(0)
    fit = pf.fit(np.append(rng.normal(0, 3, 1000), rng.normal(3000, 3, 1000)).round())
    inner = fit.grid.edges[1:-1]
    assert fit.grid.widths.min() == pytest.approx(1)
    np.testing.assert_allclose(inner % 1, 0.5, atol=1e-6)


def test_refine_grid_doubles_equal_cells_for_explicit_eta():
    x = np.random.default_rng(0).normal(0, 0.01, 2000)
    grid = pf.fit(x, eta=2, bounds=(-1, 1)).grid
    assert grid.size in (1024, 2048, 4096)
    np.testing.assert_allclose(grid.widths, 2 / grid.size)


@pytest.mark.parametrize("eta", [1, 2, 3, 4])
@pytest.mark.parametrize("bound", [3e3, 1e6])
def test_refine_splits_cells_when_equal_ones_reach_the_cap(eta, bound):
    x = np.random.default_rng(0).normal(size=1000)
    fit = pf.fit(x, eta=eta, bounds=(-bound, bound))
    np.testing.assert_allclose(fit.ppf([0.1, 0.5, 0.9]), np.quantile(x, [0.1, 0.5, 0.9]), atol=0.1)
    if eta > 1:  # At eta=1 the density falls as 1/x² between the data and the bounds.
        assert fit.std() == pytest.approx(x.std(), rel=0.02)


def test_refine_rejects_unresolved_data_for_fractional_eta():
    x = np.random.default_rng(0).normal(size=1000)
    with pytest.raises(ValueError, match=r"fractional eta needs equal cells"):
        pf.fit(x, eta=1.5, bounds=(-1e6, 1e6), periodic=True, ell=1e4)
