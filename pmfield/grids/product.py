"""The cells of a two-dimensional `DensityField`."""

import math
from typing import Any, NoReturn

import numpy as np

from pmfield.grids.grid import Grid
from pmfield.jit import Floats

__all__ = ["ProductGrid"]


class ProductGrid(Grid):
    """The product of two grids of equal cells, flattened like ``np.histogram2d(x, y)[0].ravel()``.

    Attributes
    ----------
    axes, shape
        The two grids, and their numbers of cells.
    centers
        The (x, y) of each cell, of shape (cells, 2).
    spans
        The area of each cell.

    Examples
    --------
    >>> grid = ProductGrid(Grid((0, 1), 10), Grid((0, 360), 12, periodic=True))
    >>> grid.shape, grid.size
    ((10, 12), 120)
    """

    axes: tuple[Grid, Grid]

    def __init__(self, x: Grid, y: Grid) -> None:
        for name, axis in {"x": x, "y": y}.items():
            if type(axis) is not Grid:
                raise TypeError(f"{name} must be a one-dimensional Grid, but is {axis!r}.")
            if axis.warp.kind != "linear" or any(axis.tails) or np.ptp(axis.spacings) > 1e-9:
                raise ValueError(
                    f"{name} must have equal cells, with no warp and no tails. Pass "
                    "Grid((lower, upper), cells)."
                )
        size, area = x.size * y.size, x.length * y.length
        # The prior has no free polynomials, as on a circle.
        vars(self).update(
            axes=(x, y),
            widths=np.full(size, area / size),
            knots=np.linspace(0, 1, size + 1),
            periodic=True,
            warp=x.warp,
            tails=(False, False),
            length=math.sqrt(area),
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.axes[0].size, self.axes[1].size

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def centers(self) -> Floats:  # type: ignore[override]
        meshes = np.meshgrid(*(axis.centers for axis in self.axes), indexing="ij")
        return np.stack(meshes, axis=-1).reshape(-1, 2)

    @property
    def edges(self) -> NoReturn:  # type: ignore[override]
        raise TypeError(
            "A ProductGrid takes counts, not points or one-dimensional results. Bin them with "
            "np.histogram2d(x, y, [axis.edges for axis in grid.axes]), and use DensityCounts."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.axes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ProductGrid) and self.axes == other.axes

    def __hash__(self) -> int:
        return hash(self.axes)

    def __repr__(self) -> str:
        return "ProductGrid({!r}, {!r})".format(*self.axes)
