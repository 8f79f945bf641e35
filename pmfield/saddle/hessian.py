"""The Gaussian approximation of the posterior about one saddle point."""

from typing import Any, NamedTuple

import numpy as np

from pmfield.jit import Floats, kernel
from pmfield.likelihoods.protocol import Likelihood, MissingInformation
from pmfield.priors.protocol import HessianFactor, Prior
from pmfield.saddle.krylov import MIN_EIGENVALUE, run_lanczos, split_information
from pmfield.saddle.newton import Solution

__all__ = ["LaplaceGaussian", "build_gaussian"]

_LANCZOS_TOLERANCE = 0.01


class LaplaceGaussian(NamedTuple):
    """The covariance H⁻¹ of the state: that of ``factor``, plus a low-rank update.

    Attributes
    ----------
    weights
        The diagonal part of the observed information.
    factor
        The factor of the prior's Hessian plus ``weights``.
    directions, eigenvalues
        States that are orthonormal under the factor's Hessian, and H's eigenvalue along each.
        There are none if the information is diagonal.
    """

    weights: Floats
    factor: HessianFactor
    directions: Floats
    eigenvalues: Floats
    expected_counts: Floats
    missing: MissingInformation | None

    def solve_field(self, field_force: Floats) -> Floats:
        """The state H⁻¹ force, for a force on φ alone."""
        force = np.zeros(self.directions.shape[1])
        force[: field_force.size] = field_force
        update = (self.directions @ force * (1 / self.eigenvalues - 1)) @ self.directions
        return self.factor.solve_system(force) + update

    def compute_variances(self) -> Floats:
        """The diagonal of H⁻¹, laid out as a state."""
        variances = self.factor.compute_variances()
        if not self.eigenvalues.size:
            return variances
        return np.maximum(variances + (1 / self.eigenvalues - 1) @ self.directions**2, 0)

    def compute_field_variances(self) -> Floats:
        return self.compute_variances()[: self.weights.size]

    def multiply_remainder(self, fields: Floats) -> Floats:
        """The observed information less diag(weights), times each row of ``fields``."""
        if self.missing is None:
            return np.zeros_like(fields)
        products = [self.missing.multiply_vector(field.copy()) for field in fields]
        return (self.expected_counts - self.weights) * fields - np.reshape(products, fields.shape)

    def compute_degrees_of_freedom(self) -> float:
        """The effective number of parameters: the smoother's trace, less the normalization."""
        trace = self.weights @ self.compute_field_variances() + (1 - 1 / self.eigenvalues).sum()
        return max(float(trace) - 1, 0.0)


@kernel
def _run_compiled_lanczos(*arguments: Any) -> tuple[Floats, Floats, Floats]:
    return run_lanczos(*arguments)


def build_gaussian(prior: Prior, likelihood: Likelihood, solution: Solution) -> LaplaceGaussian:
    expected_counts, size = solution.expected_counts, prior.layout.size
    missing = likelihood.compute_missing_information(expected_counts / likelihood.total)
    weights, diagonal = split_information(missing, expected_counts)
    factor = prior.factorize_hessian(solution.sigma, weights)
    directions, eigenvalues = np.empty((0, size)), np.empty(0)
    if missing is not None:
        lanczos = _run_compiled_lanczos if prior.is_compiled else run_lanczos
        basis, alphas, betas = lanczos(factor, missing, diagonal, size, _LANCZOS_TOLERANCE)
        if alphas.size:
            eigenvalues, vectors = np.linalg.eigh(np.diag(1 + alphas) + np.diag(betas[1:], -1))
            directions = vectors.T @ np.array([factor.color_noise(z) for z in basis])
    eigenvalues = np.maximum(eigenvalues, MIN_EIGENVALUE)
    return LaplaceGaussian(weights, factor, directions, eigenvalues, expected_counts, missing)
