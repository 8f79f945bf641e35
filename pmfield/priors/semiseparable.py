"""Sums of powers of the random walk's posterior covariance, in time linear in the cells.

The unconstrained posterior is a Markov chain on the four slots of ``state_space``, so for j ≤ k

    U[j, k] = eᵀ A[k−1] ⋯ A[j] P[j] e,

where A is the chain's transition, P the covariance of the slots, and e selects φ. The p-th tensor
power of A therefore carries Σ_j w[j] U[j, k]^p from one cell k to the next.
"""

import numba
import numpy as np

from pmfield.jit import Floats, kernel
from pmfield.priors.state_space import split_root

__all__ = ["compute_chain", "sum_cubes", "sum_squares"]


@numba.njit(inline="always")
def _advance_fiber(tensor: Floats, start: int, stride: int, row: tuple[float, ...]) -> None:
    """Apply one cell's transition to four entries of a flattened tensor."""
    i0, i1, i2, i3 = start, start + stride, start + 2 * stride, start + 3 * stride
    s0, s1, s2, s3 = tensor[i0], tensor[i1], tensor[i2], tensor[i3]
    tensor[i0], tensor[i1], tensor[i2] = s0 + row[0] * s1, s1 + row[1] * s2, s2 + row[2] * s3
    tensor[i3] = s3 - (row[3] * s0 + row[4] * s1 + row[5] * s2 + row[6] * s3)


@numba.njit(inline="always")
def _get_transition(transitions: Floats, j: int) -> tuple[float, ...]:
    t = transitions
    return t[j, 0], t[j, 1], t[j, 2], t[j, 3], t[j, 4], t[j, 5], t[j, 6]


@numba.njit(inline="always")
def _advance_matrix(matrix: Floats, row: tuple[float, ...]) -> None:
    for a in range(4):
        _advance_fiber(matrix, a, 4, row)
    for a in range(4):
        _advance_fiber(matrix, 4 * a, 1, row)


@kernel
def compute_chain(steps: Floats, order: int, sigma: float, root: Floats) -> tuple[Floats, Floats]:
    """The transitions A, (G, 7), and the covariances P e of the slots with φ, (G, 4).

    A row of transitions holds A's superdiagonal, then the feedback on the last slot.
    """
    size, first_slot = steps.shape[0], 4 - order
    gains, noise, start = split_root(root, size)
    transitions, covariances, covariance = np.zeros((size, 7)), np.empty((size, 4)), np.zeros(16)
    for a in range(order):
        for b in range(order):
            for k in range(order):
                covariance[4 * (first_slot + a) + first_slot + b] += start[a, k] * start[b, k]
    for j in range(size):
        i, innovation_sd = j + order, 0.0
        for a in range(4):
            covariances[j, a] = covariance[4 * first_slot + a]
        for a in range(3):
            transitions[j, a] = steps[j, a]
        if i < size:
            innovation_sd = steps[j, 3] * sigma * noise[i]
            for a in range(4):
                transitions[j, 3 + a] = steps[j, 3] * gains[i, a]
        _advance_matrix(covariance, _get_transition(transitions, j))
        covariance[15] += innovation_sd**2
    return transitions, covariances


@kernel
def sum_squares(transitions: Floats, covariances: Floats, order: int, weights: Floats) -> float:
    """Σ_jk weights[j] U[j, k]² weights[k]."""
    first_slot, matrix, total = 4 - order, np.zeros(16), 0.0
    for j in range(weights.size):
        weight = weights[j]
        total += weight * (2 * matrix[5 * first_slot] + weight * covariances[j, first_slot] ** 2)
        for a in range(4):
            factor = weight * covariances[j, a]
            for b in range(4):
                matrix[4 * a + b] += factor * covariances[j, b]
        _advance_matrix(matrix, _get_transition(transitions, j))
    return total


@kernel
def sum_cubes(transitions: Floats, covariances: Floats, order: int, weights: Floats) -> float:
    """Σ_jk weights[j] U[j, k]³ weights[k]."""
    first_slot, tensor, total = 4 - order, np.zeros(64), 0.0
    for j in range(weights.size):
        weight, row = weights[j], _get_transition(transitions, j)
        total += weight * (2 * tensor[21 * first_slot] + weight * covariances[j, first_slot] ** 3)
        g = (covariances[j, 0], covariances[j, 1], covariances[j, 2], covariances[j, 3])
        for a in range(4):
            for b in range(4):
                for c in range(4):
                    tensor[16 * a + 4 * b + c] += weight * g[a] * g[b] * g[c]
        for a in range(16):
            _advance_fiber(tensor, a, 16, row)
        for a in range(4):
            for b in range(4):
                _advance_fiber(tensor, 16 * a + b, 4, row)
        for a in range(16):
            _advance_fiber(tensor, 4 * a, 1, row)
    return total
