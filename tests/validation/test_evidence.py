import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import pmfield as pf
from pmfield.validation import evidence
from pmfield.validation.bridge import estimate_by_bridge_sampling
from tests.cases import assert_within_errors, fit_unit_interval, sample_posterior
from tests.quadrature import integrate_posterior
from tests.reference import DenseModel


def draw_beta_counts(total, size):
    return np.histogram(np.random.default_rng(total).beta(2, 5, total), size, (0, 1))[0]


@pytest.mark.parametrize("ell", [0.02, 0.5, 1e4, np.inf])
def test_exact_log_evidence_matches_quadrature(ell):
    counts = [9, 3, 6]
    expected, _ = integrate_posterior(DenseModel(counts, 1, False), ell)
    assert pf.exact_log_evidence(fit_unit_interval(counts, 1), ell) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize(
    ("eta", "periodic"), [(2, False), (3, False), (1, True), (2, True), (3, True), (1.5, True)]
)
def test_mcmc_evidence_matches_quadrature(eta, periodic):
    counts = [3, 9, 2, 6]
    expected, _ = integrate_posterior(DenseModel(counts, eta, periodic), 0.1)
    estimate = pf.mcmc_log_evidence(fit_unit_interval(counts, eta, periodic), 0.1, random_seed=0)
    assert_within_errors(estimate, expected)


@pytest.mark.parametrize(("total", "ell"), [(10, 0.2), (10, 0.001), (100, 0.02), (10_000, 0.02)])
def test_mcmc_evidence_matches_the_transfer_operator(total, ell):
    fit = fit_unit_interval(draw_beta_counts(total, 256), 1)
    estimate = pf.mcmc_log_evidence(fit, ell, random_seed=0)
    assert estimate.mcse <= 0.05
    assert_within_errors(estimate, pf.exact_log_evidence(fit, ell))


@pytest.mark.parametrize("total", [10, 10_000])
def test_validate_matches_exact_evidence_and_ell_posterior(total):
    fit = fit_unit_interval(draw_beta_counts(total, 64), 1)
    report = pf.validate(fit, random_seed=0)
    drawn = report.posterior.draws.log_scale
    t = np.linspace(drawn.min() - 1, drawn.max() + 2, 50)
    exact = np.array([pf.exact_log_evidence(fit, ell) for ell in np.exp(t)])
    weights = softmax(exact + stats.norm(np.log(0.1), 2.5).logpdf(t))
    for power in (1, 2):
        assert_within_errors(pf.Estimate.from_draws(drawn**power), weights @ t**power)
    for ell, row in report.occam.iloc[5:-5:4].iterrows():
        assert abs(row["log_evidence"] - pf.exact_log_evidence(fit, ell)) < 4 * row["nuts_mcse"]


def test_coarse_nodes_do_not_bias_the_evidence_curve(monkeypatch):
    monkeypatch.setattr(evidence, "_NODE_COUNT", 4)
    fit = fit_unit_interval(draw_beta_counts(30, 32), 1)
    for ell, row in pf.validate(fit, random_seed=0).occam.iloc[1:].iterrows():
        assert abs(row["log_evidence"] - pf.exact_log_evidence(fit, ell)) < 4 * row["nuts_mcse"]


def test_tempering_reaches_the_exact_evidence(monkeypatch):
    monkeypatch.setattr(evidence, "_TARGET_ERROR", 0.01)
    fit = fit_unit_interval(draw_beta_counts(10, 32), 1)
    estimate = pf.mcmc_log_evidence(fit, 0.001, random_seed=0)
    assert estimate.mcse <= 0.01
    assert_within_errors(estimate, pf.exact_log_evidence(fit, 0.001))


def test_mean_density_equals_evidence_ratio():
    counts, ell = draw_beta_counts(20, 32), 0.1
    fit = fit_unit_interval(counts, 1)
    density = np.exp(sample_posterior(fit, ell=ell).draws.log_density)
    for cell in (0, 6, 15, 31):
        one_more = fit_unit_interval(counts + (np.arange(32) == cell), 1)
        ratio = np.exp(pf.exact_log_evidence(one_more, ell) - pf.exact_log_evidence(fit, ell))
        assert_within_errors(pf.Estimate.from_draws(density[..., cell]), ratio)


def test_bridge_error_matches_empirical_sd():
    """N(0, 1) × exp(3x) integrates to exp(4.5); each temperature has an autocorrelated chain."""
    rng, repeats, scores = np.random.default_rng(0), 200, []
    for _ in range(repeats):
        noise = rng.normal(size=(3, 2, 403))
        chains = sum(noise[..., lag : 400 + lag] for lag in range(4)) / 2
        log_weights = {
            beta: 3 * (3 * beta + x) for beta, x in zip((0, 0.5, 1), chains, strict=True)
        }
        estimate = estimate_by_bridge_sampling(log_weights)
        scores.append((estimate.value - 4.5) / estimate.mcse)
    assert abs(np.mean(scores)) < 4 / np.sqrt(repeats)
    assert abs(np.std(scores) - 1) < 4 / np.sqrt(2 * repeats)


def test_exact_log_evidence_rejects_other_eta():
    with pytest.raises(ValueError, match="mcmc_log_evidence"):
        pf.exact_log_evidence(fit_unit_interval([3, 9, 2, 6], 2), 0.1)
