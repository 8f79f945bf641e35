"""The regularization path: the saddles along ℓ, their best evidence and the posterior of ℓ."""

import math
from bisect import bisect
from collections.abc import Callable
from functools import cached_property

import numpy as np

from pmfield.jit import Floats
from pmfield.saddle.hessian import LaplaceGaussian, build_gaussian
from pmfield.saddle.model import Model
from pmfield.saddle.newton import ConvergenceError, Solution, solve_saddle
from pmfield.saddle.scale_posterior import EvidenceInterpolant, ScalePosterior, compute_node_weights

__all__ = ["LaplacePath"]

_LOG_DENSITY_CUTOFF = 12.0  # Nats below the peak at which posterior mass is neglected.
_PLATEAU_TOLERANCE = 0.02  # Nats by which a saddle on the plateau may differ from ℓ = ∞.
_SCAN_TOLERANCE = 2e-4


class LaplacePath:
    """The saddle points of one model along log(ℓ/L), solved on demand with warm starts."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._slope = 2 * model.eta - 1  # d log λ / d log ℓ

    def solve_at(self, log_scale: float) -> Solution:
        """The saddle at any ℓ. The result does not depend on earlier calls."""
        if log_scale == math.inf:
            return self.limit
        return self._solve_near(log_scale, self.nodes if self.model.ell is None else [], 1e-7)

    def build_gaussian(self, solution: Solution) -> LaplaceGaussian:
        return build_gaussian(self.model.prior, self.model.likelihood, solution)

    @cached_property
    def limit(self) -> Solution:
        """The saddle at ℓ = ∞: the maximum-entropy density."""
        return solve_saddle(self.model.prior, self.model.likelihood, math.inf)

    @property
    def nodes(self) -> list[Solution]:
        """Saddles that cover the evidence's peak and resolve the posterior, by increasing ℓ."""
        return self._quadrature[0]

    @property
    def plateau(self) -> float:
        """The log(ℓ/L) above which the saddle is, in effect, that of ℓ = ∞."""
        return self.nodes[-1].log_scale

    @property
    def posterior(self) -> ScalePosterior:
        return self._quadrature[1]

    @cached_property
    def best(self) -> Solution:
        """The saddle at ℓ*."""
        return self.maximize_score(lambda solution: solution.score)

    def maximize_score(self, score: Callable[[Solution], float]) -> Solution:
        """The saddle at which a version of the evidence is highest.

        If the evidence has no maximum, ``log_scale`` is the limit that it favors: +∞ or −∞.
        """
        from scipy.optimize import minimize_scalar

        nodes = self.nodes
        ends = [nodes[0].log_scale, *(node.log_scale for node in nodes)]
        ends.append(self.plateau + 6 / self._slope)
        scores = [-math.inf, *map(score, nodes), -math.inf]
        best = self.limit
        for i in range(len(nodes)):  # Two peaks may be closer in height than the nodes resolve.
            if scores[i + 1] >= max(scores[i], scores[i + 2], max(scores) - 1):
                optimum = minimize_scalar(
                    lambda log_scale: -score(self._solve_near(log_scale, nodes, 1e-7)),
                    bounds=(ends[i], ends[i + 2]),
                    options={"xatol": 1e-4},
                )
                if -optimum.fun > score(best) + 1e-7 and optimum.x < ends[-1] - 1e-3:
                    best = self._solve_near(optimum.x, nodes, 1e-7)
        if ends[0] < self._min_log_scale and scores[1] > score(best) - _PLATEAU_TOLERANCE:
            return nodes[0]._replace(log_scale=-math.inf)
        return best

    @cached_property
    def mean_masses(self) -> Floats:
        """The cell masses of the saddles, averaged over the posterior of ℓ."""
        model = self.model
        if model.ell is not None:
            solution = self.solve_at(model.to_log_scale(model.ell))
            return model.compute_masses(solution.expected_counts)
        mesh, cdf = self.posterior.mesh, self.posterior.cdf
        midpoints, probabilities = (mesh[1:] + mesh[:-1]) / 2, cdf[1:] - cdf[:-1]
        evidence = self._interpolate_evidence(self.nodes)
        on_nodes = probabilities * evidence.compute_decay(midpoints)
        weights = compute_node_weights(evidence.log_scales, midpoints, on_nodes)
        weights = np.append(weights, (probabilities - on_nodes).sum())
        expected_counts = np.array([node.expected_counts for node in [*self.nodes, self.limit]])
        return model.compute_masses(weights @ expected_counts)

    @cached_property
    def _quadrature(self) -> tuple[list[Solution], ScalePosterior]:
        """Add nodes where the posterior has mass, until their spacing resolves it."""
        nodes = self._scan_scales()
        while True:
            posterior = self._compute_posterior(nodes)
            lower, upper = float(posterior.mesh[0]), float(posterior.mesh[-1])
            spacing = min(0.6 * self.model.eta / self._slope, (upper - lower) / 9)
            finer = nodes[:1]
            for node in nodes[1:]:
                a, b = finer[-1].log_scale, node.log_scale
                if b - a > 1.3 * spacing and b > lower and a < upper:
                    start, end = max(a, lower - spacing), min(b, upper + spacing)
                    parts = math.ceil((end - start) / spacing)
                    for scale in (start + (end - start) * k / parts for k in range(parts + 1)):
                        if a + spacing / 4 < scale < b - spacing / 4:
                            neighbors = [finer[-1], node]
                            finer.append(self._solve_near(scale, neighbors, _SCAN_TOLERANCE))
                finer.append(node)
            if len(finer) == len(nodes):
                return nodes, posterior
            nodes = finer

    def _solve_near(self, log_scale: float, solved: list[Solution], tolerance: float) -> Solution:
        """Start from the nearest of ``solved``, which are in order, or from between two."""
        i = bisect(solved, log_scale, key=lambda node: node.log_scale)
        smooth = solved[i] if i < len(solved) else self.limit
        start = smooth.state
        # A much rougher start would have a very large action here.
        if i and (log_scale - (rough := solved[i - 1]).log_scale) * self._slope < 3:
            fraction = (log_scale - rough.log_scale) / (smooth.log_scale - rough.log_scale)
            start = rough.state + fraction * (start - rough.state)
        return solve_saddle(self.model.prior, self.model.likelihood, log_scale, start, tolerance)

    def _find_plateau_start(self) -> Solution:
        """A saddle that only just differs from the limit."""
        limit, target = self.limit, _PLATEAU_TOLERANCE
        log_scale = math.log(self.model.total + 1) * 2 / self._slope
        lower, upper = -math.inf, math.inf
        for _ in range(100):
            node = self._solve_near(log_scale, [], _SCAN_TOLERANCE)
            difference = abs(node.smoothness - limit.smoothness) + abs(node.occam - limit.occam)
            if target / 3 < difference < 3 * target:
                return node
            lower, upper = (log_scale, upper) if difference > target else (lower, log_scale)
            log_scale -= math.log(target / max(difference, 1e-7)) / self._slope
            if not lower < log_scale < upper:
                log_scale = (lower + upper) / 2
        raise ConvergenceError("The evidence does not converge as ℓ → ∞. Use a lower eta.")

    @cached_property
    def _min_log_scale(self) -> float:
        """With at most η nonempty cells the evidence need not fall, so the scan stops here."""
        model = self.model
        if np.count_nonzero(model.likelihood.counts) > model.prior.order:
            return -math.inf
        below_cells = math.log(model.grid.spacings.min()) - 20 / self._slope
        return min(below_cells, sum(model.log_scale_bounds) / 2 - 3)

    def _scan_scales(self) -> list[Solution]:
        """Step down from the plateau until no smaller ℓ can hold the maximum or posterior mass."""
        model = self.model
        saturated = model.compute_saturated_value()
        lower, upper = model.log_scale_bounds
        mesh = _make_mesh(lower, upper, 65)
        log_prior = model.compute_log_scale_prior(mesh)
        max_log_prior_below = np.maximum.accumulate(log_prior)
        nodes = [self._find_plateau_start()]
        max_score = self.limit.score
        max_posterior = max_score + log_prior[mesh > nodes[0].log_scale].max(initial=-np.inf)
        while True:
            node = nodes[-1]
            index = min(max(int((node.log_scale - mesh[0]) / (mesh[1] - mesh[0])), 0), 63)
            max_score = max(max_score, node.score)
            if node.log_scale < upper:
                max_posterior = max(max_posterior, node.score + log_prior[index])
            # No density fits better than the saturated one, and the Occam factor grows as ℓ falls.
            bound = node.score if saturated is None else saturated - node.occam
            is_negligible = (
                bound + max_log_prior_below[index + 1] < max_posterior - _LOG_DENSITY_CUTOFF
            )
            is_covered = bound < max_score and (is_negligible or node.log_scale < lower)
            if len(nodes) > 2 and (is_covered or node.log_scale < self._min_log_scale):
                return nodes[::-1]
            is_off_peak = node.score < max_score - _LOG_DENSITY_CUTOFF or node.smoothness > 20
            step = (max(1.5 * model.eta, 2.8) if is_off_peak else 0.74 * model.eta) / self._slope
            nodes.append(self._solve_near(node.log_scale - step, [node], _SCAN_TOLERANCE))

    def _interpolate_evidence(self, nodes: list[Solution]) -> EvidenceInterpolant:
        log_scales = np.array([node.log_scale for node in nodes])
        scores = np.array([node.score for node in nodes])
        return EvidenceInterpolant(self.model, log_scales, scores, self.limit.score)

    def _compute_posterior(self, nodes: list[Solution]) -> ScalePosterior:
        evidence = self._interpolate_evidence(nodes)
        lower, upper = self.model.log_scale_bounds
        lower = max(lower, evidence.log_scales[0])
        mesh = np.concatenate(
            [_make_mesh(lower, upper, 200), evidence.log_scales.clip(lower, upper)]
        )
        mesh.sort()
        log_weights = evidence.compute_log_weights(mesh)
        kept = np.flatnonzero(log_weights > log_weights.max() - _LOG_DENSITY_CUTOFF)
        lower, upper = mesh[max(kept[0] - 1, 0)], mesh[min(kept[-1] + 1, mesh.size - 1)]
        return evidence.integrate_mesh(_make_mesh(lower, upper, 400))


def _make_mesh(lower: float, upper: float, count: int) -> Floats:
    """``np.linspace``, whose checks take as long as a Newton step."""
    return lower + np.arange(count) * ((upper - lower) / (count - 1))
