"""The matrices of a tensor-product spline prior that depend on neither ℓ nor the stiffness."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmfield.jit import Floats

__all__ = ["Penalty", "TensorStructure"]


class Penalty(NamedTuple):
    """The penalized differences of the coefficients.

    Attributes
    ----------
    matrix
        A CSR matrix with one row for each difference. Its ``pinned`` columns are zero.
    terms, positions
        For each row, the index of its derivative and its location in the unit square, (rows, 2).
    null_space
        Rows of coefficients that ``matrix`` would not penalize, apart from the intercepts.
    pinned
        The coefficients that are zero in the penalized part, which makes its prior proper.
    """

    matrix: Any
    terms: NDArray[np.intp]
    positions: Floats
    null_space: Floats
    pinned: NDArray[np.intp]


class _Products(NamedTuple):
    """The products of the basis functions whose supports overlap, and their entries in a band."""

    first: Floats
    second: Floats
    sources: NDArray[np.intp]
    rows: NDArray[np.intp]
    diagonals: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class TensorStructure:
    """φ = first @ coefficients @ second.T + intercepts, on cells that are flattened by rows.

    The coefficients are a penalized part plus a combination of the rows of ``unpenalized``.

    Attributes
    ----------
    first, second
        The design matrix of each axis, by cell and basis function.
    intercepts
        One row for each intercept, which is 1 on the cells of the second axis that it covers.
    """

    first: Floats
    second: Floats
    penalty: Penalty
    unpenalized: Floats
    intercepts: Floats

    @property
    def cell_shape(self) -> tuple[int, int]:
        return len(self.first), len(self.second)

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the coefficients."""
        return self.first.shape[1], self.second.shape[1]

    @cached_property
    def is_free(self) -> NDArray[np.bool_]:
        """Which coefficients of the penalized part are not pinned."""
        is_free = np.ones(self.unpenalized.shape[1], dtype=bool)
        is_free[self.penalty.pinned] = False
        return is_free

    @cached_property
    def band_width(self) -> int:
        matrix = self.penalty.matrix
        starts = matrix.indptr[:-1][np.diff(matrix.indptr) > 0]
        spans = np.maximum.reduceat(matrix.indices, starts) - matrix.indices[starts]
        return int(max(spans.max(), self._products.diagonals.max())) + 1

    @cached_property
    def penalty_transpose(self) -> Any:
        return self.penalty.matrix.T

    @cached_property
    def unpenalized_fields(self) -> Floats:
        return self.evaluate_fields(self.unpenalized)

    def evaluate_fields(self, coefficients: Floats) -> Floats:
        """The field of flat coefficients along the last axis, by row and column of cells."""
        matrices = coefficients.reshape(*coefficients.shape[:-1], *self.shape)
        return self.first @ (matrices @ self.second.T)

    def project_fields(self, fields: Floats) -> Floats:
        """The adjoint of ``evaluate_fields``."""
        return (self.first.T @ fields @ self.second).reshape(*fields.shape[:-2], self.is_free.size)

    def build_information(self, weights: Floats) -> Floats:
        """The band of the Hessian of ½ Σ weights φ² by the free coefficients."""
        products, band = self._products, np.zeros((self.is_free.size, self.band_width))
        values = products.first.T @ weights @ products.second
        band.ravel()[self._band_indices] = values.take(products.sources)
        return band

    def compute_field_variances(self, covariance: Floats) -> Floats:
        """The variance on each cell, from the band of the free coefficients' covariance."""
        products = self._products
        values = np.zeros((products.first.shape[1], products.second.shape[1]))
        entries = covariance.take(self._band_indices)
        values.flat[products.sources] = entries * (1 + (products.diagonals > 0))
        return products.first @ values @ products.second.T

    @cached_property
    def _band_indices(self) -> NDArray[np.intp]:
        return self._products.rows * self.band_width + self._products.diagonals

    @cached_property
    def _products(self) -> _Products:
        first, second, size = self.first, self.second, self.shape[1]
        (i, j), (k, m) = np.nonzero(np.triu(first.T @ first)), np.nonzero(second.T @ second)
        rows, columns = np.add.outer(i * size, k).ravel(), np.add.outer(j * size, m).ravel()
        sources = np.flatnonzero((columns >= rows) & self.is_free[rows] & self.is_free[columns])
        products = first[:, i] * first[:, j], second[:, k] * second[:, m]
        return _Products(*products, sources, rows[sources], (columns - rows)[sources])
