import numpy as np
import pytest
from scipy import integrate, stats

from pmfield.distributions.continuous import ContinuousDensity
from pmfield.distributions.distribution import Distribution
from pmfield.distributions.tails import ParetoTail, TailPosterior
from pmfield.grids.grid import Grid


def build_distribution(truth, bounds, shape):
    """The cell masses of ``truth``, with a Pareto tail in place of the last cell."""
    grid = Grid.from_edges(np.linspace(*bounds, 201), tails=(False, True))
    masses = -np.diff(truth.sf(np.append(grid.edges[:-1], np.inf)))
    tails = None, TailPosterior(199, np.array([shape]))
    return Distribution(ContinuousDensity.from_masses(grid, masses, tails))


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("shape", [0.0, 0.2, 1.5])
def test_pareto_tail_matches_scipy(sign, shape):
    tail = ParetoTail(sign, 2.0, *map(np.asarray, (0.1, 0.7, shape)))
    truth, excess = stats.genpareto(shape, scale=0.7), np.array([0.01, 1, 30])
    x = 2 + sign * excess
    np.testing.assert_allclose(tail.logsf(x), np.log(0.1) + truth.logsf(excess), rtol=1e-6)
    np.testing.assert_allclose(tail.logpdf(x), np.log(0.1) + truth.logpdf(excess), rtol=1e-6)
    np.testing.assert_allclose(tail.isf(0.1 * truth.sf(excess)), x, rtol=1e-6)
    assert tail.compute_entropy() == pytest.approx(0.1 * (truth.entropy() - np.log(0.1)))
    assert tail.compute_moment(1, 0.5) == pytest.approx(0.1 * (1.5 + sign * truth.mean()))
    assert tail.compute_moment(3, 2.0) == pytest.approx(
        0.1 * sign * (truth.moment(3) if shape < 1 / 3 else np.inf)
    )


def test_distribution_with_pareto_tail_is_consistent():
    d = build_distribution(stats.genpareto(0.25), (0, 8), 0.25)
    for x in (1.0, 7.0, 9.0, 300.0):
        mesh = np.geomspace(x, 1e3, 20_001)
        beyond = integrate.trapezoid(d.pdf(mesh), mesh) + d.sf(1e3)
        assert d.sf(x) == pytest.approx(beyond, rel=1e-5)
        assert d.isf(d.sf(x)) == pytest.approx(x)
        assert np.logaddexp(d.logcdf(x), d.logsf(x)) == pytest.approx(0, abs=1e-12)
    assert d.pdf(7.96 - 1e-9) == pytest.approx(d.pdf(7.96 + 1e-9))
    assert d.expect(lambda x: x**2) == pytest.approx(d.moment(2), rel=1e-6)


def test_scipy_methods_match_binned_gamma():
    truth, x = stats.gamma(3), np.array([1.0, 3.0, 12.0])
    d = build_distribution(truth, (0, 25), 0.0)
    np.testing.assert_allclose(d.hazard(x), truth.pdf(x) / truth.sf(x), rtol=2e-3)
    np.testing.assert_allclose(d.logcdf(x), truth.logcdf(x), rtol=1e-3)
    np.testing.assert_allclose(d.logsf(x), truth.logsf(x), rtol=1e-3)
    assert d.sf(1e4) == 0 and np.isfinite(d.logsf(1e4))
    for options in ({}, {"lb": 2}, {"lb": 1, "ub": 4, "conditional": True}):
        assert d.expect(np.sqrt, **options) == pytest.approx(
            truth.expect(np.sqrt, **options), rel=1e-4
        )
    lower, upper = d.hdi(0.8)
    assert truth.cdf(upper) - truth.cdf(lower) == pytest.approx(0.8, abs=1e-4)
    assert truth.pdf(lower) == pytest.approx(truth.pdf(upper), rel=5e-3)
