"""The state vector of a prior, and the prior's energy on it.

A state holds φ on each cell, then the latent variables that generate φ, then any entries that
only the prior reads. The latent variables are independent normals. Storing them beside φ avoids
differencing φ, which loses all precision on fine grids and at large ℓ.
"""

import math
from typing import NamedTuple

from numba.extending import register_jitable

from pmfield.jit import Floats, add_scaled, dot

__all__ = [
    "LAYOUT_SIZE",
    "StateLayout",
    "add_energy_gradient",
    "compute_energy",
    "compute_innovation_sd",
    "unpack_layout",
]

_MIN_LOG_SIGMA = math.log(1e-60)


class StateLayout(NamedTuple):
    """The first ``fixed_count`` latent variables have sd ``fixed_sd``, and the rest have sd σ."""

    size: int
    cell_count: int
    latent_count: int
    fixed_count: int = 0
    fixed_sd: float = 1.0

    def get_latent(self, state: Floats) -> Floats:
        """A view of the latent variables."""
        return state[self.cell_count : self.cell_count + self.latent_count]


LAYOUT_SIZE = len(StateLayout._fields)


@register_jitable
def unpack_layout(packed: Floats) -> StateLayout:
    """The layout whose fields are the first entries of ``packed``."""
    return StateLayout(int(packed[0]), int(packed[1]), int(packed[2]), int(packed[3]), packed[4])


@register_jitable
def compute_innovation_sd(eta: float, log_scale: float) -> float:
    """σ = (ℓ/L)^(1/2 − η). Its lower limit represents ℓ = ∞."""
    return math.exp(max((0.5 - eta) * log_scale, _MIN_LOG_SIGMA))


@register_jitable
def compute_energy(layout: StateLayout, sigma: float, state: Floats) -> float:
    """S_smooth: the negative log-density of the latent variables, up to a constant."""
    fixed, scaled = _split_latent(layout, state)
    return (dot(fixed, fixed) / layout.fixed_sd**2 + dot(scaled, scaled) / sigma**2) / 2


@register_jitable
def add_energy_gradient(
    layout: StateLayout, sigma: float, state: Floats, factor: float, out: Floats
) -> float:
    """Add ``factor`` × ∂energy/∂state to ``out``, and return ``factor`` × ∂energy/∂log σ.

    The latent entries of ``out`` must be zero on entry.
    """
    fixed, scaled = _split_latent(layout, state)
    out_fixed, out_scaled = _split_latent(layout, out)
    add_scaled(out_fixed, factor / layout.fixed_sd**2, fixed)
    add_scaled(out_scaled, factor / sigma**2, scaled)
    return -dot(out_scaled, scaled)


@register_jitable
def _split_latent(layout: StateLayout, state: Floats) -> tuple[Floats, Floats]:
    start, middle = layout.cell_count, layout.cell_count + layout.fixed_count
    return state[start:middle], state[middle : start + layout.latent_count]
