"""Choose the frames, the basis and the scales of a joint or a conditional density."""

import contextlib
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pmfield.distributions.surface import build_quadrature
from pmfield.grids.frame import Frame
from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.observations.pairs import Pairs, add_interpolated_counts
from pmfield.saddle.newton import ConvergenceError
from pmfield.saddle.surface_model import Kind, SurfaceDesign, SurfaceModel, build_surface_model
from pmfield.selection.frames import propose_conditional_frames, propose_joint_frames
from pmfield.selection.surface_stiffness import SurfaceFit, fit_surface_scales

__all__ = ["MAX_BASIS_SIZE", "MIN_BASIS_SIZE", "Component", "select_surfaces"]

MIN_BASIS_SIZE, MAX_BASIS_SIZE = 6, 48
_PILOT_SIZE = 13
_MIN_FINAL_SIZE = {"joint": 13, "conditional": 17}  # A conditional field must correct its trend.
_PILOT_STEPS, _FINAL_STEPS = {"joint": 5, "conditional": 9}, 4
_CELLS_PER_FUNCTION = 3
_MAX_AXIS_CELLS = 256
_SLICE_COUNT = 48
_MAX_QUADRATURE_ERROR = 0.01  # Of the log-normalizer.
# The frames were fitted to the data, so their evidences differ too much.
_TEMPERATURE = {"joint": 3.0, "conditional": 10.0}
_MIN_WEIGHT = 0.1


class Component(NamedTuple):
    """One model of an average: its weight, its most probable log ℓ and its saddle there."""

    model: SurfaceModel
    weight: float
    log_scale: float
    coefficients: Floats


def select_surfaces(pairs: Pairs, kind: Kind, basis_size: int | None = None) -> list[Component]:
    """The models of the average, by decreasing weight."""
    pilots, components = _fit_pilots(pairs, kind, basis_size or _PILOT_SIZE), []
    for pilot in pilots:
        weight, fit = math.exp((pilot.score - pilots[0].score) / _TEMPERATURE[kind]), pilot
        if weight <= _MIN_WEIGHT:
            break
        frame = pilot.model.design.frame
        sizes = _limit_sizes(pairs, frame, basis_size or _select_size(pilot))
        with contextlib.suppress(ConvergenceError):
            fit = _fit_resolved(pairs, kind, frame, sizes, pilot)
        coefficients = fit.model.prior.get_coefficients(fit.saddle.state)
        components.append(Component(fit.model, weight, fit.saddle.log_scale, coefficients))
    total = sum(component.weight for component in components)
    return [component._replace(weight=component.weight / total) for component in components]


def _fit_pilots(pairs: Pairs, kind: Kind, max_size: int) -> list[SurfaceFit]:
    """A fit on a small basis in each candidate frame, by decreasing evidence."""
    propose_frames = propose_joint_frames if kind == "joint" else propose_conditional_frames
    pilots, min_score = [], -math.inf
    for frame in propose_frames(pairs):
        with contextlib.suppress(ConvergenceError):
            sizes = _limit_sizes(pairs, frame, min(_PILOT_SIZE, max_size))
            pilots.append(pilot := _fit_resolved(pairs, kind, frame, sizes, None, min_score))
            min_score = max(min_score, pilot.score + _TEMPERATURE[kind] * math.log(_MIN_WEIGHT))
    if not pilots:
        raise ConvergenceError(
            f"The density has detail that {_MAX_AXIS_CELLS} cells on each axis cannot resolve. "
            "Fit distant clusters separately, and check that the points do not lie on a curve."
        )
    return sorted(pilots, key=lambda fit: -fit.score)


def _build_model(
    pairs: Pairs,
    kind: Kind,
    frame: Frame,
    sizes: tuple[int, int],
    cell_shape: tuple[int, int],
    use_dispersion: bool,
) -> SurfaceModel:
    """Count the points on equal cells. ``use_dispersion`` gives weights a local effective size."""
    first, second = map(_divide_grid, frame.grids, cell_shape, strict=True)
    frame, is_sliced = replace(frame, grids=(first, second)), kind != "joint"
    periodic = first.periodic, second.periodic
    use_dispersion &= pairs.weights is not None
    counts, squares = np.zeros((2, *cell_shape))
    moments, log_offset = np.zeros(second.size), 0.0
    for points, weights in pairs.iterate_blocks():
        positions, log_slopes = frame.to_unit(points)
        add_interpolated_counts(positions, weights, periodic, is_sliced, counts)
        if use_dispersion:
            add_interpolated_counts(positions, weights**2, periodic, is_sliced, squares)
        log_offset += (log_slopes[: 2 - is_sliced] @ weights).sum()
        if is_sliced:
            columns = (positions[1] * second.size).astype(int).clip(0, second.size - 1)
            moments += np.bincount(columns, weights * positions[1], second.size)
    totals = counts.sum(axis=0)
    is_occupied = totals > 1e-9 if is_sliced else np.ones(second.size, dtype=bool)
    positions = np.divide(
        moments, totals, out=second.positions.copy(), where=is_sliced & is_occupied
    )
    design = SurfaceDesign(kind, frame, sizes, positions, is_occupied)
    exposure = _estimate_exposure(counts, squares, periodic) if use_dispersion else 1.0
    return build_surface_model(design, counts * exposure, exposure, log_offset)


def _estimate_exposure(counts: Floats, squares: Floats, periodic: tuple[bool, bool]) -> Floats:
    """1 / d for the local ratio d = Σw² / Σw, relative to that of all rows."""
    from scipy.ndimage import gaussian_filter

    modes = ["wrap" if each else "constant" for each in periodic]
    sums, squared = (
        gaussian_filter(each, np.divide(each.shape, 12), mode=modes, truncate=12).clip(1e-200)
        for each in (counts, squares)
    )
    return (sums / squared * (squares.sum() / counts.sum())).clip(1e-4, 1e4)


def _divide_grid(grid: Grid, size: int) -> Grid:
    edges = grid.from_unit(np.linspace(0, 1, size + 1))
    edges[[0, -1]] = grid.bounds
    return Grid.from_edges(edges, grid.periodic, grid.warp, grid.tails)


def _fit_resolved(
    pairs: Pairs,
    kind: Kind,
    frame: Frame,
    sizes: tuple[int, int],
    pilot: SurfaceFit | None,
    min_score: float = -math.inf,
) -> SurfaceFit:
    """Learn the scales, doubling the cells until they integrate the saddle's density.

    Cells that are too coarse overstate the evidence, so a fit below ``min_score`` is not refined.
    """
    cells = _CELLS_PER_FUNCTION * np.array(sizes)
    if pilot is not None:
        cells = np.maximum(cells, pilot.model.design.structure.cell_shape)
    while True:
        shape = int(cells[0]), int(cells[1]) if kind == "joint" else max(_SLICE_COUNT, 2 * sizes[1])
        model = _build_model(pairs, kind, frame, sizes, shape, use_dispersion=pilot is not None)
        with contextlib.suppress(ConvergenceError):
            if pilot is None:
                fit = fit_surface_scales(model, _PILOT_STEPS[kind])
            else:
                positions = model.design.frame.grids[0].positions, model.design.column_positions
                field = _evaluate_field(pilot, *positions)
                fit = fit_surface_scales(model, _FINAL_STEPS, pilot.parameters, field)
            if fit.score < min_score or _compute_quadrature_error(fit) < _MAX_QUADRATURE_ERROR:
                return fit
        if cells[0] >= _MAX_AXIS_CELLS:
            raise ConvergenceError(f"{cells[0]} cells do not resolve the density.")
        cells = np.minimum(2 * cells, _MAX_AXIS_CELLS)


def _evaluate_field(fit: SurfaceFit, rows: Floats, columns: Floats) -> Floats:
    first, second = fit.model.design.surface.bases
    coefficients = fit.model.prior.get_coefficients(fit.saddle.state)
    return first.build_design(rows) @ coefficients @ second.build_design(columns).T


def _compute_quadrature_error(fit: SurfaceFit) -> float:
    """The mean error of the log-normalizer on the cells, against a rule of higher order."""
    design = fit.model.design
    first, second = design.frame.grids
    rules = (first.positions, first.base_measure), build_quadrature(first)
    if design.kind == "joint":
        others = (second.positions, second.base_measure), build_quadrature(second)
        coarse, fine = (
            np.logaddexp.reduce(_integrate_columns(fit, *rule, b[v > 0]) + np.log(v[v > 0]))
            for rule, (b, v) in zip(rules, others, strict=True)
        )
        return abs(float(fine - coarse))
    coarse, fine = (_integrate_columns(fit, *rule, design.column_positions) for rule in rules)
    totals = fit.model.likelihood.counts.reshape(first.size, -1).sum(axis=0)
    return float(abs(fine - coarse) @ totals / totals.sum())


def _integrate_columns(fit: SurfaceFit, rows: Floats, weights: Floats, columns: Floats) -> Floats:
    """log ∫ exp(−φ) along the first axis, at each of ``columns``."""
    field = _evaluate_field(fit, rows, columns)
    lowest = field.min(axis=0)
    return np.log(weights @ np.exp(np.maximum(lowest - field, -500))) - lowest


def _select_size(pilot: SurfaceFit) -> int:
    """The basis functions on each axis: several for each effective parameter of the pilot."""
    size = 10 + 2.5 * math.sqrt(2 * pilot.saddle.smoothness)
    return int(np.clip(size, _MIN_FINAL_SIZE[pilot.model.design.kind], 32))


def _limit_sizes(pairs: Pairs, frame: Frame, size: int) -> tuple[int, int]:
    """Knots no closer than the rounding step, below which the data hold no information."""
    steps = np.maximum(abs(frame.matrix) @ pairs.steps, 1e-300)
    if frame.trend is not None:
        steps[0] *= math.exp(-frame.trend.log_scale[0])
    with np.errstate(over="ignore"):
        limits = np.array([grid.length for grid in frame.grids]) / steps
    rows, columns = np.minimum(size, np.maximum(limits + 1, MIN_BASIS_SIZE)).astype(int).tolist()
    return rows, columns
