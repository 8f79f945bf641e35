from functools import partial

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pmfield as pf

PYTHON_MODE = "FAST_COMPILE"
EDGES = np.array([1.0, 2, 2.5, 4, 7])
MASSES = np.array([[0.4, 0.1, 0.2, 0.3], [0.1, 0.6, 0.1, 0.2]])
GRIDS = {
    "closed": pf.Grid.from_edges(EDGES),
    "tails": pf.Grid.from_edges(EDGES, warp=pf.Warp("arcsinh", 3, 1), tails=(True, True)),
    "one tail": pf.Grid.from_edges(EDGES, warp=pf.Warp("log", 1, 0.5), tails=(False, True)),
}


create_cell_points = partial(pf.DensityPoints.dist, interpolate=False)


def evaluate_logp(variable, value):
    return pm.logp(variable, value).eval(mode=PYTHON_MODE)


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_points_draws_match_logp(grid):
    log_density, group = np.log(MASSES / grid.spans) + 3, np.tile([0, 1], 20_000)
    draws = pm.draw(create_cell_points(grid, log_density, group), random_seed=1, mode=PYTHON_MODE)
    mesh = np.linspace(-30, 60, 180_001)
    for k in (0, 1):
        density = np.exp(
            evaluate_logp(create_cell_points(grid, log_density[k]), mesh[1:] - 0.00025)
        )
        cdf = np.append(0, np.cumsum(density) * 0.0005)
        np.testing.assert_allclose(np.interp([2, 2.5, 4, 60], mesh, cdf), MASSES[k].cumsum(), 1e-5)
        ranks = np.interp(draws[group == k], mesh, cdf)
        assert stats.kstest(ranks, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("invalid", [-1, 2, 0.5])
def test_points_validate_mutable_group_at_evaluation(invalid):
    with pm.Model():
        group = pm.Data("group", [0.0, 1.0])
        points = create_cell_points(GRIDS["closed"], np.log(MASSES / np.diff(EDGES)), group)
        np.testing.assert_allclose(np.exp(evaluate_logp(points, [1.5, 1.5])), MASSES[:, 0])
        pm.set_data({"group": [0, invalid]})
    with pytest.raises(ValueError, match="counted from 0"):
        evaluate_logp(points, [1.5, 1.5])


def test_field_rejects_dimension_of_another_grid():
    with pm.Model():
        for name in "ab":
            pf.DensityField(name, pf.Grid((0, 1), 8), eta=1, ell=1, dims="cell")
        with pytest.raises(ValueError, match="another grid"):
            pf.DensityField("c", pf.Grid((0, 2), 8), eta=1, ell=1, dims="cell")


def test_points_logp_selects_row_by_group():
    grid = GRIDS["closed"]
    points = create_cell_points(grid, np.log(MASSES / grid.spans), [1, 0, 1, 0])
    np.testing.assert_allclose(np.exp(evaluate_logp(points, [2, 7, 1, 0.9])), [1.2, 0.1, 0.1, 0])


def test_points_wrap_angles():
    grid = pf.Grid((0, 360), 4, periodic=True)
    with pm.Model() as model:
        pf.DensityPoints("x", grid, np.log(MASSES[0]), observed=[360, -10, 725, 100])
    scores = model.logp(sum=False)[0].eval(mode=PYTHON_MODE)
    np.testing.assert_allclose(90 * np.exp(scores), [0.4, 0.3, 0.4, 0.1])


def test_counts_are_multinomial():
    grid, counts = GRIDS["tails"], np.array([[3, 0, 5, 2], [1, 20, 4, 5]])
    log_density = np.log(MASSES / grid.spans) - 2
    with pm.Model() as model:
        pf.DensityCounts("n", grid, log_density, observed=counts)
    expected = stats.multinomial.logpmf(counts, [10, 30], MASSES)
    np.testing.assert_allclose(model.logp(sum=False)[0].eval(mode=PYTHON_MODE), expected)
    variable = pf.DensityCounts.dist(grid, log_density, [10, 30])
    assert (evaluate_logp(variable, counts + 1) == -np.inf).all()
    many = pf.DensityCounts.dist(grid, log_density, [10, 30], size=(4000, 2))
    draws, mean = pm.draw(many, random_seed=0, mode=PYTHON_MODE), MASSES * [[10], [30]]
    assert draws.dtype.kind == "i"
    assert (abs(draws.mean(axis=0) - mean) < 4 * np.sqrt(mean / 4000)).all()


def test_counts_as_points_keep_fractions_and_ignore_empty_cells():
    grid, counts = GRIDS["closed"], np.array([0.5, 0, 2.25, 1])
    log_density = np.array([np.log(0.25), -np.inf, np.log(0.3), np.log(0.1)])
    with pm.Model() as model:
        pf.DensityCounts("n", grid, log_density, observed=counts, as_points=True)
    assert model.logp().eval(mode=PYTHON_MODE) == pytest.approx(np.log(0.5 * 0.3**2.25 * 0.1))


def test_unobserved_variables_start_in_their_support():
    grid = GRIDS["closed"]
    with pm.Model() as model:
        pf.DensityCounts("n", grid, np.log(MASSES / grid.spans), 7)
        pf.DensityPoints("x", grid, np.log(MASSES[1] / grid.spans), size=2, interpolate=False)
    point = model.initial_point()
    np.testing.assert_array_equal(point["n"], [[3, 1, 1, 2], [1, 4, 1, 1]])
    np.testing.assert_array_equal(point["x"], [2.25, 2.25])


@pytest.mark.parametrize("kind", ["points", "counts"])
def test_observed_data_set_default_pilot(kind):
    grid, rng = pf.Grid((0, 1), 10), np.random.default_rng(0)
    samples = [rng.beta(2, 5, 50), rng.beta(5, 2, 80)]

    def compute_initial_logp(pilot):
        with pm.Model() as model:
            field = pf.DensityField("field", grid, eta=2, ell=0.2, pilot=pilot, size=2)
            if kind == "points":
                group = np.repeat([0, 1], [50, 80])
                pf.DensityPoints("x", grid, field, group, observed=np.concatenate(samples))
            else:
                counts = [np.histogram(x, grid.edges)[0] for x in samples]
                pf.DensityCounts("n", grid, field, observed=counts)
        return model.compile_logp(mode=PYTHON_MODE)(model.initial_point())

    assert (
        compute_initial_logp(None)
        == compute_initial_logp(samples)
        != compute_initial_logp(samples[::-1])
    )


@pytest.mark.parametrize(
    ("kind", "log_density", "options", "message"),
    [
        ("DensityPoints", np.zeros(4), {"observed": [0, 3, 9]}, "2 values outside"),
        ("DensityPoints", np.zeros(4), {"observed": [3, None]}, "1 missing"),
        ("DensityPoints", np.zeros(5), {"observed": [3]}, "4 cells"),
        ("DensityPoints", np.zeros((2, 4)), {"observed": [3]}, "together with group"),
        ("DensityPoints", np.zeros((2, 4)), {"observed": [3], "group": [2]}, "counted from 0"),
        ("DensityPoints", np.zeros((2, 4)), {"observed": [3], "group": ["a"]}, "factorize"),
        ("DensityPoints", np.zeros((2, 4)), {"observed": [3], "group": [0, 1]}, "one row number"),
        ("DensityCounts", np.zeros(4), {"observed": [1, 2, -1, 0]}, "not negative"),
        ("DensityCounts", np.zeros(4), {"observed": [1, 2]}, "4 cells"),
        ("DensityCounts", np.zeros(4), {}, "total"),
        ("DensityCounts", np.zeros(4), {"observed": np.ma.masked_equal([1, 9, 2, 0], 9)}, "masked"),
    ],
)
def test_invalid_arguments_raise_named_errors(kind, log_density, options, message):
    with pm.Model(), pytest.raises(ValueError, match=message):
        getattr(pf, kind)("data", GRIDS["closed"], log_density, **options)
