"""How far densities, bands and entropies lie from those of NUTS."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pmfield.distributions.bands import compute_entropies, compute_pointwise_band
from pmfield.estimate import Estimate
from pmfield.grids.grid import Grid
from pmfield.jit import Floats

__all__ = [
    "DensitySummary",
    "Discrepancy",
    "compute_density_discrepancy",
    "compute_discrepancies",
    "summarize_draws",
]

_BLOCK_COUNT = 20


class Discrepancy(NamedTuple):
    """Distances from NUTS at one or more points, and their Monte Carlo errors."""

    sizes: Floats | float
    errors: Floats | float


class DensitySummary(NamedTuple):
    """The mean density and the two edges of the 90% band at some cells, and the entropy."""

    statistics: Floats
    errors: Floats
    entropy: Estimate
    entropy_sd: Estimate

    @property
    def width(self) -> Floats:
        return np.maximum(self.statistics[2] - self.statistics[1], 1e-9 * self.statistics[0])


def summarize_draws(grid: Grid, draws: Floats, cells: NDArray[np.intp]) -> DensitySummary:
    """``draws`` is the log-density by chain, draw and cell."""

    def compute_statistics(log_density: Floats) -> Floats:
        return np.array(
            [np.exp(log_density).mean(0), *np.exp(compute_pointwise_band(log_density, 0.9))]
        )

    probed = draws[..., cells].reshape(-1, len(cells))
    blocks = [
        compute_statistics(block)
        for block in np.array_split(probed, min(_BLOCK_COUNT, len(probed)))
    ]
    errors = np.std(blocks, axis=0, ddof=1) / math.sqrt(len(blocks))
    values = compute_entropies(grid, draws)
    entropy, sd = Estimate.from_draws(values), float(values.std())
    variance = Estimate.from_draws((values - entropy.value) ** 2)
    entropy_sd = Estimate(sd, None, variance.mcse / (2 * sd) if sd else 0.0)
    return DensitySummary(compute_statistics(probed), errors, entropy, entropy_sd)


def compute_density_discrepancy(density: Floats, nuts: DensitySummary) -> Discrepancy:
    """The distance from NUTS's mean, in widths of its band."""
    return Discrepancy(abs(density - nuts.statistics[0]) / nuts.width, nuts.errors[0] / nuts.width)


def compute_discrepancies(summary: DensitySummary, nuts: DensitySummary) -> dict[str, Discrepancy]:
    """Distances from NUTS, in widths of its band and in its standard deviations of entropy."""
    band_errors = np.hypot(summary.errors[1:], nuts.errors[1:])
    sd = max(nuts.entropy_sd.value, 1e-12)
    shift = abs(summary.entropy.value - nuts.entropy.value) / sd
    excess = (summary.entropy_sd.value - nuts.entropy_sd.value) / sd
    # The units are uncertain too, which matters once a discrepancy is large.
    unit_error = nuts.entropy_sd.mcse / sd
    return {
        "band gap": Discrepancy(
            abs(summary.statistics[1:] - nuts.statistics[1:]) / nuts.width, band_errors / nuts.width
        ),
        "entropy gap": Discrepancy(
            shift, math.hypot(summary.entropy.mcse / sd, nuts.entropy.mcse / sd, shift * unit_error)
        ),
        "entropy sd gap": Discrepancy(
            abs(excess), math.hypot(summary.entropy_sd.mcse / sd, (1 + excess) * unit_error)
        ),
    }
