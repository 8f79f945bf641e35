"""The smoothness prior of any real order η > ½ on a circle, as a sum of Fourier modes.

The state is φ and then the modes' amplitudes. The Hessian is dense, so time grows as the cube of
the number of cells.
"""

import math
from typing import NamedTuple

import numpy as np

from pmfield.grids.grid import Grid
from pmfield.grids.product import ProductGrid
from pmfield.jit import Floats
from pmfield.priors.spectral_coloring import SpectralColoring
from pmfield.priors.spectral_noncentered import SpectralNonCenteredMap
from pmfield.priors.state import StateLayout

__all__ = ["MAX_SPECTRAL_CELLS", "SpectralFactor", "SpectralPrior", "build_spectral_prior"]
__all__ += ["build_product_prior"]

MAX_SPECTRAL_CELLS = 2048


class SpectralPrior(NamedTuple):
    """Implements `Prior`: φ = constant + amplitudes @ modes, with Normal(0, σ²) amplitudes."""

    eta: float
    base_measure: Floats
    layout: StateLayout
    modes: Floats
    order: int = 1
    is_compiled: bool = False

    def factorize_hessian(self, sigma: float, weights: Floats) -> SpectralFactor:
        modes, total = self._center_modes(weights), float(weights.sum())
        scaled = modes * (sigma * np.sqrt(np.maximum(weights, 1e-100)))
        cholesky = np.linalg.cholesky(np.eye(len(modes)) + scaled @ scaled.T)
        log_determinant = np.log(np.diag(cholesky)).sum() + math.log(total / (2 * math.pi)) / 2
        return SpectralFactor(sigma, modes, cholesky, total**-0.5, log_determinant)

    def build_coloring(self, weights: Floats) -> SpectralColoring:
        modes = self._center_modes(weights)
        rotation = np.linalg.svd(modes * np.sqrt(weights), full_matrices=False)[0].T
        return SpectralColoring(self.layout, rotation @ modes, rotation)

    def build_noncentered_map(self, grid: Grid) -> SpectralNonCenteredMap:
        return SpectralNonCenteredMap(self.modes)

    def _center_modes(self, weights: Floats) -> Floats:
        """The modes less their weighted means, which decouples them from the constant."""
        return self.modes - (self.modes @ weights / weights.sum())[:, None]


class SpectralFactor(NamedTuple):
    """Implements `HessianFactor`. ``z[0]`` is the constant mode."""

    sigma: float
    modes: Floats
    cholesky: Floats
    constant_sd: float
    log_determinant: float

    def whiten_force(self, force: Floats) -> Floats:
        field_force, amplitude_force = np.split(force, [self.modes.shape[1]])
        z = self._solve_cholesky(self.modes @ field_force + amplitude_force)
        return np.append(self.constant_sd * field_force.sum(), z)

    def color_noise(self, z: Floats) -> Floats:
        amplitudes = self._solve_cholesky(z[1:], "T")
        return np.append(self.constant_sd * z[0] + amplitudes @ self.modes, amplitudes)

    def solve_system(self, force: Floats) -> Floats:
        return self.color_noise(self.whiten_force(force))

    def compute_variances(self) -> Floats:
        inverse = self._solve_cholesky(np.eye(len(self.modes)))
        field_variances = ((inverse @ self.modes) ** 2).sum(axis=0) + self.constant_sd**2
        return np.append(field_variances, (inverse**2).sum(axis=0))

    def _solve_cholesky(self, right_side: Floats, transpose: str = "N") -> Floats:
        from scipy.linalg import solve_triangular

        solution = solve_triangular(self.cholesky, right_side, transpose, True, check_finite=False)
        return self.sigma * solution


def build_product_prior(grid: ProductGrid, eta: float) -> SpectralPrior:
    """The eigenmodes of the Laplacian, with reflecting ends on an axis that is not periodic.

    In two dimensions σ = (ℓ/L)^(1 − η), so ``eta`` is the engines' exponent, η − ½.
    """
    if (size := grid.size) > MAX_SPECTRAL_CELLS:
        raise ValueError(
            f"A ProductGrid takes at most {MAX_SPECTRAL_CELLS:,} cells, but has {size:,}."
        )
    bases, squares = [], []
    for axis in grid.axes:
        k = np.arange(axis.size)
        turns = k / axis.size / (1 if axis.periodic else 2)
        angles = 2 * np.pi * np.outer(turns, k + 0.5)
        basis = np.cos(angles) + axis.periodic * np.sin(angles)
        bases.append(basis / np.sqrt((basis**2).mean(axis=1, keepdims=True)))
        squares.append((2 * np.sin(np.pi * turns) * grid.length / axis.widths[0]) ** 2)
    sds = np.add.outer(*squares).ravel()[1:, None] ** (-(eta + 0.5) / 2)
    layout = StateLayout(2 * size - 1, size, size - 1)
    return SpectralPrior(eta, grid.base_measure, layout, sds * np.kron(*bases)[1:])


def build_spectral_prior(grid: Grid, eta: float) -> SpectralPrior:
    size = grid.size
    if size > MAX_SPECTRAL_CELLS:
        raise ValueError(
            f"A fractional eta takes at most {MAX_SPECTRAL_CELLS:,} cells, but the grid has "
            f"{size:,}. Reduce grid_size, or use a whole eta."
        )
    if not np.allclose(grid.spacings * size, 1):
        raise ValueError("A fractional eta needs equal cells. Use equal bins, or a whole eta.")
    k = np.arange(1, size)[:, None]
    angles = 2 * np.pi * (k * np.arange(size) % size) / size
    # Hartley modes, cos + sin, are real, orthogonal and diagonalize every symmetric circulant.
    modes = (2 * size * np.sin(np.pi * k / size)) ** -eta * (np.cos(angles) + np.sin(angles))
    return SpectralPrior(eta, grid.base_measure, StateLayout(2 * size - 1, size, size - 1), modes)
