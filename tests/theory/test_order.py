import matplotlib.pyplot as plt
import numpy as np
import pytest

import pmfield as pf
from pmfield import theory
from tests.reference import DenseModel

COUNTS = np.array([0, 1, 4, 9, 12, 7, 3, 0, 0, 2, 1, 0])


def fit_periodic_histogram(counts, length=1.0, **options):
    edges = np.linspace(0, length, len(counts) + 1)
    return pf.fit_histogram(counts, edges, periodic=True, **{"eta": 1} | options)


def test_evidence_surface_matches_dense_model():
    etas, ells = [0.7, 1, 1.5, 2, 4.5], np.array([0.3, 0.05, 1.0, 0.1])
    surface = theory.evidence_surface(
        fit_periodic_histogram(COUNTS, 360), etas=etas, ells=360 * ells
    )
    dense = [[DenseModel(COUNTS, eta, True).log_evidence(ell) for ell in ells] for eta in etas]
    np.testing.assert_allclose(surface + COUNTS.sum() * np.log(360), dense, atol=1e-3)
    assert theory.plot_evidence_surface(surface).get_xscale() == "log"
    plt.close()


def test_fit_is_continuous_at_integer_eta():
    near, whole = (
        fit_periodic_histogram(COUNTS, eta=2 + 1e-7),
        fit_periodic_histogram(COUNTS, eta=2),
    )
    assert near.ell_star == pytest.approx(whole.ell_star, rel=1e-3)
    np.testing.assert_allclose(near.pdf([0.1, 0.7]), whole.pdf([0.1, 0.7]), rtol=1e-4)


@pytest.mark.parametrize(("eta", "size"), [(1.3, 2 * 10**4), (2.5, 10**8)])
def test_best_prior_recovers_eta_and_ell(eta, size):
    found = []
    for seed in range(6):
        masses = theory.draw_target(eta, 0.2, random_seed=seed).masses.reshape(256, -1).sum(axis=1)
        fit = fit_periodic_histogram(np.random.default_rng(seed).multinomial(size, masses), 360)
        found.append(best := theory.best_prior(fit))
    etas, ells, eta_errors, log_ell_errors, _ = np.transpose(found)
    assert abs(etas.mean() - eta) < 4 * np.linalg.norm(eta_errors) / 6 < 0.5
    assert abs(np.log(ells / 72).mean()) < 4 * np.linalg.norm(log_ell_errors) / 6
    # One standard error in η costs half a nat, once ℓ has adjusted.
    neighbors = [
        fit_periodic_histogram(fit.model.likelihood.counts, 360, eta=best.eta + s * best.eta_error)
        for s in (-1, 1)
    ]
    drops = [best.log_evidence - other.saddle().log_evidence for other in neighbors]
    assert np.mean(drops) == pytest.approx(0.5, abs=0.1)


def test_best_prior_has_infinite_error_for_uniform_data():
    assert theory.best_prior(fit_periodic_histogram(np.full(32, 10))).eta_error == np.inf


def test_best_prior_rejects_nonperiodic_fit():
    with pytest.raises(ValueError, match="periodic=True"):
        theory.best_prior(pf.fit_histogram(COUNTS, np.arange(13), eta=1))
