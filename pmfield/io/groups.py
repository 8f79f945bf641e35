"""Dictionaries and tables as netCDF groups."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

__all__ = ["Groups", "decode_fields", "decode_table", "encode_fields", "encode_table"]

type Groups = dict[str, xr.Dataset]


def encode_fields(fields: dict[str, Any]) -> xr.Dataset:
    """Store arrays as variables, each on its own dimensions, and the rest as JSON."""
    arrays = {key: value for key, value in fields.items() if isinstance(value, np.ndarray)}
    others = {key: value for key, value in fields.items() if key not in arrays}
    variables = {
        key: ([f"{key}_{axis}" for axis in range(value.ndim)], value)
        for key, value in arrays.items()
    }
    return xr.Dataset(variables, attrs={"json": json.dumps(others, default=np.generic.item)})


def decode_fields(group: xr.Dataset) -> dict[str, Any]:
    arrays = {str(key): array.values for key, array in group.data_vars.items()}
    return json.loads(group.attrs["json"]) | arrays


def encode_table(table: pd.DataFrame) -> xr.Dataset:
    """Store each column as a variable, with the index as its coordinate."""
    dimension = table.index.name or "row"
    columns = {name: (dimension, np.array(column.tolist())) for name, column in table.items()}
    return xr.Dataset(columns, {dimension: np.array(table.index.tolist())})


def decode_table(group: xr.Dataset) -> pd.DataFrame:
    [dimension] = group.dims
    name = None if dimension == "row" else dimension
    index = pd.Index(group[dimension].values.tolist(), name=name)
    return pd.DataFrame({key: array.values.tolist() for key, array in group.items()}, index)
