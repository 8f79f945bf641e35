"""Symmetric banded matrices. ``band[i, d]`` is the entry (i + d, i), so ``band.T`` suits LAPACK."""

import numpy as np

from pmfield.jit import Floats, dot, get_unowned_view, kernel

__all__ = ["add_outer_products", "compute_quadratic_forms", "expand_band", "invert_band"]


@kernel
def add_outer_products(
    offsets: np.ndarray, indices: np.ndarray, values: Floats, weights: Floats, band: Floats
) -> None:
    """Add Dᵀ diag(weights) D, for the CSR matrix D with sorted ``indices``."""
    for row in range(weights.size):
        for a in range(offsets[row], offsets[row + 1]):
            for b in range(a, offsets[row + 1]):
                band[indices[a], indices[b] - indices[a]] += weights[row] * values[a] * values[b]


@kernel
def compute_quadratic_forms(
    offsets: np.ndarray, indices: np.ndarray, values: Floats, band: Floats
) -> Floats:
    """The diagonal of D S Dᵀ, for the CSR matrix D and the band of S."""
    forms = np.zeros(offsets.size - 1)
    for row in range(forms.size):
        for a in range(offsets[row], offsets[row + 1]):
            forms[row] += values[a] ** 2 * band[indices[a], 0]
            for b in range(a + 1, offsets[row + 1]):
                forms[row] += 2 * values[a] * values[b] * band[indices[a], indices[b] - indices[a]]
    return forms


@kernel
def invert_band(cholesky: Floats) -> Floats:
    """The band of (L Lᵀ)⁻¹ from that of L, which must be C-contiguous, by Takahashi's recursion."""
    size, width = cholesky.shape
    stride = 2 * width - 1
    rows = np.zeros((size, stride))  # Whole rows, with the diagonal in the middle.
    for i in range(size - 1, -1, -1):
        count, factor = min(width, size - i), -1 / cholesky[i, 0]
        column = get_unowned_view(cholesky, i * width + 1, count - 1)
        for d in range(1, count):
            row = get_unowned_view(rows, (i + d) * stride + width - d, count - 1)
            rows[i, width - 1 + d] = rows[i + d, width - 1 - d] = factor * dot(column, row)
        rows[i, width - 1] = factor * (factor + dot(column, rows[i, width:]))
    return rows[:, width - 1 :].copy()


def expand_band(band: Floats) -> Floats:
    """The dense matrix."""
    size = len(band)
    dense = np.zeros((size, size))
    for d in range(min(band.shape[1], size)):
        indices = np.arange(size - d)
        dense[indices + d, indices] = dense[indices, indices + d] = band[: size - d, d]
    return dense
