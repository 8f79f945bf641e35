"""Build grids for a sample, and its likelihood on them."""

import math
from dataclasses import dataclass

import numpy as np

from pmfield.data.binning import find_cell_indices
from pmfield.data.rounding import Lattice
from pmfield.grids.grid import Grid
from pmfield.grids.warp import Warp
from pmfield.jit import Floats
from pmfield.likelihoods.protocol import Likelihood
from pmfield.observations.observations import Observations
from pmfield.selection.snapping import snap_to_lattice

__all__ = ["GridBuilder"]

_MAX_EQUAL_CELLS = 512  # Unless more are asked for: a fractional η costs their cube.
_MAX_PADDING = 10  # In ranges of the data, for any warp.
_GROWTH = 1.25  # Of the width, from one cell of an extension to the next.
_MIN_EXTENSION_CELLS = 24
_MAX_STRETCH = 1.5  # Of an extension in x, over its length in the linear coordinate.
_OUTWARD = np.array([-1.0, 1.0])


@dataclass(frozen=True, eq=False)
class GridBuilder:
    """Builds grids for one sample, and its likelihood on them.

    Attributes
    ----------
    bounds
        As declared, with an infinite end for an open side.
    edges
        The finite edges of a histogram, whose bins are then the only cells within them.
    equal
        Whether cells must stay equal even for rounded data, as a fractional η needs.
    """

    observations: Observations
    bounds: tuple[float, float] = (-math.inf, math.inf)
    periodic: bool = False
    edges: Floats | None = None
    equal: bool = False

    @property
    def total(self) -> float:
        return self.observations.total

    @property
    def extremes(self) -> tuple[float, float]:
        return self.observations.points.extremes

    @property
    def has_fixed_edges(self) -> bool:
        return self.edges is not None

    @property
    def pilot(self) -> tuple[Floats, Floats]:
        """Sorted values and multiplicities: all of a small sample, a summary of a large one."""
        return self.observations.points.pilot

    @property
    def lattice(self) -> Lattice | None:
        return self.observations.points.lattice

    def build_grid(self, warp: Warp, size: int, exact: bool = False) -> Grid:
        """``size`` cells, equal in the warped coordinate, as far as rounding allows.

        Cells that rounding makes too narrow are merged or, if ``exact``, widened. Where censoring
        or truncation hides a range, wider cells are added beyond those.
        """
        if self.edges is not None:
            _check_domain(warp, self.edges[[0, -1]])
            return self._extend_edges(self.edges, warp)
        ends = self._compute_ends(warp)
        if self.equal and not exact:
            size = min(size, _MAX_EQUAL_CELLS)
        if self.equal and self.lattice:
            size = min(size, max(round((ends[1] - ends[0]) / self.lattice.step), 2))
        start, stop = warp.forward(ends)
        edges = warp.inverse(np.linspace(start, stop, size + 1))
        edges[0], edges[-1] = ends
        if not (edges[1:] > edges[:-1]).all():  # The cells are finer than float64.
            edges = np.unique(edges.clip(*ends))
        return self._extend_edges(
            edges if self.equal else self._snap_edges(edges, warp, exact), warp
        )

    def build_likelihood(self, grid: Grid, pilot: bool = False) -> Likelihood:
        """The likelihood on ``grid``. With ``pilot`` it is approximate for a large sample."""
        return self.observations.build_likelihood(grid, pilot, apportion=self.equal)

    def count_points(self, grid: Grid) -> Floats:
        """The approximate counts of the representative values."""
        return self.observations.points.count_points(grid.edges, True, self.equal)

    def insert_edges(self, grid: Grid, new_edges: Floats, margin: float = 1e-3) -> Grid:
        """``grid`` with more edges, each moved to a rounding boundary.

        An edge within the fraction ``margin`` of a cell from an existing one is left out.
        """
        margins = margin * grid.widths
        if bins := self.observations.bins:
            new_edges = bins.snap_edges(new_edges)
        elif lattice := self.lattice:
            new_edges = lattice.get_boundary(lattice.find_nearest_boundary(new_edges))
            margins = np.full(grid.size, lattice.step / 4)
        cells = find_cell_indices(new_edges, grid.edges)
        distances = np.minimum(new_edges - grid.edges[cells], grid.edges[cells + 1] - new_edges)
        edges = np.union1d(grid.edges, new_edges[distances > margins[cells]])
        return grid.replace_edges(edges)

    @property
    def _tails(self) -> tuple[bool, bool]:
        return math.isinf(self.bounds[0]), math.isinf(self.bounds[1])

    def _compute_ends(self, warp: Warp) -> Floats:
        """The bounds or, on an open side, the extreme value and some padding."""
        bounds, extremes = np.array(self.bounds), np.array(self.extremes)
        _check_domain(warp, np.where(self._tails, extremes, bounds))
        if not any(self._tails):
            return bounds
        # The fewer the points, the more of the density lies beyond them.
        fraction = max(0.1, 1.5 / math.sqrt(max(self.total, 1)))
        u = warp.forward(extremes)
        with np.errstate(over="ignore"):
            padding = (warp.inverse(u + _OUTWARD * fraction * (u[1] - u[0])) - extremes) * _OUTWARD
        padding = np.minimum(padding, _MAX_PADDING * (extremes[1] - extremes[0]))
        ends = np.where(self._tails, extremes + _OUTWARD * padding, bounds)
        # Rounded values extend half a step further, and a cell or two must lie beyond that.
        wider = extremes + _OUTWARD * np.maximum(padding, 2.5 * self.observations.outer_step)
        return np.where(self._tails & _is_in_domain(warp, wider), wider, ends)

    def _extend_edges(self, edges: Floats, warp: Warp) -> Grid:
        """Add geometrically widening cells on each open side that hides part of the density."""
        extremes, pieces = np.array(self.extremes), [edges[:0], edges, edges[:0]]
        for end, extension in zip((0, -1), self.observations.extensions, strict=True):
            if not (self._tails[end] and (extension or self.has_fixed_edges)):
                continue
            u, extension = warp.forward(edges), max(extension, 0.5)
            # A warp would stretch the range to where the field can put a spike that nothing tests.
            limit = edges[end] + _OUTWARD[end] * _MAX_STRETCH * extension * np.ptp(extremes)
            with np.errstate(all="ignore"):
                max_length = abs(warp.forward(limit) - u[end])
            length = np.fmin(extension * np.ptp(warp.forward(extremes)), max_length)
            width = min(np.diff(u)[end], length / _MIN_EXTENSION_CELLS)
            count = math.ceil(math.log1p(length / width * (_GROWTH - 1)) / math.log(_GROWTH))
            distances = np.cumsum(_GROWTH ** np.arange(count))
            added = warp.inverse(u[end] + _OUTWARD[end] * length * distances / distances[-1])
            pieces[end] = np.sort(added[_is_in_domain(warp, added)])
        return Grid.from_edges(np.unique(np.concatenate(pieces)), self.periodic, warp, self._tails)

    def _snap_edges(self, edges: Floats, warp: Warp, exact: bool) -> Floats:
        if bins := self.observations.bins:
            snapped = bins.snap_edges(edges[1:-1])
            is_inside = (snapped > edges[0]) & (snapped < edges[-1])
            return np.union1d(snapped[is_inside], edges[[0, -1]])
        if (lattice := self.lattice) is None:
            return edges
        # For very fine steps, aliasing of the counts is far below their sampling noise.
        if lattice.step * math.sqrt(self.total) / np.diff(edges).min() < 0.1:
            return edges
        movable = self._tails & _is_in_domain(warp, edges[[0, -1]] + _OUTWARD * lattice.step)
        occupied = self.bounds if self.periodic else self.extremes
        return snap_to_lattice(edges, lattice, occupied, movable, exact)


def _check_domain(warp: Warp, ends: Floats) -> None:
    if not _is_in_domain(warp, ends).all():
        raise ValueError(
            f"coordinate ({warp}) is not defined over all of {ends[0]:g} to {ends[1]:g}. "
            "Move its origin or widen its scale, or pass its kind alone."
        )


def _is_in_domain(warp: Warp, x: Floats) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.isfinite(warp.forward(x))
