"""Soft lower bounds on φ over empty cells.

There φ may rise by hundreds, but the likelihood stops it from falling with a gradient that is far
too steep for a leapfrog step. So the distance to the bound, measured along a field that raises the
whole range, is passed through a softplus.
"""

import math

from pmfield.jit import Floats, add_scaled, dot, kernel
from pmfield.reparameterization.layout import Knot, WhiteningTransform

__all__ = ["apply_soft_bound", "apply_soft_bound_adjoint"]

_SOFTPLUS_WIDTH = 0.5  # In standard deviations.
_MIN_SD = 3.5  # Where the bound's field is below this, a cell is faded out of the bound.


@kernel
def _compute_softplus(distance: float) -> tuple[float, float]:
    """softplus(distance) − distance, and minus its derivative."""
    tail = math.exp(-abs(distance) / _SOFTPLUS_WIDTH)
    shift = max(-distance, 0.0) + _SOFTPLUS_WIDTH * math.log1p(tail)
    return shift, (tail if distance > 0 else 1.0) / (1.0 + tail)


@kernel
def _compute_fade(sd: float) -> float:
    """Its square adds to a cell's distance. A hard cutoff would be discontinuous in ℓ."""
    return max(_MIN_SD / sd - 1.0, 0.0)


@kernel
def apply_soft_bound(
    transform: WhiteningTransform, knot: Knot, index: int, state: Floats, tape: Floats
) -> float:
    """Raise one range above its bound, and return the log-Jacobian.

    A shift along the field changes the distance by the same amount, so the Jacobian is a scalar.
    ``tape`` receives the distance and the cell that attains it.
    """
    field, strength = knot.bound_fields[index], 1.0 - knot.bound_slopes[index]
    distance, nearest = 100.0, -1
    for j in range(int(transform.empty_ranges[index, 0]), int(transform.empty_ranges[index, 1])):
        gap = state[j] - transform.min_phi[j]
        if field[j] > 0.0 and gap < distance * field[j]:
            cell_distance = gap / field[j] + _compute_fade(field[j]) ** 2
            if cell_distance < distance:
                distance, nearest = cell_distance, j
    tape[0], tape[1] = distance, nearest
    if nearest < 0:
        return 0.0
    shift, sigmoid = _compute_softplus(distance)
    add_scaled(state, strength * shift, field)
    return math.log(1.0 - strength * sigmoid)


@kernel
def apply_soft_bound_adjoint(
    knot: Knot,
    derivative: Knot,
    index: int,
    tape: Floats,
    grad_state: Floats,
    grad_log_volume: float,
) -> float:
    """Update ``grad_state``, and return the gradient by log ℓ."""
    distance, nearest = tape[0], int(tape[1])
    if nearest < 0:
        return 0.0
    field, strength = knot.bound_fields[index], 1.0 - knot.bound_slopes[index]
    shift, sigmoid = _compute_softplus(distance)
    grad_shift, grad_slope = dot(grad_state, field), grad_log_volume / (1.0 - strength * sigmoid)
    grad_distance = (
        strength * sigmoid * (grad_slope * (1.0 - sigmoid) / _SOFTPLUS_WIDTH - grad_shift)
    )
    grad_log_scale = strength * shift * dot(grad_state, derivative.bound_fields[index])
    grad_log_scale += (grad_slope * sigmoid - grad_shift * shift) * derivative.bound_slopes[index]
    sd, fade = field[nearest], _compute_fade(field[nearest])
    grad_state[nearest] += grad_distance / sd
    grad_sd = grad_distance * (fade**2 - distance - 2 * fade * _MIN_SD / sd) / sd
    return grad_log_scale + grad_sd * derivative.bound_fields[index, nearest]
