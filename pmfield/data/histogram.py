"""Data that come already binned."""

import math
from typing import Any

import numpy as np

from pmfield.data.checks import check_weights
from pmfield.data.reading import read_column
from pmfield.data.sample import Sample
from pmfield.jit import Floats

__all__ = ["read_histogram"]


def read_histogram(counts: Any, edges: Any) -> tuple[Sample, Floats]:
    """Check a histogram. Returns its sample and its edges."""
    heights = read_column("counts", counts, allow_unit=True)
    bin_edges = read_column("edges", edges, allow_unit=True)
    if bin_edges.size != heights.size + 1:
        raise ValueError(
            f"edges must be one longer than counts, but their lengths are {bin_edges.size:,} and "
            f"{heights.size:,}. Pass (counts, edges), in the order of np.histogram."
        )
    if not (np.isfinite(bin_edges[1:-1]).all() and (bin_edges[1:] > bin_edges[:-1]).all()):
        raise ValueError(
            "edges must be strictly increasing, and only the outer two may be infinite."
        )
    if np.count_nonzero(np.isfinite(bin_edges)) < 2:
        raise ValueError("edges must include at least two finite values, to set a scale.")
    check_weights("counts", heights)
    total = float(heights.sum())
    if (heights % 1).any() and any(
        math.isclose(s, 1) for s in (total, heights @ np.nan_to_num(np.diff(bin_edges), posinf=0))
    ):
        raise ValueError(
            "counts look like a density or like proportions, which do not say how many points "
            "there were. Pass the numbers of points: call np.histogram with density=False."
        )
    if total < 2:
        raise ValueError(f"counts add up to {total:g}. A density needs at least two points.")
    lower, upper = bin_edges[:-1][heights > 0], bin_edges[1:][heights > 0]
    is_open = np.isinf(upper - lower)
    if is_open.all() and is_open.size == 1:
        raise ValueError("counts are all in one open bin, which does not identify a density.")
    with np.errstate(invalid="ignore"):
        lower, upper = np.where(is_open, [lower, upper], lower + (upper - lower) / 2)
    ends = np.concatenate([lower, upper])
    lowest, highest = float(ends[np.isfinite(ends)].min()), float(ends[np.isfinite(ends)].max())
    upper_ends = upper if is_open.any() else None
    return Sample(
        lower, lowest, highest, upper_ends, counts=heights[heights > 0], binned=True
    ), bin_edges
