"""A prior's precision and a factor's covariance over the cells: dense, or summed.

Each function dispatches on the type of its first argument.
"""

from functools import singledispatch

import numpy as np

from pmfield.jit import Floats
from pmfield.priors.protocol import HessianFactor, Prior
from pmfield.priors.random_walk import RandomWalkFactor, RandomWalkPrior
from pmfield.priors.semiseparable import compute_chain, sum_cubes, sum_squares
from pmfield.priors.spectral import SpectralFactor, SpectralPrior
from pmfield.priors.state_space import apply_root

__all__ = ["build_covariance", "build_precision", "sum_cubed_covariances"]


@singledispatch
def build_precision(prior: Prior, sigma: float) -> Floats:
    """The Hessian of the prior's energy with respect to φ, (G, G)."""
    raise NotImplementedError(f"{type(prior).__name__} has no dense precision.")


@build_precision.register
def _build_random_walk_precision(prior: RandomWalkPrior, sigma: float) -> Floats:
    from scipy import sparse

    size = prior.layout.cell_count
    innovations = identity = sparse.eye_array(size)
    difference = sparse.eye_array(size, k=1) + sparse.eye_array(size, k=1 - size) - identity
    for steps in prior.steps[:, 4 - prior.order :].T:
        innovations = sparse.diags_array(1 / steps) @ difference @ innovations
    if prior.periodic:
        return (innovations.T @ innovations).toarray() / sigma**2
    innovations = innovations.tocsr()[: size - prior.order]
    legendre = prior.constraint_matrix[:, :size] / prior.layout.fixed_sd
    return (innovations.T @ innovations).toarray() / sigma**2 + legendre.T @ legendre


@build_precision.register
def _build_spectral_precision(prior: SpectralPrior, sigma: float) -> Floats:
    # The modes are orthogonal, so each amplitude is a projection.
    amplitudes = prior.modes / (sigma * (prior.modes**2).sum(axis=1, keepdims=True))
    return amplitudes.T @ amplitudes


@singledispatch
def build_covariance(factor: HessianFactor) -> Floats:
    """The block of H⁻¹ for φ, (G, G)."""
    raise NotImplementedError(f"{type(factor).__name__} has no dense covariance.")


@build_covariance.register
def _build_random_walk_covariance(factor: RandomWalkFactor) -> Floats:
    layout = factor.prior.layout
    covariance = np.empty((layout.cell_count, layout.cell_count))
    for j, row in enumerate(covariance):
        row[:] = factor.solve_system(np.eye(1, layout.size, j)[0])[: layout.cell_count]
    return (covariance + covariance.T) / 2


@build_covariance.register
def _build_spectral_covariance(factor: SpectralFactor) -> Floats:
    from scipy.linalg import solve_triangular

    root = factor.sigma * solve_triangular(factor.cholesky, factor.modes, lower=True)
    return root.T @ root + factor.constant_sd**2


@singledispatch
def sum_cubed_covariances(factor: HessianFactor, weights: Floats) -> float:
    """Σ_jk weights[j] C[j, k]³ weights[k], with C = H⁻¹. It takes linear time for a random walk."""
    covariance = build_covariance(factor)
    return float(weights @ (covariance * covariance * covariance) @ weights)


@sum_cubed_covariances.register
def _sum_random_walk_cubes(factor: RandomWalkFactor, weights: Floats) -> float:
    """C = U − B, where U is semiseparable and the constraints give B a low rank.

    Element by element, C³ = U³ − 3 U² B + 3 C B² + 2 B³.
    """
    prior, size = factor.prior, weights.size
    walk = prior.steps, prior.order, factor.sigma, factor.root
    weights = np.maximum(weights, 1e-100)  # Avoids slow subnormal numbers.
    chain = *compute_chain(*walk), prior.order
    total = sum_cubes(*chain, weights)
    states = np.empty((len(factor.constraint_basis), prior.layout.size))
    for z, state in zip(factor.constraint_basis, states, strict=True):
        apply_root(*walk, z, state, np.empty((size, 4)))
    fields, force = states[:, :size], np.zeros(prior.layout.size)  # B = fieldsᵀ fields.
    for r, weighted in enumerate(weights * fields):
        total -= 3 * sum_squares(*chain, weighted)
        for s in range(r + 1):
            force[:size] = weighted * fields[s]
            z, moments = factor.whiten_force(force), fields @ force[:size]
            total += (1 if r == s else 2) * float(3 * (z @ z) + 2 * (moments @ moments))
    return total
