"""Read the arguments that have one entry for each point, as the rows of a `Sample`."""

import math
from typing import Any

import numpy as np

from pmfield.angles import wrap_angles
from pmfield.data.checks import check_finite, check_range, check_same_index, read_weights
from pmfield.data.intervals import (
    check_intervals,
    check_row_order,
    read_interval_ends,
    read_truncation,
)
from pmfield.data.noise import Noise, read_noise
from pmfield.data.reading import get_column_name
from pmfield.data.sample import Sample
from pmfield.jit import Floats, kernel
from pmfield.threads import map_row_blocks

__all__ = ["compress_in_place", "find_extremes", "flatten_chains", "read_sample"]

_BLOCK_SIZE = 2**16  # Values that fit the cache.
_MIN_WEIGHT_SIGNIFICANCE = 3.0  # Standard errors by which signed weights must sum above zero.


def read_sample(
    x: Any,
    upper: Any = None,
    *,
    bounds: tuple[float, float] = (-math.inf, math.inf),
    periodic: bool = False,
    weights: Any = None,
    counts: Any = None,
    truncation: Any = None,
    noise: Any = None,
) -> Sample:
    """Check the data. The arguments are those of `fit`; with ``upper``, x holds the lower ends."""
    name, chain_count = get_column_name(x), 0
    if {"chain", "draw"} <= set(getattr(x, "dims", ())):
        chain_count = x.sizes["chain"]
        x, weights, noise = (flatten_chains(column) for column in (x, weights, noise))
    for argument, column in {
        "upper": upper,
        "weights": weights,
        "counts": counts,
        "noise": noise,
    }.items():
        check_same_index(argument, column, x)
        check_row_order(argument, column, x)
    values, upper = read_interval_ends(x, upper)
    errors = None if noise is None else read_noise(noise, values.size)
    if (upper is not None or truncation is not None) and (periodic or errors):
        raise ValueError(
            f"{'periodic=True' if periodic else 'noise'} cannot be combined with censored or "
            "truncated data. Pass only one of them."
        )
    columns = {
        "values": values,
        "upper": upper,
        "weights": read_weights("weights", weights, values),
        "counts": read_weights("counts", counts, values),
        "noise": errors.scale if errors and errors.scale.size == values.size else None,
        **read_truncation(truncation, x, values.size),
    }
    columns, extremes, missing = _drop_missing_rows(columns)
    values, counts, scales = columns["values"], columns["counts"], columns.pop("noise")
    errors = _check_noise(
        errors if errors is None or scales is None else errors._replace(scale=scales)
    )
    columns["weights"] = _normalize_weights(columns["weights"], counts)
    if columns["upper"] is not None or truncation is not None:
        columns, extremes = check_intervals(columns, bounds)
    if columns["upper"] is None:
        check_finite(values, counts, extremes)
        if periodic and not bounds[0] <= extremes[0] <= extremes[1] < bounds[1]:
            extremes = find_extremes(_wrap_in_place(values, *bounds))
        # Noise can carry a value past a bound.
        check_range(values, counts, extremes, (-math.inf, math.inf) if errors else bounds)
    return Sample(
        **columns,
        lowest=extremes[0],
        highest=extremes[1],
        noise=errors,
        name=name,
        missing=missing,
        chain_count=chain_count,
    )


def find_extremes(values: Floats) -> tuple[float, float]:
    """The least and the greatest value, or NaN if any is missing or there is none."""
    if not values.size:
        return math.nan, math.nan
    ends = np.concatenate(map_row_blocks(_find_block_extremes, values))
    return float(ends.min()), float(ends.max())


def _find_block_extremes(values: Floats) -> Floats:
    """The extremes of blocks that fit the cache, so that memory is read once."""
    blocks = (values[start : start + _BLOCK_SIZE] for start in range(0, values.size, _BLOCK_SIZE))
    return np.array([(block.min(), block.max()) for block in blocks])


@kernel
def compress_in_place(is_kept: np.ndarray, array: Floats) -> Floats:
    """``array[is_kept]``, in the memory of ``array``."""
    size = np.uint64(0)
    for i in range(array.size):
        array[size] = array[i]
        size += np.uint64(is_kept[i])
    return array[:size]


def flatten_chains(column: Any) -> Any:
    """An array over ``chain`` and ``draw`` as one column, with the chains end to end."""
    if not {"chain", "draw"} <= set(getattr(column, "dims", ())):
        return column
    if column.size != column.sizes["chain"] * column.sizes["draw"]:
        raise ValueError(
            f"x must be one scalar variable, but has dimensions {column.dims}. Select one element "
            "with .sel or .isel."
        )
    return column.transpose("chain", "draw", ...).to_numpy().ravel()


def _drop_missing_rows(columns: dict[str, Any]) -> tuple[dict[str, Any], tuple[float, float], int]:
    """Drop rows that are missing or have zero weight. Also returns the number missing."""
    values, counts = columns["values"], columns["counts"]
    factors = [columns[key] for key in ("weights", "counts") if columns[key] is not None]
    if not (math.isnan((extremes := find_extremes(values))[0]) or factors):
        return columns, extremes, 0
    is_kept = np.isnan(values)
    missing = int(np.count_nonzero(is_kept) if counts is None else counts[is_kept].sum())
    np.logical_not(is_kept, out=is_kept)
    for factor in factors:
        is_kept &= factor != 0
    if not is_kept.any():
        cause = "all its entries are missing or count for zero" if is_kept.size else "it is empty"
        raise ValueError(f"x has no values: {cause}. A density needs at least two distinct values.")
    if not is_kept.all():
        columns = {
            key: None if column is None else compress_in_place(is_kept, column)
            for key, column in columns.items()
        }
    return columns, find_extremes(columns["values"]), missing


def _normalize_weights(weights: Floats | None, counts: Floats | None) -> Floats | None:
    if weights is None:
        return None
    weights /= abs(weights).max()
    if (least := weights.min()) < 0:
        weighted = weights if counts is None else weights * counts
        if (score := weighted.sum() / math.sqrt(weighted @ weights)) < _MIN_WEIGHT_SIGNIFICANCE:
            raise ValueError(
                f"weights are partly negative, and their sum is only {score:.2g} standard errors "
                f"above zero. A density needs at least {_MIN_WEIGHT_SIGNIFICANCE:g}."
            )
    return None if least == 1 else weights


def _check_noise(noise: Noise | None) -> Noise | None:
    if noise is not None and (missing := np.count_nonzero(np.isnan(noise.scale))):
        raise ValueError(f"noise is missing for {missing:,} values of x. Give each one its error.")
    return noise if noise is not None and noise.scale.any() else None


def _wrap_in_place(values: Floats, lower: float, upper: float) -> Floats:
    """A block at a time, to avoid a second copy."""
    for start in range(0, values.size, _BLOCK_SIZE):
        block = values[start : start + _BLOCK_SIZE]
        block[:] = wrap_angles(block, lower, upper)
    return values
