"""A one-dimensional result that is part of a larger one: a marginal, a slice or a group."""

from __future__ import annotations  # Lets inspect.signature skip types that are not imported.

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from pmfield.data.sample import Recording, Sample
from pmfield.distributions.distribution import Distribution
from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.likelihoods.multinomial import build_multinomial
from pmfield.mcmc.draws import Draws
from pmfield.priors.scale import ScalePrior
from pmfield.results.result import Result
from pmfield.saddle.model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["DerivedDensity", "build_empty_sample"]

_MIN_MASS = 1e-280


def build_empty_sample(name: str | None, grid: Grid, total: float) -> Sample:
    """The sample of a slice, which has no points of its own."""
    return Sample(np.empty(0), *grid.bounds, name=name, recording=Recording(total))


class DerivedDensity(Result):
    """A marginal, a conditional slice or one group's density, with the methods of `Result`.

    Its draws are those of the result that it came from, and are made on first use.
    """

    _title = "Density"

    def __init__(
        self,
        label: str,
        grid: Grid,
        sample: Sample,
        masses: Floats,
        compute_draws: Callable[[], Floats],
    ) -> None:
        """``compute_draws`` gives cell masses, up to a factor, by chain, draw and cell."""
        self._label, self.sample, self._compute_draws = label, sample, compute_draws
        self._masses = np.maximum(masses / masses.sum(), _MIN_MASS)
        # `Result` reads the grid and the number of points from a model.
        likelihood = build_multinomial(self._masses * sample.total)
        self.model = Model(
            grid, likelihood, 3, ScalePrior.from_length(grid.length), polynomial_sd=1.0
        )

    @property
    def masses(self) -> Floats:
        return self._masses

    @cached_property
    def draws(self) -> Draws:
        masses = np.maximum(self._compute_draws(), _MIN_MASS)
        log_density = np.log(masses / masses.sum(axis=-1, keepdims=True)) - np.log(self.grid.spans)
        return Draws.from_log_density(log_density)

    def build_draw(self, index: int) -> Distribution:
        """The distribution of one draw. An index means the same draw in all parts of a result."""
        return self._ensemble.build_distribution(index)

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the density and its band. The options are those of `Result.plot`."""
        if not self.sample.values.size:
            options["data"] = False
        return super().plot(ax, **options)

    def to_arviz(self, **options: Any) -> NoReturn:
        raise TypeError(
            f"The density {self._label!r} has no model of its own to export. Use draws_of."
        )

    def check_model(self) -> NoReturn:
        raise TypeError(f"The density {self._label!r} has no counts of its own to check against.")

    def loo(self) -> NoReturn:
        raise TypeError(
            f"The density {self._label!r} has no likelihood of its own, so it has no loo."
        )

    def _format_rows(self) -> list[tuple[str, str]]:
        quantiles = "median {:.4g}, 90% from {:.4g} to {:.4g}".format(*self.ppf([0.5, 0.05, 0.95]))
        return [("Of", self._label), ("Values", quantiles)]
