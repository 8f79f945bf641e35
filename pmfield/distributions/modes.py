"""The peaks of a density on cells."""

from collections.abc import Callable

import numpy as np

from pmfield.grids.grid import Grid
from pmfield.jit import Floats

__all__ = ["find_modes"]

_POINT_COUNT = 65


def find_modes(grid: Grid, log_densities: Floats, logpdf: Callable[[Floats], Floats]) -> Floats:
    """The cells decide which peaks exist, so interpolation adds none. ``logpdf`` locates them."""
    differences = np.roll(log_densities, -1) - log_densities
    # Edges far from zero are rounded, which makes equal cells look a little unequal.
    tolerance = 1e-9 + 8 * np.spacing(abs(grid.edges).max()) / grid.widths.min()
    changes = np.flatnonzero(abs(differences if grid.periodic else differences[:-1]) > tolerance)
    if changes.size == 0:
        return np.empty(0)
    increasing = differences[changes] > 0
    if grid.periodic:
        changes, increasing = (
            np.append(changes, changes[0] + grid.size),
            np.append(increasing, increasing[0]),
        )
        edges = np.append(grid.edges, grid.edges[1:] + grid.widths.sum())
    else:
        changes, increasing = (
            np.concatenate([[-1], changes, [grid.size - 1]]),
            np.r_[True, increasing, False],
        )
        edges = grid.edges
    maxima = np.flatnonzero(increasing[:-1] & ~increasing[1:])
    lower, upper = edges[changes[maxima] + 1], edges[changes[maxima + 1] + 1]

    x = np.linspace(lower, upper, 2 * _POINT_COUNT + 1)[1::2]  # Avoids discontinuities at edges.
    values = logpdf(x.ravel()).reshape(x.shape)
    # The density is log-linear between close nodes; a parabola finds the peak between them.
    s = np.linspace(-1, 1, 2 * _POINT_COUNT + 1)[1::2]
    quadratic, slope, _ = np.polyfit(s, values, 2)
    vertex = np.where(
        quadratic < -tolerance, -slope / (2 * np.minimum(quadratic, -tolerance)), np.inf
    )
    best = np.where(np.ptp(values, axis=0) > tolerance, s[values.argmax(axis=0)], 0.0)
    best = np.where(abs(best) > s[-2] + 1 / _POINT_COUNT, np.sign(best), best)
    position = np.where(abs(vertex - best) < 0.5, vertex.clip(-1, 1), best)
    return grid.wrap(np.where(position == 1, upper, lower + (upper - lower) * (position + 1) / 2))
