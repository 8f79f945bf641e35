"""Checks of the values, weights and counts, with errors that count the invalid entries."""

import math
from typing import Any

import numpy as np

from pmfield.data.reading import read_column
from pmfield.jit import Floats

__all__ = ["check_finite", "check_range", "check_same_index", "check_weights", "read_weights"]

_MAX_RANGE = 1e150  # Its square, a variance, is still a float.
_MAX_TOTAL_COUNT = 1e15  # Below 2**53, so float64 sums of counts are exact.


def read_weights(argument: str, column: Any, values: Floats) -> Floats | None:
    """The ``weights`` or ``counts`` of the values. Those of missing values are not checked."""
    if column is None:
        return None
    weights = read_column(argument, column, allow_unit=True)
    if weights.size != values.size:
        raise ValueError(
            f"{argument} has {weights.size:,} entries, but x has {values.size:,}. "
            "Give one for each value."
        )
    weights[np.isnan(values) & ~(np.isfinite(weights) & (weights >= 0))] = 0
    check_weights(argument, weights)
    if argument == "counts" and (weights != np.floor(weights)).any():
        raise ValueError("counts must be whole numbers. Pass fractional values as weights.")
    return weights


def check_weights(argument: str, weights: Floats) -> None:
    for invalid, cause in [
        (~np.isfinite(weights), "missing or infinite"),
        ((weights < 0) & (argument == "counts"), "negative"),
    ]:
        if invalid.any():
            raise ValueError(
                f"{argument} must be finite, and counts not negative, but {argument} hold "
                f"{_format_value_count(invalid, None, cause)}. Correct them, or set them to 0 to "
                "leave those points out."
            )
    if argument == "counts" and (total := weights.sum()) > _MAX_TOTAL_COUNT:
        raise ValueError(
            f"counts sum to {total:g}, past the limit of {_MAX_TOTAL_COUNT:g}. Pass numbers of "
            "observations, or scale counts down."
        )
    if weights.size and not weights.any():
        raise ValueError(f"{argument} are all zero, which leaves no values. Make some positive.")


def check_same_index(argument: str, column: Any, x: Any) -> None:
    """Refuse labelled ``weights`` or ``counts`` whose index differs from that of ``x``."""
    index, x_index = _get_index(column), _get_index(x)
    if index is not None and x_index is not None and not index.equals(x_index):
        raise ValueError(
            f"{argument} and x have different indexes. Pass {argument}.loc[x.index] to match by "
            f"label, or {argument}.to_numpy() to match by position."
        )


def _get_index(column: Any) -> Any:
    """The index of a pandas or xarray object, or ``None``."""
    if hasattr(type(column), "indexes"):
        return next((column.indexes.get(dim) for dim in column.dims if column.sizes[dim] > 1), None)
    index = getattr(column, "index", None)
    return index if hasattr(index, "equals") else None


def check_finite(values: Floats, counts: Floats | None, extremes: tuple[float, float]) -> None:
    if any(map(math.isinf, extremes)):
        raise ValueError(
            f"x has {_format_value_count(np.isinf(values), counts, 'infinite')}. Correct the data, "
            "or keep only the finite values with x[np.isfinite(x)]."
        )


def check_range(
    values: Floats,
    counts: Floats | None,
    extremes: tuple[float, float],
    bounds: tuple[float, float],
) -> None:
    """The values must lie within the bounds, and differ."""
    (lowest, highest), (lower, upper) = extremes, bounds
    if lowest < lower or highest > upper:
        raise ValueError(
            f"x has {_format_value_count((values < lower) | (values > upper), counts)} outside "
            f"bounds=({lower}, {upper}): the data run from {lowest} to {highest}. Widen bounds, "
            "set an end to None, or remove those points yourself."
        )
    if lowest == highest:
        single = values.size == 1 and (counts is None or counts[0] == 1)
        cause = "x has only one value" if single else "All values of x are equal"
        raise ValueError(f"{cause} ({lowest}). A density needs at least two distinct values.")
    if not 1 / _MAX_RANGE < highest - lowest < _MAX_RANGE:
        raise ValueError(
            f"x runs from {lowest} to {highest}, but its range must lie between {1 / _MAX_RANGE:g} "
            f"and {_MAX_RANGE:g}. Rescale it, or mark any placeholder for missing data as NaN."
        )


def _format_value_count(mask: np.ndarray, counts: Floats | None, kind: str = "") -> str:
    number = int(mask.sum() if counts is None else counts[mask].sum())
    return " ".join(filter(None, [f"{number:,}", kind, "value" if number == 1 else "values"]))
