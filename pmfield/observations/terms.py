"""Groups of observations whose cells are not known. Each gives rows of an indirect likelihood."""

from typing import NamedTuple, Protocol

import numpy as np

from pmfield.data.noise import Noise
from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.observations.heaping import Heaping
from pmfield.observations.rows import Rows, build_interval_rows, build_noise_rows

__all__ = ["HeapTerm", "IntervalTerm", "NoiseTerm", "Term"]


class Term(Protocol):
    @property
    def multiplicities(self) -> Floats: ...

    def build_rows(self, grid: Grid) -> Rows: ...


class IntervalTerm(NamedTuple):
    """Censored values or, with negative multiplicities, truncation windows."""

    lower: Floats
    upper: Floats
    multiplicities: Floats

    def build_rows(self, grid: Grid) -> Rows:
        return build_interval_rows(grid, self.lower, self.upper)


class NoiseTerm(NamedTuple):
    values: Floats
    noise: Noise
    multiplicities: Floats

    def build_rows(self, grid: Grid) -> Rows:
        return build_noise_rows(grid, self.values, self.noise)


class HeapTerm(NamedTuple):
    """Distinct round values. Each is a mixture of the intervals that could be rounded to it."""

    values: Floats
    heaping: Heaping
    multiplicities: Floats

    def build_rows(self, grid: Grid) -> Rows:
        from scipy import sparse

        steps, probabilities, resolution = self.heaping
        steps = np.append(steps, resolution)
        probabilities = np.append(probabilities, max(1 - probabilities.sum(), 0))
        is_site = np.column_stack(
            [self.heaping.find_sites(self.values), np.full(self.values.size, resolution > 0)]
        )
        sites, kinds = np.nonzero(is_site)
        centers, half_widths = self.values[sites], steps[kinds] / 2
        intervals = build_interval_rows(grid, centers - half_widths, centers + half_widths)
        weights = probabilities[kinds] * np.exp(intervals.log_offsets)
        shape = self.values.size, intervals.matrix.shape[0]
        mixing = sparse.csr_array((weights, (sites, intervals.indices)), shape=shape)
        return Rows(mixing @ intervals.matrix, np.arange(shape[0]), np.zeros(shape[0]))
