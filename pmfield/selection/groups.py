"""A shared field plus a deviation for each group, whose size and correlation length are learned.

The slope of a deviation is a Matérn process of order 3/2. Its sd is τ nats for each interquartile
range of the pooled data.
"""

import contextlib
import itertools
import math
from dataclasses import replace
from typing import Literal

import numpy as np

from pmfield.data.binning import find_cell_indices
from pmfield.grids.frame import Frame
from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.observations.analysis import analyze_sample
from pmfield.observations.pairs import Pairs
from pmfield.saddle.newton import ConvergenceError, Solution, solve_saddle
from pmfield.saddle.surface_model import SurfaceDesign, SurfaceModel, build_surface_model
from pmfield.selection.frames import drop_far_bounds, select_warp
from pmfield.selection.grid_builder import GridBuilder
from pmfield.selection.surface_stiffness import fit_surface_scales
from pmfield.selection.surfaces import Component

__all__ = ["select_group_models"]

type _EffectiveSize = float | Literal["auto"] | None

_BASIS_SIZE, _MIN_SPLINES = 28, 4
_CELLS_PER_FUNCTION = 4
_LOG_SIZES = np.arange(-4.5, 4.6, 0.75)  # Of τ.
_LOG_SIZE_MEAN, _LOG_SIZE_SD = 0.0, 1.5
_CORRELATION_LENGTHS = (0.25, 1.0, 4.0)  # In interquartile ranges.
_NULL_SIZE = 1e-9
_SHARED_FACTORS = (1.0, 0.3, 0.1, 0.01)
_COMPONENT_COUNT = 4
_LOG_EVIDENCE_CUTOFF = 15.0
_TOLERANCE = 1e-3


def select_group_models(
    pairs: Pairs, effective_size: _EffectiveSize, basis_size: int | None
) -> tuple[list[Component], float]:
    """Models at quantiles of the posterior of τ, and the log Bayes factor against τ = 0.

    The second column of ``pairs`` holds the index of each row's group.
    """
    model = _build_model(pairs, effective_size, basis_size or _BASIS_SIZE)
    grid, terms = model.design.frame.grids[0], model.design.structure.penalty.terms
    counts = model.likelihood.counts.reshape(grid.size, -1).sum(axis=1)
    spread = float(
        np.ptp(np.interp([0.25, 0.75], np.append(0, counts.cumsum()) / counts.sum(), grid.knots))
    )
    pooled = fit_surface_scales(replace(model, looseness=np.where(terms, _NULL_SIZE, 1.0)), 7)
    shared, start = pooled.model.prior.looseness, pooled.saddle

    def solve_model(
        size: float, length: float, factor: float, start: Solution
    ) -> tuple[SurfaceModel, Solution]:
        length *= spread
        sds = 2 * size * length**0.5 / spread / np.array([1, 1, 2**0.5 * length, length**2])
        looseness = np.where(terms, sds[terms] / start.sigma, factor * shared)
        candidate = replace(model, looseness=looseness, ell=math.exp(start.log_scale))
        prior, state = candidate.prior, candidate.prior.rescale_state(start.state)
        return candidate, solve_saddle(prior, model.likelihood, start.log_scale, state, _TOLERANCE)

    log_priors = -(((_LOG_SIZES - _LOG_SIZE_MEAN) / _LOG_SIZE_SD) ** 2) / 2
    log_priors -= np.logaddexp.reduce(log_priors) + math.log(len(_CORRELATION_LENGTHS))

    def scan_sizes(factor: float) -> dict[tuple[float, float], tuple[float, Component]]:
        nodes = {}
        for length in _CORRELATION_LENGTHS:
            saddle, best = start, -math.inf
            with contextlib.suppress(ConvergenceError):  # Only at sizes far past the peak.
                for size, log_prior in zip(np.exp(_LOG_SIZES), log_priors, strict=True):
                    candidate, saddle = solve_model(size, length, factor, saddle)
                    coefficients = candidate.prior.get_coefficients(saddle.state)
                    component = Component(replace(candidate), 1.0, saddle.log_scale, coefficients)
                    nodes[size, length] = saddle.score + log_prior, component
                    if saddle.score < (best := max(best, saddle.score)) - _LOG_EVIDENCE_CUTOFF:
                        break
        return nodes

    null_score, nodes = solve_model(_NULL_SIZE, 1.0, 1.0, start)[1].score, scan_sizes(1.0)
    # Differences between the groups roughen the pooled density, so the shared field may be stiffer.
    size, length = max(nodes, key=lambda key: nodes[key][0])
    factor = max(
        _SHARED_FACTORS,
        key=lambda each: solve_model(size, length, each, start)[1].score + math.log(each) / 4,
    )
    nodes = nodes if factor == 1 else scan_sizes(factor)
    scores, candidates = zip(*(nodes[key] for key in sorted(nodes)), strict=True)
    log_evidence = np.logaddexp.reduce(scores)
    levels = (np.arange(_COMPONENT_COUNT) + 0.5) / _COMPONENT_COUNT
    indices = np.searchsorted(np.exp(np.array(scores) - log_evidence).cumsum(), levels)
    components = [
        candidates[index]._replace(weight=len(list(run)) / _COMPONENT_COUNT)
        for index, run in itertools.groupby(indices)
    ]
    return sorted(components, key=lambda each: -each.weight), float(log_evidence - null_score)


def _build_model(pairs: Pairs, effective_size: _EffectiveSize, basis_size: int) -> SurfaceModel:
    (sample, groups), axis = pairs.samples, drop_far_bounds(pairs, 0)
    observations = analyze_sample(
        sample, axis.bounds, axis.periodic, axis.resolution, np.empty(0), effective_size
    )[0]
    builder = GridBuilder(observations, axis.bounds, axis.periodic)
    grid = builder.build_grid(select_warp(builder), _CELLS_PER_FUNCTION * basis_size)
    codes = groups.values.astype(np.intp)
    group_count, weights = int(codes.max()) + 1, _compute_effective_weights(pairs, codes)
    cells = find_cell_indices(sample.values, grid.edges) * group_count + codes
    counts = np.bincount(cells, weights, grid.size * group_count).reshape(grid.size, group_count)
    frame = Frame(np.eye(2), np.zeros(2), (grid, Grid((0, 1), group_count)))
    # The samplers need the model to have no more variables than cells.
    sizes = min(basis_size, counts.size // (group_count + 1)), group_count + 1
    if sizes[0] < _MIN_SPLINES:
        raise ValueError(
            f"x is rounded to only {grid.size} steps within its bounds, too few for a smooth "
            "density. Compare the groups with scipy.stats.chi2_contingency."
        )
    design = SurfaceDesign(
        "groups", frame, sizes, frame.grids[1].positions, np.ones(group_count, bool)
    )
    return build_surface_model(design, counts)


def _compute_effective_weights(pairs: Pairs, codes: np.ndarray) -> Floats:
    """Each group counts for its own Kish size, reduced as serial dependence reduces the whole."""
    weights = np.ones(codes.size) if pairs.weights is None else pairs.weights
    ratios = np.bincount(codes, weights) / np.bincount(codes, weights**2)
    return weights * ratios[codes] * (pairs.total * (weights @ weights) / weights.sum() ** 2)
