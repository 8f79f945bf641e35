"""The result of NUTS."""

from __future__ import annotations  # Lets inspect.signature skip types that are not imported.

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pmfield.data.sample import Sample
from pmfield.distributions.tails import Tails
from pmfield.io.records import FileRecord, PathLike
from pmfield.jit import Floats
from pmfield.mcmc.draws import Diagnostics, Draws, diagnose_draws
from pmfield.results.result import Result
from pmfield.results.summary import format_data_rows, format_sampler_rows, format_scale_draws
from pmfield.saddle.model import Model

if TYPE_CHECKING:
    from pmfield.mcmc.nuts import WhitenedDraws

__all__ = ["Posterior"]


class Posterior(Result):
    """NUTS draws of φ and ℓ. `pmfield.sample` makes it.

    ``pdf`` and the other methods of a distribution give the mean of the draws.

    Attributes
    ----------
    statistics
        The sampler's statistics for the leading model, by chain and draw.
    pooled
        The draws of the average, if there are several models.
    """

    _title, _label = "NUTS posterior", "NUTS"

    whitened: WhitenedDraws | None = None
    """The whitening transform and the draws of z, for validation. Files and pickles omit them."""

    def __init__(
        self,
        model: Model,
        sample: Sample,
        tails: Tails,
        draws: Draws,
        statistics: dict[str, Any],
        pooled: Floats | None = None,
        whitened: WhitenedDraws | None = None,
    ) -> None:
        self.model, self.sample, self._draws, self._statistics = model, sample, draws, statistics
        self.tails, self.pooled, self.whitened = tails, pooled, whitened

    @property
    def statistics(self) -> dict[str, Any]:
        return self._statistics

    @property
    def draws(self) -> Draws:
        return self._draws

    @property
    def pooled_log_density(self) -> Floats:
        return self.draws.log_density if self.pooled is None else self.pooled

    @cached_property
    def leading(self) -> Posterior:
        """The posterior of the leading model alone."""
        if self.pooled is None:
            return self
        return Posterior(
            self.model, self.sample, self.tails, self.draws, self.statistics, None, self.whitened
        )

    @cached_property
    def masses(self) -> Floats:
        masses = sum(np.exp(chain).sum(axis=0) for chain in self.pooled_log_density)
        return masses * self.grid.spans / (masses @ self.grid.spans)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """R-hat, effective sample size and divergences; ``diagnostics.ok`` is true if all pass."""
        own = diagnose_draws(self.draws, self.masses, int(self.statistics["diverging"].sum()))
        if self.pooled is None:
            return own
        pooled = diagnose_draws(Draws.from_log_density(self.pooled), self.masses)
        divergences = own.divergences + int(self.statistics["other_divergences"].sum())
        return Diagnostics(
            max(own.r_hat, pooled.r_hat), min(own.ess, pooled.ess), divergences, pooled.draws
        )

    def save(self, path: PathLike) -> None:
        """Write one netCDF file, which `pmfield.load`, ArviZ and xarray can open."""
        from pmfield.io.files import write_record

        record = FileRecord(
            "posterior",
            self.model,
            self.sample,
            self.tails,
            self.draws,
            self.pooled,
            self.statistics,
        )
        write_record(path, record, self)

    def _format_rows(self) -> list[tuple[str, str]]:
        if self.model.ell is None:
            ell = format_scale_draws(self.model, self.draws.log_scale)
        else:
            ell = f"fixed at {self.model.ell:.3g}"
        return [
            *format_data_rows(self.sample, self.distribution),
            (
                "Model" if self.pooled is None else "Leading model",
                f"η = {self.eta:g} in {self.grid.warp}, on {self.grid.size:,} cells",
            ),
            ("ℓ", ell),
            *format_sampler_rows(self.diagnostics),
        ]
