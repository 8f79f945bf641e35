"""The tensor-product prior's coloring map: one sd for each mode of a basis that diagonalizes H.

z has one entry for each variable of the prior, which are far fewer than the cells. The intercepts
and the unpenalized directions come first, and σ does not scale them.
"""

import math
from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats, add_scaled, dot, get_unowned_view, kernel, take_matrix
from pmfield.linking import linked_kernel
from pmfield.priors.state import LAYOUT_SIZE, StateLayout, unpack_layout

__all__ = ["TAG", "TensorColoring", "apply_coloring", "apply_coloring_adjoint"]

TAG = 2


class TensorColoring(NamedTuple):
    """Implements `Coloring`. Its parameters are the sds of the scaled modes, over σ.

    Attributes
    ----------
    first, second
        The design matrix of each axis, by cell and basis function.
    modes
        One row for each entry of z: the spline coefficients, an offset for each cell of the second
        axis, and the latent variables that σ does not scale.
    eigenvalues
        The information on each scaled mode, at the weights that the modes were built for.
    projection
        From the end of the prior's state to the amplitudes of the scaled modes.
    """

    layout: StateLayout
    first: Floats
    second: Floats
    modes: Floats
    eigenvalues: Floats
    projection: Floats
    log_normalizer: float

    def pack_constants(self) -> Floats:
        header = [*self.layout, TAG, *self.first.shape, *self.second.shape, len(self.modes)]
        return np.concatenate([header, *map(np.ravel, (self.first, self.second.T, self.modes))])

    def compute_parameters(self, sigma: float, weights: Floats) -> Floats:
        return (1 + sigma**2 * self.eigenvalues) ** -0.5

    def convert_state(self, state: Floats) -> Floats:
        amplitudes = self.projection @ state[-self.projection.shape[1] :]
        return np.append(state[: self.layout.cell_count + self.layout.fixed_count], amplitudes)


@kernel
def _unpack_matrices(packed: Floats) -> tuple[Floats, Floats, Floats]:
    """The first design matrix, the transpose of the second, and the modes."""
    shape = get_unowned_view(packed, LAYOUT_SIZE + 1, 5)
    first, offset = take_matrix(packed, LAYOUT_SIZE + 6, int(shape[0]), int(shape[1]))
    second, offset = take_matrix(packed, offset, int(shape[3]), int(shape[2]))
    width = int(shape[1] * shape[3] + shape[2]) + unpack_layout(packed).fixed_count
    return first, second, take_matrix(packed, offset, int(shape[4]), width)[0]


@linked_kernel
def apply_coloring(packed: Floats, sigma: float, sds: Floats, z: Floats, state: Floats) -> float:
    """See ``coloring.apply_coloring``."""
    layout, (first, second, modes) = unpack_layout(packed), _unpack_matrices(packed)
    (row_count, first_size), (second_size, column_count) = first.shape, second.shape
    unscaled_count, offset = modes.shape[0] - sds.size, first_size * second_size
    values, log_determinant = np.zeros(modes.shape[1]), 0.0
    for i in range(unscaled_count):
        add_scaled(values, z[i], modes[i])
    for i in range(sds.size):
        amplitude = sigma * sds[i] * z[unscaled_count + i]
        state[layout.cell_count + layout.fixed_count + i] = amplitude
        add_scaled(values, amplitude, modes[unscaled_count + i])
        log_determinant += math.log(sds[i])
    for i in range(layout.fixed_count):
        state[layout.cell_count + i] = values[offset + column_count + i]

    field, row = get_unowned_view(state, 0, (row_count, column_count)), np.empty(column_count)
    for i in range(row_count):
        for j in range(column_count):
            field[i, j] = values[offset + j]
    for k in range(first_size):
        row[:] = 0.0
        for j in range(second_size):
            add_scaled(row, values[k * second_size + j], second[j])
        for i in range(row_count):
            if first[i, k] != 0.0:
                add_scaled(field[i], first[i, k], row)
    return log_determinant


@linked_kernel
def apply_coloring_adjoint(
    packed: Floats,
    sigma: float,
    sds: Floats,
    sd_derivatives: Floats,
    z: Floats,
    grad_state: Floats,
    grad_log_determinant: float,
    grad_z: Floats,
) -> tuple[float, float]:
    """See ``coloring.apply_coloring_adjoint``."""
    layout, (first, second, modes) = unpack_layout(packed), _unpack_matrices(packed)
    (row_count, first_size), (second_size, column_count) = first.shape, second.shape
    unscaled_count, offset = modes.shape[0] - sds.size, first_size * second_size
    grad_values, row = np.zeros(modes.shape[1]), np.empty(column_count)
    grad_field = get_unowned_view(grad_state, 0, (row_count, column_count))
    for k in range(first_size):
        row[:] = 0.0
        for i in range(row_count):
            if first[i, k] != 0.0:
                add_scaled(row, first[i, k], grad_field[i])
        for j in range(second_size):
            grad_values[k * second_size + j] = dot(row, second[j])
    for i in range(row_count):
        for j in range(column_count):
            grad_values[offset + j] += grad_field[i, j]
    for i in range(layout.fixed_count):
        grad_values[offset + column_count + i] = grad_state[layout.cell_count + i]

    grad_z[:] = 0.0
    for i in range(unscaled_count):
        grad_z[i] = dot(modes[i], grad_values)
    grad_log_scale, grad_log_sigma = 0.0, 0.0
    for i in range(sds.size):
        index, grad_latent = unscaled_count + i, grad_state[layout.size - sds.size + i]
        grad_z[index] = sigma * sds[i] * (grad_latent + dot(modes[index], grad_values))
        grad_log_sd = grad_z[index] * z[index]
        grad_log_sigma += grad_log_sd
        grad_log_scale += sd_derivatives[i] / sds[i] * (grad_log_sd + grad_log_determinant)
    return grad_log_scale, grad_log_sigma
