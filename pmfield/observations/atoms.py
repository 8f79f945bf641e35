"""Point masses: values whose ties are outliers among the ties of all values."""

import math

import numpy as np

from pmfield.data.rounding import Lattice
from pmfield.jit import Floats
from pmfield.observations.heaping import Heaping

__all__ = ["compute_atom_fractions", "find_atoms"]

_MIN_TIES = 5
_MIN_RATIO = 3.0  # To the ties that a smooth density would put on the value.
_MAX_ATOMS = 10
_REFERENCE_COUNT = 30  # The next largest excesses, which set the scale of the outlier test.
_FALSE_ALARM = 0.001  # For each possible number of point masses.
_MIN_CUBIC_COUNT = 300  # In smaller counts, sampling noise hides the bias of a line.


def find_atoms(ties: Floats, point_count: float) -> np.ndarray:
    """Which distinct values hold a point mass. ``ties`` may be a subsample of ``point_count``."""
    # Fewer ties than this are within the sampling noise of a cell's count.
    min_ties = max(_MIN_TIES, 0.2 * ties.sum() / math.sqrt(point_count))
    if ties.max(initial=0) < min_ties:
        return np.zeros(ties.size, dtype=bool)
    expected = _predict_ties(ties)
    is_candidate = (ties >= min_ties) & (ties > _MIN_RATIO * expected + 3 * np.sqrt(expected))
    # Heaps and repeats have a heavy-tailed excess, so model it as Pareto. The log-spacings of its
    # order statistics, times their ranks, are then exponential.
    order = np.argsort(expected - ties, kind="stable")[: _MAX_ATOMS + _REFERENCE_COUNT]
    log_excess = np.log(np.append(np.maximum(ties - expected, 1)[order], 1))
    spacings = -np.diff(log_excess) * np.arange(1, order.size + 1)
    is_atom = np.zeros(ties.size, dtype=bool)
    for rank in range(min(_MAX_ATOMS, order.size)):
        scale = (spacings[rank + 1 : -1].sum() + 1) / (order.size - rank + 1)
        critical = -math.log(_FALSE_ALARM) * scale
        if spacings[rank] > critical and is_candidate[order[: rank + 1]].all():
            is_atom[order[: rank + 1]] = True
    # As repeated rows, a value that outweighs all others would halve the effective size.
    squares = np.maximum(ties - expected, 1) ** 2
    is_atom |= is_candidate & (2 * squares > squares.sum())
    # A floor or a ceiling is common, so an extreme value needs less evidence.
    is_large = (ties - expected)[[0, -1]] > _MIN_RATIO * np.exp(np.median(log_excess[:_MAX_ATOMS]))
    is_atom[[0, -1]] |= is_candidate[[0, -1]] & is_large
    return is_atom


def compute_atom_fractions(
    distinct: Floats, ties: Floats, atoms: Floats, lattice: Lattice | None, heaping: Heaping | None
) -> Floats:
    """Rounding also puts points on an atom's value. Removing those too would leave a hole."""
    if lattice is None:
        return np.ones(atoms.size)
    is_rest = ~np.isin(distinct, atoms)
    sites, centers = lattice.find_nearest_site(distinct[is_rest]), lattice.find_nearest_site(atoms)
    neighbors = centers + np.array([[-1], [1], [-2], [2]])
    counts = np.array([[ties[is_rest] @ (sites == site) for site in row] for row in neighbors])
    rounded, far = np.sqrt(counts[0::2] * counts[1::2])
    if not heaping:  # Interpolate the log of the counts by a cubic.
        is_large = counts.min(axis=0) >= _MIN_CUBIC_COUNT
        rounded[is_large] *= np.cbrt(rounded[is_large] / far[is_large])
    rounded *= ~np.isin(centers, sites)
    if heaping and heaping.resolution:
        rounded *= heaping.compute_widths(atoms) / heaping.compute_widths(atoms + lattice.step)
    return 1 - np.minimum(rounded / np.interp(atoms, distinct, ties), 1)


def _predict_ties(ties: Floats) -> Floats:
    """The ties on each value, from those on its neighbors."""
    padded = np.pad(ties, 3, constant_values=1)
    left, right, far_left, far_right = padded[2:-4], padded[4:-2], padded[1:-5], padded[5:-1]
    # A steep but steady rise, as to a mode at zero or to a narrow peak, is a density.
    growth = (np.array([left, right]) - 2 * np.sqrt([left, right])) / [far_left, far_right]
    growth[0, 0], growth[1, -1] = np.inf, np.inf
    return np.maximum(left, right) * np.maximum(growth.min(axis=0), 1)
