"""A batch of fields with a pooled ℓ, under nutpie."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pmfield as pf

GRID = pf.Grid((0, 1), 32)
TRUTHS = [stats.beta(2, 5), stats.beta(3, 4)]
GROUP = np.repeat([0, 1], [800, 1200])


@pytest.fixture(scope="module")
def sampled():
    rng = np.random.default_rng(0)
    x = np.where(GROUP == 0, *(truth.rvs(GROUP.size, rng) for truth in TRUTHS))
    with pm.Model(coords={"group": ["a", "b"]}) as model:
        typical = pm.Normal("typical", np.log(0.1), 1.5)
        ell = pm.LogNormal("ell", typical, 0.5, dims="group")
        field = pf.DensityField("field", GRID, eta=2, ell=ell, dims=("group", "cell"))
        pf.DensityPoints("x", GRID, field, GROUP, observed=x)
        tree = pm.sample(500, chains=2, cores=1, random_seed=0, progressbar=False)
    return model, tree


def test_batch_recovers_total_variation_distance(sampled):
    tree = sampled[1]
    masses = np.exp(tree.posterior["field"]) * GRID.widths
    distance = abs(masses.sel(group="a") - masses.sel(group="b")).sum("cell") / 2
    true = abs(np.diff(TRUTHS[0].cdf(GRID.edges) - TRUTHS[1].cdf(GRID.edges))).sum() / 2
    assert abs(distance.mean() - true) < 3 * distance.std() < true / 4
    assert tree.sample_stats["diverging"].sum() <= 10
    assert min(ess.min() for ess in az.ess(tree).values()) > 400


def test_predictive_draws_and_log_likelihood_follow_the_groups(sampled):
    model, tree = sampled
    subset = tree.isel(draw=slice(20), missing_dims="ignore")
    x = tree.observed_data["x"].values
    drawn = pm.sample_posterior_predictive(subset, model, random_seed=0, progressbar=False)
    for k in (0, 1):
        points, replicas = x[k == GROUP], drawn.posterior_predictive["x"].values[..., k == GROUP]
        assert abs(replicas.mean() - points.mean()) < points.std() / points.size**0.5
    python = {"compile_kwargs": {"mode": "FAST_COMPILE"}}
    subset = pm.compute_log_likelihood(subset, model=model, progressbar=False, **python)
    expected = subset.posterior["field"].values[..., GROUP, (x * GRID.size).astype(int)]
    # The likelihood normalizes the field again, which changes the last digit.
    np.testing.assert_allclose(subset.log_likelihood["x"], expected, rtol=0, atol=1e-13)
    prior = pm.sample_prior_predictive(5, model, random_seed=0, **python)
    np.testing.assert_allclose(np.exp(prior.prior["field"].values) @ GRID.widths, 1)
    assert prior.prior_predictive["x"].shape == (1, 5, x.size)
