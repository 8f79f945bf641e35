"""Chains, time series and sorted columns."""

import numpy as np
import pytest
import xarray as xr
from scipy import signal, stats

import pmfield as pf
from pmfield.data.table import read_sample
from pmfield.observations.analysis import analyze_sample

QUANTILES = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw_metropolis(rng, step, size=5000):
    chain, state = np.empty(size), rng.normal()
    for i, (move, threshold) in enumerate(
        zip(rng.normal(0, step, size), rng.exponential(size=size), strict=True)
    ):
        if (state + move) ** 2 - state**2 < 2 * threshold:
            state += move
        chain[i] = state
    return chain


def draw_autoregressive(rng, rho, shape=(5000,)):
    noise = rng.normal(size=shape)
    noise[..., 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise)


def compute_squared_hellinger(pdf):
    return 1 - np.sqrt(pdf(QUANTILES) / stats.norm.pdf(QUANTILES)).mean()


def test_fit_is_unimodal_for_metropolis_chain(rng):
    assert [pf.fit(draw_metropolis(rng, 2.4)).modes().size for _ in range(5)] == [1] * 5


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_fit_has_less_error_than_getdist_for_metropolis_chain(rng):
    getdist = pytest.importorskip("getdist")
    errors = []
    for x in (draw_metropolis(rng, 2.4) for _ in range(5)):
        peer = getdist.MCSamples(samples=x, names=["x"]).get1DDensity("x").normalize(in_place=True)
        errors.append([compute_squared_hellinger(pdf) for pdf in (pf.fit(x).pdf, peer.Prob)])
    error, peer_error = np.mean(errors, axis=0)
    assert error < peer_error


@pytest.mark.parametrize(
    ("draw_chain", "parameter"), [(draw_metropolis, 0.2), (draw_autoregressive, 0.95)]
)
def test_band_covers_density_of_slow_chain(rng, draw_chain, parameter):
    x = QUANTILES[50::100]
    bands = np.array([pf.fit(draw_chain(rng, parameter)).band(x) for _ in range(20)])
    coverage = np.mean((bands[:, 0] < stats.norm.pdf(x)) & (stats.norm.pdf(x) < bands[:, 1]))
    assert 0.8 < coverage < 0.99


def test_fit_estimates_effective_size_of_data_array(rng):
    draws = xr.DataArray(draw_autoregressive(rng, 0.8, (4, 5000)), dims=("chain", "draw"), name="a")
    fit = pf.fit(draws)
    assert fit.sample.recording.serial_size == pytest.approx(20_000 * 0.2 / 1.8, rel=0.2)
    assert f"effective size {fit.sample.recording.serial_size:,.0f}" in repr(fit)
    np.testing.assert_array_equal(pf.fit(draws.T).masses, fit.masses)


def test_fit_discounts_chains_that_disagree(rng):
    draws = rng.normal(size=(4, 1000)) + np.arange(4)[:, None]
    assert pf.fit(xr.DataArray(draws, dims=("chain", "draw"))).sample.recording.serial_size < 20


def test_fit_keeps_size_of_independent_discrete_draws(rng):
    fit = pf.fit(xr.DataArray(rng.poisson(0.2, (4, 5000)), dims=("chain", "draw")))
    assert fit.sample.atom_counts.sum() == 20_000


@pytest.mark.parametrize("rho", [0, 0.9])
@pytest.mark.parametrize(("effective_size", "expected"), [(None, 5000), (200, 200)])
def test_fit_uses_given_effective_size(rng, rho, effective_size, expected):
    fit = pf.fit(draw_autoregressive(rng, rho), effective_size=effective_size)
    assert fit.model.total == pytest.approx(expected)
    means = fit.draws_of(lambda density: density.mean(), 300)
    assert means.std() == pytest.approx(expected**-0.5, rel=0.2)


def test_loo_refuses_dependent_points(rng):
    with pytest.raises(ValueError, match="serially dependent"):
        pf.fit(draw_autoregressive(rng, 0.9)).loo()


@pytest.mark.parametrize("decimals", [0, 1, 15])
@pytest.mark.parametrize("group_count", [3, 40, 500])
@pytest.mark.parametrize("order", ["value", "descending", "group", "group and value"])
def test_fit_of_sorted_column_equals_shuffled(rng, order, group_count, decimals):
    groups = rng.integers(group_count, size=3000)
    x = rng.normal(rng.normal(0, 2, group_count)[groups], 2).round(decimals)
    keys = {"value": [x], "descending": [-x], "group": [groups], "group and value": [x, groups]}
    expected = pf.fit(x, eta=3)
    np.testing.assert_array_equal(pf.fit(x[np.lexsort(keys[order])], eta=3).masses, expected.masses)


@pytest.mark.parametrize("order", ["C", "F"], ids=["by unit", "by year"])
def test_fit_counts_units_of_slowly_growing_panel(rng, order):
    panel = rng.normal(size=(100, 1)) + rng.uniform(0, 0.004, (100, 12)).cumsum(axis=1)
    fit = pf.fit(panel.ravel(order))
    assert fit.modes().size == 1
    assert fit.sample.total == pytest.approx(100, rel=0.4)


def test_analyze_sample_finds_no_dependence_in_nearly_sorted_column(rng):
    x = np.sort(rng.normal(size=1000))
    x[::100] = rng.normal(size=10)
    assert analyze_sample(read_sample(x))[1].total == 1000


def test_fit_keeps_mass_within_range_of_series_with_long_runs_at_minimum(rng):
    x = np.exp(1.2 * draw_autoregressive(rng, 0.95, (2000,))).round(1)
    assert pf.fit(x, atoms=None).cdf(-0.05) < 0.03


@pytest.mark.parametrize("size", [20, 100, 1000])
def test_analyze_sample_rarely_finds_dependence_in_independent_values(rng, size):
    recordings = [analyze_sample(read_sample(x))[1] for x in rng.normal(size=(500, size))]
    assert sum(recording.total != size for recording in recordings) <= 1
