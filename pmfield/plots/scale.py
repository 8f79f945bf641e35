"""The terms of the evidence against ℓ."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from pmfield.jit import Floats
from pmfield.plots.style import BLUE, GREEN, INK, PURPLE, SKY, finalize_axes, get_axes
from pmfield.saddle.path import LaplacePath
from pmfield.saddle.van_vleck import compute_van_vleck

__all__ = ["METHOD_STYLES", "move_legend_above", "plot_terms", "set_log_ell_axis"]

METHOD_STYLES = {
    "van_vleck": (GREEN, "--"),
    "van_vleck_completed": (SKY, "-"),
    "laplace": (BLUE, "-"),
    "two_loop": (PURPLE, "-"),
}


def plot_terms(path: LaplacePath, ax: Axes | None, log_scales: Floats | None = None) -> Axes:
    """Smoothness plus data is shifted to start from zero, as only its changes matter."""
    ax, model = get_axes(ax), path.model
    if log_scales is None:
        lower, middle, upper = path.posterior.ppf(np.array([0.001, 0.5, 0.999]))
        half = min(max(upper - middle, middle - lower), 3) * 1.3
        ends = [lower - 0.3 * half, middle + half]
        if model.ell is not None and np.isfinite(fixed := model.to_log_scale(model.ell)):
            ends += [fixed - 0.2, fixed + 0.2]
        log_scales = np.linspace(min(ends), max(ends), 60)
    saddles = [path.solve_at(log_scale) for log_scale in log_scales]
    ell = model.grid.length * np.exp(log_scales)
    misfit = np.array([saddle.smoothness + saddle.data_term for saddle in saddles])
    misfit -= misfit.min()
    occam = np.array([saddle.occam for saddle in saddles])
    ax.plot(ell, misfit + occam, color=INK, label="sum: −log evidence")
    ax.plot(ell, misfit, color=PURPLE, label="smoothness + data (shifted)")
    ax.plot(ell, occam, color=BLUE, label="Occam, determinant")
    van_vleck = [compute_van_vleck(model, saddle) for saddle in saddles]
    ax.plot(ell, van_vleck, color=GREEN, ls="--", label="Occam, Van Vleck")
    best = path.best
    if log_scales[0] < best.log_scale < log_scales[-1]:
        height = np.interp(best.log_scale, log_scales, misfit + occam)
        ax.plot(model.to_ell(best.log_scale), height, "*", color=INK, ms=10, label="ℓ*")
    set_log_ell_axis(ax)
    move_legend_above(finalize_axes(ax, "ℓ", "nats"))
    return ax


def move_legend_above(ax: Axes, column_count: int = 2) -> None:
    """Put the legend above the axes, where it covers no curve."""
    legend = ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=column_count,
        frameon=False,
        fontsize="small",
        borderaxespad=0.2,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def set_log_ell_axis(ax: Axes) -> None:
    """A logarithmic x axis, with plain numbers that do not collide over a short range."""
    ax.set_xscale("log")
    decades = np.ptp(np.log10(ax.get_xlim()))
    steps = (1, 1.5, 2, 3, 5, 7) if decades < 0.9 else (1, 2, 5) if decades < 2 else (1,)
    ax.xaxis.set_major_locator(LogLocator(subs=steps, numticks=7))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
