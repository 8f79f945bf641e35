"""The result of a validation."""

from __future__ import annotations  # Lets inspect.signature skip types that are not imported.

import textwrap
from collections.abc import Iterable
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pmfield.io.records import FileRecord, PathLike, ReportRecord
from pmfield.results.display import as_html
from pmfield.results.fit import Fit
from pmfield.results.model_check import ModelCheck
from pmfield.results.posterior import Posterior
from pmfield.saddle.loops import MAX_TWO_LOOP_ERROR
from pmfield.validation.formatting import format_estimate, format_number, select_method_labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Report"]

_CLAIMS = {
    "saddle_ok": "The uncorrected saddle-point approximation holds.",
    "fit_ok": "The fit, with its corrected bands, can replace NUTS.",
}
_APPROXIMATION_CLAIM = "This approximation to the Occam factor holds."
_LEGEND = {
    "methods": "Van Vleck: the large-N formula. Laplace: the exact determinant and raw Gaussian "
    "draws. Two loops: the next order. Corrected fit: what fit.band and fit.entropy use. ± is the "
    "Monte Carlo error.",
    "ell": "The smoothness scale ℓ. ell_star maximises the evidence, without the prior on ℓ; the "
    "percentiles are those of its posterior.",
    "occam": "The evidence's penalty for fluctuations about the saddle, in nats.",
    "gaps": "The largest distance from NUTS: occam in nats, ell posterior in cumulative "
    "probability, density and band in widths of NUTS's 90% band, entropy in its posterior sd.",
}


class Report:
    """How far the saddle point holds for one data set. `pmfield.validate` makes it.

    It prints its verdicts, and each method's ℓ* and Occam factor. `format_details` gives the rest.

    Attributes
    ----------
    summary
        Each quantity by each method, with Monte Carlo errors in the ``_mcse`` columns.
    occam
        The Occam factor by each method, and the log evidence by MCMC, across ℓ.
    checks
        The discrepancies behind each verdict, with their limits.
    notes
        The causes of a failed verdict, or of a disagreement about ℓ*.
    """

    def __init__(
        self,
        fit: Fit,
        posterior: Posterior,
        summary: pd.DataFrame,
        occam: pd.DataFrame,
        checks: pd.DataFrame,
        notes: tuple[str, ...],
    ) -> None:
        self.fit, self.posterior = fit, posterior
        self.summary, self.occam, self.checks, self.notes = summary, occam, checks, notes

    @property
    def sampler_ok(self) -> bool:
        """Whether NUTS passed its diagnostics. Without that, the other two results are false."""
        return self.posterior.diagnostics.ok

    @property
    def saddle_ok(self) -> bool:
        """Whether the uncorrected approximation holds."""
        return self.sampler_ok and not self._format_failures("saddle_ok")

    @property
    def fit_ok(self) -> bool:
        """Whether the fit, with its corrected bands, can replace NUTS."""
        return self.sampler_ok and not self._format_failures("fit_ok")

    @cached_property
    def model_check(self) -> ModelCheck:
        """The result of the fit's `check_model`."""
        return self.fit.check_model()

    @property
    def model_ok(self) -> bool:
        """Whether the data agree with the fit. The other verdicts judge only the computation."""
        return self.model_check.ok

    @property
    def approximations_ok(self) -> dict[str, bool]:
        """Whether each of the ``approximations`` given to `pmfield.validate` holds, by name."""
        names = [name for name in self.checks["verdict"].unique() if name not in _CLAIMS]
        return {name: self.sampler_ok and not self._format_failures(name) for name in names}

    def format_details(self) -> str:
        """The whole of ``summary`` as text, with its errors and a legend."""
        legend = (f"{name}: {meaning}" for name, meaning in self._build_legend().items())
        return f"{self._format_table().to_string()}\n\n{_wrap_lines(legend)}"

    def plot(self, ax: Iterable[Any] | None = None) -> Figure:
        """Draw the density, each evidence less MCMC's, the entropy and ℓ's posterior on 4 axes."""
        from pmfield.plots.report import plot_report

        return plot_report(self, ax)

    def save(self, path: PathLike) -> None:
        """Write the report, its fit and its posterior to one netCDF file, for `pmfield.load`."""
        from pmfield.io.files import write_record

        posterior = self.posterior
        record = FileRecord(
            "report",
            posterior.model,
            posterior.sample,
            posterior.tails,
            posterior.draws,
            posterior.pooled,
            posterior.statistics,
            self.fit.record,
            ReportRecord(self.summary, self.occam, self.checks, self.notes),
        )
        write_record(path, record, posterior)

    def __repr__(self) -> str:
        parts = [
            self._format_title(),
            _wrap_lines(self._format_verdicts()),
            self._format_overview().to_string(),
            _wrap_lines(self.notes),
            "For the full table, print report.format_details() or see report.summary.",
        ]
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        verdicts = "".join(f"<li>{escape(line)}</li>" for line in self._format_verdicts())
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        legend = "<br>".join(
            f"<b>{name}:</b> {escape(text)}" for name, text in self._build_legend().items()
        )
        return as_html(
            f"<b>{escape(self._format_title())}</b><ul>{verdicts}</ul>"
            f"{self._format_overview().to_html(border=0)}{notes}"
            f"<details><summary>Full table</summary>{self._format_table().to_html(border=0)}"
            f"<p><small>{legend}</small></p></details>"
        )

    def _format_verdicts(self) -> list[str]:
        """One line for each verdict."""
        return [
            self._format_sampler_verdict(),
            *map(self._format_checked_verdict, _CLAIMS),
            self._format_model_verdict(),
            *map(self._format_checked_verdict, self.approximations_ok),
        ]

    def _build_legend(self) -> dict[str, str]:
        legend, warp = dict(_LEGEND), self.fit.grid.warp
        if self.fit.model.ell is not None:
            legend["ell"] = f"The smoothness scale ℓ, fixed at {format_number(self.fit.model.ell)}."
        if warp.kind != "linear":
            legend["ell"] += f" It is a length in the field's coordinate, {warp}."
        if self.fit.sample.atoms.size:
            legend["point masses"] = (
                "They are left out: N and every row describe the continuous part."
            )
        return legend

    def _format_title(self) -> str:
        fit = self.fit
        return (
            f"Saddle point against NUTS for {fit.sample.name or 'x'}: "
            f"N = {fit.model.total:,.0f}, η = {fit.eta:g}, {fit.grid.size:,} cells"
            + f", the leading model of {len(fit.paths)}"
            * (len(fit.paths) > 1)
        )

    def _format_overview(self) -> pd.DataFrame:
        """Each method's ℓ*, and its Occam factor at the node nearest to the median ℓ."""
        median = self.fit.model.to_ell(
            np.quantile(self.posterior.draws.log_scale, 0.5, method="nearest")
        )
        ells = self.occam.index.to_numpy()
        row = self.occam.iloc[int(np.searchsorted(np.sqrt(ells[1:]) * np.sqrt(ells[:-1]), median))]
        labels = select_method_labels(row.dropna().index)
        if row.get("two_loop_error", 0) > MAX_TWO_LOOP_ERROR:
            labels["two_loop"] += " (unreliable)"
        columns = {}
        if "ell_star" in self.summary.index:
            best = self.summary.loc["ell_star"]
            columns["ℓ*"] = [format_estimate(best[n], best.get(f"{n}_mcse")) for n in labels]
        columns[f"Occam factor at ℓ = {format_number(row.name)}"] = [
            format_number(row[name]) for name in labels
        ]
        columns["minus NUTS (nats)"] = [
            "" if name == "nuts" else format_estimate(row[name] - row["nuts"], row["nuts_mcse"])
            for name in labels
        ]
        return pd.DataFrame(columns, index=list(labels.values()))

    def _format_table(self) -> pd.DataFrame:
        rows = self.summary.to_dict("index")
        cells = {
            label: [format_estimate(row[name], row.get(f"{name}_mcse")) for row in rows.values()]
            for name, label in select_method_labels(self.summary.dropna(axis=1, how="all")).items()
        }
        return pd.DataFrame(cells, index=list(rows))

    def _format_failures(self, criterion: str) -> str:
        return _format_checks(
            self.checks[(self.checks["verdict"] == criterion) & ~self.checks["passed"]]
        )

    def _format_borderline(self, criterion: str) -> str:
        discrepancies = self.checks[self.checks["check"].str.endswith("gap")]
        return _format_checks(
            discrepancies[
                (discrepancies["verdict"] == criterion)
                & (discrepancies["value"] > discrepancies["limit"])
            ]
        )

    def _format_sampler_verdict(self) -> str:
        if self.sampler_ok:
            return "sampler_ok: yes. NUTS passes every check."
        return " ".join(["sampler_ok: no.", *self.posterior.diagnostics.problems])

    def _format_model_verdict(self) -> str:
        check = self.model_check
        if check.ok:
            return f"model_ok: yes. The data agree with the fit (p = {check.p_value:.2g})."
        window = check.describe_worst_window()
        return f"model_ok: no. The data have {window} (p = {check.p_value:.2g})."

    def _format_checked_verdict(self, criterion: str) -> str:
        if not self.sampler_ok:
            return f"{criterion}: no, because these draws cannot verify it."
        if failures := self._format_failures(criterion):
            return f"{criterion}: no. It fails on {failures}."
        if borderline := self._format_borderline(criterion):
            return f"{criterion}: yes, within Monte Carlo error. Borderline: {borderline}."
        return f"{criterion}: yes. {_CLAIMS.get(criterion, _APPROXIMATION_CLAIM)}"


def _wrap_lines(lines: Iterable[str]) -> str:
    return "\n".join(textwrap.fill(line, 96, subsequent_indent="  ") for line in lines)


def _format_checks(checks: pd.DataFrame) -> str:
    rows = checks.itertuples()
    return ", ".join(
        f"{r.check} {format_estimate(r.value, r.mcse)} (limit {format_number(r.limit)})"
        for r in rows
    )
