"""A density that is log-linear between close nodes, so that its cdf inverts in closed form."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pmfield.distributions.interpolate import exprel, fit_parabolas
from pmfield.grids.grid import TAIL_LENGTH, Grid
from pmfield.jit import Floats, kernel

__all__ = ["MIN_MASS", "PiecewiseExponentialDensity"]

MIN_MASS = 1e-300
_TARGET_SEGMENT_COUNT = 1024  # Roughly: each cell gets 4 to 64.
_MASS_TOLERANCE = 1e-7  # Nats of discontinuity allowed at an edge to make the masses exact.


@dataclass(frozen=True, eq=False)
class PiecewiseExponentialDensity:
    """A density of the unit coordinate t: segments between ``nodes``, and two exponential tails.

    Attributes
    ----------
    starts, increments
        The log-density at the start of each segment, and its change along it.
    tail_masses
        The mass below and above the nodes; zero on a closed side.
    """

    nodes: Floats
    starts: Floats
    increments: Floats
    tail_masses: Floats

    @classmethod
    def from_masses(cls, grid: Grid, masses: Floats) -> Self:
        """The smooth density that gives every cell exactly its mass."""
        masses = np.maximum(masses / masses.sum(), MIN_MASS)
        left, right, bubble = fit_parabolas(grid, np.log(masses / grid.base_measure))
        ends, tail_lengths = [0, -1], TAIL_LENGTH * np.array(grid.tails)
        inside = masses.copy()
        inside[ends] -= tail_lengths * np.exp([left[0], right[-1]])
        inside = np.maximum(inside, 1e-7 * masses)
        averages = np.log(inside / grid.spacings)

        count = min(max(_TARGET_SEGMENT_COUNT // grid.size, 4), 64)
        s = np.arange(count + 1)[:, None] / count
        values = _match_means(left - averages + s * (right - left), 4 * s * (1 - s), bubble)
        values += averages
        # Each tail starts at its cell's edge value, and the two keep their joint mass.
        tail_masses = tail_lengths * np.exp(values[ends, ends])
        correction = masses[ends] / (inside[ends] + tail_masses)
        values[:, ends] += np.log(correction)
        tail_masses *= correction
        nodes = np.append((grid.knots[:-1] + s[:-1] * grid.spacings).T, 1.0)
        return cls(nodes, values[:-1].T.ravel(), (values[1:] - values[:-1]).T.ravel(), tail_masses)

    def reweight_cells(self, shifts: Floats, masses: Floats) -> PiecewiseExponentialDensity:
        """Add ``shifts`` to the log-density at the nodes, then rescale each cell to ``masses``."""
        starts, increments, cumulative_masses, tail_masses = _reweight_segments(
            self.starts, self.increments, self.widths, self.tail_masses, shifts, masses
        )
        density = PiecewiseExponentialDensity(self.nodes, starts, increments, tail_masses)
        vars(density).update(widths=self.widths, _cumulative_masses=cumulative_masses)  # Caches.
        return density

    @cached_property
    def widths(self) -> Floats:
        return self.nodes[1:] - self.nodes[:-1]

    @cached_property
    def masses(self) -> Floats:
        return self.widths * np.exp(self.starts) * exprel(self.increments)

    @cached_property
    def mirrored(self) -> PiecewiseExponentialDensity:
        """The density of −t, whose cdf is this one's upper tail without any cancellation."""
        arrays = -self.nodes, self.starts + self.increments, -self.increments, self.tail_masses
        return PiecewiseExponentialDensity(*(array[::-1].copy() for array in arrays))

    def logpdf(self, t: Floats) -> Floats:
        """The log-density. The caller rules out points past a closed end."""
        i, fraction, beyond = self._locate_segments(t)
        return self.starts[i] + fraction * self.increments[i] - abs(beyond)

    def cdf(self, t: Floats) -> Floats:
        i, fraction, beyond = self._locate_segments(t)
        p = self._cumulative_masses[i] + self._flat_masses[i] * fraction * exprel(
            fraction * self.increments[i]
        )
        under, over = beyond < 0, beyond > 0
        p[under] = self.tail_masses[0] * np.exp(beyond[under])
        p[over] = 1 - self.tail_masses[1] * np.exp(-beyond[over])
        return np.minimum(p, 1.0)

    def ppf(self, q: Floats) -> Floats:
        """The inverse of ``cdf``, for q in [0, 1]."""
        arrays = self.nodes, self.starts, self.increments, self._cumulative_masses, self.tail_masses
        return _invert_cdf(*arrays, q)

    @cached_property
    def _flat_masses(self) -> Floats:
        return np.maximum(self.widths * np.exp(self.starts), 1e-320)

    @cached_property
    def _cumulative_masses(self) -> Floats:
        return np.cumsum(np.append(self.tail_masses[0], self.masses))

    @cached_property
    def _is_uniform(self) -> bool:
        return bool(self.widths.max() < self.widths.min() * (1 + 1e-10))

    def _locate_segments(self, t: Floats) -> tuple[NDArray[np.intp], Floats, Floats]:
        """Each point's segment, its fraction of it, and its tail lengths past the ends."""
        inside = t.clip(self.nodes[0], self.nodes[-1])
        if self._is_uniform:  # Several times faster than a search. fmin also gives NaN an index.
            size = self.starts.size
            i = np.fmin((inside - self.nodes[0]) * size, size - 1).astype(np.intp)
        else:
            i = np.searchsorted(self.nodes[1:-1], inside, side="right")
        with np.errstate(over="ignore"):
            return i, (inside - self.nodes[i]) / self.widths[i], (t - inside) / TAIL_LENGTH


def _match_means(linear_part: Floats, bubble_basis: Floats, bubble: Floats) -> Floats:
    """Add to each column the multiple of ``bubble_basis`` that makes the mean of its exp 1."""
    limit = abs(linear_part[-1] - linear_part[0]) / 4 + 6
    basis_increments = bubble_basis[1:] - bubble_basis[:-1]
    for _ in range(8):  # Newton's method on a convex function; two or three steps as a rule.
        values = linear_part + bubble_basis * bubble
        increments = values[1:] - values[:-1]
        growth = exprel(increments)
        parts = np.exp(values[:-1]) * growth
        total = parts.sum(axis=0)
        residual = np.log(total / len(parts))
        if abs(residual).max() < _MASS_TOLERANCE:
            break
        centroids = np.where(
            abs(increments) < 1e-6, 0.5, 1 + (1 / growth - 1) / (increments + 1e-300)
        )
        derivative = (parts * (bubble_basis[:-1] + centroids * basis_increments)).sum(
            axis=0
        ) / total
        bubble = np.minimum(np.maximum(bubble - residual / derivative, -limit), limit)
    return values - residual


@kernel
def _reweight_segments(
    starts: Floats,
    increments: Floats,
    widths: Floats,
    tail_masses: Floats,
    shifts: Floats,
    masses: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    starts, increments, tail_masses = starts.copy(), increments.copy(), tail_masses.copy()
    count, cumulative = starts.size // masses.size, np.empty(starts.size + 1)
    for cell in range(masses.size):
        first, stop = cell * count, (cell + 1) * count
        # Shifts are taken relative to the cell's own, and limited, so that nothing overflows.
        level = shifts[first + count // 2]
        left = min(max(shifts[first] - level, -50.0), 50.0)
        total = tail_masses[0] * math.exp(left) if cell == 0 else 0.0
        tail_masses[0] = total if cell == 0 else tail_masses[0]
        for i in range(first, stop):
            right = min(max(shifts[i + 1] - level, -50.0), 50.0)
            starts[i] += left
            increments[i] += right - left
            growth = math.expm1(increments[i]) / increments[i] if increments[i] else 1.0
            total, left = total + widths[i] * math.exp(starts[i]) * growth, right
            cumulative[i + 1] = total
        if stop == starts.size:
            tail_masses[1] *= math.exp(left)
            total += tail_masses[1]
        log_factor = math.log(masses[cell]) - math.log(max(total, 1e-320))
        factor = math.exp(min(log_factor, 700.0))
        below = cumulative[first] if cell else 0.0
        for i in range(first, stop):
            starts[i] += log_factor
            cumulative[i + 1] = below + factor * cumulative[i + 1]
        tail_masses[0] *= factor if cell == 0 else 1.0
        tail_masses[1] *= factor if stop == starts.size else 1.0
    cumulative[0] = tail_masses[0]
    return starts, increments, cumulative, tail_masses


@kernel
def _invert_cdf(
    nodes: Floats,
    starts: Floats,
    increments: Floats,
    cumulative_masses: Floats,
    tail_masses: Floats,
    levels: Floats,
) -> Floats:
    t, indices = np.empty(levels.size), np.searchsorted(cumulative_masses[1:-1], levels)
    for j in range(levels.size):
        i, q = indices[j], levels[j]
        if 1 - q < tail_masses[1]:
            t[j] = nodes[-1] - TAIL_LENGTH * np.log((1 - q) / tail_masses[1])
        elif q < tail_masses[0]:
            t[j] = nodes[0] + TAIL_LENGTH * np.log(q / tail_masses[0])
        else:
            width, increment = nodes[i + 1] - nodes[i], increments[i] or 1e-100
            flat_mass = max(width * math.exp(starts[i]), 1e-320)
            growth = max((q - cumulative_masses[i]) / flat_mass * increment, -1.0)
            t[j] = nodes[i] + min(max(np.log1p(growth) / increment, 0.0), 1.0) * width
    return t
