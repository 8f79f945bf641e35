"""Van Vleck's large-N formula for the Occam factor: as published, and completed.

Lengths are in units of L. The saddle varies with the local wavenumber k = (N Q σ²)^(1/2η), and
K = ∫ k dx. ``docs/model.md`` derives the terms.
"""

import math
from functools import cache
from itertools import combinations

import numpy as np

from pmfield.jit import Floats
from pmfield.saddle.model import Model
from pmfield.saddle.newton import Solution

__all__ = ["compute_completed_van_vleck", "compute_van_vleck"]

_MODE_COUNT = 2000
_MAX_DECAY = 30  # The finite-size term falls as exp(−K sin(π/2η)).


def compute_van_vleck(model: Model, solution: Solution) -> float:
    """∫ (N Q / ℓ^(2η−1))^(1/2η) dx / (2 sin(π/2η))."""
    if solution.log_scale == math.inf:
        return 0.0
    wavenumbers = model.compute_wavenumbers(solution.sigma, solution.expected_counts)
    return float(wavenumbers @ model.grid.spacings) / (2 * math.sin(math.pi / (2 * model.eta)))


def compute_completed_van_vleck(model: Model, solution: Solution) -> float:
    """Van Vleck's formula with the constant mode, the ends and the free polynomials."""
    grid, eta, total = model.grid, model.eta, model.total
    counts = np.maximum(solution.expected_counts, 1e-100)
    wavenumbers = model.compute_wavenumbers(solution.sigma, counts)
    phase, sine = float(wavenumbers @ grid.spacings), math.sin(math.pi / (2 * eta))
    sd = solution.sigma * (np.ones(grid.size) if model.looseness is None else model.looseness)
    occam = phase / (2 * sine) + _compute_finite_size_term(phase, eta, grid.periodic)
    if grid.periodic:
        return occam - math.log(total * (sd**2 @ grid.spacings)) / 2

    end_terms = eta**2 / 4 * np.log(wavenumbers) - eta / 2 * np.log(sd)
    phases = wavenumbers * grid.spacings
    occam += sum(_average_near_end(end_terms[::step], phases[::step], eta) for step in (1, -1))
    occam += _compute_end_constant(int(eta)) - math.log(total) / 2
    # A tail is a point weight at an end, where the variance of φ is k / (N Q sin(π/2η)).
    ends = [0, -1]
    tail_lengths = (grid.base_measure - grid.spacings)[ends]
    occam += np.log1p(tail_lengths * wavenumbers[ends] / sine).sum() / 2
    if model.polynomial_sd is None:
        return float(occam - (eta - 1) / 2 * math.log(2 * math.pi))
    return float(occam + (eta - 1) / 2 * math.log(model.polynomial_sd**2 + 1 / total))


def _average_near_end(values: Floats, phases: Floats, eta: float) -> float:
    """The mean of ``values`` over the boundary layer at the first cell.

    ``phases`` holds k dx. The weights have the same mean depth as the excess variance that a free
    end causes, so the result is right to first order in the slope of ``values``.
    """
    depth = (2 * eta**2 + 1) / (6 * eta**2 * math.sin(math.pi / (2 * eta)))
    weights = np.exp((phases - phases.cumsum()) / depth) * -np.expm1(-phases / depth)
    return float(np.average(values, weights=weights))


@cache
def _compute_end_constant(eta: int) -> float:
    """log(J V / (2η)^(η/2)).

    J is the Jacobian from Legendre coefficients to derivatives at an end, and V the Vandermonde
    determinant of the η decaying solutions, whose rates are k times roots of unity.
    """
    jacobian = math.prod(math.sqrt(2 * j + 1) * math.perm(2 * j, j) for j in range(eta))
    pairs = combinations(range(eta), 2)
    vandermonde = math.prod(2 * math.sin(math.pi * (b - a) / (2 * eta)) for a, b in pairs)
    return math.log(jacobian * vandermonde / (2 * eta) ** (eta / 2))


def _compute_finite_size_term(phase: float, eta: float, periodic: bool) -> float:
    """For a flat density, ½ Σ log(1 + (K/q)^2η) over the prior's modes q, less its large-K form.

    Without this term the formula would diverge as ℓ → ∞.
    """
    sine = math.sin(math.pi / (2 * eta))
    if phase * sine > _MAX_DECAY:
        return 0.0
    step, offset, multiplicity = (2 * math.pi, 0.0, 2) if periodic else (math.pi, (eta - 1) / 2, 1)
    modes = step * (np.arange(1, _MODE_COUNT + 1) + offset)
    if periodic:
        asymptote = phase / (2 * sine) - eta * math.log(phase)
    else:
        constant = _compute_end_constant(int(eta))
        asymptote = phase / (2 * sine) - eta**2 / 2 * math.log(phase) + constant
        # Those modes are exact only at high q. Move the first, by under 1%, to match the constant.
        log_gamma = math.lgamma(1 + offset) - math.log(2 * math.pi) / 2
        modes[0] *= math.exp(log_gamma + eta / 2 * math.log(math.pi) - constant / eta)
    cutoff = modes[-1] + step / 2
    remainder = (phase / cutoff) ** (2 * eta) * cutoff / (step * (2 * eta - 1))
    total = np.logaddexp(0, 2 * eta * np.log(phase / modes)).sum() + remainder
    return float(multiplicity * total / 2 - asymptote)
