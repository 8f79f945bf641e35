"""The continuous form of DensityPoints, against quadrature and finite differences."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import integrate, stats

import pmfield as pf

PYTHON_MODE = "FAST_COMPILE"
EDGES = np.array([1.0, 2, 2.5, 4, 4.5, 7])
LOG_DENSITY = np.array([[0.3, -1.0, 0.5, 0.5004, -0.4], [-2.0, 1.0, 0.2, -0.5, 0.1]])
GRID = pf.Grid.from_edges(EDGES)
CASES = {
    "closed": (GRID, {}),
    "affine": (GRID, {"loc": -1.0, "scale": 1.5}),
    "upper tail": (pf.Grid((1, 7), 5), {"tails": (False, True)}),
    "arcsinh": (pf.Grid.from_edges(EDGES, warp=pf.Warp("arcsinh", 3, 1), tails=(True, True)), {}),
    "log": (pf.Grid.from_edges(EDGES, warp=pf.Warp("log", 1, 0.5), tails=(True, True)), {}),
    "periodic": (pf.Grid.from_edges(EDGES, periodic=True), {}),
}


def evaluate_graph(graph):
    return graph.eval(mode=PYTHON_MODE)


@pytest.mark.parametrize(("grid", "options"), CASES.values(), ids=CASES)
def test_cdf_icdf_and_draws_match_integral_of_pdf(grid, options):
    variable = pf.DensityPoints.dist(grid, LOG_DENSITY, 1, **options)
    edges = np.linspace(*((1, 7) if grid.periodic else (-70, 70)), 280_001)
    pdf = np.exp(evaluate_graph(pm.logp(variable, (edges[1:] + edges[:-1]) / 2)))
    cdf = np.append(0, np.cumsum(pdf * np.diff(edges)))
    assert cdf[-1] == pytest.approx(1, abs=1e-5)
    for function, expected in [(pm.logcdf, cdf), (pm.logccdf, 1 - cdf)]:
        actual = np.exp(evaluate_graph(function(variable, edges[::100])))
        np.testing.assert_allclose(actual, expected[::100], atol=1e-5)
    probabilities = np.array([1e-9, 1e-3, 0.02, 0.3, 0.6, 0.97, 1 - 1e-6])
    quantiles = evaluate_graph(pm.icdf(variable, probabilities))
    actual = np.exp(evaluate_graph(pm.logcdf(variable, quantiles)))
    np.testing.assert_allclose(actual, probabilities, rtol=1e-6)
    batch = pf.DensityPoints.dist(grid, LOG_DENSITY, np.tile([0, 1], 5000), **options)
    draws = pm.draw(batch, random_seed=0, mode=PYTHON_MODE)[1::2]
    assert stats.kstest(np.interp(draws, edges, cdf), "uniform").pvalue > 1e-3


def test_logp_is_linear_between_centers():
    x = np.linspace(1, 7, 61)
    logp = evaluate_graph(pm.logp(pf.DensityPoints.dist(GRID, LOG_DENSITY[0]), x))
    assert np.ptp(logp - np.interp(x, GRID.centers, LOG_DENSITY[0])) < 1e-12


@pytest.mark.parametrize("function", [pm.logp, pm.logcdf, pm.logccdf, pm.icdf])
@pytest.mark.parametrize("case", ["affine", "arcsinh", "periodic"])
def test_gradients_match_finite_differences(case, function):
    grid, rng = CASES[case][0], np.random.default_rng(0)
    x = np.linspace(1.1, 6.9, 14) if grid.periodic else np.linspace(-1.03, 9.1, 14)
    x = np.linspace(0.001, 0.999, 14) if function is pm.icdf else x

    def build_graph(log_density, value, loc, scale):
        group = np.arange(14) % 2
        variable = pf.DensityPoints.dist(grid, log_density, group, loc=loc, scale=scale)
        return function(variable, value)

    point = [LOG_DENSITY, x, np.array(0.013), np.array(1.003)]
    pytensor.gradient.verify_grad(build_graph, point, rng=rng, eps=1e-7, mode=PYTHON_MODE)


def test_computed_value_has_normalized_tails():
    shift, x = pt.dscalar(), np.linspace(-50, 70, 120_001)
    logp = pm.logp(pf.DensityPoints.dist(GRID, LOG_DENSITY[0]), x - shift)
    values = logp.eval({shift: 0.0}, mode=PYTHON_MODE)
    assert np.isfinite(values).all()
    assert integrate.trapezoid(np.exp(values), x) == pytest.approx(1, abs=1e-6)


def test_scale_keeps_bound_at_zero():
    variable = pf.DensityPoints.dist(pf.Grid((0, 5), 5), LOG_DENSITY[0], scale=2.0)
    logp = evaluate_graph(pm.logp(variable, [-0.01, 30]))
    assert np.isfinite(logp).tolist() == [False, True]


def test_free_variable_is_normalized_under_interval_transform():
    with pm.Model() as model:
        pf.DensityPoints("x", GRID, LOG_DENSITY[0], loc=3.0, scale=2.0, size=4001)
    free = np.linspace(-20, 20, 4001)
    [logp] = model.compile_logp(sum=False, mode=PYTHON_MODE)({"x_interval__": free})
    assert integrate.trapezoid(np.exp(logp), free) == pytest.approx(1, abs=1e-5)


def test_pymc_wrappers_match_base_distribution():
    def create_base():
        return pf.DensityPoints.dist(GRID, LOG_DENSITY[0], loc=0.5)

    x = np.array([2.0, 3.3, 5.0])
    pdf, cdf = (np.exp(evaluate_graph(f(create_base(), x))) for f in (pm.logp, pm.logcdf))
    components = [create_base(), pm.Normal.dist(3, 1)]
    cases = [
        (pm.Censored.dist(create_base(), 2, 5), [cdf[0], pdf[1], 1 - cdf[2]]),
        (pm.Truncated.dist(create_base(), 2, 5), pdf / (cdf[2] - cdf[0])),
        (pm.Mixture.dist([0.3, 0.7], components), 0.3 * pdf + 0.7 * stats.norm.pdf(x, 3)),
    ]
    for variable, expected in cases:
        np.testing.assert_allclose(np.exp(evaluate_graph(pm.logp(variable, x))), expected)
    truncated = pm.Truncated.dist(create_base(), 2, 5, size=4000)
    fraction = (pm.draw(truncated, random_seed=0, mode=PYTHON_MODE) < 3.3).mean()
    assert fraction == pytest.approx((cdf[1] - cdf[0]) / (cdf[2] - cdf[0]), abs=0.03)


def test_logcdf_has_zero_gradient_at_infinite_bounds():
    scale = pt.dscalar()
    variable = pf.DensityPoints.dist(GRID, LOG_DENSITY[0], scale=scale)
    total = pm.logcdf(variable, np.inf) + pm.logccdf(variable, -np.inf)
    assert pt.stack([total, pt.grad(total, scale)]).eval({scale: 2}, mode=PYTHON_MODE).tolist() == [
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"tails": True}, TypeError, "two booleans"),
        ({"loc": 1, "interpolate": False}, ValueError, "interpolate=True"),
    ],
)
def test_invalid_arguments_raise_named_errors(options, error, message):
    with pytest.raises(error, match=message):
        pf.DensityPoints.dist(GRID, LOG_DENSITY[0], **options)
