import numpy as np
import pytest

from pmfield.mcmc.trajectory import Dynamics, State, propose_state
from pmfield.reparameterization.builder import build_transform
from pmfield.reparameterization.joint import differentiate_joint, evaluate_joint
from tests.cases import fit_unit_interval


@pytest.mark.parametrize("beta", [0.5, 1.0])
def test_propose_state_is_an_involution_at_every_level(beta):
    fit = fit_unit_interval([0] * 10 + [3, 1] + [0] * 12 + [2, 2] + [0] * 6, 2)
    transform, likelihood = build_transform(fit.path), fit.model.packed_likelihood
    log_scale = float(fit.path.posterior.ppf(0.1))
    dynamics, levels = Dynamics(transform, likelihood, log_scale, beta, 1.5), set()
    for z, momentum in np.random.default_rng(0).normal(size=(300, 2, fit.grid.size)):
        point = evaluate_joint(transform, likelihood, z, log_scale)
        gradient = differentiate_joint(transform, z, log_scale, point)[0]
        start = State(z, momentum, point.log_joint, point.log_density, gradient)
        end, log_ratio, level = propose_state(dynamics, start, 1)
        if log_ratio > -np.inf:
            back, back_log_ratio, back_level = propose_state(dynamics, end, 1)
            assert (back_level, back_log_ratio) == (level, pytest.approx(-log_ratio, abs=1e-5))
            np.testing.assert_allclose([back.z, back.momentum], [z, momentum], atol=1e-5)
            levels.add(level)
    assert levels >= {0, 1, 2}
