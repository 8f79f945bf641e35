"""Fields that are observed only through a mixture, or through noise."""

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import pmfield as pf

OPTIONS = {"draws": 500, "chains": 2, "cores": 1, "random_seed": 0, "progressbar": False}


# PyMC's first, untuned leapfrog steps overflow the kinetic energy, and are then rejected.
@pytest.mark.filterwarnings("ignore:overflow encountered in dot:RuntimeWarning")
def test_pymc_nuts_recovers_signal_fraction():
    rng, grid, size = np.random.default_rng(0), pf.Grid((0, 10), 80), 5000
    background = stats.truncnorm(-0.5, 2, 2, 4).rvs(size, rng)
    x = np.where(rng.random(size) < 0.08, rng.normal(4, 0.2, size), background)
    counts, is_sideband = np.histogram(x, grid.edges)[0], abs(grid.centers - 4) > 0.7
    pilot_counts = np.interp(grid.centers, grid.centers[is_sideband], counts[is_sideband])
    with pm.Model():
        ell = pm.LogNormal("ell", np.log(3), 1)
        field = pf.DensityField("field", grid, eta=2, ell=ell, pilot_counts=pilot_counts)
        fraction, location = pm.Beta("fraction", 1, 1), pm.Normal("location", 4.1, 0.2)
        peak = pm.logp(pm.Normal.dist(location, 0.2), grid.centers)
        mixture = pt.logaddexp(pt.log(fraction) + peak, pt.log1p(-fraction) + field)
        pf.DensityCounts("counts", grid, mixture, observed=counts)
        tree = pm.sample(tune=400, nuts_sampler="pymc", compute_convergence_checks=False, **OPTIONS)
    for name, true in [("fraction", 0.08), ("location", 4)]:
        draws = tree.posterior[name]
        assert abs(draws.mean() - true) < 3 * draws.std() < true / 2
    assert az.ess(tree)["fraction"] > 400


def test_deconvolution_recovers_two_modes():
    rng, grid, observed_grid = np.random.default_rng(0), pf.Grid((-4, 4), 40), pf.Grid((-7, 7), 56)
    y = rng.choice([-1.2, 1.2], 3000) + rng.normal(0, 0.6, 3000) + rng.normal(0, 0.7, 3000)
    response = np.diff(stats.norm.cdf(observed_grid.edges[:, None], grid.centers, 0.7), axis=0)
    with pm.Model():
        field = pf.DensityField("field", grid, eta=2, ell=pm.LogNormal("ell", 0, 1.5), pilot=y)
        counts = np.histogram(y, observed_grid.edges)[0]
        pf.DensityCounts("counts", observed_grid, pt.log(response @ pt.exp(field)), observed=counts)
        tree = pm.sample(target_accept=0.9, **OPTIONS)
    masses = np.exp(az.extract(tree, var_names="field").values.T) * grid.widths
    for lower, upper in [(-0.4, 0.4), (0.8, 1.6), (-1.6, -0.8), (2.4, 4)]:
        draws = masses[:, (grid.centers > lower) & (grid.centers < upper)].sum(axis=1)
        true = np.diff(stats.norm([[-1.2], [1.2]], 0.6).cdf([lower, upper])).mean()
        assert abs(draws.mean() - true) < 3 * draws.std()
    # The blurred density, the answer if the noise were ignored, is rejected.
    variances = masses @ grid.centers**2 - (masses @ grid.centers) ** 2
    assert abs(variances.mean() - (1.2**2 + 0.6**2)) < 3 * variances.std() < 0.7**2 / 2
