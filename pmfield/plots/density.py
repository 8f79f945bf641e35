"""A density, cdf, survival function or hazard with its band, over the data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import StepPatch

from pmfield.data.binning import bin_counts
from pmfield.data.product_limit import estimate_empirical_cdf
from pmfield.distributions.ensemble import Kind
from pmfield.jit import Floats
from pmfield.plots.protocols import DensitySource
from pmfield.plots.style import BLUE, GREY, INK, ORANGE, PALETTE, RED, finalize_axes, get_axes

__all__ = ["plot_density"]

_COLORS = {"fit": BLUE, "NUTS": RED, "raw Laplace": ORANGE}
_Y_LABELS = {
    "pdf": "density",
    "cdf": "cumulative probability",
    "sf": "survival probability",
    "hazard": "hazard",
}
_MAX_RUG_POINTS = 300
_MAX_STEPS = 2000


def plot_density(
    result: DensitySource,
    ax: Axes | None,
    kind: Kind,
    prob: float | None,
    draws: int,
    data: bool,
    color: str | None,
    label: str,
    method: str,
) -> Axes:
    """See ``Result.plot``. ``method`` selects the default color."""
    ax = get_axes(ax)
    color = color or _select_color(ax, _COLORS.get(method, BLUE))
    limits = _compute_limits(ax, result, kind)
    x = _select_points(ax, result, limits, kind)
    if data and kind == "pdf":
        _draw_histogram(ax, result, limits, color)
        _draw_rug_and_atoms(ax, result, limits)
    elif data and kind != "hazard":
        _draw_empirical_cdf(ax, result, limits, kind)
    label += "" if prob is None else f", with {100 * prob:g}% band"
    ax.plot(x, getattr(result, kind)(x), color=color, label=label)
    if prob is not None:
        ax.fill_between(x, *result.band(x, prob, kind=kind), color=color, alpha=0.25, lw=0)
    if draws:
        curves = result.draws_of(lambda draw: getattr(draw, kind)(x), draws)
        ax.plot(x, curves.T, color=color, alpha=0.4, lw=0.6)
    ax.autoscale(axis="y")
    if ax.get_yscale() == "linear":
        ax.set_ylim(bottom=0, auto=None)
    if ax.get_xscale() == "linear":  # Long numbers need fewer ticks.
        ax.locator_params(axis="x", nbins=6 if abs(limits).max() >= 1e4 else "auto")
    y_label = "probability" if kind == "pdf" and not result.sample.total else _Y_LABELS[kind]
    return finalize_axes(ax, result.sample.name or "x", y_label)


def _select_color(ax: Axes, preferred: str) -> str:
    used = {str(line.get_color()) for line in ax.lines}
    return next((color for color in (preferred, *PALETTE) if color not in used), preferred)


def _compute_limits(ax: Axes, result: DensitySource, kind: Kind) -> Floats:
    """The range of the data with a margin or, for heavy tails on a linear axis, the bulk."""
    grid, sample = result.grid, result.sample
    margin = max(0.1, 1 / np.sqrt(result.model.total)) * (sample.highest - sample.lowest)
    padded = np.clip([sample.lowest - margin, sample.highest + margin], *grid.bounds)
    lower, upper = np.where(grid.tails, padded, grid.bounds)
    if ax.get_xscale() == "log" and lower <= 0 < upper:
        lower = grid.edges[grid.edges > 0][0] / 2
    elif ax.get_xscale() == "linear" and grid.warp.kind != "linear" and sample.total:
        low, high = np.interp([0.1, 0.9], result.masses.cumsum(), grid.edges[1:])
        lower, upper = max(lower, low - 2 * (high - low)), min(upper, high + 2 * (high - low))
    if kind == "hazard":  # It diverges at an upper bound, and is unknown beyond the data.
        upper = min(upper, sample.highest, result.ppf(0.99))
    elif kind != "pdf" and sample.atoms.size:
        lower = min(lower, sample.atoms[0] - margin / 4)
        upper = max(upper, sample.atoms[-1] + margin / 4)
    return np.array([lower, upper])


def _divide_axis(ax: Axes, limits: Floats, interval_count: int) -> Floats:
    """Edges that are evenly spaced in the scale of the axis."""
    scale = ax.xaxis.get_transform()
    lower, upper = scale.transform(limits)
    return scale.inverted().transform(np.linspace(lower, upper, interval_count + 1)).clip(*limits)


def _select_points(ax: Axes, result: DensitySource, limits: Floats, kind: Kind) -> Floats:
    """The x values to plot. They exclude a pole at a bound, which would dominate the y range."""
    atoms = result.sample.atoms
    x = np.concatenate([result.grid.centers, atoms, np.nextafter(atoms, -np.inf)])
    x = np.union1d(_divide_axis(ax, limits, 500), x[(x > limits[0]) & (x < limits[1])])
    if kind in ("cdf", "sf"):
        return x
    breaks = _divide_axis(ax, limits, 100)
    max_height = (np.diff(result.cdf(breaks)) / np.diff(breaks)).max()
    return x[(result.pdf(x) < 1.5 * max_height) | ((x > breaks[1]) & (x < breaks[-2]))]


def _draw_empirical_cdf(ax: Axes, result: DensitySource, limits: Floats, kind: Kind) -> None:
    x, cdf, name = estimate_empirical_cdf(result.sample)
    if (sample := result.sample).binned:  # Only the values at the bins' edges are known.
        edges, name = result.grid.edges, "data"
        if sample.upper is not None:  # The grid has more edges within an open bin.
            lower = sample.lowest if np.isinf(sample.values[0]) else -np.inf
            upper = sample.highest if np.isinf(sample.upper[-1]) else np.inf
            edges = edges[(edges >= lower) & (edges <= upper)]
        x, cdf = edges, np.append(0, cdf)[np.searchsorted(x, edges, side="right")]
    shown = np.flatnonzero((x >= limits[0]) & (x <= limits[1]))
    shown = shown[:: shown.size // _MAX_STEPS + 1]
    style: dict[str, Any] = (
        {"marker": "o", "ms": 3, "ls": ""} if result.sample.binned else {"drawstyle": "steps-post"}
    )
    name = "noisy data" if result.sample.noise else name
    y = cdf[shown] if kind == "cdf" else 1 - cdf[shown]
    label = None if name in ax.get_legend_handles_labels()[1] else name
    ax.plot(x[shown], y, color=INK, lw=0.8, label=label, **style)


def _draw_histogram(ax: Axes, result: DensitySource, limits: Floats, color: str) -> None:
    sample = result.sample
    if not sample.total:
        return
    edges = _select_bar_edges(ax, result, limits)
    # One more bar on each side collects what is out of view.
    padded = np.concatenate([edges[:1] - np.ptp(edges), edges, edges[-1:] + np.ptp(edges)])
    padded[-2] = np.nextafter(edges[-1], np.inf)
    if sample.noise or sample.binned or not sample.is_indirect:
        name, values = "noisy data" if sample.noise else "data", sample.values
        if sample.upper is not None:  # An open bin has no bar.
            values = np.where(np.isinf(sample.upper), np.inf, values)
        probabilities = bin_counts(values, sample.multiplicities, padded)
        probabilities /= probabilities.sum()
    else:
        x, cdf, name = estimate_empirical_cdf(sample)
        probabilities = np.diff(np.append(0, cdf)[np.searchsorted(x, padded)])
    probabilities -= bin_counts(sample.atoms, sample.atom_masses, padded)
    if (hidden := probabilities[[0, -1]].sum()) > 0.01:
        name += f" ({hidden:.0%} out of view)"
    style: dict[str, Any] = {"fill": True, "color": GREY, "label": name}
    if any(isinstance(patch, StepPatch) for patch in ax.patches):  # Grey on grey cannot be read.
        style = {"color": color}
    ax.stairs(probabilities[1:-1].clip(0) / np.diff(edges), edges, alpha=0.5, **style)


def _select_bar_edges(ax: Axes, result: DensitySource, limits: Floats) -> Floats:
    """Whole cells, which avoid aliasing with rounded data."""
    edges, scale = result.grid.edges, ax.xaxis.get_transform()
    if result.sample.binned:
        return (
            edges[(edges >= limits[0]) & (edges <= limits[1])]
            if result.sample.is_indirect
            else edges
        )
    bulk = np.interp([0.05, 0.95], result.masses.cumsum(), edges[1:]).clip(*limits)
    fraction = max(np.ptp(scale.transform(bulk)) / np.ptp(scale.transform(limits)), 1e-3)
    bar_count = min(min(2.5 * result.sample.point_count ** (1 / 3), 50) / fraction, 200)
    indices = np.interp(_divide_axis(ax, limits, round(bar_count)), edges, np.arange(edges.size))
    return edges[np.unique(indices.round().astype(int))]


def _draw_rug_and_atoms(ax: Axes, result: DensitySource, limits: Floats) -> None:
    """A rug of few points, and each point mass as a fraction of the axes' height."""
    sample, transform = result.sample, ax.get_xaxis_transform()
    if sample.values.size <= _MAX_RUG_POINTS and not sample.binned:
        values = (
            sample.values if sample.upper is None else sample.values[sample.values == sample.upper]
        )
        shown = values[(values >= limits[0]) & (values <= limits[1])]
        ax.vlines(shown, 0, 0.025, color=INK, lw=0.5, alpha=0.6, transform=transform)
    if sample.atoms.size:
        masses = sample.atom_masses
        name = f"point mass{'es' * (masses.size > 1)} ({masses.sum():.0%})"
        transform = transform if sample.total else ax.transData
        ax.vlines(sample.atoms, 0, masses, color=INK, lw=2, transform=transform, label=name)
