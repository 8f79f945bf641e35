"""A smooth log-density through cell averages: one parabola a cell, joined at the edges.

The work is done in the field's unit coordinate t. A discontinuity is kept only where the data have
one, as below zero in a sample of counts: a continuous curve could conserve the masses on both sides
only by a spurious peak. As in a WENO scheme, each cell is reconstructed from its smoother stencil.
"""

import math
from typing import NamedTuple

import numpy as np

from pmfield.grids.grid import TAIL_LENGTH, Grid
from pmfield.jit import Floats, kernel

__all__ = ["Parabolas", "exprel", "fit_parabolas", "locate_points"]

_DISCONTINUITY_THRESHOLD = 1.0  # Nats between two cells' values at their common edge.
_MAX_SLOPE = 700.0  # Nats across one cell, past which exp overflows.


class Parabolas(NamedTuple):
    """At the fraction s of a cell, log-density = (1 − s) left + s right + 4 s (1 − s) bubble.

    ``bubble`` is the coefficient of the quadratic bubble function, which is zero at both edges.
    """

    left: Floats
    right: Floats
    bubble: Floats


def exprel(x: Floats) -> Floats:
    """(eˣ − 1)/x, the mean of exp between 0 and x.

    ``scipy.special.exprel`` is the same function, but importing it would slow the first fit.
    """
    x = np.where(x == 0, 1e-300, x)
    return np.expm1(x) / x


def locate_points(grid: Grid, x: Floats) -> tuple[Floats, Floats]:
    """The unit coordinate t of x, and log dt/dx, which is −inf outside the support."""
    x = grid.wrap(x)
    lower, upper = grid.support
    with np.errstate(all="ignore"):
        inside = x.clip(lower, upper)
        t = grid.to_unit(inside)
        log_slope = grid.warp.log_slope(inside) - np.log(grid.length)
    return t, np.where((x < lower) | (x > upper) | np.isinf(t), -np.inf, log_slope)


def fit_parabolas(grid: Grid, averages: Floats) -> Parabolas:
    """Parabolas for the logs of the mean densities in t."""
    widths = np.array(grid.spacings)
    left, right, bubble = _join_cells(averages, widths, grid.periodic)
    for end, inner, outer in ((0, right, left), (-1, left, right)):
        if grid.tails[end]:  # The cell is log-linear, and its mass includes the tail's.
            interior = widths[end] * exprel(inner[end] - averages[end])
            outer[end] = averages[end] + np.log(grid.base_measure[end] / (interior + TAIL_LENGTH))
            bubble[end] = 0.0
    return Parabolas(left, right, bubble)


@kernel
def _join_cells(averages: Floats, widths: Floats, periodic: bool) -> tuple[Floats, Floats, Floats]:
    size, centers = averages.size, averages.copy()
    left, right, bubble = np.empty(size), np.empty(size), np.empty(size)
    for _ in range(2):  # An average exceeds the center's value by an amount that the shape sets.
        slopes, quadratics = _estimate_derivatives(centers, widths, periodic)
        for j in range(size):
            rise = max(abs(slopes[j]), 1e-300)
            excess = rise / 2 + math.log(-math.expm1(-rise) / rise) + quadratics[j] / 12
            centers[j] = averages[j] - excess
            left[j] = centers[j] + quadratics[j] / 4 - slopes[j] / 2
            right[j] = left[j] + slopes[j]
    for j in range(int(not periodic), size):
        jump = left[j] - right[j - 1]
        if abs(jump) < _DISCONTINUITY_THRESHOLD:
            # Of two estimates of an edge, the narrower and denser cell's has more weight.
            log_odds = averages[j] - averages[j - 1] + math.log(widths[j - 1] / widths[j])
            left[j] = right[j - 1] = right[j - 1] + jump / (1 + math.exp(-log_odds))
    for j in range(size):
        bubble[j] = centers[j] - (left[j] + right[j]) / 2
    return left, right, bubble


@kernel
def _estimate_derivatives(values: Floats, widths: Floats, periodic: bool) -> tuple[Floats, Floats]:
    """The linear and the quadratic coefficient in each cell, with its own width as the unit."""
    size = values.size
    distances, secants = np.empty(size + 1), np.empty(size + 1)  # Across each edge.
    for j in range(size + 1):
        distances[j] = (widths[j % size] + widths[j - 1]) / 2
        secants[j] = (values[j % size] - values[j - 1]) / distances[j]
    if not periodic:
        secants[0], secants[size] = secants[1], secants[size - 1]

    slopes, quadratics = np.empty(size), np.empty(size)
    for j in range(size):
        width = widths[j]
        previous = _compute_quadratic(secants, distances, j - 1, periodic) * width**2
        central = _compute_quadratic(secants, distances, j, periodic) * width**2
        following = _compute_quadratic(secants, distances, j + 1, periodic) * width**2
        # Limit a large curvature by the minmod of the neighbors' curvatures.
        sign, magnitude = math.copysign(1, central), abs(central)
        minmod = max(min(sign * previous, sign * following), 0.0)
        limited = min(magnitude, 2 * minmod + 0.3 * math.exp(-magnitude / 2))
        before, after = secants[j] * width, secants[j + 1] * width
        from_before = before + sign * limited * distances[j] / width
        from_after = after - sign * limited * distances[j + 1] / width
        rough_before = (before**2 + previous**2 + 1e-30) ** 2
        rough_after = (after**2 + following**2 + 1e-30) ** 2
        weight = rough_before / (rough_before + rough_after)
        slope, limited = from_before + (from_after - from_before) * weight, min(limited, 2.0)
        # An isolated extremum has no smooth stencil, so its slope is shrunk toward zero.
        extremum = _clip_value(1 - 4 * before * after / (before**2 + after**2 + 1e-30), 0.0, 1.0)
        slope /= 1 + extremum * min(magnitude - limited, 1.0) * (slope * slope / 4) ** 2
        if not periodic and j in (0, size - 1):  # The next secant limits a one-sided slope.
            change = from_after - after if j == 0 else from_before - before
            cap = 3 * abs(secants[2 if j == 0 else size - 2]) * width + 1
            slope = _clip_value(after + _clip_value(change, -2.0, 2.0), -cap, cap)
        slopes[j], quadratics[j] = _clip_value(slope, -_MAX_SLOPE, _MAX_SLOPE), sign * limited
    return slopes, quadratics


@kernel
def _compute_quadratic(secants: Floats, distances: Floats, cell: int, periodic: bool) -> float:
    """The second divided difference at a cell. An end cell takes that of the third cell."""
    size = secants.size - 1
    if not periodic:
        cell = size - 3 if cell >= size - 1 else 2 if cell <= 0 else cell
    cell %= size
    return (secants[cell + 1] - secants[cell]) / (distances[cell + 1] + distances[cell])


@kernel
def _clip_value(value: float, lower: float, upper: float) -> float:
    return min(max(value, lower), upper)
