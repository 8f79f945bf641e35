import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pmfield as pf

# ArviZ's own calls to xarray.
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:arviz")

X = pd.Series(np.random.default_rng(0).gamma(6, 50, 120), name="mass")
GROUPS = {"prior": True, "posterior_predictive": True, "log_likelihood": True}


@pytest.fixture(scope="module")
def fit():
    return pf.fit(X, eta=2, grid_size=32, coordinate="arcsinh")


@pytest.fixture(scope="module")
def tree(fit):
    posterior = pf.sample(fit, draws=500, cores=1, random_seed=0, progressbar=False)
    assert "idata" not in vars(posterior)
    return posterior.to_arviz(random_seed=0, **GROUPS)


def test_idata_uses_data_units(fit, tree):
    np.testing.assert_array_equal(tree.posterior["cell"], fit.grid.centers)
    np.testing.assert_array_equal(tree.observed_data["x"], X)
    assert tree.observed_data["x"].attrs["long_name"] == "mass"
    assert tree.observed_data["counts"].sum() == X.size
    for group in (tree.posterior, tree.prior):
        np.testing.assert_allclose(group["density"] @ tree.constant_data["spans"], 1)
    assert tree.sample_stats["diverging"].dims == ("chain", "draw")


def test_idata_has_same_layout_for_fit_and_posterior(fit, tree):
    own = fit.to_arviz(**GROUPS)
    assert set(tree.children) - set(own.children) == {"sample_stats"}
    for name, group in own.children.items():
        assert {k: v.dims for k, v in group.items()} == {k: v.dims for k, v in tree[name].items()}
    np.testing.assert_array_equal(fit.idata.posterior["density"], np.exp(fit.draws.log_density))


def test_summary_and_plots_work(fit, tree):
    summary = az.summary(tree, round_to="none")
    assert len(summary) == 1 + 3 * 32
    assert summary.loc["ell", "mean"] == pytest.approx(float(tree.posterior["ell"].mean()))
    chosen = {"var_names": ["ell", "density"], "coords": {"cell": fit.grid.centers[[10]]}}
    for plot, options in [
        (az.plot_trace_dist, chosen),
        (az.plot_rank, chosen),
        (az.plot_energy, {}),
        (az.plot_ppc_dist, {"var_names": "x", "num_samples": 5}),
        (az.plot_ppc_interval, {"var_names": "counts"}),
        (az.plot_loo_pit, {"var_names": "x"}),
    ]:
        figure = plot(tree, backend="matplotlib", **options).viz["figure"].item()
        assert any(ax.has_data() for ax in figure.axes)
        plt.close(figure)


def test_to_arviz_draws_one_replicate_per_draw(fit, tree):
    x, counts = (tree.posterior_predictive[name].values for name in ("x", "counts"))
    cells = np.searchsorted(fit.grid.edges[1:-1], x[1, 7], side="right")
    np.testing.assert_array_equal(np.bincount(cells, minlength=32), counts[1, 7])
    masses = tree.posterior["density"].values * fit.grid.spans
    body = masses.mean(axis=(0, 1)) > 0.03
    residuals = ((counts - X.size * masses) / np.sqrt(X.size * masses * (1 - masses)))[..., body]
    assert residuals.var() == pytest.approx(1, abs=4 * (2.5 / residuals.size) ** 0.5)
    assert stats.ks_2samp(x[..., 0].ravel(), x[..., -1].ravel()).pvalue > 1e-3
    assert (x > fit.grid.edges[-1]).any()  # The tail is drawn too.


def test_replicates_are_rounded_and_hold_the_point_mass():
    x = np.append(np.random.default_rng(1).gamma(30, 1, 300).round(), np.zeros(100))
    tree = pf.fit(x, eta=2, atoms=[0]).to_arviz(posterior_predictive=True, random_seed=0)
    drawn = tree.posterior_predictive["x"]
    np.testing.assert_allclose(drawn, drawn.round())
    zeros = (drawn == 0).mean("point")
    assert zeros.mean() == pytest.approx(0.25, abs=4 * float(zeros.std()) / zeros.size**0.5)
    assert tree.posterior["atom_mass"].sel(atom=0).mean() == pytest.approx(0.25, abs=0.002)


@pytest.mark.parametrize("prior", [stats.gamma(3, scale=20), stats.loguniform(5, 500)])
def test_to_arviz_draws_ell_from_prior(prior):
    fit = pf.fit(X, eta=1, ell_prior=prior, bounds=(0, 800), grid_size=16, stiffness="uniform")
    drawn = fit.to_arviz(prior=True, random_seed=0).prior
    assert stats.kstest(drawn["ell"].values.ravel(), prior.cdf).pvalue > 1e-3
    white = (drawn["phi"].diff("cell") * np.sqrt(drawn["ell"] / 50)).values
    assert white.var() == pytest.approx(1, abs=4 * (2 / white.size) ** 0.5)


def test_to_arviz_is_reproducible_with_seed(fit):
    first, second = (fit.to_arviz(random_seed=3, **GROUPS) for _ in range(2))
    assert first.identical(second)


def test_diagnose_checks_tree_depth(tree):
    _, results = az.diagnose(tree, show_diagnostics=False, return_diagnostics=True)
    assert results["treedepth"]["n_max"] == tree.sample_stats["maxdepth_reached"].sum()
    assert results["divergent"]["n_divergent"] == tree.sample_stats["diverging"].sum()


def test_loo_pit_runs_with_default_arguments(fit, tree):
    pit = az.loo_pit(tree)
    np.testing.assert_allclose(pit["x"], fit.cdf(X), atol=0.06)  # 5 sd of 2,000 replicates.
    masses = tree.posterior["density"].values * fit.grid.spans
    expected = stats.binom.logpmf(fit.model.likelihood.counts, X.size, masses)
    np.testing.assert_allclose(tree.log_likelihood["counts"], expected, atol=1e-9)
    assert list(tree.log_likelihood.data_vars) == ["x"]  # az.loo accepts only one.
