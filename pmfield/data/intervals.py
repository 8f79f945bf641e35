"""Read and check censoring intervals and truncation windows."""

from typing import Any

import numpy as np

from pmfield.data.checks import check_same_index
from pmfield.data.reading import read_column
from pmfield.jit import Floats

__all__ = ["check_intervals", "check_row_order", "read_interval_ends", "read_truncation"]


def read_interval_ends(x: Any, upper: Any) -> tuple[Floats, Floats | None]:
    """The lower and upper ends, both NaN in a missing row. ``None`` stands for exact values."""
    if type(x).__name__ == "CensoredData":  # By name, so that a fit does not import scipy.stats.
        exact, left, right, intervals = x._uncensored, x._left, x._right, x._interval
        x = np.concatenate([exact, np.full(left.size, -np.inf), right, intervals[:, 0]])
        upper = np.concatenate([exact, left, np.full(right.size, np.inf), intervals[:, 1]])
    if upper is None:
        return read_column("x", x, allow_unit=True), None
    lower, upper = read_column("lower", x), read_column("upper", upper)
    if lower.size != upper.size:
        raise ValueError(
            f"lower has {lower.size:,} entries, but upper has {upper.size:,}. Give both ends of "
            "each interval."
        )
    if count := np.count_nonzero(np.isnan(lower) != np.isnan(upper)):
        raise ValueError(
            f"{count:,} intervals have one end missing. Use -np.inf or np.inf for a censored end, "
            "or NaN at both ends for a missing value."
        )
    if count := np.count_nonzero(lower > upper):
        raise ValueError(f"{count:,} intervals are reversed, with lower > upper. Swap their ends.")
    return lower, upper


def check_row_order(argument: str, column: Any, x: Any) -> None:
    """Refuse a column that cannot be aligned with the points of x."""
    if type(x).__name__ == "CensoredData" and np.size(column) > 1:
        raise ValueError(
            f"{argument} has one value for each point, but CensoredData does not keep the order "
            f"of its points. Use fit_intervals(lower, upper, {argument}=...)."
        )


def read_truncation(truncation: Any, x: Any, row_count: int) -> dict[str, Floats | None]:
    """The ends of each row's window, under the names of `Sample`'s fields."""
    if truncation is None:
        return {"truncation_lower": None, "truncation_upper": None}
    if not isinstance(truncation, tuple | list) or len(truncation) != 2:
        raise TypeError(
            "truncation must be a pair (lower, upper), each a number, None or one value for each "
            f"point, but has type {type(truncation).__name__}."
        )
    for end in truncation:
        check_row_order("truncation", end, x)
    ends = []
    for end, default in zip(truncation, (-np.inf, np.inf), strict=True):
        check_same_index("truncation", end, x)
        column = read_column("truncation", default if end is None else end)
        if column.size not in (1, row_count):
            raise ValueError(
                f"truncation has {column.size:,} entries, but there are {row_count:,} points. "
                "Give one number, or one for each point."
            )
        ends.append(np.resize(column, row_count))
    return {"truncation_lower": ends[0], "truncation_upper": ends[1]}


def check_intervals(
    columns: dict[str, Any], bounds: tuple[float, float]
) -> tuple[dict[str, Any], tuple[float, float]]:
    """Clip the intervals to their windows. Also returns the extremes of the finite ends."""
    lower = columns["values"]
    upper = lower.copy() if columns["upper"] is None else columns["upper"]
    if count := np.count_nonzero(np.isinf(lower) & (lower == upper)):
        raise ValueError(f"x has {count:,} infinite values. Correct them, or give a finite end.")
    if (start := columns["truncation_lower"]) is not None:
        stop = columns["truncation_upper"]
        if count := np.count_nonzero(~(start < stop)):
            raise ValueError(
                f"truncation must have lower < upper, but {count:,} windows are reversed, empty "
                "or missing."
            )
        if count := np.count_nonzero(_is_outside(lower, upper, start, stop)):
            raise ValueError(
                f"{count:,} points lie outside their own truncation window, so they could not "
                "have been observed. Correct truncation."
            )
        lower, upper = np.maximum(lower, start), np.minimum(upper, stop)
    if count := np.count_nonzero(_is_outside(lower, upper, *bounds)):
        raise ValueError(f"{count:,} values lie outside bounds={bounds}. Widen bounds.")
    ends = np.concatenate([lower, upper]).clip(*bounds)
    ends = ends[np.isfinite(np.concatenate([lower, upper]))]
    is_exact = bool((lower == upper).all())
    if not is_exact and (not ends.size or ends.min() == ends.max() or lower.max() <= upper.min()):
        raise ValueError(
            "The data do not identify a density: every interval contains or touches one value, so "
            "a point mass there fits them all, as when all values are censored on one side."
        )
    columns = columns | {"values": lower, "upper": None if is_exact else upper}
    return columns, (float(ends.min()), float(ends.max()))


def _is_outside(lower: Floats, upper: Floats, start: Any, stop: Any) -> np.ndarray:
    """An exact value may lie on an end of the window, but an interval must overlap it."""
    return np.where(
        lower == upper, (lower < start) | (lower > stop), (upper <= start) | (lower >= stop)
    )
