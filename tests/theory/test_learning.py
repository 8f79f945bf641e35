import joblib
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import pmfield as pf
from pmfield import theory
from pmfield.theory.learner import Learner

MATCHED = {"target_eta": 1, "target_ell": 0.2}


def run_sweep(**settings):
    return theory.learning_curve(**MATCHED | {"random_seed": 0, "progressbar": False} | settings)


def test_learning_curve_matches_published_exponent():
    law = theory.fit_power_law(
        run_sweep(ell=0.2, sizes=[1e2, 1e3, 1e4, 1e5], repeats=24, modes=1000).kl
    )
    assert law.exponent == pytest.approx(-0.493, abs=0.04)


@pytest.mark.parametrize(("eta", "size"), [(1, 1e5), (1.5, 1e5), (2, 1e8), (3, 1e11)])
def test_learning_curve_matches_law_for_matched_priors(eta, size):
    curve = run_sweep(target_eta=eta, target_ell=0.4, eta=eta, ell=0.4, sizes=[size], repeats=24)
    law = theory.matched_kl(size, eta=eta, ell=0.4) * curve.shape_factor - 0.5 / size
    ratios = (curve.kl / law).values.ravel()
    assert ratios.mean() == pytest.approx(1, abs=4 * stats.sem(ratios))
    np.testing.assert_allclose(curve.parameters[0], 2 * size * law, rtol=0.03)
    # Between close densities, KL is four squared Hellinger distances.
    np.testing.assert_allclose(4 * curve.hellinger**2, curve.kl, rtol=0.02)


def test_learning_curve_recovers_target_ell():
    logs = np.log(run_sweep(sizes=[1e5], repeats=12).ell_star.values.ravel())
    assert logs.mean() == pytest.approx(np.log(0.2), abs=4 * np.sqrt(8 / (1e5 / 0.2) ** 0.5 / 12))


def test_learning_curve_saturates_unless_eta_is_selected():
    smooth = {"target_eta": 3, "target_ell": 0.1, "sizes": [1e3, 1e6], "repeats": 8}
    first, chosen = run_sweep(**smooth), run_sweep(eta=[1, 3], **smooth)
    scale, error = theory.fit_power_law(first.ell_star, "median"), theory.fit_power_law(first.kl)
    assert scale.exponent == pytest.approx(1 / 3, abs=4 * scale.exponent_error)
    assert error.exponent == pytest.approx(-2 / 3, abs=4 * error.exponent_error)
    assert (chosen.eta[-1] == 3).all() and chosen.kl[-1].mean() < first.kl[-1].mean() / 3


def test_learning_curve_is_insensitive_to_grid_size():
    few, many = (
        run_sweep(ell=0.2, sizes=[30], repeats=3, grid_size=size).kl for size in (256, 8192)
    )
    np.testing.assert_allclose(many, few, rtol=0.02)


@pytest.mark.parametrize("etas", [(1,), ()])
def test_learner_matches_public_fit(etas):
    target = theory.draw_target(1, 0.2, modes=100, random_seed=0)
    counts = np.random.default_rng(0).multinomial(2000, target.masses)
    outcome = Learner(etas, None, 512, False).learn(target, counts.astype(float), 0, None)
    options = {"bounds": (0, 1), "periodic": True, "grid_size": 512, "eta": 1 if etas else "auto"}
    fit = pf.fit(np.repeat(target.grid.centers, counts), **options)
    assert outcome.ell_star == pytest.approx(fit.ell_star, rel=1e-3)
    if etas:
        fit = pf.fit(np.repeat(target.grid.centers, counts), ell=fit.ell_star, **options)
    assert outcome.kl == pytest.approx(theory.kl_divergence(target, fit), rel=2e-3)


def test_learning_curve_estimators_agree():
    saddle, nuts = (
        run_sweep(sizes=[2000], repeats=1, estimator=name) for name in ("saddle", "nuts")
    )
    assert nuts.reliable.all() and nuts.kl != saddle.kl
    # Both are well inside what the data can tell: log ℓ to ±0.28, and Λ to about 20%.
    np.testing.assert_allclose([nuts.ell_star, nuts.kl], [saddle.ell_star, saddle.kl], rtol=0.05)


def test_learning_curve_depends_only_on_seed():
    whole = run_sweep(sizes=[50, 200], repeats=3)
    with joblib.parallel_config("threading", n_jobs=2):
        xr.testing.assert_identical(run_sweep(sizes=[50, 200], repeats=3), whole)
    xr.testing.assert_identical(
        run_sweep(sizes=[200], repeats=2), whole.isel(size=[1], repeat=[0, 1])
    )
    assert (run_sweep(sizes=[50, 200], repeats=3, random_seed=1).kl != whole.kl).all()


def test_learning_curve_warns_on_coarse_grid():
    with pytest.warns(UserWarning, match="bends the curve"):
        run_sweep(ell=0.2, sizes=[1e10], repeats=1)


def test_theory_plots_show_measurements_and_predictions():
    curve = run_sweep(target_ell=5, sizes=[3, 100, 1000], repeats=4)
    assert np.isinf(curve.ell_star).any()
    _, (left, middle, right) = plt.subplots(1, 3)
    law, points = theory.plot_learning_curve(curve, left).lines[:2]
    np.testing.assert_allclose(np.array(points.get_ydata(), float), curve.kl.mean("repeat"))
    assert law.get_ydata()[-1] == pytest.approx(
        theory.predicted_kl(1e3, target_eta=1, target_ell=5)
    )
    np.testing.assert_allclose(theory.plot_ell_star(curve, middle).lines[0].get_ydata(), 5, 1e-3)
    density = theory.draw_target(1, 0.2).plot(right).lines[0].get_ydata()
    assert density.mean() == pytest.approx(1)
    plt.close()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sizes": []}, "sizes"),
        ({"sizes": [10, 10]}, "distinct"),
        ({"sizes": [1e13]}, "limit"),
        ({"repeats": 0}, "repeats"),
        ({"target_eta": 0.5}, "target_eta"),
        ({"eta": 0.5}, "above 1/2"),
        ({"eta": [1, 2], "ell": 0.1}, "single eta"),
        ({"grid_size": 1000}, "power of two"),
        ({"eta": 1.5, "grid_size": 4096}, "2,048"),
        ({"estimator": "mean"}, "estimator"),
    ],
)
def test_learning_curve_rejects_invalid_arguments(settings, message):
    with pytest.raises(ValueError, match=message):
        run_sweep(**{"sizes": [10], "repeats": 1} | settings)


def test_learning_curve_runs_on_multiprocessing_backend():
    settings = {"ell": 0.2, "sizes": [100], "repeats": 2}
    with joblib.parallel_config("multiprocessing", n_jobs=2):
        actual = run_sweep(**settings)
    # Two processes may round a sum differently.
    xr.testing.assert_allclose(actual, run_sweep(**settings), rtol=1e-12, atol=0)
