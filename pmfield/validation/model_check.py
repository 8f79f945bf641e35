"""A goodness-of-fit test: the largest residual over windows of many widths."""

import math
from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats
from pmfield.saddle.model import Model
from pmfield.selection.scan import build_windows, impute_counts

__all__ = ["SIGNIFICANCE", "Residuals", "scan_residuals"]

SIGNIFICANCE = 0.05
_SIMULATION_COUNT = 999
_BLOCK_SIZE = 111


class Residuals(NamedTuple):
    """The windows in x, their signed-root deviances, and the test on the largest."""

    lower: Floats
    upper: Floats
    cell_counts: np.ndarray
    scores: Floats
    threshold: float
    p_value: float


def scan_residuals(model: Model, masses: Floats, seed: int) -> Residuals:
    """Compare the counts with ``masses``, against data sets that are simulated from them.

    The estimate was fitted to the counts, which makes the test conservative.
    """
    counts, expected_counts = impute_counts(model.likelihood, masses)
    windows = build_windows(masses.size, max(masses.size // 2, 1))
    scores, rng = windows.compute_scores(counts, expected_counts), np.random.default_rng(seed)
    blocks = (
        rng.poisson(expected_counts, (_BLOCK_SIZE, masses.size)).astype(float)
        for _ in range(_SIMULATION_COUNT // _BLOCK_SIZE)
    )
    maxima = np.concatenate(
        [abs(windows.compute_scores(block, expected_counts)).max(axis=1) for block in blocks]
    )
    largest = float(abs(scores).max())
    p_value = (1 + int(np.count_nonzero(maxima >= largest))) / (1 + maxima.size)
    if largest > maxima.max():  # Beyond the simulations, Bonferroni's bound is sharper.
        p_value = min(p_value, scores.size * math.erfc(largest / math.sqrt(2)))
    edges, threshold = model.grid.edges, float(np.quantile(maxima, 1 - SIGNIFICANCE))
    return Residuals(
        edges[windows.starts],
        edges[windows.stops],
        windows.stops - windows.starts,
        scores,
        threshold,
        p_value,
    )
