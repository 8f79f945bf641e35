"""The thresholds of ``saddle_ok``, ``fit_ok`` and a user's approximations."""

import numpy as np
import pandas as pd

from pmfield.estimate import Estimate
from pmfield.mcmc.draws import MAX_R_HAT, MIN_ESS, Diagnostics
from pmfield.validation.densities import Discrepancy

__all__ = [
    "APPROXIMATION_LIMITS",
    "LIMITS",
    "MCSE_TOLERANCE",
    "check_average",
    "evaluate_checks",
    "select_worst",
]

MCSE_TOLERANCE = 3
"""A discrepancy fails if it exceeds its limit by more than this many Monte Carlo errors."""

_COLUMNS = ["verdict", "check", "value", "mcse", "limit", "passed"]

LIMITS = {
    "saddle_ok": {
        "occam gap": 1.0,
        "ell posterior gap": 0.1,
        "density gap": 0.25,
        "band gap": 0.25,
        "entropy gap": 0.5,
        "entropy sd gap": 0.5,
    },
    "fit_ok": {
        "ell posterior gap": 0.2,
        "density gap": 0.25,
        "band gap": 0.1,
        "entropy gap": 0.1,
        "entropy sd gap": 0.1,
    },
}
APPROXIMATION_LIMITS = {row: LIMITS["saddle_ok"][row] for row in ("occam gap", "ell posterior gap")}
"""A formula for the Occam factor has the same limits as the determinant."""


def select_worst(discrepancy: Discrepancy, limit: float = np.inf) -> Estimate:
    """The largest of the distances that fail ``limit`` or, if none does, of them all."""
    sizes, errors = np.ravel(discrepancy.sizes), np.ravel(discrepancy.errors)
    failing = _exceeds_limit(sizes, errors, limit)
    index = np.argmax(sizes * failing if failing.any() else sizes)
    return Estimate(float(sizes[index]), None, float(errors[index]))


def evaluate_checks(
    discrepancies: dict[str, dict[str, Estimate]], correction: Diagnostics
) -> pd.DataFrame:
    """One row for each check. A check on ℓ is left out when ℓ is fixed.

    ``discrepancies`` is keyed by verdict: those of `LIMITS`, and the user's approximations.
    """
    rows = [
        (
            criterion,
            name,
            discrepancy.value,
            discrepancy.mcse,
            limit,
            not _exceeds_limit(discrepancy.value, discrepancy.mcse, limit),
        )
        for criterion, estimates in discrepancies.items()
        for name, limit in LIMITS.get(criterion, APPROXIMATION_LIMITS).items()
        if (discrepancy := estimates.get(name))
    ]
    # Draws that mixed poorly have errors so large that no discrepancy could fail.
    r_hat, ess = correction.r_hat, correction.ess
    rows.append(("fit_ok", "r_hat", r_hat, 0.0, MAX_R_HAT, r_hat <= MAX_R_HAT))
    rows.append(("fit_ok", "ess", ess, 0.0, MIN_ESS, ess >= MIN_ESS))
    return pd.DataFrame(rows, columns=_COLUMNS)


def check_average(discrepancies: dict[str, Discrepancy]) -> pd.DataFrame:
    """The checks of ``fit_ok`` on an average over models, as rows for `evaluate_checks`' table."""
    rows = []
    for name, discrepancy in discrepancies.items():
        limit = LIMITS["fit_ok"][name]
        worst = select_worst(discrepancy, limit)
        passed = not _exceeds_limit(worst.value, worst.mcse, limit)
        rows.append(("fit_ok", f"average {name}", worst.value, worst.mcse, limit, passed))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _exceeds_limit(size: np.ndarray | float, error: np.ndarray | float, limit: float) -> np.ndarray:
    return np.logical_not(size - MCSE_TOLERANCE * error <= limit)
