"""The cells on which the field lives."""

from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from pmfield.angles import wrap_angles
from pmfield.arguments import check_count, check_interval, check_unitless
from pmfield.grids.warp import Warp
from pmfield.jit import Floats

__all__ = ["MAX_CELLS", "TAIL_LENGTH", "Grid"]

MAX_CELLS = 65_536
TAIL_LENGTH = 1 / 32
"""Past an open end the density falls by a factor e over this fraction of the grid's length."""


class Grid:
    """``size`` equal cells between ``bounds``, on a line or, if ``periodic``, on a circle.

    A grid is immutable.

    Attributes
    ----------
    edges, centers, widths
        The cells, in the units of the data.
    warp
        The field's coordinate u(x).
    tails
        Whether the first and the last cell go on past their outer edge as an exponential tail
        in u. The tail is part of that cell, so every engine accounts for its mass.
    """

    edges: Floats
    widths: Floats
    knots: Floats
    periodic: bool
    warp: Warp
    tails: tuple[bool, bool]
    origin: float
    length: float

    def __init__(self, bounds: tuple[float, float], size: int, periodic: bool = False) -> None:
        lower, upper = check_interval("bounds", bounds)
        size = check_count("size", size, 2, MAX_CELLS)
        self._initialize_fields(
            np.linspace(lower, upper, size + 1), periodic, Warp(), (False, False)
        )

    @classmethod
    def from_edges(
        cls,
        edges: ArrayLike,
        periodic: bool = False,
        warp: Warp = Warp(),  # noqa: B008, RUF100 (immutable)
        tails: tuple[bool, bool] = (False, False),
    ) -> Self:
        """A grid whose cells may be unequal."""
        check_unitless("edges", edges)
        grid = cls.__new__(cls)
        grid._initialize_fields(np.array(edges, dtype=float), periodic, warp, tails)
        return grid

    def _initialize_fields(
        self, edges: Floats, periodic: bool, warp: Warp, tails: tuple[bool, bool]
    ) -> None:
        if edges.ndim != 1 or not 2 <= edges.size - 1 <= MAX_CELLS:
            raise ValueError(
                f"edges must be one row that bounds 2 to {MAX_CELLS:,} cells, "
                f"but has shape {edges.shape}. Merge or split bins."
            )
        if periodic and any(tails):
            raise ValueError(f"tails must be (False, False) if periodic=True, but is {tails!r}.")
        widths = edges[1:] - edges[:-1]
        if not (np.isfinite(edges).all() and (widths > 0).all()):
            raise ValueError(
                "edges must be finite and strictly increasing. If they come from bounds, the "
                "cells are narrower than float64 resolves: use fewer, or subtract an offset."
            )
        with np.errstate(all="ignore"):
            u = warp.forward(edges)
        if not np.isfinite(u).all():
            raise ValueError(
                f"edges span {edges[0]:g} to {edges[-1]:g}, which exceeds the domain of warp "
                f"({warp}). Set the warp's origin, and a logit's end, at or beyond the outer edges."
            )
        vars(self).update(
            edges=_set_read_only(edges),
            widths=_set_read_only(widths),
            knots=_set_read_only((u - u[0]) / (u[-1] - u[0])),
            periodic=bool(periodic),
            warp=warp,
            tails=tuple(tails),
            origin=float(u[0]),
            length=float(u[-1] - u[0]),
        )

    @property
    def size(self) -> int:
        return self.edges.size - 1

    @property
    def bounds(self) -> tuple[float, float]:
        return float(self.edges[0]), float(self.edges[-1])

    @cached_property
    def support(self) -> tuple[float, float]:
        """The bounds, with each open side moved out to the end of its tail."""
        ends = np.where(self.tails, self.from_unit(np.array([-np.inf, np.inf])), self.bounds)
        return float(ends[0]), float(ends[1])

    @cached_property
    def centers(self) -> Floats:
        return _set_read_only(self.edges[:-1] + self.widths / 2)

    @cached_property
    def spacings(self) -> Floats:
        """Cell widths in u, over the grid's length."""
        return _set_read_only(self.knots[1:] - self.knots[:-1])

    @cached_property
    def positions(self) -> Floats:
        """Cell midpoints in u, from 0 to 1."""
        return _set_read_only(self.knots[:-1] + self.spacings / 2)

    @property
    def base_measure(self) -> Floats:
        """The mass of each cell, tail included, where φ = 0."""
        # A new array each time: numba would compile the kernels again for a read-only one.
        base_measure = self.spacings.copy()
        base_measure[0] += TAIL_LENGTH * self.tails[0]
        base_measure[-1] += TAIL_LENGTH * self.tails[1]
        return base_measure

    @cached_property
    def spans(self) -> Floats:
        """A cell's mass over its density in x, which is its width, stretched by any tail."""
        return _set_read_only(self.widths * self.base_measure / self.spacings)

    def wrap(self, x: Floats) -> Floats:
        """Reduce angles to the bounds. On a line, return x unchanged."""
        return wrap_angles(x, *self.bounds) if self.periodic else x

    def to_unit(self, x: Floats) -> Floats:
        """The field's coordinate, scaled so that the grid runs from 0 to 1."""
        return (self.warp.forward(x) - self.origin) / self.length

    def from_unit(self, position: Floats) -> Floats:
        return self.warp.inverse(self.origin + self.length * position)

    def replace_edges(self, edges: Floats) -> Grid:
        """A grid of the same kind. Edges that the field's coordinate cannot resolve are merged."""
        is_distinct = np.diff(self.to_unit(edges), append=np.inf) > 1e-13
        return Grid.from_edges(edges[is_distinct], self.periodic, self.warp, self.tails)

    def transfer_masses(self, masses: Floats, target: Grid) -> Floats:
        """Cell masses, along the last axis, on ``target``, whose end cells take any excess."""
        edges = np.union1d(self.edges, target.edges.clip(*self.bounds))
        source, destination = (
            np.searchsorted(grid.edges[1:-1], edges[:-1], "right") for grid in (self, target)
        )
        cells, starts = np.unique(destination, return_index=True)
        pieces = masses[..., source] * (np.diff(edges) / self.widths[source])
        result = np.zeros((*masses.shape[:-1], target.size))
        result[..., cells] = np.add.reduceat(pieces, starts, axis=-1)
        return result

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"Cannot set {name}: a Grid is immutable. Build a new one.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"Cannot delete {name}: a Grid is immutable.")

    def __reduce__(self) -> tuple[Any, ...]:
        # Copied and unpickled arrays are writable, so the grid is rebuilt.
        return self.from_edges, (self.edges, self.periodic, self.warp, self.tails)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Grid)
            and (self.periodic, self.warp, self.tails) == (other.periodic, other.warp, other.tails)
            and np.array_equal(self.edges, other.edges)
        )

    def __hash__(self) -> int:
        return hash((self.bounds, self.size, self.periodic))

    def __repr__(self) -> str:
        return f"Grid(bounds={self.bounds}, size={self.size}, periodic={self.periodic})"


def _set_read_only(array: Floats) -> Floats:
    array.flags.writeable = False
    return array
