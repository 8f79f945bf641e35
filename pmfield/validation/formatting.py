"""The number format and the method labels of a report."""

import math
from collections.abc import Iterable

__all__ = ["METHOD_LABELS", "format_estimate", "format_number", "select_method_labels"]

METHOD_LABELS = {
    "van_vleck": "Van Vleck",
    "van_vleck_completed": "Van Vleck, completed",
    "laplace": "Laplace",
    "two_loop": "two loops",
    "fit": "corrected fit",
    "nuts": "NUTS",
}
"""The built-in columns of a report's tables, in display order."""

_FIXED_EXPONENTS = range(-4, 6)
_OTHER_COLUMNS = ("log_evidence", "two_loop_error")


def select_method_labels(columns: Iterable[str]) -> dict[str, str]:
    """The label of each method among ``columns``. A user's methods follow the analytic ones."""
    names = [name for name in columns if not name.endswith("_mcse") and name not in _OTHER_COLUMNS]
    ordered = [name for name in METHOD_LABELS if name in names]
    ordered += [name for name in names if name not in METHOD_LABELS]
    ordered.sort(key=lambda name: name in ("fit", "nuts"))
    return {name: METHOD_LABELS.get(name, name) for name in ordered}


def format_number(value: float) -> str:
    """Three significant digits, with an exponent only outside 0.0001 to 1,000,000."""
    if not math.isfinite(value) or value == 0:
        return "" if math.isnan(value) else f"{value + 0.0:g}".replace("inf", "∞")
    exponent = _compute_exponent(value)
    return _format_rounded(value, 2 - exponent) if exponent in _FIXED_EXPONENTS else f"{value:.2e}"


def format_estimate(value: float, error: float | None) -> str:
    """A value and any Monte Carlo error, rounded up, to three digits of the larger."""
    if error is None or not 1e-12 * abs(value) < error < math.inf:
        return format_number(value)
    if (exponent := _compute_exponent(max(abs(value), error))) not in _FIXED_EXPONENTS:
        return f"{format_number(value)} ± {format_number(error)}"
    unit = 10.0 ** (exponent - 2)
    rounded_error = _format_rounded(math.ceil(error / unit) * unit, 2 - exponent)
    return f"{_format_rounded(value, 2 - exponent)} ± {rounded_error}"


def _compute_exponent(value: float) -> int:
    """The decimal exponent after rounding to three significant digits."""
    return int(f"{value:.2e}".partition("e")[2])


def _format_rounded(value: float, decimals: int) -> str:
    return f"{round(float(value), decimals) + 0.0:,.{max(decimals, 0)}f}"
