import numpy as np
import pytest

import pmfield as pf
from pmfield import progress

X = np.random.default_rng(0).normal(size=60)
OPTIONS = {"eta": 1, "bounds": (-4, 4), "grid_size": 16}
CALLS = {
    "Fitting": lambda fit: pf.fit(X),
    "Sampling the band": lambda fit: fit.band(0.0),
    "Evaluating draws": lambda fit: fit.draws_of(lambda draw: draw.mean(), 3),
    "Solving": lambda fit: fit.log_evidence([1.0, 2.0]),
    "Integrating": lambda fit: pf.exact_log_evidence(fit, 1.0),
    "Estimating the evidence": lambda fit: pf.mcmc_log_evidence(fit, 1.0, random_seed=0),
    "Validating": lambda fit: pf.validate(fit, random_seed=0),
}


@pytest.mark.parametrize("description", CALLS)
@pytest.mark.parametrize("delay", [-1.0, 1e6])
def test_call_shows_progress_only_after_delay(description, delay, monkeypatch, capsys):
    fit = pf.fit(X, **OPTIONS)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", delay)
    CALLS[description](fit)
    assert (description in capsys.readouterr().err) == (delay < 0)


def test_interrupted_call_leaves_no_active_progress(monkeypatch):
    def raise_interrupt(self, count=1):
        raise KeyboardInterrupt

    fit = pf.fit(X, **OPTIONS)
    with monkeypatch.context() as patch:
        patch.setattr(progress.Progress, "update", raise_interrupt)
        with pytest.raises(KeyboardInterrupt):
            fit.band(0.0)
    assert progress._ACTIVE.get() is None
    np.testing.assert_allclose(fit.band(0.0), pf.fit(X, **OPTIONS).band(0.0), rtol=1e-12)
