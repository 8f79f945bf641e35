import dataclasses

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pmfield as pf
from pmfield.__main__ import main
from pmfield.saddle import newton, path
from pmfield.validation.checks import select_worst
from pmfield.validation.densities import Discrepancy
from tests.cases import (
    draw_multimodal_counts,
    fit_sparse_mixture,
    fit_unit_interval,
    sample_posterior,
)


def get_outcomes(report):
    return report.saddle_ok, report.fit_ok, report.sampler_ok


@pytest.fixture(scope="module")
def large_sample_report():
    return pf.validate(fit_unit_interval(draw_multimodal_counts(64, 3000), 2), random_seed=0)


def test_validate_passes_for_large_sample(large_sample_report):
    assert get_outcomes(large_sample_report) == (True, True, True)
    row = large_sample_report.summary.loc["ell_star"]
    assert row["laplace"] == large_sample_report.fit.ell_star
    assert row["nuts"] == pytest.approx(row["laplace"], rel=0.01)
    near = [
        large_sample_report.fit.saddle(row["van_vleck"] * factor) for factor in (0.999, 1, 1.001)
    ]
    assert np.argmin([each.smoothness + each.data_term + each.van_vleck for each in near]) == 1
    assert "ell lower bound" not in large_sample_report.summary.index


def test_summary_lists_density_band_and_entropy_by_method(large_sample_report):
    table, cell = large_sample_report.summary, large_sample_report.fit.masses.argmax()
    rows = [
        f"{row} at x={large_sample_report.fit.grid.centers[cell]:.4g}"
        for row in ("density", "band 5%", "band 95%")
    ]
    for name, result in {
        "laplace": large_sample_report.fit.laplace,
        "fit": large_sample_report.fit,
        "nuts": large_sample_report.posterior,
    }.items():
        band = np.exp(np.quantile(result.draws.log_density[..., cell], [0.05, 0.95]))
        np.testing.assert_allclose(table.loc[rows, name], [64 * result.masses[cell], *band])
        assert table.loc["entropy", name] == result.entropy().value


def test_select_worst_prefers_failing_discrepancy():
    discrepancy = Discrepancy(np.array([0.01, 0.6, 0.4]), np.array([0.001, 0.2, 0.01]))
    assert (select_worst(discrepancy, 0.25).value, select_worst(discrepancy, 0.5).value) == (
        0.4,
        0.6,
    )


def test_validate_fails_fit_with_low_ess(large_sample_report):
    source = large_sample_report.fit
    record = dataclasses.replace(source.record, diagnostics=source.diagnostics._replace(ess=50.0))
    fit = pf.Fit(source.paths, source.sample, record, source.tails, source.draws)
    assert get_outcomes(pf.validate(fit, large_sample_report.posterior, random_seed=0)) == (
        True,
        False,
        True,
    )


def test_validate_gives_nan_ell_star_if_prior_excludes_peak():
    fit = fit_unit_interval(
        draw_multimodal_counts(16, 100), 2, ell_prior=stats.lognorm(0.3, scale=1000)
    )
    report = pf.validate(fit, random_seed=0)
    assert fit.ell_star < 1
    assert np.isnan(report.summary.loc["ell_star", "nuts"])
    assert "cannot locate it" in repr(report)


def test_validate_passes_for_constant_draws():
    report = pf.validate(fit_unit_interval([5, 9, 2, 4], 1, ell=np.inf), random_seed=0)
    assert get_outcomes(report) == (True, True, True)
    plt.close(report.plot())


def test_validate_fails_only_saddle_for_spurious_peaks():
    report = pf.validate(fit_sparse_mixture(), random_seed=0)
    assert get_outcomes(report) == (False, True, True)
    assert "spurious peaks" in " ".join(report.notes)


def test_validate_fails_all_checks_for_unconverged_chains(large_sample_report):
    with pytest.warns(pf.SamplingWarning):
        posterior = sample_posterior(large_sample_report.fit, draws=15, tune=5)
    assert get_outcomes(pf.validate(large_sample_report.fit, posterior, random_seed=0)) == (
        False,
        False,
        False,
    )


def test_validate_detects_wrong_determinant(large_sample_report, monkeypatch):
    def solve_with_wrong_determinant(*arguments):
        solution = newton.solve_saddle(*arguments)
        return solution._replace(occam=1.5 * solution.occam)

    monkeypatch.setattr(path, "solve_saddle", solve_with_wrong_determinant)
    fit = fit_unit_interval(draw_multimodal_counts(64, 3000), 2)
    report = pf.validate(fit, random_seed=0)
    assert get_outcomes(report) == (False, False, True)
    wrong, expected = (each.summary.loc["ell_star"] for each in (report, large_sample_report))
    assert wrong["laplace"] > 1.1 * expected["laplace"]
    assert abs(wrong["nuts"] - expected["nuts"]) < 4 * np.hypot(
        wrong["nuts_mcse"], expected["nuts_mcse"]
    )
    ours, clean = (
        pf.mcmc_log_evidence(each, 0.05, random_seed=1) for each in (fit, large_sample_report.fit)
    )
    assert abs(ours.value - clean.value) < 4 * np.hypot(ours.mcse, clean.mcse)


def test_ell_star_is_independent_of_prior(large_sample_report):
    prior = stats.lognorm(0.3, scale=1.7 * large_sample_report.fit.ell_star)
    table = pf.validate(
        fit_unit_interval(draw_multimodal_counts(64, 3000), 2, ell_prior=prior), random_seed=0
    ).summary
    assert (
        table.loc["ell median", "nuts"]
        > 1.05 * large_sample_report.summary.loc["ell median", "nuts"]
    )
    assert table.loc["ell_star", "nuts"] == pytest.approx(
        large_sample_report.fit.ell_star, rel=0.01
    )


def test_validate_gives_lower_bound_on_plateau():
    fit = fit_unit_interval(np.full(32, 6), 2)
    report = pf.validate(fit, random_seed=0)
    assert report.summary.loc["ell_star", "nuts"] == np.inf
    bound = report.summary.loc["ell lower bound", "nuts"]
    assert fit.log_evidence(np.inf) - fit.log_evidence(bound) == pytest.approx(2, abs=0.1)
    assert "the prior on ℓ decides" in " ".join(report.notes)
    plt.close(report.plot())


def test_notes_explain_only_failures_and_shifts_of_ell_star(large_sample_report):
    assert large_sample_report.notes == ()
    report = pf.validate(fit_unit_interval(draw_multimodal_counts(16, 30_000), 1), random_seed=0)
    assert "too wide" in " ".join(report.notes)
    report = pf.validate(
        fit_unit_interval(draw_multimodal_counts(64, 12), 1, ell=0.02), random_seed=0
    )
    assert not report.saddle_ok
    assert "few points" in " ".join(report.notes)
    plt.close(report.plot())


def test_validate_uses_fixed_ell_of_posterior(large_sample_report):
    report = pf.validate(
        large_sample_report.fit, sample_posterior(large_sample_report.fit, ell=0.1), random_seed=0
    )
    assert report.occam.index.tolist() == [pytest.approx(0.1)]
    assert report.fit_ok


@pytest.mark.parametrize("other", [{"eta": 3}, {"seed": 1}, {"ell_prior": stats.lognorm(1)}])
def test_validate_rejects_posterior_of_another_fit(large_sample_report, other):
    options = {"eta": 2, "seed": 0} | other
    fit = fit_unit_interval(draw_multimodal_counts(64, 3000, options.pop("seed")), **options)
    with pytest.raises(ValueError, match="another fit"):
        pf.validate(fit, large_sample_report.posterior)


def test_report_escapes_data_name():
    name = r"<b>cost</b> in $ \oops $"
    x = pd.Series(np.random.default_rng(0).normal(size=100), name=name)
    report = pf.validate(pf.fit(x, eta=2, grid_size=64), random_seed=0)
    for shown in (report, report.fit, report.posterior):
        assert "&lt;b&gt;cost" in shown._repr_html_()
        assert name in repr(shown)
    figure = report.plot()
    figure.canvas.draw()
    assert figure.axes[0].get_xlabel() == name
    plt.close(figure)


def test_main_prints_report_and_saves_figure(tmp_path, capsys):
    main(["--figure", str(tmp_path / "report.png")])
    plt.close()
    assert "fit_ok: yes" in capsys.readouterr().out
    assert plt.imread(tmp_path / "report.png").shape[1] > 1000
