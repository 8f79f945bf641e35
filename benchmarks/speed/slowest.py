"""Search small and clustered samples for the slowest first band."""

import warnings

import numpy as np

import pmfield as pf

from .timing import format_seconds, print_table, time_call

__all__ = ["draw_clusters", "run_benchmark"]

_SAMPLE_COUNT = 60


def draw_clusters(seed: int) -> np.ndarray:
    """3 to 200 points in 1 to 4 normal clusters, from 1 to 10,000 of their widths apart."""
    rng = np.random.default_rng(seed)
    size, count = int(np.exp(rng.uniform(np.log(3), np.log(200)))), rng.integers(1, 5)
    centers, widths = np.cumsum(10 ** rng.uniform(0, 4, count)), 10 ** rng.uniform(-0.5, 0.5, count)
    labels = rng.integers(count, size=size)
    return rng.normal(centers[labels], widths[labels])


def run_benchmark(seed: int) -> None:
    times, failure_count = [], 0
    for k in range(_SAMPLE_COUNT + 1):
        fit = pf.fit(draw_clusters(seed + k))
        with warnings.catch_warnings(action="ignore", category=pf.SamplingWarning):
            times.append(time_call(lambda fit=fit: fit.band(0.0))[0])
        failure_count += not fit.diagnostics.ok
    quantiles = map(format_seconds, np.quantile(times[1:], [0.5, 0.9, 1]))
    row = [_SAMPLE_COUNT, *quantiles, np.sum(np.array(times[1:]) > 2), failure_count]
    print_table(["Samples", "Median", "90%", "Slowest", "Over 2 s", "Mixed poorly"], [row])
