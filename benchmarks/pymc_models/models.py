"""Seven models, each written once for any prior on the log-density.

A builder takes ``create_prior(grid, median_ell, log_ell_sd, group_count)`` and a generator, adds
its variables to the current model, and returns the true values of the parameters of interest.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

import pmfield as pf

__all__ = ["MODELS", "create_field", "create_hsgp"]

BASIS_SIZE = 24
BOUNDARY_FACTOR = 1.5


def create_ell(median_ell, log_ell_sd, group_count):
    if group_count is None:
        return pm.LogNormal("ell", np.log(median_ell), log_ell_sd)
    typical = pm.Normal("typical", np.log(median_ell), log_ell_sd)
    return pm.LogNormal("ell", typical, 0.5, shape=group_count)


def create_field(grid, median_ell, log_ell_sd=1.5, group_count=None):
    ell = create_ell(median_ell, log_ell_sd, group_count)
    return pf.DensityField("field", grid, eta=2, ell=ell)


def create_hsgp(grid, median_ell, log_ell_sd=1.5, group_count=None):
    """A Matérn 3/2 process, which is as smooth as eta=2, with PyMC's default parameterization."""
    # A stationary process also needs an amplitude. It ignores log_ell_sd, since its length scale
    # must stay in the range that the basis resolves.
    ell = create_ell(3 * median_ell, 0.5, group_count)
    amplitude = pm.LogNormal("amplitude", np.log(2), 0.7)
    rows = []
    for index, length in enumerate([ell] if group_count is None else ell):
        covariance = amplitude**2 * pm.gp.cov.Matern32(1, ls=length)
        process = pm.gp.HSGP(m=[BASIS_SIZE], c=BOUNDARY_FACTOR, cov_func=covariance)
        rows.append(process.prior(f"process_{index}", X=grid.centers[:, None]))
    log_spans = np.log(grid.spans)
    process = rows[0] if group_count is None else pt.stack(rows)
    return pt.special.log_softmax(process + log_spans, axis=-1) - log_spans


def build_regression(create_prior, rng):
    x = rng.normal(size=400)
    y = 2 * x + rng.choice([-1.5, 1.5], x.size) + rng.normal(0, 0.5, x.size)
    grid = pf.Grid((-5, 5), 50)
    field, slope = create_prior(grid, 1), pm.Normal("slope", 0, 5)
    pf.DensityPoints("y", grid, field, loc=slope * x, observed=y)
    return {"slope": 2}


def build_random_effects(create_prior, rng):
    effects = rng.gamma(2, 1, 150) - 2
    x = rng.normal(size=(effects.size, 5))
    y = effects[:, None] + 0.5 * x + rng.normal(0, 0.7, x.shape)
    grid = pf.Grid((-4, 8), 48)
    field = create_prior(grid, 1.2)
    effect = pf.DensityPoints("effect", grid, field, shape=effects.size)
    slope, sigma = pm.Normal("slope", 0, 5), pm.HalfNormal("sigma", 2)
    pm.Normal("y", effect[:, None] + slope * x, sigma, observed=y)
    masses = pt.exp(field) * grid.widths
    pm.Deterministic("mean_effect", masses @ grid.centers)
    return {"slope": 0.5, "sigma": 0.7, "mean_effect": 0}


def build_lifetimes(create_prior, rng):
    x = rng.normal(size=400)
    log_lifetime = 0.6 * x + np.log(rng.weibull(1.5, x.size))
    log_limit = np.log(rng.uniform(0.3, 4, x.size))
    grid = pf.Grid((-6, 3), 45)
    field, slope = create_prior(grid, 0.9), pm.Normal("slope", 0, 2)
    base = pf.DensityPoints.dist(grid, field, loc=slope * x)
    pm.Censored(
        "y", base, upper=log_limit, lower=None, observed=np.minimum(log_lifetime, log_limit)
    )
    return {"slope": 0.6}


def build_peak(create_prior, rng):
    x = np.append(rng.normal(4, 0.2, 400), stats.truncnorm(-0.5, 2, 2, 4).rvs(4600, rng))
    grid = pf.Grid((0, 10), 100)
    background, fraction = create_prior(grid, 3, 1), pm.Beta("fraction", 1, 1)
    # A wide prior on the position would measure which chains find the main mode, and not speed.
    peak = pm.logp(pm.Normal.dist(pm.Normal("position", 4, 0.2), 0.2), grid.centers)
    mixture = pt.logaddexp(pt.log(fraction) + peak, pt.log1p(-fraction) + background)
    pf.DensityCounts("counts", grid, mixture, observed=np.histogram(x, grid.edges)[0])
    return {"fraction": 0.08, "position": 4}


def build_waiting_times(create_prior, rng):
    grid = pf.Grid((34.5, 104.5), 70)
    field = create_prior(grid, 7)
    pf.DensityPoints("x", grid, field, observed=pm.Data("data", pf.datasets.load("waiting")))
    pm.Deterministic("mean", pt.exp(field) * grid.widths @ grid.centers)
    return {"mean": np.nan}


def build_two_groups(create_prior, rng):
    x = pm.Data("data", np.append(rng.beta(2, 5, 400), rng.beta(3, 4, 600)))
    grid = pf.Grid((0, 1), 64)
    field = create_prior(grid, 0.1, 1.5, 2)
    pf.DensityPoints("x", grid, field, np.repeat([0, 1], [400, 600]), observed=x)
    pm.Deterministic("distance", abs(pt.exp(field[0]) - pt.exp(field[1])) @ grid.widths / 2)
    return {"distance": 0.33}


def build_deconvolution(create_prior, rng):
    y = rng.choice([-1.2, 1.2], 3000) + rng.normal(0, 0.6, 3000) + rng.normal(0, 0.7, 3000)
    grid, observed_grid = pf.Grid((-4, 4), 40), pf.Grid((-7, 7), 56)
    response = np.diff(stats.norm.cdf(observed_grid.edges[:, None], grid.centers, 0.7), axis=0)
    density, counts = pt.exp(create_prior(grid, 1)), np.histogram(y, observed_grid.edges)[0]
    pf.DensityCounts("counts", observed_grid, pt.log(response @ density), observed=counts)
    pm.Deterministic("central_mass", density * grid.widths @ (abs(grid.centers) < 0.4))
    return {"central_mass": 0.0874}


MODELS = {
    "regression": build_regression,
    "random_effects": build_random_effects,
    "lifetimes": build_lifetimes,
    "peak": build_peak,
    "waiting_times": build_waiting_times,
    "two_groups": build_two_groups,
    "deconvolution": build_deconvolution,
}
