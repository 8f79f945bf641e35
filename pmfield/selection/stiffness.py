"""A local smoothness scale, learned by empirical Bayes.

The log-variance of the innovations is itself a random walk, which is moved toward the maximum of
the Laplace evidence times that prior. The evidence's slope at a cell is (energy − leverage) / 2.
The energy is y²/σ², and the leverage is the fraction of the prior variance of y that the data
remove. So the local variance increases where ``energy`` exceeds ``leverage``.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats
from pmfield.likelihoods.protocol import Likelihood
from pmfield.priors.random_walk import RandomWalkPrior, build_random_walk
from pmfield.priors.state import add_energy_gradient
from pmfield.saddle.hessian import build_gaussian
from pmfield.saddle.model import Model
from pmfield.saddle.newton import Solution, solve_saddle
from pmfield.selection.evidence import TOLERANCE

__all__ = ["MAX_CONTRAST", "LocalScaleFit", "compute_energy_and_leverage", "fit_local_scale"]

MAX_CONTRAST = 30.0
"""The largest ratio of looseness between two cells. More gains little, and makes NUTS diverge."""

_LOG_VARIANCE_SD = 4.0  # Of the walk, across one degree of freedom of the fit.
_STEP_COUNT = 6
_MOMENTUM = 0.5
_NULL_GAIN_PER_DOF = 0.45  # Nats that the optimization gains when the true stiffness is uniform.


class LocalScaleFit(NamedTuple):
    """A model with a learned looseness, its saddle, and the increase in log evidence."""

    model: Model
    saddle: Solution
    gain: float
    net_gain: float
    """The gain less its expectation under uniform stiffness, which can compare values of η."""


def fit_local_scale(model: Model, saddle: Solution) -> LocalScaleFit:
    """Learn a factor on the looseness of ``model``, starting from its saddle at a well-supported ℓ.

    The factor has a geometric mean of 1 over the fit's degrees of freedom, so ℓ keeps its
    meaning as the typical scale.
    """
    grid, size, likelihood, uniform_score = (
        model.grid,
        model.grid.size,
        model.likelihood,
        saddle.score,
    )
    uniform = model.prior
    assert isinstance(uniform, RandomWalkPrior)

    def update_saddle(
        looseness: Floats, ratio: Floats, log_scale: float
    ) -> tuple[RandomWalkPrior, Solution]:
        prior, start = (
            uniform.scale_innovations(looseness),
            uniform.rescale_state(saddle.state, ratio),
        )
        return prior, solve_saddle(prior, likelihood, log_scale, start, TOLERANCE)

    energy, leverage = compute_energy_and_leverage(uniform, likelihood, saddle)
    degrees_of_freedom = float(leverage.sum())
    walk, walk_sd = (
        build_random_walk(grid, 1),
        _LOG_VARIANCE_SD * math.sqrt(degrees_of_freedom + 1e-9),
    )
    state, step = np.zeros((2, walk.layout.size))
    variance = looseness = np.ones(size)
    for _ in range(_STEP_COUNT):
        # A floor under the variance limits the contrast. Its gradient acts on the largest ones.
        fraction, top = variance / looseness**2, (variance / variance.max()) ** 2
        derivatives = np.array([(energy - leverage) / 2, (energy + leverage) / 4])
        force = np.zeros(state.size)
        add_energy_gradient(walk.layout, walk_sd, state, -1.0, force)
        force[:size], curvature = fraction * derivatives + np.outer(
            derivatives @ (1 - fraction), top / top.sum()
        )
        curvature += 0.02 * grid.spacings  # Identifies the walk's level where ℓ is near infinite.
        step = walk.factorize_hessian(walk_sd, curvature).solve_system(force) + _MOMENTUM * step
        state = state + step
        variance = np.exp(state[:size])
        previous, looseness = looseness, np.sqrt(variance + variance.max() / MAX_CONTRAST**2)
        prior, saddle = update_saddle(looseness, looseness / previous, saddle.log_scale)
        energy, leverage = compute_energy_and_leverage(prior, likelihood, saddle)
    level = math.exp(np.average(np.log(looseness), weights=leverage + 1e-12 * grid.spacings))
    log_scale = saddle.log_scale - math.log(level) / (model.eta - 0.5)
    _, saddle = update_saddle(looseness / level, np.full(size, 1 / level), log_scale)
    gain = saddle.score - uniform_score
    net_gain = gain - _NULL_GAIN_PER_DOF * degrees_of_freedom
    looseness = looseness / level * (1 if model.looseness is None else model.looseness)
    return LocalScaleFit(replace(model, looseness=looseness), saddle, gain, net_gain)


def compute_energy_and_leverage(
    prior: RandomWalkPrior, likelihood: Likelihood, saddle: Solution
) -> tuple[Floats, Floats]:
    """The energy and the leverage of the innovation that each cell's looseness scales."""
    variances = build_gaussian(prior, likelihood, saddle).compute_variances()
    energy = (prior.get_innovations(saddle.state) / saddle.sigma) ** 2
    return energy, np.maximum(prior.get_innovations(1 - variances / saddle.sigma**2), 0)
