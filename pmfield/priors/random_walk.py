"""The random walk of integer order η: an intrinsic Gaussian Markov random field.

Lengths are in units of the grid's length L. The unconstrained walk has a flat prior on its
polynomials. Everything else is a few linear constraints,

    constraint_matrix @ state + auxiliary_matrix @ auxiliary_variables = 0,

where the auxiliary variables are the first latent variables. On a circle the constraints close the
walk, and the auxiliary variables are the η innovations across the seam. With a proper prior on
the polynomials, they are the Legendre coefficients.
"""

import math
from typing import NamedTuple

import numpy as np

from pmfield.grids.grid import Grid
from pmfield.jit import Floats, add_scaled, dot, kernel
from pmfield.priors.legendre import build_legendre_projection
from pmfield.priors.random_walk_coloring import RandomWalkColoring
from pmfield.priors.random_walk_noncentered import RandomWalkNonCenteredMap
from pmfield.priors.state import StateLayout
from pmfield.priors.state_space import (
    apply_root,
    apply_root_adjoint,
    compute_log_determinant,
    compute_marginal_variances,
    factorize_banded,
    get_state_size,
)

__all__ = ["RandomWalkFactor", "RandomWalkPrior", "build_random_walk"]


class RandomWalkPrior(NamedTuple):
    """Implements `Prior`. ``state_space`` describes ``steps`` and the state."""

    eta: float
    order: int
    periodic: bool
    base_measure: Floats
    layout: StateLayout
    steps: Floats
    constraint_matrix: Floats
    auxiliary_matrix: Floats
    log_measure: float
    """Normalizes the prior, given unit-normal densities for the standardized latent variables."""
    is_compiled: bool = True

    def factorize_hessian(self, sigma: float, weights: Floats) -> RandomWalkFactor:
        return _factorize_constrained(self, sigma, weights)

    def build_coloring(self, weights: Floats) -> RandomWalkColoring:
        return RandomWalkColoring(
            self.layout,
            self.order,
            self.periodic,
            self.log_measure,
            self.steps,
            self.constraint_matrix,
            self.auxiliary_matrix,
        )

    def build_noncentered_map(self, grid: Grid) -> RandomWalkNonCenteredMap:
        steps = self.steps[:, 4 - self.order :].T.copy()
        return RandomWalkNonCenteredMap(grid, steps, self.log_measure, self.layout.fixed_sd)

    def scale_innovations(self, looseness: Floats) -> RandomWalkPrior:
        """The prior with the sd of the innovation at each cell multiplied by ``looseness``."""
        steps = self.steps.copy()
        steps[:, 3] *= _rotate_vector(looseness, -(self.order // 2))
        if not self.periodic:
            return self._replace(steps=steps)
        constraints, auxiliary, log_measure = _build_periodic_constraints(steps, self.order)
        return self._replace(
            steps=steps,
            constraint_matrix=constraints,
            auxiliary_matrix=auxiliary,
            log_measure=log_measure,
        )

    def get_innovations(self, state: Floats) -> Floats:
        """The entries of ``state`` for the innovations, each at the cell that scales it."""
        innovations = self.layout.get_latent(state).copy()
        innovations[: self.layout.fixed_count] = 0
        return _rotate_vector(innovations, self.order // 2 - self.order)

    def rescale_state(self, state: Floats, ratio: Floats) -> Floats:
        """The state with the same φ, once the looseness has been multiplied by ``ratio``."""
        divisor = _rotate_vector(ratio, self.order - self.order // 2)
        divisor[: self.layout.fixed_count] = 1
        rescaled = state.copy()
        self.layout.get_latent(rescaled)[:] /= divisor
        return rescaled


class RandomWalkFactor(NamedTuple):
    """Implements `HessianFactor`, as the unconstrained root and a projection of z."""

    prior: RandomWalkPrior
    sigma: float
    root: Floats
    constraint_basis: Floats
    """Orthonormal rows, to which z must be orthogonal."""
    log_determinant: float

    def whiten_force(self, force: Floats) -> Floats:
        z = _whiten_unconstrained(self.prior, self.sigma, self.root, force)
        return _project_out(self.constraint_basis, z)

    def color_noise(self, z: Floats) -> Floats:
        projected = _project_out(self.constraint_basis, z.copy())
        return _color_unconstrained(self.prior, self.sigma, self.root, projected)

    def solve_system(self, force: Floats) -> Floats:
        return self.color_noise(self.whiten_force(force))

    def compute_variances(self) -> Floats:
        prior, sigma, basis = self.prior, self.sigma, self.constraint_basis
        variances = compute_marginal_variances(prior.steps, prior.order, sigma, self.root)
        prior.layout.get_latent(variances)[: len(basis)] = _get_auxiliary_sd(prior, sigma) ** 2
        for row in basis:
            variances -= _color_unconstrained(prior, sigma, self.root, row) ** 2
        return np.maximum(variances, 0)


def build_random_walk(
    grid: Grid, order: int, polynomial_sd: float | None = None
) -> RandomWalkPrior:
    """The prior on ``grid``, with the same innovation variance per unit length everywhere."""
    size, first_slot = grid.size, 4 - order
    x = grid.positions
    padding = 1 + x[:order] if grid.periodic else x[-1] + np.arange(1, order + 1) / size
    x = np.concatenate([x, padding])
    steps = np.zeros((size, 4))
    for k in range(1, order + 1):
        steps[:, first_slot + k - 1] = (x[k : size + k] - x[:size]) / k
    steps[:, 3] = np.sqrt(steps[:, 3])

    state_size = get_state_size(size)
    if grid.periodic:
        layout = StateLayout(state_size, size, size)
        constraints, auxiliary, log_measure = _build_periodic_constraints(steps, order)
    else:
        layout = StateLayout(state_size, size, size, order, float(polynomial_sd or 1.0))
        count = 0 if polynomial_sd is None else order - 1
        constraints, auxiliary = np.zeros((count, state_size)), -np.eye(count)
        if count:
            constraints[:, :size] = build_legendre_projection(grid, order)[1][1:]
        # The Jacobian from the first cell's differences to Legendre coefficients.
        log_measure = -sum(math.log((2 * k + 1) ** 0.5 * math.perm(2 * k, k)) for k in range(order))
    return RandomWalkPrior(
        *(float(order), order, grid.periodic, grid.base_measure, layout),
        *(steps, constraints, auxiliary, log_measure),
    )


def _rotate_vector(values: Floats, shift: int) -> Floats:
    """``np.roll`` for a short shift, without the checks that take most of its time."""
    return np.concatenate([values[-shift:], values[:-shift]])


def _build_periodic_constraints(steps: Floats, order: int) -> tuple[Floats, Floats, float]:
    """The constraints that every difference returns to its first value, and their measure."""
    size = steps.shape[0]
    constraints = np.zeros((order, get_state_size(size)))
    constraints[:-1, -order:-1] = np.eye(order - 1)
    # The last change is a sum of innovations. As a difference of its ends it would cancel.
    constraints[-1, size + order : 2 * size] = steps[: size - order, 3]
    auxiliary = np.zeros((order, order))
    for i, step in enumerate(steps[size - order :, 4 - order :]):
        auxiliary[:-1] += step[:-1, None] * auxiliary[1:]
        auxiliary[-1, i] = step[-1]
    return constraints, auxiliary, math.log(2 * math.pi * (steps[:, 3] @ steps[:, 3])) / 2


@kernel
def _get_auxiliary_sd(prior: RandomWalkPrior, sigma: float) -> float:
    return sigma if prior.periodic else prior.layout.fixed_sd


@kernel
def _whiten_unconstrained(
    prior: RandomWalkPrior, sigma: float, root: Floats, force: Floats
) -> Floats:
    """Mᵀ force for the unconstrained walk, then the whitened force on the auxiliary variables."""
    size, count = prior.layout.cell_count, prior.auxiliary_matrix.shape[0]
    z = np.empty(size + count)
    apply_root_adjoint(prior.steps, prior.order, sigma, root, force, z, np.empty(size))
    for k in range(count):
        z[size + k] = _get_auxiliary_sd(prior, sigma) * force[size + k]
    return z


@kernel
def _color_unconstrained(prior: RandomWalkPrior, sigma: float, root: Floats, z: Floats) -> Floats:
    """The transpose of ``_whiten_unconstrained``."""
    size = prior.layout.cell_count
    state = np.empty(prior.layout.size)
    apply_root(prior.steps, prior.order, sigma, root, z, state, np.empty((size, 4)))
    for k in range(prior.auxiliary_matrix.shape[0]):
        state[size + k] = _get_auxiliary_sd(prior, sigma) * z[size + k]
    return state


@kernel
def _project_out(basis: Floats, z: Floats) -> Floats:
    for i in range(basis.shape[0]):
        add_scaled(z, -dot(z, basis[i]), basis[i])
    return z


@kernel
def _factorize_constrained(
    prior: RandomWalkPrior, sigma: float, weights: Floats
) -> RandomWalkFactor:
    size, count = weights.size, prior.auxiliary_matrix.shape[0]
    root = factorize_banded(prior.steps, prior.order, sigma, weights)
    log_determinant = -compute_log_determinant(root, size, prior.order) - prior.log_measure
    basis = np.zeros((count, size + count))
    for i in range(count):
        force = prior.constraint_matrix[i].copy()
        add_scaled(force[size:], 1.0, prior.auxiliary_matrix[i])
        row = _whiten_unconstrained(prior, sigma, root, force)
        _project_out(basis[:i], _project_out(basis[:i], row))  # Gram–Schmidt, twice for accuracy.
        norm = math.sqrt(dot(row, row))
        add_scaled(basis[i], 1.0 / norm, row)
        log_determinant += math.log(norm)
    log_determinant += (count - prior.order) * math.log(2 * math.pi) / 2
    if prior.periodic:
        log_determinant -= math.log(sigma)
    return RandomWalkFactor(prior, sigma, root, basis, log_determinant)
