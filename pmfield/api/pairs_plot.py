"""The corner plot of a table or of a trace."""

from __future__ import annotations  # Lets inspect.signature skip types that are not imported.

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import delayed

from pmfield.api.fitting import fit
from pmfield.api.surfaces import Bounds, fit_joint
from pmfield.data.reading import read_column
from pmfield.data.table import flatten_chains
from pmfield.progress import run_tasks, start_progress
from pmfield.results.fit import Fit
from pmfield.results.joint import JointFit
from pmfield.saddle.newton import ConvergenceError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["plot_pairs"]

MAX_VARIABLES = 12


@start_progress("Plotting")
def plot_pairs(
    data: Any,
    var_names: str | Sequence[Any] | None = None,
    *,
    bounds: Mapping[Any, Bounds] | None = None,
    weights: Any = None,
    probs: Sequence[float] = (0.5, 0.9),
    n_jobs: int | None = None,
) -> Figure:
    """Draw a corner plot: each variable's density, and probability contours for each pair.

    A pair that has no joint density, such as one with a binary column, is drawn as points.

    Parameters
    ----------
    data
        A table, a mapping of columns, an array with one column for each variable, or a PyMC
        trace. A trace's serial dependence is taken into account.
    var_names
        The columns or variables to show: by default all numeric ones. Each element of a vector
        counts as one variable, and there may be from 2 to 12.
    bounds
        The bounds of some of the variables, by name.
    weights
        As in `fit_joint`.
    probs
        The mass within each contour.
    n_jobs
        The number of workers for the fits, as in joblib; −1 uses every core.
    """
    from pmfield.plots.surfaces import draw_scatter, plot_corner

    columns = _select_columns(data, [var_names] if isinstance(var_names, str) else var_names)
    if not 2 <= len(columns) <= MAX_VARIABLES:
        raise ValueError(
            f"plot_pairs takes from 2 to {MAX_VARIABLES} variables, but got {len(columns)}. Choose "
            "them with var_names."
        )
    bounds = bounds or {}
    if unknown := set(bounds) - {name for name, _ in columns.values()}:
        raise ValueError(f"bounds names {sorted(map(str, unknown))}, which are not plotted.")
    values = [column for _, column in columns.values()]
    limits = [bounds.get(name) for name, _ in columns.values()]
    pairs = list(combinations(range(len(values)), 2))
    tasks = [
        delayed(_fit_column)(label, column, ends, weights)
        for label, column, ends in zip(columns, values, limits, strict=True)
    ]
    tasks += [
        delayed(_fit_pair)(values[i], values[j], (limits[i], limits[j]), weights) for i, j in pairs
    ]
    panels = [(i, i) for i in range(len(values))] + pairs
    fits = dict(zip(panels, run_tasks(tasks, n_jobs, "Plotting"), strict=True))

    def draw_panel(ax: Axes, row: int, column: int) -> None:
        if row == column:
            fits[row, row].plot(ax, prob=None)
        elif joint := fits[column, row]:
            joint.plot(ax, probs=probs, data=joint.record.pairs.points.shape[1] <= 1000)
        else:
            points = (flatten_chains(values[index]) for index in (column, row))
            draw_scatter(ax, *(read_column("data", each, allow_unit=True) for each in points))

    return plot_corner(list(columns), draw_panel)


def _fit_column(label: str, values: Any, bounds: Any, weights: Any) -> Fit:
    try:
        return fit(values, bounds=bounds, weights=weights)
    except ValueError as error:
        raise ValueError(f"Cannot plot {label!r}. {error}") from None


def _fit_pair(x: Any, y: Any, bounds: Any, weights: Any) -> JointFit | None:
    """``None`` if the pair has no joint density. ``_fit_column`` reports a column's own errors."""
    try:
        return fit_joint(x, y, bounds=bounds, weights=weights)
    except ValueError, ConvergenceError:
        return None


def _select_columns(data: Any, names: Sequence[Any] | None) -> dict[str, tuple[Any, Any]]:
    """For each panel's label, the variable's name and its values."""
    if "posterior" in getattr(data, "children", ()):
        data = data["posterior"].to_dataset()
    elif isinstance(data, np.ndarray) and data.ndim == 2:
        data = dict(enumerate(data.T))
    elif hasattr(type(data), "columns"):
        data = {name: data[name] for name in getattr(data, "column_names", data.columns)}
    if not isinstance(data, Mapping):
        raise TypeError(f"data must be a table or a trace, but has type {type(data).__name__}.")
    if missing := [name for name in names or () if name not in data]:
        raise ValueError(f"var_names holds {missing}, but data has only {list(data)}.")
    columns = {}
    for name in names or [key for key in data if np.asarray(data[key]).dtype.kind in "fiu"]:
        column = data[name]
        dimensions = getattr(column, "dims", ())
        others = (
            [d for d in dimensions if d not in ("chain", "draw")] if "draw" in dimensions else []
        )
        for indices in np.ndindex(*(column.sizes[d] for d in others)):
            element = column.isel(dict(zip(others, indices, strict=True))) if others else column
            coordinates = ", ".join(
                str(column[d].values[i]) for d, i in zip(others, indices, strict=True)
            )
            columns[f"{name}[{coordinates}]" if others else str(name)] = name, element
            if len(columns) > MAX_VARIABLES:
                return columns
    return columns
