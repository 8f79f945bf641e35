"""Distances between two continuous distributions."""

import math
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss

from pmfield.jit import Floats
from pmfield.scipy_adapter import adapt_distribution

__all__ = ["hellinger", "kl_divergence"]


def kl_divergence(p: Any, q: Any) -> float:
    """KL(p ‖ q) = ∫ p log(p/q) dx, in nats; infinite if p has mass where q has none.

    Parameters
    ----------
    p, q
        A SciPy random variable, or anything with ``logpdf`` and ``ppf``: a target, a fit, a
        posterior or a frozen SciPy distribution. Point masses are excluded, and so are the outer
        10⁻¹² of each tail.
    """
    log_p, log_q, weights = _evaluate_on_common_nodes(p, q)
    in_support = log_p > -np.inf
    if np.isneginf(log_q[in_support]).any():
        return math.inf
    terms = np.exp(log_q) - np.exp(log_p)  # Integrates to zero, and cancels quadrature error.
    terms[in_support] += np.exp(log_p[in_support]) * (log_p[in_support] - log_q[in_support])
    return max(float(weights @ terms), 0.0)


def hellinger(p: Any, q: Any) -> float:
    """The Hellinger distance √(½ ∫ (√p − √q)² dx), from 0 to 1. See `kl_divergence`."""
    log_p, log_q, weights = _evaluate_on_common_nodes(p, q)
    return min(math.sqrt(weights @ (np.exp(log_p / 2) - np.exp(log_q / 2)) ** 2 / 2), 1.0)


def _evaluate_on_common_nodes(p: Any, q: Any) -> tuple[Floats, Floats, Floats]:
    """Both log-densities on a Gauss rule between the quantiles of both, and its weights."""
    p, q = adapt_distribution(p), adapt_distribution(q)
    tail = np.geomspace(1e-12, 1e-3, 300)
    levels = np.concatenate([[0, 1], tail, np.linspace(1e-3, 1 - 1e-3, 8192), 1 - tail])
    edges = np.concatenate([p.ppf(levels), q.ppf(levels)])
    edges = edges[np.isfinite(edges)]
    edges = np.union1d(edges, np.linspace(edges.min(), edges.max(), 4097))  # For low densities.
    # An interval of a few ulps could put a node on a bound, where a density may be infinite.
    wide = np.diff(edges) > 32 * np.spacing(abs(edges[1:]))
    points, weights = leggauss(3)
    half = np.diff(edges)[wide, None] / 2
    x, weights = (edges[:-1][wide, None] + half * (1 + points)).ravel(), (half * weights).ravel()
    return _evaluate_log_density(p, x), _evaluate_log_density(q, x), weights


def _evaluate_log_density(distribution: Any, x: Floats) -> Floats:
    """``logpdf``, restricted to one period if the distribution is periodic."""
    lower, upper = distribution.ppf(np.array([0.0, 1.0]))
    return np.where((x < lower) | (x > upper), -np.inf, distribution.logpdf(x))
