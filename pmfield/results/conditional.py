"""The density of a response at each value of a covariate."""

from __future__ import annotations  # Lets inspect.signature skip types that are not imported.

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from pmfield.angles import wrap_angles
from pmfield.arguments import check_probability
from pmfield.distributions.bands import compute_pointwise_band
from pmfield.distributions.conditional import SEGMENTS_PER_CELL, ConditionalTable
from pmfield.distributions.distribution import read_points
from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.progress import start_progress
from pmfield.results.derived import DerivedDensity, build_empty_sample
from pmfield.results.surface import Member, SurfaceResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["ConditionalFit"]

type _Reducer = Callable[[list[ConditionalTable], Floats, np.ndarray], Floats]

_BLOCK_VALUES = 2**21  # Draws × covariates × nodes, or draws × points, at a time.
_BISECTION_COUNT = 44
_CELL_COUNT = 256


class ConditionalFit(SurfaceResult):
    """The density of y given a covariate. `pmfield.fit_conditional` makes it.

    In every method the first argument and ``given`` broadcast against each other. Past the range
    of the covariate, the density is that at the nearest end.
    """

    _title = "Conditional density"

    def logpdf(self, y: ArrayLike, *, given: ArrayLike) -> Any:
        """The log-density: finite on an open side, and −inf outside declared bounds."""

        def reduce_tables(tables: list[ConditionalTable], y: Floats, indices: np.ndarray) -> Floats:
            terms = self._evaluate_tables("logpdf", tables, y, indices)
            return np.logaddexp.reduce(terms + np.log(self._get_weights())[:, None])

        return self._map_points(reduce_tables, self._estimate, read_points(y, "y"), given)[0][()]

    def pdf(self, y: ArrayLike, *, given: ArrayLike) -> Any:
        """The density of y at each value of the covariate."""
        return np.exp(self.logpdf(y, given=given))

    def cdf(self, y: ArrayLike, *, given: ArrayLike) -> Any:
        """The probability of a value at or below y."""
        values = read_points(y, "y")
        return self._map_points(self._compute_cdf, self._estimate, values, given)[0][()]

    def ppf(self, q: ArrayLike, *, given: ArrayLike) -> Any:
        """The quantile curves, which never cross; NaN unless 0 ≤ q ≤ 1."""

        def reduce_tables(tables: list[ConditionalTable], q: Floats, indices: np.ndarray) -> Floats:
            quantiles = self._evaluate_tables("ppf", tables, q, indices)
            lower, upper = quantiles.min(axis=0), quantiles.max(axis=0)
            for _ in range(_BISECTION_COUNT if len(quantiles) > 1 else 0):
                middle = (lower + upper) / 2
                is_below = self._compute_cdf(tables, middle, indices) < q
                lower, upper = np.where(is_below, middle, lower), np.where(is_below, upper, middle)
            return np.select(
                [q == 0, q == 1], [quantiles.min(axis=0), quantiles.max(axis=0)], upper
            )

        return self._map_points(reduce_tables, self._estimate, _read_levels(q), given)[0][()]

    def band(
        self,
        y: ArrayLike,
        *,
        given: ArrayLike,
        prob: float = 0.9,
        kind: Literal["pdf", "cdf", "ppf"] = "pdf",
    ) -> tuple[Floats, Floats]:
        """An equal-tailed pointwise credible band ``(lower, upper)`` for ``pdf(y, given=given)``.

        ``kind`` may also be ``"cdf"`` or ``"ppf"``. For ``"ppf"``, ``y`` holds the probabilities.
        """
        prob = check_probability("prob", prob)
        if not isinstance(kind, str) or kind not in ("pdf", "cdf", "ppf"):
            raise ValueError(f"kind is {kind!r}. Use 'pdf', 'cdf' or 'ppf'.")

        def reduce_tables(tables: list[ConditionalTable], y: Floats, indices: np.ndarray) -> Floats:
            values = self._evaluate_tables("logpdf" if kind == "pdf" else kind, tables, y, indices)
            return compute_pointwise_band(np.exp(values) if kind == "pdf" else values, prob)

        values = _read_levels(y) if kind == "ppf" else read_points(y, "y")
        lower, upper = self._map_points(reduce_tables, self._posterior, values, given, 2)
        return lower, upper

    def get_conditional(self, given: float) -> DerivedDensity:
        """The density at one value of the covariate, with the methods of a distribution."""
        if not np.isfinite(value := np.array([given], dtype=float)).all() or value.ndim > 1:
            raise ValueError(f"given must be one finite number, but is {given!r}.")
        pairs, table = self.record.pairs, _build_table(self._saddles[0], value)
        whole = table.grid
        edges = whole.from_unit(np.linspace(0, 1, _CELL_COUNT + 1))
        edges[[0, -1]] = whole.bounds
        edges = table.location + edges * np.exp(table.log_scale)
        grid = Grid.from_edges(edges, whole.periodic, tails=whole.tails)
        compute_masses = partial(_compute_cell_masses, grid, value)
        return DerivedDensity(
            f"{pairs.samples[1].name} = {value[0]:g}",
            grid,
            build_empty_sample(pairs.samples[0].name, grid, pairs.total),
            self._average_estimate(compute_masses),
            partial(self._map_draws, compute_masses),
        )

    def plot(
        self,
        ax: Axes | None = None,
        *,
        quantiles: ArrayLike = (0.05, 0.25, 0.5, 0.75, 0.95),
        prob: float | None = 0.9,
        data: bool = True,
        color: str | None = None,
    ) -> Axes:
        """Draw the ``quantiles`` against the covariate, each with its ``prob`` band."""
        from pmfield.plots.surfaces import plot_quantiles

        levels = np.array(
            [check_probability("Each of quantiles", q) for q in np.ravel(quantiles).tolist()]
        )
        given = self._saddles[0].design.frame.grids[1].from_unit(np.linspace(0, 1, 80))
        band = (
            None if prob is None else self.band(levels[:, None], given=given, prob=prob, kind="ppf")
        )
        curves = self.ppf(levels[:, None], given=given)
        return plot_quantiles(given, levels, curves, band, self.record.pairs, ax, data, color)

    def _get_weights(self) -> Floats:
        return np.concatenate([np.full(len(m.coefficients), m.weight) for m in self._estimate])

    def _compute_cdf(
        self, tables: list[ConditionalTable], y: Floats, indices: np.ndarray
    ) -> Floats:
        return np.minimum(self._get_weights() @ self._evaluate_tables("cdf", tables, y, indices), 1)

    def _evaluate_tables(
        self, method: str, tables: list[ConditionalTable], values: Floats, indices: np.ndarray
    ) -> Floats:
        """By draw and point, with the declared bounds applied."""
        axis = self.record.pairs.axes[0]
        lower, upper = axis.bounds
        if axis.periodic and method != "ppf":
            values = np.where(values == upper, upper, wrap_angles(values, lower, upper))
        results = np.vstack([getattr(table, method)(values, indices) for table in tables])
        if method == "ppf":
            return results.clip(lower, upper)
        below, above = (-np.inf, -np.inf) if method == "logpdf" else (0.0, 1.0)
        return np.where(values < lower, below, np.where(values > upper, above, results))

    def _map_points(
        self,
        reduce_tables: _Reducer,
        members: list[Member],
        values: Floats,
        given: ArrayLike,
        count: int = 1,
    ) -> Floats:
        """``count`` results at each point. One table serves all points that share a covariate."""
        values, covariates = np.broadcast_arrays(values, read_points(given, "given"))
        results = np.full((count, values.size), np.nan)
        rows = np.flatnonzero(~np.isnan(values) & np.isfinite(covariates))
        rows = rows[np.argsort(covariates.flat[rows], kind="stable")]
        distinct, indices = np.unique(covariates.flat[rows], return_inverse=True)
        block_size = max(_BLOCK_VALUES // sum(len(m.coefficients) for m in members), 1)
        size = max(block_size // (SEGMENTS_PER_CELL * members[0].design.frame.grids[0].size), 1)
        # Quantiles at 0 and 1 may be infinite.
        with start_progress("Evaluating") as progress, np.errstate(invalid="ignore"):
            for start in range(0, distinct.size, size):
                tables = [_build_table(m, distinct[start : start + size]) for m in members]
                first, last = np.searchsorted(indices, [start, start + size])
                for offset in range(first, last, block_size):
                    block = slice(offset, min(offset + block_size, last))
                    results[:, rows[block]] = reduce_tables(
                        tables, values.flat[rows[block]], indices[block] - start
                    )
                    progress.update(block.stop - offset)
        return results.reshape(count, *values.shape)


def _build_table(member: Member, given: Floats) -> ConditionalTable:
    return ConditionalTable.from_surface(member.design.surface, member.coefficients, given)


def _compute_cell_masses(grid: Grid, given: Floats, member: Member) -> Floats:
    log_densities = _build_table(member, given).logpdf(grid.centers, np.zeros(grid.size, np.intp))
    return np.exp(log_densities) * grid.spans


def _read_levels(q: ArrayLike) -> Floats:
    levels = read_points(q, "q")
    return np.where((levels >= 0) & (levels <= 1), levels, np.nan)
