"""The joint density of two variables."""

from __future__ import annotations  # Lets inspect.signature skip types that are not imported.

import math
from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pmfield.arguments import check_probability
from pmfield.distributions.bands import compute_entropies, compute_pointwise_band
from pmfield.distributions.distribution import read_points
from pmfield.estimate import Estimate
from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.progress import iterate_with_progress
from pmfield.results.derived import DerivedDensity, build_empty_sample
from pmfield.results.surface import Member, SurfaceResult
from pmfield.saddle.surface_model import SurfaceDesign
from pmfield.selection.frames import build_axis_grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["JointFit"]

_BLOCK_VALUES = 2**21  # Draws × points at a time.
_MAX_BLOCK_SIZE = 2**14
_CELL_COUNT = 256
_SCAN_COUNT = 256
_NODE_COUNT = 64
_LOG_DENSITY_CUTOFF = 20.0  # Nats below a slice's peak at which its mass is neglected.


class JointFit(SurfaceResult):
    """The density of pairs (x, y). `pmfield.fit_joint` makes it."""

    _title = "Joint density"

    def logpdf(self, x: ArrayLike, y: ArrayLike) -> Any:
        """The log-density: finite on open sides, and −inf outside declared bounds."""
        points, shape = _stack_points(x, y)
        return self._compute_log_mixture(self._estimate, points).reshape(shape)[()]

    def pdf(self, x: ArrayLike, y: ArrayLike) -> Any:
        """The density. ``x`` and ``y`` broadcast against each other."""
        return np.exp(self.logpdf(x, y))

    def band(self, x: ArrayLike, y: ArrayLike, prob: float = 0.9) -> tuple[Floats, Floats]:
        """An equal-tailed pointwise credible band ``(lower, upper)`` for ``pdf(x, y)``."""
        prob, (points, shape) = check_probability("prob", prob), _stack_points(x, y)
        edges = np.empty((2, points.shape[1]))
        for rows in _split_rows(points.shape[1], self.diagnostics.draws):
            block = points[:, rows]
            log_densities = np.vstack([self._evaluate_member(m, block) for m in self._posterior])
            edges[:, rows] = compute_pointwise_band(
                np.exp(self._add_slow_modes(log_densities, block)), prob
            )
        lower, upper = edges.reshape(2, *shape)
        return lower, upper

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Any = None) -> Floats:
        """Random pairs, of shape ``(*size, 2)``. ``random_state`` is as in `Result.rvs`."""
        if random_state is None:  # As in SciPy, np.random.seed then applies.
            random_state = np.random.randint(2**31)  # noqa: NPY002
        rng = np.random.default_rng(random_state)
        shape = () if size is None else tuple(np.atleast_1d(size))
        fields = [
            (m.design.surface, each, m.weight) for m in self._estimate for each in m.coefficients
        ]
        weights = np.array([weight for *_, weight in fields])
        counts = rng.multinomial(math.prod(shape), weights / weights.sum())
        points = np.hstack(
            [
                surface.draw_points(each, n, rng)
                for (surface, each, _), n in zip(fields, counts, strict=True)
            ]
        )
        lower, upper = np.transpose([axis.bounds for axis in self.record.pairs.axes])
        return rng.permutation(points.T).clip(lower, upper).reshape(*shape, 2)

    def get_marginal(self, axis: int | str) -> DerivedDensity:
        """The density of one variable: ``axis`` is 0 or "x", or 1 or "y"."""
        if isinstance(axis, bool) or axis not in (0, 1, "x", "y"):
            raise ValueError(f'axis must be 0 or "x", or 1 or "y", but is {axis!r}.')
        index = int(axis in (1, "y"))
        if index not in self._marginals:
            self._marginals[index] = self._build_marginal(index)
        return self._marginals[index]

    def get_conditional(self, *, x: float | None = None, y: float | None = None) -> DerivedDensity:
        """The density of one variable at a value of the other. Pass either ``x`` or ``y``."""
        if (x is None) == (y is None):
            raise TypeError("get_conditional takes exactly one of x and y.")
        index, value = (0, y) if x is None else (1, x)
        given, pairs = np.array([value], dtype=float), self.record.pairs
        lower, upper = pairs.axes[1 - index].bounds
        if not (
            np.isfinite(given[0]) and (lower <= given[0] <= upper or pairs.axes[1 - index].periodic)
        ):
            raise ValueError(
                f"{'yx'[index]} must be finite and within its bounds, but is {value!r}."
            )
        whole = self._grids[index]
        [start], [stop] = self._find_ranges(index, given)
        start, stop = (0.0, 1.0) if whole.periodic else (start, stop)
        edges = whole.from_unit(np.linspace(start, stop, _CELL_COUNT + 1))
        is_end = np.array([start == 0, stop == 1])
        edges[[0, -1]] = np.where(is_end, whole.bounds, edges[[0, -1]])
        lower_tail, upper_tail = (
            whole.tails | ~is_end & np.isinf(pairs.axes[index].bounds)
        ).tolist()
        grid = Grid.from_edges(edges, whole.periodic, whole.warp, (lower_tail, upper_tail))
        points = _order_axes(index, grid.centers, given)
        sample = build_empty_sample(pairs.samples[index].name, grid, pairs.total)
        log_density = self._compute_log_mixture(self._estimate, points)
        masses = np.exp(log_density - log_density.max()) * grid.spans
        label = f"{pairs.samples[1 - index].name} = {given[0]:g}"
        return DerivedDensity(
            label, grid, sample, masses, partial(self._draw_slices, points, grid.spans)
        )

    def entropy(self) -> Estimate:
        """The joint entropy in nats."""
        return Estimate.from_draws(self._entropies)

    def estimate_mutual_information(self) -> Estimate:
        """The posterior mean and sd of the mutual information, in nats."""
        return Estimate.from_draws(self.compute_mutual_information_draws())

    def compute_mutual_information_draws(self) -> Floats:
        """The mutual information of each posterior draw in nats, by chain and draw."""
        marginals = map(self.get_marginal, (0, 1))
        entropies = sum(compute_entropies(m.grid, m.draws.log_density) for m in marginals)
        return np.maximum(entropies - self._entropies, 0)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        probs: ArrayLike = (0.5, 0.9, 0.99),
        data: bool = True,
        color: str | None = None,
    ) -> Axes:
        """Draw the contours of the smallest regions that hold ``probs`` of the mass."""
        from pmfield.plots.surfaces import plot_contours

        levels = [check_probability("Each of probs", each) for each in np.ravel(probs).tolist()]
        return plot_contours(
            self.pdf, self.rvs(20_000, 0), self.record.pairs, ax, levels, data, color
        )

    def _normalize_coefficients(self, design: SurfaceDesign, coefficients: Floats) -> Floats:
        return design.surface.normalize_coefficients(coefficients)

    def _evaluate_member(self, member: Member, points: Floats) -> Floats:
        log_densities = member.design.surface.compute_log_densities(member.coefficients, points)
        for values, axis in zip(points, self.record.pairs.axes, strict=True):
            if not axis.periodic:
                log_densities[:, (values < axis.bounds[0]) | (values > axis.bounds[1])] = -np.inf
        log_densities[:, np.isnan(points).any(axis=0)] = np.nan
        return log_densities

    def _compute_log_mixture(self, members: list[Member], points: Floats) -> Floats:
        result = np.empty(points.shape[1])
        for rows in _split_rows(result.size, sum(len(m.coefficients) for m in members)):
            terms = [
                self._evaluate_member(m, points[:, rows]) + math.log(m.weight) for m in members
            ]
            with np.errstate(invalid="ignore"):
                result[rows] = np.logaddexp.reduce(np.vstack(terms))
        return result

    def _add_slow_modes(self, log_densities: Floats, points: Floats) -> Floats:
        """The excess variance of serially dependent rows, as in one dimension."""
        rng = np.random.default_rng(0)
        for values, sample in zip(points, self.record.pairs.samples, strict=True):
            for mode in sample.recording.slow_modes:
                shifts = np.interp(values, sample.recording.slow_knots, mode)
                log_densities += np.outer(rng.standard_normal(len(log_densities)), shifts)
        return log_densities

    @cached_property
    def _entropies(self) -> Floats:
        return self._map_draws(lambda m: m.design.surface.compute_entropies(m.coefficients))

    @cached_property
    def _marginals(self) -> dict[int, DerivedDensity]:
        return {}

    @cached_property
    def _grids(self) -> list[Grid]:
        return [build_axis_grid(self.record.pairs, index, _CELL_COUNT) for index in (0, 1)]

    def _find_ranges(self, index: int, given: Floats) -> tuple[Floats, Floats]:
        """The unit coordinates between which axis ``index`` has its mass, at each given value."""
        grid = self._grids[index]
        positions = (np.arange(_SCAN_COUNT) + 0.5) / _SCAN_COUNT
        positions = positions * (1 + 0.4 * sum(grid.tails)) - 0.4 * grid.tails[0]
        points = _order_axes(index, grid.from_unit(positions), given[:, None])
        log_density = self._compute_log_mixture(self._saddles, points).reshape(given.size, -1)
        is_kept = log_density >= log_density.max(axis=1, keepdims=True) - _LOG_DENSITY_CUTOFF
        padded = np.r_[
            positions[0] * grid.tails[0], positions, positions[-1] if grid.tails[1] else 1
        ]
        return padded[is_kept.argmax(axis=1)], padded[-1 - is_kept[:, ::-1].argmax(axis=1)]

    def _build_marginal(self, index: int) -> DerivedDensity:
        grid, other = self._grids[index], self._grids[1 - index]
        starts, stops = self._find_ranges(1 - index, grid.centers)
        widths = (stops - starts)[:, None] / _NODE_COUNT
        nodes = other.from_unit(starts[:, None] + widths * (np.arange(_NODE_COUNT) + 0.5))
        weights = widths * np.exp(-other.warp.log_slope(nodes)) * grid.spans[:, None]
        integrate = partial(
            self._integrate_rows, _order_axes(index, grid.centers[:, None], nodes), weights
        )
        sample = self.record.pairs.samples[index]
        masses = self._average_estimate(integrate)
        return DerivedDensity("marginal", grid, sample, masses, partial(self._map_draws, integrate))

    def _integrate_rows(self, points: Floats, weights: Floats, member: Member) -> Floats:
        """Σ weights × density along each row of ``weights``, by draw and row."""
        count, points = len(member.coefficients), points.reshape(2, *weights.shape)
        sums = np.empty((count, len(weights)))
        for rows in _split_rows(len(weights), count * weights.shape[1]):
            log_densities = self._evaluate_member(member, points[:, rows].reshape(2, -1))
            densities = np.exp(np.maximum(log_densities.T, -600)).reshape(
                -1, weights.shape[1], count
            )
            sums[:, rows] = (weights[rows, None] @ densities)[:, 0].T
        return sums

    def _draw_slices(self, points: Floats, spans: Floats) -> Floats:
        log_densities = self._map_draws(partial(self._evaluate_member, points=points))
        return np.exp(log_densities - log_densities.max(axis=-1, keepdims=True)) * spans


def _stack_points(x: ArrayLike, y: ArrayLike) -> tuple[Floats, tuple[int, ...]]:
    arrays = np.broadcast_arrays(read_points(x), read_points(y, "y"))
    return np.reshape(arrays, (2, -1)), arrays[0].shape


def _order_axes(index: int, values: Floats, others: Floats) -> Floats:
    """Points with ``values`` on axis ``index``."""
    return _stack_points(values, others)[0][:: 1 - 2 * index]


def _split_rows(count: int, values_per_row: int) -> Iterator[slice]:
    size = min(max(_BLOCK_VALUES // values_per_row, 1), _MAX_BLOCK_SIZE)
    blocks = (slice(start, start + size) for start in range(0, count, size))
    return iterate_with_progress(blocks, "Evaluating the density")
