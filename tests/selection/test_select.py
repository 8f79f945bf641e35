import json

import numpy as np
import pytest
from scipy import stats

import pmfield as pf
from pmfield.grids.warp import Warp


def draw_sample(law, size=2000):
    return law.rvs(size, random_state=np.random.default_rng(size))


@pytest.mark.parametrize(
    ("law", "bounds", "kind"),
    [
        (stats.norm(), None, "linear"),
        (stats.expon(), (0, None), "linear"),
        (stats.uniform(), (0, 1), "linear"),
        (stats.cauchy(), None, "arcsinh"),
        (stats.cauchy(1e6), (0, None), "arcsinh"),
        (stats.lognorm(3), None, "arcsinh"),
        (stats.lognorm(3), (0, None), "log"),
        (stats.weibull_max(0.4), (None, 0), "log"),
        (stats.arcsine(), (0, 1), "logit"),
    ],
)
def test_fit_selects_coordinate_for_distribution(law, bounds, kind):
    fit = pf.fit(draw_sample(law), bounds=bounds)
    assert fit.grid.warp.kind == kind
    x = law.ppf((np.arange(20_000) + 0.5) / 20_000)
    # K parameters cost K / 8N, so this is the error of a fit with some 30 of them.
    assert np.mean((np.sqrt(fit.pdf(x) / law.pdf(x)) - 1) ** 2) / 2 < 30 / (8 * 2000)


def test_fit_selects_low_eta_for_rough_target():
    x = draw_sample(pf.theory.draw_target(1, 0.2, random_seed=0), 20_000)
    assert pf.fit(x, bounds=(0, 1), periodic=True).eta == 1


def test_candidates_are_serializable_and_sorted_by_score():
    fit = pf.fit(draw_sample(stats.t(2)))
    best, *rest = fit.candidates
    assert best[:5] == (fit.eta, str(fit.grid.warp), fit.model.polynomial_sd, 0, fit.weights[0])
    assert [c.score for c in rest] == sorted((c.score for c in rest), reverse=True)
    assert rest[0].score < 0
    assert {c.eta for c in fit.candidates} >= {2, 3, 4}
    assert json.loads(json.dumps(fit.candidates, allow_nan=False))[0][:5] == list(best[:5])
    assert str(best).startswith("η = 3 in arcsinh about")


@pytest.mark.parametrize(
    "option", [{"bounds": (-200, 200)}, {"ell": 1.0}, {"ell_prior": stats.lognorm(1)}]
)
def test_fit_skips_selection_for_explicit_eta(option):
    fit = pf.fit(draw_sample(stats.t(2), 300), eta=2, **option)
    model = fit.model
    assert (model.grid.warp, model.looseness, model.polynomial_sd) == (Warp(), None, None)
    assert fit.candidates == ()


def test_fit_options_override_selection():
    x = np.append(draw_sample(stats.norm()), draw_sample(stats.norm(1, 0.05), 500))
    assert pf.fit(x).model.looseness is not None
    assert pf.fit(x, stiffness="uniform").model.looseness is None
    assert pf.fit(x, eta=2).model.looseness is None
    assert pf.fit(x, eta=2, ell=0.5, stiffness="varying").model.looseness is not None
    assert pf.fit(x, eta=4).eta == 4
    assert pf.fit(x, grid_size=77).grid.size == 77
    assert pf.fit(x, polynomial_sd=2).model.polynomial_sd == 2
    assert pf.fit(x, coordinate=Warp("arcsinh", 3, 1)).grid.warp == Warp("arcsinh", 3, 1)
    for kind in ("linear", "arcsinh", "log", "logit"):
        assert pf.fit(x, bounds=(-6, 6), coordinate=kind).grid.warp.kind == kind


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coordinate": "log"}, "needs a bound"),
        ({"coordinate": "logit", "bounds": (0, None)}, "needs both bounds"),
        ({"stiffness": True}, "stiffness is True"),
        ({"stiffness": "varying", "eta": 1.5, "bounds": (0, 1), "periodic": True}, "needs eta"),
    ],
)
def test_fit_names_remedy_for_incompatible_options(options, message):
    with pytest.raises(ValueError, match=message):
        pf.fit(draw_sample(stats.uniform(), 50), **options)


@pytest.mark.parametrize(("shift", "scale"), [(0, 1e-12), (0, 1e12), (1e3, 1)])
@pytest.mark.parametrize(
    "law", [stats.cauchy(), stats.lognorm(2), stats.expon(), stats.arcsine()], ids="CLEA"
)
def test_fit_selection_is_invariant_to_units(law, shift, scale):
    x, bounds = draw_sample(law, 500), np.array(law.support())
    fit, moved = pf.fit(x, bounds=bounds), pf.fit(x * scale + shift, bounds=bounds * scale + shift)
    np.testing.assert_allclose(moved.pdf(x * scale + shift) * scale, fit.pdf(x), rtol=1e-4)


def test_fit_has_no_spike_at_minimum_of_small_sample():
    for seed in range(20):
        x = np.random.default_rng(seed).exponential(size=30)
        assert pf.fit(x).pdf(x.min()) < 3


@pytest.mark.parametrize("x", [[1.3, 2.7], [1.3, 2.7, 2.9], [1.3, 1.3, 2.7, 2.9]])
def test_fit_is_wide_for_few_points(x):
    low, high = pf.fit(x).ppf([0.05, 0.95])
    assert 1 < high - low < 14
