"""A measured number with its uncertainties."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

__all__ = ["Estimate"]


@dataclass(frozen=True, repr=False)
class Estimate:
    """A number from Monte Carlo draws.

    Attributes
    ----------
    value
        The estimate; for a function of the density, its posterior mean.
    sd
        The posterior standard deviation, or ``None`` for a quantity that has none.
    mcse
        The Monte Carlo standard error of ``value``. More draws shrink it.
    """

    value: float
    sd: float | None
    mcse: float

    @classmethod
    def from_draws(cls, draws: ArrayLike) -> Self:
        """Summarise draws by (chain, draw), allowing for their autocorrelation."""
        from arviz_stats.base import array_stats

        values = np.asarray(draws, dtype=float)
        with np.errstate(invalid="ignore"):  # A moment may be infinite.
            mean, sd = float(values.mean()), float(values.std())
        if not sd > 0 or values.shape[-1] < 4:
            return cls(mean, sd, 0.0 if sd == 0 and values.size > 1 else math.nan)
        return cls(mean, sd, sd * float(array_stats.mcse((values - mean) / sd)))

    @classmethod
    def from_array_draws(cls, draws: np.ndarray) -> Self:
        """The same for each element of draws by (chain, draw, ...). The fields are then arrays."""
        elements = np.moveaxis(draws.reshape(*draws.shape[:2], -1), -1, 0)
        fields = [(each.value, each.sd, each.mcse) for each in map(cls.from_draws, elements)]
        return cls(*np.array(fields, dtype=float).T.reshape(3, *draws.shape[2:]))

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        if np.ndim(self.value):
            fields = (
                np.array2string(np.asarray(a), precision=4)
                for a in (self.value, self.sd, self.mcse)
            )
            return "{} ± {} (Monte Carlo error {})".format(*fields)
        error = self.sd or self.mcse or 0
        digits = 4
        if self.value and 0 < error < math.inf and math.isfinite(self.value):
            digits = max(2 + math.floor(math.log10(abs(self.value) / error)), 2)
        sd_text = "" if self.sd is None else f" ± {self.sd:.2g}"
        return f"{self.value:.{digits}g}{sd_text} (Monte Carlo error {self.mcse:.2g})"
