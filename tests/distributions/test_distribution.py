import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from pmfield.distributions.distribution import Distribution
from pmfield.grids.grid import TAIL_LENGTH, Grid
from pmfield.grids.warp import Warp

WARPS = [Warp(), Warp("arcsinh", 1.0, 2.0), Warp("log", -4.0, 3.0), Warp("logit", -4.0, 1.0, 7.0)]


def bin_distribution(grid, truth):
    masses = np.diff(truth.cdf(grid.edges))
    return Distribution.from_masses(grid, masses / masses.sum())


def build_random_distribution(seed, **atoms):
    """Unequal cells, any warp and tails, and masses over many decades, some of them zero."""
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 40)
    edges = -3 + 9 * np.append(0, np.cumsum(rng.dirichlet(np.full(size, 2.0))))
    grid = Grid.from_edges(edges, warp=WARPS[seed % 4], tails=tuple(rng.random(2) < 0.6))
    log_masses = np.cumsum(rng.normal(size=size)) * rng.choice([0.2, 2, 60])
    masses = np.exp(log_masses - log_masses.max())
    masses[(rng.random(size) < 0.1) & (masses < 1)] = 0
    return Distribution.from_masses(grid, masses / masses.sum(), **atoms)


def build_gaussian(warp, half_length):
    """A Gaussian in the field's coordinate, open at both ends."""
    edges = warp.inverse(np.linspace(-half_length, half_length, 65))
    grid = Grid.from_edges(edges, warp=warp, tails=(True, True))
    masses = stats.norm(0.45, 0.2).pdf(grid.positions) * grid.base_measure
    return Distribution.from_masses(grid, masses / masses.sum())


@pytest.mark.parametrize("seed", [*range(40), 73, 216, 2949])
def test_distribution_preserves_masses_and_has_consistent_methods(seed):
    d = build_random_distribution(seed)
    edges = np.concatenate([[-np.inf], d.grid.edges[1:-1], [np.inf]])
    np.testing.assert_allclose(np.diff(d.cdf(edges)), d.masses, atol=1e-13)
    q = np.linspace(0, 1, 501)
    x = d.ppf(q)
    assert (x[1:] >= x[:-1]).all() and (x[0], x[-1]) == d.support()
    np.testing.assert_allclose(d.cdf(x), q, atol=1e-11)
    np.testing.assert_allclose(d.sf(x), 1 - q, atol=1e-11)
    x = d.ppf(np.random.default_rng(seed).random(50))
    np.testing.assert_allclose((d.cdf(x + 1e-8) - d.cdf(x - 1e-8)) / 2e-8, d.pdf(x), rtol=1e-3)
    assert np.isfinite(d.logpdf(d.grid.centers)).all() and np.isfinite(d.entropy())
    assert np.isfinite(d.logpdf(d.modes())).all()


@pytest.mark.parametrize(
    ("truth", "grid", "error"),
    [
        (stats.norm(0.3, 2.2), Grid((-15.5, 15.5), 31), 1e-3),
        (stats.truncexpon(5), Grid((0, 5), 10), 1e-9),
        (stats.norm(), Grid.from_edges(np.sinh(np.linspace(-2.7, 2.7, 31))), 5e-3),
    ],
)
def test_distribution_recovers_smooth_density_from_wide_cells(truth, grid, error):
    d, x = bin_distribution(grid, truth), np.linspace(*grid.bounds, 2001)
    peak = truth.pdf(x).max()
    np.testing.assert_allclose(d.pdf(x), truth.pdf(x), atol=error * peak)
    assert d.mean() == pytest.approx(truth.mean(), abs=error * truth.std())
    assert d.std() == pytest.approx(truth.std(), rel=error)
    assert d.entropy() == pytest.approx(truth.entropy(), abs=error)
    np.testing.assert_allclose(d.modes(), [x[truth.pdf(x).argmax()]], atol=0.01)


def test_median_is_centered_in_isolated_asymmetric_peak():
    d = Distribution.from_masses(Grid((0, 7), 7), np.exp([-600, -298, -94, 0, -26, -182, -450]))
    assert d.median() == pytest.approx(3.5, abs=0.05)


def test_pdf_does_not_overshoot_beside_empty_cells():
    d = Distribution.from_masses(Grid((0, 6), 6), [0, 1e-217, 1 / 3, 1 / 3, 1 / 3, 0])
    np.testing.assert_allclose(d.pdf(np.linspace(2.001, 4.999, 300)), 1 / 3)
    assert d.pdf([1.99, 5.01]).max() < 1e-200
    np.testing.assert_allclose(d.modes(), [3.5])


@pytest.mark.parametrize(
    "truth", [stats.poisson(0.4), stats.poisson(2), stats.geom(0.5), stats.binom(5, 0.8)]
)
def test_pdf_has_no_spurious_peak_beside_discontinuity(truth):
    k = np.arange(-2, 9)
    masses = np.maximum(truth.pmf(k), 10.0 ** (-3 - abs(k - 2) / 2))
    d = Distribution.from_masses(Grid((-2.5, 8.5), 11), masses / masses.sum())
    pdf = d.pdf(np.linspace(-2.5, 8.5, 1000))
    peaks = (pdf[1:-1] > pdf[:-2]) & (pdf[1:-1] > pdf[2:]) & (pdf[1:-1] > 0.01)
    assert peaks.sum() == 1
    np.testing.assert_allclose(d.pdf(k), truth.pmf(k), atol=0.05)


@pytest.mark.parametrize("warp", [Warp(), Warp("arcsinh", 0.0, 1.0), Warp("log", 0.0, -1.0)])
def test_moments_and_entropy_match_quadrature(warp):
    d = build_gaussian(warp, 3.0)
    cuts = [d.support()[0], *d.grid.edges[[0, -1]], d.support()[1]]
    x = d.grid.from_unit(np.linspace(0, 1, 200_001))

    def integrate_support(f):
        ends = (integrate.quad(f, a, b)[0] for a, b in list(itertools.pairwise(cuts))[::2])
        return sum(ends) + integrate.trapezoid(f(x), x)

    for order in range(4):
        assert d.moment(order) == pytest.approx(
            integrate_support(lambda x, k=order: x**k * d.pdf(x)), rel=1e-6
        )
    assert d.var() == pytest.approx(d.moment(2) - d.mean() ** 2)
    assert d.entropy() == pytest.approx(
        integrate_support(lambda x: -d.pdf(x) * d.logpdf(x)), rel=1e-6
    )


def test_moments_are_undefined_for_heavy_tails():
    # The tail's index is the warp's scale over the tail's length.
    warp = Warp("arcsinh", 0.0, 1.0)
    index_one = 1 / (2 * TAIL_LENGTH)
    assert np.isnan(build_gaussian(warp, 1.01 * index_one).mean())
    assert np.isnan(build_gaussian(warp, 1.01 * index_one).var())
    assert np.isfinite(build_gaussian(warp, 0.999 * index_one).mean())
    assert build_gaussian(warp, 0.999 * index_one).var() == np.inf
    assert build_gaussian(Warp("log", 0.0, -1.0), 1.01 * index_one).mean() == -np.inf


def test_distribution_is_accurate_in_far_tails():
    d = build_gaussian(Warp(), 3.0)
    x = np.array([3.0, 4, 30, 100])
    assert (np.diff(d.logpdf([2.9, *x, 1e6, 1e300])) < 0).all() and d.logpdf(1e300) > -np.inf
    np.testing.assert_allclose(d.sf(x), d.pdf(x) * 6 * TAIL_LENGTH, rtol=1e-11)
    np.testing.assert_allclose(d.isf(d.sf(x)), x)
    np.testing.assert_allclose(d.ppf(d.cdf(-x)), -x)
    assert list(d.pdf([-np.inf, np.inf])) == [0, 0] and list(d.cdf([-np.inf, np.inf])) == [0, 1]


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_distribution_is_invariant_to_units(scale, shift):
    d = build_gaussian(Warp(), 3.0)
    grid = Grid.from_edges(d.grid.edges * scale + shift, tails=(True, True))
    moved, x = Distribution.from_masses(grid, d.masses), np.linspace(-4, 4, 17)
    np.testing.assert_allclose(moved.pdf(x * scale + shift) * scale, d.pdf(x), rtol=1e-5)
    np.testing.assert_allclose((moved.modes() - shift) / scale, d.modes(), rtol=1e-5)
    assert moved.var() / scale**2 == pytest.approx(d.var(), rel=1e-6)


def test_distribution_preserves_shapes_and_missing_values():
    d = bin_distribution(Grid((0, 1), 8), stats.beta(2, 3))
    for method in (d.pdf, d.logpdf, d.cdf, d.sf, d.ppf, d.isf):
        assert isinstance(method(0.3), float) and method([]).shape == (0,)
        values = method([[0.3, np.nan], [0.9, 0.1]])
        np.testing.assert_array_equal(values, [[method(0.3), np.nan], method([0.9, 0.1])])
        assert method(pd.Series([0.3], dtype="Float64"))[0] == method(0.3)
    assert list(d.logpdf([-0.1, 1.1])) == [-np.inf, -np.inf] and d.pdf(1) > 0
    assert np.isnan(d.ppf([-0.1, 1.1])).all()
    assert isinstance(d.rvs(), float) and d.rvs((2, 3), np.random.RandomState(0)).shape == (2, 3)
    assert stats.kstest(d.rvs(40_000, random_state=0), d.cdf).pvalue > 1e-3
    np.testing.assert_allclose(d.cdf(d.interval(0.9)), [0.05, 0.95])
    with pytest.raises(ValueError, match="confidence"):
        d.interval(90)


def test_distribution_includes_point_masses():
    d = Distribution.from_masses(Grid((0, 2), 4), np.full(4, 0.25), [1.0, 0.0], [0.1, 0.5])
    np.testing.assert_allclose(d.pdf([0.5, 1.5]), 0.2)
    np.testing.assert_allclose(d.cdf([-1e-9, 0, 0.5, 1, 2]), [0, 0.5, 0.6, 0.8, 1])
    np.testing.assert_allclose(d.sf([-1e-9, 0, 0.5, 1, 2]), [1, 0.5, 0.4, 0.2, 0], atol=1e-15)
    q = np.array([0.2, 0.5, 0.6, 0.75, 0.9])
    np.testing.assert_allclose([d.ppf(q), d.isf(1 - q)], [[0, 0, 0.5, 1, 1.5]] * 2, atol=1e-12)
    assert d.mean() == pytest.approx(0.5) and d.moment(2) == pytest.approx(0.1 + 0.4 * 4 / 3)
    assert d.entropy() == pytest.approx(np.log(2)) and d.modes().size == 0


def test_distribution_wraps_on_periodic_grid():
    grid = Grid((0, 360), 36, periodic=True)
    truth = stats.vonmises(8, loc=np.radians(357))
    masses = np.diff(truth.cdf(np.radians(grid.edges)))
    d = Distribution.from_masses(grid, masses)
    np.testing.assert_allclose(d.pdf([360, -10, 725]), d.pdf([0, 350, 5]))
    assert d.pdf(360 - 1e-9) == pytest.approx(d.pdf(0))
    assert list(d.cdf([0, 360])) == [0, 1] and d.cdf(-10) == d.cdf(350)
    np.testing.assert_allclose([d.mean(), *d.modes()], [357, 357], atol=0.05)
    assert d.std() == pytest.approx(np.degrees(stats.vonmises(8).expect(np.square) ** 0.5), 1e-3)
    flat = Distribution.from_masses(grid, np.full(36, 1 / 36))
    assert np.isnan(flat.mean()) and flat.var() == pytest.approx(360**2 / 12)
