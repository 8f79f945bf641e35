"""A linear map of z within a fixed subspace, for information that is not diagonal.

With orthonormal rows V and a triangular matrix T that depends on ℓ, z ↦ z + Vᵀ (T − I) V z.
"""

import math

import numpy as np

from pmfield.jit import Floats, add_scaled, dot, kernel
from pmfield.priors.coloring import apply_coloring, apply_coloring_adjoint, get_tape_size
from pmfield.priors.state import unpack_layout
from pmfield.saddle.hessian import LaplaceGaussian
from pmfield.saddle.krylov import MIN_EIGENVALUE

__all__ = ["apply_low_rank", "apply_low_rank_adjoint", "tabulate_low_rank"]

_MAX_RANK = 48
_MIN_LOG_SCALING = 0.03  # Directions that would be scaled by less are left as they are.


def tabulate_low_rank(
    coloring: Floats,
    sigmas: list[float],
    parameters: list[Floats],
    gaussians: list[LaplaceGaussian],
) -> tuple[Floats, list[Floats]]:
    """V, and T at each knot, such that the coloring after this map whitens each Gaussian."""
    size, knots = gaussians[0].weights.size, list(zip(sigmas, parameters, gaussians, strict=True))
    candidates = [np.empty((0, size))]
    for sigma, row, gaussian in knots:
        log_scalings = abs(np.log(gaussian.eigenvalues)) / 2
        if (is_kept := log_scalings > _MIN_LOG_SCALING).any():
            forces = gaussian.multiply_remainder(gaussian.directions[is_kept, :size])
            vectors = _whiten_forces(coloring, sigma, row, forces)
            candidates.append(
                vectors * (log_scalings[is_kept] / np.linalg.norm(vectors, axis=1))[:, None]
            )
    if len(candidates) == 1:
        return candidates[0], [np.empty((0, 0))] * len(knots)
    _, singular_values, basis = np.linalg.svd(np.vstack(candidates), full_matrices=False)
    basis = basis[singular_values > _MIN_LOG_SCALING][:_MAX_RANK]
    matrices = []
    for sigma, row, gaussian in knots:
        fields = _color_vectors(coloring, sigma, row, basis)
        values, vectors = np.linalg.eigh(fields @ gaussian.multiply_remainder(fields).T)
        covariance = (vectors / np.maximum(1 + values, MIN_EIGENVALUE)) @ vectors.T
        matrices.append(np.linalg.cholesky(covariance))
    return basis, matrices


def _color_vectors(coloring: Floats, sigma: float, row: Floats, vectors: Floats) -> Floats:
    layout = unpack_layout(coloring)
    states, tape = np.empty((len(vectors), layout.size)), np.empty(get_tape_size(layout))
    for z, state in zip(vectors, states, strict=True):
        apply_coloring(coloring, sigma, row, z, state, tape)
    return states[:, : layout.cell_count]


def _whiten_forces(coloring: Floats, sigma: float, row: Floats, forces: Floats) -> Floats:
    layout = unpack_layout(coloring)
    vectors, z, tape = (
        np.empty(forces.shape),
        np.zeros(layout.cell_count),
        np.zeros(get_tape_size(layout)),
    )
    for force, vector in zip(forces, vectors, strict=True):
        padded = np.append(force, np.zeros(layout.size - force.size))
        apply_coloring_adjoint(
            coloring, sigma, row, np.zeros(row.size), z, tape, padded, 0.0, vector
        )
    return vectors


@kernel
def apply_low_rank(basis: Floats, matrix: Floats, z: Floats, projection: Floats) -> float:
    """Map z in place, write V z to ``projection``, and return the log-determinant."""
    for i in range(basis.shape[0]):
        projection[i] = dot(basis[i], z)
    log_determinant = 0.0
    for i in range(basis.shape[0]):
        add_scaled(z, dot(projection, matrix[i]) - projection[i], basis[i])
        log_determinant += math.log(matrix[i, i])
    return log_determinant


@kernel
def apply_low_rank_adjoint(
    basis: Floats,
    matrix: Floats,
    derivative: Floats,
    projection: Floats,
    grad_z: Floats,
    grad_log_volume: float,
) -> float:
    """Update ``grad_z`` in place, and return the gradient by log ℓ."""
    grad_projection, grad_log_scale = np.zeros(basis.shape[0]), 0.0
    for i in range(basis.shape[0]):
        cotangent = dot(basis[i], grad_z)
        add_scaled(grad_projection, cotangent, matrix[i])
        grad_projection[i] -= cotangent
        grad_log_scale += cotangent * dot(projection, derivative[i])
        grad_log_scale += grad_log_volume * derivative[i, i] / matrix[i, i]
    for i in range(basis.shape[0]):
        add_scaled(grad_z, grad_projection[i], basis[i])
    return grad_log_scale
