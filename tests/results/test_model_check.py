import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import pmfield as pf
from pmfield.validation.model_check import scan_residuals


def test_scan_is_calibrated_under_true_masses():
    law, p_values = stats.beta(2, 5), []
    for seed in range(100):
        fit = pf.fit(law.rvs(300, random_state=seed), eta=2, bounds=(0, 1), grid_size=32)
        p_values.append(scan_residuals(fit.model, np.diff(law.cdf(fit.grid.edges)), seed).p_value)
    assert 0.4 < np.mean(p_values) < 0.7
    assert np.mean(np.array(p_values) <= 0.05) <= 0.1


def test_check_model_rarely_rejects_default_fit():
    laws = stats.norm(), stats.gamma(3), stats.t(4), stats.uniform()
    fits = [pf.fit(laws[i % 4].rvs(30 * 5 ** (i % 3), random_state=i)) for i in range(36)]
    assert sum(not fit.check_model().ok for fit in fits) <= 3


def test_check_model_locates_missed_peak():
    rng = np.random.default_rng(0)
    x = rng.permutation(np.append(rng.random(5000), rng.normal(0.3, 0.002, 100)))
    fit = pf.fit(x, eta=2, ell=10.0, bounds=(0, 1))
    check = fit.check_model()
    assert not check.ok
    assert "an excess" in str(check) and "from 0.29" in str(check)
    legend = check.plot(Figure().subplots()).get_legend()
    assert "disagreement" in [text.get_text() for text in legend.get_texts()]
    assert not pf.validate(fit, random_seed=0).model_ok
    assert pf.fit(x, bounds=(0, 1)).check_model().ok


@pytest.mark.parametrize("eta", [1, 2, 3, 4, "auto"])
def test_summarize_modes_is_stable_in_eta(eta):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    single = pf.fit(x, eta=eta).summarize_modes()["probability"]
    assert single[0] > 0.99 and (single[1:] < 0.2).all()
    double = pf.fit(x + rng.choice([-2.5, 2.5], 400), eta=eta).summarize_modes()
    assert (double["probability"][:2] > 0.95).all() and (double["probability"][2:] < 0.2).all()
    np.testing.assert_allclose(np.sort(double["location"][:2]), [-2.5, 2.5], atol=0.7)
