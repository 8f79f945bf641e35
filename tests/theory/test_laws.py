import numpy as np
import pytest
import xarray as xr

from pmfield import theory


@pytest.mark.parametrize("size", [10, 1e4, 1e10])
def test_mode_sums_match_closed_form_at_eta_one(size):
    half = np.sqrt(size / 0.2) / 2
    parameters = half / np.tanh(half) - 1
    assert theory.effective_parameters(size, ell=0.2) == pytest.approx(parameters, rel=1e-4)
    kl = theory.predicted_kl(size, target_eta=1, target_ell=0.2, ell=0.2)
    assert kl == pytest.approx(parameters / (2 * size), rel=1e-4)


@pytest.mark.parametrize("eta", [0.7, 1.5, 3])
def test_predicted_kl_and_ell_star_match_law_for_matched_priors(eta):
    sizes, target = np.array([1e9, 1e12]), {"target_eta": eta, "target_ell": 0.3, "eta": eta}
    np.testing.assert_allclose(theory.predicted_ell_star(sizes, **target), 0.3, rtol=1e-3)
    law = theory.matched_kl(sizes, eta=eta, ell=0.3) - 0.5 / sizes
    np.testing.assert_allclose(theory.predicted_kl(sizes, **target), law, rtol=1e-4)


def test_predicted_kl_matches_direct_sum_with_mode_cutoff():
    k = 2 * np.pi * np.arange(1, 10**6)
    truth, signal = 0.1**-0.6 * k**-1.6 * (k < 2001 * np.pi), 1e5 / (0.2 * k**2)
    plain = ((truth + signal**2 / 1e5) / (1 + signal) ** 2).sum()
    kl = theory.predicted_kl(1e5, target_eta=0.8, target_ell=0.1, ell=0.2, modes=1000)
    assert kl == pytest.approx(plain, rel=1e-4)


@pytest.mark.parametrize(("target_eta", "eta"), [(0.8, 1), (1.25, 1), (3, 1), (1.5, 2), (4, 2)])
def test_mode_sums_converge_to_limit_exponents(target_eta, eta):
    sizes, settings = [1e17, 1e18], {"target_eta": target_eta, "target_ell": 0.1, "eta": eta}
    slopes = [
        np.diff(np.log10(values)).item()
        for values in (
            theory.predicted_kl(sizes, **settings),
            theory.predicted_ell_star(sizes, **settings),
            theory.predicted_kl(sizes, ell=0.2, **settings),
        )
    ]
    chosen, fixed = (theory.limit_exponents(target_eta, eta, fixed_ell=f) for f in (False, True))
    np.testing.assert_allclose(slopes, [chosen.kl, chosen.ell_star, fixed.kl], atol=2e-3)
    assert chosen.best_kl <= chosen.kl <= fixed.kl + 1e-12


def test_fit_power_law_errors_account_for_shared_targets():
    """Targets differ far more in level than in slope, which a regression's errors would miss."""
    rng, sizes = np.random.default_rng(0), np.array([1, 10, 100])
    laws = []
    for _ in range(40):
        noise = 0.5 * rng.normal(size=30) + 0.05 * rng.normal(size=(3, 30))
        values = xr.DataArray(np.exp(noise) / sizes[:, None] ** 0.5, dims=("size", "repeat"))
        laws.append(theory.fit_power_law(values.assign_coords(size=sizes)))
    tolerance = 4 / np.sqrt(2 * len(laws))
    for name, truth in (("exponent", -0.5), ("prefactor", np.exp(0.2525 / 2))):
        scores = [(getattr(law, name) - truth) / getattr(law, f"{name}_error") for law in laws]
        assert np.sqrt(np.mean(np.square(scores))) == pytest.approx(1, abs=tolerance)


def test_fit_power_law_requires_median_for_infinite_values():
    values = xr.DataArray([[2, 2, np.inf], [20, 20, 20]], {"size": [1, 100], "repeat": range(3)})
    assert theory.fit_power_law(values, "median")(10_000) == pytest.approx(200)
    with pytest.raises(ValueError, match="median"):
        theory.fit_power_law(values)
    with pytest.raises(ValueError, match="two sizes"):
        theory.fit_power_law(values[:1])
    with pytest.raises(TypeError, match=r"curve\.kl"):
        theory.fit_power_law(values.to_dataset(name="kl"))
