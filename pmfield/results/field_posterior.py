"""The draws of one field from a user's own PyMC model."""

from __future__ import annotations  # Lets inspect.signature skip types that are not imported.

from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from pmfield.data.sample import Recording, Sample
from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.likelihoods.multinomial import build_multinomial
from pmfield.mcmc.draws import Diagnostics, Draws, diagnose_draws
from pmfield.priors.scale import ScalePrior
from pmfield.results.result import Result
from pmfield.results.summary import format_sampler_rows, format_scale_draws
from pmfield.saddle.model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["FieldPosterior"]


class FieldPosterior(Result):
    """The draws of one `DensityField`. `pmfield.extract_posterior` makes it.

    ``pdf`` and the other methods of a distribution give the mean of the draws. The data belong
    to the PyMC model, so ``plot`` shows none, and ArviZ takes the original DataTree.
    """

    _title, _label = "Posterior of a field", "NUTS"

    def __init__(self, name: str, grid: Grid, eta: float, draws: Draws, divergences: int) -> None:
        self.name, self._draws, self._divergences = name, draws, divergences
        masses = np.exp(draws.log_density).mean(axis=(0, 1)) * grid.spans
        self._masses = masses / masses.sum()
        # `Result` reads the grid and η from a model, and the point masses from a sample.
        likelihood, ell_prior = build_multinomial(self._masses), ScalePrior.from_length(grid.length)
        self.model = Model(grid, likelihood, eta, ell_prior, polynomial_sd=1.0)
        self.sample = Sample(np.empty(0), *grid.bounds, recording=Recording(total=1.0))

    @property
    def draws(self) -> Draws:
        return self._draws

    @property
    def masses(self) -> Floats:
        return self._masses

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """R-hat and effective sample size of this field and its ℓ, and the model's divergences."""
        return diagnose_draws(self.draws, self.masses, self._divergences)

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the density and its band. The options are those of `Result.plot`."""
        return super().plot(ax, **{"label": self.name, **options, "data": False})

    def to_arviz(self, **options: Any) -> NoReturn:
        self._raise_missing_data("Use the model's DataTree in ArviZ.")

    def loo(self) -> NoReturn:
        self._raise_missing_data("Call pm.compute_log_likelihood and az.loo on the DataTree.")

    def check_model(self) -> NoReturn:
        self._raise_missing_data("Check the model with pm.sample_posterior_predictive.")

    def _raise_missing_data(self, advice: str) -> NoReturn:
        raise TypeError(f"The posterior of {self.name!r} holds no data. {advice}")

    def _format_rows(self) -> list[tuple[str, str]]:
        rows = [
            ("Variable", self.name),
            ("Model", f"η = {self.eta:g} in {self.grid.warp}, on {self.grid.size:,} cells"),
        ]
        if np.isfinite(self.draws.log_scale).all():
            rows.append(("ℓ", format_scale_draws(self.model, self.draws.log_scale)))
        return rows + format_sampler_rows(self.diagnostics)
