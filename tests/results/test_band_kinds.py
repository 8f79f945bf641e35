import numpy as np
import pytest

import pmfield as pf

POINTS = np.array([0.7, 2.0, 4.5, 8.0, 25.0])


@pytest.fixture(scope="module", params=["exact", "atom", "censored"])
def fit(request):
    rng = np.random.default_rng(0)
    x, limits = rng.gamma(3, size=200), rng.uniform(2, 14, 200)
    options = {"eta": 2, "bounds": (0, None), "grid_size": 64}
    if request.param == "censored":
        return pf.fit_intervals(np.minimum(x, limits), np.where(x > limits, np.inf, x), **options)
    return pf.fit(np.append(x, [1.0] * 50) if request.param == "atom" else x, **options)


@pytest.mark.parametrize("kind", ["pdf", "cdf", "sf", "hazard"])
def test_band_holds_its_fraction_of_draws(fit, kind):
    values = fit.draws_of(lambda draw: getattr(draw, kind)(POINTS), 1000)
    lower, upper = fit.band(POINTS, 0.8, kind=kind)
    # 0.04 is 4 standard errors. Draws of the cdf that round to 1 tie with the edge.
    for is_outside, is_on_edge in (
        (values < lower, values == lower),
        (values > upper, values == upper),
    ):
        assert (is_outside.mean(axis=0) < 0.14).all()
        assert ((is_outside | is_on_edge).mean(axis=0) > 0.06).all()


def test_band_interpolates_many_points(fit):
    x = np.linspace(0.1, 9, 2000)
    expected = fit.band(x[::97], kind="sf")
    np.testing.assert_allclose(np.array(fit.band(x, kind="sf"))[:, ::97], expected, atol=1e-3)


def test_band_rejects_unknown_kind(fit):
    with pytest.raises(ValueError, match="'pdf', 'cdf', 'sf', 'hazard'"):
        fit.band(1.0, kind="survival")


def test_estimate_of_vector_equals_estimates_of_elements(fit):
    vector = fit.estimate(lambda draw: draw.sf([1.5, 4.0]), 100)
    scalar = fit.estimate(lambda draw: draw.sf(4.0), 100)
    for field in ("value", "sd", "mcse"):
        assert getattr(vector, field)[1] == pytest.approx(getattr(scalar, field))
