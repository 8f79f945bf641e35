"""The map from pairs (x, y) to the unit square on which a two-dimensional field lives."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from pmfield.grids.grid import Grid
from pmfield.jit import Floats

__all__ = ["Frame", "Trend", "build_trend_features"]


def build_trend_features(grid: Grid, values: Floats, count: int) -> Floats:
    """Legendre polynomials or Fourier modes in the grid's coordinate, constant past its ends."""
    if grid.periodic:
        indices = np.arange(count)
        turns = np.outer(grid.to_unit(values), (indices + 1) // 2)
        return np.cos(2 * np.pi * (turns - indices % 2 / 4))
    positions = 2 * grid.to_unit(values.clip(*grid.bounds)) - 1
    return legendre.legvander(positions, count - 1).astype(float, copy=False)


class Trend(NamedTuple):
    """The location and the log-scale of one coordinate, as series in the other."""

    grid: Grid
    location: Floats
    log_scale: Floats

    def evaluate_series(self, values: Floats) -> tuple[Floats, Floats]:
        counts = self.location.size, self.log_scale.size
        features = build_trend_features(self.grid, values, max(counts))
        return features[:, : counts[0]] @ self.location, features[:, : counts[1]] @ self.log_scale


@dataclass(frozen=True, eq=False)
class Frame:
    """A linear map, then a trend of the first coordinate in the second, then a grid for each.

    Points have shape (2, n).
    """

    matrix: Floats
    center: Floats
    grids: tuple[Grid, Grid]
    trend: Trend | None = None

    def to_coordinates(self, points: Floats) -> tuple[Floats, Floats]:
        """The coordinates that the grids cover, and the trend's log-scale."""
        coordinates = self.matrix @ (points - self.center[:, None])
        if self.trend is None:
            return coordinates, np.zeros(points.shape[1])
        location, log_scale = self.trend.evaluate_series(coordinates[1])
        coordinates[0] = (coordinates[0] - location) * np.exp(-log_scale)
        return coordinates, log_scale

    def to_unit(self, points: Floats) -> tuple[Floats, Floats]:
        """Positions in the unit square, and a log-derivative for each axis.

        The two sum to the log-Jacobian. If the linear map only permutes the axes, the first is
        that of the conditional density.
        """
        positions, log_scale = self.to_coordinates(points)
        log_slopes = np.empty_like(positions)
        for axis, grid in enumerate(self.grids):
            values = grid.wrap(positions[axis])
            log_slopes[axis] = grid.warp.log_slope(values) - np.log(grid.length)
            positions[axis] = grid.to_unit(values)
        log_slopes[0] += np.linalg.slogdet(self.matrix)[1] - log_scale
        return positions, log_slopes

    def from_unit(self, positions: Floats) -> Floats:
        first, second = (g.from_unit(p) for g, p in zip(self.grids, positions, strict=True))
        if self.trend is not None:
            location, log_scale = self.trend.evaluate_series(second)
            first = location + first * np.exp(log_scale)
        return np.linalg.inv(self.matrix) @ np.array([first, second]) + self.center[:, None]

    def __str__(self) -> str:
        parts = ["rotated" if np.count_nonzero(self.matrix) > 2 else "aligned with the axes"]
        if self.trend is not None:
            counts = self.trend.location.size, self.trend.log_scale.size
            parts.append("trend of {} location and {} scale terms".format(*counts))
        return ", ".join([*parts, " × ".join(grid.warp.kind for grid in self.grids)])
