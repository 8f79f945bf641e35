"""The continuous part of a distribution: the field's density, and learned tails beyond the data."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pmfield.distributions import moments
from pmfield.distributions.interpolate import locate_points
from pmfield.distributions.piecewise_exponential import MIN_MASS, PiecewiseExponentialDensity
from pmfield.distributions.tails import ParetoTail, Tails
from pmfield.grids.grid import Grid
from pmfield.jit import Floats

__all__ = ["ContinuousDensity", "build_pareto_tail", "get_tail_cells"]

_STEPS = np.arange(-28, 22) / 6
_TAIL_LEVELS = 1 / (1 + np.exp(-np.pi * np.sinh(_STEPS)))
_TAIL_WEIGHTS = np.pi * np.cosh(_STEPS) * _TAIL_LEVELS * (1 - _TAIL_LEVELS) / 6


@dataclass(frozen=True, eq=False)
class ContinuousDensity:
    """A density of unit mass that gives each cell between the tails exactly its ``masses``.

    Attributes
    ----------
    tail_starts, tail_shapes
        For each side, the index of the edge at which a Pareto tail starts, or ``None``, and its ξ.
    given_body
        The shape within the cells. By default it is interpolated from ``masses`` on first use.
    """

    grid: Grid
    masses: Floats
    tail_starts: tuple[int | None, ...] = (None, None)
    tail_shapes: tuple[float, ...] = (0.0, 0.0)
    given_body: PiecewiseExponentialDensity | None = None

    @classmethod
    def from_masses(cls, grid: Grid, masses: Floats, tails: Tails = (None, None)) -> Self:
        masses = np.asarray(masses, dtype=float)
        if masses.shape != (grid.size,):
            raise ValueError(
                f"masses must have one entry for each of the {grid.size} cells, "
                f"but has shape {masses.shape}."
            )
        masses = np.maximum(masses / masses.sum(), MIN_MASS)
        starts = tuple(None if tail is None else tail.edge_index for tail in tails)
        shapes = tuple(0.0 if tail is None else float(tail.shapes.mean()) for tail in tails)
        return cls(grid, masses, starts, shapes)

    @cached_property
    def body(self) -> PiecewiseExponentialDensity:
        if self.given_body is not None:
            return self.given_body
        return PiecewiseExponentialDensity.from_masses(self.grid, self.masses)

    @cached_property
    def interior(self) -> slice:
        """The cells that no Pareto tail replaces."""
        return slice(self.tail_starts[0] or 0, self.tail_starts[1] or self.grid.size)

    @cached_property
    def tails(self) -> list[ParetoTail]:
        tails = []
        for sign, index, shape in zip((-1, 1), self.tail_starts, self.tail_shapes, strict=True):
            if index is not None:
                log_pdf = self.compute_edge_logpdf(index, sign)
                mass = self.masses[get_tail_cells(sign, index)].sum(axis=-1)
                tails.append(
                    build_pareto_tail(self.grid, sign, index, mass, log_pdf, np.asarray(shape))
                )
        return tails

    def compute_edge_logpdf(self, index: int, sign: int) -> Floats:
        """The log-density at an edge, in the cell on the side opposite to ``sign``."""
        body, grid = self.body, self.grid
        segment = index * (body.starts.size // grid.size) - (sign > 0)
        log_slope = grid.warp.log_slope(grid.edges[index]) - math.log(grid.length)
        return body.starts[segment] + body.increments[segment] * (sign > 0) + log_slope

    def logpdf(self, x: Floats) -> Floats:
        t, log_slope = locate_points(self.grid, x)
        result = self.body.logpdf(t) + log_slope
        for tail in self.tails:
            if (is_inside := tail.is_inside(x)).any():
                result[is_inside] = tail.logpdf(x[is_inside])
        return result

    def compute_log_tail_mass(self, x: Floats, sign: int) -> Floats:
        """The log of the mass below x or, with ``sign=-1``, above it."""
        lower, upper = self.grid.support
        with np.errstate(all="ignore"):
            t = np.where(x <= lower, -np.inf, np.where(x >= upper, np.inf, self.grid.to_unit(x)))
            result = np.log((self.body if sign > 0 else self.body.mirrored).cdf(sign * t))
        for tail in self.tails:
            if (is_inside := tail.is_inside(x)).any():
                beyond = tail.logsf(x[is_inside])
                result[is_inside] = beyond if tail.sign != sign else np.log1p(-np.exp(beyond))
        return result

    def compute_quantile(self, q: Floats, sign: int) -> Floats:
        """The x with the mass q below it or, with ``sign=-1``, above it."""
        t = sign * (self.body if sign > 0 else self.body.mirrored).ppf(q)
        with np.errstate(over="ignore"):
            x = self.grid.from_unit(t).clip(*self.grid.support)
        # The tails cost more than the rest, and most quantiles do not need them.
        start, stop = self.grid.edges[self.interior.start], self.grid.edges[self.interior.stop]
        for tail in self.tails if ((x < start) | (x > stop)).any() else ():
            beyond = 1 - q if tail.sign == sign else q
            x[beyond < tail.mass] = tail.isf(beyond[beyond < tail.mass])
        return x

    def compute_moment(self, order: int, center: float) -> float:
        """The mean of (x − center)^order: ±inf if a tail diverges, or NaN if two disagree."""
        x, weights = self._build_interior_quadrature(-math.inf, math.inf)
        total = float(weights @ (x - center) ** order)
        total += sum(tail.compute_moment(order, center) for tail in self.tails)
        for end in self._exponential_ends:
            total += float(self.body.tail_masses[end]) * moments.compute_tail_moment(
                self.grid, end, order, center
            )
        return total

    def build_quadrature(
        self, lower: float = -math.inf, upper: float = math.inf
    ) -> tuple[Floats, Floats]:
        """Points x in a range, and their probability weights."""
        rules = [self._build_interior_quadrature(lower, upper)]
        for end in np.flatnonzero(self.grid.tails).tolist():
            outward, index = 2 * end - 1, (self.interior.start, self.interior.stop)[end]
            # A tail is integrated over the mass beyond x, by the tanh-sinh rule.
            limits = outward * np.maximum(
                outward * np.array([lower, upper]), outward * self.grid.edges[index]
            )
            least, most = np.sort(np.exp(self.compute_log_tail_mass(limits, -outward)))
            x = self.compute_quantile(least + (most - least) * _TAIL_LEVELS, -outward)
            rules.append((x, (most - least) * _TAIL_WEIGHTS))
        x, weights = np.concatenate(rules, axis=1)
        # The outermost points round to the ends of the support, where the density may be 0.
        least, most = self.grid.support
        is_kept = (x > least) & (x < most) & (weights > 0)
        return x[is_kept], weights[is_kept]

    def compute_cell_log_pdf(self) -> Floats:
        """The log of the mean density on each interior cell. It falls steadily beyond them."""
        log_pdf = np.log(self.masses) - np.log(self.grid.spans)
        start, stop = self.interior.start, self.interior.stop
        return np.pad(
            log_pdf[start:stop], (start, self.grid.size - stop), "linear_ramp", end_values=-1e4
        )

    def _build_interior_quadrature(self, lower: float, upper: float) -> tuple[Floats, Floats]:
        edges = self.grid.edges[[self.interior.start, self.interior.stop]]
        t, weights = moments.build_segment_quadrature(
            self.body, *self.grid.to_unit(np.clip([lower, upper], *edges))
        )
        return self.grid.from_unit(t), weights

    @property
    def _exponential_ends(self) -> list[int]:
        return [end for end in (0, 1) if self.grid.tails[end] and self.tail_starts[end] is None]


def get_tail_cells(sign: int, index: int) -> slice:
    """The cells beyond the edge at ``index``."""
    return slice(index, None) if sign > 0 else slice(index)


def build_pareto_tail(
    grid: Grid, sign: int, index: int, mass: Floats, log_pdf: Floats, shape: Floats
) -> ParetoTail:
    """The tail that holds ``mass`` beyond an edge, and is continuous with the body."""
    mass, log_range = np.maximum(mass, MIN_MASS), math.log(grid.edges[-1] - grid.edges[0])
    log_scale = np.clip(np.log(mass) - log_pdf, log_range - 30, log_range)
    return ParetoTail(sign, float(grid.edges[index]), mass, np.exp(log_scale), shape)
