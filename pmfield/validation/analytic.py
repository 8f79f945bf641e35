"""ℓ* and the posterior of ℓ under each formula for the Occam factor."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from pmfield.estimate import Estimate
from pmfield.jit import Floats
from pmfield.saddle.model import Model
from pmfield.saddle.newton import Solution
from pmfield.saddle.path import LaplacePath
from pmfield.saddle.scale_posterior import EvidenceInterpolant, ScalePosterior
from pmfield.saddle.terms import OCCAM_METHODS, Approximation, describe_saddle
from pmfield.validation.scales import PLATEAU_DROP, QUANTILES, MethodEstimates, find_first_crossing

__all__ = ["ScaleEstimates", "estimate_scales"]

_LOG_EVIDENCE_CUTOFF = 50.0  # Nats below the Laplace peak at which a scan starts and ends.
_CLOSED_FORMS = (OCCAM_METHODS["van_vleck"], OCCAM_METHODS["laplace"])

type _Score = Callable[[Solution], float]


class ScaleEstimates(NamedTuple):
    """One method's rows of the summary, and its posterior of ℓ."""

    rows: MethodEstimates
    posterior: ScalePosterior


def estimate_scales(
    path: LaplacePath, approximations: dict[str, Approximation]
) -> dict[str, ScaleEstimates]:
    model, saddles, results = path.model, _solve_saddles(path), {}
    for name, approximation in approximations.items():
        score = partial(_compute_score, model, approximation)
        if approximation in _CLOSED_FORMS:
            scales = np.array([saddle.log_scale for saddle in saddles])
            scores = np.array([score(saddle) for saddle in saddles])
            best = path.maximize_score(score)
            peak, height, limit = best.log_scale, score(best), score(path.limit)
        else:
            scales, scores = _scan_scores(path, saddles, score)
            if approximation is OCCAM_METHODS["two_loop"]:
                first = _find_divergence_end(scales, scores, path.best.log_scale)
                scales, scores = scales[first:], scores[first:]
            peak, height = _refine_peak(path, score, scales, scores)
            limit = scores[-1] if scales[-1] >= path.plateau else -math.inf
        level, posterior = height - PLATEAU_DROP, _build_posterior(path, scales, scores)
        bound = find_first_crossing(scales, scores, level) if limit > level else math.nan
        found = {"ell_star": peak, "ell lower bound": bound}
        found |= {f"ell {row}": float(posterior.ppf(prob)) for row, prob in QUANTILES.items()}
        rows = {row: Estimate(model.to_ell(scale), None, 0.0) for row, scale in found.items()}
        results[name] = ScaleEstimates(rows, posterior)
    return results


def _compute_score(model: Model, approximation: Approximation, solution: Solution) -> float:
    return solution.score + (solution.occam - approximation(describe_saddle(model, solution)))


def _solve_saddles(path: LaplacePath) -> list[Solution]:
    """Van Vleck's formula goes on changing far along the plateau, so these cover it too."""
    nodes = [node.log_scale for node in path.nodes]
    beyond = np.linspace(path.plateau, max(path.model.log_scale_bounds[1], path.plateau + 8), 20)
    scales = np.union1d(np.union1d(nodes, np.convolve(nodes, [0.5, 0.5], "valid")), beyond)
    return [path.solve_at(scale) for scale in scales]


def _scan_scores(
    path: LaplacePath, saddles: list[Solution], score: _Score
) -> tuple[Floats, Floats]:
    """Increasing values of log(ℓ/L) that enclose the peak of ``score``, and its values there.

    The scan stays near the Laplace peak unless ``score`` rises outward. It never reaches ℓ = ∞,
    where a formula that uses the dense Hessian has no value.
    """
    model, slope = path.model, 2 * path.model.eta - 1
    lowest, highest = math.log(model.grid.spacings.min()) - 10 / slope, path.plateau + 3 / slope
    scales = np.array([saddle.log_scale for saddle in saddles])
    relevant = np.array([s.score > path.best.score - _LOG_EVIDENCE_CUTOFF for s in saddles])
    relevant |= (scales >= path.posterior.mesh[0]) & (scales <= path.posterior.mesh[-1])
    first, last = np.flatnonzero(relevant)[[0, -1]]
    window = saddles[max(first - 1, 0) : last + 2]
    scores = {saddle.log_scale: score(saddle) for saddle in window if saddle.log_scale <= highest}
    while True:
        lower, upper, level = min(scores), max(scores), max(scores.values()) - 10
        if scores[lower] > level and lower > lowest:
            scale = lower - 1 / slope
        elif scores[upper] > level and upper < highest:
            scale = upper + 1 / slope
        else:
            return np.array(sorted(scores)), np.array([scores[key] for key in sorted(scores)])
        scores[scale] = score(path.solve_at(scale))


def _find_divergence_end(scales: Floats, scores: Floats, laplace_peak: float) -> int:
    """The index of the first node to keep, for a series that diverges as ℓ → 0.

    Its true peak is the one uphill from ``laplace_peak``. Higher values at smaller ℓ are spurious.
    """
    peak = min(int(np.searchsorted(scales, laplace_peak)), scales.size - 1)
    while peak and scores[peak - 1] > scores[peak]:
        peak -= 1
    higher = np.flatnonzero(scores[:peak] > scores[peak:].max())
    return int(higher[-1] + scores[higher[-1] : peak].argmin()) if higher.size else 0


def _refine_peak(
    path: LaplacePath, score: _Score, scales: Floats, scores: Floats
) -> tuple[float, float]:
    """The position and height of the maximum. At an end of the scan its position is infinite."""
    top = int(scores.argmax())
    if top in (0, scales.size - 1):
        return (math.inf if top else -math.inf), scores[top]
    optimum = minimize_scalar(
        lambda scale: -score(path.solve_at(scale)),
        bounds=(scales[top - 1], scales[top + 1]),
        options={"xatol": 1e-4},
    )
    return optimum.x, -optimum.fun


def _build_posterior(path: LaplacePath, scales: Floats, scores: Floats) -> ScalePosterior:
    lower, upper = path.model.log_scale_bounds
    if lower < scales[-1] < path.plateau:  # Only a plateau continues past the last node.
        upper = min(upper, scales[-1])
    mesh = np.linspace(max(lower, scales[0]), upper, 20_000)
    return EvidenceInterpolant(path.model, scales, scores).integrate_mesh(mesh)
