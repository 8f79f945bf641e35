"""Moving cell edges to where they split no rounded value's interval."""

import numpy as np

from pmfield.data.rounding import Lattice
from pmfield.jit import Floats

__all__ = ["snap_to_lattice"]

_TOLERANCE = 0.05  # In steps: a rounding boundary this close to a bound equals it.


def snap_to_lattice(
    edges: Floats, lattice: Lattice, occupied: tuple[float, float], movable: np.ndarray, exact: bool
) -> Floats:
    """Put the inner edges, and the ends that are ``movable``, halfway between sites.

    A fixed end may clip a step. What is left of that step is a cell of its own only if it lies
    within the ``occupied`` range. Edges that meet are merged or, if ``exact``, separated.
    """
    first, last = lattice.find_nearest_boundary(edges[[0, -1]])
    lower, upper = (edges[[0, -1]] - lattice.origin) / lattice.step - 0.5
    lowest, highest = lattice.find_nearest_site(np.array(occupied))
    if not movable[0]:
        first = np.clip(lowest - 1, np.floor(lower + _TOLERANCE), np.ceil(lower - _TOLERANCE))
    if not movable[1]:
        last = np.clip(highest, np.floor(upper + _TOLERANCE), np.ceil(upper - _TOLERANCE))
    if last - first < 2:
        raise ValueError(
            f"The data lie in steps of {lattice.step:g}, which leaves fewer than two cells. "
            "Pass a smaller resolution, or wider bounds."
        )
    indices = lattice.find_nearest_boundary(edges[1:-1])
    if exact:
        indices = _separate_indices(indices, first + 1, last - 1)
    inner = lattice.get_boundary(np.unique(indices.clip(first + 1, last - 1)))
    ends = np.where(movable, lattice.get_boundary(np.array([first, last])), edges[[0, -1]])
    return np.concatenate([ends[:1], inner, ends[1:]])


def _separate_indices(indices: Floats, minimum: float, maximum: float) -> Floats:
    """Distinct whole numbers near ``indices``, between two limits."""
    if indices.size > maximum - minimum:
        return np.arange(minimum, maximum + 1)
    # Nondecreasing offsets give distinct indices. Both directions are averaged for symmetry.
    rank = np.arange(indices.size)
    offsets = indices - rank
    upward, downward = np.maximum.accumulate(offsets), np.minimum.accumulate(offsets[::-1])[::-1]
    return ((upward + downward) // 2).clip(minimum, maximum - rank[-1]) + rank
