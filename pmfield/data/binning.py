"""Counting points into cells. Cells are closed on the left; the end cells take all beyond."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from pmfield.jit import Floats, kernel
from pmfield.threads import map_row_blocks

__all__ = ["bin_counts", "find_cell_indices"]

_SEARCH_LIMIT = 65_536  # Up to here a binary search costs less than loading the kernel.
_GUIDE_SIZE = 2**15
_BLOCK_SIZE = 1024


def find_cell_indices(values: Floats, edges: Floats) -> NDArray[np.intp]:
    """The cell of each value."""
    return np.searchsorted(edges[1:-1], values, side="right")


def bin_counts(values: Floats, multiplicities: Floats | None, edges: Floats) -> Floats:
    """The sum of the multiplicities, by default 1 a value, in each cell.

    Large samples take one pass, at a cost per point that does not grow with the number of cells.
    """
    if values.size <= _SEARCH_LIMIT or edges.size < 4:
        return np.bincount(find_cell_indices(values, edges), multiplicities, edges.size - 1).astype(
            float
        )
    # The guide table is finest where a subsample of the values is densest.
    subsample = np.unique(np.append(values[:: values.size // 1024], edges[1:3]))
    window = subsample.size // 32 + 1
    widths = subsample[window:] - subsample[:-window]
    centre, scale = subsample[widths.argmin() + window // 2], widths.min()
    inner = edges[1:-1]
    max_offset = max(inner[-1] - centre, centre - inner[0])
    bit_range = int(np.ptp(np.array([scale, scale + max_offset]).view(np.int64)))
    shift = (2 * bit_range // _GUIDE_SIZE).bit_length()
    weights = np.empty(0) if multiplicities is None else multiplicities
    count = partial(
        _count_with_guide_table, np.append(inner, np.inf), centre, scale, max_offset, shift
    )
    return np.sum(map_row_blocks(count, values, weights), axis=0)


@kernel
def _compute_slots(
    values: Floats,
    centre: float,
    scale: float,
    max_offset: float,
    shift: int,
    out: NDArray[np.uint32],
) -> None:
    """Write each value's index in the guide table.

    A float's bit pattern approximates its logarithm, so this monotone map is close to an arcsinh.
    It separates the edges of heavy-tailed data as well as equally spaced ones.
    """
    zero = np.float64(scale).view(np.int64)
    for i in range(values.size):
        offset = values[i] - centre
        slot = (np.float64(min(abs(offset), max_offset) + scale).view(np.int64) - zero) >> shift
        out[i] = _GUIDE_SIZE // 2 + (slot if offset >= 0 else -1 - slot)


@kernel
def _count_with_guide_table(
    upper_edges: Floats,
    centre: float,
    scale: float,
    max_offset: float,
    shift: int,
    values: Floats,
    weights: Floats,
) -> Floats:
    """Look up the first cell that each value's slot touches, and search on from there."""
    slots = np.empty(max(_BLOCK_SIZE, upper_edges.size), np.uint32)
    _compute_slots(upper_edges[:-1], centre, scale, max_offset, shift, slots)
    guide = np.zeros(_GUIDE_SIZE + 1, np.uint32)
    for j in range(upper_edges.size - 1):
        guide[slots[j] + 1] += 1
    for slot in range(_GUIDE_SIZE):
        guide[slot + 1] += guide[slot]
    counts = np.zeros(upper_edges.size)
    for start in range(0, values.size, _BLOCK_SIZE):
        block = values[start : start + _BLOCK_SIZE]
        _compute_slots(block, centre, scale, max_offset, shift, slots)
        for i in range(block.size):
            value, cell = block[i], np.uint64(guide[slots[i]])
            cell += np.uint64(value >= upper_edges[cell])
            if value >= upper_edges[cell]:
                last = np.uint64(guide[slots[i] + 1])
                while cell < last:
                    middle = (cell + last) >> np.uint64(1)
                    if value >= upper_edges[middle]:
                        cell = middle + np.uint64(1)
                    else:
                        last = middle
            slots[i] = cell
        # A separate loop, so that lookups do not stall on the previous store's address.
        for i in range(block.size):
            counts[slots[i]] += weights[start + i] if weights.size else 1.0
    return counts
