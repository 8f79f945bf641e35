"""One column of numbers, from any supported container."""

from collections.abc import Iterable, KeysView, Mapping, Set
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from pmfield.arguments import check_unitless
from pmfield.jit import Floats
from pmfield.threads import map_row_blocks

__all__ = ["decode_arrow", "get_column_name", "read_column"]

_DATES = "dates", "Convert them to elapsed time, as in (t - t.min()) / np.timedelta64(1, 'D')."
_DURATIONS = "durations", "Divide them by a unit, as in t / np.timedelta64(1, 's')."
_STRINGS = "strings", "Parse them first, as in pd.to_numeric(x) or x.astype(float)."
_BOOLEANS = "booleans", "If they stand for 0 and 1, convert them with x.astype(float)."
_COMPLEX = "complex numbers", "Pass x.real, np.abs(x) or np.angle(x)."
_RECORDS = "records of several columns", "Select one column, as in table['name']."
_BY_KIND = {
    "M": _DATES,
    "m": _DURATIONS,
    "U": _STRINGS,
    "S": _STRINGS,
    "T": _STRINGS,
    "b": _BOOLEANS,
    "c": _COMPLEX,
    "V": _RECORDS,
}
# By name, since recognising pandas' own types must not cost an import of pandas.
_BY_TYPE = {
    **dict.fromkeys(["date", "datetime64", "time", "NaTType", "Period"], _DATES),
    **dict.fromkeys(["timedelta", "timedelta64"], _DURATIONS),
    **dict.fromkeys(["str", "bytes"], _STRINGS),
    "bool": _BOOLEANS,
    "complex": _COMPLEX,
}
_MISSING_TYPES = {"NoneType", "NAType", "MaskedConstant"}


def read_column(argument: str, column: Any, *, allow_unit: bool = False) -> Floats:
    """A new float64 row of the numbers in ``column``, with NaN for each missing entry.

    With ``allow_unit``, an array with one unit is read as its magnitudes in that unit.
    """
    unordered = isinstance(column, Mapping | Set) and not isinstance(column, KeysView)
    if unordered and not hasattr(column, "__array__"):
        raise TypeError(
            f"{argument} must be one column of numbers, but is a {type(column).__name__}. "
            "Pass a list or an array; for a Counter, pass its keys, and its values as counts."
        )
    if isinstance(column, Iterable) and not hasattr(column, "__getitem__"):
        column = list(column)
    if not allow_unit or isinstance(column, list | tuple):  # Elements can differ in unit.
        check_unitless(argument, column)
    elif hasattr(type(column), "magnitude"):  # pint warns on implicit conversion.
        column = column.magnitude
    try:
        array = np.asanyarray(decode_arrow(column))
    except ValueError:
        raise ValueError(
            f"{argument} must be one column of numbers, but holds rows of unequal length. "
            "Pass one of them, or join them with np.concatenate."
        ) from None
    if sum(length > 1 for length in array.shape) > 1 or len(_get_column_names(column)) > 1:
        raise ValueError(
            f"{argument} must be one column, but has several columns (shape {array.shape}). Select "
            "one, as in table['name'] or x[:, 0]. For MCMC draws, pass a DataArray with the "
            "dimensions chain and draw."
        )
    if array.dtype.kind in _BY_KIND and array.size:
        raise _build_type_error(argument, *_BY_KIND[array.dtype.kind])
    entries = np.asarray(array).reshape(-1)
    if not hasattr(array, "mask"):
        return _convert_to_floats(argument, entries)
    unmasked = ~np.ma.getmaskarray(array).reshape(-1)
    values = np.full(entries.size, np.nan)
    values[unmasked] = _convert_to_floats(argument, entries[unmasked])
    return values


def decode_arrow(column: Any) -> Any:
    """Decode a dictionary-encoded Arrow column, whose nulls NumPy would read as values."""
    if hasattr(type(column), "num_rows") and column.num_columns == 1:
        column = column.column(0)
    arrow_type = getattr(column, "type", None)
    return column.cast(column.type.value_type) if hasattr(arrow_type, "index_type") else column


def get_column_name(column: Any) -> str | None:
    """The name of a series, or of the only column of a table."""
    name = next(iter(_get_column_names(column)), getattr(column, "name", None))
    return name if isinstance(name, str) and name else None


def _get_column_names(column: Any) -> list[Any]:
    """The names of a table's columns."""
    if len(getattr(column, "shape", ())) != 2:
        return []
    return list(getattr(column, "column_names" if hasattr(column, "num_rows") else "columns", ()))


def _build_type_error(argument: str, received: str, remedy: str) -> TypeError:
    return TypeError(f"{argument} must hold real numbers, but holds {received}. {remedy}")


def _convert_to_floats(argument: str, entries: np.ndarray) -> Floats:
    if entries.dtype != object:
        values = np.empty(entries.size)
        map_row_blocks(partial(np.copyto, casting="unsafe"), values, entries)
        return values
    missing = set()
    for kind in dict.fromkeys(map(type, entries)):
        for parent in kind.__mro__:
            if parent.__name__ in _BY_TYPE:
                raise _build_type_error(argument, *_BY_TYPE[parent.__name__])
        if kind.__name__ in _MISSING_TYPES:
            missing.add(kind)
        elif not issubclass(kind, Real | Decimal):
            remedy = "Pass one column of numbers, such as a list, an array or a series."
            raise _build_type_error(argument, f"objects of type {kind.__name__}", remedy)
    return np.array([np.nan if type(entry) in missing else entry for entry in entries], float)
