"""The densities of several groups that share a field."""

from __future__ import annotations  # Lets inspect.signature skip types that are not imported.

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pmfield.arguments import check_count, check_probability
from pmfield.data.sample import Recording, Sample
from pmfield.distributions.bands import compute_pointwise_band
from pmfield.distributions.distribution import Distribution, read_points
from pmfield.estimate import Estimate
from pmfield.jit import Floats
from pmfield.progress import iterate_with_progress
from pmfield.results.derived import DerivedDensity
from pmfield.results.surface import Member, SurfaceResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["GroupsFit"]

type Contrast = Callable[[Mapping[Any, Distribution]], Any]


class GroupsFit(SurfaceResult):
    """One density for each group. `pmfield.fit_groups` makes it.

    ``result[label]`` is that group's density, and iterating gives the labels.
    """

    _title = "Group densities"

    @property
    def labels(self) -> tuple[Any, ...]:
        return self.record.labels

    @property
    def log_bayes_factor(self) -> float:
        """The log of the Bayes factor for "the groups differ" against "one density", in nats."""
        return self.record.log_bayes_factor

    def __getitem__(self, label: Any) -> DerivedDensity:
        if label not in self.labels:
            raise KeyError(f"{label!r} is not a group. The labels are {self.labels}.")
        return self._densities[self.labels.index(label)]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    def draws_of(self, function: Contrast, count: int | None = None) -> Floats:
        """Posterior draws of a contrast, such as ``lambda d: d["a"].median() - d["b"].median()``.

        ``function`` is given a mapping from each label to that group's distribution in one draw.
        ``count`` defaults to 1,000, or to the number of draws if that is smaller.
        """
        if not callable(function):
            raise TypeError(f"function must be callable, but is {function!r}.")
        total = self.diagnostics.draws
        count = min(1000, total) if count is None else check_count("count", count, 1, total)
        indices = ((np.arange(count) + 0.5) * total / count).astype(int).tolist()
        draws = (_GroupDraw(self, index) for index in indices)
        return np.array([*map(function, iterate_with_progress(draws, "Evaluating draws"))])

    def estimate(self, function: Contrast, count: int = 1000) -> Estimate:
        """The posterior mean, sd and Monte Carlo error of what `draws_of` draws."""
        count = min(check_count("count", count, 1), self.diagnostics.draws)
        values = self.draws_of(function, count)[None]
        return (
            Estimate.from_draws(values) if values.ndim == 2 else Estimate.from_array_draws(values)
        )

    def compute_ratio(self, x: ArrayLike, numerator: Any, denominator: Any) -> Any:
        """The ratio of two groups' densities at x. It is NaN outside the bounds."""
        with np.errstate(invalid="ignore"):
            return np.exp(self[numerator].logpdf(x) - self[denominator].logpdf(x))

    def compute_ratio_band(
        self, x: ArrayLike, numerator: Any, denominator: Any, prob: float = 0.9
    ) -> tuple[Floats, Floats]:
        """An equal-tailed pointwise credible band for `compute_ratio`."""
        first, second, prob = self[numerator], self[denominator], check_probability("prob", prob)
        grid, x = first.grid, read_points(x)
        log_ratios = (first.draws.log_density - second.draws.log_density).reshape(-1, grid.size)
        edges = compute_pointwise_band(log_ratios - np.log(first.masses / second.masses), prob)
        period = grid.length if grid.periodic else None
        ratio = self.compute_ratio(x, numerator, denominator)
        lower, upper = (ratio * np.exp(np.interp(x, grid.centers, e, period=period)) for e in edges)
        return lower, upper

    def plot(self, ax: Axes | None = None, *, prob: float | None = 0.9, **options: Any) -> Axes:
        """Draw every group's density with its band. ``options`` go to `Result.plot`."""
        for density in self._densities:
            ax = density.plot(ax, prob=prob, **{"data": False} | options)
        assert ax is not None
        if options.get("kind", "pdf") == "pdf" and ax.get_yscale() == "linear":
            headroom = min(0.1 + 0.12 * len(self), 0.6)  # For the legend, above the bands.
            ax.set_ylim(top=ax.dataLim.ymax * (1 + headroom), auto=None)
        return ax

    def plot_ratio(
        self, numerator: Any, denominator: Any, ax: Axes | None = None, *, prob: float = 0.9
    ) -> Axes:
        """Draw the ratio of two groups' densities with its band, to show where they differ."""
        from pmfield.plots.surfaces import plot_ratio

        ends = [self[label].ppf([0.01, 0.99]) for label in (numerator, denominator)]
        x, name = np.linspace(np.min(ends), np.max(ends), 300), self.record.pairs.samples[0].name
        band = self.compute_ratio_band(x, numerator, denominator, prob)
        labels = str(name), f"density of {numerator} / {denominator}"
        return plot_ratio(x, self.compute_ratio(x, numerator, denominator), band, ax, labels)

    @cached_property
    def _densities(self) -> list[DerivedDensity]:
        (pooled, groups), model = self.record.pairs.samples, self.record.components[0].model
        grid, densities = model.design.frame.grids[0], []
        totals = model.likelihood.counts.reshape(grid.size, -1).sum(axis=0)
        for index, label in enumerate(self.labels):
            rows, compute_masses = groups.values == index, partial(_compute_group_masses, index)
            sample = Sample(
                *(pooled.values[rows], pooled.lowest, pooled.highest),
                weights=None if pooled.weights is None else pooled.weights[rows],
                name=pooled.name,
                recording=Recording(float(totals[index])),
            )
            masses, draw = (
                self._average_estimate(compute_masses),
                partial(self._map_draws, compute_masses),
            )
            densities.append(DerivedDensity(str(label), grid, sample, masses, draw))
        return densities

    def _format_model_rows(self) -> list[tuple[str, str]]:
        sizes = np.bincount(self.record.pairs.samples[1].values.astype(int))
        groups = ", ".join(
            f"{label} ({size:,})" for label, size in zip(self.labels, sizes, strict=True)
        )
        return [
            ("Groups", groups),
            (
                "Log Bayes factor",
                f"{self.log_bayes_factor:.1f} for a difference, against one density",
            ),
        ]


class _GroupDraw(Mapping[Any, Distribution]):
    """The groups' distributions in one draw, each built when it is first asked for."""

    def __init__(self, fit: GroupsFit, index: int) -> None:
        self._fit, self._index = fit, index
        self._distributions: dict[Any, Distribution] = {}

    def __getitem__(self, label: Any) -> Distribution:
        if label not in self._distributions:
            self._distributions[label] = self._fit[label].build_draw(self._index)
        return self._distributions[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._fit)

    def __len__(self) -> int:
        return len(self._fit)


def _compute_group_masses(index: int, member: Member) -> Floats:
    structure, grid = member.design.structure, member.design.frame.grids[0]
    fields = member.coefficients @ structure.second[index] @ structure.first.T
    masses = (
        np.exp(np.maximum(fields.min(axis=1, keepdims=True) - fields, -600)) * grid.base_measure
    )
    return masses / masses.sum(axis=1, keepdims=True)
