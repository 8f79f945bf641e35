"""Importance weights and signed weights."""

import numpy as np
import pytest
from scipy import stats

import pmfield as pf


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw_peak_with_background(rng):
    """A peak of sd 0.5 on a uniform background, and a sideband sample that subtracts it."""
    x = np.append(rng.normal(0, 0.5, 2000), rng.uniform(-5, 5, 6000))
    return x, np.repeat([1.0, -1.0], [5000, 3000])


def test_band_covers_tail_quantile_with_importance_weights(rng):
    # The interval of a quantile covers it exactly when the band of the cdf there covers its level.
    quantile = stats.norm.ppf(0.95, loc=1)
    fits = (pf.fit(x, weights=np.exp(x)) for x in rng.normal(size=(30, 2000)))
    lower, upper = np.transpose([fit.band(quantile, kind="cdf") for fit in fits])
    assert np.count_nonzero((lower < 0.95) & (upper > 0.95)) >= stats.binom.ppf(0.01, 30, 0.9)


def test_fit_resolves_tail_with_small_weights(rng):
    for x in rng.normal(3, 1, (8, 10_000)):
        ratio = pf.fit(x, weights=np.exp(-3 * x)).sf(4) / stats.norm.sf(4)
        assert 1 / 1.5 < ratio < 1.5


def test_fit_subtracts_background_with_negative_weights(rng):
    x, weights = draw_peak_with_background(rng)
    fit = pf.fit(x, weights=weights)
    assert fit.std() == pytest.approx(0.5, abs=0.05)
    assert fit.pdf(0) == pytest.approx(stats.norm.pdf(0, scale=0.5), rel=0.1)


def test_fit_ignores_upward_fluctuation_of_distant_background(rng):
    x, weights = draw_peak_with_background(rng)
    excess = np.linspace(3.5, 4.5, 50)  # Two standard errors of the background there.
    fit = pf.fit(np.append(x, excess), weights=np.append(weights, [1] * 50), eta=2)
    assert fit.modes().size == 1
    assert fit.sf(3) == pytest.approx(pf.fit(x, weights=weights, eta=2).sf(3), rel=0.2)


def test_fit_keeps_significant_second_peak_on_background(rng):
    x, weights = draw_peak_with_background(rng)
    fit = pf.fit(np.append(x, rng.normal(3.5, 0.3, 500)), weights=np.append(weights, [1] * 500))
    assert fit.sf(2.5) == pytest.approx(0.2, abs=0.04)


def test_fit_applies_effective_size_to_signed_weights(rng):
    x, weights = draw_peak_with_background(rng)
    full = pf.fit(x, weights=weights)
    quarter = pf.fit(x, weights=weights, effective_size=full.sample.total / 4)
    widths = [np.ptp(fit.band(0, kind="cdf")) for fit in (full, quarter)]
    assert widths[1] / widths[0] == pytest.approx(2, rel=0.25)


def test_fit_refuses_weights_with_insignificant_sum(rng):
    with pytest.raises(ValueError, match=r"only 0\.63 standard errors"):
        pf.fit(rng.normal(size=1000), weights=np.repeat([1, -1], [510, 490]))


@pytest.mark.parametrize("scale", [1e-200, 3, 1e200])
@pytest.mark.parametrize("is_signed", [False, True])
def test_fit_is_invariant_to_scale_of_weights(rng, scale, is_signed):
    x, signs = draw_peak_with_background(rng)
    weights = np.exp(x / 5) * (signs if is_signed else 1)
    points = np.linspace(-1, 1, 9)
    np.testing.assert_allclose(
        pf.fit(x, weights=scale * weights).pdf(points), pf.fit(x, weights=weights).pdf(points), 1e-6
    )
