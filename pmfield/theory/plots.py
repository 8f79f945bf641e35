"""Figures of learning curves and evidences, with theory overlaid."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from scipy.interpolate import RectBivariateSpline

from pmfield.plots import style
from pmfield.plots.scale import METHOD_STYLES, move_legend_above
from pmfield.theory.laws import predicted_ell_star, predicted_kl
from pmfield.validation.formatting import METHOD_LABELS

__all__ = [
    "plot_ell_star",
    "plot_evidence_errors",
    "plot_evidence_surface",
    "plot_learning_curve",
    "plot_occam_razor",
]


def plot_learning_curve(
    curve: xr.Dataset,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: str | None = None,
    theory: bool = True,
) -> Axes:
    """Draw the mean KL divergence of a `learning_curve`, with its standard errors.

    With ``theory``, a line shows `predicted_kl`, if the learner has a single η. It is for a flat
    density, and lies a little above the points. Each call on one ``ax`` takes the next colour.
    """
    kl = curve["kl"].transpose("size", "repeat").to_numpy()
    error = kl.std(axis=1) / np.sqrt(max(kl.shape[1] - 1, 1))
    predict = predicted_kl if theory else None
    ax = _plot_against_size(curve, kl.mean(axis=1), error, predict, ax, label, color)
    return style.finalize_axes(ax, "N", "mean KL divergence Λ (nats)")


def plot_ell_star(
    curve: xr.Dataset,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: str | None = None,
    theory: bool = True,
) -> Axes:
    """Draw the median and quartiles of ℓ* in a `learning_curve`, over `predicted_ell_star`.

    An infinite median is left out, and an infinite quartile has no bar.
    """
    ells = curve["ell_star"].transpose("size", "repeat").to_numpy()
    quartiles = np.quantile(ells, [0.25, 0.5, 0.75], axis=1, method="inverted_cdf")
    quartiles[1] = np.median(ells, axis=1)
    lower, median, upper = np.where(np.isfinite(quartiles), quartiles, np.nan)
    error = np.nan_to_num([median - lower, upper - median])
    predict = predicted_ell_star if theory and "ell" not in curve.attrs else None
    return style.finalize_axes(
        _plot_against_size(curve, median, error, predict, ax, label, color), "N", "ℓ*"
    )


def plot_evidence_errors(errors: xr.DataArray, ax: Axes | None = None) -> Axes:
    """Draw each method's mean absolute error in `measure_evidence_errors`, against N."""
    ax = style.get_axes(ax)
    for method in errors["approximation"].to_numpy():
        (color, line), label = METHOD_STYLES[method], METHOD_LABELS[method]
        means = abs(errors.sel(approximation=method)).mean("repeat")
        ax.loglog(errors["size"], means, color=color, ls=line, marker="o", ms=4, label=label)
    move_legend_above(style.finalize_axes(ax, "N", "error of the log evidence (nats)"), 4)
    return ax


def plot_occam_razor(razor: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draw the log evidence against K, from `occam_razor` or `truncated_field`.

    The fit is drawn too, where there is one. Its difference from the evidence is the complexity.
    """
    ax, k = style.get_axes(ax), razor["parameters"]
    if "fit" in razor:
        fit, evidence = razor["fit"], razor["log_evidence"]
        ax.plot(k, fit, ".-", color=style.INK, label="fit: maximum log-likelihood")
        ax.fill_between(k, fit, evidence, color=style.GREY, alpha=0.3, lw=0, label="complexity")
        ax.plot(k, evidence, ".-", color=style.GREEN, label="evidence, large N")
    ax.plot(k, razor["laplace"], ".--", color=style.BLUE, label="evidence, Laplace")
    if "mcmc" in razor:
        mcmc, error = razor["mcmc"], razor["mcmc_error"]
        ax.errorbar(k, mcmc, error, fmt="o", color=style.RED, mfc="none", label="evidence, MCMC")
    # Too few parameters, or a failed expansion, can lie hundreds of nats below what matters.
    top, laplace = float(razor.get("fit", razor["laplace"]).max()), razor["laplace"].to_numpy()
    top = np.fmax(top, laplace.max())
    depth = min(2 * (top - laplace[-1]) + 30, top - laplace.min()) + 1
    ax.set_ylim(top - 1.05 * depth, top + 0.05 * depth)
    ax.locator_params(axis="x", integer=True)
    return style.finalize_axes(ax, "parameters K", "log probability of the sample (nats)")


def plot_evidence_surface(surface: xr.DataArray, ax: Axes | None = None) -> Axes:
    """Draw an `evidence_surface` as contours, in nats below its highest point."""
    ax = style.get_axes(ax)
    surface = surface.sortby(["eta", "ell"]).transpose("eta", "ell")
    if min(surface.shape) < 4:
        raise ValueError("surface needs at least four etas and four ells to draw contours.")
    # The ridge is narrow and slanted, and straight lines between samples would break it up.
    sampled = surface["eta"].to_numpy(), np.log(surface["ell"].to_numpy())
    etas, log_ells = (np.linspace(axis[0], axis[-1], 200) for axis in sampled)
    fine = RectBivariateSpline(*sampled, surface)(etas, log_ells)
    ax.set_xscale("log")
    levels = [1, 3, 10, 30, 100]
    lines = ax.contour(np.exp(log_ells), etas, fine.max() - fine, levels, colors=style.BLUE)
    ax.clabel(lines, fmt="−%g", fontsize="small")
    return style.finalize_axes(ax, "ℓ", "η")


def _plot_against_size(
    curve: xr.Dataset,
    values: Any,
    errors: Any,
    predict: Callable[..., Any] | None,
    ax: Axes | None,
    label: str | None,
    color: str | None,
) -> Axes:
    ax, sizes, settings = style.get_axes(ax), curve["size"].to_numpy(), dict(curve.attrs)
    color = color or style.PALETTE[len(ax.containers) % len(style.PALETTE)]
    nuts = settings.pop("estimator") == "nuts"
    etas = np.ravel(settings.pop("eta", []))
    if predict is not None and etas.size == 1:
        fine = np.geomspace(sizes.min(), sizes.max(), 30)
        ax.plot(fine, predict(fine, eta=etas[0], **settings), color=color, linewidth=1)
    if label is None:
        label = f"ηₐ = {settings['target_eta']:g}, ℓₐ = {settings['target_ell']:g}"
        label += f", ℓ = {settings['ell']:g}" if "ell" in settings else ", ℓ*"
        label += ", NUTS" * nuts
    marker_options: Any = {"fmt": "s", "mfc": "none", "ms": 8} if nuts else {"fmt": "o", "ms": 4}
    ax.errorbar(sizes, values, errors, color=color, elinewidth=1, label=label, **marker_options)
    ax.set(xscale="log", yscale="log")
    return ax
