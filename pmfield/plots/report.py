"""The figure of a validation."""

from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import SymmetricalLogLocator

from pmfield.distributions.bands import compute_entropies
from pmfield.jit import Floats
from pmfield.plots.protocols import ReportSource
from pmfield.plots.scale import METHOD_STYLES, move_legend_above, set_log_ell_axis
from pmfield.plots.style import BLUE, GREEN, INK, ORANGE, RED, finalize_axes
from pmfield.saddle.terms import OCCAM_METHODS
from pmfield.validation.analytic import estimate_scales
from pmfield.validation.formatting import format_number, select_method_labels

__all__ = ["plot_report"]

_LINEAR_RANGE = 0.1  # Nats. Larger differences from the MCMC evidence are on a logarithmic scale.
_USER_STYLES = [(color, style) for style in ("-.", ":", "--") for color in (INK, ORANGE)]


def plot_report(report: ReportSource, ax: Any) -> Figure:
    if ax is None:
        ax = plt.subplots(2, 2, figsize=(10, 7.4), layout="constrained")[1]
    if np.size(ax) != len(panels := (_draw_density, _draw_evidence, _draw_entropy, _draw_scale)):
        raise ValueError("ax must be four axes, such as those of plt.subplots(2, 2).")
    for draw, each in zip(panels, np.ravel(ax), strict=True):
        draw(each, report)
        if each.get_legend():
            move_legend_above(each)
    return each.get_figure(root=True)


def _draw_density(ax: Axes, report: ReportSource) -> None:
    report.fit.plot(ax)
    x, top = ax.lines[-1].get_xdata(), ax.get_ylim()[1]
    ax.plot(x, report.posterior.pdf(x), color=RED, ls="--", label="NUTS, with 90% band")
    for result, label, color, style in [
        (report.posterior, "_", RED, "-"),
        (report.fit.laplace, "raw Laplace, 90% band", ORANGE, ":"),
    ]:
        edges, labels = np.transpose(result.band(x)), [label, "_"]
        ax.plot(x, edges, color=color, ls=style, lw=0.7 if style == "-" else 1.3, label=labels)
    ax.set_ylim(0, 1.1 * top)  # Clips spurious peaks.
    finalize_axes(ax, ax.get_xlabel(), "density")


def _draw_entropy(ax: Axes, report: ReportSource) -> None:
    nuts, fit, raw = (
        compute_entropies(result.grid, result.draws.log_density).ravel()
        for result in (report.posterior, report.fit, report.fit.laplace)
    )
    lower, upper = np.quantile(nuts, [0.001, 0.999])
    if not (width := upper - lower) > 1e-10:
        _draw_message(ax, f"The entropy is {format_number(lower)} nats in every draw")
        return
    low, high = np.quantile(raw, [0.01, 0.99]).clip(lower - 2 * width, upper + 2 * width)
    edges = np.linspace(min(lower, low), max(upper, high), 50)

    def compute_heights(values: Floats) -> Floats:
        return np.histogram(values, edges)[0] / np.diff(edges) / values.size

    outside = np.mean((raw < edges[0]) | (raw > edges[-1]))
    name = "raw Laplace" + (f" ({outside:.0%} out of view)" if outside > 0.025 else "")
    ax.stairs(compute_heights(nuts), edges, fill=True, color=RED, alpha=0.4, label="NUTS")
    ax.stairs(compute_heights(fit), edges, color=BLUE, label="corrected fit")
    ax.stairs(compute_heights(raw), edges, color=ORANGE, lw=1.3, label=name)
    finalize_axes(ax, "entropy (nats)", "posterior density")


def _draw_evidence(ax: Axes, report: ReportSource) -> None:
    """Each method's log evidence less that of MCMC, where the draws of ℓ determine the latter."""
    table, user_styles = report.occam.dropna(axis=1, how="all"), cycle(_USER_STYLES)
    log_ells = np.log(table.index / report.fit.grid.length)
    lower, upper = np.searchsorted(
        log_ells, np.quantile(report.posterior.draws.log_scale, [0.001, 0.999], method="nearest")
    )
    table = table.iloc[max(lower - 1, 0) : upper + 1]
    labels = select_method_labels(table.columns.drop("nuts"))
    for index, (name, label) in enumerate(labels.items()):
        color, style = METHOD_STYLES.get(name) or next(user_styles)
        ax.errorbar(
            table.index if len(table) > 1 else index,
            table["nuts"] - table[name],
            table["nuts_mcse"],
            color=color,
            ls=style,
            marker="" if len(table) > 1 else "o",
            elinewidth=0.6,
            label=f" {label}",  # Matplotlib omits a label that starts with an underscore.
        )
    ax.axhline(0, color=RED, lw=0.8, zorder=1)
    ax.set_yscale("symlog", linthresh=_LINEAR_RANGE)
    largest = table[list(labels)].sub(table["nuts"], axis=0).abs().max(axis=None)
    ax.set_ylim(np.array([-1.5, 1.5]) * max(largest, _LINEAR_RANGE))
    ax.yaxis.set_major_locator(SymmetricalLogLocator(linthresh=_LINEAR_RANGE, base=10))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.grid(axis="y", lw=0.3)
    if len(table) > 1:
        set_log_ell_axis(ax)
    else:
        ax.set(xticks=[], xlim=(-1, len(labels)))
    xlabel = "ℓ" if len(table) > 1 else f"ℓ = {format_number(table.index[0])}"
    finalize_axes(ax, xlabel, "log evidence minus MCMC (nats)")


def _draw_scale(ax: Axes, report: ReportSource) -> None:
    path, model = report.fit.path, report.fit.model
    if model.ell is not None:
        _draw_message(ax, f"ℓ is fixed at {format_number(model.ell)}")
        return
    heights, edges = np.histogram(report.posterior.draws.log_scale, 50, density=True)
    length = model.grid.length
    ax.stairs(heights, length * np.exp(edges), fill=True, color=RED, alpha=0.4, label="NUTS")
    [van_vleck] = estimate_scales(path, {"van_vleck": OCCAM_METHODS["van_vleck"]}).values()
    for posterior, name, color, style in [
        (path.posterior, "Laplace", BLUE, "-"),
        (van_vleck.posterior, "Van Vleck", GREEN, "--"),
    ]:
        shown = (posterior.cdf > 1e-3) & (posterior.cdf < 1 - 1e-3)
        ell, density = length * np.exp(posterior.mesh[shown]), np.exp(posterior.log_density[shown])
        ax.plot(ell, density, color=color, ls=style, label=name)
    set_log_ell_axis(ax)
    finalize_axes(ax, "ℓ", "posterior density of log ℓ")


def _draw_message(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, ha="center", transform=ax.transAxes)
    ax.set_axis_off()
