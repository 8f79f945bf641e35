"""A spline surface that is normalized along its first axis, at given values of the second."""

from typing import NamedTuple, Self

import numpy as np

from pmfield.distributions.interpolate import exprel
from pmfield.distributions.surface import SplineSurface, clip_positions
from pmfield.grids.grid import TAIL_LENGTH, Grid
from pmfield.jit import Floats

__all__ = ["SEGMENTS_PER_CELL", "ConditionalTable"]

SEGMENTS_PER_CELL = 4


class ConditionalTable(NamedTuple):
    """Densities whose logarithm is linear between equally spaced nodes, with exponential tails.

    The methods take one value for each point and ``indices`` of its covariate. They return arrays
    by draw and point.

    Attributes
    ----------
    location, log_scale
        For each covariate, the map from the grid's coordinate to the response.
    log_density, cumulative
        By draw, covariate and node: the log-density in the unit coordinate, and the mass below.
    """

    grid: Grid
    location: Floats
    log_scale: Floats
    log_density: Floats
    cumulative: Floats

    @classmethod
    def from_surface(cls, surface: SplineSurface, coefficients: Floats, given: Floats) -> Self:
        """Past the covariate's range, the density is that at the nearest end."""
        (grid, second), trend = surface.frame.grids, surface.frame.trend
        given = second.wrap(given) if second.periodic else given.clip(*second.bounds)
        nodes = np.linspace(0, 1, SEGMENTS_PER_CELL * grid.size + 1)
        columns = surface.bases[1].build_design(second.to_unit(given)) @ coefficients.mT
        field = columns @ surface.bases[0].build_design(nodes).T
        log_density = np.maximum(field.min(axis=-1, keepdims=True) - field, -600)
        density = np.exp(log_density)
        masses = density[..., :-1] * exprel(np.diff(log_density)) * nodes[1]
        lower, upper = (TAIL_LENGTH * grid.tails[end] * density[..., [end]] for end in (0, -1))
        cumulative = np.concatenate([lower, masses], axis=-1).cumsum(axis=-1)
        total = cumulative[..., -1:] + upper
        series = np.zeros((2, given.size)) if trend is None else trend.evaluate_series(given)
        return cls(grid, series[0], series[1], log_density - np.log(total), cumulative / total)

    def logpdf(self, y: Floats, indices: np.ndarray) -> Floats:
        positions, log_slopes = self._to_unit(y, indices)
        clipped, decay = clip_positions(self.grid, positions)
        start, rise, _ = self._locate_segments(clipped, indices)
        return start + rise + np.nan_to_num(decay + log_slopes, nan=-np.inf, neginf=-np.inf)

    def cdf(self, y: Floats, indices: np.ndarray) -> Floats:
        positions = self._to_unit(y, indices)[0]
        clipped, decay = clip_positions(self.grid, positions)
        start, rise, (segments, widths) = self._locate_segments(clipped, indices)
        below = self.cumulative[:, indices, segments] + np.exp(start) * exprel(rise) * widths
        tail = np.exp(decay)
        return np.where(positions > 1, 1 - (1 - below) * tail, below * tail).clip(0, 1)

    def ppf(self, q: Floats, indices: np.ndarray) -> Floats:
        draws, count = np.arange(len(self.cumulative))[:, None], self.cumulative.shape[-1] - 1
        segments = np.zeros((draws.size, q.size), dtype=np.intp)
        for step in 2 ** np.arange(count.bit_length())[::-1]:  # A binary search in every row.
            trial = np.minimum(segments + step, count - 1)
            segments = np.where(self.cumulative[draws, indices, trial] <= q, trial, segments)
        start, end = (self.log_density[draws, indices, segments + k] for k in (0, 1))
        first, last = self.cumulative[:, indices, 0], self.cumulative[:, indices, -1]
        slope = np.where(end == start, 1e-200, end - start)
        with np.errstate(all="ignore"):
            fractions = (q - self.cumulative[draws, indices, segments]) * count * np.exp(-start)
            positions = (
                segments + (np.log1p((slope * fractions).clip(-1)) / slope).clip(0, 1)
            ) / count
            if self.grid.tails[0]:
                positions = np.where(q < first, TAIL_LENGTH * np.log(q / first), positions)
            if self.grid.tails[1]:
                beyond = 1 - TAIL_LENGTH * np.log((1 - q) / np.maximum(1 - last, 1e-300))
                positions = np.where((q > last) | (q == 1), beyond, positions)
            values = self.grid.from_unit(positions)
        return self.location[indices] + values * np.exp(self.log_scale[indices])

    def _to_unit(self, y: Floats, indices: np.ndarray) -> tuple[Floats, Floats]:
        grid, log_scale = self.grid, self.log_scale[indices]
        values = (y - self.location[indices]) * np.exp(-log_scale)
        with np.errstate(all="ignore"):
            log_slopes = grid.warp.log_slope(values) - np.log(grid.length) - log_scale
            positions = grid.to_unit(values)
        outside = np.where(values < grid.bounds[0], -np.inf, np.inf)  # Past the warp's domain.
        return np.where(np.isnan(positions), outside, positions), log_slopes

    def _locate_segments(
        self, positions: Floats, indices: np.ndarray
    ) -> tuple[Floats, Floats, tuple[np.ndarray, Floats]]:
        """The log-density at the node below, its rise from there, and that node and distance."""
        count = self.log_density.shape[-1] - 1
        segments = np.minimum((positions * count).astype(np.intp), count - 1)
        start, end = (self.log_density[:, indices, segments + k] for k in (0, 1))
        fractions = positions * count - segments
        return start, (end - start) * fractions, (segments, fractions / count)
