"""Power laws in N, fitted to learning curves."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

__all__ = ["PowerLaw", "fit_power_law"]

_RESAMPLE_COUNT = 1000


@dataclass(frozen=True, repr=False)
class PowerLaw:
    """prefactor · N^exponent, with standard errors. Call it to evaluate it."""

    prefactor: float
    exponent: float
    prefactor_error: float
    exponent_error: float

    def __call__(self, size: ArrayLike) -> Any:
        return self.prefactor * np.asarray(size, dtype=float) ** self.exponent

    def __repr__(self) -> str:
        return (
            f"({self.prefactor:.3g} ± {self.prefactor_error:.2g}) "
            f"N^({self.exponent:.3f} ± {self.exponent_error:.3f})"
        )


def fit_power_law(values: xr.DataArray, average: Literal["mean", "median"] = "mean") -> PowerLaw:
    """Fit a straight line to the log of an average over repeats, against log N.

    A hard target is hard at every size, so the points of a curve are not independent. The errors
    come from resampling whole repeats, and are NaN if there is only one.

    Parameters
    ----------
    values
        A variable over ``size`` and ``repeat``, such as ``curve.kl`` or
        ``curve.kl.sel(size=slice(1000, None))``. With no ``repeat`` it is taken as exact.
    average
        Use the median for ``ell_star``, which can be infinite.
    """
    if not isinstance(values, xr.DataArray) or not {"size"} <= {*values.dims} <= {"size", "repeat"}:
        raise TypeError("values must be one variable over size and repeat, such as curve.kl.")
    if average not in ("mean", "median"):
        raise ValueError(f'average must be "mean" or "median", but is {average!r}.')
    if values.sizes["size"] < 2:
        raise ValueError("values must cover at least two sizes, to give a slope.")
    table = values.transpose("size", ...).to_numpy().reshape(values.sizes["size"], -1)
    repeats, reduce = table.shape[1], getattr(np, average)
    rng = np.random.default_rng(0)  # The same curve always gets the same errors.
    resamples = [
        np.arange(repeats),
        *(rng.integers(repeats, size=repeats) for _ in range(_RESAMPLE_COUNT)),
    ]
    averages = np.array([reduce(table[:, indices], axis=1) for indices in resamples])
    usable = (np.isfinite(averages) & (averages > 0)).all(axis=1)
    if not usable[0]:
        raise ValueError(
            f"The {average} of values must be positive and finite at every size. Use "
            'average="median", or select larger sizes.'
        )
    log_sizes = np.log(values["size"].to_numpy().astype(float))
    slopes, intercepts = np.polyfit(log_sizes, np.log(averages[usable]).T, 1)
    inflation = np.sqrt(repeats / (repeats - 1)) if repeats > 1 else np.nan
    prefactor = float(np.exp(intercepts[0]))
    errors = inflation * prefactor * intercepts.std(), inflation * slopes.std()
    return PowerLaw(prefactor, float(slopes[0]), *map(float, errors))
