import copy
import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

from pmfield.data.reading import get_column_name, read_column

NUMBERS = [3, 1, 4, 1, 5]
WITH_MISSING = [3, None, 4, 1, 5]
DAYS = pd.date_range("2020-01-01", periods=3)


def make_read_only(values):
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "column",
    [
        NUMBERS,
        tuple(NUMBERS),
        [Decimal(n) for n in NUMBERS],
        dict(enumerate(NUMBERS)).values(),
        *(np.array(NUMBERS, dtype) for dtype in ["i1", "u8", "f2", "f4", ">f8", object]),
        make_read_only(NUMBERS),
        np.array(NUMBERS)[:, None],
        np.repeat(NUMBERS, 2)[::2],
        *(pd.Series(NUMBERS, dtype=dtype) for dtype in ["Int64", "int32[pyarrow]", "category"]),
        pd.Index(NUMBERS),
        pd.DataFrame({"a": NUMBERS}),
        pl.Series(NUMBERS),
        pl.DataFrame({"a": NUMBERS}),
        pa.chunked_array([NUMBERS[:2], NUMBERS[2:]]),
        pa.table({"a": NUMBERS}),
        xr.DataArray(NUMBERS),
    ],
    ids=lambda column: type(column).__name__,
)
def test_read_column_converts_containers_to_float64(column):
    values = read_column("x", column)
    assert type(values) is np.ndarray
    np.testing.assert_array_equal(values, np.array(NUMBERS, float), strict=True)
    assert values.flags.writeable


def test_read_column_accepts_ranges_and_generators():
    for column in [range(4), (k for k in range(4))]:
        np.testing.assert_array_equal(read_column("x", column), [0, 1, 2, 3])


@pytest.mark.parametrize("make", [np.array, pd.Series, xr.DataArray, np.ma.masked_invalid])
def test_read_column_returns_copy(make):
    column = make(np.array([1.0, np.nan, 2.0]))
    before = copy.deepcopy(column)
    read_column("x", column)[:] = 0
    np.testing.assert_array_equal(np.asarray(column), np.asarray(before))


@pytest.mark.parametrize(
    "column",
    [
        WITH_MISSING,
        [3, pd.NA, 4, 1, 5],
        np.ma.array([3, 99, 4, 1, 5], mask=[0, 1, 0, 0, 0]),
        np.ma.array([3, "gap", 4, 1, 5], mask=[0, 1, 0, 0, 0], dtype=object),
        *(
            pd.Series(WITH_MISSING, dtype=dtype)
            for dtype in ["Int64", "Float32", "double[pyarrow]"]
        ),
        pd.DataFrame({"a": WITH_MISSING}, dtype="Int64"),
        pl.Series(WITH_MISSING),
        pa.array(WITH_MISSING),
    ],
    ids=lambda column: type(column).__name__,
)
def test_read_column_converts_missing_entries_to_nan(column):
    np.testing.assert_array_equal(read_column("x", column), [3, np.nan, 4, 1, 5])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (DAYS.to_numpy(), "dates.*elapsed"),
        (pd.Series(DAYS.tz_localize("UTC")), "dates"),
        (pd.Series(DAYS.to_period("D")), "dates"),
        (pl.Series([datetime.date(2020, 1, 1), None]), "dates"),
        ([datetime.datetime(2020, 1, 1)], "dates"),
        (DAYS - DAYS[0], "durations.*Divide"),
        (["1.5", "2"], "strings.*to_numeric"),
        ([1.5, None, "2"], "strings"),
        (pd.Series(["a", "b"], dtype="category"), "strings"),
        ("column", "strings"),
        ([True, False], "booleans.*astype"),
        (pd.Series([True, None], dtype="boolean"), "booleans"),
        ([1j, 2], "complex.*real"),
        ([1j, None], "complex"),
        (np.ones((5, 2)), r"several columns.*\(5, 2\).*Select"),
        (pd.DataFrame({"a": [1], "b": [2]}), "several columns"),
        (np.zeros(3, "f8,f8"), "several columns"),
        ([[1, 2], [3]], "unequal length"),
        ({1: 5, 2: 7}, "dict.*counts"),
        ([object()], "objects of type object"),
    ],
)
def test_read_column_names_remedy_for_unsupported_types(column, message):
    with pytest.raises((TypeError, ValueError), match=f"^x must.*{message}"):
        read_column("x", column)


def test_get_column_name_reads_container_labels():
    named = [
        pd.Series(NUMBERS, name="a"),
        pd.DataFrame({"a": NUMBERS}),
        pl.Series("a", NUMBERS),
        pl.DataFrame({"a": NUMBERS}),
        pa.table({"a": NUMBERS}),
        xr.DataArray(NUMBERS, name="a"),
    ]
    assert [get_column_name(column) for column in named] == ["a"] * len(named)
    unnamed = [NUMBERS, pl.Series(NUMBERS), pd.DataFrame(NUMBERS), pd.Series({"columns": 1.0})]
    assert [get_column_name(column) for column in unnamed] == [None] * len(unnamed)
