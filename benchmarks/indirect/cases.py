"""Known densities, and ways to observe their samples indirectly."""

import zlib
from functools import cache
from typing import Any

import numpy as np
from scipy import optimize, stats

import pmfield as pf
from benchmarks.accuracy.targets import Target

__all__ = [
    "KINDS",
    "LIFETIMES",
    "NON_GAUSSIAN",
    "add_noise",
    "apply_right_censoring",
    "compute_quantiles",
    "create_rng",
    "fit_indirect",
]

KINDS = ("right", "left", "interval", "truncation", "noise", "open bin")
LIFETIMES = (
    Target("Weibull(1.5)", (stats.weibull_min(1.5),)),
    Target("gamma(3)", (stats.gamma(3),)),
    Target("lognormal(0.6)", (stats.lognorm(0.6),)),
    Target("log-logistic(4)", (stats.fisk(4),)),
    Target("two Weibulls", (stats.weibull_min(2), stats.weibull_min(5, scale=3)), (0.4, 0.6)),
)
NON_GAUSSIAN = (
    Target("gamma(3)", (stats.gamma(3),)),
    Target("exponential", (stats.expon(),)),
    Target("beta(2, 5)", (stats.beta(2, 5),)),
    Target("Gumbel", (stats.gumbel_r(),)),
    Target("Student t(5)", (stats.t(5),)),
    Target("skew normal(5)", (stats.skewnorm(5),)),
)


def create_rng(target: Target, size: int, seed: int) -> np.random.Generator:
    """A stream for the observation process, independent of the sample's."""
    return np.random.default_rng([1, zlib.crc32(target.name.encode()), size, seed])


def compute_quantiles(target: Target, levels: Any) -> np.ndarray:
    x = np.sort(target.quantiles)
    return np.interp(levels, target.cdf(x), x)


@cache
def _find_follow_up(target: Target) -> float:
    """The range of uniform censoring times that censors a third of the points."""
    x = compute_quantiles(target, (np.arange(1000) + 0.5) / 1000)
    return optimize.brentq(lambda end: np.minimum(x / end, 1).mean() - 1 / 3, 1e-3, 1e3)


def apply_right_censoring(target: Target, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The recorded times, and which of them are censored."""
    x = target.sample(size, seed)
    limits = create_rng(target, size, seed).uniform(0, _find_follow_up(target), size)
    return np.minimum(x, limits), x > limits


def add_noise(target: Target, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Noisy values and their sds, which are 0.25 to 0.75 of the target's central 68% half-range."""
    rng, scale = create_rng(target, size, seed), np.ptp(compute_quantiles(target, [0.16, 0.84])) / 2
    sds = scale * rng.uniform(0.25, 0.75, size)
    return target.sample(size, seed) + sds * rng.standard_normal(size), sds


def fit_indirect(kind: str, target: Target, size: int, seed: int) -> pf.Fit:
    """The default fit, given the true bounds, to a sample observed in one of `KINDS` of ways."""
    if kind == "right":
        data = stats.CensoredData.right_censored(*apply_right_censoring(target, size, seed))
        return pf.fit(data, bounds=target.bounds)
    if kind == "noise":
        values, sds = add_noise(target, size, seed)
        return pf.fit(values, noise=sds, bounds=target.bounds)
    x, rng = target.sample(size, seed), create_rng(target, size, seed)
    lower, median, upper = compute_quantiles(target, [0.16, 0.5, 0.84])
    if kind == "left":
        limits = rng.uniform(lower, median, size)
        ends = np.where(x < limits, -np.inf, x), np.maximum(x, limits)
        return pf.fit_intervals(*ends, bounds=target.bounds)
    if kind == "interval":  # Inspections at regular times, with each point's own period and phase.
        widths = (upper - lower) * rng.uniform(0.2, 0.6, size)
        starts = x - widths * rng.random(size)
        return pf.fit_intervals(starts, starts + widths, bounds=target.bounds)
    if kind == "truncation":  # Delayed entry. About a third enter at time 0.
        entries = rng.uniform(-median / 2, median, size).clip(0)
        is_seen = x > entries
        return pf.fit(x[is_seen], truncation=(entries[is_seen], None), bounds=target.bounds)
    edges = np.append(np.linspace(0, upper, 13), np.inf)
    return pf.fit_histogram(np.histogram(x, edges)[0], edges)
