"""What a fit and a posterior have in common: one distribution, and draws around it."""

from __future__ import annotations  # Lets inspect.signature skip types that are not imported.

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from pmfield.arguments import check_array_size, check_count, check_probability, check_seed
from pmfield.data.binning import find_cell_indices
from pmfield.data.sample import Sample
from pmfield.distributions.continuous import ContinuousDensity
from pmfield.distributions.distribution import Distribution, read_points
from pmfield.distributions.ensemble import KINDS, Ensemble, Kind
from pmfield.distributions.tails import Tails
from pmfield.estimate import Estimate
from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.mcmc.draws import Draws
from pmfield.progress import iterate_with_progress
from pmfield.results.delegation import PointMethod, QuantileMethod, forward_method
from pmfield.results.display import Tabulated
from pmfield.results.model_check import ModelCheck
from pmfield.saddle.model import Model
from pmfield.validation.model_check import scan_residuals

if TYPE_CHECKING:
    from arviz_stats.utils import ELPDData
    from matplotlib.axes import Axes
    from pandas import DataFrame
    from xarray import DataTree

__all__ = ["Result"]

_DISCRETE_DRAW_COUNT = 4000
_MODE_DRAW_COUNT = 1000


def _check_kind(kind: Any) -> Kind:
    if not isinstance(kind, str) or kind not in KINDS:
        raise ValueError(f"kind is {kind!r}. Use {', '.join(map(repr, KINDS))}.")
    return cast(Kind, kind)


def _check_function(function: Any) -> None:
    if not callable(function):
        raise TypeError(
            f"function must be callable, such as lambda d: d.mean(), but is {function!r}."
        )


class Result(Tabulated, ABC):
    """A learned density, with the methods of a SciPy distribution, and its uncertainty."""

    model: Model
    sample: Sample
    tails: Tails = (None, None)
    _label: str

    @property
    @abstractmethod
    def masses(self) -> Floats:
        """The estimated probability of each cell, given that a point is on no point mass."""

    @property
    @abstractmethod
    def draws(self) -> Draws:
        """The leading model's ``log_scale``, log(ℓ/L), and ``log_density``, by chain and draw."""

    @property
    def pooled_log_density(self) -> Floats:
        """Draws of the average over models, by chain, draw and cell."""
        return self.draws.log_density

    @property
    def grid(self) -> Grid:
        """The cells on which the field is defined."""
        return self.model.grid

    @property
    def eta(self) -> float:
        """The order of the derivative that the prior penalises."""
        return self.model.eta

    @cached_property
    def distribution(self) -> Distribution:
        """The estimate alone, without its uncertainty."""
        counts = np.append(self.sample.total, self.sample.atom_counts)
        density = ContinuousDensity.from_masses(self.grid, self.masses, self.tails)
        return Distribution(density, self.sample.atoms, counts / counts.sum())

    pdf = cast(PointMethod, forward_method(Distribution.pdf))
    logpdf = cast(PointMethod, forward_method(Distribution.logpdf))
    cdf = cast(PointMethod, forward_method(Distribution.cdf))
    logcdf = cast(PointMethod, forward_method(Distribution.logcdf))
    logsf = cast(PointMethod, forward_method(Distribution.logsf))
    hazard = cast(PointMethod, forward_method(Distribution.hazard))
    sf = cast(PointMethod, forward_method(Distribution.sf))
    ppf = cast(QuantileMethod, forward_method(Distribution.ppf))
    isf = cast(QuantileMethod, forward_method(Distribution.isf))
    rvs = forward_method(Distribution.rvs)
    mean = forward_method(Distribution.mean)
    median = forward_method(Distribution.median)
    var = forward_method(Distribution.var)
    std = forward_method(Distribution.std)
    moment = forward_method(Distribution.moment)
    interval = forward_method(Distribution.interval)
    hdi = forward_method(Distribution.hdi)
    expect = forward_method(Distribution.expect)
    support = forward_method(Distribution.support)
    modes = forward_method(Distribution.modes)

    def band(
        self, x: ArrayLike, prob: float = 0.9, *, kind: Kind = "pdf", simultaneous: bool = False
    ) -> tuple[Floats, Floats]:
        """An equal-tailed credible band ``(lower, upper)`` for ``pdf(x)``.

        It holds the truth at each point with probability ``prob`` or, if ``simultaneous``, at all
        points at once. ``kind`` may also be ``"cdf"``, ``"sf"`` or ``"hazard"``.
        """
        x, prob, kind = read_points(x), check_probability("prob", prob), _check_kind(kind)
        lower, upper = self._ensemble.compute_band(x, prob, kind, simultaneous)
        return lower, upper

    def pdf_draws(self, x: ArrayLike, count: int | None = None) -> Floats:
        """``count`` plausible densities at x, of shape ``(count, *x.shape)``.

        ``count`` defaults to 100, or to the number of draws if that is smaller.
        """
        x, count = read_points(x), self._resolve_count(count, 100)
        check_array_size("count × x.size", count * x.size, "Reduce count or the size of x.")
        return self.draws_of(lambda draw: draw.pdf(x), count)

    def draws_of(self, function: Callable[[Distribution], Any], count: int | None = None) -> Floats:
        """Posterior draws of any function of the density, such as ``lambda d: d.ppf(0.9)``.

        ``function`` is given each of ``count`` plausible densities as a distribution. On a circle
        their means lie within half a turn of the estimate's, even if that is past a bound.
        ``count`` defaults to 1,000, or to the number of draws if that is smaller.
        """
        _check_function(function)
        count, total = self._resolve_count(count, 1000), len(self._ensemble.log_density)
        # The models' draws alternate regularly, so an offset keeps the stride from aliasing.
        check_count("count", count, 1, total)
        starts = np.arange(count + 1) * total // count
        indices = starts[:-1] + np.random.default_rng(0).integers(np.diff(starts))
        tracked = iterate_with_progress(indices, "Evaluating draws")
        return np.array([function(self._ensemble.build_distribution(i)) for i in tracked])

    def estimate(self, function: Callable[[Distribution], Any], count: int = 1000) -> Estimate:
        """The posterior mean, sd and Monte Carlo error of what `draws_of` draws.

        If ``function`` returns an array, each of the three is an array of that shape.
        """
        _check_function(function)
        count = check_count("count", count, 1)
        values = self.draws_of(function, min(count, len(self._ensemble.log_density)))
        if values.ndim == 1:
            return Estimate.from_draws(values[None])
        return Estimate.from_array_draws(values[None])

    def entropy(self) -> Estimate:
        """The entropy in nats of the continuous part or, without one, of the point masses."""
        return Estimate.from_draws(self._ensemble.compute_entropies().reshape(self._draw_shape))

    def summarize_modes(self) -> DataFrame:
        """The ``location``, ``prominence`` and ``probability`` of each mode, most probable first.

        The prominence is the mode's height above the lowest density between it and a higher mode.
        The probability is that of such a rise, after allowing for the search over all locations.
        """
        from pandas import DataFrame

        from pmfield.distributions.mode_probability import compute_mode_probabilities

        ensemble, locations, estimate = self._ensemble, self.modes(), self.distribution
        rows = slice(None, None, max(len(ensemble.log_density) // _MODE_DRAW_COUNT, 1) | 1)
        if estimate.continuous_mass:
            widths, peaks = self.grid.spans, find_cell_indices(locations, self.grid.edges)
            masses, draws = (
                estimate.continuous_mass * self.masses,
                np.exp(ensemble.log_density[rows]) * widths,
            )
        else:
            widths, peaks = np.ones(estimate.atoms.size), np.searchsorted(estimate.atoms, locations)
            masses, draws = estimate.atom_masses, ensemble.mixture_weights[rows, 1:]
        shift = -int((masses / widths).argmin()) * self.grid.periodic  # Cut a circle at its lowest.
        masses, draws, widths = (np.roll(each, shift, axis=-1) for each in (masses, draws, widths))
        prominences, probabilities = compute_mode_probabilities(
            masses, draws, widths, (peaks + shift) % widths.size
        )
        table = DataFrame(
            {"location": locations, "prominence": prominences, "probability": probabilities}
        )
        return table.sort_values(["probability", "prominence"], ascending=False, ignore_index=True)

    def check_model(self) -> ModelCheck:
        """Test the estimate against the data, by its largest residual over many widths."""
        return ModelCheck(
            scan_residuals(self.model, self.masses, self.sample.seed), self.sample.name or "x"
        )

    def plot(
        self,
        ax: Axes | None = None,
        *,
        kind: Kind = "pdf",
        prob: float | None = 0.9,
        draws: int = 0,
        data: bool = True,
        color: str | None = None,
        label: str | None = None,
    ) -> Axes:
        """Draw the density, its ``prob`` band, ``draws`` plausible densities and the data.

        ``kind`` may also be ``"cdf"``, ``"sf"`` or ``"hazard"``. Censored data are drawn as their
        Kaplan–Meier or Turnbull estimate.
        """
        from pmfield.plots.density import plot_density

        options = _check_kind(kind), prob, draws, data, color
        return plot_density(self, ax, *options, label or self._label, self._label)

    @property
    def statistics(self) -> dict[str, Any]:
        """The sampler's statistics, by chain and draw. Only NUTS has any."""
        return {}

    @cached_property
    def idata(self) -> DataTree:
        """The data and draws for ArviZ, with the variables of `Fit.to_pymc`."""
        return self.to_arviz()

    def to_arviz(
        self,
        *,
        prior: bool = False,
        posterior_predictive: bool = False,
        log_likelihood: bool = False,
        random_seed: int | np.random.Generator | None = None,
    ) -> DataTree:
        """``idata`` with more groups.

        Parameters
        ----------
        prior
            Add ``prior`` and ``prior_predictive``. Flat polynomials have no draws, so here they
            get the default ``polynomial_sd`` of `DensityField`.
        posterior_predictive
            Add a new data set for each draw.
        log_likelihood
            Add each point's, up to 100 million values. `loo` does without them.
        """
        from pmfield.io.inference_data import to_datatree

        rng = check_seed(random_seed)
        tree = to_datatree(self, rng, prior, posterior_predictive, log_likelihood)
        if "maxdepth_reached" in self.statistics:  # az.diagnose skips its check under this name.
            tree["sample_stats/reached_max_treedepth"] = tree["sample_stats/maxdepth_reached"]
        return tree

    def loo(self) -> ELPDData:
        """The leave-one-out score of each point, as from ``az.loo``, for ``az.compare``.

        It takes memory for draws × cells and for the points, but never for draws × points.
        """
        from pmfield.io.pointwise import compute_loo

        return compute_loo(self)

    def __getstate__(self) -> dict[str, Any]:
        """Omit the large caches, which would also need PyMC or xarray to unpickle."""
        omitted = ("idata", "whitened", "_ensemble")
        return {key: value for key, value in vars(self).items() if key not in omitted}

    def draw_mixture_weights(self, count: int) -> Floats:
        """For each draw, the probability of the continuous part and then of each point mass."""
        counts = np.append(self.sample.total, self.sample.atom_counts)
        if size := self.sample.recording.serial_size:
            counts *= size / counts.sum()
        # A stream independent of the field's. Seed 0 reproduces the bands of format-1 files.
        return np.random.default_rng([0, self.sample.seed]).dirichlet(counts, count)

    @property
    def _draw_shape(self) -> tuple[int, ...]:
        return self.pooled_log_density.shape[:2] if self.sample.total else (1, _DISCRETE_DRAW_COUNT)

    @cached_property
    def _ensemble(self) -> Ensemble:
        grid, recording, count = self.grid, self.sample.recording, math.prod(self._draw_shape)
        rng = np.random.default_rng([1, self.sample.seed])
        if recording.total:
            log_density = self.pooled_log_density.reshape(count, grid.size)
        else:  # The field has no mass, so it need not be sampled.
            log_density = np.log(self.distribution.masses / grid.spans) + np.zeros((count, 1))
        if recording.slow_modes.size:
            modes = np.array(
                [
                    np.interp(grid.centers, recording.slow_knots, mode)
                    for mode in recording.slow_modes
                ]
            )
            log_density = log_density + rng.standard_normal((count, len(modes))) @ modes
            log_density -= np.log(np.exp(log_density) @ grid.spans)[:, None]
        shapes = [
            np.zeros(count) if tail is None else rng.choice(tail.shapes, count)
            for tail in self.tails
        ]
        return Ensemble(
            self.distribution, log_density, self.draw_mixture_weights(count), np.transpose(shapes)
        )

    def _resolve_count(self, count: int | None, default: int) -> int:
        if count is None:
            return min(default, math.prod(self._draw_shape))
        return check_count("count", count, 1)
