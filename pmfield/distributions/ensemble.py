"""Posterior draws of a distribution: as distributions, and as bands."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from pmfield.distributions.bands import (
    compute_entropies,
    compute_pointwise_band,
    compute_simultaneous_band,
)
from pmfield.distributions.continuous import ContinuousDensity, build_pareto_tail, get_tail_cells
from pmfield.distributions.distribution import Distribution
from pmfield.distributions.interpolate import exprel, locate_points
from pmfield.distributions.piecewise_exponential import MIN_MASS
from pmfield.distributions.tails import ParetoTail
from pmfield.jit import Floats

__all__ = ["KINDS", "Ensemble", "Kind"]

type Kind = Literal["pdf", "cdf", "sf", "hazard"]
KINDS = ("pdf", "cdf", "sf", "hazard")

_DEVIATION_DRAW_COUNT = 200
_TAIL_HAZARDS = np.geomspace(0.05, 30, 20)  # Cumulative hazards: the mesh of a tail's band.
_MAX_QUERY_POINTS = 400  # Beyond that, a band is interpolated.


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Draws about an estimate. Within a cell each follows the estimate's shape, with its own tilt.

    Attributes
    ----------
    log_density
        The log-density of the continuous part, by draw and cell.
    mixture_weights
        For each draw, the probability of the continuous part and then of each point mass.
    tail_shapes
        For each draw, the ξ of the lower and of the upper tail.
    """

    estimate: Distribution
    log_density: Floats
    mixture_weights: Floats
    tail_shapes: Floats

    def build_distribution(self, index: int) -> Distribution:
        density, grid = self._density, self._density.grid
        log_ratios = self.log_density[index] - self._cell_log_pdf
        masses = np.maximum(density.masses * np.exp(log_ratios), MIN_MASS)
        shifts = self._compute_edge_ratios(slice(None), index)
        # Linear within each cell, so that its center has the ratio that the band describes.
        body = density.body.reweight_cells(
            np.interp(density.body.nodes, grid.knots, shifts), masses
        )
        draw = ContinuousDensity(grid, masses, density.tail_starts, self.tail_shapes[index], body)
        return Distribution(
            draw, self.estimate.atoms, self.mixture_weights[index], self._reference_angle
        )

    def compute_entropies(self) -> Floats:
        """Of the continuous part or, if there is none, of the point masses."""
        if not self.estimate.continuous_mass:
            masses = self.mixture_weights[:, 1:]
            return -(masses * np.log(np.maximum(masses, MIN_MASS))).sum(axis=1)
        density = self._density
        entropies = compute_entropies(density.grid, self.log_density, density.interior)
        return entropies + sum(tail.compute_entropy()[:, 0] for tail in self._tails)

    def compute_band(self, x: Floats, prob: float, kind: Kind, simultaneous: bool) -> Floats:
        """The lower and the upper edge, along the first axis."""
        compute_edges = compute_simultaneous_band if simultaneous else compute_pointwise_band
        flat = x.ravel()
        if kind == "pdf" and not self.estimate.continuous_mass:
            return np.array([self.estimate.pdf(x)] * 2)
        if kind == "pdf":
            edges = compute_edges(self._mesh_log_ratios, prob)
            log_band = self.estimate.logpdf(flat) + self._interpolate_ratios(edges, flat)
            return np.exp(log_band).reshape(2, *x.shape)
        return self._compute_cumulative_band(flat, prob, kind, simultaneous).reshape(2, *x.shape)

    def _compute_cumulative_band(
        self, x: Floats, prob: float, kind: Kind, simultaneous: bool
    ) -> Floats:
        compute_edges = compute_simultaneous_band if simultaneous else compute_pointwise_band
        query = np.unique(x[~np.isnan(x)])
        if query.size > _MAX_QUERY_POINTS:
            kept = query[np.linspace(0, query.size - 1, _MAX_QUERY_POINTS).astype(int)]
            jumps = np.searchsorted(query, self.estimate.atoms[:_MAX_QUERY_POINTS])
            query = np.union1d(kept, query[np.clip([jumps - 1, jumps], 0, query.size - 1)])
        mesh = query
        if simultaneous:  # It holds on the whole range of the data, wherever it is evaluated.
            centers = self._density.grid.centers[self._density.interior]
            mesh = np.union1d(query, centers[:: math.ceil(centers.size / _MAX_QUERY_POINTS)])
        if not mesh.size:
            return np.full((2, x.size), np.nan)
        values, estimate = self._evaluate_draws(mesh, kind), getattr(self.estimate, kind)
        is_defined = np.isfinite(values).all(axis=0)
        edges = np.full((2, mesh.size), np.nan)
        max_value = np.inf if kind == "hazard" else 1
        edges[:, is_defined] = compute_edges(values[:, is_defined], prob).clip(0, max_value)
        indices = np.searchsorted(mesh, x).clip(max=mesh.size - 1)
        band, is_between = edges[:, indices], mesh[indices] != x
        if is_between.any():
            differences = [np.interp(x[is_between], mesh, row) for row in edges - estimate(mesh)]
            band[:, is_between] = (estimate(x[is_between]) + differences).clip(0, max_value)
        return band

    def _evaluate_draws(self, x: Floats, kind: Kind) -> Floats:
        """By draw and x."""
        if kind != "hazard":
            return self._compute_tail_masses(x, 1 if kind == "cdf" else -1)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_pdf = self.estimate.logpdf(x) + self._interpolate_ratios(self._mesh_log_ratios, x)
            hazards = np.exp(log_pdf - np.log(self._compute_tail_masses(x, -1)))
        for tail in self._tails:  # There both factors may underflow.
            if tail.sign > 0:
                is_beyond = x > self.estimate.atoms.max(initial=tail.start)
                hazards[:, is_beyond] = 1 / (tail.scale + tail.shape * (x[is_beyond] - tail.start))
        return hazards

    def _compute_tail_masses(self, x: Floats, sign: int) -> Floats:
        """The mass at or below x or, with ``sign=-1``, above it."""
        density, grid = self._density, self._density.grid
        x = self.estimate.wrap_points(x)
        cells = np.searchsorted(grid.edges[1:-1], x, side="right")

        def sum_before(masses: Floats, indices: np.ndarray) -> Floats:
            """The masses that lie wholly on the counted side of each index."""
            sums = np.cumsum(
                np.pad(masses[..., ::sign], [(0, 0)] * (masses.ndim - 1) + [(1, 0)]), axis=-1
            )
            return sums[..., indices if sign > 0 else masses.shape[-1] - indices]

        starts = cells + (sign < 0)
        within = np.exp(density.compute_log_tail_mass(x, sign)) - sum_before(density.masses, starts)
        fractions = (within / density.masses[cells]).clip(0, 1)
        # A draw's tilt moves mass between the two parts of a cell, half a cell apart.
        tilts = self._compute_edge_ratios(cells + 1) - self._compute_edge_ratios(cells)
        fractions = fractions / (
            fractions + (1 - fractions) * np.exp(sign * tilts.clip(-99, 99) / 2)
        )
        result = sum_before(self._masses, starts) + fractions * self._masses[:, cells]
        for tail in self._tails:
            beyond = np.exp(tail.logsf(x[is_inside := tail.is_inside(x)]))
            result[:, is_inside] = beyond if tail.sign != sign else 1 - beyond
        atoms = np.searchsorted(self.estimate.atoms, x, side="right")
        return self.mixture_weights[:, :1] * result + sum_before(self.mixture_weights[:, 1:], atoms)

    def _compute_edge_ratios(self, edges: Any, draws: int | slice = slice(None)) -> Floats:
        """The draws' log-ratios to the estimate, interpolated to some of the grid's edges."""
        left, right, fractions = (each[edges] for each in self._edge_interpolation)
        rows, log_pdf = self.log_density[draws], self._cell_log_pdf
        lower, upper = (rows[..., cells] - log_pdf[cells] for cells in (left, right))
        return lower + fractions * (upper - lower)

    @property
    def _density(self) -> ContinuousDensity:
        return self.estimate.density

    @cached_property
    def _reference_angle(self) -> float:
        return self.estimate.mean() if self._density.grid.periodic else math.nan

    @cached_property
    def _cell_log_pdf(self) -> Floats:
        return np.log(self._density.masses) - np.log(self._density.grid.spans)

    @cached_property
    def _masses(self) -> Floats:
        return np.exp(self.log_density + np.log(self._density.grid.spans))

    @cached_property
    def _tails(self) -> list[ParetoTail]:
        """Each tail for all draws, with its parameters as columns."""
        density, tails = self._density, []
        for sign, index, shapes in zip(
            (-1, 1), density.tail_starts, self.tail_shapes.T, strict=True
        ):
            if index is not None:
                cell = index - (sign > 0)
                log_pdf = density.compute_edge_logpdf(index, sign) - self._cell_log_pdf[cell]
                outer, inner = self._compute_edge_ratios([index, index - sign]).T
                tilt_factors = exprel((inner - outer).clip(-99, 99))  # Cell mean over edge value.
                log_pdf = log_pdf + self.log_density[:, cell] - np.log(tilt_factors)
                cells = get_tail_cells(sign, index)
                mass = np.exp(self.log_density[:, cells]) @ density.grid.spans[cells]
                tail = build_pareto_tail(density.grid, sign, index, mass, log_pdf, shapes)
                tails.append(
                    ParetoTail(sign, tail.start, *(column[:, None] for column in tail[2:]))
                )
        return tails

    @cached_property
    def _mesh(self) -> list[Floats]:
        """The x at which each tail's band is found, from the inside out."""
        return [tail.isf(tail.mass * np.exp(-_TAIL_HAZARDS)) for tail in self._density.tails]

    @cached_property
    def _mesh_log_ratios(self) -> Floats:
        """The draws' log-ratios to ``pdf``: on the interior cells, then on each tail's mesh."""
        density = self._density
        parts = [self.log_density[:, density.interior] - self._cell_log_pdf[density.interior]]
        for x, tail, own in zip(self._mesh, self._tails, density.tails, strict=True):
            parts.append(np.maximum(tail.logpdf(x) - own.logpdf(x), -700))
        log_ratios = np.concatenate(parts, axis=1)
        if self.estimate.atoms.size and self.estimate.continuous_mass:
            weights = np.maximum(self.mixture_weights[:, :1], MIN_MASS)
            log_ratios += np.log(weights / self.estimate.continuous_mass)
        return log_ratios

    def _interpolate_ratios(self, log_ratios: Floats, x: Floats) -> Floats:
        """From rows like those of ``_mesh_log_ratios`` to rows over x."""
        grid = self._density.grid
        positions = np.concatenate(
            [grid.positions[self._density.interior], *map(grid.to_unit, self._mesh)]
        )
        deviations = _compute_deviations(self._mesh_log_ratios)
        left, right, fractions = _locate_neighbors(
            positions, deviations, locate_points(grid, x)[0], grid.periodic
        )
        return log_ratios[:, left] + fractions * (log_ratios[:, right] - log_ratios[:, left])

    @cached_property
    def _edge_interpolation(self) -> tuple[np.ndarray, np.ndarray, Floats]:
        grid, stride = self._density.grid, max(len(self.log_density) // _DEVIATION_DRAW_COUNT, 1)
        deviations = _compute_deviations(self.log_density[::stride] - self._cell_log_pdf)
        return _locate_neighbors(grid.positions, deviations, grid.knots, grid.periodic)


def _compute_deviations(log_ratios: Floats) -> Floats:
    return abs(log_ratios[:: max(len(log_ratios) // _DEVIATION_DRAW_COUNT, 1)]).mean(axis=0) + 1e-12


def _locate_neighbors(
    positions: Floats, deviations: Floats, t: Floats, periodic: bool
) -> tuple[np.ndarray, np.ndarray, Floats]:
    """The positions on both sides of each t, and the weight of the second.

    Ratios are interpolated in units of their ``deviations``. Otherwise an empty cell's wide band
    would extend into a nonempty neighbor.
    """
    order = np.argsort(positions, kind="stable")
    if periodic:
        ordered, order = np.pad(positions, 1, "wrap"), np.pad(order, 1, "wrap")
        ordered[[0, -1]] += [-1, 1]
    else:
        ordered = positions[order]
    continuous = np.interp(np.nan_to_num(t), ordered, np.arange(order.size))
    lower = continuous.astype(int)
    left, right = order[lower], order[np.minimum(lower + 1, order.size - 1)]
    weights = (continuous - lower) / deviations[right]
    return left, right, weights / (weights + (1 - continuous + lower) / deviations[left])
