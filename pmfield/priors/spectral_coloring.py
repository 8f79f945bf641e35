"""The spectral prior's coloring map: one sd for each mode of a basis that diagonalizes H."""

import math
from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats, add_scaled, dot, kernel, sum_array, take_matrix
from pmfield.linking import linked_kernel
from pmfield.priors.state import LAYOUT_SIZE, StateLayout, unpack_layout

__all__ = ["TAG", "SpectralColoring", "apply_coloring", "apply_coloring_adjoint"]

TAG = 1


class SpectralColoring(NamedTuple):
    """Implements `Coloring`. Its parameters are the sd of the constant, then those over σ."""

    layout: StateLayout
    modes: Floats
    rotation: Floats
    """From the prior's amplitudes to those of ``modes``."""

    @property
    def log_normalizer(self) -> float:
        return -len(self.modes) * math.log(2 * math.pi) / 2

    def pack_constants(self) -> Floats:
        return np.concatenate([[*self.layout, TAG], self.modes.ravel()])

    def compute_parameters(self, sigma: float, weights: Floats) -> Floats:
        return np.append(weights.sum(), 1 + sigma**2 * (self.modes**2 @ weights)) ** -0.5

    def convert_state(self, state: Floats) -> Floats:
        field, amplitudes = np.split(state, [self.layout.cell_count])
        return np.append(field, self.rotation @ amplitudes)


@kernel
def _unpack_modes(packed: Floats) -> Floats:
    layout = unpack_layout(packed)
    return take_matrix(packed, LAYOUT_SIZE + 1, layout.latent_count, layout.cell_count)[0]


@linked_kernel
def apply_coloring(packed: Floats, sigma: float, sds: Floats, z: Floats, state: Floats) -> float:
    """See ``coloring.apply_coloring``."""
    modes = _unpack_modes(packed)
    count, size = modes.shape
    state[:size] = sds[0] * z[0]
    log_determinant = math.log(sds[0])
    for i in range(count):
        state[size + i] = sigma * sds[i + 1] * z[i + 1]
        add_scaled(state, state[size + i], modes[i])
        log_determinant += math.log(sds[i + 1])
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
    modes = _unpack_modes(packed)
    count, size = modes.shape
    grad_z[0] = sds[0] * sum_array(grad_state[:size])
    for i in range(count):
        grad_z[i + 1] = sigma * sds[i + 1] * (grad_state[size + i] + dot(modes[i], grad_state))
    grad_log_scale = 0.0
    for i in range(count + 1):
        grad_log_scale += sd_derivatives[i] / sds[i] * (grad_z[i] * z[i] + grad_log_determinant)
    return grad_log_scale, dot(grad_z[1 : count + 1], z[1:])
