"""Probability contours, quantile curves, density ratios and the layout of a corner plot."""

from collections.abc import Callable, Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from pmfield.jit import Floats
from pmfield.observations.pairs import Pairs
from pmfield.plots.style import BLUE, GREY, INK, finalize_axes, get_axes

__all__ = ["draw_scatter", "plot_contours", "plot_corner", "plot_quantiles", "plot_ratio"]

_MESH_SIZE = 200
_MAX_SCATTER_POINTS = 2000
_PANEL_INCHES = 2.0


def draw_scatter(ax: Axes, x: Floats, y: Floats) -> None:
    """Up to 2,000 of the points."""
    rows = np.random.default_rng(0).choice(x.size, min(x.size, _MAX_SCATTER_POINTS), replace=False)
    ax.scatter(x[rows], y[rows], s=5 if x.size < 500 else 2, color=INK, alpha=0.35, lw=0)


def plot_contours(
    pdf: Callable[[Floats, Floats], Floats],
    draws: Floats,
    pairs: Pairs,
    ax: Axes | None,
    probs: Sequence[float],
    data: bool,
    color: str | None,
) -> Axes:
    """``draws`` are random pairs of the density, whose quantiles give the contours' levels."""
    ax, color, densities = get_axes(ax), color or BLUE, pdf(*draws.T)
    probs = sorted(set(probs), reverse=True)
    levels = np.quantile(densities, 1 - np.array(probs))
    inside, meshes = draws[densities >= levels[0]], []
    for values, axis in zip(inside.T, pairs.axes, strict=True):
        ends = np.clip(
            values.mean() + 1.15 * (np.array([values.min(), values.max()]) - values.mean()),
            *axis.bounds,
        )
        quantiles = np.quantile(values, np.linspace(0, 1, _MESH_SIZE // 2))  # For heavy tails.
        meshes.append(np.union1d(np.linspace(ends[0], ends[1], _MESH_SIZE), quantiles))
    x, y = meshes
    values = pdf(x, y[:, None])
    for prob, level in zip(probs, levels, strict=True):
        if values.min() < level < values.max():
            ax.contourf(x, y, values, [level, np.inf], colors=[to_rgba(color, 0.17)])
            ax.contour(x, y, values, [level], colors=color, linewidths=1).set_label(f"_{prob:g}")
    if data:
        draw_scatter(ax, *(sample.values for sample in pairs.samples))
    ax.plot(
        [],
        [],
        color=color,
        lw=1,
        label=", ".join(f"{100 * p:g}%" for p in probs[::-1]) + " of the mass",
    )
    ax.set(xlim=x[[0, -1]], ylim=y[[0, -1]])
    return finalize_axes(ax, *(str(sample.name) for sample in pairs.samples))


def plot_quantiles(
    given: Floats,
    levels: Floats,
    curves: Floats,
    band: tuple[Floats, Floats] | None,
    pairs: Pairs,
    ax: Axes | None,
    data: bool,
    color: str | None,
) -> Axes:
    ax, color, (response, covariate) = get_axes(ax), color or BLUE, pairs.samples
    if data:
        draw_scatter(ax, covariate.values, response.values)
    label = "quantiles " + ", ".join(f"{level:g}" for level in levels)
    for index, (level, curve) in enumerate(zip(levels, curves, strict=True)):
        ax.plot(
            given, curve, color=color, lw=2 if level == 0.5 else 1, label=None if index else label
        )
        if band is not None:
            ax.fill_between(given, band[0][index], band[1][index], color=color, alpha=0.15, lw=0)
    return finalize_axes(ax, str(covariate.name), str(response.name))


def plot_ratio(
    x: Floats, ratio: Floats, band: tuple[Floats, Floats], ax: Axes | None, labels: tuple[str, str]
) -> Axes:
    ax = get_axes(ax)
    ax.axhline(1, color=GREY)
    ax.plot(x, ratio, color=BLUE)
    ax.fill_between(x, *band, color=BLUE, alpha=0.25, lw=0)
    ax.set_yscale("log")
    return finalize_axes(ax, *labels)


def plot_corner(names: Sequence[str], draw_panel: Callable[[Axes, int, int], None]) -> Figure:
    """Call ``draw_panel(ax, row, column)`` on and below the diagonal, and align the limits."""
    count = len(names)
    size = _PANEL_INCHES * count + 0.5
    figure, axes = plt.subplots(count, count, figsize=(size, size), layout="constrained")
    for row, column in np.ndindex(count, count):
        ax = axes[row, column]
        if column > row:
            ax.set_visible(False)
            continue
        draw_panel(ax, row, column)
        finalize_axes(ax, names[column] * (row == count - 1), names[row] * (column == 0 < row))
        if legend := ax.get_legend():
            legend.remove()
        ax.tick_params(labelbottom=row == count - 1, labelleft=column == 0 < row)
        ax.locator_params(nbins=4)
    for row, column in zip(*np.tril_indices(count, -1), strict=True):
        axes[row, column].set(xlim=axes[column, column].get_xlim(), ylim=axes[row, row].get_xlim())
    for ax in axes.diagonal():
        ax.set_yticks([])
    return figure
