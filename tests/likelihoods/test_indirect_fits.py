import numpy as np
import pytest
from scipy import stats

import pmfield as pf
from pmfield.data.intervals import read_interval_ends
from pmfield.data.product_limit import estimate_empirical_cdf
from pmfield.data.table import read_sample
from pmfield.estimate import Estimate
from tests.cases import assert_within_errors, sample_posterior
from tests.likelihoods.cases import KINDS, build_case
from tests.quadrature import integrate_posterior

RNG = np.random.default_rng(0)
X, LIMITS = RNG.gamma(3, size=300), RNG.uniform(0, 9, 300)
LOWER, UPPER = np.minimum(X, LIMITS), np.where(X > LIMITS, np.inf, X)
POINTS = np.array([1.0, 2.5, 5.0])


def test_read_interval_ends_reads_private_arrays_of_censored_data():
    data = stats.CensoredData([1.0, 2.0], left=[3.0], right=[4.0], interval=[[5.0, 6.0]])
    expected = [[1, 2, -np.inf, 4, 5], [1, 2, 3, np.inf, 6]]
    np.testing.assert_array_equal(read_interval_ends(data, None), expected)


def test_fit_intervals_with_equal_ends_equals_fit():
    np.testing.assert_array_equal(pf.fit_intervals(X, X).pdf(POINTS), pf.fit(X).pdf(POINTS))


def test_fit_with_zero_noise_equals_fit():
    np.testing.assert_array_equal(pf.fit(X, noise=0).pdf(POINTS), pf.fit(X).pdf(POINTS))


def test_fit_of_censored_data_equals_fit_intervals():
    fit = pf.fit(stats.CensoredData.right_censored(LOWER, X > LIMITS), bounds=(0, None))
    expected = pf.fit_intervals(LOWER, UPPER, bounds=(0, None))
    np.testing.assert_allclose(fit.pdf(POINTS), expected.pdf(POINTS), rtol=1e-6)


def test_fit_intervals_takes_counts_and_weights_as_repeats():
    counts, options = np.tile([1, 3], 150), {"eta": 2, "bounds": (0, 15), "resolution": None}
    ends = np.repeat([LOWER, UPPER], counts, axis=1)
    repeated = pf.fit_intervals(*ends, atoms=None, effective_size=600, **options)
    for argument in ("counts", "weights"):
        fit = pf.fit_intervals(LOWER, UPPER, effective_size=600, **{argument: counts}, **options)
        np.testing.assert_allclose(fit.pdf(POINTS), repeated.pdf(POINTS), rtol=2e-3)
    assert pf.fit_intervals(LOWER, UPPER, weights=counts, **options).sample.total == pytest.approx(
        240
    )


def test_fit_follows_kaplan_meier_on_recurrence_data():
    data = pf.datasets.load("recurrence")
    fit, days = pf.fit(data, bounds=(0, None)), [365, 1096, 1826]
    np.testing.assert_allclose(fit.sf(days), stats.ecdf(data).sf.evaluate(days), atol=0.02)
    assert "56.4% right-censored" in str(fit) and "above 2659, where" in str(fit)


def test_fit_histogram_gives_open_bin_its_mass_and_a_tail():
    fit = pf.fit_histogram([300, 900, 500, 200, 100], [0, 1, 2, 3, 4, np.inf])
    assert fit.sf(4) == pytest.approx(0.05, abs=0.005)
    assert fit.support() == (0, np.inf) and 0 < fit.sf(6) < fit.sf(5) < fit.sf(4) / 1.5


@pytest.mark.parametrize(
    ("lower", "upper", "options", "message"),
    [
        ([1, 4, 5], [2, 3, 6], {}, "1 intervals are reversed"),
        ([1, 2, 3], [2, 3], {}, "lower has 3 entries, but upper has 2"),
        ([1, 2, 3], [2, np.nan, 4], {}, "one end missing"),
        ([5, 5, 5], [np.inf] * 3, {}, "do not identify a density"),
        ([1, 2, 3], [np.inf] * 3, {}, "do not identify a density"),
        ([1, 3, np.inf], [2, 4, np.inf], {}, "1 infinite values"),
        ([1, 3, 8], [2, 4, 9], {"bounds": (0, 5)}, "1 values lie outside bounds"),
        ([1, 3, 5], [2, 4, 6], {"weights": [1, 2]}, "weights"),
        (LOWER, UPPER, {"weights": np.r_[-0.1, np.ones(299)]}, "must not be negative"),
    ],
)
def test_fit_intervals_names_cause_of_invalid_input(lower, upper, options, message):
    with pytest.raises(ValueError, match=message):
        pf.fit_intervals(lower, upper, **options)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 2, 3], {"truncation": (1.5, None)}, "1 points lie outside their own truncation"),
        ([1, 2, 3], {"truncation": (4, 0)}, "3 windows are reversed"),
        ([1, 2, 3], {"truncation": ([0, 0], None)}, "truncation has 2 entries"),
        ([1, 2, 3], {"truncation": 0}, "must be a pair"),
        ([1, 2, 3], {"noise": -1}, "negative"),
        ([1, 2, 3], {"noise": [1, 1]}, "noise has 2 entries"),
        ([1, 2, 3], {"noise": [1, np.nan, 1]}, "noise is missing for 1"),
        ([1, 2, 3], {"noise": stats.poisson(2)}, "continuous"),
        ([1, 2, 3], {"noise": 1, "truncation": (0, None)}, "cannot be combined"),
        (stats.CensoredData([1, 2], right=[3]), {"truncation": ([0, 0, 1], None)}, "the order"),
    ],
)
def test_fit_names_cause_of_invalid_truncation_or_noise(x, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pf.fit(x, **options)


def test_fit_histogram_rejects_single_open_bin():
    with pytest.raises(ValueError, match="all in one open bin"):
        pf.fit_histogram([0, 5], [0, 1, np.inf])


def test_estimate_empirical_cdf_matches_scipy_for_both_directions():
    expected = stats.ecdf(stats.CensoredData.right_censored(LOWER, X > LIMITS))
    x, cdf, name = estimate_empirical_cdf(read_sample(LOWER, UPPER))
    assert name == "Kaplan–Meier"
    np.testing.assert_allclose(cdf, expected.cdf.evaluate(x), atol=1e-12)
    x, cdf, name = estimate_empirical_cdf(read_sample(-UPPER, -LOWER))
    assert name == "Turnbull"
    np.testing.assert_allclose(cdf, expected.sf.evaluate(-x - 1e-9), atol=1e-3)


def test_estimate_empirical_cdf_counts_only_entered_points_at_risk():
    sample = read_sample([2, 3, 4, 5], truncation=([0, 0, 2.5, 3.5], None))
    np.testing.assert_allclose(estimate_empirical_cdf(sample)[1], [0.5, 0.75, 0.875, 1])


@pytest.mark.parametrize("kind", KINDS)
def test_log_likelihood_matches_dense_rows(kind):
    fit, dense = build_case(kind, 4, ell=0.3)
    terms = np.log(np.exp(fit.draws.log_density) / 4 @ dense.matrix.T) * dense.row_counts
    expected = terms.reshape(*terms.shape[:2], -1, fit.sample.values.size).sum(axis=2)
    actual = fit.to_arviz(log_likelihood=True)["log_likelihood/x"].values
    # An exact point also has a constant for its position within the cell.
    constants = (actual - expected).reshape(-1, actual.shape[-1])
    assert np.ptp(constants, axis=0).max() < 1e-3
    if kind == "interval" or kind.endswith("noise"):
        assert abs(constants).max() < 1e-3
    leave_one_out = -np.log(np.exp(-actual).mean(axis=(0, 1)))
    np.testing.assert_allclose(fit.loo().elpd_i, leave_one_out, atol=0.02)


@pytest.mark.parametrize("kind", ["right", "truncation", "laplace_noise"])
def test_save_keeps_indirect_fit(kind, tmp_path):
    fit = build_case(kind, 4, ell=0.3)[0]
    fit.save(tmp_path / "fit.nc", draws=False)
    loaded = pf.load(tmp_path / "fit.nc")
    assert str(loaded) == str(fit) and loaded.log_evidence(0.2) == fit.log_evidence(0.2)
    np.testing.assert_allclose(loaded.band(0.4, kind="sf"), fit.band(0.4, kind="sf"), rtol=1e-13)


def test_sample_matches_quadrature_on_censored_data():
    fit, dense = build_case("right", 4, ell=0.3)
    densities = np.exp(sample_posterior(fit).draws.log_density)
    for cell, expected in enumerate(integrate_posterior(dense, 0.3)[1]):
        assert_within_errors(Estimate.from_draws(densities[..., cell]), expected)


def test_validate_passes_on_censored_data():
    report = pf.validate(build_case("right", 8)[0], random_seed=0)
    assert report.sampler_ok and report.fit_ok


def test_to_pymc_has_indirect_likelihood():
    fit, dense = build_case("truncation", 4, ell=0.3)
    model, masses = fit.to_pymc(), np.array([0.1, 0.4, 0.3, 0.2])
    actual = model["likelihood"].eval({model["log_density"]: np.log(4 * masses)})
    assert actual == pytest.approx(np.log(dense.matrix @ masses) @ dense.row_counts)
