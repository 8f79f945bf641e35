from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import pmfield as pf
from pmfield.api import validating
from pmfield.saddle.terms import OCCAM_METHODS
from pmfield.validation.analytic import estimate_scales
from pmfield.validation.formatting import format_estimate, format_number
from tests.cases import draw_multimodal_counts, fit_unit_interval

MARKUP_NAME = r"_<b>$ \oops $"


def compute_dense_occam(saddle):
    """For η = 1 with free ends, pdet(DᵀD) is the number of cells."""
    size, total = saddle.grid.size, saddle.expected_counts.sum()
    log_pdet = (size - 1) * np.log(saddle.ell * size) + np.log(size)
    return (np.linalg.slogdet(saddle.compute_hessian())[1] - log_pdet + np.log(size / total)) / 2


@pytest.fixture(scope="module")
def fit():
    return fit_unit_interval(draw_multimodal_counts(32, 300), 1)


@pytest.fixture(scope="module")
def report(fit):
    approximations = {
        "dense": compute_dense_occam,
        "shifted": lambda saddle: saddle.occam + 3,
        MARKUP_NAME: lambda saddle: 0,
    }
    return pf.validate(fit, approximations=approximations, random_seed=0)


def test_validate_judges_each_approximation(report):
    assert report.approximations_ok == {"dense": True, "shifted": False, MARKUP_NAME: False}
    assert (report.saddle_ok, report.fit_ok) == (True, True)
    np.testing.assert_allclose(report.occam["dense"], report.occam["laplace"])
    best = report.summary.loc["ell_star"]
    np.testing.assert_allclose(best[["dense", "shifted"]], report.fit.ell_star, rtol=1e-3)
    assert best[MARKUP_NAME] == 0
    assert report.summary.loc["occam gap", "shifted"] == pytest.approx(3, abs=0.2)
    assert "shifted: no. It fails on occam gap" in repr(report)


def test_two_loop_ell_star_maximizes_its_evidence(report):
    ells = report.summary.loc["ell_star", "two_loop"] * np.array([0.999, 1, 1.001])
    assert report.fit.log_evidence(ells, method="two_loop").argmax() == 1


def test_two_loop_ell_star_ignores_divergence_at_small_ell():
    fit = fit_unit_interval(np.bincount([20, 23, 27, 28, 30, 33, 34, 41, 45, 60], minlength=96), 1)
    assert fit.log_evidence(1e-6, "two_loop") > fit.log_evidence(fit.ell_star, "two_loop")
    [(rows, _)] = estimate_scales(fit.path, {"two_loop": OCCAM_METHODS["two_loop"]}).values()
    assert rows["ell_star"].value == pytest.approx(fit.ell_star, rel=0.2)


def test_estimate_scales_reaches_plateau_at_finite_ell():
    path = fit_unit_interval(np.full(32, 6), 1).path
    formulas = {"dense": compute_dense_occam, "laplace": OCCAM_METHODS["laplace"]}
    dense, laplace = (each.rows for each in estimate_scales(path, formulas).values())
    assert dense["ell_star"].value == np.inf
    for row, estimate in laplace.items():
        assert dense[row].value == pytest.approx(estimate.value, rel=0.02)


def test_report_keeps_approximations_after_saving(report, tmp_path):
    report.save(tmp_path / "report.nc")
    loaded = pf.load(tmp_path / "report.nc")
    pd.testing.assert_frame_equal(loaded.summary, report.summary)
    assert repr(loaded) == repr(report)
    assert "<b>$" not in loaded._repr_html_()


def test_plot_shows_differences_with_legends_outside_axes(report):
    figure = report.plot()
    figure.canvas.draw()
    for ax in figure.axes:
        assert ax.get_legend().get_window_extent().y0 >= ax.get_window_extent().y1
    curves = {each.get_label().strip(): each[0] for each in figure.axes[1].containers}
    np.testing.assert_allclose(curves["shifted"].get_ydata().astype(float), -3, atol=0.2)
    assert len(figure.axes[1].get_legend().get_texts()) == 7
    plt.close(figure)


@pytest.mark.parametrize(
    ("name", "function", "error"),
    [
        ("mine", lambda saddle: 1 / 0, ValueError),
        ("mine", lambda saddle: np.nan, ValueError),
        *(("mine", lambda saddle, v=v: v, TypeError) for v in (None, "1", True, 1j, np.ones(2))),
        ("mine", 1.0, TypeError),
        *((name, lambda saddle: 1.0, ValueError) for name in ("nuts", "a_mcse", "1/N")),
    ],
)
def test_validate_names_faulty_approximation_before_nuts(fit, name, function, error, monkeypatch):
    monkeypatch.delattr(validating, "sample_models")
    with pytest.raises(error, match=repr(name)):
        pf.validate(fit, approximations={name: function})


def test_validate_gives_nan_two_loop_for_noisy_data():
    x = np.random.default_rng(0).normal(size=200)
    fit = pf.fit(x, noise=0.3, eta=2, grid_size=32)
    report = pf.validate(fit, approximations={"copy": lambda saddle: saddle.occam}, random_seed=0)
    for table in (report.occam, report.summary):
        assert table[["two_loop", "van_vleck_completed"]].isna().all(axis=None)
    assert report.approximations_ok == {"copy": True}
    assert "two loops" not in repr(report)
    plt.close(report.plot())


def test_report_of_format_1_prints_and_plots():
    report = pf.load(Path(__file__).parents[1] / "io" / "format_1" / "report.nc")
    assert format_number(report.summary.loc["ell_star", "laplace"]) in repr(report)
    assert "entropy gap" in report.format_details()
    assert "entropy gap" in report._repr_html_()
    assert report.approximations_ok == {}
    plt.close(report.plot())


def test_format_number_gives_three_significant_digits():
    values = [0.1, 0.99996, -26.94, 12345, 1.234e-7, 0, np.inf, np.nan]
    expected = ["0.100", "1.00", "-26.9", "12,300", "1.23e-07", "0", "∞", ""]
    assert [format_number(value) for value in values] == expected
    assert format_estimate(0.2014, 9e-5) == "0.201 ± 0.001"
    assert format_estimate(1342, 21) == "1,340 ± 30"
