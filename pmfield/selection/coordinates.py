"""The candidate coordinates for a sample. Their origins and scales come from its quantiles."""

import math

import numpy as np

from pmfield.grids.warp import Warp
from pmfield.jit import Floats
from pmfield.selection.clusters import find_clusters
from pmfield.selection.grid_builder import GridBuilder

__all__ = ["propose_warps"]

_MAX_BOUND_DISTANCE = 5.0  # In interquartile ranges from the median. Further bounds are ignored.
_MAX_LINEAR_SPAN = 500.0  # Equal cells in x cannot span more interquartile ranges than this.
_SLICE_COUNT = 192  # Of equal mass, between the quantiles.
_MIN_CLUSTER_SIZE = 6  # Fewer points than this lie close together by chance.
_MAX_GAP_RATIO = 20.0  # Of a gap to a cluster's width. Beyond it, only cluster warps are tried.


class _QuantileSummary:
    """Robust location and scale statistics of a sample."""

    def __init__(self, builder: GridBuilder) -> None:
        values, counts = builder.pilot
        if values.size == 1:  # A histogram with one occupied bin.
            values, counts = (
                np.array(builder.extremes if builder.edges is None else builder.edges[[0, -1]]),
                np.ones(2),
            )
        # Ties count as spread out toward their neighbours.
        midranks = np.cumsum(counts) - counts / 2
        levels = np.linspace(midranks[0], midranks[-1], _SLICE_COUNT + 1)
        self.values: Floats = np.append(values, builder.extremes)
        self.quantiles: Floats = np.interp(levels, midranks, values)
        low, self.median, high = self.quantiles[_SLICE_COUNT // 4 : -1 : _SLICE_COUNT // 4].tolist()
        self.iqr: float = high - low or float(np.ptp(values))
        # Scales below the resolution are not identifiable, and a warp must not overflow.
        self.min_scale = max(builder.observations.min_width, 1e-302 * max(float(np.ptp(values)), 1))
        self.min_slices = min(
            math.ceil(_SLICE_COUNT * _MIN_CLUSTER_SIZE / min(values.size, builder.total)),
            _SLICE_COUNT,
        )

    def find_shortest_interval(self, fraction: float) -> tuple[float, float]:
        """The middle and width of the shortest interval that holds ``fraction`` of the data."""
        slice_count = max(round(fraction * _SLICE_COUNT), self.min_slices)
        widths = self.quantiles[slice_count:] - self.quantiles[:-slice_count]
        start = np.argmax(widths <= widths.min() * (1 + 1e-6))  # Rounding must not break a tie.
        middle, width = self.quantiles[start] + widths[start] / 2, widths[start]
        return float(middle), max(float(width), self.min_scale, 1e-13 * abs(middle))

    def compute_distance(self, bound: float) -> float:
        """The distance from ``bound`` to the nearest value that is not on it."""
        return float(abs(self.values[self.values != bound] - bound).min())


def propose_warps(builder: GridBuilder, coordinate: str | Warp) -> list[Warp]:
    """The warps that ``coordinate`` allows, simplest first."""
    if isinstance(coordinate, Warp):
        return [coordinate]
    if coordinate == "linear" or builder.periodic:
        return [Warp()]
    summary = _QuantileSummary(builder)
    bounds = sorted(
        filter(math.isfinite, builder.bounds), key=lambda end: abs(end - summary.median)
    )
    kinds = ("arcsinh", "log", "logit")  # They stretch no bound, one and two.
    if coordinate != "auto":
        if kinds.index(coordinate) > len(bounds):
            needed = "a bound" if coordinate == "log" else "both bounds"
            raise ValueError(
                f'coordinate="{coordinate}" needs {needed} to stretch. Pass bounds, or use '
                '"arcsinh", which needs none.'
            )
        return _build_warps(coordinate, summary, bounds)
    near_count = sum(
        abs(bound - summary.median) < _MAX_BOUND_DISTANCE * summary.iqr for bound in bounds
    )
    warps = _build_warps(kinds[near_count], summary, bounds)
    if near_count == 1:  # Linear at the bound, where a log would allow a false pole or zero.
        warps.insert(0, Warp("arcsinh", bounds[0], abs(warps[0].scale)))
    span = np.ptp([*bounds, *builder.extremes])
    if builder.has_fixed_edges or span < _MAX_LINEAR_SPAN * summary.iqr:
        warps.insert(0, Warp())
    clusters = find_clusters(np.unique(summary.values), summary.min_scale)
    if len(clusters) == 1 and clusters[0].size >= _MIN_CLUSTER_SIZE:  # The quantiles show it.
        return warps
    cluster_warps = [
        Warp("arcsinh", *terms[0], clusters=tuple(terms[1:]))
        for factor in (1, 0.3)
        if (terms := [(c.center, factor * max(c.width, 7 * summary.min_scale)) for c in clusters])
    ]
    # In other coordinates φ would have to climb by millions across such a gap.
    is_far = sum(each.gap > _MAX_GAP_RATIO * each.width for each in clusters) > 1
    return cluster_warps if is_far else warps + cluster_warps


def _build_warps(kind: str, summary: _QuantileSummary, bounds: list[float]) -> list[Warp]:
    """Some warps of one kind, from mild to strong. The nearest bound comes first."""
    if kind == "logit":
        lower, upper = sorted(bounds)
        scale = min(
            summary.compute_distance(lower), summary.compute_distance(upper), 1e-3 * (upper - lower)
        )
        return [Warp("logit", lower, max(scale, summary.min_scale), upper)]
    if kind == "log":
        distance = summary.median - bounds[0] or float(summary.values.mean()) - bounds[0]
        scales = [
            abs(distance),
            0.03 * abs(distance),
            min(1e-3 * abs(distance), summary.compute_distance(bounds[0])),
        ]
        scales = sorted({max(scale, summary.min_scale) for scale in scales}, reverse=True)
        return [Warp("log", bounds[0], math.copysign(scale, distance)) for scale in scales]
    mode, core_width = summary.find_shortest_interval(1 / 3)
    parameters = [
        (summary.median, 2 * summary.iqr),
        (mode, core_width),
    ]
    if 10 * summary.find_shortest_interval(1 / 16)[1] < core_width < summary.iqr / 4:
        parameters.append(summary.find_shortest_interval(0))  # The density diverges at a pole.
    elif core_width < summary.iqr / 2 and summary.min_slices < _SLICE_COUNT / 16:
        # A mode at the sample's extreme indicates an undeclared bound.
        for end, inside in summary.quantiles[
            [[0, summary.min_slices], [-1, -1 - summary.min_slices]]
        ].tolist():
            if abs(mode - end) < core_width:
                parameters.append((end, abs(inside - end)))
    # A scale under two rounding steps would shape the density below the data's resolution.
    parameters = [(origin, max(scale, 2 * summary.min_scale)) for origin, scale in parameters]
    return [Warp("arcsinh", origin, scale) for origin, scale in dict.fromkeys(parameters)]
