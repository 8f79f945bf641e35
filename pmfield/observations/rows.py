"""The rows of an indirect likelihood for intervals and for noise, on the cells of one grid.

Observations that the cells cannot tell apart share a row, so the number of rows does not grow with
the number of points. Within a cell the density is uniform in the field's coordinate.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmfield.data.noise import Noise
from pmfield.grids.grid import TAIL_LENGTH, Grid
from pmfield.jit import Floats

__all__ = ["Rows", "build_interval_rows", "build_noise_rows", "build_sparse_rows"]

_MAX_UNGROUPED_ROWS = 200
_SD_CLASS_RATIO = 1.2
_BINS_PER_SD = 3
_MIN_RELATIVE_WEIGHT = 1e-9
_MAX_BLOCK_SIZE = 2**20
_MAX_TURNS = 50  # Of a circle, on each side. Errors larger than that are nearly uniform on it.


class Rows(NamedTuple):
    """Observation i has the likelihood ``exp(log_offsets[i]) × (matrix @ tree)[indices[i]]``."""

    matrix: Any
    indices: NDArray[np.intp]
    log_offsets: Floats

    def count_rows(self, multiplicities: Floats | None) -> Floats:
        return np.bincount(self.indices, multiplicities, self.matrix.shape[0]).astype(float)


def build_sparse_rows(
    grid: Grid, row_count: int, *parts: tuple[np.ndarray, np.ndarray, Floats]
) -> Any:
    """A matrix over the segment tree, from (rows, nodes, weights) triples."""
    from scipy import sparse

    rows, nodes, weights = map(np.concatenate, zip(*parts, strict=True))
    is_kept = weights > 0
    entries = weights[is_kept], (rows[is_kept], nodes[is_kept])
    return sparse.csr_array(entries, shape=(row_count, 2 * grid.size))


def build_interval_rows(grid: Grid, lower: Floats, upper: Floats) -> Rows:
    """The probability of each interval. Its ends may be infinite.

    Intervals that start in the same cell and end in the same cell share a row.
    """
    (first, below), (last, above) = _locate_ends(grid, lower), _locate_ends(grid, upper)
    is_on_edge = (above == 0) & (last > first)
    last, above = last - is_on_edge, np.where(is_on_edge, 1.0, above)
    first_fraction = np.where(first == last, np.maximum(above - below, 1e-15), 1 - below)
    last_fraction = np.where(first == last, 0.0, above)
    # Within one or two cells, the intervals' own lengths are factored out.
    lengths = np.where(last - first < 2, first_fraction + last_fraction, 1.0)
    indices, representatives = _group_observations(first * grid.size + last)
    sizes, first, last = np.bincount(indices), first[representatives], last[representatives]
    rows = np.arange(sizes.size)
    parts = [
        (rows, grid.size + cells, np.bincount(indices, fraction / lengths) / sizes)
        for cells, fraction in ((first, first_fraction), (last, last_fraction))
    ]
    start, stop = grid.size + first + 1, grid.size + last
    while (is_open := start < stop).any():  # Cover the cells between the ends with tree nodes.
        take_start, take_stop = is_open & (start % 2 == 1), is_open & (stop % 2 == 1)
        parts += [(rows, start, 1.0 * take_start), (rows, stop - 1, 1.0 * take_stop)]
        start, stop = (start + 1) // 2, stop // 2
    return Rows(build_sparse_rows(grid, rows.size, *parts), indices, np.log(lengths))


def build_noise_rows(grid: Grid, values: Floats, noise: Noise) -> Rows:
    """The density of each noisy value. Values that share a row are replaced by their mean."""
    scales = np.broadcast_to(noise.scale, values.shape)
    classes = np.floor(np.log(scales / scales.min()) / np.log(_SD_CLASS_RATIO)).astype(np.int64)
    # Errors far below a cell's width matter only near its edges, so those bins stay coarser.
    cells = np.searchsorted(grid.edges[1:-1], values, side="right")
    class_sds = scales.min() * _SD_CLASS_RATIO**classes
    is_narrow = class_sds < grid.widths[cells] / 8
    widths = np.where(is_narrow, grid.widths[cells] / 4, class_sds / _BINS_PER_SD)
    origins = np.where(is_narrow, grid.edges[cells], values.min())
    bins = origins + widths * np.floor((values - origins) / widths)
    keys = _group_observations(bins)[0] * (classes.max() + 2) + np.where(is_narrow, -1, classes)
    indices, _ = _group_observations(keys)
    sizes = np.bincount(indices)
    means = np.bincount(indices, values) / sizes
    # The means lack the variance within a bin, so it is taken off the noise.
    variances = np.bincount(indices, scales**2) / sizes
    within = np.bincount(indices, (values - means[indices]) ** 2) / sizes
    sds = np.sqrt(np.maximum(variances - within, 0.9 * variances))
    parts, block_size = [], max(_MAX_BLOCK_SIZE // grid.size, 1)
    for start in range(0, sizes.size, block_size):
        block = slice(start, start + block_size)
        weights = _convolve_cells(grid, means[block], sds[block], noise)
        rows, cells = np.nonzero(
            weights > _MIN_RELATIVE_WEIGHT * weights.max(axis=1, keepdims=True)
        )
        parts.append((start + rows, grid.size + cells, weights[rows, cells]))
    return Rows(build_sparse_rows(grid, sizes.size, *parts), indices, np.zeros(values.size))


def _convolve_cells(grid: Grid, values: Floats, scales: Floats, noise: Noise) -> Floats:
    """The density of each value, given that the true one is uniform on each cell."""
    reach = noise.standard_reach * scales.max() if grid.periodic else 0.0
    turn_count = min(math.ceil(reach / grid.length), _MAX_TURNS)
    probabilities = np.zeros((values.size, grid.size))
    for turn in range(-turn_count, turn_count + 1):
        residuals = (values[:, None] + turn * grid.length - grid.edges[::-1]) / scales[:, None]
        probabilities += noise.compute_bin_probabilities(residuals)[:, ::-1]
    return probabilities / grid.widths


def _locate_ends(grid: Grid, x: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The cell of each x, and the fraction of that cell's mass, tail included, below it."""
    cells = np.searchsorted(grid.edges[1:-1], x, side="right")
    lower_tail = np.zeros(grid.size)
    lower_tail[0] = TAIL_LENGTH * grid.tails[0]
    inside = grid.to_unit(x.clip(*grid.bounds)) - grid.knots[cells] + lower_tail[cells]
    fractions = (inside / grid.base_measure[cells]).clip(0, 1)
    fractions[x < grid.edges[0]], fractions[x > grid.edges[-1]] = 0.0, 1.0
    return cells, fractions


def _group_observations(keys: np.ndarray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each observation's group, and one member of each. A few observations stay apart."""
    if keys.size <= _MAX_UNGROUPED_ROWS:
        return np.arange(keys.size), np.arange(keys.size)
    indices = np.unique(keys, return_inverse=True)[1]
    members = np.empty(indices.max() + 1, np.intp)
    members[indices] = np.arange(keys.size)
    return indices, members
