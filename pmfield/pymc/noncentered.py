"""A field's prior as PyTensor graphs. All methods act along the last axis."""

import math
from typing import Any

import numpy as np
import pytensor.tensor as pt

from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.priors.factory import build_prior
from pmfield.priors.state import compute_innovation_sd

__all__ = ["NonCenteredPrior"]

_MIN_REFERENCE = 1e-100  # Keeps the field finite, and so invertible, where reference is zero.


class NonCenteredPrior:
    """One field's prior at every ℓ. ``reference`` has shape (..., cells), and a maximum of 1."""

    def __init__(
        self,
        grid: Grid,
        eta: float,
        polynomial_sd: float | None,
        looseness: Floats | None = None,
        reference: Floats | None = None,
    ) -> None:
        self.zero_cells = np.zeros(grid.size, dtype=bool) if reference is None else reference == 0
        if reference is not None:
            reference = np.maximum(reference, _MIN_REFERENCE)
        self.grid, self.eta, self.looseness, self.reference = grid, eta, looseness, reference
        self.polynomial_sd = None if grid.periodic else polynomial_sd
        self.map = build_prior(grid, eta, looseness, self.polynomial_sd).build_noncentered_map(grid)
        self.is_proper = self.polynomial_sd is not None or self.map.rank == grid.size - 1
        self.is_penalized = np.ones(grid.size)
        """1 for the entries of the noise that are unit normal under the prior, and otherwise 0."""
        index = self.map.constant_index
        self.is_penalized[index : index + 1 if self.is_proper else None] = 0
        self.log_noise_normalizer = float(self.is_penalized.sum()) * math.log(2 * math.pi) / 2
        self._offset = np.log(grid.spacings / grid.widths * (1 if reference is None else reference))

    def to_log_scale(self, ell: Any) -> Any:
        return pt.log(ell) - math.log(self.grid.length)

    def color_noise(self, noise: Any, ell: Any) -> Any:
        """The normalized log-density for white ``noise``."""
        phi = self.map.color_noise(noise, pt.exp(self._compute_log_sigma(ell))[..., None])
        log_spans = np.log(self.grid.spans)
        return pt.special.log_softmax(self._offset + log_spans - phi, axis=-1) - log_spans

    def whiten_field(self, log_density: Any, ell: Any) -> Any:
        """The inverse of ``color_noise``. It takes differences, so it loses digits at large ℓ."""
        sigma = pt.exp(self._compute_log_sigma(ell))[..., None]
        return self.map.whiten_field(self._offset - log_density, sigma)

    def compute_log_normalizer(self, ell: Any) -> Any:
        """Makes exp(−energy) a density of the differences between the cells and the first."""
        constant = self.map.log_constant - self.log_noise_normalizer
        return constant - self.map.rank * self._compute_log_sigma(ell)

    def _compute_log_sigma(self, ell: Any) -> Any:
        minimum = math.log(compute_innovation_sd(self.eta, math.inf))
        return pt.maximum((0.5 - self.eta) * self.to_log_scale(ell), minimum)
