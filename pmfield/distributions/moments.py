"""Quadrature over the segments of a piecewise-exponential density, and over its tails."""

import math

import numpy as np

from pmfield.distributions.interpolate import exprel
from pmfield.distributions.piecewise_exponential import PiecewiseExponentialDensity
from pmfield.grids.grid import TAIL_LENGTH, Grid
from pmfield.jit import Floats

__all__ = ["build_segment_quadrature", "compute_tail_moment"]

_GAUSS_POINTS = 0.5 + math.sqrt(0.15) * np.array([-1.0, 0.0, 1.0])
_GAUSS_WEIGHTS = np.array([5.0, 8.0, 5.0])
# ∫ f(z) dz over z > 0, for f that falls as exp(−z): the trapezoid rule in log z.
_TAIL_POINTS = np.exp(np.arange(-36, 5.5, 0.2))
_TAIL_WEIGHTS = 0.2 * _TAIL_POINTS


def build_segment_quadrature(
    density: PiecewiseExponentialDensity, lower: float, upper: float
) -> tuple[Floats, Floats]:
    """Points t from ``lower`` to ``upper``, and their probability weights."""
    nodes = density.nodes.clip(lower, upper)
    used = np.flatnonzero(widths := np.diff(nodes))
    slopes = density.increments[used] / density.widths[used]
    increments = slopes * widths[used]
    starts = density.starts[used] + slopes * (nodes - density.nodes)[used]
    weights = _GAUSS_WEIGHTS[:, None] * np.exp(np.outer(_GAUSS_POINTS - 0.5, increments))
    weights *= widths[used] * np.exp(starts) * exprel(increments) / weights.sum(axis=0)
    return (nodes[used] + np.outer(_GAUSS_POINTS, widths[used])).ravel(), weights.ravel()


def compute_tail_moment(grid: Grid, end: int, order: int, center: float) -> float:
    """The mean of (x − center)^order within the grid's exponential tail."""
    warp, outward = grid.warp, 2 * end - 1
    is_heavy = warp.kind == "arcsinh" or (warp.kind == "log" and outward * warp.scale > 0)
    growth = TAIL_LENGTH * grid.length / abs(warp.scale) if is_heavy else 0.0  # d log x / dz
    decay = 1 - order * growth
    if decay <= 0:
        return outward**order * math.inf
    z = _TAIL_POINTS / decay
    # Far out x exp(−growth z) is constant, so it is evaluated before x can overflow.
    z = np.minimum(z, 40 / growth) if is_heavy else z
    powers = (
        (grid.from_unit(end + outward * TAIL_LENGTH * z) - center) * np.exp(-growth * z)
    ) ** order
    return float(_TAIL_WEIGHTS * np.exp(-_TAIL_POINTS) @ powers) / decay
