"""The candidate frames for pairs: aligned with the axes, rotated, and following a trend."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pmfield.data.table import find_extremes
from pmfield.grids.frame import Frame, Trend, build_trend_features
from pmfield.grids.grid import Grid
from pmfield.grids.warp import Warp
from pmfield.jit import Floats
from pmfield.observations.counting import CellCounter
from pmfield.observations.observations import Observations
from pmfield.observations.pairs import Axis, Pairs
from pmfield.priors.scale import ScalePrior
from pmfield.saddle.model import Model
from pmfield.saddle.newton import ConvergenceError
from pmfield.selection.coordinates import propose_warps
from pmfield.selection.evidence import approximate_log_evidence, build_shared_grids
from pmfield.selection.grid_builder import GridBuilder
from pmfield.selection.trends import fit_trend

__all__ = [
    "build_axis_grid",
    "drop_far_bounds",
    "propose_conditional_frames",
    "propose_joint_frames",
    "select_warp",
]

_SUBSAMPLE_SIZE = 2000
_SEARCH_SIZE = 500  # Of the subsample on which the direction of a trend is found.
_WARP_LOG_ODDS = -2.0
_WARP_CELL_COUNT = 48
_ANGLE_COUNT = 8
_JOINT_TERMS, _CONDITIONAL_TERMS = 6, 10
_POINTS_PER_TERM = 8
_MIN_TREND_GAIN = 1.0  # Nats over a linear regression.
_MIN_RELATIVE_SD = 1e-7  # Of the distance from a line or a curve, over the spread along it.
_FAR_BOUND_DISTANCE = 0.5  # In ranges of the data. No noticeable mass lies past such a bound.
_OPEN_AXIS = Axis("")
_UNIT_GRIDS = Grid((0, 1), 2), Grid((0, 1), 2)
_SWAP = np.array([[0.0, 1.0], [1.0, 0.0]])


def select_warp(builder: GridBuilder) -> Warp:
    """The coordinate in which the one-dimensional field with η = 3 has the highest evidence."""
    warps = propose_warps(builder, "auto")
    if len(warps) == 1:
        return warps[0]
    scores = []
    for grid in build_shared_grids(builder, warps, _WARP_CELL_COUNT):
        likelihood, scale_prior = (
            builder.build_likelihood(grid, True),
            ScalePrior.from_length(grid.length),
        )
        try:
            score = approximate_log_evidence(
                Model(grid, likelihood, 3, scale_prior, polynomial_sd=30.0)
            )[0]
        except ConvergenceError, ValueError:  # Too few distinct values for this coordinate.
            score = -math.inf
        scores.append(score + _WARP_LOG_ODDS * (grid.warp.kind != "linear"))
    return warps[int(np.argmax(scores))]


class _FrameBuilder(NamedTuple):
    """The pairs, and a subsample of them to choose coordinates by."""

    pairs: Pairs
    points: Floats
    weights: Floats

    def build_frame(
        self,
        matrix: Floats,
        axes: tuple[Axis, Axis] = (_OPEN_AXIS, _OPEN_AXIS),
        center: Floats | None = None,
        trend: Trend | None = None,
        second: Grid | None = None,
    ) -> Frame:
        """The frame whose grids, of two cells each, cover all of the points."""
        frame = Frame(matrix, np.zeros(2) if center is None else center, _UNIT_GRIDS, trend)
        values, extremes = self._compute_coordinates(frame)
        first = self._build_grid(values[0], extremes[0], axes[0])
        second = second or self._build_grid(values[1], extremes[1], axes[1])
        return replace(frame, grids=(first, second))

    def build_response_frames(self, axis: Axis, second: Grid, trend: Trend | None) -> list[Frame]:
        """A frame for each warp of the response. Bands from the best one alone are too narrow."""
        frame = Frame(np.eye(2), np.zeros(2), _UNIT_GRIDS, trend)
        values, extremes = self._compute_coordinates(frame)
        builder = self.build_grid_builder(values[0], extremes[0], axis)
        grids = [builder.build_grid(warp, 2) for warp in propose_warps(builder, "auto")]
        return [replace(frame, grids=(grid, second)) for grid in grids]

    def build_covariate_grid(self) -> Grid:
        """Unless it is periodic, it ends at the extreme values."""
        axis, extremes = self.pairs.axes[1], find_extremes(self.pairs.points[1])
        if axis.periodic:
            return self._build_grid(self.points[1], extremes, axis)
        warp = select_warp(self.build_grid_builder(self.points[1], extremes, _OPEN_AXIS))
        return Grid.from_edges([extremes[0], np.mean(extremes), extremes[1]], warp=warp)

    def fit_best_trend(self, frame: Frame, max_terms: int) -> tuple[Trend, float]:
        """A series in the second coordinate or in its warp, and its gain over a straight line."""
        (values, given), grid = frame.to_coordinates(self.points)[0], frame.grids[1]
        max_terms = min(max_terms, max(values.size // _POINTS_PER_TERM, 2))
        grids = dict.fromkeys([Grid(grid.bounds, 2, grid.periodic), grid])
        for each in grids:
            features = build_trend_features(each, given, max_terms)
            residuals = values - features @ np.linalg.lstsq(features, values)[0]
            if abs(residuals).max() < _MIN_RELATIVE_SD * np.ptp(np.quantile(values, [0.1, 0.9])):
                raise _build_degeneracy_error(self.pairs, "a curve")
        fits = [fit_trend(each, given, values, self.weights, max_terms) for each in grids]
        trend, score = max(fits, key=lambda fit: fit[1])
        return trend, score - fit_trend(next(iter(grids)), given, values, self.weights, 2)[1]

    def _compute_coordinates(self, frame: Frame) -> tuple[Floats, list[tuple[float, float]]]:
        """Those of the subsample, and the extremes of each coordinate over all of the points."""
        blocks = (frame.to_coordinates(block)[0] for block, _ in self.pairs.iterate_blocks())
        ends = np.hstack([np.transpose([block.min(axis=1), block.max(axis=1)]) for block in blocks])
        return frame.to_coordinates(self.points)[0], [*map(find_extremes, ends)]

    def _build_grid(self, values: Floats, extremes: tuple[float, float], axis: Axis) -> Grid:
        builder = self.build_grid_builder(values, extremes, axis)
        return builder.build_grid(select_warp(builder), 2)

    def build_grid_builder(
        self, values: Floats, extremes: tuple[float, float], axis: Axis
    ) -> GridBuilder:
        counter = CellCounter(values, self.weights, extremes, None, axis.bounds, axis.periodic)
        return GridBuilder(
            Observations(counter, counter, self.weights.sum()), axis.bounds, axis.periodic
        )


def build_axis_grid(pairs: Pairs, index: int, size: int) -> Grid:
    """``size`` cells for the marginal density of one axis."""
    frames = _FrameBuilder(pairs, *pairs.select_subsample(_SUBSAMPLE_SIZE))
    extremes, axis = find_extremes(pairs.points[index]), drop_far_bounds(pairs, index)
    builder = frames.build_grid_builder(frames.points[index], extremes, axis)
    return builder.build_grid(select_warp(builder), size)


def propose_joint_frames(pairs: Pairs) -> list[Frame]:
    """Only open axes are rotated, and only an open axis follows a trend."""
    builder = _FrameBuilder(pairs, *pairs.select_subsample(_SUBSAMPLE_SIZE))
    center, whitening = _compute_whitening(builder)
    axes = drop_far_bounds(pairs, 0), drop_far_bounds(pairs, 1)
    aligned = builder.build_frame(np.eye(2), axes)
    frames, is_open = [aligned], [all(grid.tails) for grid in aligned.grids]
    bases = [aligned, replace(aligned, matrix=_SWAP, grids=aligned.grids[::-1])]
    bases = [frame for frame, is_allowed in zip(bases, is_open, strict=True) if is_allowed]
    if all(is_open):
        whitened = whitening @ (builder.points - center[:, None])
        angle = _find_independent_angle(whitened, builder.weights)
        frames.append(builder.build_frame(_build_rotation(angle) @ whitening, center=center))
        return frames + _propose_curved_frames(builder, bases, center, whitening)
    for base in bases:
        trend = builder.fit_best_trend(base, _JOINT_TERMS)[0]
        if trend.location.size + trend.log_scale.size > 2:
            frames.append(builder.build_frame(base.matrix, trend=trend, second=base.grids[1]))
    return frames


def propose_conditional_frames(pairs: Pairs) -> list[Frame]:
    """The response is the first column of ``pairs``."""
    builder = _FrameBuilder(pairs, *pairs.select_subsample(_SUBSAMPLE_SIZE))
    _compute_whitening(builder)
    second = builder.build_covariate_grid()
    frames = builder.build_response_frames(drop_far_bounds(pairs, 0), second, None)
    if all(frames[0].grids[0].tails):
        trend = builder.fit_best_trend(frames[0], _CONDITIONAL_TERMS)[0]
        if trend.location.size + trend.log_scale.size > 2:
            frames += builder.build_response_frames(_OPEN_AXIS, second, trend)
    return frames


def _propose_curved_frames(
    builder: _FrameBuilder, bases: list[Frame], center: Floats, whitening: Floats
) -> list[Frame]:
    """The best of the trends along each axis and along a free direction, if it is not straight."""
    points, weights = builder.points[:, :_SEARCH_SIZE], builder.weights[:_SEARCH_SIZE]
    whitened = whitening @ (points - center[:, None])

    def score_angle(angle: float) -> float:
        values, given = _build_rotation(angle) @ whitened
        return fit_trend(Grid((given.min(), given.max()), 2), given, values, weights, 4)[1]

    step = math.pi / _ANGLE_COUNT
    score, angle = max((score_angle(k * step), k * step) for k in range(_ANGLE_COUNT))
    for offset in step / 2 ** np.arange(1, 4):
        score, angle = max(
            (score, angle), *((score_angle(a), a) for a in (angle - offset, angle + offset))
        )
    matrix = _build_rotation(angle) @ whitening
    given = matrix[1] @ (builder.points - center[:, None])
    span = Grid(
        tuple(given.mean() + 1.2 * (np.array([given.min(), given.max()]) - given.mean())), 2
    )
    rotated = Frame(matrix, center, (span, span))
    fits = [(*builder.fit_best_trend(base, _JOINT_TERMS), base) for base in (*bases, rotated)]
    angle_cost = math.log(builder.weights.sum())
    trend, gain, base = max(fits, key=lambda fit: fit[1] - angle_cost * (fit[2] is rotated))
    if gain - angle_cost * (base is rotated) < _MIN_TREND_GAIN:
        return []
    second = None if base is rotated else base.grids[1]
    return [builder.build_frame(base.matrix, center=base.center, trend=trend, second=second)]


def drop_far_bounds(pairs: Pairs, index: int) -> Axis:
    """The axis, open on each side whose bound is too far from the data to matter."""
    axis, sample = pairs.axes[index], pairs.samples[index]
    (lower, upper), margin = axis.bounds, _FAR_BOUND_DISTANCE * (sample.highest - sample.lowest)
    margin = max(margin * (1 + 10 / math.sqrt(pairs.total)), pairs.steps[index])
    if axis.periodic:
        return axis
    lower = lower if lower > sample.lowest - margin else -math.inf
    return axis._replace(bounds=(lower, upper if upper < sample.highest + margin else math.inf))


def _compute_whitening(builder: _FrameBuilder) -> tuple[Floats, Floats]:
    """A robust center, and the matrix that whitens the scatter of a Student's t about it."""
    points, center = builder.points, np.median(builder.points, axis=1)
    deviations = abs(points - center[:, None])
    scales = np.quantile(deviations, 0.7, axis=1) + 1e-9 * deviations.max(axis=1)
    whitening = np.diag(1 / scales)
    for _ in range(6):
        whitened = whitening @ (points - center[:, None])
        weights = builder.weights / (6 + (whitened**2).sum(axis=0))
        weights /= weights.sum()
        center = points @ weights
        whitened -= (whitened @ weights)[:, None]
        variances, vectors = np.linalg.eigh(whitened * weights @ whitened.T)
        if not variances[0] > _MIN_RELATIVE_SD**2 * variances[1]:
            raise _build_degeneracy_error(builder.pairs, "a line")
        whitening = (vectors / np.sqrt(variances)).T @ whitening
    return center, whitening


def _find_independent_angle(whitened: Floats, weights: Floats) -> float:
    """The rotation whose two coordinates differ most in distribution from those of other angles."""
    angles = np.arange(32) * math.pi / 32
    projections = np.column_stack([np.cos(angles), np.sin(angles)]) @ whitened
    bells = np.exp(-(projections**2) / 2)
    # The terms of Hyvärinen's approximation of the negentropy.
    odd, even = (projections * bells) @ weights, bells @ weights
    contrasts = 7.4 * odd**2 + 33.7 * (even - weights.sum() / 2**0.5) ** 2
    return float(angles[(contrasts[:16] + contrasts[16:]).argmax()])


def _build_rotation(angle: float) -> Floats:
    return np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])


def _build_degeneracy_error(pairs: Pairs, shape: str) -> ValueError:
    first, second = (axis.argument for axis in pairs.axes)
    return ValueError(
        f"The points of {first} and {second} lie on {shape}, so they have no density in two "
        "dimensions. Fit one of the columns with pmfield.fit."
    )
