"""Realistic inputs, from the call to the fitted distribution."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pmfield as pf

KOLMOGOROV = 1.95  # √N times the empirical cdf's error exceeds this once in a thousand samples.


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def compute_squared_hellinger(fit, law):
    """The squared Hellinger distance, by quadrature over the law's quantiles."""
    x = law.ppf((np.arange(20_000) + 0.5) / 20_000)
    return 1 - np.sqrt(fit.pdf(x) / law.pdf(x)).mean()


def compute_total_variation(fit, lower, upper):
    """The density's total variation over its peak: 2 for one mode, far more if it oscillates."""
    density = fit.pdf(np.linspace(lower, upper, 8000))
    return abs(np.diff(density)).sum() / density.max()


def assert_same_pdf(a, b, x):
    np.testing.assert_allclose(a.pdf(x), b.pdf(x), rtol=1e-6)


@pytest.mark.parametrize("eta", ["auto", 1, 3])
def test_fit_is_smooth_for_rounded_values(rng, eta):
    binomial = pf.fit(rng.binomial(20, 0.5, 10_000), eta=eta)
    gamma = pf.fit(rng.gamma(3, 2, 500).round(), eta=eta)
    assert binomial.sample.resolution == gamma.sample.resolution == 1
    assert (
        max(compute_total_variation(binomial, 0, 20), compute_total_variation(gamma, 0, 25)) < 2.3
    )
    k = np.arange(21)
    assert abs(binomial.cdf(k + 0.5) - stats.binom.cdf(k, 20, 0.5)).max() < KOLMOGOROV / 100


def test_fit_resolution_overrides_detected_rounding(rng):
    x = rng.binomial(20, 0.5, 10_000)
    fit = pf.fit(x, eta=1, resolution=None, coordinate="linear")
    assert compute_total_variation(fit, 0, 20) > 6
    assert pf.fit(x, resolution=2).grid.widths.min() == pytest.approx(2)


@pytest.mark.parametrize("name", ["eruptions", "waiting"])
@pytest.mark.parametrize("eta", [1, 2, 4])
@pytest.mark.parametrize("grid_size", [100, 4096])
def test_fit_does_not_oscillate_on_old_faithful(rng, name, eta, grid_size):
    x = pf.datasets.load(name)
    bounds, step = ((1, 6), 5 / 60) if name == "eruptions" else ((30, 110), 1)
    unrounded = x + step * rng.uniform(-0.5, 0.5, x.size)
    fit, reference = (
        pf.fit(a, eta=eta, bounds=bounds, grid_size=grid_size) for a in [x, unrounded]
    )
    assert fit.ell_star > reference.ell_star / 2
    assert compute_total_variation(fit, *bounds) < 1.5 * compute_total_variation(reference, *bounds)


@pytest.mark.parametrize("size", [1000, 100_000])
@pytest.mark.parametrize(
    "record",
    [
        lambda x, coarse: np.where(coarse, 5 * np.rint(x / 5), np.rint(x)),
        lambda x, coarse: np.where(coarse, 5 * np.rint(x / 5), x),
        lambda x, _: np.where(x < 30, x.round(1), 5 * np.rint(x / 5)),
        lambda x, _: np.where(x < 30, x.round(1), 4 * np.rint(x / 4)),
        lambda x, _: np.where(x > 50, x, 4 * np.rint(x / 4)),
        lambda x, _: np.rint(3 * np.sqrt(x)) ** 2 / 9,
    ],
    ids=[
        "favoured",
        "partly rounded",
        "two precisions",
        "off the lattice",
        "then exact",
        "transformed",
    ],
)
def test_fit_does_not_oscillate_on_irregular_rounding(rng, record, size):
    law = stats.gamma(9, scale=5)
    fit = pf.fit(record(law.rvs(size, random_state=rng), rng.random(size) < 0.5))
    assert compute_total_variation(fit, 0, 120) < 3
    assert compute_squared_hellinger(fit, law) < 0.005


@pytest.mark.parametrize("larger", [[2, 3, 4], [1.3, 2.9, 7.1], [50, 51, 400]])
def test_fit_detects_atom_in_small_sample(larger):
    fit = pf.fit([1] * 10 + larger)
    assert fit.cdf(1) - fit.cdf(1 - 1e-9) == pytest.approx(10 / 13)
    assert fit.cdf(1 - 1e-9) < 1 / 13
    assert fit.cdf(larger[-1]) > 12 / 13


@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_fit_detects_atom_in_zero_inflated_sample(rng, bounds):
    x = np.append(np.zeros(1800), rng.exponential(size=200))
    fit = pf.fit(x, bounds=bounds)
    at = np.array([-1e-9, 0, 0.5, 1, 3])
    assert abs(fit.cdf(at) - stats.ecdf(x).cdf.evaluate(at)).max() < 0.1 * KOLMOGOROV / 200**0.5
    mesh = np.linspace(-5, 40, 20_000)
    assert np.trapezoid(fit.pdf(mesh), mesh) == pytest.approx(0.1, rel=0.01)
    assert not pf.fit(x, bounds=bounds, atoms=None).sample.atoms.size


@pytest.mark.parametrize("outliers", [[1e6], [-1e12], [-1e4, 1e9]])
def test_fit_resolves_bulk_with_outliers(rng, outliers):
    fit = pf.fit(np.append(rng.normal(size=2000), outliers))
    assert compute_squared_hellinger(fit, stats.norm) < 0.003
    assert np.isfinite(fit.logpdf(outliers)).all()


@pytest.mark.parametrize(
    ("law", "bounds"),
    [(stats.cauchy, None), (stats.lognorm(3), None), (stats.lognorm(3), (0, None))],
)
def test_fit_recovers_heavy_tails(rng, law, bounds):
    x = law.rvs(size=2000, random_state=rng)
    fit = pf.fit(x, bounds=bounds)
    assert stats.kstest(x, fit.cdf).statistic < KOLMOGOROV / np.sqrt(x.size)
    assert compute_squared_hellinger(fit, law) < 0.01
    assert np.isfinite(fit.logpdf(x)).all()


@pytest.mark.parametrize("bounds", [(0, None), (0, 1e6)])
def test_fit_resolves_bulk_with_distant_bound(rng, bounds):
    law = stats.norm(5000, 1)
    assert (
        compute_squared_hellinger(pf.fit(law.rvs(2000, random_state=rng), bounds=bounds), law)
        < 0.003
    )


@pytest.mark.parametrize(("shift", "scale"), [(0, 1e-12), (0, 1e12), (1e9, 1)])
@pytest.mark.parametrize("decimals", [1, 15])
def test_fit_is_invariant_to_units(rng, shift, scale, decimals):
    x = np.append(rng.gamma(3, size=500).round(decimals), np.zeros(100))
    plain, moved = pf.fit(x), pf.fit(shift + scale * x)
    at = np.linspace(0.2, 10, 50)
    np.testing.assert_allclose(scale * moved.pdf(shift + scale * at), plain.pdf(at), rtol=1e-3)


def test_fit_is_insensitive_to_grid_size(rng):
    x = np.append(rng.normal(-2, 1, 200), rng.normal(2, 1, 100))
    fine, *others = (pf.fit(x, eta=2, grid_size=size) for size in [16_384, 1024, 256])
    sd = np.diff(fine.path.posterior.ppf(stats.norm.cdf([-1, 1])))[0] / 2
    for fit in others:
        assert abs(np.log(fit.ell_star / fine.ell_star)) < 0.2 * sd
        np.testing.assert_allclose(fit.pdf(x), fine.pdf(x), rtol=0.02)


@pytest.mark.parametrize(("law", "bounds"), [(stats.uniform, (0, 1)), (stats.norm, None)])
def test_fit_recovers_exact_uniform_and_gaussian_quantiles(law, bounds):
    fit = pf.fit(law.ppf((np.arange(1000) + 0.5) / 1000), bounds=bounds)
    assert compute_squared_hellinger(fit, law) < 5e-4
    assert "ℓ*" in repr(fit)


def test_fit_has_no_boundary_bias_or_mass_outside_bounds(rng):
    fit = pf.fit(rng.exponential(size=2000), bounds=(0, None))
    assert (fit.pdf(-1e-9), fit.cdf(0)) == (0, 0)
    assert fit.pdf(0) == pytest.approx(1, abs=0.2)


def test_fit_keeps_points_on_bounds(rng):
    fit = pf.fit(np.append(rng.beta(0.5, 0.5, 1000), [0, 1]), bounds=(0, 1))
    assert fit.model.total == 1002
    assert fit.cdf([0, 1]).tolist() == [0, 1]
    assert (fit.pdf([0, 1]) > fit.pdf([0.05, 0.95])).all()


def test_fit_has_tails_on_open_sides(rng):
    fit = pf.fit(rng.normal(size=500))
    for side in [-1, 1]:
        log_density = fit.logpdf(side * np.array([3, 5, 10, 30, 100]))
        assert np.isfinite(log_density).all()
        assert (np.diff(log_density) < 0).all()
    mesh = np.linspace(-60, 60, 50_000)
    assert np.trapezoid(fit.pdf(mesh), mesh) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("eta", ["auto", 0.8])
def test_fit_wraps_angles(rng, eta):
    x = np.append(np.degrees(rng.vonmises(0, 2, 300)), [360, -10, 725])
    fit, wrapped = (pf.fit(a, eta=eta, bounds=(0, 360), periodic=True) for a in [x, x % 360])
    assert_same_pdf(fit, wrapped, x)
    np.testing.assert_allclose(fit.pdf([360, -10, 725]), fit.pdf([0, 350, 5]))


def test_fit_drops_missing_entries(rng):
    x = rng.normal(size=100)
    fit = pf.fit(pd.Series([*x, None, pd.NA], dtype="Float64", name="depth"))
    assert_same_pdf(fit, pf.fit(x), x)
    assert (fit.sample.missing, fit.sample.name) == (2, "depth")


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([-1, -2, 1, 2], {"bounds": (0, None)}, "2 values outside bounds.*Widen"),
        ([1, 2, 9], {"bounds": (0, 5), "counts": [1, 1, 7]}, "7 values outside"),
        ([1, 2, np.inf], {}, "1 infinite value.*isfinite"),
        ([1, np.inf, -np.inf], {"bounds": (0, 5), "periodic": True}, "2 infinite values"),
        ([], {}, "no values: it is empty"),
        ([np.nan, None], {}, "no values.*missing"),
        ([3], {}, "only one value"),
        (3, {}, "only one value"),
        ([1, 2], {"weights": [1, 0]}, "only one value"),
        ([2e9 + 0.1] * 50, {}, "All values of x are equal"),
        ([0, 360], {"bounds": (0, 360), "periodic": True}, "All values of x are equal"),
        ([0, 1, 1e308], {}, "range must lie between"),
    ],
)
def test_fit_names_cause_for_unusable_data(x, options, message):
    with pytest.raises(ValueError, match=message):
        pf.fit(x, **options)


@pytest.mark.parametrize("x", [[0, 1], [0, 0, 1], [0, 1] * 20])
@pytest.mark.parametrize("bounds", [None, (0, 1)])
def test_fit_is_wide_for_two_distinct_values(x, bounds):
    low, high = pf.fit(x, bounds=bounds).ppf([0.05, 0.95])
    assert 0.7 < high - low < 20


@pytest.mark.parametrize("counts", [[20, 20], [2500, 2500], [900, 900, 900], [100, 300, 300, 100]])
def test_fit_is_symmetric_for_symmetric_counts(counts):
    fit = pf.fit(np.arange(len(counts)), counts=counts, stiffness="uniform", atoms=None)
    x = np.linspace(-0.45, 0.45, 7)
    assert fit.pdf(x).min() > 0
    np.testing.assert_allclose(fit.pdf(x), fit.pdf(len(counts) - 1 - x), rtol=1e-5)


def test_fit_detects_no_heaping_around_atom():
    sample = pf.fit([-2, -1, -0.0, 1, 2], counts=[150, 300, 2100, 300, 150]).sample
    assert (str(sample.atoms), sample.recording.heap_steps.size) == ("[0.]", 0)
    assert sample.atom_counts == pytest.approx(2100 - 300)


def test_fit_normalizes_weights_and_drops_zero_weights(rng):
    x, weights = rng.normal(size=300), rng.integers(0, 5, 300)
    fit = pf.fit(np.append(x, 1e9), weights=np.append(weights, 0))
    assert_same_pdf(fit, pf.fit(x[weights > 0], weights=1000 * weights[weights > 0]), x)
    assert_same_pdf(pf.fit(x, weights=np.full(300, 0.3)), pf.fit(x), x)


def test_fit_applies_weights_with_wide_dynamic_range(rng):
    x = rng.uniform(-8, 8, 5000)
    assert compute_squared_hellinger(pf.fit(x, weights=stats.norm.pdf(x)), stats.norm) < 0.003


@pytest.mark.parametrize("most", [4, 1000])
@pytest.mark.parametrize("decimals", [1, 15])
def test_fit_treats_counts_as_repeats(rng, most, decimals):
    x, counts = rng.normal(size=200).round(decimals), rng.integers(0, most, 200)
    assert_same_pdf(pf.fit(x, counts=counts), pf.fit(np.repeat(x, counts)), x)


def test_fit_methods_preserve_query_shape(rng):
    fit = pf.fit(rng.normal(size=200))
    q = np.array([[0.9, 0.001], [np.nan, 0.4]])
    np.testing.assert_allclose(fit.cdf(fit.ppf(q)), q)
    assert np.isnan(fit.pdf(q)).tolist() == [[False, False], [True, False]]
    assert np.isnan(fit.pdf(np.ma.masked_less([0, 1], 0.5))).tolist() == [True, False]
    assert np.shape(fit.pdf(0.5)) == np.shape(fit.cdf(1e3)) == np.shape(fit.ppf(0.5)) == ()
