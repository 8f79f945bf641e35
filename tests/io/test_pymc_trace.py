import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pmfield as pf

X = np.random.default_rng(0).gamma(4, 1, 200)


@pytest.mark.parametrize("options", [{}, {"ell_prior": stats.loguniform(0.1, 20)}, {"ell": 2.0}])
def test_idata_serves_as_trace_of_to_pymc(options):
    fit = pf.fit(X, eta=2, grid_size=12, bounds=(0, 15), stiffness="uniform", **options)
    trace = fit.idata.isel(draw=slice(100), missing_dims="ignore")
    settings = {"progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    with fit.to_pymc() as model:
        assert {rv.name for rv in model.free_RVs} <= set(trace.posterior)
        predictive = pm.sample_posterior_predictive(trace, random_seed=0, **settings)
        terms = pm.compute_log_likelihood(trace, extend_inferencedata=False, **settings)
    log_density = fit.draws.log_density[:, :100]
    masses = np.exp(log_density) * fit.grid.spans
    residuals = (predictive.posterior_predictive["counts"].values - X.size * masses).sum((0, 1))
    sd = np.sqrt((X.size * masses * (1 - masses)).sum((0, 1)))
    assert (abs(residuals) < 4.5 * sd + 1).all()
    total = terms["counts"].values.reshape(4, 100, -1).sum(axis=-1)
    np.testing.assert_allclose(total, log_density @ fit.model.likelihood.counts)
