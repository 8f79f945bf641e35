import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import pmfield as pf

NOISE = np.random.default_rng(0).standard_normal(1000)
LABELS = np.repeat(["a", "b"], 500)
X = NOISE + 0.5 * (LABELS == "b")


@pytest.fixture(scope="module")
def fit():
    return pf.fit_groups(X, LABELS)


def test_log_bayes_factor_separates_equal_and_shifted_groups(fit):
    assert pf.fit_groups(NOISE, LABELS).log_bayes_factor < 1
    log_likelihood_ratio = stats.ttest_ind(X[:500], X[500:]).statistic ** 2 / 2
    assert log_likelihood_ratio - 8 < fit.log_bayes_factor < log_likelihood_ratio + 2


def test_estimate_of_a_mean_difference_matches_the_t_test(fit):
    estimate = fit.estimate(lambda d: d["b"].mean() - d["a"].mean(), 300)
    assert estimate.value == pytest.approx(X[500:].mean() - X[:500].mean(), abs=0.03)
    assert estimate.sd == pytest.approx((2 / 500) ** 0.5, rel=0.2)


def test_ratio_band_shows_where_groups_differ(fit):
    lower, upper = fit.compute_ratio_band([-1.5, 2], "b", "a")
    assert upper[0] < 1 < lower[1]


def test_small_group_borrows_the_shared_shape():
    x = np.random.default_rng(1).normal(3 * (-1) ** np.arange(1006), 1)
    fit = pf.fit_groups(x, np.repeat([0, 1, 2], [500, 500, 6]), effective_size=None)
    np.testing.assert_allclose(fit[2].pdf([-3, 3]), stats.norm.pdf(0) / 2, rtol=0.25)


def test_fit_groups_drops_missing_labels(fit):
    other = pf.fit_groups([*X, 0.0, np.nan], [*LABELS, None, "a"])
    assert other.log_bayes_factor == pytest.approx(fit.log_bayes_factor)


@pytest.mark.parametrize("step", [0.2, 1.0])
def test_estimate_of_rounded_groups_matches_the_t_test(step):
    x = step * np.round(X / step)
    estimate = pf.fit_groups(x, LABELS).estimate(lambda d: d["b"].mean() - d["a"].mean(), 200)
    assert estimate.value == pytest.approx(x[500:].mean() - x[:500].mean(), abs=0.04)
    assert estimate.sd == pytest.approx((2 / 500) ** 0.5, rel=0.25)


def test_save_keeps_labels_and_bands(fit, tmp_path):
    fit.save(tmp_path / "groups.nc")
    loaded = pf.load(tmp_path / "groups.nc")
    assert (list(loaded), loaded.log_bayes_factor) == (["a", "b"], fit.log_bayes_factor)
    np.testing.assert_allclose(loaded["b"].band(0.0), fit["b"].band(0.0), rtol=1e-13)
    ax = loaded.plot(prob=None)
    plt.close(ax.figure)
    assert ax.get_legend_handles_labels()[1] == ["a", "b"]


@pytest.mark.parametrize(
    ("x", "groups", "message"),
    [
        (X, ["a"] * 1000, "but has 1"),
        (X, np.arange(1000), "from 2 to 50"),
        (X, LABELS[1:], "x has 1,000 entries, but groups has 999"),
        ([*X, np.nan], [*LABELS, "c"], "'c' has no values"),
    ],
)
def test_fit_groups_names_the_cause_of_invalid_input(x, groups, message):
    with pytest.raises(ValueError, match=message):
        pf.fit_groups(x, groups)
