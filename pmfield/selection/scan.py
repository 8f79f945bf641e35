"""A scan statistic: the likelihood ratio of the counts in windows of many widths."""

from functools import cache
from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats
from pmfield.likelihoods.protocol import Likelihood

__all__ = ["Windows", "build_windows", "impute_counts"]

_SIZE_RATIO = 1.5
_OFFSETS_PER_WINDOW = 4


class Windows(NamedTuple):
    """Ranges of consecutive cells."""

    starts: np.ndarray
    stops: np.ndarray

    def sum_cells(self, values: Floats) -> Floats:
        """The sum over each window, along the last axis."""
        cumulative = np.cumsum(values, axis=-1)
        return cumulative[..., self.stops - 1] - (cumulative - values)[..., self.starts]

    def compute_scores(self, counts: Floats, expected_counts: Floats) -> Floats:
        """The signed root of each window's Poisson deviance, which is close to a unit normal."""
        observed = np.maximum(self.sum_cells(counts), 0)
        expected = np.maximum(self.sum_cells(expected_counts), 1e-12)
        deviances = observed * np.log(np.maximum(observed, 1e-300) / expected) - observed + expected
        return np.sign(observed - expected) * np.sqrt(2 * np.maximum(deviances, 0))


@cache
def build_windows(cell_count: int, max_size: int) -> Windows:
    sizes = np.unique(
        np.rint(_SIZE_RATIO ** np.arange(np.log(max(max_size, 1)) / np.log(_SIZE_RATIO) + 0.01))
    )
    ranges = [
        (np.arange(0, cell_count - size + 1, max(size // _OFFSETS_PER_WINDOW, 1)), size)
        for size in sizes.astype(int)
    ]
    return Windows(
        np.concatenate([starts for starts, _ in ranges]),
        np.concatenate([starts + size for starts, size in ranges]),
    )


def impute_counts(likelihood: Likelihood, masses: Floats) -> tuple[Floats, Floats]:
    """The counts on the cells, with indirect observations shared out, and their expectations."""
    counts, intensity = np.empty(masses.size), masses * likelihood.exposure
    intensity /= intensity.sum()
    likelihood.evaluate_field(np.zeros(masses.size), intensity, counts)
    return counts, likelihood.total * intensity
