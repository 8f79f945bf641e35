"""The random walk's coloring map: the unconstrained root, then conditioning by kriging."""

import math
from typing import NamedTuple

import numpy as np

from pmfield.jit import (
    Floats,
    add_scaled,
    allocate_stack_array,
    dot,
    get_unowned_view,
    kernel,
    take_matrix,
)
from pmfield.priors.state import LAYOUT_SIZE, StateLayout, unpack_layout
from pmfield.priors.state_space import (
    apply_root,
    apply_root_adjoint,
    compute_log_determinant,
    factorize_banded,
    get_root_size,
    split_root,
)

__all__ = ["TAG", "RandomWalkColoring", "apply_coloring", "apply_coloring_adjoint"]

TAG = 0


class RandomWalkColoring(NamedTuple):
    """Implements `Coloring`. The fields are those of `RandomWalkPrior`."""

    layout: StateLayout
    order: int
    periodic: bool
    log_measure: float
    steps: Floats
    constraint_matrix: Floats
    auxiliary_matrix: Floats

    @property
    def log_normalizer(self) -> float:
        normal_count = self.layout.cell_count - self.order + len(self.auxiliary_matrix)
        return self.log_measure - normal_count * math.log(2 * math.pi) / 2

    def pack_constants(self) -> Floats:
        header = [*self.layout, TAG, self.order, self.periodic, len(self.auxiliary_matrix)]
        arrays = self.steps, self.constraint_matrix, self.auxiliary_matrix
        return np.concatenate([header, *map(np.ravel, arrays)])

    def compute_parameters(self, sigma: float, weights: Floats) -> Floats:
        root = factorize_banded(self.steps, self.order, sigma, weights)
        if not len(self.auxiliary_matrix):
            return root
        return np.concatenate([root, *map(np.ravel, self._compute_kriging(sigma, root))])

    def convert_state(self, state: Floats) -> Floats:
        return state

    def _compute_kriging(self, sigma: float, root: Floats) -> tuple[Floats, Floats]:
        """The ``auxiliary_gain`` and ``kriging_fields`` of `_Parameters`."""
        size, count = self.layout.cell_count, len(self.auxiliary_matrix)
        whitened, responses = np.empty((count, size)), np.empty((count, self.layout.size))
        for constraint, z, response in zip(
            self.constraint_matrix, whitened, responses, strict=True
        ):
            apply_root_adjoint(self.steps, self.order, sigma, root, constraint, z, np.empty(size))
            apply_root(self.steps, self.order, sigma, root, z, response, np.empty((size, 4)))
        auxiliary_sd = sigma if self.periodic else self.layout.fixed_sd
        unit = np.ones(count)
        unit[-1] = sigma if self.periodic else 1  # Brings a circle's last constraint to order one.
        covariance = whitened @ whitened.T / np.outer(unit, unit)
        inverse_root = np.linalg.inv(np.linalg.cholesky(covariance))
        coupling = inverse_root @ (auxiliary_sd * self.auxiliary_matrix / unit[:, None])
        # The lower root of (I + AᵀA)⁻¹, by QR: forming AᵀA would round away the identity.
        stacked = np.vstack([coupling, np.eye(count)])[:, ::-1]
        auxiliary_root = np.linalg.inv(np.linalg.qr(stacked, mode="r"))[::-1, ::-1]
        fields = inverse_root.T @ inverse_root @ (responses / unit[:, None]) / unit[:, None]
        return np.tril(auxiliary_root * np.sign(np.diag(auxiliary_root)) @ inverse_root), fields


class _Parameters(NamedTuple):
    root: Floats
    auxiliary_gain: Floats
    """Maps the unconstrained walk's constraint residuals to the auxiliary variables."""
    kriging_fields: Floats
    """For each constraint, the state that changes its residual by one and no other residual."""


@kernel
def _unpack_constants(packed: Floats) -> RandomWalkColoring:
    layout, count = unpack_layout(packed), int(packed[LAYOUT_SIZE + 3])
    steps, offset = take_matrix(packed, LAYOUT_SIZE + 4, layout.cell_count, 4)
    constraints, offset = take_matrix(packed, offset, count, layout.size)
    auxiliary, offset = take_matrix(packed, offset, count, count)
    order, periodic = int(packed[LAYOUT_SIZE + 1]), packed[LAYOUT_SIZE + 2] > 0
    return RandomWalkColoring(layout, order, periodic, 0.0, steps, constraints, auxiliary)


@kernel
def _split_parameters(coloring: RandomWalkColoring, row: Floats) -> _Parameters:
    count, root_size = coloring.auxiliary_matrix.shape[0], get_root_size(coloring.layout.cell_count)
    gain, offset = take_matrix(row, root_size, count, count)
    fields, offset = take_matrix(row, offset, count, coloring.layout.size)
    return _Parameters(get_unowned_view(row, 0, root_size), gain, fields)


@kernel
def _get_residual_scale(coloring: RandomWalkColoring, sigma: float, index: int) -> float:
    """The factor that ``auxiliary_gain`` omits. A circle's last residual already scales with σ."""
    if not coloring.periodic:
        return coloring.layout.fixed_sd
    return 1.0 if index == coloring.order - 1 else sigma


@kernel
def apply_coloring(
    packed: Floats, sigma: float, row: Floats, z: Floats, state: Floats, tape: Floats
) -> float:
    """See ``coloring.apply_coloring``."""
    coloring = _unpack_constants(packed)
    size, count = coloring.layout.cell_count, coloring.auxiliary_matrix.shape[0]
    root, gain, fields = _split_parameters(coloring, row)
    differences, residuals = (
        get_unowned_view(tape, 0, (size, 4)),
        get_unowned_view(tape, 4 * size, 4),
    )
    apply_root(coloring.steps, coloring.order, sigma, root, z, state, differences)
    log_determinant = compute_log_determinant(root, size, coloring.order)
    auxiliary = get_unowned_view(state, size, count)
    for i in range(count):
        residuals[i] = dot(coloring.constraint_matrix[i], state)
        log_determinant += math.log(gain[i, i])
        for k in range(i + 1):
            auxiliary[i] += gain[i, k] * _get_residual_scale(coloring, sigma, k) * residuals[k]
    for i in range(count):
        add_scaled(state, -dot(coloring.auxiliary_matrix[i], auxiliary) - residuals[i], fields[i])
    return log_determinant


@kernel
def apply_coloring_adjoint(
    packed: Floats,
    sigma: float,
    row: Floats,
    row_derivative: Floats,
    z: Floats,
    tape: Floats,
    grad_state: Floats,
    grad_log_determinant: float,
    grad_z: Floats,
) -> tuple[float, float]:
    """See ``coloring.apply_coloring_adjoint``."""
    coloring = _unpack_constants(packed)
    size, order = coloring.layout.cell_count, coloring.order
    parameters = _split_parameters(coloring, row)
    derivatives = _split_parameters(coloring, row_derivative)
    residuals = get_unowned_view(tape, 4 * size, 4)
    grad_log_scale, grad_log_sigma = _apply_kriging_adjoint(
        coloring, sigma, parameters, derivatives, residuals, grad_state, grad_log_determinant
    )

    _, noise, start = split_root(parameters.root, size)
    d_gains, d_noise, d_start = split_root(derivatives.root, size)
    work = np.empty(size)  # First, the gradient by the initial differences and the innovations.
    apply_root_adjoint(coloring.steps, order, sigma, parameters.root, grad_state, grad_z, work)
    for j in range(order, size):
        for k in range(4):
            d_gains[j, k] *= work[j]
    grad_log_scale -= dot(d_gains[order:].ravel(), tape)
    for i in range(order):
        grad_log_scale += grad_log_determinant * d_start[i, i] / start[i, i]
        grad_log_scale += work[i] * dot(d_start[i, :order], z)
    for i in range(size):  # Now d log noise / d log ℓ, and the gradient by log noise.
        d_noise[i] /= noise[i]
        work[i] = grad_z[i] * z[i] + grad_log_determinant
    grad_log_scale += dot(d_noise[order:], work[order:])
    return grad_log_scale, grad_log_sigma + dot(grad_z[order:size], z[order:])


@kernel
def _apply_kriging_adjoint(
    coloring: RandomWalkColoring,
    sigma: float,
    parameters: _Parameters,
    derivatives: _Parameters,
    residuals: Floats,
    grad_state: Floats,
    grad_log_determinant: float,
) -> tuple[float, float]:
    size, count = coloring.layout.cell_count, coloring.auxiliary_matrix.shape[0]
    gain, d_gain = parameters.auxiliary_gain, derivatives.auxiliary_gain
    grad_log_scale, grad_log_sigma = 0.0, 0.0
    work = allocate_stack_array()
    auxiliary, grad_auxiliary, grad_residuals = work[0], work[1], work[2]
    for i in range(count):
        for k in range(i + 1):
            auxiliary[i] += gain[i, k] * _get_residual_scale(coloring, sigma, k) * residuals[k]
        grad_auxiliary[i] = grad_state[size + i]
    for i in range(count):
        grad_residuals[i] = -dot(grad_state, parameters.kriging_fields[i])
        add_scaled(grad_auxiliary, grad_residuals[i], coloring.auxiliary_matrix[i])
        shift = dot(coloring.auxiliary_matrix[i], auxiliary) + residuals[i]
        grad_log_scale -= shift * dot(grad_state, derivatives.kriging_fields[i])
    for i in range(count):
        grad_log_scale += grad_log_determinant * d_gain[i, i] / gain[i, i]
        for k in range(i + 1):
            cotangent = grad_auxiliary[i] * _get_residual_scale(coloring, sigma, k)
            grad_residuals[k] += cotangent * gain[i, k]
            grad_log_scale += cotangent * d_gain[i, k] * residuals[k]
            if coloring.periodic and k < count - 1:
                grad_log_sigma += cotangent * gain[i, k] * residuals[k]
    for i in range(count):
        add_scaled(grad_state, grad_residuals[i], coloring.constraint_matrix[i])
    return grad_log_scale, grad_log_sigma
