"""The log-likelihood of each data point, and leave-one-out scores that never store it all.

The model gives each cell a mass. Within a cell the points follow the shape of the estimate, which
is the same in every draw. So a point's log-likelihood is its cell's, plus a constant of its own.
"""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from pmfield.arguments import check_array_size
from pmfield.data.binning import find_cell_indices
from pmfield.data.sample import Sample
from pmfield.distributions.distribution import Distribution
from pmfield.grids.grid import Grid
from pmfield.io.records import ExportSource
from pmfield.jit import Floats
from pmfield.likelihoods.indirect import build_indirect_likelihood
from pmfield.observations.heaping import Heaping
from pmfield.observations.indirect import build_indirect_terms, find_exact_rows
from pmfield.observations.terms import HeapTerm, Term

if TYPE_CHECKING:
    from arviz_stats.utils import ELPDData

__all__ = [
    "compute_log_likelihood",
    "compute_log_masses",
    "compute_loo",
    "count_points",
    "list_points",
]

MAX_POINTS = 50_000_000
MAX_VALUES = 100_000_000
"""The limit on draws × points in one array."""

_WEIGHT_NODES = 5


def count_points(sample: Sample) -> int:
    return sample.values.size if sample.counts is None else int(np.ceil(sample.counts).sum())


def list_points(sample: Sample) -> tuple[np.ndarray, Floats]:
    """The row and the weight of each point, in input order. The weights sum to Kish's number."""
    if (count := count_points(sample)) > MAX_POINTS:
        raise ValueError(
            f"The data contain {count:,} points, past the limit of {MAX_POINTS:,} "
            "for results by point. Compare models on a random subsample."
        )
    counts = np.ones(sample.values.size) if sample.counts is None else sample.counts
    rows = np.repeat(np.arange(counts.size), np.ceil(counts).astype(int))
    if sample.weights is None:
        return rows, (counts / np.ceil(counts))[rows]
    weights = sample.weights[rows]
    return rows, weights * (weights.sum() / (weights @ weights))


def compute_log_masses(result: ExportSource, log_density: Floats) -> Floats:
    """The log-probability of each cell and then of each point mass, by chain and draw."""
    masses = log_density + np.log(result.grid.spans)
    if not result.sample.atoms.size:
        return masses
    weights = result.draw_mixture_weights(masses[..., 0].size).reshape(*masses.shape[:2], -1)
    log_weights = np.log(np.maximum(weights, 1e-300))
    return np.concatenate([masses + log_weights[..., :1], log_weights[..., 1:]], axis=-1)


def compute_log_likelihood(result: ExportSource) -> Floats:
    """Each point's term in the log-likelihood, by chain, draw and point."""
    if (size := result.draws.log_scale.size * count_points(result.sample)) > MAX_VALUES:
        raise ValueError(
            f"log_likelihood would hold {size:,} values, past the limit of {MAX_VALUES:,}. Call "
            "the result's loo() instead: it needs no such array, and az.compare takes it."
        )
    terms = _tabulate_terms(result, result.draws.log_density)
    return (terms.table[..., terms.indices] + terms.offsets) * terms.weights


def compute_loo(result: ExportSource) -> ELPDData:
    """What ``az.loo`` gives for ``log_likelihood``, from one smoothing for each cell."""
    import arviz as az

    if size := result.sample.recording.serial_size:
        raise ValueError(
            f"The points are serially dependent (effective size {size:,.0f}), so one that is left "
            "out is predicted by its neighbors. Fit a thinned series, or pass effective_size=None."
        )
    if result.sample.weights is not None and result.sample.weights.min() < 0:
        raise ValueError("loo needs positive weights, but some are negative.")
    if not (
        result.sample.atoms.size or np.ptp(result.pooled_log_density, axis=(0, 1)).max() > 1e-12
    ):
        raise ValueError(
            "Every draw is the same density, so leaving a point out changes nothing. "
            "Its score is logpdf(x)."
        )
    points = _tabulate_terms(result, result.pooled_log_density)
    inverse, size = points.indices, points.table.shape[-1]
    # Points in one cell differ only by weight. score / weight is nearly linear in weight.
    min_weights, max_weights = np.full(size, np.inf), np.zeros(size)
    np.minimum.at(min_weights, inverse, points.weights)
    np.maximum.at(max_weights, inverse, points.weights)
    nodes = np.linspace(
        min_weights, max_weights, _WEIGHT_NODES if (min_weights < max_weights).any() else 1, axis=-1
    )
    positions = (points.weights - min_weights[inverse]) / np.where(
        min_weights < max_weights, max_weights - min_weights, 1
    )[inverse]
    positions *= nodes.shape[1] - 1
    below, above = np.floor(positions).astype(int), np.ceil(positions).astype(int)

    def interpolate_table(table: Any) -> Floats:
        table = np.asarray(table)
        return table[inverse, below] + (positions - below) * (
            table[inverse, above] - table[inverse, below]
        )

    # A term is constant if its window lies within one cell, and ArviZ cannot smooth a constant.
    jitter = 1e-10 * np.random.default_rng(0).standard_normal((*points.table.shape[:2], 1))
    terms = (points.table + jitter)[..., None] * nodes
    group = xr.Dataset({"x": (("chain", "draw", "component", "node"), terms)})
    # The posterior group serves only to give the draws' relative efficiency.
    tree = xr.DataTree.from_dict({"posterior": group, "log_likelihood": group})
    by_cell = az.loo(tree, pointwise=True)
    fitted = logsumexp(terms, axis=(0, 1)) - math.log(by_cell.n_samples)
    scores = points.weights * (interpolate_table(by_cell.elpd_i / nodes) + points.offsets)
    return dataclasses.replace(
        by_cell,
        elpd=float(scores.sum()),
        se=math.sqrt(scores.size * scores.var(ddof=1)),
        p=float(points.weights @ interpolate_table((fitted - by_cell.elpd_i) / nodes)),
        n_data_points=scores.size,
        elpd_i=xr.DataArray(scores, dims="point"),
        pareto_k=xr.DataArray(by_cell.pareto_k.values[inverse, above], dims="point"),
        observed=xr.DataArray(points.values, dims="point"),
        log_weights=None,
    )


class _Terms(NamedTuple):
    """Point i has the log-likelihood ``weights[i] × (table[..., indices[i]] + offsets[i])``."""

    table: Floats
    indices: np.ndarray
    offsets: Floats
    weights: Floats
    values: Floats


def _tabulate_terms(result: ExportSource, log_density: Floats) -> _Terms:
    sample, grid = result.sample, result.grid
    rows, weights = list_points(sample)
    table = compute_log_masses(result, log_density)
    density = Distribution.from_masses(grid, result.masses)
    exact_rows = find_exact_rows(sample)
    is_exact = np.ones(sample.values.size, bool) if exact_rows is None else exact_rows
    columns, offsets = find_cell_indices(sample.values, grid.edges), np.zeros(sample.values.size)
    offsets[is_exact] = _compute_offsets(
        sample, density, sample.values[is_exact], columns[is_exact]
    )
    if (recording := sample.recording).heap_steps.size:
        heaping = Heaping(
            recording.heap_steps, recording.heap_probabilities, sample.resolution or 0
        )
        is_heap = heaping.find_sites(sample.values).any(axis=1) & is_exact
        sites, inverse = np.unique(sample.values[is_heap], return_inverse=True)
        heaps = HeapTerm(sites, heaping, np.ones(sites.size))
        terms = _evaluate_term(heaps, grid, table[..., : grid.size])[0]
        offsets[is_exact] += math.log(max(1 - heaping.probabilities.sum(), 1e-300))
        columns[is_heap] = table.shape[-1] + inverse
        offsets[is_heap] = -math.log(sample.resolution or 1)
        table = np.concatenate([table, terms], axis=-1)
    for i, atom in enumerate(sample.atoms):
        is_on = (sample.values == atom) & is_exact
        if sample.resolution and is_on.any():  # The continuous part is also rounded to this value.
            rounded = (
                table[..., columns[is_on][0]] + offsets[is_on][0] + math.log(sample.resolution)
            )
            table[..., grid.size + i] = np.logaddexp(table[..., grid.size + i], rounded)
        columns[is_on], offsets[is_on] = grid.size + i, 0

    observed, truncation = build_indirect_terms(sample, exact_rows, np.ones(columns.size))
    if observed is not None:
        terms, indices, offsets[~is_exact] = _evaluate_term(observed, grid, table[..., : grid.size])
        columns[~is_exact] = table.shape[-1] + indices
        table = np.concatenate([table, terms], axis=-1)
    windows, window_indices = np.zeros((1, 1, 1)), np.zeros(columns.size, int)
    if truncation is not None:
        windows, window_indices, log_offsets = _evaluate_term(
            truncation, grid, table[..., : grid.size]
        )
        offsets -= log_offsets
    pairs, indices = np.unique(columns * windows.shape[-1] + window_indices, return_inverse=True)
    check_array_size(
        "draws × distinct observations",
        table[..., 0].size * pairs.size,
        "Compare models on a random subsample.",
    )
    table = table[..., pairs // windows.shape[-1]] - windows[..., pairs % windows.shape[-1]]
    return _Terms(table, indices[rows], offsets[rows], weights, sample.values[rows])


def _evaluate_term(term: Term, grid: Grid, log_masses: Floats) -> tuple[Floats, np.ndarray, Floats]:
    """The log-probability of each row of a term, and each observation's row and offset."""
    rows, zeros = term.build_rows(grid), np.zeros(grid.size)
    counts = rows.count_rows(None)
    likelihood = build_indirect_likelihood(zeros, rows.matrix, counts, counts.sum(), zeros + 1)
    return (
        likelihood.compute_pointwise_terms(log_masses)[..., grid.size :],
        rows.indices,
        rows.log_offsets,
    )


def _compute_offsets(sample: Sample, density: Distribution, x: Floats, cells: np.ndarray) -> Floats:
    """The log-density of each exact value, given its cell."""
    if sample.binned:
        return -np.log(density.grid.spans)[cells]
    step = sample.resolution
    log_pdf = _compute_rounded_log_pdf(density, x, step) if step else density.logpdf(x)
    return log_pdf - np.log(density.masses[cells])


def _compute_rounded_log_pdf(density: Distribution, x: Floats, step: float) -> Floats:
    """The log of the probability of rounding to x, over the step."""
    distinct, inverse = np.unique(x, return_inverse=True)
    ends = distinct + np.array([[-step / 2], [step / 2]])
    lower, upper = ends if density.grid.periodic else ends.clip(*density.grid.support)
    nodes, weights = np.polynomial.legendre.leggauss(8)
    terms = density.logpdf(lower + (upper - lower) * (nodes[:, None] + 1) / 2)
    terms += np.log(np.maximum(weights[:, None] * (upper - lower) / (2 * step), 1e-300))
    return np.logaddexp.reduce(terms)[inverse]
