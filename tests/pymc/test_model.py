import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import optimize, stats

import pmfield as pf
from pmfield.mcmc.nutpie_model import build_compiled_model
from pmfield.reparameterization.builder import build_transform
from pmfield.reparameterization.scale import pack_scale_parameters

PYTHON_MODE = "FAST_COMPILE"
X = np.random.default_rng(0).beta(2, 4, 100)
OPTIONS = {"chains": 2, "cores": 1, "random_seed": 0, "progressbar": False}


@pytest.fixture(scope="module")
def fit():
    prior = stats.lognorm(0.7, scale=0.2)
    options = {"polynomial_sd": 1.0, "stiffness": "uniform", "grid_size": 24}
    return pf.fit(X, eta=2, bounds=(0, 1), ell_prior=prior, **options)


@pytest.fixture(scope="module")
def posterior(fit):
    return pf.sample(fit, draws=2000, **OPTIONS).idata.posterior


def assert_same_posterior(posterior, ell, log_density):
    for actual, expected in [
        (np.log(posterior["ell"]), np.log(ell)),
        (np.log(posterior["density"]), log_density),
    ]:
        for method in ("mean", "sd"):
            pair = [draws.rename("draws") for draws in (actual, expected)]
            a, b = (getattr(d, method.replace("sd", "std"))(("chain", "draw")).values for d in pair)
            error = np.hypot(*(az.mcse(draws, method=method).values for draws in pair))
            assert (abs(a - b) < 4.5 * error).all()
            assert (error < 0.08 * actual.std(("chain", "draw")).values).all()


def test_custom_model_matches_posterior_of_sample(posterior):
    """With no pilot it shares neither the sampler's coordinates nor its code for the prior."""
    grid = pf.Grid((0, 1), 24)
    with pm.Model():
        ell = pm.LogNormal("ell", np.log(0.2), 0.7)
        field = pf.DensityField("field", grid, eta=2, ell=ell, polynomial_sd=1.0, dims="cell")
        pm.Potential("points", np.histogram(X, grid.edges)[0] @ field)
        tree = pm.sample(10_000, **OPTIONS)
    assert_same_posterior(posterior, tree.posterior["ell"], tree.posterior["field"])


def test_to_pymc_matches_posterior_of_sample(fit, posterior):
    tree = pm.sample(1000, model=fit.to_pymc(), **OPTIONS)
    assert_same_posterior(posterior, tree.posterior["ell"], np.log(tree.posterior["density"]))
    np.testing.assert_allclose(np.exp(-tree.posterior["phi"]), tree.posterior["density"])
    np.testing.assert_array_equal(tree.posterior["cell"], posterior["cell"])


@pytest.mark.parametrize(
    "options",
    [
        {"coordinate": "arcsinh", "stiffness": "varying", "weights": 1 + X},
        {"eta": 3, "ell": np.inf},
        {"eta": 1.5, "bounds": (0, 1), "periodic": True, "ell_prior": stats.loguniform(0.01, 9)},
        {"eta": 4, "ell_prior": stats.gamma(2, scale=0.1)},
        {"eta": 1, "ell_prior": stats.invgamma(2, scale=0.1)},
    ],
)
def test_sampler_callback_equals_to_pymc_logp_and_gradient(options):
    fit = pf.fit(X, grid_size=20, **options)
    model, path = fit.to_pymc(), fit.path
    compiled = build_compiled_model(fit.model, build_transform(path), pack_scale_parameters(path))
    *scale_values, z = model.value_vars
    outputs = [model.logp(), model.dlogp([model["log_density"], *model.free_RVs[:-1]])]
    evaluate = pytensor.function([z, *scale_values], outputs, mode=PYTHON_MODE)
    for point in np.random.default_rng(0).normal(0, 1.5, (5, compiled.n_dim)):
        gradient, value = np.empty(point.size), np.empty(1)
        pointers = map(np.ctypeslib.as_ctypes, (point, gradient, value, compiled.user_data))
        assert compiled.compiled_logp_func.ctypes(point.size, *pointers) == 0
        expected_value, expected_gradient = evaluate(point[:20], *map(np.array, point[20:]))
        assert value[0] == pytest.approx(expected_value, rel=1e-10)
        np.testing.assert_allclose(gradient, expected_gradient, rtol=1e-8, atol=1e-8)


def test_to_pymc_mode_equals_saddle_point(fit):
    model = fit.with_ell(0.1).to_pymc()
    [density] = model.replace_rvs_by_values([model["density"]])
    outputs = [-model.logp(jacobian=False), -model.dlogp(jacobian=False), density]
    evaluate = pytensor.function(model.value_vars, outputs, mode=PYTHON_MODE)
    mode = optimize.minimize(lambda z: evaluate(z)[:2], np.zeros(24), jac=True, tol=1e-7).x
    np.testing.assert_allclose(evaluate(mode)[2], fit.saddle(0.1).density, rtol=1e-5)
