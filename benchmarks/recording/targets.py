"""Known densities, in units that people round: one set to tune on, and another to report on."""

import numpy as np
from scipy import stats

from benchmarks.accuracy.targets import Target

__all__ = ["REPORTED", "TUNING", "compute_quantiles"]

TUNING = (
    Target("Weibull(2.2)", (stats.weibull_min(2.2, scale=50),)),
    Target("logistic", (stats.logistic(60, 8),)),
    Target("two hills", (stats.norm(40, 9), stats.norm(75, 12)), (0.4, 0.6)),
    Target("shoulder", (stats.norm(70, 16), stats.norm(48, 8)), (0.8, 0.2)),
)
REPORTED = (
    Target("normal", (stats.norm(75, 14),)),
    Target("gamma(4)", (stats.gamma(4, scale=9),)),
    Target("Student t(5)", (stats.t(5, 90, 13),)),
    Target("bimodal", (stats.norm(45, 10), stats.norm(80, 10)), (0.5, 0.5)),
    Target("skewed bimodal", (stats.norm(60, 16), stats.norm(86, 7)), (0.75, 0.25)),
)


def compute_quantiles(target: Target, levels: np.ndarray) -> np.ndarray:
    """Invert the target's cdf by interpolation."""
    mesh = np.sort(target.quantiles)
    return np.interp(levels, target.cdf(mesh), mesh)
