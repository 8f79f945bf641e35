"""The polynomials that a difference prior with free ends does not penalize."""

import numpy as np

from pmfield.grids.grid import Grid
from pmfield.jit import Floats

__all__ = ["build_legendre_projection"]

# By degree and power of x. `numpy.polynomial` takes longer to call than a saddle takes to solve.
_COEFFICIENTS = np.sqrt([[1], [3], [5], [7]]) * np.array(
    [[1, 0, 0, 0], [0, 1, 0, 0], [-0.5, 0, 1.5, 0], [0, -1.5, 0, 2.5]]
)


def build_legendre_projection(grid: Grid, count: int) -> tuple[Floats, Floats]:
    """The first ``count`` Legendre polynomials on the cells, and the rows that project on them.

    The polynomials are orthonormal under du/L. Both arrays have shape (count, cells).
    """
    basis = _COEFFICIENTS[:count] @ np.vander(2 * grid.positions - 1, 4, increasing=True).T
    weighted = basis * grid.spacings
    return basis, np.linalg.solve(weighted @ basis.T, weighted)
