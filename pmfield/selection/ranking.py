"""Propose candidate models, and score each by its evidence and its prior odds."""

import contextlib
import math
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pmfield.grids.warp import Warp
from pmfield.jit import Floats
from pmfield.likelihoods.protocol import Likelihood
from pmfield.saddle.model import Model
from pmfield.saddle.newton import ConvergenceError, Solution
from pmfield.selection.evidence import approximate_log_evidence, build_shared_grids
from pmfield.selection.features import Feature, find_features, propose_hard_edges
from pmfield.selection.grid_builder import GridBuilder
from pmfield.selection.odds import (
    NEAR_UNIFORM_ODDS,
    SMALL_SIZE,
    compute_log_odds,
    compute_varying_log_odds,
)
from pmfield.selection.specification import ModelSpecification
from pmfield.selection.stiffness import fit_local_scale

__all__ = ["Ranking", "ScoredModel", "rank_coordinates", "rank_models"]

_DIFFUSE_SD = 3.0  # Replaces the flat prior on polynomials, under which orders cannot be compared.
_MIN_DISTINCT_VALUES = 10  # With fewer, flat polynomials favor a spike on each value.
_SCAN_ROUNDS = 3
_SMOOTH_WAVENUMBER = 5.0  # Of a background that is little more than the free polynomials.
_MAX_WARP_DEFICIT = 10.0  # Nats behind the best coordinate at which the second is dropped.
_MAX_ORDER_DEFICIT = 2.0  # Nats behind η = 3 at which η = 2 gets no rougher variants.


class ScoredModel(NamedTuple):
    """A candidate, its log posterior probability up to a constant, and its fit on coarse cells."""

    specification: ModelSpecification
    score: float
    model: Model
    saddle: Solution


class Ranking(NamedTuple):
    """Candidates by decreasing score, and edges that any cells for them must include."""

    scored: list[ScoredModel]
    required_edges: Floats


class _Scorer:
    """Scores candidates on cells that they all share."""

    def __init__(self, builder: GridBuilder, warps: list[Warp]) -> None:
        size = int(32 * min(max(builder.total, 30), 1e5) ** 0.2)
        self._builder, self.inserted_edges = builder, np.empty(0)
        self._likelihoods: dict[Warp, Likelihood] = {}
        self.grids = {grid.warp: grid for grid in build_shared_grids(builder, warps, size)}

    def insert_edges(self, edges: Floats) -> None:
        self._likelihoods, self.inserted_edges = {}, np.append(self.inserted_edges, edges)
        self.grids = {
            warp: self._builder.insert_edges(grid, edges, 0.0) for warp, grid in self.grids.items()
        }

    def score_models(self, candidates: list[ModelSpecification]) -> list[ScoredModel]:
        scored = []
        for candidate in candidates:
            grid = self.grids[candidate.warp]
            if candidate.eta >= grid.size:
                continue
            if candidate.warp not in self._likelihoods:
                self._likelihoods[candidate.warp] = self._builder.build_likelihood(grid, pilot=True)
            proper = replace(
                candidate, ell=None, polynomial_sd=candidate.polynomial_sd or _DIFFUSE_SD
            )
            model = proper.build_model(grid, self._likelihoods[candidate.warp])
            with contextlib.suppress(ConvergenceError):  # Such a model is far from the data.
                evidence, saddle = approximate_log_evidence(model)
                scored.append(
                    ScoredModel(
                        candidate,
                        evidence + compute_log_odds(candidate, self.grids, self._builder.total),
                        model,
                        saddle,
                    )
                )
        return _sort_models(scored)


def rank_coordinates(
    builder: GridBuilder, base: ModelSpecification, warps: list[Warp]
) -> list[ScoredModel]:
    """``base`` in each warp."""
    return _Scorer(builder, warps).score_models([replace(base, warp=warp) for warp in warps])


def rank_models(
    builder: GridBuilder, base: ModelSpecification, warps: list[Warp], stiffness: str
) -> Ranking:
    """Vary the coordinate of ``base``; then, in the best two, the order, ends and stiffness."""
    scorer, hard_edges = _Scorer(builder, warps), propose_hard_edges(builder)
    if hard_edges:
        scorer.insert_edges(np.array([edge.location for edge in hard_edges]))
    max_eta = min(max(round(builder.total), 1), *(grid.size - 1 for grid in scorer.grids.values()))
    may_be_uniform = (
        base.polynomial_sd is None
        and not builder.periodic
        and warps[0].kind == "linear"
        and sum(map(math.isfinite, builder.bounds)) + len(hard_edges) == 2
    )
    base = replace(base, eta=min(base.eta, max_eta))
    if min(builder.pilot[0].size, builder.total) < _MIN_DISTINCT_VALUES and not builder.periodic:
        base = replace(base, polynomial_sd=base.polynomial_sd or _DIFFUSE_SD)

    plain = [replace(base, warp=warp) for warp in warps]
    scored = scorer.score_models(plain)
    if scored and stiffness != "uniform":
        scored = _search_features(builder, scorer, scored)
    if not scored:
        return Ranking(scored, scorer.inserted_edges)

    leaders = [each for each in scored[:2] if each.score > scored[0].score - _MAX_WARP_DEFICIT]
    may_vary = stiffness == "varying" or (stiffness == "auto" and builder.total > SMALL_SIZE)
    for leader in leaders:
        scored += _vary_leader(scorer, leader, max_eta, may_vary)
    edge_sets = [edges for count in (1, 2) for edges in combinations(hard_edges, count)]
    variants = [
        replace(base, warp=warp, hard_edges=edges)
        for warp in dict.fromkeys([warps[0], leaders[0].specification.warp])
        for edges in edge_sets
    ]
    if may_be_uniform and base.eta > 1:
        variants += [
            replace(plain[0], polynomial_sd=sd, hard_edges=tuple(hard_edges))
            for sd in NEAR_UNIFORM_ODDS
        ]
    scored += scorer.score_models(variants)
    if stiffness == "varying":
        scored = [each for each in scored if each.model.looseness is not None] or scored
    return Ranking(_sort_models(scored), scorer.inserted_edges)


def _search_features(
    builder: GridBuilder, scorer: _Scorer, scored: list[ScoredModel]
) -> list[ScoredModel]:
    """Add models for the narrow detail that the best one misses, and score all on finer cells."""
    plain = [each.specification for each in scored]
    features: list[Feature] = []
    for _ in range(_SCAN_ROUNDS):
        _, _, model, saddle = scored[0]
        found = find_features(builder, model.grid, model.compute_masses(saddle.expected_counts))
        if not (found := [new for new in found if not any(map(new.is_like, features))]):
            break
        features += found
        scorer.insert_edges(np.concatenate([each.propose_edges(model.grid) for each in found]))
        if not (scored := scorer.score_models(plain)):
            break
        detailed = scorer.score_models(_add_features(scored, features))
        # The evidence charges a loose window for every change of slope and curvature that it
        # allows across it. The scan's likelihood ratio, which is free of that, is a lower bound.
        bound = scored[0].score + sum(feature.log_odds for feature in features)
        credit = max(bound - max((each.score for each in detailed), default=bound), 0)
        scored = _sort_models(
            scored
            + [
                ScoredModel(replace(specification, log_odds=credit), score + credit, model, saddle)
                for specification, score, model, saddle in detailed
            ]
        )
    if features:  # A stiffness that is learned everywhere may explain them as well.
        scored += _vary_stiffness([each for each in scored if not each.specification.features][:1])
    return _sort_models(scored)


def _vary_leader(
    scorer: _Scorer, leader: ScoredModel, max_eta: int, may_vary: bool
) -> list[ScoredModel]:
    """The other orders in the leader's coordinate, and versions with a learned stiffness."""
    specification = replace(leader.specification, is_varying=False, local_scale=None)
    orders = [eta for eta in (2, 4) if eta != specification.eta and eta <= max_eta]
    scored = scorer.score_models([replace(specification, eta=eta) for eta in orders])
    rough = [
        each
        for each in scored
        if each.specification.eta == 2
        and (each.score > leader.score - _MAX_ORDER_DEFICIT or leader.specification.is_varying)
    ]
    if rough and rough[0].score > leader.score:
        roughest = scorer.score_models([replace(specification, eta=1)])
        scored, rough = scored + roughest, rough + roughest
    if may_vary:
        scored += _vary_stiffness([leader] * (not leader.specification.is_varying) + rough)
    return scored


def _add_features(scored: list[ScoredModel], features: list[Feature]) -> list[ModelSpecification]:
    """The features on a smooth background in each coordinate, and on that of the best fit."""
    candidates = [
        replace(
            each.specification, features=tuple(features), background_wavenumber=_SMOOTH_WAVENUMBER
        )
        for each in scored
    ]
    _, _, model, saddle = scored[0]
    wavenumber = (model.total * saddle.sigma**2) ** (0.5 / model.eta)
    if wavenumber > 2 * _SMOOTH_WAVENUMBER:
        intermediate = math.sqrt(wavenumber * _SMOOTH_WAVENUMBER)
        candidates.append(replace(candidates[0], background_wavenumber=intermediate))
    return candidates


def _vary_stiffness(scored: list[ScoredModel]) -> list[ScoredModel]:
    varying = []
    for specification, score, model, saddle in scored:
        with contextlib.suppress(ConvergenceError):
            fitted = fit_local_scale(model, saddle)
            assert fitted.model.looseness is not None
            local_scale = model.grid.centers, np.log(fitted.model.looseness)
            score += compute_varying_log_odds(model.total)
            candidate = replace(specification, is_varying=True, local_scale=local_scale)
            varying.append(
                ScoredModel(candidate, score + fitted.net_gain, fitted.model, fitted.saddle)
            )
    return varying


def _sort_models(scored: list[ScoredModel]) -> list[ScoredModel]:
    return sorted(scored, key=lambda each: -each.score)
