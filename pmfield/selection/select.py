"""Choose whatever the user left open: the coordinate, η, the stiffness and the cells."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pmfield.data.binning import find_cell_indices
from pmfield.grids.grid import Grid
from pmfield.grids.warp import Warp
from pmfield.jit import Floats
from pmfield.priors.factory import INTEGER_ORDERS
from pmfield.priors.scale import ScalePrior
from pmfield.saddle.model import Model
from pmfield.saddle.newton import Solution
from pmfield.saddle.path import LaplacePath
from pmfield.selection.candidates import Candidate
from pmfield.selection.coordinates import propose_warps
from pmfield.selection.evidence import approximate_log_evidence, replace_interior
from pmfield.selection.grid_builder import GridBuilder
from pmfield.selection.ranking import ScoredModel, rank_coordinates, rank_models
from pmfield.selection.refinement import refine_grid
from pmfield.selection.specification import ModelSpecification
from pmfield.selection.stiffness import fit_local_scale

__all__ = ["Selection", "select_models"]

_DEFAULT_ETA = 3
_TEMPERATURE = 2.2
_MAX_MODELS = 6
_MIN_RELATIVE_WEIGHT = 0.04
_PADDING_GRID_SIZE = 128


class Selection(NamedTuple):
    """The models of the average and their weights, leading one first, and all candidates."""

    models: tuple[Model, ...]
    weights: Floats
    candidates: tuple[Candidate, ...]


def select_models(
    builder: GridBuilder,
    *,
    eta: float | str = "auto",
    ell: float | None = None,
    ell_prior: ScalePrior | None = None,
    polynomial_sd: float | None = None,
    coordinate: str | Warp = "auto",
    grid_size: int | None = None,
    stiffness: str = "auto",
) -> Selection:
    """Give the models for the data in ``builder``. The options are those of `fit`."""
    order = None if isinstance(eta, str) else eta
    stiffness = _check_stiffness(stiffness, order)
    is_plain = ell is not None or ell_prior is not None or np.isfinite(builder.bounds).all()
    warps = propose_warps(
        builder, "linear" if order and is_plain and coordinate == "auto" else coordinate
    )
    base = ModelSpecification(warps[0], order or _DEFAULT_ETA, polynomial_sd, ell, ell_prior)
    scored: list[ScoredModel] = []
    required_edges = np.empty(0)
    if not order:
        scored, required_edges = rank_models(builder, base, warps, stiffness)
    elif len(warps) > 1:
        scored = rank_coordinates(builder, base, warps)
    specifications = [each.specification for each in scored] or [base]
    scores = np.array([each.score for each in scored] or [0.0])
    weights = np.ones(1) if order else compute_weights(scores)

    best = (
        replace(specifications[0], is_varying=True)
        if order and stiffness == "varying"
        else specifications[0]
    )
    leading = _build_leading_model(
        builder, best, grid_size, required_edges, is_specified=bool(order)
    )
    others = _build_other_models(builder, specifications[1 : weights.size], leading)
    etas = [model.eta for model in (leading, *others)] + [
        each.eta for each in specifications[weights.size :]
    ]
    candidates = tuple(
        Candidate(eta, str(each.warp), each.polynomial_sd, score, weight, each.list_traits())
        for eta, each, score, weight in zip(
            etas,
            specifications,
            (scores - scores[0]).tolist(),
            np.pad(weights, (0, scores.size - weights.size)).tolist(),
            strict=True,
        )
    )
    return Selection((leading, *others), weights, candidates if len(candidates) > 1 else ())


def compute_weights(scores: Floats) -> Floats:
    """The positive weights of the first models, from decreasing scores.

    No candidate is the truth, so the evidence overstates the case for the best one, and is
    tempered. Subtracting the cutoff makes each weight a continuous function of the scores.
    """
    weights = np.exp((scores - scores[0]) / _TEMPERATURE)
    weights -= 0.999 * weights[_MAX_MODELS:].max(initial=_MIN_RELATIVE_WEIGHT)
    weights = weights[:_MAX_MODELS]
    return weights[weights > 0] / weights[weights > 0].sum()


def _build_leading_model(
    builder: GridBuilder,
    specification: ModelSpecification,
    grid_size: int | None,
    required_edges: Floats,
    is_specified: bool,
) -> Model:
    """The model on cells that resolve it, with any varying stiffness learned again on those."""
    uniform = replace(specification, local_scale=None)

    def fit_grid(grid: Grid, pilot: bool = True) -> tuple[Model, Solution]:
        model = uniform.build_model(grid, builder.build_likelihood(grid, pilot), not is_specified)
        if model.ell is None:
            saddle = approximate_log_evidence(model)[1]
        else:
            saddle = LaplacePath(model).solve_at(model.to_log_scale(model.ell))
        return fit_local_scale(model, saddle)[:2] if specification.is_varying else (model, saddle)

    if grid_size is None and not builder.has_fixed_edges:
        model = refine_grid(builder, specification.warp, fit_grid, is_specified, required_edges)
        return replace(model, likelihood=builder.build_likelihood(model.grid))
    grid = builder.build_grid(specification.warp, grid_size or 0, exact=True)
    if specification.is_varying:
        return fit_grid(grid, pilot=False)[0]
    return specification.build_model(grid, builder.build_likelihood(grid), not is_specified)


def _build_other_models(
    builder: GridBuilder, specifications: list[ModelSpecification], leading: Model
) -> list[Model]:
    """Models on the leading one's cells over the range of the data, and on their own beyond it."""
    cells = leading.grid
    binned = {cells.warp: (cells, leading.likelihood)}  # Each entry takes a pass over the data.
    for warp in {each.warp for each in specifications} - {cells.warp}:
        first, last = find_cell_indices(np.array(builder.extremes), cells.edges).tolist()
        grid = builder.build_grid(warp, _PADDING_GRID_SIZE)
        grid = replace_interior(grid, cells.edges[first : last + 2])
        binned[warp] = grid, builder.build_likelihood(grid)
    return [each.build_model(*binned[each.warp], lower_eta=True) for each in specifications]


def _check_stiffness(stiffness: object, eta: float | None) -> str:
    if not isinstance(stiffness, str) or stiffness not in ("auto", "uniform", "varying"):
        raise ValueError(f'stiffness is {stiffness!r}. Use "auto", "uniform" or "varying".')
    if stiffness == "varying" and eta not in (None, *INTEGER_ORDERS):
        raise ValueError(f'stiffness="varying" needs eta to be 1, 2, 3 or 4, but it is {eta}.')
    return "uniform" if stiffness == "auto" and eta else stiffness
