"""Densities whose logarithm is a tensor-product spline in a frame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pmfield.grids.frame import Frame
from pmfield.grids.grid import TAIL_LENGTH, Grid
from pmfield.grids.splines import SplineBasis
from pmfield.jit import Floats

__all__ = ["SplineSurface", "build_quadrature", "clip_positions"]

_GAUSS_NODES = (1 + np.array([-1, 1]) / 3**0.5) / 2


def build_quadrature(grid: Grid) -> tuple[Floats, Floats]:
    """Positions and weights: each end with the mass of its tail, and two Gauss nodes a cell."""
    nodes = (grid.knots[:-1, None] + grid.spacings[:, None] * _GAUSS_NODES).ravel()
    lower, upper = TAIL_LENGTH * np.array(grid.tails)
    return np.r_[0.0, nodes, 1.0], np.r_[lower, grid.spacings.repeat(2) / 2, upper]


def clip_positions(grid: Grid, positions: Floats) -> tuple[Floats, Floats]:
    """The nearest positions within the grid, and the log of the tail's decay beyond them."""
    clipped = np.nan_to_num(positions).clip(0, 1)
    return clipped, -abs(positions - clipped) / TAIL_LENGTH


@dataclass(frozen=True, eq=False)
class SplineSurface:
    """The densities exp(−φ) on a frame. ``coefficients`` has shape (draws, rows, columns)."""

    frame: Frame
    bases: tuple[SplineBasis, SplineBasis]

    def compute_log_densities(self, coefficients: Floats, points: Floats) -> Floats:
        """By draw and point, for normalized ``coefficients``. Declared bounds are not applied."""
        from scipy import sparse

        with np.errstate(all="ignore"):
            positions, log_slopes = self.frame.to_unit(points)
        offsets, parts = log_slopes.sum(axis=0), []
        for grid, basis, row in zip(self.frame.grids, self.bases, positions, strict=True):
            clipped, decay = clip_positions(grid, row)
            offsets += decay
            parts.append(basis.evaluate_sparse(clipped))
        (rows, first), (columns, second) = parts
        indices = rows[:, :, None] * self.bases[1].size + columns[:, None, :]
        values = first[:, :, None] * second[:, None, :]
        design = sparse.csr_array(
            (values.ravel(), indices.ravel(), 16 * np.arange(offsets.size + 1)),
            shape=(offsets.size, coefficients[0].size),
        )
        offsets[np.isnan(offsets)] = -np.inf  # Infinite points, or those past a warp's domain.
        return offsets - (design @ coefficients.reshape(len(coefficients), -1).T).T

    def compute_log_normalizers(self, coefficients: Floats) -> Floats:
        """log ∫ exp(−φ) for each draw. Adding it to the coefficients normalizes them."""
        first, second = (weights for _, weights in self._rules)
        log_normalizers = np.empty(len(coefficients))
        for index, field in enumerate(map(self._evaluate_nodes, coefficients)):
            lowest = field.min()
            total = first @ np.exp(np.maximum(lowest - field, -500)) @ second
            log_normalizers[index] = np.log(total) - lowest
        return log_normalizers

    def normalize_coefficients(self, coefficients: Floats) -> Floats:
        return coefficients + self.compute_log_normalizers(coefficients)[:, None, None]

    def compute_entropies(self, coefficients: Floats) -> Floats:
        """−∫ p log p in nats for each normalized draw."""
        (first, first_weights), (second, second_weights) = self._rules
        positions = np.array([first.repeat(second.size), np.tile(second, first.size)])
        log_jacobian = self.frame.to_unit(self.frame.from_unit(positions))[1].sum(axis=0)
        # In an exponential tail the log-density is on average one below its value at the start.
        offsets = np.isin(positions, [0, 1]).sum(axis=0) - log_jacobian
        weights = np.outer(first_weights, second_weights).ravel()
        fields = (self._evaluate_nodes(each).ravel() for each in coefficients)
        return np.array([np.exp(-phi.clip(max=500)) * weights @ (phi + offsets) for phi in fields])

    def draw_points(self, coefficients: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Points of one normalized draw, (2, count), uniform within the range of each node."""
        (_, first), (_, second) = self._rules
        masses = (np.exp(-self._evaluate_nodes(coefficients)) * np.outer(first, second)).ravel()
        nodes = np.divmod(rng.choice(masses.size, count, p=masses / masses.sum()), second.size)
        positions = np.empty((2, count))
        for row, indices, weights in zip(positions, nodes, (first, second), strict=True):
            starts, fractions = np.append(0, weights[1:].cumsum()) - weights, rng.random(count)
            excess = -TAIL_LENGTH * np.log1p(-fractions)
            row[:] = np.select(
                [indices == 0, indices == weights.size - 1],
                [-excess, 1 + excess],
                starts[indices] + fractions * weights[indices],
            )
        return self.frame.from_unit(positions)

    def _evaluate_nodes(self, coefficients: Floats) -> Floats:
        return self._designs[0] @ coefficients @ self._designs[1].T

    @cached_property
    def _rules(self) -> list[tuple[Floats, Floats]]:
        return [build_quadrature(grid) for grid in self.frame.grids]

    @cached_property
    def _designs(self) -> list[Floats]:
        return [b.build_design(rule[0]) for b, rule in zip(self.bases, self._rules, strict=True)]
