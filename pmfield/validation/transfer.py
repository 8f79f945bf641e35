"""The exact evidence for η = 1 with free ends, by a transfer operator.

The cells form a Markov chain, so the integral over φ is done one cell at a time on a mesh of
values: multiply by that cell's likelihood, then convolve with the prior's increment. The mesh
follows the saddle point, which keeps every number in range but does not change the integral.
"""

import math

import numpy as np
from scipy import fft

from pmfield.progress import iterate_with_progress
from pmfield.saddle.path import LaplacePath

__all__ = ["compute_exact_log_evidence"]

_MAX_MESH = 2**20


def compute_exact_log_evidence(path: LaplacePath, log_scale: float) -> float:
    model, saddle = path.model, path.solve_at(log_scale)
    size, total, expected = model.grid.size, model.total, saddle.expected_counts
    steps = np.sqrt(np.diff(model.grid.positions)) * (
        1 if model.looseness is None else model.looseness[:-1]
    )
    innovations = model.prior.layout.get_latent(saddle.state)[1:]
    # The action's slope in each φ. It is all but zero, and keeping it makes the result exact.
    prior_gradient = np.pad(innovations / (saddle.sigma**2 * steps), 1)
    slopes = model.likelihood.counts - expected - np.diff(prior_gradient)

    sd = np.sqrt(path.build_gaussian(saddle).compute_field_variances())
    # The mesh holds the posterior's tails, and is too long for one increment to wrap around it.
    half_width = 12 * sd.max() + 40 / total + 4 * saddle.sigma * steps.max()
    spacing = min(sd.min() / 2.5, 0.2)
    if (count := math.ceil(2 * half_width / spacing)) > _MAX_MESH:
        raise ValueError("ell is too small for the transfer operator's mesh. Raise ell.")
    u = spacing * (np.arange(count := fft.next_fast_len(count, real=True)) - count // 2)
    exponential_term = np.expm1(np.minimum(-u, 600)) + u
    damping = -((2 * np.pi * fft.rfftfreq(count, spacing)) ** 2) / 2

    message = np.exp(-((u / (0.8 * half_width)) ** 32))  # Flat, but fading before the mesh wraps.
    log_integral = 0.0
    for j in iterate_with_progress(range(size), "Integrating"):
        message *= np.exp(-expected[j] * exponential_term - slopes[j] * u)
        log_integral += math.log(mass := message.sum())
        if j < size - 1:
            kernel = np.exp(damping * (saddle.sigma * steps[j]) ** 2)
            message = fft.irfft(fft.rfft(message / mass) * kernel, count)
    action = saddle.smoothness + model.likelihood.counts @ saddle.phi + expected.sum()
    normaliser = total * math.log(total) - math.lgamma(total)
    return float(log_integral + math.log(spacing) - action + normaliser + model.evidence_offset)
