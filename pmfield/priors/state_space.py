"""A square root of the random walk's posterior covariance, by a square-root information filter.

The walk is a state-space model. Its variables at a cell are the divided differences
(φ, φ', φ'', …), and the highest of these is driven by *innovations* y, which are independent
Normal(0, σ²) under the prior. φ is never differenced, so σ may be as small as 10⁻⁶⁰.

One compiled kernel serves every order: the differences fill the *last* ``order`` of four slots.

Arrays, for G cells:

steps, (G, 4)
    From cell j to the next, slot k grows by ``steps[j, k]`` times slot k + 1, and the last slot
    by ``steps[j, 3]`` times ``y[j + order]``.
state, (2G + 4,)
    φ, then y, then the change of the four slots from the first cell to one past the last.
root, (5G + 16,)
    The parameters of a square root M of the covariance: see ``split_root``.
"""

import math

import numpy as np
from numba.extending import register_jitable

from pmfield.jit import Floats, allocate_stack_array, kernel

__all__ = [
    "apply_root",
    "apply_root_adjoint",
    "compute_log_determinant",
    "compute_marginal_variances",
    "factorize_banded",
    "get_root_size",
    "get_state_size",
    "split_root",
]


@register_jitable
def get_state_size(cell_count: int) -> int:
    return 2 * cell_count + 4


@register_jitable
def get_root_size(cell_count: int) -> int:
    return 5 * cell_count + 16


@kernel
def split_root(root: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    """Views of the parts of M, which maps white noise z to a field.

    The first cell's differences are ``start @ z[:order]``. From there on,
    ``y[i] = σ noise[i] z[i] − gains[i] · differences``.
    """
    gains = root[: 4 * size].reshape(size, 4)
    return gains, root[4 * size : 5 * size], root[5 * size : 5 * size + 16].reshape(4, 4)


@kernel
def factorize_banded(steps: Floats, order: int, sigma: float, weights: Floats) -> Floats:
    """Factor the Gaussian with energy |y|²/2σ² + Σ weights φ²/2.

    This is a banded QR by square-root-free Givens rotations, from the last cell to the first.
    The information from later cells on the differences is held as Uᵀ diag(d) U, with U unit upper
    triangular. Precisions are only ever added, so no digits cancel.
    """
    size, first_slot = weights.size, 4 - order
    root = np.zeros(get_root_size(size))
    gains, noise, start = split_root(root, size)
    upper, work = allocate_stack_array(), allocate_stack_array()
    d, gain, row = 0, 1, 2  # Rows of work.
    for i in range(4):
        upper[i, i] = 1.0
    for j in range(size - 1, -1, -1):
        precision = 1.0
        variance = 1.0
        for k in range(4):
            work[gain, k] = 0.0
        for i in range(3, -1, -1):  # Step back a cell and integrate out its innovation.
            if i >= first_slot:
                loading = upper[i, 3] * steps[j, 3] if j + order < size else 0.0
                cross = sigma * sigma * work[d, i] * loading
                cosine = precision
                precision += cross * loading
                variance = 1.0 / precision
                cosine *= variance
                work[d, i] *= cosine
                for k in range(3, -1, -1):
                    if k >= i:
                        entry = upper[i, k] + (upper[i, k - 1] * steps[j, k - 1] if k > i else 0.0)
                        if k > i:
                            upper[i, k] = entry - loading * work[gain, k]
                        work[gain, k] = cosine * work[gain, k] + cross * variance * entry
        if j + order < size:
            noise[j + order] = math.sqrt(variance)
            for k in range(4):
                gains[j + order, k] = work[gain, k]
        weight = max(weights[j], 1e-100)  # Avoids slow subnormal numbers.
        for k in range(4):
            work[row, k] = 1.0 if k == first_slot else 0.0
        for i in range(4):  # Rotate in this cell's own weight.
            pivot = work[row, i]
            total = work[d, i] + weight * pivot * pivot
            if i >= first_slot and total > 0.0:
                inverse = 1.0 / total
                cosine, sine = work[d, i] * inverse, weight * pivot * inverse
                for k in range(4):
                    if k > i:
                        entry = upper[i, k]
                        upper[i, k] = cosine * entry + sine * work[row, k]
                        work[row, k] -= pivot * entry
                work[d, i] = total
                weight *= cosine
    for i in range(4):  # A copy with variable indices would cosine the loop above out of registers.
        for k in range(4):
            if i >= first_slot and k >= i:
                start[i - first_slot, k - first_slot] = work[d, i] if k == i else upper[i, k]
    _invert_root(start, order)
    for i in range(order):
        noise[i] = 1.0
    return root


@kernel
def _invert_root(packed: Floats, order: int) -> None:
    """Replace U, stored with d on its diagonal, by U⁻¹ diag(d)^(−1/2)."""
    for k in range(order - 1, -1, -1):
        packed[k, k] = 1.0 / math.sqrt(packed[k, k])
        for i in range(k - 1, -1, -1):
            total = packed[i, k] * packed[k, k]
            for m in range(i + 1, k):
                total += packed[i, m] * packed[m, k]
            packed[i, k] = -total


@kernel
def compute_log_determinant(root: Floats, size: int, order: int) -> float:
    """log det M, as a map from z to the first differences and y/σ."""
    _, noise, start = split_root(root, size)
    total, product = 0.0, 1.0
    for i in range(size):
        product *= noise[i]
        if product < 1e-100:  # One logarithm for many cells.
            total += math.log(product)
            product = 1.0
    for i in range(order):
        total += math.log(start[i, i])
    return total + math.log(product)


@kernel
def apply_root(
    steps: Floats,
    order: int,
    sigma: float,
    root: Floats,
    z: Floats,
    state: Floats,
    differences: Floats,
) -> None:
    """Write M z to ``state``, and the differences at each cell to ``differences``, (G, 4)."""
    size, first_slot = steps.shape[0], 4 - order
    gains, noise, start = split_root(root, size)
    for k in range(4):
        differences[0, k] = 0.0
    for i in range(order):
        state[size + i] = 0.0
        for k in range(i, order):
            differences[0, first_slot + i] += start[i, k] * z[k]
    s0, s1, s2, s3 = differences[0, 0], differences[0, 1], differences[0, 2], differences[0, 3]
    for j in range(size):
        differences[j, 0], differences[j, 1], differences[j, 2], differences[j, 3] = s0, s1, s2, s3
        state[j] = differences[j, first_slot]
        i, y = j + order, 0.0
        if i < size:
            y = sigma * noise[i] * z[i] - gains[i, 0] * s0 - gains[i, 1] * s1 - gains[i, 2] * s2
            y -= gains[i, 3] * s3
            state[size + i] = y
        s0 += steps[j, 0] * s1
        s1 += steps[j, 1] * s2
        s2 += steps[j, 2] * s3
        s3 += steps[j, 3] * y
    state[-4], state[-3] = s0 - differences[0, 0], s1 - differences[0, 1]
    state[-2], state[-1] = s2 - differences[0, 2], s3 - differences[0, 3]


@kernel
def apply_root_adjoint(
    steps: Floats,
    order: int,
    sigma: float,
    root: Floats,
    force: Floats,
    z: Floats,
    total_force: Floats,
) -> None:
    """Write Mᵀ force to ``z``.

    ``total_force`` receives the total force on the first differences, then on each innovation.
    """
    size, first_slot = steps.shape[0], 4 - order
    gains, noise, start = split_root(root, size)
    q0, q1, q2, q3 = force[-4], force[-3], force[-2], force[-1]
    is_phi0, is_phi1, is_phi2, is_phi3 = (
        first_slot == 0,
        first_slot == 1,
        first_slot == 2,
        first_slot == 3,
    )
    for j in range(size - 1, -1, -1):
        i, cell_force = j + order, force[j]
        y_force = steps[j, 3] * q3
        q3 += steps[j, 2] * q2 + is_phi3 * cell_force
        q2 += steps[j, 1] * q1 + is_phi2 * cell_force
        q1 += steps[j, 0] * q0 + is_phi1 * cell_force
        q0 += is_phi0 * cell_force
        if i < size:
            y_force += force[size + i]
            total_force[i], z[i] = y_force, sigma * noise[i] * y_force
            q0 -= gains[i, 0] * y_force
            q1 -= gains[i, 1] * y_force
            q2 -= gains[i, 2] * y_force
            q3 -= gains[i, 3] * y_force
    at_start = (q0 - force[-4], q1 - force[-3], q2 - force[-2], q3 - force[-1])
    for k in range(order):
        total_force[k], z[k] = at_start[first_slot + k], 0.0
        for i in range(k + 1):
            z[k] += start[i, k] * total_force[i]


@kernel
def compute_marginal_variances(steps: Floats, order: int, sigma: float, root: Floats) -> Floats:
    """The diagonal of M Mᵀ, laid out as a state: the variances of φ and of y."""
    size, first_slot = steps.shape[0], 4 - order
    gains, noise, start = split_root(root, size)
    variances = np.zeros(get_state_size(size))
    cov, work = allocate_stack_array(), allocate_stack_array()
    for a in range(4):
        for b in range(4):
            if a >= first_slot and b >= first_slot:
                for k in range(order):
                    cov[a, b] += start[a - first_slot, k] * start[b - first_slot, k]
    for j in range(size):
        i, y_variance = j + order, 0.0
        for a in range(4):
            variances[j] += max(cov[a, a], 0.0) if a == first_slot else 0.0
            work[0, a] = 0.0  # The covariance of slot a with this cell's innovation.
        if i < size:
            y_variance = (sigma * noise[i]) ** 2
            for a in range(4):
                for b in range(4):
                    work[0, a] -= cov[a, b] * gains[i, b]
                y_variance -= work[0, a] * gains[i, a]
            variances[size + i] = y_variance
        for a in range(4):
            for b in range(4):
                cov[a, b] += steps[j, a] * (cov[a + 1, b] if a < 3 else work[0, b])
        for a in range(4):
            work[0, a] += steps[j, a] * (work[0, a + 1] if a < 3 else y_variance)
        for b in range(4):
            for a in range(4):
                cov[a, b] += steps[j, b] * (cov[a, b + 1] if b < 3 else work[0, a])
    return variances
