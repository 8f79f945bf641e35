"""The integral over ℓ: its posterior and the marginal likelihood, from the evidence at nodes."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numba.extending import register_jitable

from pmfield.jit import Floats, kernel
from pmfield.saddle.model import Model

__all__ = ["EvidenceInterpolant", "ScalePosterior", "compute_node_weights", "interpolate_hermite"]


class ScalePosterior(NamedTuple):
    """The posterior of log(ℓ/L) on a fine mesh."""

    mesh: Floats
    log_density: Floats
    cdf: Floats
    log_normalizer: float
    """The log of the integral of the weights that it was made from."""

    @classmethod
    def from_log_weights(cls, mesh: Floats, log_weights: Floats) -> Self:
        cdf, log_normalizer = _integrate_trapezoids(mesh, log_weights)
        return cls(mesh, log_weights - log_normalizer, cdf, log_normalizer)

    def ppf(self, q: Floats | float) -> Any:
        return np.interp(q, self.cdf, self.mesh)


class EvidenceInterpolant(NamedTuple):
    """A log evidence at every ℓ, from its ``scores`` at increasing ``log_scales``.

    Below the nodes it is constant. Above them it tends to ``limit``, if that is given, in
    proportion to σ².
    """

    model: Model
    log_scales: Floats
    scores: Floats
    limit: float | None = None

    def interpolate_scores(self, mesh: Floats) -> Floats:
        scores = interpolate_hermite(mesh.ravel(), self.log_scales, self.scores)
        scores = scores.reshape(mesh.shape)
        if self.limit is None:
            return scores
        return self.limit + (scores - self.limit) * self.compute_decay(mesh)

    def compute_decay(self, mesh: Floats) -> Floats:
        """σ² over its value at the last node, or 1 below that node."""
        return np.exp((1 - 2 * self.model.eta) * np.maximum(mesh - self.log_scales[-1], 0))

    def compute_log_weights(self, mesh: Floats) -> Floats:
        """The log of the evidence times the prior density of log(ℓ/L)."""
        return self.interpolate_scores(mesh) + self.model.compute_log_scale_prior(mesh)

    def integrate_mesh(self, mesh: Floats) -> ScalePosterior:
        return ScalePosterior.from_log_weights(mesh, self.compute_log_weights(mesh))


@kernel
def interpolate_hermite(x: Floats, nodes: Floats, values: Floats) -> Floats:
    """Cubic interpolation with limited slopes, so that a steep segment causes no overshoot.

    It is constant beyond the nodes.
    """
    last = nodes.size - 1
    gaps, secants, slopes = np.empty(last), np.empty(last), np.empty(last + 1)
    for i in range(last):
        gaps[i] = nodes[i + 1] - nodes[i]
        secants[i] = (values[i + 1] - values[i]) / gaps[i]
    slopes[0], slopes[last] = secants[0], secants[last - 1]
    for i in range(1, last):
        slope = (secants[i] * gaps[i - 1] + secants[i - 1] * gaps[i]) / (gaps[i] + gaps[i - 1])
        limit = 3 * min(abs(secants[i]), abs(secants[i - 1])) + 1 / max(gaps[i], gaps[i - 1])
        slopes[i] = min(max(slope, -limit), limit)
    result, i = np.empty(x.size), 0
    for j in range(x.size):
        i, s = _locate_segment(nodes, x[j], i)
        cubic = (1 - s) * (slopes[i] - secants[i]) + s * (secants[i] - slopes[i + 1])
        result[j] = values[i] + s * gaps[i] * (secants[i] + (1 - s) * cubic)
    return result


@kernel
def _integrate_trapezoids(mesh: Floats, log_weights: Floats) -> tuple[Floats, float]:
    """The normalized cumulative integral of the weights, and the log of its total."""
    peak, cdf = -math.inf, np.zeros(mesh.size)
    for j in range(mesh.size):
        peak = max(peak, log_weights[j])
    weight = math.exp(log_weights[0] - peak)
    for j in range(1, mesh.size):
        previous, weight = weight, math.exp(log_weights[j] - peak)
        cdf[j] = cdf[j - 1] + (previous + weight) * (mesh[j] - mesh[j - 1]) / 2
    total = cdf[-1]
    for j in range(mesh.size):
        cdf[j] /= total
    return cdf, peak + math.log(total)


@kernel
def compute_node_weights(nodes: Floats, x: Floats, masses: Floats) -> Floats:
    """Nonnegative quadrature weights on ``nodes`` for the measure with ``masses`` at x."""
    weights, errors, i = np.zeros(nodes.size), np.zeros(nodes.size), 0
    for j in range(x.size):
        i, fraction = _locate_segment(nodes, x[j], i)
        weights[i] += masses[j] * (1 - fraction)
        weights[i + 1] += masses[j] * fraction
        # The error of linear interpolation is this much times the second derivative.
        errors[i] += masses[j] * fraction * (1 - fraction) * (nodes[i + 1] - nodes[i]) ** 2 / 2
    for i in range(1, nodes.size - 1):
        correction = (errors[i - 1] + errors[i]) / (nodes[i + 1] - nodes[i - 1])
        left, right = correction / (nodes[i] - nodes[i - 1]), correction / (nodes[i + 1] - nodes[i])
        weights[i - 1] -= left
        weights[i] += left + right
        weights[i + 1] -= right
    for i in range(nodes.size):
        weights[i] = max(weights[i], 0.0)
    return weights


@register_jitable
def _locate_segment(nodes: Floats, x: float, index: int) -> tuple[int, float]:
    """The segment nearest to x and the fraction along it, by a linear search from ``index``."""
    x = min(max(x, nodes[0]), nodes[-1])
    while x > nodes[index + 1]:
        index += 1
    while x < nodes[index]:
        index -= 1
    return index, (x - nodes[index]) / (nodes[index + 1] - nodes[index])
