"""Compare the saddle point and the corrected fit with NUTS."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pmfield.estimate import Estimate
from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.mcmc.draws import Diagnostics, Draws, select_probe_cells
from pmfield.saddle.path import LaplacePath
from pmfield.saddle.terms import OCCAM_METHODS, Approximation
from pmfield.validation.analytic import estimate_scales
from pmfield.validation.checks import (
    APPROXIMATION_LIMITS,
    LIMITS,
    check_average,
    evaluate_checks,
    select_worst,
)
from pmfield.validation.densities import (
    DensitySummary,
    Discrepancy,
    compute_density_discrepancy,
    compute_discrepancies,
    summarize_draws,
)
from pmfield.validation.evidence import EvidenceCurve
from pmfield.validation.notes import build_notes
from pmfield.validation.scales import (
    QUANTILES,
    MethodEstimates,
    build_occam_table,
    compute_cdf_discrepancy,
    estimate_from_draws,
    estimate_from_evidence,
)

__all__ = ["Comparison", "compare_averages", "compare_methods"]

_METHODS = ("van_vleck", "laplace", "fit", "nuts")
_CRITERIA = {"laplace": "saddle_ok", "fit": "fit_ok"}
_PROBE_COUNT = 64


class Comparison(NamedTuple):
    """The tables and notes of a `Report`."""

    summary: pd.DataFrame
    occam: pd.DataFrame
    checks: pd.DataFrame
    notes: tuple[str, ...]


def compare_methods(
    path: LaplacePath,
    draws: dict[str, Draws],
    diagnostics: dict[str, Diagnostics],
    evidence: EvidenceCurve,
    approximations: dict[str, Approximation],
) -> Comparison:
    """``draws`` holds those of "laplace", "fit" and "nuts"; ``diagnostics`` the last two."""
    model, grid, sampled = path.model, path.model.grid, draws["nuts"].log_scale
    occam = build_occam_table(path, evidence, approximations)
    formulas = OCCAM_METHODS | approximations
    methods: dict[str, MethodEstimates] = {name: {} for name in [*_METHODS, *formulas]}
    formulas = {name: each for name, each in formulas.items() if occam[name].notna().all()}

    nearest = _find_nearest_nodes(evidence.log_scales, sampled)
    central = occam.iloc[nearest[0] : nearest[-1] + 1]
    gaps = {
        name: {"occam gap": Discrepancy(abs(central[name] - central["nuts"]), central["nuts_mcse"])}
        for name in formulas
    }
    if model.ell is None:
        for name, (rows, posterior) in estimate_scales(path, formulas).items():
            methods[name] = rows
            posterior = path.posterior if name == "laplace" else posterior
            gaps[name]["ell posterior gap"] = compute_cdf_discrepancy(posterior, sampled)
        methods["fit"] = estimate_from_draws(path, draws["fit"].log_scale)
        methods["nuts"] = estimate_from_evidence(path, evidence)
        methods["nuts"] |= estimate_from_draws(path, sampled)
    for ell, row in occam.iloc[np.unique(nearest)].iterrows():
        for name in [*formulas, "nuts"]:
            error = row.get(f"{name}_mcse", 0.0)
            methods[name][f"occam at ell={ell:.3g}"] = Estimate(row[name], None, error)

    cells = select_probe_cells(path.mean_masses, _PROBE_COUNT)
    density = (path.mean_masses / grid.spans)[cells]
    summaries = {
        name: summarize_draws(grid, each.log_density, cells) for name, each in draws.items()
    }
    peak = int(density.argmax())
    for name, summary in summaries.items():
        own = None if name == "nuts" else density[peak]
        methods[name] |= _extract_estimates(summary, peak, grid.centers[cells[peak]], own)

    shared = gaps.pop("laplace")
    for name, found in gaps.items():
        methods[name] |= {row: select_worst(found[row], APPROXIMATION_LIMITS[row]) for row in found}
    shared["density gap"] = compute_density_discrepancy(density, summaries["nuts"])
    for name, criterion in _CRITERIA.items():
        found, limits = (
            shared | compute_discrepancies(summaries[name], summaries["nuts"]),
            LIMITS[criterion],
        )
        methods[name] |= {
            row: select_worst(discrepancy, limits[row])
            for row, discrepancy in found.items()
            if row in limits
        }
    if model.ell is None:  # The saddle at ℓ* ignores the prior on ℓ, so no check uses it.
        best = (model.compute_masses(path.best.expected_counts) / grid.spans)[cells]
        methods["laplace"]["density gap at ell_star"] = select_worst(
            compute_density_discrepancy(best, summaries["nuts"])
        )

    for name, method_diagnostics in diagnostics.items():
        for row in ("r_hat", "ess", "divergences"):
            methods[name][row] = Estimate(getattr(method_diagnostics, row), None, 0.0)
    verdicts = _CRITERIA | {name: name for name in approximations}
    checks = evaluate_checks(
        {verdict: methods[name] for name, verdict in verdicts.items()}, diagnostics["fit"]
    )
    table, typical = _build_table(methods), path.solve_at(evidence.log_scales[nearest[1]])
    return Comparison(table, occam, checks, build_notes(path, typical, draws, table, checks))


def compare_averages(
    comparison: Comparison, grid: Grid, masses: Floats, corrected: Floats, sampled: Floats
) -> Comparison:
    """Add the checks of a fit's average over models, from its pooled draws and those of NUTS."""
    cells = select_probe_cells(masses, _PROBE_COUNT)
    ours, nuts = (summarize_draws(grid, each, cells) for each in (corrected, sampled))
    found = {"density gap": compute_density_discrepancy((masses / grid.spans)[cells], nuts)}
    rows = check_average(found | compute_discrepancies(ours, nuts))
    return comparison._replace(checks=pd.concat([comparison.checks, rows], ignore_index=True))


def _extract_estimates(
    summary: DensitySummary, probe: int, x: float, density: float | None
) -> MethodEstimates:
    """The density and band at one probe, and the entropy. ``density`` replaces the draws' mean."""
    rows = (f"{what} at x={x:.4g}" for what in ("density", "band 5%", "band 95%"))
    pairs = zip(summary.statistics[:, probe], summary.errors[:, probe], strict=True)
    found = [Estimate(value, None, error) for value, error in pairs]
    if density is not None:
        found[0] = Estimate(density, None, 0.0)
    entropy = {"entropy": summary.entropy, "entropy sd": summary.entropy_sd}
    return dict(zip(rows, found, strict=True)) | entropy


def _find_nearest_nodes(scales: Floats, sampled: Floats) -> list[int]:
    """The nodes nearest to the 5%, 50% and 95% quantiles of ℓ."""
    quantiles = np.quantile(sampled, list(QUANTILES.values()), method="nearest")
    return np.searchsorted((scales[1:] + scales[:-1]) / 2, quantiles).tolist()


def _build_table(methods: dict[str, MethodEstimates]) -> pd.DataFrame:
    columns = {}
    for name, estimates in methods.items():
        columns[name] = {row: estimate.value for row, estimate in estimates.items()}
        if name != "van_vleck":
            columns[f"{name}_mcse"] = {row: each.mcse or np.nan for row, each in estimates.items()}
    rows = list(dict.fromkeys([*methods["laplace"], *methods["nuts"]]))
    return pd.DataFrame(columns, index=rows, dtype=float).dropna(how="all")
