"""The counts of exact or rounded points on any cells."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pmfield.data.binning import bin_counts, find_cell_indices
from pmfield.data.rounding import Lattice
from pmfield.data.ties import SUBSAMPLE_SIZE, count_unique, select_subsample
from pmfield.jit import Floats

__all__ = ["CellCounter"]

_PILOT_BINS = 2048  # Of each of three kinds.


@dataclass(frozen=True, eq=False)
class CellCounter:
    """Counts one set of points, on a line or a circle, on one set of cells after another."""

    values: Floats
    multiplicities: Floats | None
    extremes: tuple[float, float]
    lattice: Lattice | None
    bounds: tuple[float, float]
    periodic: bool
    _histograms: dict[bytes, Floats] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def pilot(self) -> tuple[Floats, Floats]:
        """Distinct values in order, and their multiplicities.

        A large sample is summarized by the centers and counts of several thousand narrow bins.
        """
        if not self._is_large:
            return count_unique(self.values, self.multiplicities)
        edges, counts = self._fine_histogram
        centers = edges[:-1] + np.diff(edges) / 2
        if lattice := self.lattice:  # Then the summary of a few sites is exact.
            centers = lattice.origin + lattice.step * lattice.find_nearest_site(centers)
        return centers.clip(*self.extremes)[counts != 0], counts[counts != 0]

    def count_points(self, edges: Floats, pilot: bool = False, apportion: bool = False) -> Floats:
        """The counts between ``edges``.

        With ``pilot`` they are approximate, at a cost free of N. With ``apportion`` the edges may
        split rounding intervals, whose points are then shared out evenly.
        """
        if apportion and self.lattice:
            fine = self._snap_edges(np.linspace(edges[0], edges[-1], 16 * edges.size))
            return _rebin_counts(fine, self.count_points(fine, pilot), edges)
        use_pilot = pilot and self._is_large
        counts = (
            _rebin_counts(*self._fine_histogram, edges) if use_pilot else self._bin_values(edges)
        )
        if self.periodic and self._wraparound_count:
            transfer = np.clip(self._wraparound_count, -counts[-1], counts[0])
            counts[[0, -1]] += [-transfer, transfer]
        return counts

    @property
    def _is_large(self) -> bool:
        return self.values.size > SUBSAMPLE_SIZE

    def _bin_values(self, edges: Floats) -> Floats:
        if self._is_large:
            return self._bin_large_sample(edges)
        values, multiplicities = self.pilot
        starts = np.searchsorted(values, edges)
        starts[0], starts[-1] = 0, values.size
        is_nonempty = starts[1:] > starts[:-1]
        counts = np.zeros(is_nonempty.size)
        counts[is_nonempty] = np.add.reduceat(multiplicities, starts[:-1][is_nonempty])
        return counts

    def _bin_large_sample(self, edges: Floats) -> Floats:
        """Grids that differ only beyond the data, as those of a model average do, share a pass."""
        first, last = find_cell_indices(np.array(self.extremes), edges).tolist()
        occupied = edges[first : last + 2]
        if (key := occupied[1:-1].tobytes()) not in self._histograms:
            self._histograms[key] = bin_counts(self.values, self.multiplicities, occupied)
        return np.pad(self._histograms[key], (first, edges.size - last - 2))

    def _snap_edges(self, edges: Floats) -> Floats:
        """Increasing edges with the same ends, and the others on rounding boundaries."""
        lower, upper = edges.min(), edges.max()
        if lattice := self.lattice:
            edges = lattice.get_boundary(lattice.find_nearest_boundary(edges))
        return np.unique(np.append(edges.clip(lower, upper), [lower, upper]))

    @cached_property
    def _fine_histogram(self) -> tuple[Floats, Floats]:
        """Edges and counts of bins that are narrow in mass, in x, and in an arcsinh of x."""
        ordered = np.sort(self.values[select_subsample(self.values.size)])
        levels = np.linspace(0, 1, _PILOT_BINS)
        quantiles = ordered[(levels * (ordered.size - 1)).astype(int)]
        half_step = self.lattice.step / 2 if self.lattice else 0
        ends = np.clip(np.add(self.extremes, [-half_step, half_step]), *self.bounds)
        low, middle, high = quantiles[_PILOT_BINS // 4 :: _PILOT_BINS // 4]
        scale = high - low or np.ptp(ends) / 100
        transformed = np.interp(levels, [0, 1], np.arcsinh((ends - middle) / scale))
        kinds = [quantiles, np.interp(levels, [0, 1], ends), middle + scale * np.sinh(transformed)]
        edges = self._snap_edges(np.concatenate([ends, *(kind[1:-1] for kind in kinds)]))
        return edges, bin_counts(self.values, self.multiplicities, edges)

    @cached_property
    def _wraparound_count(self) -> float:
        """The count to move to the last cell from the rounding interval that wraps around."""
        (lower, upper), lattice = self.bounds, self.lattice
        if lattice is None or abs(math.remainder((upper - lower) / lattice.step, 1)) > 0.1:
            return 0.0
        site = lattice.find_nearest_site(np.array([lower]))
        start, end = lattice.get_boundary(site + np.array([-1, 0]))
        fraction = (lower - start) / lattice.step
        edges = np.array([lower, end, start + upper - lower, upper])
        if not (0.05 < fraction < 0.95 and edges[1] < edges[2]):
            return 0.0
        first, _, last = self._bin_values(edges)
        return float((first + last) * fraction - last)


def _rebin_counts(edges: Floats, counts: Floats, new_edges: Floats) -> Floats:
    """The counts on new cells, assuming a uniform density within each old cell."""
    # Each half is summed from its own end, so that tiny weights in either tail survive.
    below, above = np.append(0, counts.cumsum()), np.append(counts[::-1].cumsum()[::-1], 0)
    below, above = (np.interp(new_edges, edges, sums) for sums in (below, above))
    below[0], above[-1], below[-1], above[0] = 0, 0, counts.sum(), counts.sum()
    rebinned = np.where(below[1:] < above[1:], np.diff(below), -np.diff(above))
    return rebinned if counts.min() < 0 else np.maximum(rebinned, 0)
