import numpy as np
import pytest

import pmfield as pf
from pmfield import progress

X, Y = np.random.default_rng(0).normal(size=(2, 100))
CALLS = [
    ("Fitting", lambda: pf.fit_joint(X, Y, basis_size=6)),
    ("Fitting", lambda: pf.fit_conditional(Y, given=X, basis_size=6)),
    ("Fitting", lambda: pf.fit_groups(Y, X > 0, basis_size=6)),
    ("Evaluating", lambda: pf.fit_joint(X, Y, basis_size=6).pdf(0, 0)),
    ("Evaluating", lambda: pf.fit_conditional(Y, given=X, basis_size=6).pdf(0, given=0)),
    ("Sampling the band", lambda: pf.fit_joint(X, Y, basis_size=6).draws),
]


@pytest.mark.parametrize(("description", "call"), CALLS)
def test_surface_call_shows_progress_after_delay(description, call, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", -1.0)
    call()
    assert description in capsys.readouterr().err
