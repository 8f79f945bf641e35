"""pf.sample on users' models with no pilot, against known truth."""

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import pmfield as pf

OPTIONS = {"random_seed": 0, "progressbar": False}


def sample_and_check(model, **true_values):
    """Assert convergence for ℓ and the named variables, and that the draws cover their values."""
    tree, names = pf.sample(model, **OPTIONS), ["ell", *true_values]
    assert min(az.ess(tree.posterior[name].values) for name in names) > 1000
    assert tree.sample_stats.attrs["max_r_hat"] <= 1.01
    assert tree.sample_stats["diverging"].mean() <= 0.005
    for name, value in true_values.items():
        assert abs(tree.posterior[name].mean() - value) < 3 * tree.posterior[name].std()
    return tree


def assert_quantiles_covered(posterior, probabilities, expected, max_sd):
    draws = posterior.draws_of(lambda distribution: distribution.ppf(probabilities), 200)
    assert (abs(draws.mean(axis=0) - expected) < 3 * draws.std(axis=0)).all()
    assert draws.std(axis=0).max() < max_sd


def create_field(grid):
    return pf.DensityField("field", grid, eta=2, ell=pm.LogNormal("ell", 0, 1.5))


def test_sample_recovers_regression_with_bimodal_residuals():
    rng, grid = np.random.default_rng(1), pf.Grid((-5, 5), 50)
    x = rng.normal(size=400)
    y = 2 * x + rng.choice([-1.5, 1.5], x.size) + rng.normal(0, 0.5, x.size)
    with pm.Model() as model:
        field, slope = create_field(grid), pm.Normal("slope", 0, 5, initval=-3)
        pf.DensityPoints("y", grid, field, loc=slope * x, observed=y)
    tree = sample_and_check(model, slope=2)
    least_squares_sd = np.hypot(1.5, 0.5) / np.sqrt(x.size)
    assert tree.posterior["slope"].std() < least_squares_sd / 2
    assert_quantiles_covered(pf.extract_posterior(tree, field), [0.25, 0.75], [-1.5, 1.5], 0.1)
    assert set(tree.posterior.data_vars) == {"ell", "field", "slope"}
    np.testing.assert_array_equal(tree.observed_data["y"], y)
    assert model.rvs_to_initial_values[slope] == -3


def test_sample_recovers_skewed_random_effects():
    rng, grid, truth = np.random.default_rng(1), pf.Grid((-4, 10), 56), stats.gamma(2, loc=-2)
    effects = truth.ppf((np.arange(150) + 0.5) / 150)  # Stratified, to represent the population.
    y = effects[:, None] + rng.normal(0, 0.7, (150, 5))
    with pm.Model() as model:
        field = create_field(grid)
        effect = pf.DensityPoints("effect", grid, field, shape=150)
        pm.Normal("y", effect[:, None], pm.HalfNormal("sigma", 2), observed=y)
    posterior = pf.extract_posterior(sample_and_check(model, sigma=0.7), field)
    assert_quantiles_covered(posterior, [0.1, 0.5, 0.9], truth.ppf([0.1, 0.5, 0.9]), 0.4)
    assert (posterior.draws_of(lambda each: each.mean() - each.median(), 200) > 0).mean() > 0.95


def test_sample_recovers_censored_lifetimes():
    rng, grid, truth = np.random.default_rng(1), pf.Grid((-6, 3), 45), stats.gumbel_l(scale=0.7)
    x, limit = rng.normal(size=400), np.log(rng.uniform(0.3, 4, 400))
    y = np.minimum(0.6 * x + truth.rvs(400, rng), limit)
    with pm.Model() as model:
        field = create_field(grid)
        base = pf.DensityPoints.dist(grid, field, loc=pm.Normal("slope", 0, 2) * x)
        pm.Censored("y", base, lower=None, upper=limit, observed=y)
    posterior = pf.extract_posterior(sample_and_check(model, slope=0.6), field)
    assert_quantiles_covered(posterior, [0.2, 0.5, 0.8], truth.ppf([0.2, 0.5, 0.8]), 0.12)


def test_sample_recovers_peak_on_unknown_background():
    rng, grid, truth = (
        np.random.default_rng(1),
        pf.Grid((0, 10), 100),
        stats.truncnorm(-0.5, 2, 2, 4),
    )
    x = np.where(rng.random(5000) < 0.08, rng.normal(4, 0.2, 5000), truth.rvs(5000, rng))
    with pm.Model() as model:
        field = pf.DensityField("field", grid, eta=2, ell=pm.LogNormal("ell", np.log(3), 1))
        fraction, position = pm.Beta("fraction", 1, 1), pm.Uniform("position", 0, 10)
        peak = pm.logp(pm.Normal.dist(position, 0.2), grid.centers)
        mixture = pt.logaddexp(pt.log(fraction) + peak, pt.log1p(-fraction) + field)
        pf.DensityCounts("counts", grid, mixture, observed=np.histogram(x, grid.edges)[0])
    tree = sample_and_check(model, fraction=0.08, position=4)
    assert tree.posterior["position"].std() < 0.05
    assert_quantiles_covered(pf.extract_posterior(tree, field), [0.5], truth.ppf([0.5]), 0.1)


def test_sample_is_exact_for_batch_and_warns_about_single_chain():
    grid, counts = pf.Grid((0, 1), 2), np.array([[30, 2], [0, 0]])
    with pm.Model() as model:
        field = pf.DensityField("field", grid, eta=1, ell=[0.1, 2])
        pm.Potential("likelihood", (counts * field).sum())
    with pytest.warns(pf.SamplingWarning, match="two chains"):
        tree = pf.sample(model, draws=4000, chains=1, **OPTIONS)
    # On two cells the posterior of the log-ratio is one-dimensional, with prior variance 1 / 2ℓ.
    log_ratio = np.linspace(-12, 12, 4001)
    for row, ell in enumerate([0.1, 2]):
        log_masses = -np.logaddexp(0, [log_ratio, -log_ratio])
        cdf = np.exp(counts[row] @ log_masses - ell * log_ratio**2).cumsum()
        draws = np.diff(tree.posterior["field"].values[0, ::4, row]).ravel()
        assert stats.kstest(np.interp(draws, log_ratio, cdf / cdf[-1]), "uniform").pvalue > 1e-3


def test_sample_rejects_unsupported_models():
    with pm.Model() as model:
        pm.Normal("x")
        with pytest.raises(ValueError, match="no DensityField"):
            pf.sample(model)
        create_field(pf.Grid((0, 1), 8))
        with pytest.raises(ValueError, match="only to a fit"):
            pf.sample(model, ell=1)
        pm.Bernoulli("switch", 0.5)
        with pytest.raises(ValueError, match=r"discrete free variables \['switch'\]"):
            pf.sample(model)
