"""Reduction of angles to one period."""

import numpy as np

from pmfield.jit import Floats

__all__ = ["wrap_angles"]


def wrap_angles(angles: Floats, lower: float, upper: float) -> Floats:
    """A copy of ``angles`` in [lower, upper). Non-finite values give NaN."""
    wrapped = np.array(angles, dtype=float)
    outside = (wrapped < lower) | (wrapped >= upper)
    with np.errstate(invalid="ignore"):
        reduced = lower + (wrapped[outside] - lower) % (upper - lower)
    wrapped[outside] = np.where(reduced >= upper, lower, reduced)  # The sum can round up.
    return wrapped
