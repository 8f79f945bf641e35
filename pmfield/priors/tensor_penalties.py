"""The penalties of a joint density, of a conditional density and of groups."""

import math
from functools import lru_cache

import numpy as np

from pmfield.grids.splines import SplineBasis
from pmfield.jit import Floats
from pmfield.priors.tensor_structure import Penalty

__all__ = ["build_conditional_penalty", "build_group_penalty", "build_joint_penalty"]

_ETA = 3
# Orders of the derivatives by the response and by the covariate. All but the first vanish if the
# two are independent.
_CONDITIONAL_ORDERS = ((3, 0), (1, 1), (2, 1), (3, 1), (1, 2), (2, 2), (1, 3))

type _Factor = tuple[Floats, Floats]


@lru_cache(maxsize=16)
def build_joint_penalty(first: SplineBasis, second: SplineBasis) -> Penalty:
    """Σ_k binom(3, k) ∫ (∂₁^k ∂₂^(3−k) φ)², which leaves the quadratic polynomials free."""
    terms = []
    for k in range(_ETA + 1):
        rows, positions = first.build_differences(k)
        terms.append(
            ((rows * math.comb(_ETA, k) ** 0.5, positions), second.build_differences(_ETA - k))
        )
    polynomials = np.array(
        [
            np.kron(a, b)
            for i, a in enumerate(first.build_polynomials(_ETA))
            for b in second.build_polynomials(_ETA - i)
        ]
    )
    return _assemble_penalty(terms, polynomials[1:], _select_pivots(polynomials))


@lru_cache(maxsize=16)
def build_conditional_penalty(first: SplineBasis, second: SplineBasis) -> Penalty:
    """The first axis is the response. The intercepts replace any function of the second alone."""
    terms = [
        (first.build_differences(a), second.build_differences(b)) for a, b in _CONDITIONAL_ORDERS
    ]
    polynomials = first.build_polynomials(_ETA)
    middle, *others = _select_rows(first)
    pinned = np.append(
        middle * second.size + np.arange(second.size), np.multiply(others, second.size)
    )
    return _assemble_penalty(terms, np.repeat(polynomials[1:], second.size, axis=1), pinned)


@lru_cache(maxsize=16)
def build_group_penalty(basis: SplineBasis, group_count: int) -> Penalty:
    """The second axis holds the shared field and then each group's deviation.

    Term 0 is the shared field's third derivative. Terms 1, 2 and 3 are the first, second and third
    derivatives of the deviations.
    """
    identity, width = np.eye(group_count + 1), group_count + 1
    shared, deviations = (identity[:1], np.full(1, 0.5)), (identity[1:], np.full(group_count, 0.5))
    terms = [(basis.build_differences(_ETA), shared)]
    terms += [(basis.build_differences(order), deviations) for order in range(1, _ETA + 1)]
    middle, *others = _select_rows(basis)
    pinned = np.append(middle * width + np.arange(width), np.multiply(others, width))
    return _assemble_penalty(
        terms, np.kron(basis.build_polynomials(_ETA)[1:], identity[:1]), pinned
    )


def _select_rows(basis: SplineBasis) -> list[int]:
    """One coefficient for each free polynomial, the central one first."""
    return [basis.size // 2] if basis.periodic else [basis.size // 2, 0, basis.size - 1]


def _select_pivots(polynomials: Floats) -> np.ndarray:
    from scipy.linalg import qr

    return qr(polynomials, mode="r", pivoting=True)[1][: len(polynomials)]


def _assemble_penalty(
    terms: list[tuple[_Factor, _Factor]], null_space: np.ndarray, pinned: np.ndarray
) -> Penalty:
    from scipy import sparse

    blocks = [
        sparse.kron(sparse.csr_array(a), sparse.csr_array(b), "csr") for (a, _), (b, _) in terms
    ]
    matrix = sparse.vstack(blocks, format="csr")
    matrix.data[np.isin(matrix.indices, pinned)] = 0
    matrix.eliminate_zeros()
    matrix.sort_indices()
    positions = [
        np.column_stack([np.repeat(a, b.size), np.tile(b, a.size)]) for (_, a), (_, b) in terms
    ]
    indices = np.repeat(np.arange(len(terms)), [len(each) for each in positions])
    return Penalty(matrix, indices, np.vstack(positions), null_space, pinned.astype(np.intp))
