"""A likelihood of the package's own form that has a given gradient and information.

In Poisson form, points with responsibilities r over the cells and expected counts λ have

    gradient = Σ r − λ,    information = Σ r rᵀ − λ λᵀ / Σ λ − diag(gradient).

So the derivatives of any likelihood imply the imputed counts Σ r and the matrix Σ r rᵀ, and a
square root of that matrix gives responsibilities. Unlike a quadratic approximation, the result
keeps the one-sided shape that a likelihood of points has on empty cells.
"""

import numpy as np

from pmfield.jit import Floats
from pmfield.likelihoods.indirect import build_indirect_likelihood
from pmfield.likelihoods.multinomial import build_multinomial
from pmfield.likelihoods.protocol import Likelihood

__all__ = ["build_surrogate", "partition_cells"]

_MAX_BLOCKS = 128
_MIN_COUNT = 0.05  # An imputed count below this and far below its expectation is set to zero.
_MIN_RESPONSIBILITY = 1e-3
# Where ℓ is small, the modes that indirect data miss still affect the likelihood at second order.
# Counting a fraction of the points as direct shortens the sampler's steps along those modes.
_DIRECT_FRACTION = 0.02


def partition_cells(size: int) -> np.ndarray:
    """The index of each cell's block. The information is measured between blocks."""
    return np.arange(size) * min(size, _MAX_BLOCKS) // size


def build_surrogate(masses: Floats, gradient: Floats, information: Floats) -> Likelihood:
    """The surrogate at the cell probabilities ``masses``.

    ``gradient`` is by the unnormalized log-density on each cell, and ``information`` is minus the
    Hessian by that on each block of `partition_cells`.
    """
    blocks = partition_cells(masses.size)
    block_masses = np.bincount(blocks, masses)
    total = _estimate_total(block_masses, information)
    block_expected = np.maximum(total * block_masses, np.diag(information))
    rates = (block_expected / block_masses)[blocks]
    counts = gradient + rates * masses
    counts[counts < np.minimum(rates * masses / 4, _MIN_COUNT)] = 0
    if not counts.sum() >= 1:
        return build_multinomial(np.zeros(masses.size))

    block_counts, exposure = np.bincount(blocks, counts), rates / block_expected.sum()
    moments = information + np.outer(block_expected, block_expected) / block_expected.sum()
    moments += np.diag(block_counts - block_expected)
    rows = np.flatnonzero(block_counts)
    responsibilities = np.zeros((rows.size, block_counts.size))
    responsibilities[:, rows] = _factorize_moments(moments[np.ix_(rows, rows)], block_counts[rows])
    if responsibilities[:, rows].diagonal().min() > 0.99:
        return build_multinomial(counts, exposure)
    # Within a block, responsibility is in proportion to the imputed counts.
    fractions = counts / np.maximum(block_counts, 1e-300)[blocks]
    response = responsibilities[:, blocks] * fractions / masses
    # Sparse cells get no direct counts, which would remove their soft bounds. Four cells with
    # direct counts identify flat polynomials of any order.
    direct = _DIRECT_FRACTION * counts * (counts >= min(1, np.sort(counts)[-4:][0]))
    matrix = np.hstack([np.zeros_like(response), response])
    row_counts = np.bincount(blocks, counts - direct)[rows]
    return build_indirect_likelihood(direct, matrix, row_counts, counts.sum(), exposure)


def _estimate_total(masses: Floats, information: Floats) -> float:
    """The number of points, from the pairs of blocks that share the fewest points."""
    bulk = np.flatnonzero(masses >= min(np.sort(masses)[-2], 0.2 / masses.size))
    a, b = (bulk[indices] for indices in np.triu_indices(bulk.size, 1))
    return max(float(np.quantile(-information[a, b] / (masses[a] * masses[b]), 0.9)), 1e-9)


def _factorize_moments(moments: Floats, counts: Floats) -> Floats:
    """Nonnegative rows r with unit sums, for which Σ counts × r rᵀ is close to ``moments``."""
    scale = np.outer(np.sqrt(counts), np.sqrt(counts))
    values, vectors = np.linalg.eigh(moments / scale)
    root = (vectors * np.sqrt(values.clip(0, 1))) @ vectors.T
    root[root < _MIN_RESPONSIBILITY] = 0
    joint = root * scale + 1e-6 * np.diag(counts)
    for _ in range(30):  # Sinkhorn's iteration restores the imputed counts after the clipping.
        factors = np.sqrt(counts / joint.sum(axis=1))
        joint *= np.outer(factors, factors)
    return joint / joint.sum(axis=1, keepdims=True)
