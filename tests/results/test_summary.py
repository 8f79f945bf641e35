import numpy as np
import pandas as pd

import pmfield as pf

RNG = np.random.default_rng(0)
X = RNG.gamma(4, size=200)


def get_rows(x, **options):
    return dict(pf.fit(x, **options)._format_rows())


def test_summary_lists_data_properties():
    x = pd.Series([*X.round(1), *[0] * 600, None, None], name="rain (mm)")
    fit = pf.fit(x, eta=2, bounds=(0, None))
    shown, shape = dict(fit._format_rows()), f"{fit.tails[1].shapes.mean():.2f}"
    assert (shown["Data"], shown["N"], shown["Missing"]) == ("rain (mm)", "800", "2, left out")
    assert shown["Ties"] == "rounded to steps of 0.1"
    assert shown["Point mass"].startswith("75% at 0;")
    assert shown["Support"] == "from 0 up, with a tail of Pareto shape " + shape


def test_summary_omits_inapplicable_rows():
    labels = {"Data", "Missing", "Ties", "Point mass", "Dependence", "Observation"}
    assert not labels & get_rows(X).keys()


def test_summary_lists_candidates():
    fit = pf.fit(X)
    shown = get_rows(X)
    assert (shown["η"], shown["Coordinate"]) == (str(fit.eta), str(fit.grid.warp))
    assert str(fit.candidates[1]) in str(fit)


def test_ell_is_shown_with_its_units():
    assert get_rows(X, eta=2, ell=0.5)["ℓ"] == "fixed at 0.5, in the units of x"
    assert "warped" in get_rows(X, eta=1, coordinate="arcsinh")["Posterior of ℓ"]


def test_summary_resolves_range_at_large_offset():
    shown = get_rows(1e9 + X, eta=2, bounds=(1e9, 1e9 + 25), grid_size=50)
    assert shown["Cells"] == "50, from 1000000000 to 1000000025"


def test_weights_show_the_effective_size():
    assert get_rows(X, weights=np.tile([1, 3], 100))["N"] == "200, or 160.0 effective, from weights"
