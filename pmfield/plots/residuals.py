"""The residuals of a model check."""

import numpy as np
from matplotlib.axes import Axes

from pmfield.plots.style import BLUE, GREY, INK, ORANGE, RED, finalize_axes, get_axes
from pmfield.validation.model_check import Residuals

__all__ = ["plot_residuals"]


def plot_residuals(residuals: Residuals, name: str, ax: Axes | None) -> Axes:
    ax, scores = get_axes(ax), residuals.scores
    sizes = np.unique(residuals.cell_counts)
    shown = sizes[np.linspace(0, 0.7 * (sizes.size - 1), 3).astype(int)]
    if abs(scores).max() > residuals.threshold:
        worst = residuals.cell_counts[abs(scores).argmax()]
        shown[abs(np.log(shown / worst)).argmin()] = worst
    centers = (residuals.lower + residuals.upper) / 2
    for size, color in zip(np.unique(shown), (GREY, BLUE, ORANGE), strict=False):
        is_size = residuals.cell_counts == size
        ax.plot(
            centers[is_size],
            scores[is_size],
            color=color,
            lw=1,
            label=f"{size} cell{'s' if size > 1 else ''}",
        )
    for sign in (-1, 1):
        label = "5% limit" if sign > 0 else None
        ax.axhline(sign * residuals.threshold, color=INK, ls="--", lw=0.8, label=label)
    # The most significant windows that do not overlap.
    remaining, label = abs(scores), "disagreement"
    while remaining[index := remaining.argmax()] > residuals.threshold:
        lower, upper = residuals.lower[index], residuals.upper[index]
        ax.axvspan(lower, upper, color=RED, alpha=0.25, label=label)
        remaining, label = (
            np.where((residuals.lower < upper) & (residuals.upper > lower), 0, remaining),
            None,
        )
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, top + 0.45 * (top - bottom))  # Room for the legend.
    finalize_axes(ax, name, "residual (σ)")
    ax.legend(loc="upper center", ncols=3, frameon=False, fontsize="small")
    return ax
