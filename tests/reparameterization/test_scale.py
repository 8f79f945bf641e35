import numpy as np
import pytest
from scipy import stats

import pmfield as pf
from pmfield.reparameterization.scale import pack_scale_parameters, unwhiten_scale

PRIORS = [
    stats.lognorm(1.5, scale=0.3),
    stats.loguniform(0.01, 9),
    stats.gamma(2, scale=0.1),
    stats.invgamma(2, scale=0.1),
]


@pytest.mark.parametrize("prior", PRIORS, ids=lambda prior: prior.dist.name)
def test_unwhiten_scale_matches_scipy_and_finite_differences(prior):
    x = np.random.default_rng(0).beta(2, 4, 20)
    fit = pf.fit(x, eta=2, bounds=(0, 2), ell_prior=prior, grid_size=20)
    packed, step = pack_scale_parameters(fit.path), 1e-6
    for s in np.linspace(-4.5, 4.5, 19):
        below, at, above = (np.array(unwhiten_scale(packed, s + h)) for h in (-step, 0, step))
        log_scale, slope, log_density, _ = at
        ell = 2 * np.exp(log_scale)
        assert log_density == pytest.approx(prior.logpdf(ell) + np.log(ell * slope))
        np.testing.assert_allclose(at[1::2], (above - below)[::2] / (2 * step), 1e-5, 1e-7)
