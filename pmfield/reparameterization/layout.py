"""A whitening transform as one flat array, so that one compiled model serves every fit."""

from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats, get_unowned_view, kernel, take_matrix
from pmfield.priors.state import StateLayout, unpack_layout

__all__ = [
    "Knot",
    "WhiteningTransform",
    "interpolate_knots",
    "pack_transform",
    "split_knot",
    "unpack_transform",
]

_HEADER_SIZE = 8


class WhiteningTransform(NamedTuple):
    """What does not depend on ℓ, and the table of knots along log(ℓ/L) that holds what does."""

    eta: float
    log_constant: float
    first_knot: float
    knot_spacing: float
    layout: StateLayout
    coloring: Floats
    """The packed constants of the prior's `Coloring`."""
    base_measure: Floats
    log_jacobian: Floats
    min_phi: Floats
    """The soft lower bound: below it, a cell takes far more mass than the data allow."""
    empty_ranges: Floats
    """The first and one past the last cell of each run of empty cells that has a soft bound."""
    low_rank_basis: Floats
    knots: Floats


class Knot(NamedTuple):
    """The transform at one ℓ. The mean and the fields are states of the prior."""

    mean: Floats
    constant_weights: Floats
    """Weights on φ that measure the constant mode, in standard deviations."""
    bound_fields: Floats
    """For each empty range, the state that raises φ there by one standard deviation."""
    bound_slopes: Floats
    """The slope of each soft bound's map, far below the bound."""
    low_rank_matrix: Floats
    coloring_parameters: Floats


def pack_transform(transform: WhiteningTransform) -> Floats:
    lengths = map(
        len, (transform.coloring, transform.empty_ranges, transform.knots, transform.low_rank_basis)
    )
    return np.concatenate([[*transform[:4], *lengths], *map(np.ravel, transform[5:])])


@kernel
def unpack_transform(packed: Floats) -> WhiteningTransform:
    """Views of the parts, which are valid only while ``packed`` is alive."""
    coloring, knot_count = get_unowned_view(packed, _HEADER_SIZE, int(packed[4])), int(packed[6])
    layout = unpack_layout(coloring)
    cells, offset = take_matrix(packed, _HEADER_SIZE + coloring.size, 3, layout.cell_count)
    ranges, offset = take_matrix(packed, offset, int(packed[5]), 2)
    basis, offset = take_matrix(packed, offset, int(packed[7]), layout.cell_count)
    knots, offset = take_matrix(packed, offset, knot_count, (packed.size - offset) // knot_count)
    scalars = packed[0], packed[1], packed[2], packed[3]
    return WhiteningTransform(
        *scalars, layout, coloring, cells[0], cells[1], cells[2], ranges, basis, knots
    )


@kernel
def split_knot(transform: WhiteningTransform, row: Floats) -> Knot:
    layout, bound_count = transform.layout, transform.empty_ranges.shape[0]
    mean, offset = take_matrix(row, 0, 1, layout.size)
    weights, offset = take_matrix(row, offset, 1, layout.cell_count)
    fields, offset = take_matrix(row, offset, bound_count, layout.size)
    slopes, offset = take_matrix(row, offset, 1, bound_count)
    rank = transform.low_rank_basis.shape[0]
    matrix, offset = take_matrix(row, offset, rank, rank)
    parameters = get_unowned_view(row, offset, row.size - offset)
    return Knot(mean[0], weights[0], fields, slopes[0], matrix, parameters)


@kernel
def interpolate_knots(
    transform: WhiteningTransform, log_scale: float, order: float, row: Floats
) -> Knot:
    """The quadratic B-spline with the knots as coefficients, written to ``row``.

    ``order`` is 1 for its derivative and 0 otherwise: a literal bool would compile it twice.
    Its weights are positive and sum to one, so positive entries stay positive and linear
    relations between entries stay exact. Past the last knot it is constant.
    """
    last, spacing = transform.knots.shape[0] - 1, transform.knot_spacing
    position = (log_scale - transform.first_knot) / spacing
    position = min(position, last + 1.0) if position > -1.0 else -1.0
    i = int(position + 1.5) - 1
    s = position - i
    if order:
        a, c = (s - 0.5) / spacing, (s + 0.5) / spacing
    else:
        a, c = (s - 0.5) ** 2 / 2, (s + 0.5) ** 2 / 2
    left = transform.knots[min(max(i - 1, 0), last)]
    middle = transform.knots[min(max(i, 0), last)]
    right = transform.knots[min(max(i + 1, 0), last)]
    for k in range(row.size):
        row[k] = (1 - order) * middle[k] + a * (left[k] - middle[k]) + c * (right[k] - middle[k])
    return split_knot(transform, row)
