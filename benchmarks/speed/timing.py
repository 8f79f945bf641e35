"""Timers, data and tables that the parts share."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

__all__ = [
    "BOUNDS",
    "draw_mixture",
    "format_seconds",
    "print_table",
    "time_call",
    "time_interleaved",
]

BOUNDS = (-7.0, 7.0)


def draw_mixture(size: int, seed: int) -> np.ndarray:
    """Draws from two Gaussians inside ``BOUNDS``. The seed picks the mixture too."""
    rng = np.random.default_rng([seed, size])
    weight, gap, sd = rng.uniform([0.3, 1.2, 0.6], [0.7, 2.2, 1.0])
    first = rng.random(size) < weight
    return np.where(first, rng.normal(-gap, 0.9, size), rng.normal(gap, sd, size)).clip(*BOUNDS)


def time_call(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def time_interleaved(*calls: Callable[[], Any], repeats: int = 5) -> np.ndarray:
    """The median wall time of each call, taken in turn after one round to warm up."""
    rounds = [[time_call(call)[0] for call in calls] for _ in range(repeats + 1)]
    return np.median(rounds[1:], axis=0)


def format_seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 0.9995 else f"{1e3 * value:.3g} ms"


def print_table(heading: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print Markdown, row by row as the results come."""
    print("| " + " | ".join(heading) + " |\n" + "|---" * len(heading) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
