import numpy as np
import pytest
from arviz_stats.base import array_stats

from pmfield.mcmc.draws import Draws, diagnose_draws


@pytest.mark.parametrize("length", [9, 200, 501])
def test_diagnose_draws_equals_arviz_on_chains_with_ties(length):
    rng = np.random.default_rng(length)
    values = np.round(rng.standard_t(2, (4, length)).cumsum(axis=1) * [[1], [1], [1], [3]])
    diagnostics = diagnose_draws(Draws(values, values[..., None]), np.ones(1))
    assert diagnostics.r_hat == pytest.approx(array_stats.rhat(values), rel=1e-10)
    assert diagnostics.ess == pytest.approx(array_stats.ess(values), rel=1e-10)
