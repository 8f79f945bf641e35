"""Notes on the causes of a failed verdict, or of a disagreement about ℓ*."""

import math

import numpy as np
import pandas as pd

from pmfield.mcmc.draws import Draws
from pmfield.saddle.model import Model
from pmfield.saddle.newton import Solution
from pmfield.saddle.path import LaplacePath
from pmfield.validation.formatting import format_number
from pmfield.validation.scales import PLATEAU_DROP

__all__ = ["build_notes"]

_MAX_CELL_WIDTH = 0.5  # Of the length on which the saddle varies.
_MIN_POINTS_PER_PARAMETER = 10  # For each effective parameter.
_SPURIOUS_MASS = 0.1


def build_notes(
    path: LaplacePath,
    saddle: Solution,
    draws: dict[str, Draws],
    summary: pd.DataFrame,
    checks: pd.DataFrame,
) -> tuple[str, ...]:
    """Explain the discrepancies, with ``saddle`` at a typical ℓ."""
    failed = checks[~checks["passed"] & checks["verdict"].isin(["saddle_ok", "fit_ok"])]
    causes = []
    if len(failed):
        causes += _describe_small_sample(path, saddle)
        causes += _describe_spurious_peaks(path, draws["laplace"], draws["nuts"])
    return (
        *_describe_ell(summary),
        *_describe_van_vleck(path.model, saddle, summary),
        *causes,
        *_describe_failures(failed, explained=bool(causes)),
    )


def _describe_ell(summary: pd.DataFrame) -> list[str]:
    notes = []
    if "ell lower bound" in summary.index:
        bound = summary.loc["ell lower bound", ["nuts", "laplace"]].dropna()
        if bound.size:
            notes.append(
                f"The evidence has a plateau: ℓ = ∞ is within {PLATEAU_DROP:g} nats of the best. "
                f"The data say only that ℓ is above {format_number(bound.iloc[0])}, and the prior "
                "on ℓ decides the rest."
            )
    if "ell_star" in summary.index:
        laplace, nuts = summary.loc["ell_star", ["laplace", "nuts"]]
        if math.isnan(nuts):
            notes.append("The prior on ℓ keeps the draws away from ℓ*, so NUTS cannot locate it.")
        elif nuts == math.inf > laplace:
            notes.append("NUTS gives ℓ* = ∞, as no peak exceeds its Monte Carlo error.")
    return notes


def _describe_van_vleck(model: Model, saddle: Solution, summary: pd.DataFrame) -> list[str]:
    """A note only if Van Vleck's ℓ* and the determinant's differ by over half the 90% interval."""
    if "ell_star" not in summary.index:
        return []
    laplace, van_vleck = summary.loc["ell_star", ["laplace", "van_vleck"]]
    ratio = math.sqrt(summary.loc["ell 95%", "laplace"] / summary.loc["ell 5%", "laplace"])
    if laplace / ratio <= van_vleck <= laplace * ratio:
        return []
    if model.grid.periodic:
        omitted = "the constant mode"
    else:
        omitted = f"the ends and the {'constant mode' if model.eta == 1 else 'free polynomials'}"
    note = (
        f"Van Vleck's formula moves ℓ* from {format_number(laplace)} to "
        f"{format_number(van_vleck)}. It leaves out {omitted}."
    )
    wavenumbers = model.compute_wavenumbers(saddle.sigma, saddle.expected_counts)
    if (width := (wavenumbers * model.grid.spacings).max()) > _MAX_CELL_WIDTH:
        note += (
            f" The cells are also too wide for it: up to {format_number(width)} times the length "
            "on which the saddle varies."
        )
    return [note]


def _describe_small_sample(path: LaplacePath, saddle: Solution) -> list[str]:
    total, parameters = path.model.total, path.build_gaussian(saddle).compute_degrees_of_freedom()
    if total >= _MIN_POINTS_PER_PARAMETER * parameters:
        return []
    return [
        f"There are few points: {format_number(total / parameters)} for each of "
        f"{format_number(parameters)} effective parameters. The posterior is then skewed, which no "
        "Gaussian can follow."
    ]


def _describe_spurious_peaks(path: LaplacePath, raw: Draws, nuts: Draws) -> list[str]:
    """Count the draws that put substantial mass in cells whose expected count is near zero."""
    model = path.model
    order = np.argsort(path.mean_masses / model.grid.base_measure)
    cells = order[path.mean_masses[order].cumsum() < min(0.1 / model.total, 0.01)]
    laplace_rate, nuts_rate = (
        np.mean(np.exp(draws.log_density[..., cells]) @ model.grid.spans[cells] > _SPURIOUS_MASS)
        for draws in (raw, nuts)
    )
    if laplace_rate <= 2 * nuts_rate + 0.001:
        return []
    return [
        f"Some ranges have no data. There {format_number(100 * laplace_rate)}% of raw Laplace "
        f"draws have spurious peaks with over {_SPURIOUS_MASS:.0%} of the mass, against "
        f"{format_number(100 * nuts_rate)}% of NUTS draws. The fit's own bands correct for this."
    ]


def _describe_failures(failed: pd.DataFrame, explained: bool) -> list[str]:
    """What each failed check means for the user."""
    saddle, fit = (
        set(failed.loc[failed["verdict"] == name, "check"]) for name in ("saddle_ok", "fit_ok")
    )
    draw_checks = {"band gap", "entropy gap", "entropy sd gap"}
    notes = []
    if saddle & draw_checks and not explained:
        notes.append(
            "Raw Laplace draws scatter evenly about the saddle in log-density. Where points are "
            "sparse the true posterior is skewed, and they give those regions too much mass."
        )
    if saddle & {"occam gap", "ell posterior gap"}:
        notes.append(
            "The determinant misses part of the Occam factor, so fit.log_evidence and the ℓ that "
            "follows from it are off. pmfield.mcmc_log_evidence gives the true evidence."
        )
    if "density gap" in fit:
        notes.append(
            "fit.pdf averages the most probable densities, which here lie well away from the "
            "posterior mean. Use report.posterior.pdf."
        )
    if fit & {*draw_checks, "r_hat", "ess"}:
        notes.append("For bands and entropy, use report.posterior in place of the fit.")
    return notes
