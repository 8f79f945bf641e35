"""Credible bands and entropy from draws of the log-density on cells."""

import numpy as np

from pmfield.grids.grid import Grid
from pmfield.jit import Floats

__all__ = [
    "compute_entropies",
    "compute_pointwise_band",
    "compute_simultaneous_band",
]

_MIN_DRAWS_OUTSIDE = 3  # Draws that must fall outside a simultaneous band to estimate it.


def compute_pointwise_band(log_density: Floats, prob: float) -> Floats:
    """The equal-tailed interval at each cell, (2, cells), from draws of shape (draws, cells)."""
    ordered = np.array(log_density.T, order="C")
    ordered.sort()  # Vectorised, and so quicker than the partitions of np.quantile.
    position = (len(log_density) - 1) * (1 - prob) / 2
    below, fraction = int(position), position % 1
    above = min(below + 1, len(log_density) - 1)
    return ((1 - fraction) * ordered[:, [below, ~below]] + fraction * ordered[:, [above, ~above]]).T


def compute_simultaneous_band(log_density: Floats, prob: float) -> Floats:
    """The narrowest pointwise band that contains a fraction ``prob`` of whole draws."""
    count = len(log_density)
    if count * (1 - prob) < _MIN_DRAWS_OUTSIDE:
        raise ValueError(
            f"{count:,} draws are too few for a simultaneous band with prob={prob}. "
            "Lower prob, or take more draws with pmfield.sample."
        )
    order = np.argsort(log_density, axis=0)

    def get_envelope(rank: int) -> Floats:
        return np.take_along_axis(log_density, order[[rank, ~rank]], axis=0)

    depth = np.full(count, count)
    for rank in range(count // 2, -1, -1):
        depth[order[[rank, ~rank]]] = rank
    # One rank further out, because each draw is part of the envelope that it is tested against.
    if (rank := int(np.quantile(depth, 1 - prob, method="lower")) - 1) >= 0:
        return get_envelope(rank)
    # A rough field makes so many draws extreme somewhere that even their envelope is too narrow.
    # Widen it by as much as the extreme draws overshoot the rest, in units of each cell's tail.
    tails = get_envelope(count // 200) - get_envelope(count // 20 + 1)
    overshoots = np.zeros(count)
    for sign, extreme, tail in zip((-1, 1), get_envelope(0), abs(tails), strict=True):
        # A rejected move repeats its draw, so the second extreme must exclude the copies.
        is_extreme = log_density == extreme
        second_extreme = np.max(sign * log_density, axis=0, where=~is_extreme, initial=-np.inf)
        steps = np.divide(
            sign * extreme - second_extreme, tail, out=np.zeros_like(tail), where=tail > 0
        )
        rows, cells = np.nonzero(is_extreme)
        np.maximum.at(overshoots, rows, steps[cells])
    return get_envelope(0) + np.quantile(overshoots, prob) * tails


def compute_entropies(grid: Grid, log_density: Floats, cells: slice = slice(None)) -> Floats:
    """−∫ p log p over ``cells``, in nats, for each draw along the last axis."""
    log_density, spans = log_density[..., cells], grid.spans[cells]
    density = np.exp(log_density)
    # In an exponential tail the log-density is on average one below its value at the start.
    return density @ (spans - grid.widths[cells]) - (density * log_density) @ spans
