"""Pairs of values: their checks, their effective number, and their counts on a frame's cells."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pmfield.angles import wrap_angles
from pmfield.data.checks import check_same_index, read_weights
from pmfield.data.reading import get_column_name, read_column
from pmfield.data.sample import Sample
from pmfield.data.table import flatten_chains, read_sample
from pmfield.jit import Floats, kernel
from pmfield.observations.analysis import analyze_sample
from pmfield.progress import advance_progress

__all__ = ["Axis", "Pairs", "add_interpolated_counts", "build_pairs", "read_pairs"]

MIN_POINT_COUNT = 10
_MIN_DISTINCT_VALUES = 4
_MAX_ATOM_MASS = 0.05
_BLOCK_SIZE = 2**16
_PROPOSAL_COUNT = 8


class Axis(NamedTuple):
    """One argument's name and options. Only a ``modeled`` axis has a density."""

    argument: str
    bounds: tuple[float, float] = (-math.inf, math.inf)
    periodic: bool = False
    resolution: Any = "auto"
    modeled: bool = True


@dataclass(frozen=True, eq=False)
class Pairs:
    """Complete rows of two columns.

    Attributes
    ----------
    samples
        Each column with how it was recorded.
    points
        The values, (2, n). Rounded ones are moved to a point within their rounding interval.
    total
        The effective number of rows.
    steps
        The rounding step of each axis, or 0.
    """

    axes: tuple[Axis, Axis]
    samples: tuple[Sample, Sample]
    points: Floats
    total: float
    steps: Floats

    @property
    def weights(self) -> Floats | None:
        return self.samples[0].weights

    @property
    def weight_scale(self) -> float:
        """The number of independent points that a unit of weight stands for."""
        return self.total / (self.points.shape[1] if self.weights is None else self.weights.sum())

    def iterate_blocks(self) -> Iterator[tuple[Floats, Floats]]:
        """Points and their effective counts, few enough at a time to stay in the cache."""
        scale = self.weight_scale
        for start in range(0, self.points.shape[1], _BLOCK_SIZE):
            rows = slice(start, start + _BLOCK_SIZE)
            block = self.points[:, rows]
            advance_progress()
            yield (
                block,
                scale * (np.ones(block.shape[1]) if self.weights is None else self.weights[rows]),
            )

    def select_subsample(self, count: int) -> tuple[Floats, Floats]:
        """At most ``count`` points, and weights whose sum is their effective number."""
        size = self.points.shape[1]
        rows = np.random.default_rng(0).choice(size, min(count, size), replace=False)
        weights = np.ones(rows.size) if self.weights is None else self.weights[rows]
        total = min(self.total, float(weights.sum() ** 2 / (weights @ weights)))
        return self.points[:, rows], weights * (total / weights.sum())

    def impute_points(self, logpdf: Callable[[Floats], Floats] | None = None) -> Pairs:
        """Draw each rounded point within its rounding interval: uniformly, or from ``logpdf``."""
        rng, points = np.random.default_rng(0), np.array([each.values for each in self.samples])
        lower, upper = np.transpose([axis.bounds for axis in self.axes])[:, :, None]
        is_periodic = np.array([[axis.periodic] for axis in self.axes])
        for start in range(0, points.shape[1], _BLOCK_SIZE):
            block = points[:, start : start + _BLOCK_SIZE]
            advance_progress()
            ends = block + np.multiply.outer([-0.5, 0.5], self.steps)[:, :, None]
            first, last = np.where(is_periodic, ends, ends.clip(lower, upper))
            best = np.full(block.shape[1], -np.inf)
            for _ in range(1 if logpdf is None else _PROPOSAL_COUNT):
                proposal = first + rng.random(block.shape) * (last - first)
                scores = rng.gumbel(size=best.size) + (0 if logpdf is None else logpdf(proposal))
                np.copyto(block, proposal, where=scores >= best)
                best = np.maximum(best, scores)
        for row, axis in zip(points, self.axes, strict=True):
            row[:] = wrap_angles(row, *axis.bounds) if axis.periodic else row
        return replace(self, points=points)


def _read_columns(
    axes: Sequence[Axis], columns: Sequence[Any], weights: Any, effective_size: Any
) -> list[Sample]:
    """A sample for each column, without the rows in which any is missing."""
    names = [get_column_name(column) for column in columns]
    chain_count = getattr(columns[0], "sizes", {}).get("chain", 0)
    *columns, weights = map(flatten_chains, (*columns, weights))
    arrays = [
        read_column(a.argument, c, allow_unit=True) for a, c in zip(axes, columns, strict=True)
    ]
    first = axes[0].argument
    if len({array.size for array in arrays}) > 1:
        raise ValueError(
            f"{first} has {arrays[0].size:,} entries, but {axes[1].argument} has "
            f"{arrays[1].size:,}. Pass one of each for every point."
        )
    is_missing = np.isnan(arrays[0]) | np.isnan(arrays[1])
    for array in arrays:
        array[is_missing] = np.nan
    samples, argument = [], first
    try:
        check_same_index(axes[1].argument, columns[1], columns[0])
        check_same_index("weights", weights, columns[0])
        weights = read_weights("weights", weights, arrays[0])
        if weights is not None and weights.min() < 0:
            raise ValueError(
                f"weights must not be negative here, but the least is {weights.min():g}."
            )
        for axis, name in zip(axes, names, strict=True):
            argument = axis.argument
            sample = read_sample(
                arrays.pop(0), bounds=axis.bounds, periodic=axis.periodic, weights=weights
            )
            sample = replace(sample, name=name or argument, chain_count=chain_count)
            samples.append(
                _analyze_column(sample, axis, effective_size) if axis.modeled else sample
            )
    except ValueError as error:  # The one-dimensional checks call every column x.
        raise ValueError(re.sub(r"\bx\b", argument, str(error))) from None
    return samples


def read_pairs(
    axes: tuple[Axis, Axis], columns: Sequence[Any], weights: Any, effective_size: Any
) -> Pairs:
    return build_pairs(axes, _read_columns(axes, columns, weights, effective_size))


def build_pairs(axes: tuple[Axis, Axis], samples: Sequence[Sample]) -> Pairs:
    first, second = samples
    # Detail in two dimensions decorrelates as soon as either coordinate does.
    total = max(each.total + each.atom_counts.sum() for each in samples)
    if total < MIN_POINT_COUNT - 1e-6:
        raise ValueError(
            f"{axes[0].argument} and {axes[1].argument} have an effective size of {total:.3g} "
            f"complete rows, but a two-dimensional field needs at least {MIN_POINT_COUNT}."
        )
    steps = np.array([_get_step(sample) for sample in samples])
    pairs = Pairs(axes, (first, second), np.array([first.values, second.values]), total, steps)
    return pairs.impute_points() if steps.any() else pairs


def _analyze_column(sample: Sample, axis: Axis, effective_size: Any) -> Sample:
    settings = sample, axis.bounds, axis.periodic, axis.resolution
    recording = analyze_sample(*settings, "auto", effective_size)[1]
    if not recording.total:
        if recording.atoms.size < _MIN_DISTINCT_VALUES:
            raise ValueError(
                f"x has only {recording.atoms.size} distinct values, so it has no density. Pass it "
                "as the groups of fit_groups."
            )
    elif recording.atom_counts.sum() > _MAX_ATOM_MASS * recording.total:
        raise ValueError(
            f"x has a point mass at {recording.atoms[recording.atom_counts.argmax()]:g}, which a "
            "two-dimensional field cannot represent. Leave those rows out."
        )
    if recording.atoms.size:
        recording = analyze_sample(*settings, np.empty(0), effective_size)[1]
    return replace(sample, recording=recording)


def _get_step(sample: Sample) -> float:
    if sample.recording.bin_count:
        return float(np.median(np.diff(np.unique(sample.values))))
    return float(sample.recording.heap_steps.max(initial=sample.resolution or 0.0))


@kernel
def _compute_stencil(position: float, size: int, periodic: bool, weights: Floats) -> int:
    """Write the quadratic interpolation weights of three cells, and return the first index."""
    scaled = position * size - 0.5
    center = math.floor(scaled + 0.5)
    if not periodic:
        center = min(max(center, 1), size - 2)
    t = scaled - center
    weights[0], weights[1], weights[2] = t * (t - 1) / 2, 1 - t * t, t * (t + 1) / 2
    return center - 1


@kernel
def add_interpolated_counts(
    positions: Floats, weights: Floats, periodic: tuple[bool, bool], sliced: bool, counts: Floats
) -> None:
    """Add counts on equal cells such that Σ counts × φ is the sum of a smooth φ over the points.

    Plain counts would blur narrow ridges, and add noise to the evidence that differs from one
    frame to another. If ``sliced``, each point stays within its own column.
    """
    rows, columns = counts.shape
    first, second = np.empty(3), np.array([1.0, 0.0, 0.0])
    for n in range(weights.size):
        row = _compute_stencil(positions[0, n], rows, periodic[0], first)
        if sliced:
            column = min(max(int(positions[1, n] * columns), 0), columns - 1)
        else:
            column = _compute_stencil(positions[1, n], columns, periodic[1], second)
        for i in range(3):
            for j in range(1 if sliced else 3):
                counts[(row + i) % rows, (column + j) % columns] += (
                    weights[n] * first[i] * second[j]
                )
