"""Krylov methods for a Hessian that is the prior's factor plus a matrix-free correction.

The correction is diag(``diagonal``) less the missing information: see ``split_information``.
In whitened coordinates the prior makes the correction's eigenvalues fall off as a power of their
index, so both methods take a few iterations for each effective parameter, on any number of cells.
"""

import math

import numpy as np
from numba.extending import register_jitable

from pmfield.jit import Floats, add_scaled, dot, kernel
from pmfield.likelihoods.protocol import MissingInformation, compute_diagonal, multiply_vector
from pmfield.priors.protocol import HessianFactor, color_noise, whiten_force

__all__ = [
    "MIN_EIGENVALUE",
    "compute_log_determinant",
    "run_lanczos",
    "solve_newton_system",
    "split_information",
]

_MAX_RANK = 160
_MAX_CG_ITERATIONS = 60
_CG_TOLERANCE = 1e-3  # Of the squared residual, relative to the first.
_MIN_DIAGONAL_FRACTION = 0.003  # Of the complete-data information. It keeps the factor proper.
MIN_EIGENVALUE = 1e-3
"""Whitened curvatures are raised to this, since away from a minimum they may be negative."""


@register_jitable
def _apply_correction(
    factor: HessianFactor, missing: MissingInformation, diagonal: Floats, z: Floats
) -> Floats:
    """Mᵀ (diag(diagonal) − missing) M z."""
    force = color_noise(factor, z)
    product = multiply_vector(missing, force[: diagonal.size])
    for j in range(force.size):
        force[j] = diagonal[j] * force[j] - product[j] if j < diagonal.size else 0.0
    return whiten_force(factor, force)


@register_jitable
def solve_newton_system(
    factor: HessianFactor, missing: MissingInformation | None, diagonal: Floats, force: Floats
) -> tuple[Floats, float]:
    """The Newton step and its decrement.

    Conjugate gradients stop at any direction of negative curvature. If that is the first one, the
    step is that of ``factor`` alone.
    """
    gradient = whiten_force(factor, force)
    if missing is None:
        return color_noise(factor, gradient), dot(gradient, gradient)
    z, residual, direction = np.zeros(gradient.size), gradient.copy(), gradient.copy()
    squared_norm = dot(gradient, gradient)
    threshold = _CG_TOLERANCE * squared_norm
    for iteration in range(_MAX_CG_ITERATIONS):
        product = _apply_correction(factor, missing, diagonal, direction)
        add_scaled(product, 1.0, direction)
        curvature = dot(direction, product)
        if not curvature > 1e-9 * dot(direction, direction):
            add_scaled(z, 1.0 if iteration == 0 else 0.0, gradient)
            break
        add_scaled(z, squared_norm / curvature, direction)
        add_scaled(residual, -squared_norm / curvature, product)
        previous, squared_norm = squared_norm, dot(residual, residual)
        if squared_norm < threshold:
            break
        for j in range(z.size):
            direction[j] = residual[j] + squared_norm / previous * direction[j]
    return color_noise(factor, z), dot(gradient, z)


@register_jitable
def split_information(
    missing: MissingInformation | None, expected_counts: Floats
) -> tuple[Floats, Floats]:
    """Positive weights close to the observed information's diagonal, and the rest of the counts.

    With these weights in the factor, the correction is smooth and has few large eigenvalues.
    """
    if missing is None:
        return expected_counts, expected_counts[:0]
    diagonal = np.minimum(compute_diagonal(missing), (1 - _MIN_DIAGONAL_FRACTION) * expected_counts)
    return expected_counts - diagonal, diagonal


@kernel
def _orthonormalize_vector(basis: Floats, vector: Floats) -> float:
    """Gram–Schmidt in place. Returns the norm that is left before normalization."""
    for i in range(basis.shape[0] - 1, -1, -1):
        add_scaled(vector, -dot(vector, basis[i]), basis[i])
    norm = math.sqrt(dot(vector, vector))
    for j in range(vector.size):
        vector[j] /= max(norm, 1e-300)
    return norm


@kernel
def _make_probe(size: int, index: int) -> Floats:
    """A fixed pseudorandom vector, so that results are repeatable."""
    probe, state = np.empty(size), np.uint64(index + 1)
    for j in range(size):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        probe[j] = (state >> np.uint64(11)) / 2.0**53 - 0.5
    return probe


@register_jitable
def run_lanczos(
    factor: HessianFactor,
    missing: MissingInformation,
    diagonal: Floats,
    state_size: int,
    tolerance: float,
) -> tuple[Floats, Floats, Floats]:
    """Tridiagonalize the whitened correction, down to eigenvalues of about ``tolerance``.

    Returns an orthonormal basis by rows, the diagonal and the subdiagonal, which starts with 0.
    On convergence it restarts from a new vector, which finds repeated eigenvalues.
    """
    size = whiten_force(factor, np.zeros(state_size)).size
    max_rank = min(size, _MAX_RANK)
    basis, alphas, betas = np.empty((max_rank, size)), np.zeros(max_rank), np.zeros(max_rank + 1)
    rank, is_restart, vector = 0, True, np.zeros(size)
    while rank < max_rank:
        if is_restart:
            vector = _make_probe(size, rank)
            _orthonormalize_vector(basis[:rank], vector)
            vector = _apply_correction(factor, missing, diagonal, vector)
            if _orthonormalize_vector(basis[:rank], vector) < 1e-10:
                break
            _orthonormalize_vector(basis[:rank], vector)
        for j in range(size):
            basis[rank, j] = vector[j]
        vector = _apply_correction(factor, missing, diagonal, vector)
        alphas[rank] = dot(vector, basis[rank])
        rank += 1
        betas[rank] = _orthonormalize_vector(basis[:rank], vector)
        has_converged = abs(alphas[rank - 1]) + betas[rank] < tolerance
        if has_converged and is_restart:
            break
        is_restart = has_converged or betas[rank] < 1e-9
        betas[rank] *= not is_restart
    return basis[:rank], alphas[:rank], betas[:rank]


@register_jitable
def compute_log_determinant(
    factor: HessianFactor,
    missing: MissingInformation | None,
    diagonal: Floats,
    state_size: int,
    tolerance: float,
) -> float:
    """`HessianFactor.log_determinant` for the observed information."""
    if missing is None:
        return factor.log_determinant
    _, alphas, betas = run_lanczos(factor, missing, diagonal, state_size, tolerance)
    log_determinant, pivot = factor.log_determinant, 1.0
    for k in range(alphas.size):
        pivot = max(1.0 + alphas[k] - betas[k] ** 2 / pivot, MIN_EIGENVALUE)
        log_determinant += math.log(pivot) / 2
    return log_determinant
