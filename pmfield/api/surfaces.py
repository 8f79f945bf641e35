"""The calls that fit a two-dimensional field: a joint density, a conditional one, or groups."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from pmfield.api.fitting import check_effective_size, check_period, check_resolution
from pmfield.arguments import check_count, check_interval
from pmfield.data.checks import check_same_index
from pmfield.data.reading import get_column_name
from pmfield.data.table import flatten_chains
from pmfield.io.surface_record import SurfaceRecord
from pmfield.jit import Floats
from pmfield.observations.pairs import Axis, Pairs, read_pairs
from pmfield.progress import start_progress
from pmfield.results.conditional import ConditionalFit
from pmfield.results.groups import GroupsFit
from pmfield.results.joint import JointFit
from pmfield.saddle.surface_model import Kind
from pmfield.selection.groups import select_group_models
from pmfield.selection.surfaces import MAX_BASIS_SIZE, MIN_BASIS_SIZE, select_surfaces
from pmfield.threads import limit_blas_threads

__all__ = ["MAX_GROUPS", "fit_conditional", "fit_groups", "fit_joint"]

type Bounds = tuple[float | None, float | None] | None
type Setting = float | Literal["auto"] | None

MAX_GROUPS = 50
_MIN_RELATIVE_STEP = 0.01  # Of a column's range. Finer rounding leaves no noticeable bias.


@start_progress("Fitting")
@limit_blas_threads()
def fit_joint(
    x: ArrayLike,
    y: ArrayLike,
    *,
    bounds: tuple[Bounds, Bounds] | None = None,
    periodic: bool | tuple[bool, bool] = False,
    resolution: Setting | tuple[Setting, Setting] = "auto",
    weights: ArrayLike | None = None,
    effective_size: Setting = "auto",
    basis_size: int | None = None,
) -> JointFit:
    """Learn the joint density of two variables.

    The coordinates, the scale along each axis and the local stiffness are found from the data.

    Parameters
    ----------
    x, y
        Two columns of equal length, as in `fit`. A row with a missing entry is left out.
    bounds
        ``(x_bounds, y_bounds)``, each as in `fit`.
    periodic, resolution
        As in `fit`: one value for both axes, or a pair.
    weights, effective_size
        As in `fit`. Weights must not be negative.
    basis_size
        The number of splines along each axis, from 6 to 48. By default it follows the detail in
        the data, up to 32.

    Examples
    --------
    >>> import pmfield as pf
    >>> joint = pf.fit_joint(pf.datasets.load("eruptions"), pf.datasets.load("waiting"))
    >>> bool(joint.pdf(4.4, 80) > 100 * joint.pdf(4.4, 50))
    True
    """
    settings = zip(
        "xy",
        _check_pair("bounds", (None, None) if bounds is None else bounds, "(x_bounds, y_bounds)"),
        _check_pair("periodic", _repeat_scalar(periodic), "of booleans"),
        _check_pair("resolution", _repeat_scalar(resolution), "of steps"),
        strict=True,
    )
    first, second = (_check_axis(*each) for each in settings)
    size = _check_basis_size(basis_size)
    pairs = read_pairs((first, second), (x, y), weights, check_effective_size(effective_size))
    return JointFit(_fit_surface(pairs, "joint", size))


@start_progress("Fitting")
@limit_blas_threads()
def fit_conditional(
    y: ArrayLike,
    *,
    given: ArrayLike,
    bounds: Bounds = None,
    periodic: bool = False,
    given_period: tuple[float, float] | None = None,
    resolution: Setting = "auto",
    weights: ArrayLike | None = None,
    effective_size: Setting = "auto",
    basis_size: int | None = None,
) -> ConditionalFit:
    """Learn the density of y at each value of a numeric covariate.

    The density may shift, widen, skew or split along the covariate. Where the data show no
    dependence, it shrinks to one density for all values.

    Parameters
    ----------
    y, given
        The response and the covariate. A row with a missing entry is left out.
    bounds, periodic, resolution
        Those of y, as in `fit`.
    given_period
        ``(lower, upper)`` of one turn, if the covariate is periodic, such as ``(0, 24)`` for hours.
    weights, effective_size, basis_size
        As in `fit_joint`.

    Examples
    --------
    >>> import pmfield as pf
    >>> fit = pf.fit_conditional(pf.datasets.load("waiting"), given=pf.datasets.load("eruptions"))
    >>> bool(fit.ppf(0.5, given=4.5) > fit.ppf(0.95, given=2.0))
    True
    """
    covariate = Axis("given", modeled=False)
    if given_period is not None:
        covariate = covariate._replace(
            bounds=check_interval("given_period", given_period), periodic=True
        )
    axes, size = (
        (_check_axis("y", bounds, periodic, resolution), covariate),
        _check_basis_size(basis_size),
    )
    pairs = read_pairs(axes, (y, given), weights, check_effective_size(effective_size))
    return ConditionalFit(_fit_surface(pairs, "conditional", size))


@start_progress("Fitting")
@limit_blas_threads()
def fit_groups(
    x: ArrayLike,
    groups: ArrayLike,
    *,
    bounds: Bounds = None,
    periodic: bool = False,
    resolution: Setting = "auto",
    weights: ArrayLike | None = None,
    effective_size: Setting = "auto",
    basis_size: int | None = None,
) -> GroupsFit:
    """Learn a density for each group, as one shared field plus a smooth deviation.

    The size of the deviations is learned, so a small group borrows its shape from the others.

    Parameters
    ----------
    x
        One column, as in `fit`.
    groups
        The label of each value: from 2 to 50 distinct ones. A row with a missing entry is left out.
    bounds, periodic, resolution, weights, effective_size
        As in `fit`. Weights must not be negative.
    basis_size
        The number of splines, from 6 to 48. The default is 28.

    Examples
    --------
    >>> import pmfield as pf
    >>> is_long = pf.datasets.load("eruptions") > 3
    >>> fit = pf.fit_groups(pf.datasets.load("waiting"), is_long)
    >>> fit.log_bayes_factor > 100
    True
    """
    import pandas as pd

    axes = _check_axis("x", bounds, periodic, resolution), Axis("groups", modeled=False)
    size, effective_size = _check_basis_size(basis_size), check_effective_size(effective_size)
    check_same_index("groups", groups, x)
    column = flatten_chains(groups)
    if isinstance(column, str) or np.ndim(column) != 1:
        raise TypeError(f"groups must be one column of labels, but has shape {np.shape(column)}.")
    codes, labels = pd.factorize(pd.Series(column), sort=True)
    if not 2 <= len(labels) <= MAX_GROUPS:
        remedy = "pmfield.fit" if len(labels) < 2 else "pmfield.fit_conditional, or merge some"
        raise ValueError(
            f"groups must have from 2 to {MAX_GROUPS} distinct labels, but has {len(labels):,}. "
            f"Use {remedy}."
        )
    named = pd.Series(np.where(codes < 0, np.nan, codes), name=get_column_name(groups))
    index = getattr(x, "index", None)
    named = (
        named.set_axis(index) if isinstance(index, pd.Index) and len(index) == len(named) else named
    )
    pairs = read_pairs(axes, (x, named), weights, effective_size)
    if empty := sorted(set(range(len(labels))) - set(np.unique(pairs.samples[1].values))):
        raise ValueError(
            f"The group {labels[empty[0]]!r} has no values of x that count. Leave its rows out."
        )
    components, log_bayes_factor = select_group_models(pairs, effective_size, size)
    record = SurfaceRecord(
        pairs, tuple(components), None, False, tuple(labels.tolist()), log_bayes_factor
    )
    return GroupsFit(record)


def _fit_surface(pairs: Pairs, kind: Kind, basis_size: int | None) -> SurfaceRecord:
    """Coarsely rounded points are drawn again from a first fit: one step of stochastic EM."""
    record = SurfaceRecord(pairs, tuple(select_surfaces(pairs, kind, basis_size)))
    if (pairs.steps < _MIN_RELATIVE_STEP * np.ptp(pairs.points, axis=1)).all():
        return record
    joint, conditional = JointFit(record), ConditionalFit(record)

    def compute_logpdf(points: Floats) -> Floats:
        return (
            joint.logpdf(*points)
            if kind == "joint"
            else conditional.logpdf(points[0], given=points[1])
        )

    return SurfaceRecord(
        pairs, tuple(select_surfaces(pairs.impute_points(compute_logpdf), kind, basis_size))
    )


def _check_axis(argument: str, bounds: Any, periodic: Any, resolution: Any) -> Axis:
    if not isinstance(periodic, bool | np.bool_):
        raise TypeError(f"periodic must be True or False for {argument}, but is {periodic!r}.")
    name = f"bounds of {argument}"
    ends = check_interval(name, (None, None) if bounds is None else bounds, open_ends=True)
    check_period(ends, bool(periodic), name)
    return Axis(argument, ends, bool(periodic), check_resolution(resolution))


def _check_basis_size(size: Any) -> int | None:
    return None if size is None else check_count("basis_size", size, MIN_BASIS_SIZE, MAX_BASIS_SIZE)


def _repeat_scalar(value: Any) -> Any:
    return value if isinstance(value, tuple | list) else (value, value)


def _check_pair(name: str, value: Any, form: str) -> Any:
    if isinstance(value, str) or not hasattr(value, "__len__") or len(value) != 2:
        raise TypeError(f"{name} must be a pair {form}, but is {value!r}.")
    return value
