import numpy as np
import pytest
from scipy import stats

import pmfield as pf
from pmfield.theory import draw_target, hellinger, kl_divergence


def test_draw_target_has_brownian_bridge_increments():
    """At η = 1 the prior gives φ(x + d) − φ(x) the variance d (1 − d) / ℓ."""
    phi = np.array([draw_target(1, 0.2, random_seed=seed).phi[::1024] for seed in range(150)])
    for lag in (1, 16):
        squares = ((np.roll(phi, lag, axis=1) - phi) ** 2).mean(axis=1)
        d = lag / 64
        assert squares.mean() == pytest.approx(d * (1 - d) / 0.2, abs=4 * stats.sem(squares))


@pytest.mark.parametrize("eta", [0, 0.8, 2.5])
def test_draw_target_has_half_nat_of_action_per_amplitude(eta):
    ell, modes = 0.3, 100
    amplitudes = np.fft.rfft(draw_target(eta, ell, modes=modes, random_seed=1).phi, norm="forward")
    power = 2 * abs(amplitudes[1 : modes + 1]) ** 2
    action = ell ** (2 * eta - 1) / 2 * (2 * np.pi * np.arange(1, modes + 1)) ** (2 * eta) @ power
    assert action == pytest.approx(modes, abs=4 * modes**0.5)
    assert abs(amplitudes[modes + 1 :]).max() < 1e-14


def test_draw_target_returns_consistent_distribution():
    target = draw_target(2, 0.1, random_seed=0)
    masses = np.diff(target.cdf(target.grid.edges))
    np.testing.assert_allclose(masses / target.grid.widths, np.exp(-target.phi))
    assert stats.kstest(target.rvs(5000, random_state=0), target.cdf).pvalue > 1e-3


def test_missing_variance_matches_series_remainder():
    assert draw_target(1, 0.2).missing_variance == pytest.approx(
        1 / (2 * np.pi**2 * 0.2 * 32_767.5)
    )
    assert draw_target(1, 0.2, modes=10).missing_variance == 0


@pytest.mark.parametrize(
    ("eta", "ell", "modes", "message"),
    [
        (0.5, 0.1, None, "highest Fourier mode"),
        (-1, 0.1, 5, "eta"),
        (1, 0, None, "ell"),
        (1, 0.1, 10**6, "modes"),
        (4, 1e-4, None, "Raise ell"),
    ],
)
def test_draw_target_rejects_invalid_arguments(eta, ell, modes, message):
    with pytest.raises(ValueError, match=message):
        draw_target(eta, ell, modes=modes)


@pytest.mark.parametrize("scale", [1e-12, 1.0])
def test_distances_match_closed_forms_for_gaussians(scale):
    p, q = stats.norm(0, scale), stats.norm(scale, 2 * scale)
    assert kl_divergence(p, q) == pytest.approx(np.log(2) + 2 / 8 - 0.5, rel=1e-8)
    assert hellinger(p, q) ** 2 == pytest.approx(1 - 0.8**0.5 * np.exp(-1 / 20), rel=1e-8)


def test_distances_handle_unequal_supports_and_poles():
    inner, outer = stats.uniform(0, 1), stats.uniform(0, 4)
    assert kl_divergence(inner, outer) == pytest.approx(np.log(4))
    assert kl_divergence(outer, inner) == np.inf
    assert hellinger(inner, outer) == pytest.approx(0.5**0.5)
    assert kl_divergence(stats.beta(0.5, 0.5), inner) == pytest.approx(np.log(4 / np.pi), rel=1e-4)


def test_kl_divergence_integrates_one_period():
    target = draw_target(1, 0.2, random_seed=0)
    fit = pf.fit(target.rvs(300, random_state=0), bounds=(0, 1), periodic=True, eta=1)
    direct = -target.masses @ (target.phi + fit.logpdf(target.grid.centers))
    assert kl_divergence(target, fit) == pytest.approx(direct, rel=2e-3)
    flat = -target.masses @ target.phi
    assert kl_divergence(target, stats.uniform(0, 2)) == pytest.approx(flat + np.log(2), rel=1e-3)
