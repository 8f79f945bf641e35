"""Groups of values that lie far apart for their widths."""

import math
from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats

__all__ = ["Cluster", "find_clusters"]

_MAX_GROUPS = 12
_MIN_GAP_RATIO = 3.0  # Of a gap to the wider of the two groups that it separates.
# Roughly the rates at which a smooth sample gives a partition, and one cluster of it, by chance.
_FALSE_ALARM, _CLUSTER_FALSE_ALARM = 0.003, 0.1


class Cluster(NamedTuple):
    """``size`` distinct values within ``width``, at ``gap`` from the nearest other value."""

    center: float
    width: float
    gap: float
    size: int


def find_clusters(values: Floats, resolution: float) -> list[Cluster]:
    """The clusters among sorted, distinct ``values``, in increasing order.

    The values are split at their widest gaps. Of the partitions that are well separated, the one
    with the highest likelihood under a mixture of uniform densities is taken.
    """
    gaps, best, max_log_likelihood = np.diff(values), [], 0.0
    order, threshold = np.argsort(gaps)[::-1], math.log(values.size / _CLUSTER_FALSE_ALARM)
    for count in range(1, min(_MAX_GROUPS, gaps.size)):
        splits = np.sort(order[:count])
        first, last = np.append(0, splits + 1), np.append(splits, gaps.size)
        widths = np.maximum(values[last] - values[first], resolution)
        nearest = np.minimum(np.append(np.inf, gaps[splits]), np.append(gaps[splits], np.inf))
        if (nearest < _MIN_GAP_RATIO * widths).any():
            continue
        # By chance, k values lie this close together with a probability of (width / gap)^(k − 1).
        margins = (last - first) * (np.log(nearest) - np.log(widths)) - threshold
        is_cluster = margins > 0
        if margins[is_cluster].sum() < math.log(_CLUSTER_FALSE_ALARM / _FALSE_ALARM):
            continue
        gains = (last - first) * (math.log(values[-1] - values[0]) - np.log(widths)) - threshold
        if (log_likelihood := gains[is_cluster].sum()) > max_log_likelihood:
            centers = (values[first] + values[last]) / 2
            columns = centers, widths, nearest, last - first + 1
            rows = zip(*(column[is_cluster].tolist() for column in columns), strict=True)
            best, max_log_likelihood = [Cluster(*row) for row in rows], log_likelihood
    return best
