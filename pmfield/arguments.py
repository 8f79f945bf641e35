"""Checks of arguments, with errors that name the argument and the remedy."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

__all__ = [
    "check_array_size",
    "check_count",
    "check_interval",
    "check_polynomial_sd",
    "check_positive",
    "check_probability",
    "check_seed",
    "check_unitless",
]

_MAX_ARRAY_SIZE = 100_000_000
_POLYNOMIAL_SD_RANGE = (1e-100, 1e100)  # Keeps the variance and the precision finite.


def check_count(name: str, value: Any, minimum: int, maximum: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, but is {value!r}.")
    count = int(value)
    if count < minimum:
        raise ValueError(f"{name} is {count}; raise it to at least {minimum}.")
    if count > maximum:
        raise ValueError(f"{name} is {count:,}, past the limit of {maximum:,}; reduce it.")
    return count


def check_positive(name: str, value: Any, *, infinite: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, but is {value!r}.")
    number = float(value)
    if not number > 0 or (math.isinf(number) and not infinite):
        kind = "positive" if infinite else "positive and finite"
        raise ValueError(f"{name} must be {kind}, but is {value!r}.")
    return number


def check_polynomial_sd(value: Any) -> float:
    """Return ``polynomial_sd`` as a float. The valid range is 1e-100 to 1e100."""
    sd, (lower, upper) = check_positive("polynomial_sd", value), _POLYNOMIAL_SD_RANGE
    if not lower <= sd <= upper:
        raise ValueError(
            f"polynomial_sd must be between {lower:g} and {upper:g}, but is {value!r}."
        )
    return sd


def check_probability(name: str, value: Any) -> float:
    if check_positive(name, value) >= 1:
        raise ValueError(f"{name} must lie between 0 and 1, such as 0.9, but is {value!r}.")
    return float(value)


def check_interval(name: str, value: Any, *, open_ends: bool = False) -> tuple[float, float]:
    """Read ``(lower, upper)``. With ``open_ends``, ``None`` stands for an infinite end."""
    check_unitless(name, value)
    try:
        lower, upper = value
        lower = -math.inf if lower is None else float(lower)
        upper = math.inf if upper is None else float(upper)
    except TypeError, ValueError:
        raise TypeError(f"{name} must be a pair (lower, upper), but is {value!r}.") from None
    if not lower < upper:
        raise ValueError(f"{name} must be (lower, upper) with lower < upper, but is {value!r}.")
    if not open_ends and math.isinf(upper - lower):
        raise ValueError(f"{name} must have two finite ends here, but is {value!r}.")
    return lower, upper


def check_array_size(name: str, size: int, remedy: str) -> None:
    """Refuse a float64 array of more than 100 million elements before it is allocated."""
    if size > _MAX_ARRAY_SIZE:
        raise ValueError(
            f"{name} is {size:,} values ({8e-9 * size:.1f} GB), past the limit of "
            f"{_MAX_ARRAY_SIZE:,}. {remedy}"
        )


def check_unitless(name: str, value: Any) -> None:
    """Refuse an astropy or pint quantity, whose unit NumPy would discard without conversion."""
    if (unit := _find_unit(value)) is not None:
        raise TypeError(
            f"{name} has the unit '{unit}', but must be plain numbers. Convert it to the unit of "
            "the data with .to_value(unit) in astropy or .m_as(unit) in pint."
        )


def _find_unit(value: Any) -> Any:
    if isinstance(value, list | tuple):
        if all(issubclass(kind, Real) for kind in set(map(type, value))):
            return None
        return next((unit for unit in map(_find_unit, value) if unit is not None), None)
    # Attributes are looked up on the type: pandas and xarray expose labels on the instance.
    if hasattr(type(value), "variable"):  # An xarray DataArray can wrap a quantity.
        value = value.data
    for owner in (value, getattr(value, "dtype", None)):
        for attribute in ("unit", "units"):
            unit = getattr(owner, attribute) if hasattr(type(owner), attribute) else None
            if not isinstance(unit, str | None):  # A string is a datetime resolution.
                return unit
    return None


def check_seed(value: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(value)
    except TypeError, ValueError:
        raise TypeError(
            "random_seed must be None, an integer of at least 0 or a NumPy Generator, "
            f"but is {value!r}."
        ) from None
