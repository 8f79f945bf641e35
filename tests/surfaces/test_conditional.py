import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import integrate, stats

import pmfield as pf

RNG = np.random.default_rng(0)
X, NOISE = RNG.random(1000), RNG.standard_normal(1000)
Y = 2 * X + np.exp(X - 1) * NOISE


@pytest.fixture(scope="module")
def fit():
    return pf.fit_conditional(Y, given=X, basis_size=8)


def test_pdf_cdf_and_ppf_are_consistent(fit):
    y, given = np.linspace(-8, 10, 6001), np.array([[0.1], [0.9]])
    integrals = integrate.cumulative_trapezoid(fit.pdf(y, given=given), y, initial=0)
    np.testing.assert_allclose(fit.cdf(y, given=given), integrals, atol=1e-5)
    q = np.array([1e-9, 0.01, 0.5, 0.9, 1 - 1e-9])
    np.testing.assert_allclose(fit.cdf(fit.ppf(q, given=given), given=given), [q, q], rtol=1e-6)
    np.testing.assert_array_equal(
        fit.ppf([0, 1, 2, np.nan], given=0.5), [-np.inf, np.inf, np.nan, np.nan]
    )
    assert np.isnan(fit.pdf(0, given=np.nan))


def test_ppf_follows_true_quantiles_without_crossing(fit):
    q, given = np.linspace(0.05, 0.95, 19)[:, None], np.linspace(0.1, 0.9, 9)
    curves = fit.ppf(q, given=given)
    assert (np.diff(curves, axis=0) > 0).all()
    np.testing.assert_allclose(curves, stats.norm.ppf(q, 2 * given, np.exp(given - 1)), atol=0.2)


def test_band_of_the_median_has_the_width_of_a_regression(fit):
    lower, upper = fit.band(0.5, given=0.5, kind="ppf")
    design = np.column_stack([np.ones(1000), X - 0.5]) / np.exp(X - 1)[:, None]
    assert (
        0.85 < (upper - lower) / (2 * 1.645 * np.linalg.inv(design.T @ design)[0, 0] ** 0.5) < 1.6
    )


def test_get_conditional_matches_pdf(fit):
    assert fit.get_conditional(0.3).pdf(0.8) == pytest.approx(fit.pdf(0.8, given=0.3), rel=2e-3)


def test_fit_conditional_shrinks_to_independence():
    y = RNG.gumbel(size=1000)
    medians = pf.fit_conditional(y, given=X).ppf(0.5, given=np.linspace(0, 1, 9))
    assert np.ptp(medians) < 0.2  # Ten separate bins would spread over about 0.45.


def test_fit_conditional_finds_a_split():
    y = 3 * X * np.sign(NOISE) + 0.4 * np.random.default_rng(1).standard_normal(1000)
    fit = pf.fit_conditional(y, given=X)
    assert fit.pdf(0, given=0.9) < 0.01 < 0.3 < fit.pdf([-2.7, 2.7], given=0.9).min()
    assert fit.pdf(0, given=0.02) > 0.6


def test_fit_conditional_takes_bounds_and_a_discrete_periodic_covariate():
    hours = np.arange(1200) % 12 * 2.0
    y = np.random.default_rng(1).exponential(np.exp(np.cos(hours * np.pi / 12)))
    fit = pf.fit_conditional(y, given=hours, bounds=(0, None), given_period=(0, 24))
    assert fit.pdf(-0.1, given=3) == fit.cdf(-0.1, given=3) == fit.ppf(0, given=3) == 0
    np.testing.assert_allclose(
        fit.ppf(0.5, given=[0, 12, 24]), np.log(2) * np.exp([1, -1, 1]), rtol=0.25
    )


def test_fit_conditional_takes_the_fewest_rows():
    lower, upper = pf.fit_conditional(Y[:10], given=X[:10]).ppf([0.01, 0.99], given=0.5)
    assert lower < 1 < upper


def test_save_and_plot_keep_the_quantiles(fit, tmp_path):
    fit.save(tmp_path / "conditional.nc")
    ax = pf.load(tmp_path / "conditional.nc").plot(quantiles=[0.5], prob=None)
    plt.close(ax.figure)
    given, medians = ax.lines[0].get_data()
    np.testing.assert_array_equal(medians, fit.ppf(0.5, given=given))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (X[1:], "y has 1,000 entries, but given has 999"),
        (0 * X, "All values of given are equal"),
        (Y, "on a line"),
    ],
)
def test_fit_conditional_names_the_cause_of_invalid_input(given, message):
    with pytest.raises(ValueError, match=message):
        pf.fit_conditional(Y, given=given)


def test_band_covers_a_step_that_the_trend_cannot_follow():
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal(1300), rng.logistic(0, 0.25, 1300)
    y, truth = np.tanh(3 * x) + noise, stats.logistic.pdf(noise, 0, 0.25)[1000:]
    lower, upper = pf.fit_conditional(y[:1000], given=x[:1000]).band(y[1000:], given=x[1000:])
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.6  # Single samples vary by 0.1.
