"""Cubic B-splines with equally spaced knots on the unit interval or the unit circle."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmfield.jit import Floats

__all__ = ["SplineBasis"]

_POWER_COEFFICIENTS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


class SplineBasis(NamedTuple):
    """``size`` basis functions. On a circle they are interleaved, to keep the Hessian banded."""

    size: int
    periodic: bool = False

    @property
    def interval_count(self) -> int:
        return self.size if self.periodic else self.size - 3

    def evaluate_sparse(self, positions: Floats) -> tuple[NDArray[np.intp], Floats]:
        """The indices and values of the four nonzero functions at each position, both (n, 4)."""
        scaled = positions * self.interval_count
        intervals = scaled.astype(np.intp).clip(0, self.interval_count - 1)
        t = scaled - intervals
        values = np.column_stack([np.ones_like(t), t, t * t, t * t * t]) @ _POWER_COEFFICIENTS
        indices = intervals[:, None] + np.arange(4)
        return self._get_order()[indices % self.size] if self.periodic else indices, values

    def build_design(self, positions: Floats) -> Floats:
        """The value of each function at each position, (n, size)."""
        design = np.zeros((positions.size, self.size))
        np.put_along_axis(design, *self.evaluate_sparse(positions), axis=1)
        return design

    def build_differences(self, order: int) -> tuple[Floats, Floats]:
        """Rows whose sum of squares approximates ∫ (∂^order φ)², and the position of each."""
        indices = np.arange(self.size + order * self.periodic) % self.size
        rows = np.diff(np.eye(self.size)[self._get_order()[indices]], order, axis=0)
        positions = (np.arange(len(rows)) + order / 2 - 1) / self.interval_count
        return rows * self.interval_count ** (order - 0.5), positions

    def build_polynomials(self, count: int) -> Floats:
        """Coefficients of the first ``count`` polynomials, with a mean square of 1, (count, size).

        On a circle only the constant is a polynomial.
        """
        count = min(count, 1) if self.periodic else count
        powers = np.vander(np.linspace(-1, 1, self.size), count, increasing=True)
        return np.linalg.qr(powers)[0].T * self.size**0.5

    def _get_order(self) -> NDArray[np.intp]:
        indices = np.arange(self.size)
        return np.minimum(2 * indices, 2 * (self.size - indices) - 1) if self.periodic else indices
