"""The style of all figures: Okabe and Ito's colour-blind-safe palette, and minimal axes."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.rcsetup import cycler

__all__ = ["BLUE", "GREEN", "GREY", "INK", "ORANGE", "PALETTE", "PURPLE", "RED", "SKY", "STYLE"]
__all__ += ["finalize_axes", "get_axes"]

BLUE, RED, GREEN, ORANGE, PURPLE, SKY = PALETTE = (
    "#0072B2",  # The saddle point and the fit.
    "#D55E00",  # NUTS.
    "#009E73",  # Van Vleck.
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
)
INK, GREY = "#222222", "#BBBBBB"  # Truth or theory, and data.

STYLE = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    "figure.figsize": (6, 3.6),
    "legend.fontsize": "small",
    "legend.frameon": False,
}
"""The same style for your own figures: ``plt.style.use(pf.STYLE)``."""


def get_axes(ax: Axes | None) -> Axes:
    """``ax``, or the axes of a new figure."""
    if ax is None:
        return plt.subplots(figsize=STYLE["figure.figsize"], layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(
            f"ax must be one Matplotlib axes, but has type {type(ax).__name__}. Pass, for "
            "example, plt.subplots()[1]."
        )
    return ax


def finalize_axes(ax: Axes, xlabel: str, ylabel: str) -> Axes:
    """Label the axes, never reading a user's text as mathematics, and add any legend."""
    ax.set_xlabel(xlabel, parse_math=False)
    ax.set_ylabel(ylabel, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    if ax.get_legend_handles_labels()[0]:
        for text in ax.legend(frameon=False, fontsize="small").get_texts():
            text.set_parse_math(False)
    return ax
