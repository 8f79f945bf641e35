"""Add cells until they resolve the saddle point."""

import math
from collections.abc import Callable

import numpy as np

from pmfield.grids.grid import Grid
from pmfield.grids.warp import Warp
from pmfield.jit import Floats
from pmfield.saddle.model import Model
from pmfield.saddle.newton import Solution
from pmfield.selection.grid_builder import GridBuilder

__all__ = ["refine_grid"]

_START_CELLS = 256  # Or fewer for a small sample, if the cells may be split.
_MAX_CELLS = 4096
_MAX_CELL_MASS = 0.1  # A fraction of the total mass.
_UNRESOLVED_MASS = 0.25  # In one cell, which then widens a normal peak by about 2%.
_MIN_NONEMPTY_CELLS = 4  # Fewer may not identify the null space, so they are split without a fit.
_MAX_SUBCELLS = 16  # Of one cell in one round: a coarse saddle predicts fine detail poorly.
_MAX_ROUNDS = 12
_EXCESS_TOLERANCE = 1.2  # Each split moves the saddle, so a ratio of 1 would converge slowly.
_MAX_LOG_WIDTH_RATIO = 0.25  # The target for the widths of neighbouring cells.

type Fitter = Callable[[Grid], tuple[Model, Solution]]


def refine_grid(
    builder: GridBuilder, warp: Warp, fit: Fitter, equal: bool, required_edges: Floats
) -> Model:
    """The model that ``fit`` gives on enough cells, or on as many as rounding and the cap allow.

    With ``equal`` the number of equal cells is doubled. Otherwise, or if the cap on equal cells
    leaves too much mass in one, only the cells that need it are split.
    """
    size = _START_CELLS if equal else int(min(40 * max(builder.total, 80) ** 0.2, _START_CELLS))
    grid = builder.build_grid(warp, size)
    if required_edges.size:
        grid = builder.insert_edges(grid, required_edges, 0.0)
    for _ in range(_MAX_ROUNDS):
        counts, model = builder.count_points(grid), None
        if np.count_nonzero(counts) < min(builder.pilot[0].size, _MIN_NONEMPTY_CELLS):
            excess = counts / counts.sum() / _MAX_CELL_MASS
        else:
            model, saddle = fit(grid)
            lengths = (
                model.compute_wavenumbers(saddle.sigma, saddle.expected_counts) * grid.spacings
            )
            excess = np.maximum(lengths, saddle.expected_counts / model.total / _MAX_CELL_MASS)
        excess *= _is_divisible(builder, grid)
        if excess.max() <= (1 if equal else _EXCESS_TOLERANCE):
            break
        if equal:
            size = min(size * 2 ** math.ceil(math.log2(excess.max())), _MAX_CELLS)
        finer = builder.build_grid(warp, size) if equal else _split_cells(builder, grid, excess)
        if finer.size <= grid.size:
            break
        grid = finer
    largest_mass = counts[excess > 1].max(initial=0) / counts.sum()
    if largest_mass > _MAX_CELL_MASS and equal and not builder.equal:
        return refine_grid(builder, warp, fit, False, required_edges)
    if largest_mass > _UNRESOLVED_MASS and builder.equal:
        raise ValueError(
            f"A fractional eta needs equal cells, and one of {grid.size:,} holds "
            f"{largest_mass:.0%} of the data. Use a whole eta, or set grid_size."
        )
    return model or fit(grid)[0]


def _is_divisible(builder: GridBuilder, grid: Grid) -> np.ndarray:
    """Whether rounding and float64 allow each cell to be split, and the data could inform that."""
    min_width = np.maximum(1.5 * builder.observations.min_width, 64 * np.spacing(abs(grid.centers)))
    lower, upper = np.where(builder.observations.extensions, builder.extremes, [-np.inf, np.inf])
    is_observed = (grid.edges[1:] >= lower) & (grid.edges[:-1] <= upper)
    return is_observed & (grid.widths > min_width) & (grid.spacings > 1e-11)


def _count_splits(grid: Grid, excess: Floats) -> Floats:
    """The number of new edges in each cell, graded so that neighbouring widths stay similar."""
    subcells = np.where(excess > 1, np.minimum(1.5 * excess, _MAX_SUBCELLS), 1)
    # The least envelope over the log-density of edges that falls no faster than the ramp.
    density, ramp = np.log(subcells / grid.spacings), _MAX_LOG_WIDTH_RATIO * np.arange(grid.size)
    rightward = np.maximum.accumulate(density + ramp) - ramp
    leftward = np.maximum.accumulate((density - ramp)[::-1])[::-1] + ramp
    subcells = np.exp(np.maximum(rightward, leftward)) * grid.spacings
    splits = np.rint(np.minimum(subcells, _MAX_SUBCELLS)) - 1
    return np.floor(splits * min(1, (_MAX_CELLS - grid.size) / max(splits.sum(), 1)))


def _split_cells(builder: GridBuilder, grid: Grid, excess: Floats) -> Grid:
    offsets = np.concatenate([[0], np.cumsum(1 + _count_splits(grid, excess))])
    new = np.setdiff1d(np.arange(offsets[-1]), offsets)
    splits = grid.from_unit(np.interp(new, offsets, grid.knots))
    return builder.insert_edges(grid, splits)
