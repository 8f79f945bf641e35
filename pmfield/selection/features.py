"""Narrow peaks and dips, and undeclared hard edges: their proposal, and their effect on a model."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pmfield.distributions.continuous import ContinuousDensity
from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.selection.grid_builder import GridBuilder
from pmfield.selection.scan import build_windows, impute_counts

__all__ = ["Feature", "HardEdge", "find_features", "propose_hard_edges"]

_MAX_SCAN_BINS = 2000
_POINTS_PER_BIN = 3
_MAX_WINDOW_FRACTION = 0.4
_FALSE_ALARM = 0.005  # For the whole scan.
_MAX_FEATURES = 8
_MAX_CONTRAST = 3.0  # Of the log-density. A higher peak has steep flanks, but no finer detail.
# The distances of new edges from a feature's center, in its widths.
_FEATURE_EDGES = np.append(
    np.arange(0.0625, 1.2, 0.125), 1.1875 + np.cumsum(0.125 * 1.4 ** np.arange(1, 60))
)
_MAX_EDGE_SPACING = 7.0  # In IQR / N. A uniform density has 2, and a normal tail over 10.


class Feature(NamedTuple):
    """A window in x in which the log-density differs from a smooth fit by about ``contrast``."""

    center: float
    width: float
    contrast: float
    log_odds: float
    """The log likelihood ratio, less what the search would find by chance."""

    def is_like(self, other: Feature) -> bool:
        ratio, distance = self.width / other.width, abs(self.center - other.center)
        return 0.5 < ratio < 2 and distance < other.width / 2

    def propose_edges(self, grid: Grid) -> Floats:
        """Edges that resolve the feature, and widen until they match the cells of ``grid``."""
        cell = np.searchsorted(grid.edges[1:-1], self.center)
        is_finer = (
            self.width * np.diff(_FEATURE_EDGES, prepend=-_FEATURE_EDGES[0])
            < 0.7 * grid.widths[cell]
        )
        return self.center + self.width * np.append(
            -_FEATURE_EDGES[is_finer], _FEATURE_EDGES[is_finer]
        )

    def compute_innovation_sds(self, grid: Grid, eta: float) -> Floats:
        """The sd of the innovations under which a Gaussian bump of this size is typical."""
        log_width = math.log(self.width / grid.length) + float(
            grid.warp.log_slope(np.asarray(self.center))
        )
        log_sd = math.log(2.7 * self.contrast) + 1.53 * (eta - 2) + (0.5 - eta) * log_width
        distances = np.minimum(abs(grid.centers - self.center) / self.width, 10)
        return np.exp(min(log_sd, 200) - distances**4)


class HardEdge(NamedTuple):
    """The density ends near ``location``. Its true end lies an exponential distance beyond."""

    sign: int
    location: float
    mean_distance: float
    log_odds: float
    """The Occam factor of the unknown location."""

    def compute_reference(self, grid: Grid) -> Floats:
        """The probability that each cell lies within the support."""
        distances = np.maximum(self.sign * (grid.edges - self.location), 0)
        outside = abs(np.diff(distances))
        integrals = self.mean_distance * abs(np.diff(np.exp(-distances / self.mean_distance)))
        return np.maximum((np.maximum(grid.widths - outside, 0) + integrals) / grid.widths, 1e-30)


def find_features(builder: GridBuilder, grid: Grid, masses: Floats) -> list[Feature]:
    """Disjoint windows in which the data contradict ``masses``, allowing for the search."""
    values = builder.pilot[0]
    stride = max(
        math.ceil(values.size / _MAX_SCAN_BINS),
        round(_POINTS_PER_BIN * values.size / builder.total),
        1,
    )
    if values.size < 4 * stride or builder.has_fixed_edges:
        return []
    ends = Grid.from_edges(
        grid.edges[[0, 1, -1]] if grid.size > 2 else grid.edges,
        grid.periodic,
        grid.warp,
        grid.tails,
    )
    fine = builder.insert_edges(
        ends, (values[stride - 1 : -1 : stride] + values[stride::stride]) / 2, 0.0
    )
    cdf = np.exp(
        ContinuousDensity.from_masses(grid, masses).compute_log_tail_mass(fine.edges[1:-1], 1)
    )
    likelihood = builder.build_likelihood(fine, pilot=True)
    counts, expected_counts = impute_counts(
        likelihood, np.maximum(np.diff(cdf, prepend=0, append=1), 1e-14)
    )
    windows = build_windows(fine.size, int(_MAX_WINDOW_FRACTION * fine.size))
    scores = windows.compute_scores(counts, expected_counts)
    # The fit errs the other way beside a feature that it smooths over, so one sign is searched.
    scores *= np.sign(scores[abs(scores).argmax()])
    threshold = NormalDist().inv_cdf(1 - _FALSE_ALARM / scores.size / 2)
    edges = fine.edges.clip(*builder.extremes)
    features: list[Feature] = []
    while len(features) < _MAX_FEATURES:
        best = scores.argmax()
        if (log_odds := float(scores[best] ** 2 - threshold**2) / 2) < 0 or scores[best] < 0:
            break
        start, stop = windows.starts[best], windows.stops[best]
        ratio = (max(counts[start:stop].sum(), 0) + 0.5) / (expected_counts[start:stop].sum() + 0.5)
        width, contrast = edges[stop] - edges[start], min(abs(math.log(ratio)), _MAX_CONTRAST)
        if width > 0:
            features.append(
                Feature(float(edges[start] + width / 2), float(width), contrast, log_odds)
            )
        is_near = (edges[windows.starts] <= edges[stop] + width) & (
            edges[windows.stops] >= edges[start] - width
        )
        scores[is_near] = 0
    return features


def propose_hard_edges(builder: GridBuilder) -> list[HardEdge]:
    """The open sides on which the points do not thin out toward the extreme."""
    values, multiplicities = builder.pilot
    observations = builder.observations
    if builder.has_fixed_edges or observations.terms or observations.bins or values.size < 10:
        return []
    edges, step = [], observations.min_width
    for end, sign in ((0, -1), (1, 1)):
        if math.isfinite(builder.bounds[end]):
            continue
        x, cumulative = values[::-sign], multiplicities[::-sign].cumsum()
        ranks = cumulative * (builder.total / cumulative[-1])
        count = min(max(math.sqrt(builder.total), 4), builder.total / 3)
        location = builder.extremes[end] + sign * step / 2
        inner, *quartiles = np.interp(
            [count + 1, builder.total / 4, 3 * builder.total / 4],
            np.append(0, ranks),
            np.append(location, x - sign * step / 2),
        )
        spacing, iqr = abs(inner - location) / count, np.ptp(quartiles)
        if 1e-12 * abs(location) < spacing < _MAX_EDGE_SPACING * iqr / builder.total:
            # For rounded data the end is known only to within a step.
            log_odds = 1 + math.log(max(spacing, step / 2) / iqr)
            edges.append(HardEdge(sign, location + sign * 0.01 * spacing, spacing, log_odds))
    return edges
