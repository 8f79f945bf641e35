"""Whitened coordinates for a given log-density, as a sampler's starting point needs."""

import numpy as np

from pmfield.jit import Floats
from pmfield.reparameterization.layout import unpack_transform
from pmfield.reparameterization.transform import unwhiten_field, unwhiten_field_adjoint

__all__ = ["whiten_field"]

_MAX_CELLS = 2048
_MAX_STEPS = 30


def whiten_field(packed: Floats, log_density: Floats, log_scale: float) -> Floats:
    """The z that ``unwhiten_field`` takes closest to ``log_density``, by Gauss–Newton from z = 0.

    At large ℓ most of z moves the log-density by less than its rounding error. Least squares
    leaves those directions at zero, where differencing would amplify the error.
    """
    z = np.zeros(log_density.size)
    residual = _compute_residual(packed, z, log_scale, log_density)
    tolerance = 1e-9 * (1 + np.ptp(log_density))
    for _ in range(_MAX_STEPS):
        if not np.ptp(residual) > tolerance:
            break
        jacobian = _compute_jacobian(packed, z, log_scale, residual.size)
        step = np.linalg.lstsq(jacobian, residual, rcond=1e-12)[0]
        for step_size in 0.5 ** np.arange(20):
            trial = _compute_residual(packed, z + step_size * step, log_scale, log_density)
            if trial @ trial < (1 - 0.1 * step_size) * (residual @ residual):
                z, residual = z + step_size * step, trial
                break
        else:
            break
    return z


def _compute_residual(packed: Floats, z: Floats, log_scale: float, target: Floats) -> Floats:
    """Centred, since the normalisation is the one part of the map that is far from linear."""
    cell_count = unpack_transform(packed).base_measure.size
    residual = (target - unwhiten_field(packed, z, log_scale)[0])[:cell_count]
    return residual - residual.mean()


def _compute_jacobian(packed: Floats, z: Floats, log_scale: float, size: int) -> Floats:
    if size > _MAX_CELLS:
        raise ValueError(
            f"A field with a pilot takes an initial value on at most {_MAX_CELLS:,} cells, but "
            f"the grid has {size:,}. Omit it: sampling then starts from the pilot's saddle."
        )
    tape = unwhiten_field(packed, z, log_scale)[3]
    cotangents = np.eye(size) - 1 / size
    return np.array(
        [unwhiten_field_adjoint(packed, z, log_scale, tape, row, 0.0, 0.0)[0] for row in cotangents]
    )
