"""The likelihood of observations whose cells are not known: Σ row_counts × log(A @ masses).

Row k of A is the probability of observation k from each cell. Censoring, rounding and noise give
rows with positive counts. Truncation gives rows with negative counts: the probability of being
observed at all.

The columns of A are the nodes of a segment tree over the G cells: node G + j is cell j, and node
i is the sum of nodes 2i and 2i + 1. An interval then takes O(log G) entries, and its probability
is a sum of positive terms, where a difference of cumulative sums would cancel in the tails.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pmfield.jit import Floats, dot, inline_kernel, kernel, take_matrix
from pmfield.likelihoods.protocol import evaluate_field
from pmfield.linking import linked_kernel

__all__ = [
    "TAG",
    "IndirectLikelihood",
    "build_indirect_likelihood",
    "evaluate_packed_field",
    "sum_subtrees",
]

TAG = 1
_MIN_PROBABILITY = 1e-150  # Its square is still a float.


class IndirectLikelihood(NamedTuple):
    """Implements `Likelihood`. The last three fields are A in compressed sparse row form.

    They are floats, indices included, so that the packed form needs no conversion.
    """

    counts: Floats
    total: float
    exposure: Floats
    log_constant: float
    row_counts: Floats
    row_offsets: Floats
    nodes: Floats
    weights: Floats

    def evaluate_field(self, log_density: Floats, intensity: Floats, gradient: Floats) -> float:
        return dot(self.counts, log_density) + _evaluate_rows(self, intensity, gradient)

    def compute_missing_information(self, intensity: Floats) -> IndirectMissingInformation:
        return _linearize_rows(self, intensity)

    def compute_pointwise_terms(self, log_masses: Floats) -> Floats:
        from scipy import sparse

        entries = self.weights, self.nodes.astype(int), self.row_offsets.astype(int)
        matrix = sparse.csr_array(entries, shape=(self.row_counts.size, 2 * self.counts.size))
        tree = sum_subtrees(np.exp(log_masses.reshape(-1, self.counts.size).T.copy()))
        terms = np.log(np.maximum(matrix @ tree, _MIN_PROBABILITY)).T
        return np.concatenate([log_masses, terms.reshape(*log_masses.shape[:-1], -1)], axis=-1)

    def compute_saturated_value(self, base_measure: Floats) -> None:
        return None

    def pack_constants(self) -> Floats:
        header = [TAG, self.row_counts.size, self.nodes.size]
        return np.concatenate([header, self.row_counts, self.row_offsets, self.nodes, self.weights])


class IndirectMissingInformation(NamedTuple):
    """Implements `MissingInformation`: Σ row_counts × (diag r − r rᵀ), for responsibilities r."""

    likelihood: IndirectLikelihood
    masses: Floats
    curvatures: Floats
    """``row_counts`` over the squared probability of each row."""
    imputed_counts: Floats
    """Σ row_counts × r."""

    def compute_diagonal(self) -> Floats:
        squared = _multiply_transpose(self.likelihood, self.likelihood.weights**2, self.curvatures)
        return self.imputed_counts - self.masses**2 * squared

    def multiply_vector(self, vector: Floats) -> Floats:
        return _multiply_missing_information(self, vector)


def build_indirect_likelihood(
    counts: Floats,
    matrix: Any,
    row_counts: Floats,
    total: float,
    exposure: Floats,
    log_constant: float = 0.0,
) -> IndirectLikelihood:
    """``matrix`` is a SciPy sparse array of shape (rows, 2 × cells); ``total`` counts points."""
    from scipy import sparse

    # The Poisson form must be homogeneous of degree `total`; a row for Σ intensity makes it so.
    if abs(deficit := total - counts.sum() - row_counts.sum()) > 1e-9 * total:
        matrix = sparse.vstack([matrix, np.append(np.zeros(counts.size), exposure)[None]])
        row_counts = np.append(row_counts, deficit)
    rows = sparse.csr_array(matrix)
    arrays = counts, exposure, row_counts, rows.indptr, rows.indices, rows.data
    counts, exposure, *rest = (np.array(array, dtype=float) for array in arrays)
    return IndirectLikelihood(counts, float(total), exposure, float(log_constant), *rest)


@linked_kernel
def evaluate_packed_field(
    total: float,
    constants: Floats,
    counts: Floats,
    exposure: Floats,
    log_density: Floats,
    intensity: Floats,
    gradient: Floats,
) -> float:
    """``evaluate_field`` of the likelihood whose ``pack_constants`` gave ``constants``."""
    row_counts, offset = take_matrix(constants, 3, 1, int(constants[1]))
    row_offsets, offset = take_matrix(constants, offset, 1, int(constants[1]) + 1)
    entries, offset = take_matrix(constants, offset, 2, int(constants[2]))
    rows = row_counts[0], row_offsets[0], entries[0], entries[1]
    likelihood = IndirectLikelihood(counts, total, exposure, 0.0, *rows)
    return evaluate_field(likelihood, log_density, intensity, gradient)


@kernel
def sum_subtrees(values: Floats) -> Floats:
    """The segment tree of values on the cells, along the first axis."""
    size = values.shape[0]
    tree = np.zeros((2 * size, *values.shape[1:]))
    for j in range(size):
        tree[size + j] = values[j]
    for i in range(size - 1, 0, -1):
        tree[i] = tree[2 * i] + tree[2 * i + 1]
    return tree


@kernel
def _sum_ancestors(tree: Floats) -> Floats:
    """The transpose of ``sum_subtrees``. It overwrites ``tree``."""
    for i in range(2, tree.size):
        tree[i] += tree[i >> 1]
    return tree[tree.size // 2 :]


@inline_kernel
def _gather_row(likelihood: IndirectLikelihood, row: int, tree: Floats) -> float:
    total, offsets = 0.0, likelihood.row_offsets
    for k in range(np.uint32(offsets[row]), np.uint32(offsets[row + 1])):
        total += likelihood.weights[k] * tree[np.uint32(likelihood.nodes[k])]
    return total


@inline_kernel
def _scatter_row(
    likelihood: IndirectLikelihood, weights: Floats, row: int, factor: float, tree: Floats
) -> None:
    offsets = likelihood.row_offsets
    for k in range(np.uint32(offsets[row]), np.uint32(offsets[row + 1])):
        tree[np.uint32(likelihood.nodes[k])] += weights[k] * factor


@kernel
def _multiply_transpose(likelihood: IndirectLikelihood, weights: Floats, vector: Floats) -> Floats:
    tree = np.zeros(2 * likelihood.counts.size)
    for row in range(vector.size):
        _scatter_row(likelihood, weights, row, vector[row], tree)
    return _sum_ancestors(tree)


@kernel
def _evaluate_rows(likelihood: IndirectLikelihood, intensity: Floats, gradient: Floats) -> float:
    masses = intensity / likelihood.exposure
    tree, adjoint, value = sum_subtrees(masses), np.zeros(2 * masses.size), 0.0
    for row in range(likelihood.row_counts.size):
        probability = max(_gather_row(likelihood, row, tree), _MIN_PROBABILITY)
        value += likelihood.row_counts[row] * math.log(probability)
        ratio = likelihood.row_counts[row] / probability
        _scatter_row(likelihood, likelihood.weights, row, ratio, adjoint)
    rates = _sum_ancestors(adjoint)
    for j in range(masses.size):
        gradient[j] = likelihood.counts[j] + masses[j] * rates[j]
    return value


@kernel
def _linearize_rows(
    likelihood: IndirectLikelihood, intensity: Floats
) -> IndirectMissingInformation:
    masses = intensity / likelihood.exposure
    tree, probabilities = sum_subtrees(masses), np.empty(likelihood.row_counts.size)
    for row in range(probabilities.size):
        probabilities[row] = max(_gather_row(likelihood, row, tree), _MIN_PROBABILITY)
    ratios = likelihood.row_counts / probabilities
    imputed_counts = masses * _multiply_transpose(likelihood, likelihood.weights, ratios)
    return IndirectMissingInformation(likelihood, masses, ratios / probabilities, imputed_counts)


@kernel
def _multiply_missing_information(
    information: IndirectMissingInformation, vector: Floats
) -> Floats:
    likelihood, masses = information.likelihood, information.masses
    tree, adjoint = sum_subtrees(masses * vector), np.zeros(2 * masses.size)
    for row in range(information.curvatures.size):  # Aᵀ diag(curvatures) A, in one pass over A.
        change = information.curvatures[row] * _gather_row(likelihood, row, tree)
        _scatter_row(likelihood, likelihood.weights, row, change, adjoint)
    product = _sum_ancestors(adjoint)
    for j in range(masses.size):
        product[j] = information.imputed_counts[j] * vector[j] - masses[j] * product[j]
    return product
