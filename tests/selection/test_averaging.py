import numpy as np
import pytest
from scipy import stats

import pmfield as pf
from pmfield.mcmc.pooling import allocate_draws, pool_draws
from pmfield.selection.select import compute_weights


@pytest.fixture(scope="module")
def fit():
    return pf.fit(stats.gumbel_r.rvs(size=80, random_state=0))


def test_weights_are_continuous_in_scores():
    scores = -np.random.default_rng(0).exponential(3, 9)
    rows = []
    for moving in np.linspace(-12, 3, 1501):  # It passes every other score, and the cutoff.
        values = np.append(scores, moving)
        order, row = np.argsort(-values), np.zeros(values.size)
        weights = compute_weights(values[order])
        row[order[: weights.size]] = weights
        rows.append(row)
    np.testing.assert_allclose(np.sum(rows, axis=1), 1)
    assert abs(np.diff(rows, axis=0)).max() < 0.01


def test_fit_changes_little_when_point_is_added():
    """One of N points moves the cdf by about 1/N, and a switch of model by far more."""
    x, points = stats.gumbel_r.rvs(size=220, random_state=1), np.linspace(-2, 5, 50)
    sizes = np.arange(100, 220)
    fits = [pf.fit(x[:size]) for size in sizes]
    assert len({str(fit.candidates[0]).split(" about")[0].split(":")[0] for fit in fits}) > 1
    changes = abs(np.diff([fit.cdf(points) for fit in fits], axis=0)).max(axis=1)
    assert (changes * sizes[1:]).max() < 2


def test_estimate_is_weighted_mean_of_models(fit):
    assert len(fit.paths) > 1
    edges = fit.grid.edges[fit.grid.size // 3 : 2 * fit.grid.size // 3]
    cdfs = [
        np.interp(edges, path.model.grid.edges[1:], path.mean_masses.cumsum()) for path in fit.paths
    ]
    np.testing.assert_allclose(fit.cdf(edges), fit.weights @ cdfs, atol=1e-9)


def test_attributes_describe_leading_model(fit):
    leading = fit.leading
    assert (fit.eta, fit.grid, fit.ell_star) == (leading.eta, leading.grid, leading.ell_star)
    assert np.isfinite(fit.idata.posterior["ell"]).all()
    assert f"{fit.weights[0]:.0%}" in str(fit)


def test_specified_model_is_not_averaged():
    assert len(pf.fit(stats.gumbel_r.rvs(size=80, random_state=0), eta=2).paths) == 1


def test_pool_draws_keeps_proportions_in_each_half():
    grid, lengths = pf.Grid((0, 1), 2), allocate_draws(np.array([0.7, 0.2, 0.1]), 200)
    pooled = pool_draws([grid] * 3, [np.full((4, n, 2), i) for i, n in enumerate(lengths)])
    for half in np.split(pooled[0, :, 0].astype(int), 2):
        np.testing.assert_array_equal(np.bincount(half), [70, 20, 10])


def test_validate_checks_average_and_saves_it(fit, tmp_path):
    report = pf.validate(fit, random_seed=0)
    assert report.sampler_ok and report.fit_ok and report.model_ok
    assert report.checks["check"].str.startswith("average").any()
    points = fit.ppf([0.1, 0.5, 0.9])
    np.testing.assert_allclose(report.posterior.band(points), fit.band(points), rtol=0.05)
    report.save(tmp_path / "report.nc")
    loaded = pf.load(tmp_path / "report.nc")
    assert loaded.fit.candidates == fit.candidates
    for name in "fit", "posterior":
        bands = (getattr(each, name).band(points) for each in (loaded, report))
        np.testing.assert_allclose(*bands, rtol=1e-12)
