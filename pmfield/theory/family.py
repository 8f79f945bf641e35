"""Nested families with K parameters: log-densities that are finite sums of basis functions."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import eval_legendre, logsumexp, roots_legendre, softmax

from pmfield.arguments import check_interval
from pmfield.data.table import read_sample
from pmfield.jit import Floats

__all__ = ["Family", "Mode"]


class Mode(NamedTuple):
    """A maximum of the likelihood or the posterior, and the Hessian of minus its log."""

    coefficients: Floats
    log_likelihood: float
    hessian: Floats
    converged: bool


class Family:
    """Q(x) ∝ exp(Σ α_k f_k(x)) for a sample, with K ≤ ``max_parameters`` orthonormal functions.

    The likelihood uses the points themselves, not cells, and shares no code with the field.
    """

    def __init__(self, x: Any, bounds: Any, kind: str, max_parameters: int) -> None:
        if kind not in ("fourier", "legendre"):
            raise ValueError(f'family must be "fourier" or "legendre", but is {kind!r}.')
        lower, upper = check_interval("bounds", bounds)
        periodic = kind == "fourier"
        sample = read_sample(x, bounds=(lower, upper), periodic=periodic)
        self.size, self.length = sample.point_count, upper - lower

        node_count = max(1024, 8 * max_parameters)
        nodes, self.weights = (
            (np.arange(node_count) + 0.5) / node_count,
            np.full(node_count, 1 / node_count),
        )
        if not periodic:
            roots, weights = roots_legendre(node_count)
            nodes, self.weights = (roots + 1) / 2, weights / 2
        self.points = lower + self.length * nodes
        function, unit = (
            _evaluate_fourier if periodic else _evaluate_legendre,
            (sample.values - lower) / self.length,
        )
        self.basis = np.reshape(
            [function(k, nodes) for k in range(max_parameters)], (max_parameters, node_count)
        )
        self.sums = np.array([function(k, unit).sum() for k in range(max_parameters)])

    def compute_log_likelihood(self, coefficients: Floats) -> Any:
        """Σ log Q(x_i), for K coefficients along the last axis."""
        k = coefficients.shape[-1]
        log_norm = logsumexp(coefficients @ self.basis[:k], b=self.weights, axis=-1)
        return coefficients @ self.sums[:k] - self.size * (log_norm + math.log(self.length))

    def compute_density(self, coefficients: Floats) -> Floats:
        """Q at ``points``."""
        return self._compute_masses(coefficients) / (self.weights * self.length)

    def find_mode(self, prior_sds: Floats, start: Floats) -> Mode:
        """The mode under independent normal priors; infinite sds give the likelihood's."""
        k, precisions = prior_sds.size, prior_sds**-2.0
        basis = self.basis[:k]

        def compute_objective(alpha: Floats) -> tuple[float, Floats]:
            gradient = (
                self.size * (basis @ self._compute_masses(alpha))
                - self.sums[:k]
                + precisions * alpha
            )
            return precisions @ alpha**2 / 2 - self.compute_log_likelihood(alpha), gradient

        def compute_hessian(alpha: Floats) -> Floats:
            masses = self._compute_masses(alpha)
            centered = (basis - (basis @ masses)[:, None]) * np.sqrt(self.size * masses)
            return centered @ centered.T + np.diag(precisions)

        alpha = np.append(start, np.zeros(k))[:k]
        if k:
            options = {"gtol": 1e-9 * self.size, "maxiter": 100}
            alpha = minimize(
                compute_objective, alpha, (), "trust-exact", True, compute_hessian, options=options
            ).x
        curvature = compute_hessian(alpha)
        eigenvalues, eigenvectors = np.linalg.eigh(curvature)
        converged = (eigenvalues > 1e-12 * self.size).all() and (
            (compute_objective(alpha)[1] @ eigenvectors) ** 2 < 1e-4 * eigenvalues
        ).all()
        return Mode(alpha, float(self.compute_log_likelihood(alpha)), curvature, bool(converged))

    def _compute_masses(self, coefficients: Floats) -> Floats:
        return softmax(coefficients @ self.basis[: coefficients.size] + np.log(self.weights))


def _evaluate_fourier(index: int, t: Floats) -> Floats:
    """cos 2πt, sin 2πt, cos 4πt, …, times √2."""
    return math.sqrt(2) * (np.sin if index % 2 else np.cos)(2 * np.pi * (index // 2 + 1) * t)


def _evaluate_legendre(index: int, t: Floats) -> Floats:
    return math.sqrt(2 * index + 3) * eval_legendre(index + 1, 2 * t - 1)
