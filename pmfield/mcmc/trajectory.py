"""Trajectories of split HMC, with a step size that adapts to the local curvature.

Near a soft bound, or in the thin shell that a hidden range's mass defines, the usual steps are
unstable. Such a trajectory is repeated with shorter steps. That is reversible if the way back would
have needed the same number of repeats, and the proposal is rejected otherwise.
"""

import math
from typing import NamedTuple

from pmfield.jit import Floats, dot, kernel
from pmfield.reparameterization.joint import differentiate_joint, evaluate_joint

__all__ = ["Dynamics", "State", "propose_state"]

_LEVEL_COUNT = 4
_REFINEMENT = 3  # Of the number of steps, from one level to the next.
_MAX_ENERGY_RANGE = 3.0  # Along a stable trajectory, in nats.


class Dynamics(NamedTuple):
    """The motion for ``duration`` under a unit normal times the weight to the power ``beta``."""

    transform: Floats
    likelihood: Floats
    log_scale: float
    beta: float
    duration: float


class State(NamedTuple):
    """A point of phase space, with the joint density there and its gradient by z."""

    z: Floats
    momentum: Floats
    log_joint: float
    log_density: Floats
    gradient: Floats


@kernel
def propose_state(dynamics: Dynamics, start: State, step_count: int) -> tuple[State, float, int]:
    """The end of the first stable trajectory, the log of its acceptance ratio, and its level."""
    for level in range(_LEVEL_COUNT):
        end, log_ratio = _integrate_trajectory(dynamics, start, step_count * _REFINEMENT**level)
        if log_ratio > -math.inf:
            for coarser in range(level):
                if (
                    _integrate_trajectory(dynamics, end, step_count * _REFINEMENT**coarser)[1]
                    > -math.inf
                ):
                    return start, -math.inf, level
            return end, log_ratio, level
    return start, -math.inf, _LEVEL_COUNT


@kernel
def _integrate_trajectory(dynamics: Dynamics, start: State, step_count: int) -> tuple[State, float]:
    """The end with its momentum reversed, and the fall in energy, which is −∞ if it is unstable."""
    transform, likelihood, log_scale, beta, duration = dynamics
    z, momentum, angle = start.z.copy(), start.momentum.copy(), duration / step_count
    cos, sin, kick = math.cos(angle), math.sin(angle), beta * angle / 2
    state, energy = start, _compute_energy(start, beta)
    initial = lowest = highest = energy
    for _ in range(step_count):  # The gradient of the log-weight is that of the joint, plus z.
        gradient = state.gradient
        for j in range(z.size):
            half_step = momentum[j] + kick * (gradient[j] + z[j])
            momentum[j] = cos * half_step - sin * z[j]
            z[j] = cos * z[j] + sin * half_step
        point = evaluate_joint(transform, likelihood, z, log_scale)
        gradient = differentiate_joint(transform, z, log_scale, point)[0]
        for j in range(z.size):
            momentum[j] += kick * (gradient[j] + z[j])
        state = State(z, momentum, point.log_joint, point.log_density, gradient)
        energy = _compute_energy(state, beta)
        lowest, highest = min(lowest, energy), max(highest, energy)
        if math.isnan(energy) or highest - lowest > _MAX_ENERGY_RANGE:
            return start, -math.inf
    for j in range(z.size):
        momentum[j] = -momentum[j]
    return state, initial - energy


@kernel
def _compute_energy(state: State, beta: float) -> float:
    squares = (1 - beta) * dot(state.z, state.z) + dot(state.momentum, state.momentum)
    return squares / 2 - beta * state.log_joint
