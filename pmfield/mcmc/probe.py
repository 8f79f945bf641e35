"""The derivatives of a compiled model's likelihood with respect to its fields."""

import ctypes
from typing import Any

import numpy as np
from scipy.special import softmax

from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.likelihoods.protocol import Likelihood
from pmfield.mcmc.surrogate import build_surrogate, partition_cells

__all__ = ["measure_likelihood", "normalize_masses"]

_STEP = 1e-3  # In log-density. Large enough for models in float32.
_MIN_MASS = 1e-30


def normalize_masses(masses: Floats) -> Floats:
    """Positive cell probabilities, along the last axis."""
    return softmax(np.log(np.maximum(masses, _MIN_MASS)), axis=-1)


def measure_likelihood(
    compiled: Any, points: Floats, offset: int, grid: Grid, masses: Floats, hessian_count: int
) -> Likelihood:
    """A surrogate for the likelihood of one field at ``masses``, averaged over ``points``.

    ``compiled`` is a nutpie model whose transforms are bypassed, so that the entries of a point
    from ``offset`` are the field. The information uses the first ``hessian_count`` points.
    """
    blocks, cells = partition_cells(grid.size), slice(offset, offset + grid.size)
    indicators = np.eye(blocks[-1] + 1)[:, blocks]
    perturbed = normalize_masses(masses * np.exp(_STEP * indicators))
    gradients = _evaluate_gradients(compiled, points, cells, grid, masses[None])[:, 0]
    if not (is_finite := np.isfinite(gradients).all(axis=1)).any():
        raise ValueError(
            "The log-probability of model or its gradient is not finite at any of "
            f"{len(points)} starting points. Check it with model.debug(), or set initval."
        )
    points, gradients = points[is_finite], gradients[is_finite]
    changes = _evaluate_gradients(compiled, points[:hessian_count], cells, grid, perturbed)
    changes = np.nan_to_num(changes - gradients[:hessian_count, None]).mean(axis=0)
    information = -changes @ indicators.T / _STEP
    return build_surrogate(masses, gradients.mean(axis=0), (information + information.T) / 2)


def _evaluate_gradients(
    compiled: Any, points: Floats, cells: slice, grid: Grid, masses: Floats
) -> Floats:
    """The gradient by the unnormalized log-density, for each point and each row of ``masses``."""
    point, gradient, value = np.empty(compiled.n_dim), np.empty(compiled.n_dim), np.empty(1)
    pointer_type = ctypes.POINTER(ctypes.c_double)
    pointers = [array.ctypes.data_as(pointer_type) for array in (point, gradient, value)]
    function, user_data = compiled.compiled_logp_func.ctypes, compiled.user_data.ctypes.data
    log_densities = np.log(masses / grid.spans)
    result = np.empty((len(points), *masses.shape))
    for i in range(len(points)):
        point[:] = points[i]
        for k, log_density in enumerate(log_densities):
            point[cells] = log_density
            has_failed = function(point.size, *pointers, user_data)
            result[i, k] = np.nan if has_failed else gradient[cells]
    return result - result.sum(axis=-1, keepdims=True) * masses
