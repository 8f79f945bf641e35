import _thread
import signal
import subprocess
import sys

import arviz as az
import numpy as np
import pytest
from scipy import stats

import pmfield as pf
from pmfield.mcmc.correction import sample_corrected_draws
from tests.cases import (
    assert_within_errors,
    draw_multimodal_counts,
    fit_sparse_mixture,
    fit_unit_interval,
    sample_posterior,
)
from tests.quadrature import compute_posterior_means


@pytest.mark.parametrize(
    ("counts", "eta", "periodic", "prior"),
    [
        ([9, 2, 5], 1, False, None),
        ([12, 2, 6], 2, False, None),
        ([3, 11, 2, 6], 3, False, None),
        ([3, 11, 2], 1, True, None),
        ([14, 2, 5], 2, True, None),
        ([14, 2, 5], 1.5, True, stats.lognorm(1, scale=0.3)),
        ([9, 2, 5], 1, False, stats.loguniform(0.05, 3)),
    ],
)
def test_sample_and_fit_draws_match_quadrature(counts, eta, periodic, prior):
    first, second, density = compute_posterior_means(counts, eta, periodic, prior)
    fit = fit_unit_interval(counts, eta, periodic, ell_prior=prior)
    # One run has few long visits to the plateau of ℓ, so its own error estimate is noisy.
    runs = [fit.draws, *(sample_corrected_draws(fit.paths, fit.weights, k)[0] for k in range(3))]
    corrected = [np.concatenate([run[k][:, :1000] for run in runs]) for k in range(2)]
    for log_scale, log_density in (sample_posterior(fit).draws, corrected):
        assert_within_errors(pf.Estimate.from_draws(log_scale), first)
        assert_within_errors(pf.Estimate.from_draws(log_scale**2), second)
        for cell, expected in enumerate(density):
            assert_within_errors(pf.Estimate.from_draws(np.exp(log_density[..., cell])), expected)


@pytest.mark.parametrize("eta", [1, 2, 3])
@pytest.mark.parametrize("name", ["eruptions", "waiting", "galaxies", "rivers", "wind"])
def test_sample_converges_on_bundled_data(name, eta):
    circle = {"bounds": (0, 360), "periodic": True} if name == "wind" else {}
    posterior = sample_posterior(pf.fit(pf.datasets.load(name), eta=eta, **circle))
    assert posterior.diagnostics.r_hat <= 1.01
    assert posterior.diagnostics.divergences <= 20
    assert az.ess(posterior.draws.log_scale) >= 1000


@pytest.mark.parametrize(("size", "seed"), [(10, 0), (10, 1), (20, 0), (30, 0), (30, 1)])
def test_sample_converges_on_few_points_in_wide_bounds(size, seed):
    assert sample_posterior(fit_sparse_mixture(size, seed)).diagnostics.ok


def test_sample_is_reproducible_for_any_core_count():
    fit = fit_unit_interval(draw_multimodal_counts(40, 100), 2)
    one, two, other = (
        sample_posterior(fit, draws=500, cores=cores, random_seed=seed).draws.log_density
        for cores, seed in [(1, 5), (2, 5), (2, 6)]
    )
    np.testing.assert_array_equal(one, two)
    assert not np.array_equal(one, other)


def test_sample_reuses_compiled_model_in_new_process():
    sample_posterior(fit_unit_interval(draw_multimodal_counts(40, 100), 2))
    code = (
        "import sys, pmfield as pf;"
        "fit = pf.fit(pf.datasets.load('wind'), eta=3, bounds=(0, 360), periodic=True);"
        "posterior = pf.sample(fit, random_seed=0, progressbar=False);"
        "print(posterior.diagnostics.ok, 'pymc' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True False\n"


def test_sample_accepts_max_treedepth():
    posterior = sample_posterior(
        fit_unit_interval(draw_multimodal_counts(40, 100), 2), nuts={"max_treedepth": 2}
    )
    assert posterior.statistics["depth"].max() == 2


def test_posterior_idata_has_arviz_layout():
    posterior = sample_posterior(
        fit_unit_interval(draw_multimodal_counts(200, 5000), 3, periodic=True)
    )
    found = posterior.idata.posterior
    assert found["phi"].dims == ("chain", "draw", "cell")
    np.testing.assert_allclose(found["density"].mean("cell"), 1)
    np.testing.assert_allclose(np.exp(-found["phi"]), found["density"])


@pytest.mark.parametrize("ell", [0.2, np.inf])
def test_sample_accepts_fixed_ell(ell):
    posterior = sample_posterior(fit_unit_interval(draw_multimodal_counts(40, 100), 2), ell=ell)
    np.testing.assert_allclose(posterior.idata.posterior["ell"], ell)


def test_sample_warns_on_failed_diagnostics():
    with pytest.warns(pf.SamplingWarning, match="cannot be trusted.*raise draws"):
        posterior = sample_posterior(fit_sparse_mixture(), draws=20, tune=10)
    assert "raise draws" in repr(posterior)


@pytest.fixture
def default_sigint_handler():
    """A background process inherits SIG_IGN, under which ``interrupt_main`` does nothing."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.usefixtures("default_sigint_handler")
def test_sample_keeps_draws_after_interrupt():
    fit, stopped = fit_unit_interval(draw_multimodal_counts(8, 100), 1), []

    def raise_interrupt_once(chains):
        if chains[0].finished_draws > 1200 and not stopped:
            stopped.append(_thread.interrupt_main())

    with pytest.warns(pf.SamplingWarning) as caught:
        posterior = sample_posterior(
            fit, draws=200_000, nuts={"progress_callback": raise_interrupt_once}
        )
    assert "interrupted" in str(caught[-1].message)
    assert 1000 <= posterior.diagnostics.draws < 800_000
    assert np.isfinite(posterior.idata.posterior["density"]).all()
    assert sample_posterior(fit).diagnostics.ok


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("draws", 0),
        ("draws", 10**8),
        ("tune", 1.5),
        ("chains", -1),
        ("cores", 0),
        ("ell", -1),
        ("target_accept", 1),
        ("random_seed", "one"),
    ],
)
def test_sample_names_invalid_argument(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        sample_posterior(fit_unit_interval(draw_multimodal_counts(8, 100), 1), **{name: value})


def test_sample_rejects_raw_data():
    with pytest.raises(TypeError, match=r"pmfield\.fit\(x\)"):
        pf.sample(np.arange(5.0))


def test_sample_converges_on_evidence_plateau():
    assert sample_posterior(pf.fit(np.random.default_rng(0).normal(size=10**6))).diagnostics.ok


@pytest.mark.parametrize("counts", [[513, 485, 447, 392, 386, 388, 389], [212, 664, 574, 349, 925]])
def test_sample_converges_on_discontinuous_coarse_counts(counts):
    diagnostics = sample_posterior(pf.fit(np.arange(len(counts)), counts=counts)).diagnostics
    assert diagnostics.ok
    assert diagnostics.ess > 2000
