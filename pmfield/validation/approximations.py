"""Check a user's approximations to the Occam factor, and attribute their errors to them."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from pmfield.saddle.terms import Approximation, Saddle
from pmfield.validation.formatting import METHOD_LABELS

__all__ = ["check_approximations"]

# The columns and indices of a report's tables, and the labels of its methods and verdicts.
_RESERVED_NAMES = {
    *METHOD_LABELS,
    *METHOD_LABELS.values(),
    *("log_evidence", "two_loop_error", "ell", "row", "saddle_ok", "fit_ok", "sampler_ok"),
    "model_ok",
}


def check_approximations(approximations: object) -> dict[str, Approximation]:
    """Wrap each function, so that it returns a finite float or raises an error with its name."""
    if approximations is None:
        return {}
    if not isinstance(approximations, Mapping):
        raise TypeError(
            'approximations must map names to functions, as in {"mine": function}, but has type '
            f"{type(approximations).__name__}."
        )
    for name, function in approximations.items():
        if not isinstance(name, str):
            raise TypeError(f"Each key of approximations must be a string, but one is {name!r}.")
        if name in _RESERVED_NAMES or name.endswith("_mcse"):
            raise ValueError(f"The report reserves the name {name!r}. Rename that approximation.")
        if not name.strip(" .") or not name.isprintable() or "/" in name:
            raise ValueError(
                f"approximations has the name {name!r}, which a saved report cannot store. "
                'Use printable text without "/".'
            )
        if not callable(function):
            raise TypeError(
                f"approximations[{name!r}] must be a function of a Saddle, but has type "
                f"{type(function).__name__}."
            )
    return {name: partial(_call_checked, name, each) for name, each in approximations.items()}


def _call_checked(name: str, function: Approximation, saddle: Saddle) -> float:
    subject, location = f"approximations[{name!r}]", f"at ell={saddle.ell:.3g}"
    try:
        result = function(saddle)
    except Exception as error:
        raise ValueError(f"{subject} raised {type(error).__name__} {location}: {error}") from error
    is_scalar = hasattr(result, "__float__") and np.ndim(result) == 0
    if not is_scalar or np.asarray(result).dtype.kind not in "iufO":
        raise TypeError(
            f"{subject} must return one real number, the Occam factor in nats, but returned a "
            f"value of type {type(result).__name__} {location}."
        )
    if not math.isfinite(value := float(result)):
        raise ValueError(f"{subject} must return a finite number, but returned {value} {location}.")
    return value
