"""Exact values with their weights, and the merging of rows that repeat one observation."""

from typing import NamedTuple

import numpy as np

from pmfield.data.sample import Sample
from pmfield.data.table import compress_in_place
from pmfield.jit import Floats, kernel

__all__ = ["Points"]


class Points(NamedTuple):
    """Rows of exact values.

    Attributes
    ----------
    counts
        The number of observations in each row, or ``None`` for 1 each.
    sums
        The sum of their weights, or ``None`` for 1 each.
    squares
        The sum of their squared weights, or ``None`` if they are unweighted.
    """

    values: Floats
    counts: Floats | None = None
    sums: Floats | None = None
    squares: Floats | None = None

    @classmethod
    def from_sample(cls, sample: Sample) -> Points:
        sums, weights = sample.multiplicities, sample.weights
        squares = None if sums is None or weights is None else sums * weights
        return cls(sample.values, sample.counts, sums, squares)

    @property
    def total(self) -> float:
        return float(self.values.size if self.sums is None else self.sums.sum())

    @property
    def variance(self) -> float:
        """The variance of ``total``, if the observations are independent."""
        return self.total if self.squares is None else float(self.squares.sum())

    def get_sums(self) -> Floats:
        return np.ones(self.values.size) if self.sums is None else self.sums

    def select_rows(self, is_kept: np.ndarray) -> Points:
        columns = (None if c is None else compress_in_place(is_kept, c.copy()) for c in self[1:])
        return Points(compress_in_place(is_kept, self.values.copy()), *columns)

    def merge_runs(self) -> Points:
        """Treat consecutive equal values as one observation, as when a chain rejects a proposal."""
        starts = np.flatnonzero(np.append(True, self.values[1:] != self.values[:-1]))
        if starts.size == self.values.size:
            return self
        sums = np.add.reduceat(self.get_sums(), starts)
        return Points(self.values[starts], None, sums, sums**2)

    def remove_atoms(self, atoms: Floats, fractions: Floats) -> tuple[Points, Floats]:
        """Remove a fraction of the weight on each of ``atoms``. Also returns the weight removed."""
        points, removed = self, np.empty(atoms.size)
        for i, (atom, fraction) in enumerate(zip(atoms, fractions, strict=True)):
            points, removed[i] = points._remove_atom(atom, fraction)
        return points, removed

    def _remove_atom(self, atom: float, fraction: float) -> tuple[Points, float]:
        if self.sums is None and fraction == 1:
            others = _copy_other_values(self.values, atom, np.empty(self.values.size))
            return Points(others), self.values.size - others.size
        is_other, sums = self.values != atom, self.get_sums()
        removed = fraction * sums.sum(where=~is_other)
        if fraction == 1:
            return self.select_rows(is_other), removed
        factors = np.where(is_other, 1, 1 - fraction)
        squares = None if self.squares is None else self.squares * factors
        return self._replace(sums=sums * factors, squares=squares), removed


@kernel
def _copy_other_values(values: Floats, atom: float, out: Floats) -> Floats:
    """``values[values != atom]`` in the memory of ``out``, in one pass without branches."""
    size = np.uint64(0)
    for i in range(values.size):
        out[size] = value = values[i]
        size += np.uint64(value != atom)
    return out[:size]
