"""The calls that turn data into a fit."""

import dataclasses
import hashlib
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from pmfield.arguments import check_count, check_interval, check_polynomial_sd, check_positive
from pmfield.data.histogram import read_histogram
from pmfield.data.reading import read_column
from pmfield.data.sample import Sample
from pmfield.data.table import read_sample
from pmfield.grids.grid import MAX_CELLS
from pmfield.grids.warp import Warp
from pmfield.io.records import FitRecord
from pmfield.jit import Floats
from pmfield.observations.analysis import analyze_sample
from pmfield.priors.factory import INTEGER_ORDERS, check_eta
from pmfield.priors.scale import ScalePrior
from pmfield.progress import start_progress
from pmfield.results.fit import Fit
from pmfield.saddle.model import Model
from pmfield.saddle.path import LaplacePath
from pmfield.selection.grid_builder import GridBuilder
from pmfield.selection.select import select_models
from pmfield.selection.tails import infer_tails

__all__ = ["check_effective_size", "check_period", "check_resolution"]
__all__ += ["fit", "fit_histogram", "fit_intervals"]

_COORDINATES = ("auto", "linear", "arcsinh", "log", "logit")


def fit(
    x: ArrayLike,
    *,
    eta: float | Literal["auto"] = "auto",
    ell: float | None = None,
    ell_prior: Any = None,
    bounds: tuple[float | None, float | None] | None = None,
    periodic: bool = False,
    grid_size: int | None = None,
    coordinate: str | Warp = "auto",
    resolution: float | Literal["auto"] | None = "auto",
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    atoms: ArrayLike | Literal["auto"] | None = "auto",
    polynomial_sd: float | None = None,
    stiffness: Literal["auto", "uniform", "varying"] = "auto",
    effective_size: float | Literal["auto"] | None = "auto",
    truncation: tuple[Any, Any] | None = None,
    noise: Any = None,
) -> Fit:
    """Learn a density from samples, by the saddle point of a smooth field.

    With no options, the fit averages over orders of smoothness and coordinates, and finds any
    rounding, point masses and serial dependence in the data. Printing it shows what was found.

    Parameters
    ----------
    x
        One column of real numbers: a list, an array, a series or a one-column table. NaN,
        ``None``, ``pd.NA`` and masked entries are left out and counted. It is never changed.
        An astropy or pint array is read in its own unit, and every other argument and query
        must then be plain numbers in that unit. A `scipy.stats.CensoredData` gives censored
        values. A DataArray with the dimensions ``chain`` and ``draw`` gives MCMC chains, whose
        autocorrelation is then allowed for.
    eta
        The order η of the derivative that the prior penalises: 1, 2, 3 or 4 or, on a circle, any
        number above 1/2.
    ell
        Holds the smoothness scale ℓ fixed, in the units of ``x``; it may be ``inf``. By default
        the fit averages over the posterior of ℓ. Needs an explicit ``eta``.
    ell_prior
        The prior on ℓ: a frozen SciPy ``lognorm``, ``loguniform``, ``gamma`` or ``invgamma``. By
        default log(ℓ/L) is Normal(log 0.1, 2.5²), for a grid of length L. Needs an explicit
        ``eta``.
    bounds
        ``(lower, upper)``, outside which the density is zero. Either may be ``None``, and the
        density then has a tail on that side.
    periodic
        Whether ``bounds`` are one turn of a circle. Values outside them are wrapped.
    grid_size
        The number of cells, at most 65,536. Rounded data may get fewer, since a cell holds whole
        rounding steps.
    coordinate
        The coordinate in which the field is smooth: ``"linear"`` (x itself), ``"arcsinh"``,
        ``"log"``, ``"logit"`` or a `Warp`. Given ``eta`` with both ``bounds``, with ``ell`` or
        with ``ell_prior``, ``"auto"`` means x itself.
    resolution
        The step to which the values were rounded. ``None`` or 0 takes them as exact.
    weights
        The relative importance of each value. Their scale is immaterial: the sample counts for
        Kish's effective number, (Σw)² / Σw². For exact values some may be negative, as in
        background subtraction, if their sum is at least three standard errors above zero.
    counts
        How many times each value occurred. The same as repeating it.
    atoms
        The values that are point masses, apart from the density. ``None`` allows none.
    polynomial_sd
        A normal prior of this standard deviation on the Legendre coefficients of the polynomials
        that smoothness leaves free. From 1e-100 to 1e100; by default their prior is flat.
    stiffness
        Whether the field is equally stiff everywhere, or looser where the data have fine detail.
    effective_size
        The number of independent points that the sample is worth. ``"auto"`` estimates it for
        chains, and for values whose order shows serial dependence. ``None`` takes the points as
        independent.
    truncation
        ``(lower, upper)``, the window outside which a value would not be in the sample at all.
        Each end is a number, ``None`` or one value for each point, as for delayed entry. The fit
        is the density before truncation.
    noise
        Additive measurement errors: a Gaussian standard deviation (one, or one for each point), or
        a frozen SciPy distribution. The fit is the density of the values without their errors, and
        ``bounds`` apply to those. It cannot be combined with censoring or truncation.

    Returns
    -------
    Fit
        A distribution, with its uncertainty and the saddle points of its models.

    See Also
    --------
    fit_histogram : The same from binned data.
    fit_intervals : The same from values that are known to lie in intervals.
    fit_intervals : The same from values that are known only to lie in intervals.

    Examples
    --------
    >>> import pmfield as pf
    >>> fit = pf.fit(pf.datasets.load("eruptions"))
    >>> bool(fit.pdf(4.4) > 5 * fit.pdf(3.0))
    True
    """
    return _fit_columns(
        x,
        None,
        _check_model_options(eta, ell, ell_prior, periodic, coordinate, polynomial_sd, stiffness),
        bounds=bounds,
        periodic=periodic,
        grid_size=grid_size,
        resolution=resolution,
        atoms=atoms,
        effective_size=effective_size,
        weights=weights,
        counts=counts,
        truncation=truncation,
        noise=noise,
    )


def fit_intervals(
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    eta: float | Literal["auto"] = "auto",
    ell: float | None = None,
    ell_prior: Any = None,
    bounds: tuple[float | None, float | None] | None = None,
    grid_size: int | None = None,
    coordinate: str | Warp = "auto",
    resolution: float | Literal["auto"] | None = "auto",
    weights: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    atoms: ArrayLike | Literal["auto"] | None = "auto",
    polynomial_sd: float | None = None,
    stiffness: Literal["auto", "uniform", "varying"] = "auto",
    effective_size: float | Literal["auto"] | None = "auto",
    truncation: tuple[Any, Any] | None = None,
) -> Fit:
    """Learn a density from values that are known only to lie in intervals.

    Parameters
    ----------
    lower, upper
        The ends of each interval. Equal ends are an exact value. ``upper=np.inf`` is a
        right-censored value, and ``lower=-np.inf`` a left-censored one.
    eta, ell, ell_prior, bounds, grid_size, coordinate, resolution, weights, counts, atoms
        As in `fit`.
    polynomial_sd, stiffness, effective_size, truncation
        As in `fit`.

    Examples
    --------
    >>> import numpy as np, pmfield as pf
    >>> months, has_event = np.array([3, 5, 6, 9, 12, 12]), np.array([1, 1, 0, 1, 0, 0])
    >>> fit = pf.fit_intervals(months, np.where(has_event, months, np.inf), bounds=(0, None))
    >>> bool(fit.sf(12) > 0.2)
    True
    """
    return _fit_columns(
        lower,
        upper,
        _check_model_options(eta, ell, ell_prior, False, coordinate, polynomial_sd, stiffness),
        bounds=bounds,
        periodic=False,
        grid_size=grid_size,
        resolution=resolution,
        atoms=atoms,
        effective_size=effective_size,
        weights=weights,
        counts=counts,
        truncation=truncation,
        noise=None,
    )


def fit_histogram(
    counts: ArrayLike,
    edges: ArrayLike,
    *,
    eta: float | Literal["auto"] = "auto",
    ell: float | None = None,
    ell_prior: Any = None,
    periodic: bool = False,
    coordinate: str | Warp = "auto",
    polynomial_sd: float | None = None,
    stiffness: Literal["auto", "uniform", "varying"] = "auto",
) -> Fit:
    """Learn a density from a histogram, such as the output of `numpy.histogram`.

    Parameters
    ----------
    counts
        The number of points in each bin. Fractional counts are taken at face value, so scale a
        weighted histogram to its effective number of points first.
    edges
        The increasing edges of the bins, which may be unequal. They give the bounds and the cells.
        The first may be ``-np.inf`` and the last ``np.inf``: such an open bin gets a tail.
    eta, ell, ell_prior, periodic, coordinate, polynomial_sd, stiffness
        As in `fit`.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import pmfield as pf
    >>> fit = pf.fit_histogram([3, 20, 41, 30, 6], [0, 1, 2, 3, 5, 10])
    >>> fit.grid.size
    5
    """
    options = _check_model_options(
        eta, ell, ell_prior, periodic, coordinate, polynomial_sd, stiffness
    )
    sample, bin_edges = read_histogram(counts, edges)
    bounds = float(bin_edges[0]), float(bin_edges[-1])
    check_period(bounds, periodic, "edges")
    observations, recording = analyze_sample(sample, bounds, periodic, None, np.empty(0), None)
    builder = GridBuilder(observations, bounds, bool(periodic), bin_edges[np.isfinite(bin_edges)])
    return _build_fit(builder, dataclasses.replace(sample, recording=recording), options)


def _fit_columns(
    x: Any,
    upper: Any,
    options: dict[str, Any],
    *,
    bounds: Any,
    periodic: bool,
    grid_size: int | None,
    resolution: Any,
    atoms: Any,
    effective_size: Any,
    **columns: Any,
) -> Fit:
    if grid_size is not None:
        options["grid_size"] = check_count("grid_size", grid_size, 2, MAX_CELLS)
    effective_size = check_effective_size(effective_size)
    resolution, atoms = check_resolution(resolution), _check_atoms(atoms)
    ends = check_interval("bounds", (None, None) if bounds is None else bounds, open_ends=True)
    check_period(ends, periodic, "bounds")
    sample = read_sample(x, upper, bounds=ends, periodic=periodic, **columns)
    observations, recording = analyze_sample(
        sample, ends, periodic, resolution, atoms, effective_size
    )
    is_fractional = options["eta"] not in ("auto", *INTEGER_ORDERS)
    builder = GridBuilder(observations, ends, bool(periodic), equal=is_fractional)
    if not recording.total:  # The field of a discrete distribution has no mass, and few points.
        options["polynomial_sd"] = None if periodic else options["polynomial_sd"] or 1.0
    return _build_fit(builder, dataclasses.replace(sample, recording=recording), options)


def check_period(bounds: tuple[float, float], periodic: bool, argument: str) -> None:
    if periodic and np.isinf(bounds).any():
        raise ValueError(
            f"periodic=True needs both bounds, one turn apart, but {argument} give {bounds!r}. "
            "Pass, for example, bounds=(0, 360)."
        )


@start_progress("Fitting")
def _build_fit(builder: GridBuilder, sample: Sample, options: dict[str, Any]) -> Fit:
    models, weights, candidates = select_models(builder, **options)
    paths, model = tuple(map(LaplacePath, models)), models[0]
    nonempty_count = np.count_nonzero(model.likelihood.counts)
    if model.has_flat_polynomials and model.ell is None and nonempty_count < model.eta:
        raise ValueError(
            f"With eta={model.eta} the evidence is improper: the data fill only {nonempty_count} "
            f"cells, so it grows without limit as ℓ falls. Use eta={nonempty_count} or lower, set "
            "polynomial_sd, or fix ell."
        )
    masses = weights[0] * paths[0].mean_masses
    for weight, path in zip(weights[1:], paths[1:], strict=True):
        masses += weight * path.model.grid.transfer_masses(path.mean_masses, model.grid)
    sample = dataclasses.replace(sample, seed=_derive_seed(model, sample))
    return Fit(
        paths, sample, FitRecord(masses, candidates, weights), infer_tails(builder, model, masses)
    )


def _derive_seed(model: Model, sample: Sample) -> int:
    """A digest of the binned data: its cost is independent of the number and order of points."""
    parts = [model.packed_likelihood, model.grid.edges, sample.atoms, sample.atom_counts]
    encoded = (np.concatenate(parts) + 0.0).astype("<f8").tobytes()  # Adding 0.0 clears −0.0.
    return int.from_bytes(hashlib.blake2b(encoded, digest_size=7).digest())


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def check_effective_size(size: Any) -> float | Literal["auto"] | None:
    return size if size is None or _is_auto(size) else check_positive("effective_size", size)


def check_resolution(resolution: Any) -> float | Literal["auto"] | None:
    if _is_auto(resolution):
        return "auto"
    if resolution is None or (np.isscalar(resolution) and resolution == 0):
        return None
    return check_positive("resolution", resolution)


def _check_atoms(atoms: Any) -> Floats | Literal["auto"]:
    if _is_auto(atoms):
        return "auto"
    values = read_column("atoms", [] if atoms is None else atoms)
    if not np.isfinite(values).all():
        raise ValueError(f'atoms must be "auto", None or finite values of x, but is {atoms!r}.')
    return values


def _check_model_options(
    eta: Any,
    ell: Any,
    ell_prior: Any,
    periodic: Any,
    coordinate: Any,
    polynomial_sd: Any,
    stiffness: Any,
) -> dict[str, Any]:
    """Check the arguments that describe the model, before any time is spent on the data."""
    if not isinstance(periodic, bool | np.bool_):
        raise TypeError(
            f"periodic must be True or False, but is {periodic!r}. The period comes from bounds."
        )
    if not _is_auto(eta):
        eta = check_eta(eta, bool(periodic))
    elif ell is not None or ell_prior is not None:
        raise ValueError(
            f"{'ell_prior' if ell is None else 'ell'} needs an explicit eta, since ℓ means "
            "something else at each order. Pass, for example, eta=2."
        )
    if ell is not None:
        ell = check_positive("ell", ell, infinite=True)
        if ell_prior is not None:
            raise ValueError("ell fixes ℓ, so ell_prior would have no effect. Pass only one.")
    if ell_prior is not None:
        ell_prior = ScalePrior.from_scipy(ell_prior)
    kind = coordinate.kind if isinstance(coordinate, Warp) else coordinate
    if not isinstance(kind, str) or kind not in _COORDINATES:
        raise ValueError(
            f"coordinate is {coordinate!r}. Use {', '.join(map(repr, _COORDINATES))} or a Warp."
        )
    if periodic and kind not in ("auto", "linear"):
        raise ValueError(f"A circle cannot be warped, but coordinate is {kind!r}. Leave it out.")
    if polynomial_sd is not None:
        polynomial_sd = check_polynomial_sd(polynomial_sd)
        if periodic:
            raise ValueError("A circle has no free polynomials. Leave polynomial_sd out.")
    return {
        "eta": eta,
        "ell": ell,
        "ell_prior": ell_prior,
        "polynomial_sd": polynomial_sd,
        "coordinate": coordinate,
        "stiffness": stiffness,
    }
