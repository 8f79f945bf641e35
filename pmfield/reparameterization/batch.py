"""The transform and the joint density at many points, shared among threads."""

from functools import partial

import numpy as np

from pmfield.jit import Floats, kernel
from pmfield.reparameterization.joint import evaluate_joint
from pmfield.reparameterization.transform import unwhiten_field
from pmfield.threads import map_row_blocks

__all__ = ["compute_log_densities", "compute_log_joints"]


def compute_log_joints(
    transform: Floats, likelihood: Floats, z: Floats, log_scales: Floats
) -> Floats:
    """log p(x, z | ℓ) for each row of z, at each log(ℓ/L) in the same row of ``log_scales``."""
    out = np.empty(log_scales.shape)
    write = partial(_write_log_joints, transform, likelihood)
    map_row_blocks(write, np.ascontiguousarray(z), np.array(log_scales, order="C"), out)
    return out


def compute_log_densities(transform: Floats, z: Floats, log_scales: Floats, size: int) -> Floats:
    """The log-density on the ``size`` cells for each row of z."""
    out = np.empty((len(z), size))
    map_row_blocks(partial(_write_log_densities, transform), z, log_scales, out)
    return out


@kernel
def _write_log_joints(
    transform: Floats, likelihood: Floats, z: Floats, log_scales: Floats, out: Floats
) -> None:
    for k in range(out.shape[1]):
        for i in range(out.shape[0]):
            out[i, k] = evaluate_joint(transform, likelihood, z[i], log_scales[i, k]).log_joint


@kernel
def _write_log_densities(transform: Floats, z: Floats, log_scales: Floats, out: Floats) -> None:
    for i in range(z.shape[0]):
        log_density = unwhiten_field(transform, z[i], log_scales[i])[0]
        for j in range(out.shape[1]):
            out[i, j] = log_density[j]
