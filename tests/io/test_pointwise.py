import tracemalloc

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import logsumexp

import pmfield as pf

# ArviZ's own calls to xarray.
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:arviz")

RNG = np.random.default_rng(0)
X = RNG.normal(3, 2, 150)
PLAIN = {"eta": 3, "coordinate": "linear", "stiffness": "uniform"}
CASES = {
    "plain": lambda: pf.fit(X, grid_size=24, **PLAIN),
    "warped": lambda: pf.fit(np.exp(X / 2), grid_size=24, eta=2, coordinate="arcsinh"),
    "rounded": lambda: pf.fit(X.round(), **PLAIN),
    "weights": lambda: pf.fit(X, weights=np.exp(np.sin(40 * X)), grid_size=24, **PLAIN),
    "point mass": lambda: pf.fit(np.append(X, np.zeros(60)), grid_size=24, **PLAIN),
    "histogram": lambda: pf.fit_histogram(*np.histogram(X, 9), **PLAIN),
}


@pytest.mark.parametrize("case", CASES)
def test_loo_is_that_of_arviz_on_the_full_array(case):
    fit = CASES[case]()
    ours, theirs = fit.loo(), az.loo(fit.to_arviz(log_likelihood=True))
    np.testing.assert_allclose(ours.elpd_i, theirs.elpd_i, atol=2e-3)
    for name in ("elpd", "se", "p", "n_data_points", "n_samples"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name), abs=0.02)


@pytest.mark.parametrize("case", CASES)
def test_log_likelihood_averages_to_estimate(case):
    fit = CASES[case]()
    tree = fit.to_arviz(log_likelihood=True)
    x, weights = tree.observed_data["x"].values, tree.constant_data.get("weights", 1)
    terms = (tree.log_likelihood["x"] / weights).values.reshape(-1, x.size)
    expected = fit.pdf(x)
    if case in ("rounded", "histogram"):
        half = 0.5 if case == "rounded" else fit.grid.widths[0] / 2
        expected = (fit.cdf(x + half) - fit.cdf(x - half)) / (2 * half)
    if case == "point mass":
        expected[x == 0] = 60 / 210
    # A fit's pdf is the mean of its saddles, which is not quite the mean of its draws.
    in_cells = np.exp(fit.draws.log_density).mean(axis=(0, 1)) * fit.grid.spans / fit.masses
    cells = np.searchsorted(fit.grid.edges[1:-1], x, side="right")
    expected *= np.where((x == 0) & (case == "point mass"), 1, in_cells[cells])
    np.testing.assert_allclose(np.exp(logsumexp(terms, axis=0)) / len(terms), expected, rtol=0.01)
    assert np.sum(weights * np.ones(x.size)) == pytest.approx(
        fit.sample.total + fit.sample.atom_counts.sum()
    )


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")  # k is asserted per point.
def test_loo_matches_refitting_without_the_point():
    options = {"bounds": (-4, 10), "grid_size": 16, "eta": 2, "stiffness": "uniform"}
    x = X[:25]
    whole = pf.fit(x, **options)
    loo = whole.loo()
    scores = loo.elpd_i.values
    for i in np.argsort(x)[[1, 12, -2]]:
        assert loo.pareto_k.values[i] < 0.7
        cell = np.searchsorted(whole.grid.edges, x[i]) - 1
        draws = np.exp(pf.fit(np.delete(x, i), **options).draws.log_density[..., cell])
        within = whole.pdf(x[i]) * whole.grid.widths[cell] / whole.masses[cell]
        error = float(az.mcse(draws)) / draws.mean()
        assert abs(scores[i] - np.log(draws.mean() * within)) < 4 * 2 * error  # Both sides err.


def test_scores_compare_across_grids_and_with_a_parametric_model():
    with pm.Model() as model:
        pm.Normal("x", pm.Flat("mean"), pm.HalfFlat("sd"), observed=X)
    rng = np.random.default_rng(1)
    sd = np.sqrt(X.size * X.var() / rng.chisquare(X.size - 1, (4, 1000)))
    draws = {"sd": sd, "mean": rng.normal(X.mean(), sd / X.size**0.5)}
    exact = az.from_dict({"posterior": draws, "observed_data": {"x": X}})
    options = {"progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    models = {"normal": pm.compute_log_likelihood(exact, model=model, **options)}
    # At η = 3 and a huge ℓ the field is a normal density too.
    fits = [pf.fit(X, ell=1e6, bounds=(-9, 15), grid_size=n, **PLAIN) for n in (24, 200)]
    models |= {"coarse": fits[0].to_arviz(log_likelihood=True), "fine": fits[1].loo()}
    models["wrong"] = pf.fit(X, eta=2, ell=np.inf, bounds=(-9, 15), grid_size=24).loo()
    table = az.compare(models, round_to="none")
    assert table.index[-1] == "wrong"
    assert table["elpd_diff"].abs().drop("wrong").max() < 0.5
    assert table["dse"].drop("wrong").max() < 0.5


def test_counts_score_as_repeated_values():
    values, counts = np.unique(X.round(1), return_counts=True)
    tallied = pf.fit(values, counts=counts, grid_size=24, **PLAIN).loo()
    repeated = pf.fit(np.sort(X.round(1)), grid_size=24, **PLAIN).loo()
    np.testing.assert_allclose(tallied.elpd_i, repeated.elpd_i)
    np.testing.assert_array_equal(tallied.observed, np.sort(X.round(1)))


def test_loo_memory_is_independent_of_draws_times_points():
    x = np.random.default_rng(2).normal(size=10**6)
    fit = pf.fit(x, grid_size=64, **PLAIN)
    assert fit.draws.log_scale.size > 1000
    tracemalloc.start()
    result, tree = fit.loo(), fit.to_arviz(posterior_predictive=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * x.nbytes
    assert result.elpd_i.shape == x.shape
    assert result.elpd == pytest.approx(stats.norm.logpdf(x).sum(), abs=20)
    assert list(tree.posterior_predictive) == ["counts"]
    with pytest.raises(ValueError, match=r"loo\(\)"):
        fit.to_arviz(log_likelihood=True)


def test_idata_omits_points_for_huge_counts():
    fit = pf.fit_histogram(np.array([1, 4, 6, 3, 1]) * 10**9, range(6), eta=1)
    assert list(fit.idata.observed_data) == ["counts"]
    with pytest.raises(ValueError, match="15,000,000,000 points"):
        fit.loo()


def test_loo_rejects_constant_draws():
    with pytest.raises(ValueError, match="logpdf"):
        pf.fit(X, eta=1, ell=np.inf, grid_size=8).loo()
