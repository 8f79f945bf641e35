import pickle

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import signal, stats

import pmfield as pf
from pmfield.observations.pairs import add_interpolated_counts

NORMAL = stats.multivariate_normal([1, -2], [[1, 1.6], [1.6, 4]])
POINTS = NORMAL.rvs(1000, random_state=0)
X, Y = POINTS.T


@pytest.fixture(scope="module")
def joint():
    return pf.fit_joint(X, Y, basis_size=8)


def estimate_kl(fit, points, log_truth):
    return np.mean(log_truth - fit.logpdf(*points))


def test_interpolated_counts_sum_quadratics_exactly():
    positions, counts = np.random.default_rng(0).random((2, 50)), np.zeros((7, 9))
    add_interpolated_counts(positions, np.ones(50), (False, False), False, counts)
    rows, columns = (np.arange(7) + 0.5) / 7, (np.arange(9) + 0.5) / 9
    assert rows**2 @ counts @ columns**2 == pytest.approx((positions**2).prod(axis=0).sum())


def test_pdf_integrates_to_one_and_broadcasts(joint):
    x, y = np.linspace(-7, 9, 200), np.linspace(-18, 14, 201)
    density = joint.pdf(x[:, None], y)
    assert np.trapezoid(np.trapezoid(density, y), x) == pytest.approx(1, abs=1e-4)
    assert np.isnan(joint.pdf(np.nan, 0)) and joint.pdf(np.inf, 0) == 0
    assert np.isfinite(joint.logpdf(1e3, -1e3))
    assert joint.pdf([], []).shape == (0,)


def test_rvs_has_the_moments_of_the_data(joint):
    np.testing.assert_allclose(np.cov(joint.rvs(40_000, 1).T), np.cov(POINTS.T), rtol=0.04)
    assert joint.rvs(random_state=0).shape == (2,)


def test_marginal_and_slice_match_the_gaussian_estimate(joint):
    (mean_x, mean_y), covariance = POINTS.mean(axis=0), np.cov(POINTS.T)
    assert joint.get_marginal("y").std() == pytest.approx(Y.std(), rel=0.01)
    assert joint.get_marginal(0).estimate(lambda d: d.mean(), 200).sd == pytest.approx(
        X.std() / 1000**0.5, rel=0.2
    )
    slope, conditional = covariance[0, 1] / covariance[0, 0], joint.get_conditional(x=2)
    assert conditional.mean() == pytest.approx(mean_y + slope * (2 - mean_x), abs=0.05)
    assert conditional.pdf(0) == pytest.approx(
        joint.pdf(2, 0) / joint.get_marginal(0).pdf(2), rel=1e-3
    )
    lower, upper = conditional.band(0.0)
    assert lower < conditional.pdf(0) < upper


def test_mutual_information_and_entropy_match_closed_forms(joint):
    rho, information = np.corrcoef(X, Y)[0, 1], joint.estimate_mutual_information()
    assert information.value == pytest.approx(-np.log(1 - rho**2) / 2, abs=0.01)
    assert information.sd == pytest.approx(rho / 1000**0.5, rel=0.15)
    assert joint.entropy().value == pytest.approx(
        stats.multivariate_normal(cov=np.cov(POINTS.T)).entropy(), abs=0.01
    )


def test_band_has_the_width_of_the_gaussian_model(joint):
    lower, upper = joint.band(*POINTS.mean(axis=0))
    assert 0.9 < np.log(upper / lower) / (2 * 1.645 / 1000**0.5) < 1.4


@pytest.mark.parametrize("draws", [True, False])
def test_save_keeps_density_and_band(joint, tmp_path, draws):
    joint.save(tmp_path / "joint.nc", draws=draws)
    loaded = pf.load(tmp_path / "joint.nc")
    np.testing.assert_array_equal(loaded.pdf(X, Y), joint.pdf(X, Y))
    np.testing.assert_allclose(loaded.band(1, -2), joint.band(1, -2), rtol=1e-6)
    assert repr(loaded) == repr(pickle.loads(pickle.dumps(joint))) == repr(joint)


def test_fit_joint_follows_a_curved_ridge():
    x, noise = np.random.default_rng(0).standard_normal((2, 3000))
    points, log_truth = (
        np.array([x**2 + 0.1 * noise, x]),
        stats.norm.logpdf([x, noise]).sum(axis=0) + np.log(10),
    )
    assert estimate_kl(pf.fit_joint(*points[:, :1000]), points[:, 1000:], log_truth[1000:]) < 0.02


def test_fit_joint_resolves_distant_clusters():
    noise = np.random.default_rng(0).standard_normal((2, 3000))
    points = noise + np.array([[40], [25]]) * (np.arange(3000) % 2)
    log_truth = stats.norm.logpdf(noise).sum(axis=0) - np.log(2)
    assert estimate_kl(pf.fit_joint(*points[:, :1000]), points[:, 1000:], log_truth[1000:]) < 0.04


def test_fit_joint_respects_periodic_and_bounded_axes():
    rng = np.random.default_rng(0)
    angles, y = rng.vonmises(0, 2, 1500), rng.exponential(size=1500)
    fit = pf.fit_joint(angles, y, bounds=((0, 2 * np.pi), (0, None)), periodic=(True, False))
    assert fit.pdf(-1e-9, 1) == pytest.approx(fit.pdf(1e-9, 1))
    assert fit.pdf(0, -1e-9) == 0
    assert fit.pdf(0, 0.1) == pytest.approx(stats.vonmises.pdf(0, 2) * np.exp(-0.1), rel=0.15)


def test_fit_joint_drops_incomplete_rows(joint):
    fit = pf.fit_joint([*X, None, 1.0], [*Y, 1.0, np.nan], basis_size=8)
    np.testing.assert_array_equal(fit.pdf(X, Y), joint.pdf(X, Y))
    assert "2 rows, left out" in repr(fit)


def test_fit_joint_removes_the_variance_of_rounding():
    points = np.random.default_rng(0).standard_normal((2, 5000))
    fit = pf.fit_joint(*points.round())  # Taken as exact, the sd would be 4% too large.
    assert fit.get_marginal(0).std() == pytest.approx(points[0].std(), rel=0.02)


def test_fit_joint_applies_importance_weights():
    points = 1.5 * np.random.default_rng(0).standard_normal((2, 4000))
    weights = np.exp(
        (stats.norm.logpdf(points, 0.5) - stats.norm.logpdf(points, 0, 1.5)).sum(axis=0)
    )
    fit = pf.fit_joint(*points, weights=weights)
    assert fit.pdf(0.5, 0.5) == pytest.approx(1 / (2 * np.pi), rel=0.08)


def test_fit_joint_discounts_serial_dependence():
    noise = np.random.default_rng(0).standard_normal((2, 4, 1000))
    x, y = (
        xr.DataArray(each, dims=("chain", "draw"))
        for each in signal.lfilter([0.312], [1, -0.95], noise)
    )
    assert pf.fit_joint(x, y).record.pairs.total < 1000


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        (X, Y[:-1], {}, "x has 1,000 entries, but y has 999"),
        (X, np.ones(1000), {}, "All values of y are equal"),
        (X, 2 * X + 1, {}, "lie on a line"),
        (X, X**2, {}, "lie on a curve"),
        (X[:5], Y[:5], {}, "at least 10"),
        (X, (Y > 0) * 1.0, {}, "y has only 2 distinct values"),
        (X, np.maximum(Y, -2), {}, "y has a point mass at -2"),
        (X, Y, {"basis_size": 49}, "limit of 48"),
        (X, Y, {"bounds": (None, (0, None))}, "y has .* outside bounds"),
        (X, Y, {"periodic": True}, "needs both bounds"),
        (X, Y, {"weights": X}, "must not be negative"),
    ],
)
def test_fit_joint_names_the_cause_of_invalid_input(x, y, options, message):
    with pytest.raises(ValueError, match=message):
        pf.fit_joint(x, y, **options)


def test_plot_contour_holds_its_probability(joint):
    ax = joint.plot(probs=[0.9], data=False)
    is_inside = ax.collections[0].get_paths()[0].contains_points(NORMAL.rvs(5000, random_state=1))
    plt.close(ax.figure)
    assert is_inside.mean() == pytest.approx(0.9, abs=0.03)


def test_plot_pairs_labels_columns_and_trace_elements():
    table = pd.DataFrame({"$a": X[:200], "b": Y[:200], "text": "unused"})
    values = xr.DataArray(
        POINTS[:200].reshape(2, 100, 2), {"k": ["p", "q"]}, ("chain", "draw", "k")
    )
    tree = xr.DataTree.from_dict({"posterior": xr.Dataset({"beta": values})})
    for data, labels in [(table, ("$a", "b")), (tree, ("beta[p]", "beta[q]"))]:
        figure = pf.plot_pairs(data)
        plt.close(figure)
        assert (figure.axes[2].get_xlabel(), figure.axes[2].get_ylabel()) == labels
    with pytest.raises(ValueError, match="from 2 to 12 variables"):
        pf.plot_pairs(np.zeros((5, 13)))


def test_plot_pairs_is_the_same_with_workers():
    images = []
    for n_jobs in (1, 2):
        with joblib.parallel_config("threading"):
            figure = pf.plot_pairs(POINTS[:200], n_jobs=n_jobs)
        figure.canvas.draw()
        images.append(np.array(figure.canvas.buffer_rgba()))
        plt.close(figure)
    np.testing.assert_array_equal(*images)
