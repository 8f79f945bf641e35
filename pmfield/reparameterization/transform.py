"""The map from whitened coordinates to the log-density, and its gradient.

It has four stages: rescale z for any information that is not diagonal, color it with the prior's
root of the covariance at this ℓ, add the mean, and apply the soft bounds.

z has one more coordinate than a normalized density has degrees of freedom. The extra one sets
the constant mode, which gets a unit normal density of its own. The log-density of z under the
prior is then ``log_volume − energy``.
"""

import math
from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats, add_scaled, dot, get_unowned_view, kernel, sum_array, take_matrix
from pmfield.linking import linked_kernel
from pmfield.priors.coloring import (
    apply_coloring,
    apply_coloring_adjoint,
    correct_prior,
    correct_prior_adjoint,
    get_tape_size,
)
from pmfield.priors.state import add_energy_gradient, compute_energy, compute_innovation_sd
from pmfield.reparameterization.layout import (
    WhiteningTransform,
    interpolate_knots,
    split_knot,
    unpack_transform,
)
from pmfield.reparameterization.low_rank import apply_low_rank, apply_low_rank_adjoint
from pmfield.reparameterization.soft_bounds import apply_soft_bound, apply_soft_bound_adjoint

__all__ = ["unwhiten_field", "unwhiten_field_adjoint"]


class _Tape(NamedTuple):
    """The intermediate values of the forward pass."""

    knot_row: Floats
    rescaled_z: Floats
    projection: Floats
    coloring: Floats
    state: Floats
    masses: Floats
    bounds: Floats


@kernel
def _split_tape(transform: WhiteningTransform, tape: Floats) -> _Tape:
    layout = transform.layout
    knot_row, offset = take_matrix(tape, 0, 1, transform.knots.shape[1])
    z, offset = take_matrix(tape, offset, 1, layout.cell_count)
    projection, offset = take_matrix(tape, offset, 1, transform.low_rank_basis.shape[0])
    coloring, offset = take_matrix(tape, offset, 1, get_tape_size(layout))
    state, offset = take_matrix(tape, offset, 1, layout.size)
    masses, offset = take_matrix(tape, offset, 1, layout.cell_count)
    bounds, offset = take_matrix(tape, offset, transform.empty_ranges.shape[0], 2)
    return _Tape(knot_row[0], z[0], projection[0], coloring[0], state[0], masses[0], bounds)


@linked_kernel
def unwhiten_field(
    packed: Floats, z: Floats, log_scale: float
) -> tuple[Floats, float, float, Floats]:
    """Return the log-density on each cell, ``energy``, ``log_volume`` and a tape for the gradient.

    If the prior has fewer variables than cells, z needs only one entry for each variable.
    """
    transform = unpack_transform(packed)
    layout, size = transform.layout, transform.layout.cell_count
    tape_size = transform.knots.shape[1] + get_tape_size(layout) + layout.size + 2 * size
    buffer = np.empty(tape_size + transform.empty_ranges.size + transform.low_rank_basis.shape[0])
    tape = _split_tape(transform, buffer)
    state, masses = tape.state, tape.masses
    knot = interpolate_knots(transform, log_scale, 0.0, tape.knot_row)
    sigma = compute_innovation_sd(transform.eta, log_scale)

    for j in range(z.size):
        tape.rescaled_z[j] = z[j]
    log_volume = transform.log_constant + apply_low_rank(
        transform.low_rank_basis, knot.low_rank_matrix, tape.rescaled_z, tape.projection
    )
    log_volume += apply_coloring(
        transform.coloring, sigma, knot.coloring_parameters, tape.rescaled_z, state, tape.coloring
    )
    add_scaled(state, 1.0, knot.mean)
    for index in range(tape.bounds.shape[0]):
        log_volume += apply_soft_bound(transform, knot, index, state, tape.bounds[index])
    log_volume += correct_prior(transform.coloring, sigma, tape.rescaled_z, state, tape.coloring)
    constant = dot(knot.constant_weights, state) - dot(knot.constant_weights, knot.mean)
    log_volume -= constant**2 / 2

    min_phi = state[0]
    for j in range(size):
        min_phi = min(min_phi, state[j])
    for j in range(size):
        masses[j] = math.exp(-min(state[j] - min_phi, 500.0))
    total = dot(transform.base_measure, masses)
    log_density, shift = np.empty(size), min_phi - math.log(total)
    for j in range(size):
        masses[j] *= transform.base_measure[j] * (1.0 / total)
        log_density[j] = transform.log_jacobian[j] - state[j] + shift
    return log_density, compute_energy(layout, sigma, state), log_volume, buffer


@linked_kernel
def unwhiten_field_adjoint(
    packed: Floats,
    z: Floats,
    log_scale: float,
    buffer: Floats,
    grad_log_density: Floats,
    grad_energy: float,
    grad_log_volume: float,
) -> tuple[Floats, float]:
    """The gradient by z and by log(ℓ/L), from the cotangents of ``unwhiten_field``'s outputs."""
    transform = unpack_transform(packed)
    layout, size = transform.layout, transform.layout.cell_count
    tape = _split_tape(transform, buffer)
    state, row_size = tape.state, tape.knot_row.size
    knot = split_knot(transform, tape.knot_row)
    work = np.empty(z.size + row_size + state.size)
    grad_z = get_unowned_view(work, 0, z.size)
    derivative = interpolate_knots(
        transform, log_scale, 1.0, get_unowned_view(work, z.size, row_size)
    )
    sigma = compute_innovation_sd(transform.eta, log_scale)

    grad_state = get_unowned_view(work, z.size + row_size, state.size)
    grad_state[:] = 0.0
    weights = knot.constant_weights
    grad_constant = -grad_log_volume * (dot(weights, state) - dot(weights, knot.mean))
    total = sum_array(grad_log_density)
    for j in range(size):
        grad_state[j] = total * tape.masses[j] - grad_log_density[j] + grad_constant * weights[j]
    grad_log_sigma = add_energy_gradient(layout, sigma, state, grad_energy, grad_state)
    grad_log_sigma += correct_prior_adjoint(
        transform.coloring, sigma, state, tape.coloring, grad_log_volume, grad_state
    )
    grad_log_scale = grad_constant * (
        dot(derivative.constant_weights, state)
        - dot(derivative.constant_weights, knot.mean)
        - dot(weights, derivative.mean)
    )

    for index in range(tape.bounds.shape[0] - 1, -1, -1):
        grad_log_scale += apply_soft_bound_adjoint(
            knot, derivative, index, tape.bounds[index], grad_state, grad_log_volume
        )
    grad_log_scale += dot(grad_state, derivative.mean)
    by_log_scale, by_log_sigma = apply_coloring_adjoint(
        transform.coloring,
        sigma,
        knot.coloring_parameters,
        derivative.coloring_parameters,
        tape.rescaled_z,
        tape.coloring,
        grad_state,
        grad_log_volume,
        grad_z,
    )
    if tape.projection.size:
        matrices = knot.low_rank_matrix, derivative.low_rank_matrix
        grad_log_scale += apply_low_rank_adjoint(
            transform.low_rank_basis, *matrices, tape.projection, grad_z, grad_log_volume
        )
    grad_log_scale += by_log_scale + (0.5 - transform.eta) * (grad_log_sigma + by_log_sigma)
    return work[: z.size], grad_log_scale  # Returning `work` keeps its unowned views valid.
