"""Draws of the field, as both engines return them, and their convergence diagnostics."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pmfield.jit import Floats

__all__ = [
    "Diagnostics",
    "Draws",
    "SamplingWarning",
    "diagnose_draws",
    "estimate_ess",
    "select_probe_cells",
]

MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT = 0.01
_MONITORED_CELL_COUNT = 6


class SamplingWarning(UserWarning):
    """Monte Carlo draws that should not be trusted."""


class Draws(NamedTuple):
    """log(ℓ/L) by (chain, draw), and the log-density per unit x by (chain, draw, cell)."""

    log_scale: Floats
    log_density: Floats

    @classmethod
    def from_log_density(cls, log_density: Floats) -> Self:
        """Draws with no ℓ of their own, as those of several models: ``log_scale`` is NaN."""
        return cls(np.full(log_density.shape[:2], np.nan), log_density)


class Diagnostics(NamedTuple):
    """The worst values over log ℓ and over cells that hold mass.

    Attributes
    ----------
    r_hat
        Rank-normalised split R-hat; NaN for a single chain or a handful of draws.
    ess
        Bulk effective sample size.
    divergences, draws
        Totals over the chains.
    """

    r_hat: float
    ess: float
    divergences: int
    draws: int

    @property
    def problems(self) -> list[str]:
        """Why the draws cannot be trusted, in plain words. Empty if they can."""
        messages = []
        if math.isnan(self.r_hat):
            messages.append("Convergence cannot be checked: that takes two chains with more draws.")
        if self.r_hat > MAX_R_HAT:
            messages.append(
                f"The chains disagree (R-hat {self.r_hat:.3f}, above {MAX_R_HAT}): "
                "raise tune and draws."
            )
        if self.ess < MIN_ESS:
            messages.append(
                f"The {self.draws:,} draws are worth only {self.ess:.0f} independent ones "
                f"(under {MIN_ESS}): raise draws."
            )
        if self.divergences > MAX_DIVERGENT * self.draws:
            messages.append(
                f"{self.divergences:,} of {self.draws:,} steps diverged, so part of the posterior "
                "may be missing: raise target_accept."
            )
        return messages

    @property
    def ok(self) -> bool:
        return not self.problems

    def __str__(self) -> str:
        return (
            f"R-hat {self.r_hat:.3f}, ESS {self.ess:,.0f} of {self.draws:,} draws, "
            f"{self.divergences:,} divergent"
        )


def select_probe_cells(masses: Floats, count: int) -> NDArray[np.intp]:
    """Up to ``count`` cells, spread evenly over the central 96% of the mass."""
    return np.unique(np.searchsorted(masses.cumsum(), np.linspace(0.02, 0.98, count)))


def diagnose_draws(draws: Draws, masses: Floats, divergences: int = 0) -> Diagnostics:
    """Check log ℓ, and a few of the cells that hold ``masses``."""
    from arviz_stats.base import array_stats

    chains, length = draws.log_scale.shape
    if length < 4:
        return Diagnostics(math.nan, 0.0, divergences, chains * length)
    if not (series := _select_series(draws, masses)):
        r_hat = 1.0 if chains > 1 else math.nan
        return Diagnostics(r_hat, float(chains * length), divergences, chains * length)
    values = np.array(series)
    values = np.concatenate([values[..., : length // 2], values[..., -(length // 2) :]], axis=1)
    folded = abs(values - np.median(values, axis=(1, 2), keepdims=True))
    scores = _compute_normal_scores(np.concatenate([values, folded]))
    with np.errstate(all="ignore"):  # A chain that never moved has no variance.
        r_hat = array_stats.rhat(scores, method="identity").max() if chains > 1 else math.nan
        unsplit = np.concatenate(np.split(scores[: len(values)], 2, axis=1), axis=2)
        ess = array_stats.ess(unsplit, method="mean").min()
    return Diagnostics(float(r_hat), float(ess), divergences, chains * length)


def _compute_normal_scores(series: Floats) -> Floats:
    """The rank normalization of each series. ArviZ's takes as long as making the draws does."""
    from scipy.special import ndtri

    rows = series.reshape(len(series), -1)
    size, scores = rows.shape[1], np.empty(rows.shape)
    by_double_rank = ndtri((np.arange(2 * size) / 2 + 5 / 8) / (size + 1 / 4))
    for row, out in zip(rows, scores, strict=True):
        order = np.argsort(row)
        bounds = np.flatnonzero(np.diff(row[order], prepend=np.nan, append=np.nan))
        out[order] = by_double_rank[bounds[:-1] + bounds[1:] - 1].repeat(np.diff(bounds))
    return scores.reshape(series.shape)


def estimate_ess(draws: Draws, masses: Floats) -> float:
    """The least effective size, if the chains were AR(1). A quick guide to how long to run."""
    if not (series := _select_series(draws, masses)):
        return float(draws.log_scale.size)
    values = _compute_normal_scores(np.array(series))
    steps = np.mean(np.diff(values) ** 2, axis=(1, 2)) / values.var(axis=(1, 2))  # 2 (1 − ρ)
    return max(float(np.min(steps / (4 - np.minimum(steps, 2)))) * draws.log_scale.size, 1.0)


def _select_series(draws: Draws, masses: Floats) -> list[Floats]:
    cells = select_probe_cells(masses, _MONITORED_CELL_COUNT)
    series = [draws.log_density[..., cell] for cell in cells]
    if np.isfinite(draws.log_scale).all():
        series.append(draws.log_scale)
    # Where all chains agree to within rounding, the posterior is degenerate.
    return [each for each in series if np.ptp(each) > 1e-10]
