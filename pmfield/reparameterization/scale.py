"""A coordinate s for ℓ, in which its posterior is close to a unit normal.

With few points that posterior has a narrow peak and a long plateau, and NUTS seldom crosses
between them in log ℓ. A sum of sigmoids maps s to the *free* variable: log ℓ or, under a
log-uniform prior, the logit of its position between the bounds.
"""

import math

import numpy as np
from scipy.special import logit, ndtr

from pmfield.jit import Floats, kernel
from pmfield.priors.scale import FAMILIES, LOG_UNIFORM, evaluate_log_prior
from pmfield.saddle.path import LaplacePath

__all__ = [
    "SCALE_SIZE",
    "compute_log_scales",
    "fit_sigmoid_sum",
    "pack_scale_parameters",
    "sum_sigmoids",
    "unwhiten_scale",
]

_NODE_COUNT, _FIRST_NODE, _NODE_SPACING = 25, -3.6, 0.3
_SIGMOID_WIDTH = 0.15
_HEADER_SIZE = 4
_FIXED = -1  # In place of the index of a family.
SCALE_SIZE = _HEADER_SIZE + _NODE_COUNT + 1


def fit_sigmoid_sum(path: LaplacePath) -> Floats:
    """The intercept, the slope and the height of each sigmoid, from the Laplace posterior of ℓ."""
    nodes, prior = _FIRST_NODE + _NODE_SPACING * np.arange(_NODE_COUNT), path.model.ell_prior
    free = path.posterior.ppf(ndtr(nodes)) + math.log(path.model.grid.length)
    if prior.family == "loguniform":
        free = logit((free - math.log(prior.a)) / math.log(prior.b / prior.a))
    rises = np.diff(free)
    slope = rises.min() / _NODE_SPACING
    return np.array([free[0] - slope * _FIRST_NODE, slope, *rises - rises.min()])


def pack_scale_parameters(path: LaplacePath) -> Floats:
    """The ``SCALE_SIZE`` numbers that ``unwhiten_scale`` reads."""
    model, prior = path.model, path.model.ell_prior
    if model.ell is not None:
        return np.append(_FIXED, np.full(SCALE_SIZE - 1, model.to_log_scale(model.ell)))
    header = [FAMILIES.index(prior.family), prior.a, prior.b, math.log(model.grid.length)]
    return np.append(header, fit_sigmoid_sum(path))


@kernel
def sum_sigmoids(parameters: Floats, s: float) -> tuple[float, float, float]:
    """The free variable, and its first two derivatives by s."""
    value, slope, curvature = parameters[0] + parameters[1] * s, parameters[1], 0.0
    for k in range(_NODE_COUNT - 1):
        midpoint, height = _FIRST_NODE + (k + 0.5) * _NODE_SPACING, parameters[k + 2]
        sigmoid = 1 / (1 + math.exp((midpoint - s) / _SIGMOID_WIDTH))
        derivative = height * sigmoid * (1 - sigmoid) / _SIGMOID_WIDTH
        value, slope = value + height * sigmoid, slope + derivative
        curvature += derivative * (1 - 2 * sigmoid) / _SIGMOID_WIDTH
    return value, slope, curvature


@kernel
def unwhiten_scale(packed: Floats, s: float) -> tuple[float, float, float, float]:
    """log(ℓ/L), its derivative by s, the prior's log-density of s, and the derivative of that."""
    family_index, a, b, log_length = int(packed[0]), packed[1], packed[2], packed[3]
    if family_index == _FIXED:
        return packed[1], 0.0, 0.0, 0.0
    log_ell, slope, curvature = sum_sigmoids(packed[_HEADER_SIZE:], s)
    grad_log_slope = curvature / slope
    if family_index == LOG_UNIFORM:
        below, above = 1 / (1 + math.exp(-log_ell)), 1 / (1 + math.exp(log_ell))
        grad_log_slope += (above - below) * slope
        log_ell = math.log(a) + math.log(b / a) * below
        slope *= math.log(b / a) * below * above
    log_prior, grad_log_prior = evaluate_log_prior(family_index, a, b, log_ell)
    log_density = log_prior + math.log(slope)
    return log_ell - log_length, slope, log_density, grad_log_prior * slope + grad_log_slope


def compute_log_scales(packed: Floats, s: Floats) -> Floats:
    """log(ℓ/L) at each entry of s."""
    return np.reshape([unwhiten_scale(packed, each)[0] for each in s.ravel().tolist()], s.shape)
