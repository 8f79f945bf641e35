"""Distinct values with their numbers of ties."""

from functools import lru_cache

import numpy as np

from pmfield.jit import Floats

__all__ = ["SUBSAMPLE_SIZE", "count_unique", "select_subsample"]

SUBSAMPLE_SIZE = 65_536


def count_unique(values: Floats, multiplicities: Floats | None = None) -> tuple[Floats, Floats]:
    """The distinct values in order, and the total multiplicity of each."""
    if multiplicities is not None:
        distinct, indices = np.unique(values, return_inverse=True)
        return distinct, np.bincount(indices, multiplicities)
    ordered = np.sort(values)
    is_start = np.ones(ordered.size + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_start[1:-1])
    starts = is_start.nonzero()[0]
    return ordered[starts[:-1]], (starts[1:] - starts[:-1]).astype(float)


@lru_cache(maxsize=2)
def select_subsample(row_count: int) -> slice | np.ndarray:
    """The indices of a fixed random subset of at most ``SUBSAMPLE_SIZE`` rows, in order.

    Evenly spaced rows would alias with a cycle in the data, and would miss adjacent duplicates.
    """
    if row_count <= SUBSAMPLE_SIZE:
        return slice(None)
    rng = np.random.default_rng(0)
    return np.sort(rng.choice(row_count, SUBSAMPLE_SIZE, replace=False, shuffle=False))
