"""The arguments of fit and fit_histogram."""

import numpy as np
import pytest
from scipy import stats

import pmfield as pf

X = np.random.default_rng(0).beta(2, 5, 300)
CIRCLE = {"bounds": (0, 1), "periodic": True}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eta": 5}, "eta is 5"),
        ({"eta": 1.5}, "periodic=True"),
        ({"eta": "two"}, "eta must"),
        ({"ell": 1}, "ell needs an explicit eta"),
        ({"ell_prior": stats.gamma(2)}, "ell_prior needs an explicit eta"),
        ({"eta": 2, "ell": -1}, "ell must be positive"),
        ({"eta": 2, "ell": 1, "ell_prior": stats.gamma(2)}, "only one"),
        ({"eta": 2, "ell_prior": stats.norm()}, "ell_prior must"),
        ({"bounds": (1, 0)}, "bounds must"),
        ({"bounds": 1}, "bounds must"),
        ({"periodic": True}, "needs both bounds"),
        ({"periodic": 360}, "periodic must"),
        ({"grid_size": 10**9}, "grid_size.*limit of 65,536"),
        ({"grid_size": 100.5}, "grid_size must be an integer"),
        ({"coordinate": "sqrt"}, "coordinate is 'sqrt'"),
        ({"coordinate": "log", **CIRCLE}, "cannot be warped"),
        ({"polynomial_sd": 1, **CIRCLE}, "no free polynomials"),
        ({"resolution": -1}, "resolution must"),
        ({"resolution": 50, "bounds": (0, 1)}, "smaller resolution"),
        ({"atoms": [np.nan]}, "atoms must"),
        ({"atoms": X[1:]}, "atoms leave fewer"),
        ({"weights": [1, 2]}, "weights has 2 entries, but x has 300"),
        ({"weights": -X}, "negative, and their sum is only -15 standard"),
        ({"weights": 0 * X}, "weights are all zero"),
        ({"weights": np.append(X[1:], np.nan)}, "1 missing or infinite value"),
        ({"counts": -np.ones(300)}, "300 negative values"),
        ({"effective_size": 0}, "effective_size must be positive"),
        ({"counts": X}, "whole numbers.*weights"),
    ],
)
def test_fit_names_invalid_argument(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pf.fit(X, **options)


def test_fit_rejects_periodic_eta_above_limit():
    with pytest.raises(ValueError, match=r"^eta is 1000\b"):
        pf.fit(X, eta=1000, **CIRCLE)


@pytest.mark.parametrize(
    ("counts", "edges", "message"),
    [
        ([0, 1, 2], [5, 5], "one longer"),
        ([5, 5], [0, 2, 1], "strictly increasing"),
        ([5, 5], [0, 1, np.nan], "strictly increasing"),
        ([5, -1], [0, 1, 2], "1 negative value"),
        ([0, 0], [0, 1, 2], "all zero"),
        ([0, 1], [0, 1, 2], "at least two points"),
        ([9], [0, 1], "2 to 65,536"),
        (*np.histogram(X, density=True), "density=False"),
    ],
)
def test_fit_histogram_names_invalid_argument(counts, edges, message):
    with pytest.raises(ValueError, match=message):
        pf.fit_histogram(counts, edges)


@pytest.mark.parametrize(("eta", "periodic"), [(1, False), (3, False), (2, True), (1.5, True)])
def test_fit_histogram_matches_fit_of_points(eta, periodic):
    binned = pf.fit_histogram(*np.histogram(X, 64, (0, 1)), eta=eta, periodic=periodic)
    direct = pf.fit(X, eta=eta, bounds=(0, 1), grid_size=64, periodic=periodic)
    assert binned.model.is_equal(direct.model)


@pytest.mark.parametrize("eta", ["auto", 2])
def test_fit_histogram_recovers_density_from_unequal_bins(eta):
    law = stats.gamma(3)
    edges = np.append(0, np.geomspace(0.3, 25, 20))
    counts, _ = np.histogram(law.rvs(20_000, random_state=0), edges)
    fit = pf.fit_histogram(counts, edges, eta=eta)
    np.testing.assert_array_equal(fit.grid.edges, edges)
    x = np.linspace(0, 25, 500)
    assert abs(fit.cdf(x) - law.cdf(x)).max() < 1.95 / np.sqrt(20_000)


def test_fit_accepts_any_eta_with_polynomial_sd():
    options = {"eta": 3, "bounds": (0, 1), "grid_size": 32}
    with pytest.raises(ValueError, match="improper"):
        pf.fit([0, 1], **options)
    assert pf.fit([0, 1], polynomial_sd=1, **options).cdf(0.5) == pytest.approx(0.5)
