"""The posterior of a fit as the two C functions that nutpie calls, kept in numba's disk cache.

They call the same kernels as the Ops of `Fit.to_pymc`. Compiling that graph instead would take
seconds in every process, for every number of cells and for every family of prior on ℓ.
"""

import math
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from nutpie.compile_pymc import CompiledPyMCModel

from pmfield.jit import Floats, compile_callback, get_unowned_view
from pmfield.reparameterization.joint import differentiate_joint, evaluate_joint
from pmfield.reparameterization.scale import SCALE_SIZE, unwhiten_scale
from pmfield.saddle.model import Model

__all__ = ["build_compiled_model"]

_HEADER_SIZE = 3  # The lengths of z, of the packed likelihood and of the packed transform.
_DOUBLES = types.CPointer(types.float64)
_LOGP = types.int64(types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, _DOUBLES)
_EXPAND = types.int64(types.uint64, types.uint64, _DOUBLES, _DOUBLES, _DOUBLES)
_REJECT = 3  # Tells nutpie that the error at this point is recoverable.


def build_compiled_model(model: Model, transform: Floats, scale: Floats) -> CompiledPyMCModel:
    """The model over z and, if ℓ is free, its coordinate s. It stores ``z`` and ``s``."""
    size, likelihood = model.noise_count, model.packed_likelihood
    dimension, shapes = size + (model.ell is None), {"z": (size,), "s": ()}
    header = [size, likelihood.size, transform.size]
    logp, expand = _compile_callbacks()
    return CompiledPyMCModel(
        compiled_logp_func=logp,
        compiled_expand_func=expand,
        initial_point_func=lambda seed: np.random.default_rng(seed).standard_normal(dimension),
        user_data=np.concatenate([header, scale, likelihood, transform]),
        n_expanded=size + 1,
        shape_info=(list(shapes), None, list(shapes.values())),
        _n_dim=dimension,
        _shapes=shapes,
        _coords={},
        dims={},
        shared_data={},
        shared_var_keys={},
        logp_func=None,
        expand_func=None,
    )


@cache
def _compile_callbacks() -> tuple[Any, Any]:
    return compile_callback(_compute_logp, _LOGP), compile_callback(_copy_point, _EXPAND)


def _compute_logp(dimension: Any, point: Any, gradient: Any, value: Any, data: Any) -> int:
    size, start = int(data[0]), _HEADER_SIZE + SCALE_SIZE
    inputs, z = numba.carray(data, start + int(data[1] + data[2])), numba.carray(point, size)
    likelihood = get_unowned_view(inputs, start, int(data[1]))
    transform = get_unowned_view(inputs, start + likelihood.size, int(data[2]))
    log_scale, slope, log_prior, grad_log_prior = unwhiten_scale(
        get_unowned_view(inputs, _HEADER_SIZE, SCALE_SIZE), point[size] if dimension > size else 0.0
    )
    evaluation = evaluate_joint(transform, likelihood, z, log_scale)
    grad_z, grad_log_scale = differentiate_joint(transform, z, log_scale, evaluation)
    value[0] = evaluation.log_joint + log_prior
    is_finite = math.isfinite(value[0])
    for j in range(size):
        gradient[j] = grad_z[j]
        is_finite &= math.isfinite(grad_z[j])
    if dimension > size:
        gradient[size] = grad_log_scale * slope + grad_log_prior
        is_finite &= math.isfinite(gradient[size])
    return 0 if is_finite else _REJECT


def _copy_point(dimension: Any, count: Any, point: Any, out: Any, data: Any) -> int:
    for j in range(int(count)):
        out[j] = point[j] if j < dimension else 0.0
    return 0
