"""Additive measurement errors of a known distribution."""

from typing import Any, NamedTuple

import numpy as np

from pmfield.data.reading import read_column
from pmfield.jit import Floats
from pmfield.scipy_adapter import adapt_distribution

__all__ = ["Noise", "read_noise"]

_NORMAL_SCORES = np.linspace(-7, 7, 2801)


class Noise(NamedTuple):
    """The error is ``scale`` times a standardized error.

    Attributes
    ----------
    scale
        One number, as an array of size 1, or one for each point.
    quantiles
        The standardized error at ``_NORMAL_SCORES``, or ``None`` for a unit normal. A table can be
        saved, where a SciPy distribution cannot.
    """

    scale: Floats
    quantiles: Floats | None = None

    @property
    def median(self) -> float:
        quantiles = self.quantiles
        return 0.0 if quantiles is None else float(self.scale[0] * quantiles[quantiles.size // 2])

    @property
    def standard_reach(self) -> float:
        """The largest standardized error that is not negligible."""
        return float(abs(_NORMAL_SCORES if self.quantiles is None else self.quantiles).max())

    def compute_bin_probabilities(self, edges: Floats) -> Floats:
        """The standardized error's probability between increasing edges along the last axis."""
        from scipy.special import ndtr

        scores = edges
        if self.quantiles is not None:
            scores = np.interp(edges, self.quantiles, _NORMAL_SCORES, -np.inf, np.inf)
        # Each probability comes from the nearer tail, where it does not cancel.
        signed_tails = np.where(scores > 0, -1, 1) * ndtr(-abs(scores))
        return np.maximum(np.diff(signed_tails) + np.diff(1.0 * (scores > 0)), 0)

    def draw_errors(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
        scores = rng.standard_normal(shape)
        if self.quantiles is None:
            return self.scale * scores
        return self.scale * np.interp(scores, _NORMAL_SCORES, self.quantiles)


def read_noise(noise: Any, point_count: int) -> Noise:
    """Read the ``noise`` argument of `fit`."""
    if hasattr(noise, "cdf"):
        return _tabulate_distribution(noise)
    sds = read_column("noise", noise)
    if sds.size not in (1, point_count):
        raise ValueError(
            f"noise has {sds.size:,} entries, but x has {point_count:,}. Give one standard "
            "deviation, or one for each value."
        )
    if invalid_count := np.count_nonzero((sds < 0) | np.isinf(sds)):
        raise ValueError(
            f"noise is a standard deviation, but {invalid_count:,} of its values are negative or "
            "infinite. Correct them."
        )
    return Noise(sds)


def _tabulate_distribution(noise: Any) -> Noise:
    from scipy.special import ndtr

    distribution = adapt_distribution(noise)
    try:
        is_valid = np.ndim(distribution.pdf(0.0)) == 0
        quantiles = np.asarray(distribution.ppf(ndtr(_NORMAL_SCORES)), dtype=float)
    except AttributeError, TypeError, ValueError:
        is_valid = False
    if not is_valid or not np.isfinite(quantiles).all() or np.ptp(quantiles[1200:1601]) == 0:
        raise ValueError(
            "noise must be one continuous SciPy distribution with its parameters set, such as "
            "scipy.stats.laplace(0, 0.3), or standard deviations."
        )
    scale = np.ptp(np.interp([-1, 1], _NORMAL_SCORES, quantiles)) / 2
    return Noise(np.array([scale]), quantiles / scale)
