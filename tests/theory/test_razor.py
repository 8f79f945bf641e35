import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import integrate, special, stats

import pmfield as pf
from pmfield import theory

TURN = (-np.pi, np.pi)


def draw_angles(size):
    return np.random.default_rng(size).vonmises(1, 1.5, size)


def compute_von_mises_evidence(x):
    """The exact log evidence for two Fourier amplitudes with unit normal priors."""
    resultant, r = np.sqrt(2) * abs(np.exp(1j * x).sum()), np.linspace(1e-9, 8, 20_001)
    log_i0 = lambda z: np.log(special.i0e(z)) + z  # noqa: E731
    terms = log_i0(r * resultant) - x.size * log_i0(np.sqrt(2) * r) - r**2 / 2 + np.log(r)
    return special.logsumexp(terms) + np.log(r[1] - r[0]) - x.size * np.log(2 * np.pi)


@pytest.mark.parametrize("size", [100, 10_000])
def test_occam_razor_expansions_converge_to_exact_evidence(size):
    x = draw_angles(size)
    razor = theory.occam_razor(x, bounds=TURN)
    two = razor.sel(parameters=2)
    kappa, centre, _ = stats.vonmises.fit(x, fscale=1)
    assert two.fit == pytest.approx(stats.vonmises(kappa, centre).logpdf(x).sum(), abs=1e-6)
    np.testing.assert_allclose(
        [two.log_evidence, two.laplace], compute_von_mises_evidence(x), 0, 5 / size
    )
    np.testing.assert_allclose(two.density, stats.vonmises(kappa, centre).pdf(two.x), 10 / size)


def test_occam_razor_selects_true_parameter_count():
    razor = theory.occam_razor(draw_angles(10_000), bounds=TURN)
    assert (razor.fit.diff("parameters") > 0).all()
    assert razor.probability.idxmax() == 2 and razor.probability.sum() == pytest.approx(1)


def test_occam_razor_mcmc_matches_exact_evidence_for_small_sample():
    x = draw_angles(4)
    razor = theory.occam_razor(x, bounds=TURN, parameters=[0, 2, 3], mcmc=True, random_seed=0)
    two, exact = razor.sel(parameters=2), compute_von_mises_evidence(x)
    assert abs(two.mcmc - exact) < 4 * two.mcmc_error < abs(two.log_evidence - exact)
    assert razor.mcmc[0] == pytest.approx(-4 * np.log(2 * np.pi))


def test_occam_razor_legendre_family_matches_quadrature():
    x = 2 + 3 * np.random.default_rng(0).beta(1, 2, 400)
    total = np.sqrt(3) * (2 * (x - 2) / 3 - 1).sum()

    def compute_joint_density(alpha):
        log_norm = np.log(np.sinh(3**0.5 * alpha) / (3**0.5 * alpha))
        return np.exp(alpha * total - 400 * log_norm) * stats.norm(0, 2).pdf(alpha)

    exact = np.log(
        integrate.quad(compute_joint_density, -2, -0.01, points=[-0.6])[0]
    ) - 400 * np.log(3)
    razor = theory.occam_razor(x, bounds=(2, 5), family="legendre", parameters=[0, 1], prior_sd=2)
    np.testing.assert_allclose(razor.laplace, [-400 * np.log(3), exact], atol=1 / 400)


def test_occam_razor_has_laplace_evidence_without_likelihood_maximum():
    razor = theory.occam_razor([0.1, 0.4, 0.5], bounds=(0, 1), parameters=[2, 8])
    assert np.isnan(razor.log_evidence[1]) and np.isfinite(razor.laplace).all()
    assert len(theory.plot_occam_razor(razor).get_legend().get_texts()) == 4
    plt.close()


def test_truncated_field_converges_to_field_evidence():
    x = draw_angles(300)
    cut = theory.truncated_field(x, bounds=TURN, eta=2, ell=0.5, parameters=[2, 128, 256]).laplace
    field = pf.fit(x, bounds=TURN, periodic=True, eta=2, ell=0.5, grid_size=65_536)
    np.testing.assert_allclose(cut[1:], field.log_evidence(0.5), atol=0.01)
    assert abs(cut[0] - cut[-1]) > 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "spline"}, "family"),
        ({"parameters": 5}, "range"),
        ({"parameters": [2000]}, "limit"),
        ({"family": "legendre", "bounds": (0, 1)}, "outside bounds"),
    ],
)
def test_occam_razor_rejects_invalid_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        theory.occam_razor(draw_angles(20), **{"bounds": TURN} | options)
