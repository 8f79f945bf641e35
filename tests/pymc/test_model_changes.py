"""The distributions under extreme data, PyMC's model transformations and floatX=float32."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import stats

import pmfield as pf

PYTHON_MODE = "FAST_COMPILE"
GRID = pf.Grid((0, 4), 4)
MASSES = np.array([0.4, 0.1, 0.2, 0.3])


def evaluate_likelihood(model):
    function = model.compile_logp(model.observed_RVs, sum=False, mode=PYTHON_MODE)
    return function({each.name: np.zeros(4) for each in model.value_vars})[0]


@pytest.mark.parametrize("float_type", ["float64", "float32"])
@pytest.mark.parametrize("convert", [np.array, pytensor.shared])
def test_counts_above_int32_are_exact(convert, float_type):
    counts = np.array([2**32 + 5, 2**31, 40_001, 7])
    with pytensor.config.change_flags(floatX=float_type), pm.Model() as model:
        pf.DensityCounts("n", GRID, np.log(MASSES), observed=convert(counts))
        actual = evaluate_likelihood(model)
    assert actual == pytest.approx(stats.multinomial.logpmf(counts, counts.sum(), MASSES), 1e-12)
    np.testing.assert_array_equal(model.rvs_to_values[model["n"]].eval(mode=PYTHON_MODE), counts)


@pytest.mark.parametrize("offset", [None, 1.0])
@pytest.mark.parametrize(("x", "expected"), [(0.5, -np.inf), (1.5, np.log(1 / 3))])
@pytest.mark.parametrize("kind", ["points", "counts"])
def test_likelihood_is_zero_where_reference_is_zero(kind, x, expected, offset):
    with pm.Model() as model:
        field = pf.DensityField("field", GRID, eta=1, ell=np.inf, reference=[0, 1, 1, 1])
        log_density = field if offset is None else field + offset
        if kind == "points":
            pf.DensityPoints("x", GRID, log_density, observed=[x])
        else:
            pf.DensityCounts("n", GRID, log_density, observed=np.histogram([x], GRID.edges)[0])
    np.testing.assert_allclose(evaluate_likelihood(model), expected)


@pytest.mark.parametrize("periodic", [False, True])
def test_points_reject_nan_from_set_data(periodic):
    grid = pf.Grid((0, 4), 4, periodic=periodic)
    with pm.Model() as model:
        pf.DensityPoints("x", grid, np.log(MASSES), observed=pm.Data("data", [0.5, 1.5]))
        pm.set_data({"data": [0.5, np.nan]})
    expected = [np.log(0.4), -np.inf]
    np.testing.assert_allclose(np.asarray(evaluate_likelihood(model)), expected)
    model["data"].set_value(np.array([0.5, np.nan]))  # Unmasked, as nutpie passes it to numba.
    np.testing.assert_allclose(model.compile_logp(sum=False)({})[0], expected)


@pytest.mark.parametrize("as_points", [False, True])
@pytest.mark.parametrize("invalid", [np.nan, -1.0])
def test_counts_reject_invalid_values_from_set_data(invalid, as_points):
    with pm.Model() as model:
        data = pm.Data("data", np.ones(4))
        pf.DensityCounts("n", GRID, np.log(MASSES), observed=data, as_points=as_points)
        pm.set_data({"data": [1, invalid, 1, 1]})
    assert evaluate_likelihood(model) == -np.inf


def test_ops_compare_their_attributes():
    def create_ops(bounds, as_points=False, pilot_counts=None):
        grid = pf.Grid(bounds, 4)
        variables = [
            pf.DensityPoints.dist(grid, np.zeros(4)),
            pf.DensityCounts.dist(grid, np.zeros(4), 5, as_points=as_points),
            pf.DensityField.dist(grid, eta=1, ell=1, pilot_counts=pilot_counts),
        ]
        return [variable.owner.op for variable in variables]

    ops = create_ops((0, 4))
    assert ops[:2] == create_ops((0, 4))[:2]
    assert all(a != b for a, b in zip(ops, create_ops((1, 5)), strict=True))
    other_options = create_ops((0, 4), as_points=True, pilot_counts=np.ones(4))
    assert [a == b for a, b in zip(ops, other_options, strict=True)] == [True, False, False]


def test_custom_dist_keeps_each_grid():
    for lower, expected in [(0, 0.2), (1, 0.1)]:

        def create_points(log_density, size, lower=lower):
            grid = pf.Grid((lower, lower + 4), 4)
            return pf.DensityPoints.dist(grid, log_density, interpolate=False, size=size)

        variable = pm.CustomDist.dist(np.log(MASSES), dist=create_points, signature="(n)->()")
        assert pm.logp(variable, 2.5).eval(mode=PYTHON_MODE) == pytest.approx(np.log(expected))


def test_observe_updates_default_total():
    with pm.Model() as model:
        pf.DensityCounts("n", GRID, np.log(MASSES), observed=[1, 2, 3, 4])
    counts = np.array([9, 0, 5, 6])
    actual = evaluate_likelihood(pm.observe(model, {"n": counts}))
    assert actual == pytest.approx(stats.multinomial.logpmf(counts, 20, MASSES))


def test_do_normalizes_intervention():
    with pm.Model() as model:
        field = pf.DensityField("field", GRID, eta=1, ell=1, reference=[0, 1, 1, 1])
        pf.DensityPoints("x", GRID, field, observed=pm.Data("data", GRID.centers))
    intervened = pm.do(model, {"field": np.log(MASSES) + 3})
    np.testing.assert_allclose(evaluate_likelihood(intervened), np.log(MASSES))
    draws = pm.draw(intervened["x"], 500, random_seed=0, mode=PYTHON_MODE)
    assert stats.chisquare(np.histogram(draws, GRID.edges)[0], 2000 * MASSES).pvalue > 1e-3


@pytest.mark.parametrize("observed", [None, [0.5, 2.5, 3.5]])
def test_set_dim_resizes_batch(observed):
    with pm.Model(coords={"group": ["a", "b"]}) as model:
        field = pf.DensityField("field", GRID, eta=1, ell=1, dims=("group", "cell"))
        if observed:
            pf.DensityPoints("x", GRID, field, [0, 1, 1], observed=observed)
    assert model.value_vars[0].name == ("field_z__" if observed else "field_white__")
    model.set_dim("group", 3, ["a", "b", "c"])
    assert pm.draw(field, mode=PYTHON_MODE).shape == (3, 4)
    [value] = model.replace_rvs_by_values([field])
    log_density = value.eval({model.value_vars[0]: np.ones((3, 4))}, mode=PYTHON_MODE)
    np.testing.assert_allclose(np.exp(log_density).sum(axis=1), np.ones(3))


def build_custom_model(pilot):
    with pm.Model() as model:
        field = pf.DensityField("field", GRID, eta=2, ell=pm.LogNormal("ell"))
        pf.DensityPoints("x", GRID, field if pilot else pt.mul(field, 2), observed=[0.3, 2 - 1e-9])
    return model


@pytest.mark.parametrize(
    "build_model",
    [
        lambda: build_custom_model(pilot=True),
        lambda: build_custom_model(pilot=False),
        lambda: pf.fit_histogram([40_000, 9, 3, 70_000], GRID.edges, eta=1).to_pymc(),
    ],
    ids=["pilot", "no pilot", "to_pymc"],
)
def test_model_logp_is_independent_of_floatx(build_model):
    results = []
    for float_type in ("float64", "float32"):
        with pytensor.config.change_flags(floatX=float_type):
            model = build_model()
            assert {each.dtype for each in model.value_vars + model.free_RVs} == {float_type}
            function = model.compile_fn([model.logp(), model.dlogp()], mode=PYTHON_MODE)
            point = {name: value * 0 + 0.5 for name, value in model.initial_point().items()}
            results.append(np.hstack(function(point)))
    np.testing.assert_allclose(*results, rtol=1e-4, atol=1e-4)
