"""Any likelihood as one flat array, so that one compiled sampler serves them all."""

import math

import numpy as np

from pmfield.jit import Floats, add_scaled, get_unowned_view, sum_array, take_matrix
from pmfield.likelihoods import indirect, multinomial
from pmfield.likelihoods.multinomial import MultinomialLikelihood
from pmfield.likelihoods.protocol import Likelihood, evaluate_field
from pmfield.linking import linked_kernel

__all__ = ["NEEDS_INTENSITY", "evaluate_log_likelihood", "pack_likelihood"]

_HEADER_SIZE = 4
NEEDS_INTENSITY = 3
"""The index of the flag that is 0 for a multinomial with equal exposure."""


def pack_likelihood(likelihood: Likelihood, spans: Floats) -> Floats:
    """``spans`` converts the densities that the sampler will pass to cell masses."""
    constants, exposure = likelihood.pack_constants(), likelihood.exposure
    needs_intensity = constants[0] != multinomial.TAG or (exposure != 1).any()
    header = [spans.size, likelihood.total, likelihood.log_constant, needs_intensity]
    return np.concatenate([header, likelihood.counts, exposure, exposure * spans, constants])


@linked_kernel
def evaluate_log_likelihood(packed: Floats, log_density: Floats, gradient: Floats) -> float:
    """Return the log-likelihood of a normalized density, and write its gradient."""
    size, total, log_constant = int(packed[0]), packed[1], packed[2]
    cells, offset = take_matrix(packed, _HEADER_SIZE, 3, size)
    direct = MultinomialLikelihood(cells[0], total, cells[1], log_constant)
    if not packed[NEEDS_INTENSITY]:  # The normalizer is 1, and nothing reads the intensity.
        return evaluate_field(direct, log_density, get_unowned_view(packed, 0, 0), gradient)
    intensity = np.empty(size)
    for j in range(size):
        intensity[j] = cells[2, j] * math.exp(max(log_density[j], -690.0))
    if packed[offset] == indirect.TAG:
        arrays = packed[offset:], cells[0], cells[1], log_density, intensity, gradient
        value = indirect.evaluate_packed_field(total, *arrays)
    else:
        value = evaluate_field(direct, log_density, intensity, gradient)
    normalizer = sum_array(intensity)
    add_scaled(gradient, -total / normalizer, intensity)
    return value - total * math.log(normalizer) + log_constant
