"""The smoothness prior of a two-dimensional field: a tensor-product penalized spline.

The state is φ, the amplitudes of the unpenalized directions, the weighted differences of the
penalized coefficients, and then those coefficients. Their Hessian is banded. The intercepts and the
unpenalized directions border it, so the factor stays accurate up to ℓ = ∞.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.priors.banded import (
    add_outer_products,
    compute_quadratic_forms,
    expand_band,
    invert_band,
)
from pmfield.priors.protocol import NonCenteredMap
from pmfield.priors.state import StateLayout
from pmfield.priors.tensor_coloring import TensorColoring
from pmfield.priors.tensor_structure import TensorStructure

__all__ = ["ENGINE_ETA", "UNPENALIZED_SD", "TensorFactor", "TensorPrior"]

ENGINE_ETA = 2.5
"""At η = 3 in two dimensions σ = (ℓ/L)^(1 − η), which is the engines' (ℓ/L)^(1/2 − ENGINE_ETA)."""

UNPENALIZED_SD = 300.0
"""The prior sd of the unpenalized amplitudes: flat in effect, but proper for any data."""

_MIN_WEIGHT = 1e-100  # Avoids slow subnormal numbers.


@dataclass(frozen=True, eq=False)
class TensorPrior:
    """Implements `Prior`. ``looseness`` is a factor on the sd of each penalized difference."""

    structure: TensorStructure
    base_measure: Floats
    looseness: Floats
    eta: float = ENGINE_ETA
    is_compiled: bool = False

    @property
    def order(self) -> int:
        return len(self.structure.intercepts) + len(self.structure.unpenalized)

    @cached_property
    def layout(self) -> StateLayout:
        cell_count, fixed_count = self.base_measure.size, len(self.structure.unpenalized)
        latent_count = fixed_count + self.looseness.size
        size = cell_count + latent_count + self.structure.is_free.size
        return StateLayout(size, cell_count, latent_count, fixed_count, UNPENALIZED_SD)

    def split_state(self, state: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Views of the four parts."""
        cells, middle = self.layout.cell_count, self.layout.cell_count + self.layout.fixed_count
        end = middle + self.looseness.size
        return state[:cells], state[cells:middle], state[middle:end], state[end:]

    def get_coefficients(self, state: Floats) -> Floats:
        """The spline coefficients of φ less the intercepts, as a matrix."""
        _, amplitudes, _, penalized = self.split_state(state)
        return (amplitudes @ self.structure.unpenalized + penalized).reshape(self.structure.shape)

    def rescale_state(self, state: Floats) -> Floats:
        """The state of this prior with the field of ``state``, which had another looseness."""
        state = state.copy()
        _, _, differences, penalized = self.split_state(state)
        differences[:] = self.structure.penalty.matrix @ penalized / self.looseness
        return state

    def factorize_hessian(self, sigma: float, weights: Floats) -> TensorFactor:
        information, coupling, border = self._build_blocks(weights)
        information *= sigma**2
        cholesky = _factorize_band(information + self.precision)
        coupling = _solve_band(cholesky, sigma * coupling.T)
        border_root, log_determinant = _invert_cholesky(border - coupling.T @ coupling)
        log_determinant += np.log(cholesky[:, 0] / self._cholesky[:, 0]).sum() + self._log_constant
        return TensorFactor(self, sigma, cholesky, coupling, border_root, log_determinant)

    def build_coloring(self, weights: Floats) -> TensorColoring:
        from scipy.linalg import eigh

        structure, is_free = self.structure, self.structure.is_free
        if (count := self.order + is_free.sum()) > weights.size:
            raise ValueError(f"The prior has {count} variables, but only {weights.size} cells.")
        information, coupling, border = self._build_blocks(weights)
        border_root, log_determinant = _invert_cholesky(border)
        coupling, block = border_root @ coupling[:, is_free], np.ix_(is_free, is_free)
        precision = expand_band(self.precision)[block]
        reduced = expand_band(information)[block] - coupling.T @ coupling
        eigenvalues, vectors = eigh(reduced, precision)
        # Each scaled mode moves the border so as to stay uncorrelated with it.
        borders = np.vstack([border_root, -(coupling @ vectors).T @ border_root])
        intercepts, amplitudes = np.split(borders, [len(structure.intercepts)], axis=1)
        coefficients = amplitudes @ structure.unpenalized
        coefficients[self.order :, is_free] += vectors.T
        modes = np.hstack([coefficients, intercepts @ structure.intercepts, amplitudes])
        projection = np.zeros((eigenvalues.size, is_free.size))
        projection[:, is_free] = vectors.T @ precision
        cells, latent_count = self.layout.cell_count, amplitudes.shape[1] + eigenvalues.size
        return TensorColoring(
            self.layout._replace(size=cells + latent_count, latent_count=latent_count),
            *(structure.first, structure.second, modes, eigenvalues.clip(0), projection),
            -log_determinant - self._log_constant - len(modes) * math.log(2 * math.pi) / 2,
        )

    def build_noncentered_map(self, grid: Grid) -> NonCenteredMap:
        raise TypeError("A tensor-product prior has fewer variables than its grid has cells.")

    @cached_property
    def precision(self) -> Floats:
        """The band of the penalized coefficients' precision at σ = 1, with 1 at the pinned ones."""
        structure, matrix = self.structure, self.structure.penalty.matrix
        band = np.zeros((structure.is_free.size, structure.band_width))
        add_outer_products(matrix.indptr, matrix.indices, matrix.data, self.looseness**-2, band)
        band[structure.penalty.pinned, 0] = 1.0
        return band

    def compute_difference_variances(self) -> Floats:
        """The prior variances of the weighted differences over σ². They are linearly dependent."""
        return _compute_difference_variances(self, invert_band(self._cholesky))

    @cached_property
    def _cholesky(self) -> Floats:
        return _factorize_band(self.precision.copy())

    @property
    def _log_constant(self) -> float:
        log_sds = self.layout.fixed_count * math.log(UNPENALIZED_SD)
        return log_sds - len(self.structure.intercepts) * math.log(2 * math.pi) / 2

    def _build_blocks(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The information on the coefficients, its coupling to the border, and the border's H."""
        structure, count = self.structure, len(self.structure.intercepts)
        weights = np.maximum(weights, _MIN_WEIGHT).reshape(structure.cell_shape)
        by_intercept = (
            structure.first.T @ weights * structure.intercepts[:, None]
        ) @ structure.second
        by_unpenalized = structure.project_fields(weights * structure.unpenalized_fields)
        coupling = np.vstack([by_intercept.reshape(count, -1), by_unpenalized])
        border = np.diag(np.full(self.order, UNPENALIZED_SD**-2))
        border[:count, :count] = np.diag(structure.intercepts @ weights.sum(axis=0))
        border[count:] += structure.unpenalized @ coupling.T
        border[:count, count:] = border[count:, :count].T
        return structure.build_information(weights), coupling * structure.is_free, border


class TensorFactor(NamedTuple):
    """Implements `HessianFactor`. z holds the border's entries, then one for each coefficient."""

    prior: TensorPrior
    sigma: float
    cholesky: Floats
    coupling: Floats
    border_root: Floats
    log_determinant: float

    def whiten_force(self, force: Floats) -> Floats:
        structure = self.prior.structure
        field, amplitudes, differences, penalized = self.prior.split_state(force)
        field = field.reshape(structure.cell_shape)
        projected = structure.project_fields(field)
        penalized = penalized + structure.penalty_transpose @ (differences / self.prior.looseness)
        z = _solve_band(self.cholesky, self.sigma * (projected + penalized) * structure.is_free)
        border = np.append(
            structure.intercepts @ field.sum(axis=0), structure.unpenalized @ projected + amplitudes
        )
        return np.append(self.border_root @ (border - z @ self.coupling), z)

    def color_noise(self, z: Floats) -> Floats:
        structure, order = self.prior.structure, self.prior.order
        border, count = z[:order] @ self.border_root, len(structure.intercepts)
        penalized = _solve_band(self.cholesky, z[order:] - self.coupling @ border, "T")
        penalized *= self.sigma * structure.is_free
        field = structure.evaluate_fields(border[count:] @ structure.unpenalized + penalized)
        field += border[:count] @ structure.intercepts
        differences = structure.penalty.matrix @ penalized / self.prior.looseness
        return np.concatenate([field.ravel(), border[count:], differences, penalized])

    def solve_system(self, force: Floats) -> Floats:
        return self.color_noise(self.whiten_force(force))

    def compute_variances(self) -> Floats:
        structure, covariance = self.prior.structure, self.sigma**2 * invert_band(self.cholesky)
        intercepts, amplitudes = np.split(self.border_root, [len(structure.intercepts)], axis=1)
        penalized = self.sigma * self._solve_border()
        fields = structure.evaluate_fields(amplitudes @ structure.unpenalized + penalized.T)
        fields += (intercepts @ structure.intercepts)[:, None]
        return np.concatenate(
            [
                (structure.compute_field_variances(covariance) + (fields**2).sum(axis=0)).ravel(),
                (amplitudes**2).sum(axis=0),
                self.sigma**2 * self.compute_difference_variances(),
                covariance[:, 0] * structure.is_free + (penalized**2).sum(axis=1),
            ]
        )

    def compute_difference_variances(self) -> Floats:
        """The posterior variances of the weighted differences, over σ²."""
        by_border = self.prior.structure.penalty.matrix @ self._solve_border()
        banded = _compute_difference_variances(self.prior, invert_band(self.cholesky))
        return banded + (by_border**2).sum(axis=1) / self.prior.looseness**2

    def _solve_border(self) -> Floats:
        """The penalized coefficients over σ for a unit of each of the border's entries of z."""
        return -_solve_band(self.cholesky, self.coupling @ self.border_root.T, "T")


def _compute_difference_variances(prior: TensorPrior, covariance: Floats) -> Floats:
    matrix = prior.structure.penalty.matrix
    forms = compute_quadratic_forms(matrix.indptr, matrix.indices, matrix.data, covariance)
    return forms / prior.looseness**2


def _factorize_band(band: Floats) -> Floats:
    """The Cholesky factor, in place. A failure gives NaN, which Newton's method reports."""
    from scipy.linalg.lapack import dpbtrf

    cholesky, status = dpbtrf(band.T, lower=True, overwrite_ab=True)
    return np.full_like(band, np.nan) if status else cholesky.T


def _solve_band(cholesky: Floats, right_side: Floats, transpose: str = "N") -> Floats:
    from scipy.linalg.lapack import dtbtrs

    return dtbtrs(cholesky.T, right_side, uplo="L", trans=transpose)[0]


def _invert_cholesky(matrix: Floats) -> tuple[Floats, float]:
    """L⁻¹ and log det L, or NaN if ``matrix`` is not positive definite."""
    from scipy.linalg.lapack import dpotrf, dtrtri

    cholesky, status = dpotrf(matrix, lower=True)
    if status:
        return np.full_like(matrix, np.nan), math.nan
    return dtrtri(cholesky, lower=True)[0], float(np.log(np.diag(cholesky)).sum())
