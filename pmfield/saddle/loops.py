"""The next order of the expansion about the saddle, for a likelihood with diagonal information.

With m the expected counts and u = φ − φ_cl, the action beyond its Gaussian part is
Σ m (−u³/6 + u⁴/24 − …). The propagator C = H⁻¹ contracts those vertices.
"""

import numpy as np

from pmfield.jit import Floats
from pmfield.priors.matrices import sum_cubed_covariances
from pmfield.saddle.hessian import LaplaceGaussian

__all__ = [
    "MAX_TWO_LOOP_ERROR",
    "compute_mean_correction",
    "compute_two_loop",
    "estimate_two_loop_error",
]

MAX_TWO_LOOP_ERROR = 0.1
"""The two-loop term is reliable where `estimate_two_loop_error` is at most this many nats."""


def compute_two_loop(gaussian: LaplaceGaussian) -> float:
    """The term that two loops add to the Occam factor, in nats."""
    counts, variances = gaussian.weights, gaussian.compute_field_variances()
    leverages = counts * variances
    figure_eight = leverages @ variances / 8
    dumbbell = leverages @ gaussian.solve_field(leverages)[: counts.size] / 8
    sunset = sum_cubed_covariances(gaussian.factor, counts) / 12
    # The constant mode alone gives Stirling's term, which the normalizer Γ(N) cancels.
    return float(figure_eight - dumbbell - sunset + 1 / (12 * counts.sum()))


def estimate_two_loop_error(gaussian: LaplaceGaussian) -> float:
    """The size in nats of the simplest three-loop diagram, Σ m C_jj³ / 48."""
    return float(gaussian.weights @ gaussian.compute_field_variances() ** 3) / 48


def compute_mean_correction(gaussian: LaplaceGaussian) -> Floats:
    """Positive factors that take the saddle's cell masses to the posterior mean, at one loop."""
    counts, variances = gaussian.weights, gaussian.compute_field_variances()
    change = (variances - gaussian.solve_field(counts * variances)[: counts.size]) / 2
    return (1 + abs(change)) ** np.sign(change)
