"""The random walk as a linear map from white noise."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.priors.legendre import build_legendre_projection

__all__ = ["RandomWalkNonCenteredMap"]

_EIGENMODE_COUNT = 64


@dataclass(frozen=True, eq=False)
class RandomWalkNonCenteredMap:
    """Implements `NonCenteredMap`.

    The noise is the innovations. On a line its last η entries are instead the Legendre
    coefficients of the null space, beginning with the constant.
    """

    grid: Grid
    steps: Floats
    """The divisors of the successive differences, of shape (η, cells)."""
    log_measure: float
    polynomial_sd: float

    @property
    def rank(self) -> int:
        return self.grid.size - (1 if self.grid.periodic else len(self.steps))

    @property
    def constant_index(self) -> int:
        return 0 if self.grid.periodic else self.rank

    @property
    def log_constant(self) -> float:
        if self.grid.periodic:
            return self.log_measure - math.log(2 * math.pi) / 2 - np.log(self.steps).sum()
        log_steps = sum(np.log(step[: -1 - k]).sum() for k, step in enumerate(self.steps))
        return self.log_measure - log_steps - (len(self.steps) - 1) * math.log(self.polynomial_sd)

    def color_noise(self, noise: Any, sigma: Any) -> Any:
        phi = sigma * self._integrate_innovations(noise)
        if self.rank == self.grid.size - 1:
            return phi
        return phi + noise[..., self.rank + 1 :] @ (self.polynomial_sd * self._legendre[0][1:])

    def whiten_field(self, phi: Any, sigma: Any) -> Any:
        size, differences = self.grid.size, phi
        indices = np.arange(size)
        for step in self.steps:
            differences = (differences[..., (indices + 1) % size] - differences) / step
        if self.grid.periodic:
            return differences / sigma
        selection = np.eye(len(self.steps), size, self.rank) * (indices > self.rank)
        coefficients = phi @ self._legendre[1].T / self.polynomial_sd
        return differences * (indices < self.rank) / sigma + coefficients @ selection

    def rotate_coordinates(self, z: Any, inverse: bool = False) -> Any:
        left, right = self._reflections[:: -1 if inverse else 1]
        return z - (z @ left) @ right.T

    @cached_property
    def _legendre(self) -> tuple[Floats, Floats]:
        return build_legendre_projection(self.grid, len(self.steps))

    def _integrate_innovations(self, innovations: Any) -> Any:
        """φ for σ = 1, with no component in the null space."""
        field = innovations
        for k, step in enumerate(self.steps[::-1]):
            if self.grid.periodic:  # Every difference must return to its first value.
                shift = np.ones_like(step) if k else step
                field = field - (field @ step)[..., None] * (shift / (shift @ step))
            increments = field * step
            field = increments.cumsum(axis=-1) - increments
        if self.grid.periodic:
            return field
        basis, projection = self._legendre
        return field - (field @ projection.T) @ basis

    @cached_property
    def _reflections(self) -> tuple[Floats, Floats]:
        """A product of Householder reflections, as I − left rightᵀ, which costs O(cells).

        Data inform the smooth modes most. Given coordinates of their own, each can have its own
        step size; the rest stay close to single innovations.
        """
        size, periodic, spacings = self.grid.size, self.grid.periodic, self.grid.spacings
        length = size if periodic else self.rank
        wavenumbers = np.arange(min(length, _EIGENMODE_COUNT + 1))[:, None]
        angles = np.pi * (np.arange(length) + 0.5) / length
        if periodic:
            angles = 2 * angles * ((wavenumbers + 1) // 2 * (-1) ** wavenumbers)
            trial = np.vstack([self.steps[-1], (np.cos(angles) + np.sin(angles))[1:]])
        else:
            trial = np.pad(np.cos(wavenumbers * angles), [(0, 0), (0, size - length)])
        modes = np.linalg.qr(trial.T)[0].T
        first = int(periodic)  # On a circle, φ does not depend on the first mode.
        fields = self._integrate_innovations(modes[first:])
        fields = (fields - (fields @ spacings)[:, None]) * np.sqrt(spacings)
        modes[first:] = np.linalg.svd(fields, full_matrices=False)[0].T @ modes[first:]

        vectors = np.triu(np.linalg.qr(modes.T, mode="raw")[0], 1).T + np.eye(size, len(modes))
        gram = vectors.T @ vectors
        inverse_factor = np.triu(gram) - np.diag(np.diag(gram)) / 2
        return vectors, np.linalg.solve(inverse_factor.T, vectors.T).T.copy()
