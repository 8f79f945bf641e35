"""The saddle point (the MAP field) at one ℓ, by a damped Newton iteration.

The action is S_smooth − log-likelihood in Poisson form + Σ expected counts. Its last term replaces
the softmax: with a flat prior on the constant mode the posterior of the density is the same, and
the Hessian is banded. For indirect data, its banded part preconditions the Newton steps.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from pmfield.jit import Floats, add_scaled, kernel
from pmfield.likelihoods.protocol import Likelihood, compute_missing_information, evaluate_field
from pmfield.priors.protocol import Prior, factorize_hessian
from pmfield.priors.state import add_energy_gradient, compute_energy, compute_innovation_sd
from pmfield.progress import advance_progress
from pmfield.saddle.krylov import compute_log_determinant, solve_newton_system, split_information

__all__ = ["ConvergenceError", "Solution", "solve_saddle"]

_MAX_ITERATIONS = 150
_BARRIER_WEIGHTS = 10.0 ** -np.arange(-1, 15)
_BARRIER_OFFSET = 60.0  # The likelihood alone keeps φ far above −60.


class ConvergenceError(RuntimeError):
    """A numerical method did not converge."""


class Solution(NamedTuple):
    """The minimum of the action at ``log_scale`` = log(ℓ/L), and the terms of −log evidence."""

    log_scale: float
    sigma: float
    state: Floats
    expected_counts: Floats
    """These are also the complete-data information."""
    smoothness: float
    data_term: float
    occam: float

    @property
    def phi(self) -> Floats:
        return self.state[: self.expected_counts.size]

    @property
    def score(self) -> float:
        """The Laplace log evidence of the data in the field's coordinate, with L = 1."""
        return -(self.smoothness + self.data_term + self.occam)


def solve_saddle(
    prior: Prior,
    likelihood: Likelihood,
    log_scale: float,
    start: Floats | None = None,
    tolerance: float = 1e-7,
) -> Solution:
    """Minimize the action from the state ``start``, until φ moves by less than ``tolerance``."""
    advance_progress()
    sigma, size = compute_innovation_sd(prior.eta, log_scale), prior.layout.cell_count
    state = np.zeros(prior.layout.size) if start is None else start.copy()
    intensity = np.empty(size)
    minimize = _compiled_minimize_action if prior.is_compiled else _minimize_action
    terms = minimize(prior, likelihood, sigma, state, intensity, tolerance, 0.0)
    if not math.isfinite(sum(terms)):
        # At tiny ℓ the likelihood acts on empty cells as an inequality constraint, and Newton's
        # method changes the active set one cell at a time. So use an interior-point method.
        state[:] = 0.0
        for barrier in _BARRIER_WEIGHTS * (likelihood.total / size):
            minimize(prior, likelihood, sigma, state, intensity, 1e-2, barrier)
        terms = minimize(prior, likelihood, sigma, state, intensity, tolerance, 0.0)
    if not math.isfinite(sum(terms)):
        raise ConvergenceError(
            f"The saddle point did not converge at ℓ/L = {math.exp(log_scale):.3g} for "
            f"eta={prior.eta:g}. Use a lower eta, narrower bounds or a larger ell."
        )
    return Solution(log_scale, sigma, state, likelihood.total * intensity, *terms)


@register_jitable
def _evaluate_data_action(
    prior: Prior,
    likelihood: Likelihood,
    state: Floats,
    barrier: float,
    intensity: Floats,
    gradient: Floats,
) -> float:
    """Return the action less S_smooth, and write the intensity and the likelihood's gradient."""
    log_density = np.empty(intensity.size)
    action = _compute_intensity(
        state,
        prior.base_measure,
        likelihood.exposure,
        likelihood.total,
        barrier,
        log_density,
        intensity,
    )
    return action - evaluate_field(likelihood, log_density, intensity, gradient)


@kernel
def _compute_intensity(
    state: Floats,
    base_measure: Floats,
    exposure: Floats,
    total: float,
    barrier: float,
    log_density: Floats,
    intensity: Floats,
) -> float:
    """Write the last two arrays, and return the sum of the expected counts and the log-barrier."""
    action = 0.0
    for j in range(intensity.size):
        log_density[j] = -state[j]
        intensity[j] = exposure[j] * base_measure[j] * math.exp(-min(state[j], 500.0))
        action += total * intensity[j]
    if barrier:
        for j in range(intensity.size):
            action -= barrier * math.log(state[j] + _BARRIER_OFFSET)
    return action


@kernel
def _write_field_derivatives(
    state: Floats,
    intensity: Floats,
    gradient: Floats,
    total: float,
    barrier: float,
    force: Floats,
    weights: Floats,
) -> None:
    """Write the negative gradient and the complete-data curvature of the action on each cell."""
    for j in range(intensity.size):
        inverse_gap = 1.0 / (state[j] + _BARRIER_OFFSET)
        weights[j] = total * intensity[j] + barrier * inverse_gap**2
        force[j] = total * intensity[j] - gradient[j] + barrier * inverse_gap


@kernel
def _measure_change(state: Floats, step: Floats, cell_count: int) -> float:
    """The largest step of φ: relative where φ is large, since such cells hold no mass."""
    change = 0.0
    for j in range(cell_count):
        change = max(change, abs(step[j]) / (1.0 + max(state[j], 0.0)))
    return change


def _minimize_action(
    prior: Prior,
    likelihood: Likelihood,
    sigma: float,
    state: Floats,
    intensity: Floats,
    tolerance: float,
    barrier: float,
) -> tuple[float, float, float]:
    """Move ``state`` to the minimum, and return its three terms, or NaN if it is not reached."""
    size, total, layout = intensity.size, likelihood.total, prior.layout
    gradient, weights = np.empty(size), np.empty(size)
    energy = compute_energy(layout, sigma, state)
    action = energy + _evaluate_data_action(prior, likelihood, state, barrier, intensity, gradient)
    for _ in range(_MAX_ITERATIONS):
        force = np.zeros(state.size)
        add_energy_gradient(layout, sigma, state, -1.0, force)
        _write_field_derivatives(state, intensity, gradient, total, barrier, force, weights)
        missing = compute_missing_information(likelihood, intensity)
        observed, diagonal = split_information(missing, weights)
        factor = factorize_hessian(prior, sigma, observed)
        step, decrement = solve_newton_system(factor, missing, diagonal, force)
        change = _measure_change(state, step, size)
        length, slack = 1.0, 1e-12 * (total + abs(action))
        while True:
            trial = state.copy()
            add_scaled(trial, length, step)
            energy = compute_energy(layout, sigma, trial)
            trial_action = energy + _evaluate_data_action(
                prior, likelihood, trial, barrier, intensity, gradient
            )
            if trial_action <= action - 0.1 * length * decrement + slack:
                break
            length /= 2
            if length < 1e-20:
                return math.nan, math.nan, math.nan
        add_scaled(state, length, step)
        action = trial_action
        if change < tolerance:
            lanczos_tolerance = 0.3 * math.sqrt(tolerance)
            occam = compute_log_determinant(
                factor, missing, diagonal, layout.size, lanczos_tolerance
            )
            # The action is stationary, so this form of the data term has a second-order error.
            occam += math.log(2 * math.pi / total) / 2
            return energy, action - energy - total, occam
    return math.nan, math.nan, math.nan


_compiled_minimize_action = kernel(_minimize_action)
