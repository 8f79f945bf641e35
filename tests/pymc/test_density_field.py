import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import stats

import pmfield as pf
from tests.reference import DenseModel

PYTHON_MODE = "FAST_COMPILE"
ORDERS = [(eta, periodic) for eta in (1, 2, 3, 4) for periodic in (False, True)] + [(1.5, True)]


def draw_field(field, seed=0):
    return pm.draw(field, random_seed=seed, mode=PYTHON_MODE)


def compute_contrast_root(size, eta, periodic, ell, sd):
    """The differences from the first cell, on (0, 1), by the dense reference."""
    basis = DenseModel(np.zeros(size), eta, periodic, sd).build_basis(ell)
    root = basis[1:] - basis[0]
    return root, np.linalg.slogdet(root)[1]


def compute_dense_logp(values, root, log_volume):
    white = np.linalg.solve(root, (values[..., 1:] - values[..., :1]).T).T
    return stats.norm.logpdf(white).sum(axis=-1) - log_volume


@pytest.mark.parametrize("eta", [1, 2, 3, 4, 0.8])
def test_prior_draws_have_the_analytic_spectrum(eta):
    length, size, ell, draws = 3.0, 256, 0.7, 4000
    grid = pf.Grid((1, 1 + length), size, periodic=True)
    fields = draw_field(pf.DensityField.dist(grid, eta=eta, ell=ell, size=draws))
    k = np.arange(1, 9)
    amplitudes = 2 * np.fft.rfft(fields)[:, k] / size
    continuum = 2 / (length * ell ** (2 * eta - 1) * (2 * np.pi * k / length) ** (2 * eta))
    on_cells = continuum / np.sinc(k / size) ** (2 * eta)
    for part in (amplitudes.real, amplitudes.imag):
        np.testing.assert_allclose((part**2).mean(axis=0), on_cells, rtol=4.5 * (2 / draws) ** 0.5)
    np.testing.assert_allclose(np.exp(fields) @ grid.widths, 1)


@pytest.mark.parametrize(("eta", "periodic"), ORDERS)
def test_draws_and_logp_match_the_dense_prior(eta, periodic):
    size, ell, draws = 12, 0.3, 3000
    grid = pf.Grid((0, 5), size, periodic)
    field = pf.DensityField.dist(grid, eta=eta, ell=5 * ell, polynomial_sd=2, size=draws)
    values = draw_field(field)
    root, log_volume = compute_contrast_root(size, eta, periodic, ell, 2)
    white = np.linalg.solve(root, (values[:, 1:] - values[:, :1]).T)
    assert abs(white @ white.T / draws - np.eye(size - 1)).max() < 5 * (2 / draws) ** 0.5
    logp = pm.logp(field, values).eval(mode=PYTHON_MODE)
    np.testing.assert_allclose(logp, compute_dense_logp(values, root, log_volume), rtol=1e-7)


def build_field_model(grid, **options):
    with pm.Model() as model:
        ell = pm.Flat("ell", initval=0.3)
        pf.DensityField("field", grid, ell=ell, **options)
    return model


def compile_outputs(model, *outputs):
    return pytensor.function(model.value_vars, outputs, mode=PYTHON_MODE, on_unused_input="ignore")


@pytest.mark.parametrize("has_pilot", [False, True])
@pytest.mark.parametrize(("eta", "periodic"), [(1, False), (3, False), (2, True), (1.5, True)])
def test_transformed_logp_equals_prior_times_jacobian(eta, periodic, has_pilot):
    """z also holds a redundant unit normal, which integrates out along the map's null direction."""
    size, rng = 10, np.random.default_rng(1)
    counts = rng.poisson(30, size) if has_pilot else None
    grid, exposure = pf.Grid((0, 1), size, periodic), rng.uniform(0.2, 3, size)
    model = build_field_model(grid, eta=eta, pilot_counts=counts, reference=exposure)
    [field] = model.replace_rvs_by_values([model["field"]])
    evaluate = compile_outputs(model, field, model.logp(), model.logp(jacobian=False))
    z = rng.normal(size=size)
    for ell in (0.1, 0.6):
        value, _, untransformed_logp = evaluate(ell, z)
        prior = compute_dense_logp(
            value - np.log(exposure), *compute_contrast_root(size, eta, periodic, ell, 5)
        )
        assert np.exp(value) @ grid.widths == pytest.approx(1)
        assert untransformed_logp == pytest.approx(prior, rel=1e-8)
        slopes = np.array([evaluate(ell, z + step)[0] - value for step in np.eye(size)])
        _, singular, rows = np.linalg.svd((slopes[:, 1:] - slopes[:, :1]).T)
        a, b, c = np.polyfit(
            [-1, 0, 1], [evaluate(ell, z + t * rows[-1])[1] for t in (-1, 0, 1)], 2
        )
        marginal = c - b**2 / (4 * a) + np.log(-np.pi / a) / 2
        assert marginal == pytest.approx(prior + np.log(singular).sum(), abs=1e-6)


@pytest.mark.parametrize("has_pilot", [False, True])
def test_logp_is_accurate_at_large_ell(has_pilot):
    grid, z = pf.Grid((0, 1), 1024), np.random.default_rng(0).normal(size=1024)
    x = np.random.default_rng(0).beta(5, 5, 200)
    model = build_field_model(grid, eta=4, pilot=x if has_pilot else None)
    logp = compile_outputs(model, model.logp())
    assert logp(1e3, z)[0] == pytest.approx(logp(1e6, z)[0], abs=1e-6)
    assert logp(np.inf, z)[0] == pytest.approx(logp(1e6, z)[0], abs=1e-6)


@pytest.mark.parametrize("has_pilot", [False, True])
@pytest.mark.parametrize(("eta", "periodic"), [(3, False), (2, True)])
def test_initval_round_trips(eta, periodic, has_pilot):
    grid = pf.Grid((0, 1), 80, periodic)
    x = np.random.default_rng(0).beta(40, 40, (2, 30))  # Empty ranges make the map nonlinear.
    start = draw_field(pf.DensityField.dist(grid, eta=eta, ell=0.2, size=2))
    pilot = list(x) if has_pilot else None
    model = build_field_model(grid, eta=eta, pilot=pilot, initval=start, size=2)
    [value] = compile_outputs(model, *model.replace_rvs_by_values([model["field"]]))(
        *model.initial_point().values()
    )
    np.testing.assert_allclose(value, start, atol=1e-6)


def test_saddle_transform_matches_prior_on_irregular_grid():
    rng = np.random.default_rng(2)
    edges = np.cumsum(rng.uniform(0.5, 2, 21))
    for periodic, warp in [(True, pf.Warp()), (False, pf.Warp("arcsinh", 9, 4))]:
        grid = pf.Grid.from_edges(edges, periodic, warp, (not periodic,) * 2)
        options = {"eta": 3, "looseness": rng.uniform(0.5, 2, 20)}
        model = build_field_model(grid, pilot_counts=rng.poisson(9, 20), **options)
        [field] = model.replace_rvs_by_values([model["field"]])
        value, untransformed_logp = compile_outputs(model, field, model.logp(jacobian=False))(
            3, rng.normal(size=20)
        )
        direct = pm.logp(pf.DensityField.dist(grid, ell=3, **options), value).eval(mode=PYTHON_MODE)
        assert untransformed_logp == pytest.approx(direct, rel=1e-8)
        assert np.exp(value) @ grid.spans == pytest.approx(1)


def test_batch_logp_equals_logp_of_each_field():
    grid, rng = pf.Grid((0, 1), 16), np.random.default_rng(3)
    samples = [rng.beta(30, 30, 20), rng.beta(2, 5, 300), []]
    with pm.Model(coords={"group": list("abc")}) as model:
        ell = pm.Flat("ell", dims="group")
        field = pf.DensityField("field", grid, eta=2, ell=ell, pilot=samples, dims=("group", "x"))
        pm.Potential("linear_term", (field * rng.normal(size=(3, 16))).sum())
    np.testing.assert_array_equal(model.coords["x"], grid.centers)
    [value] = model.replace_rvs_by_values([field])
    outputs = value, model.logp([field], jacobian=False, sum=False)[0], model.logp()
    evaluate = compile_outputs(model, *outputs, *pt.grad(outputs[2], model.value_vars))
    point = [np.array([0.05, 0.2, 0.9]), rng.normal(size=(3, 16))]
    values, logps, _, *gradients = evaluate(*point)
    for row, ell, logp in zip(values, point[0], logps, strict=True):
        assert logp == pytest.approx(
            compute_dense_logp(row, *compute_contrast_root(16, 2, False, ell, 5))
        )
    steps = [1e-7 * rng.normal(size=part.shape) for part in point]
    up, down = (evaluate(*(p + k * s for p, s in zip(point, steps, strict=True))) for k in (1, -1))
    slope = sum((g * s).sum() for g, s in zip(gradients, steps, strict=True))
    assert (up[2] - down[2]) / 2 == pytest.approx(slope, rel=1e-5)


def test_batch_shape_follows_ell_and_reference():
    grid = pf.Grid((0, 1), 8)
    exposures = np.array([np.ones(8), np.arange(8)])
    values = draw_field(pf.DensityField.dist(grid, eta=1, ell=np.inf, reference=exposures))
    np.testing.assert_allclose(np.exp(values), [np.ones(8), np.arange(8) / 3.5], atol=1e-12)
    assert draw_field(pf.DensityField.dist(grid, eta=2, ell=np.ones((3, 2)))).shape == (3, 2, 8)
    shaped = draw_field(
        pf.DensityField.dist(grid, eta=1, ell=np.inf, reference=stats.beta(2, 1).pdf)
    )
    np.testing.assert_allclose(np.exp(shaped), 2 * grid.centers)


def test_draw_raises_for_flat_polynomials():
    field = pf.DensityField.dist(pf.Grid((0, 1), 8), eta=2, ell=1, polynomial_sd=None)
    with pytest.raises(ValueError, match="polynomial_sd"):
        draw_field(field)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eta": 1.5}, "eta is"),
        ({"ell": -1}, "ell must be positive"),
        ({"polynomial_sd": 0}, "polynomial_sd must"),
        ({"polynomial_sd": 1e-300}, "polynomial_sd"),
        ({"reference": np.ones(7)}, "each of the 8 cells"),
        ({"reference": -np.ones(8)}, "not negative"),
        ({"reference": np.zeros(8)}, "zero on every cell"),
        ({"looseness": np.zeros(8)}, "looseness must"),
        ({"pilot": [0.1], "pilot_counts": np.ones(8)}, "only one"),
        ({"pilot": [[0.1], [0.2]], "dims": ("group", "cell")}, "pilot is for a batch"),
        ({"ell": [1, 2], "dims": "cell"}, "ell is for a batch"),
        ({"dims": "group"}, "grid's 8 cells"),
    ],
)
def test_invalid_arguments_raise_named_errors(options, message):
    with pm.Model(coords={"group": range(3)}), pytest.raises(ValueError, match=message):
        pf.DensityField("field", pf.Grid((0, 1), 8), **{"eta": 2, "ell": 1, **options})
