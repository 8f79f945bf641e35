"""Pool the draws of several models of the same data, on the cells of the first."""

from collections.abc import Sequence

import numpy as np

from pmfield.distributions.piecewise_exponential import MIN_MASS
from pmfield.grids.grid import Grid
from pmfield.jit import Floats

__all__ = ["allocate_draws", "pool_draws"]


def allocate_draws(weights: Floats, total: float) -> list[int]:
    """Numbers of draws in proportion to ``weights``, at least 1 each."""
    return (
        np.maximum(np.diff(np.rint(np.append(0, weights.cumsum()) * total)), 1).astype(int).tolist()
    )


def pool_draws(grids: Sequence[Grid], log_densities: Sequence[Floats]) -> Floats:
    """Interleave the models' draws evenly within each chain, which keeps their order in time."""
    if len(grids) == 1:
        return log_densities[0]
    lengths, target = [each.shape[1] for each in log_densities], grids[0]
    times = np.concatenate([(np.arange(length) + 0.5) / length for length in lengths])
    positions = np.split(np.argsort(np.argsort(times, kind="stable")), np.cumsum(lengths)[:-1])
    pooled = np.empty((len(log_densities[0]), times.size, target.size))
    for grid, log_density, indices in zip(grids, log_densities, positions, strict=True):
        if grid is not target:
            masses = grid.transfer_masses(np.exp(log_density + np.log(grid.spans)), target)
            log_density = np.log(np.maximum(masses, MIN_MASS)) - np.log(target.spans)
        pooled[:, indices] = log_density
    return pooled
