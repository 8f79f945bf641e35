"""From the rows of a sample to its observation model.

The analysis estimates serial dependence, explains the ties and separates the point masses. It then
scales the weights so that their sum is the number of independent points that they are worth.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from pmfield.angles import wrap_angles
from pmfield.data.sample import Recording, Sample
from pmfield.data.table import find_extremes
from pmfield.data.ties import count_unique
from pmfield.jit import Floats
from pmfield.observations.counting import CellCounter
from pmfield.observations.dependence import SerialDependence, detect_dependence
from pmfield.observations.dispersion import estimate_local_dispersion
from pmfield.observations.indirect import add_indirect_terms, find_exact_rows
from pmfield.observations.observations import Observations
from pmfield.observations.points import Points
from pmfield.observations.terms import HeapTerm
from pmfield.observations.tie_model import Atoms, Resolution, TieModel, select_tie_model

__all__ = ["analyze_sample"]

type Bounds = tuple[float, float]


def analyze_sample(
    sample: Sample,
    bounds: Bounds = (-math.inf, math.inf),
    periodic: bool = False,
    resolution: Resolution = "auto",
    atoms: Atoms = "auto",
    effective_size: float | Literal["auto"] | None = "auto",
) -> tuple[Observations, Recording]:
    """The observation model, and a record of what was found. The arguments are those of `fit`."""
    rows, is_exact = Points.from_sample(sample), find_exact_rows(sample)
    points = rows if is_exact is None else rows.select_rows(is_exact)
    inexact_total = 0.0 if is_exact is None else rows.total - points.total

    dependence = None if effective_size is None else detect_dependence(sample)
    if dependence and is_exact is None:
        points = points.merge_runs()

    if not isinstance(atoms, str) and atoms.size:
        atoms = np.unique(wrap_angles(atoms, *bounds) if periodic else atoms)
        _check_atoms(sample, atoms)
    ties = _explain_ties(sample, points, resolution, atoms, periodic)
    points, atom_sums = _separate_atoms(points, ties)
    if ties.profile and points.squares is None:
        distinct, sums = count_unique(points.values, points.sums)
        points = Points(distinct, sums, sums)

    kish_size = rows.total**2 / rows.variance
    if isinstance(effective_size, str) or effective_size is None:
        effective_size = kish_size / ties.dispersion / (dependence.fine_time if dependence else 1)
    elif dependence:
        dependence = dependence.fix_time(kish_size / effective_size)
    scale = effective_size / rows.total

    recording = Recording(
        total=scale * (points.total + inexact_total),
        atoms=ties.atoms[atom_sums > 0],
        atom_counts=scale * atom_sums[atom_sums > 0],
        dispersion=ties.dispersion,
    )
    recording = _record_dependence(_record_rounding(recording, ties), dependence, kish_size)
    if ties.is_discrete:  # The field has no mass, but every result has one. Fit it to the values.
        counter = CellCounter(ties.atoms, None, find_extremes(ties.atoms), None, bounds, periodic)
        return Observations(counter, counter, ties.atoms.size), recording
    observations = _build_observations(sample, points, scale, ties, bounds, periodic)
    if sample.is_indirect:
        observations = replace(observations, total=recording.total)
        observations = add_indirect_terms(observations, sample, is_exact, scale, bounds)
    return observations, recording


def _check_atoms(sample: Sample, atoms: Floats) -> None:
    if not _can_hold_atoms(sample, atoms).all():
        raise ValueError(
            "atoms cannot lie inside a censoring interval, or be combined with noise, "
            "truncation or negative weights. Leave atoms out."
        )
    others = sample.values[~np.isin(sample.values, atoms)]
    if not (sample.is_indirect or (others.size and np.ptp(others))):
        raise ValueError("atoms leave fewer than two distinct values for the density. List fewer.")


def _explain_ties(
    sample: Sample, points: Points, resolution: Resolution, atoms: Atoms, periodic: bool
) -> TieModel:
    """The tie model, with only those point masses that the kind of sample allows."""
    if not points.values.size:
        return TieModel()
    ties = select_tie_model(points.values, points.counts, resolution, atoms, periodic)
    if not (ties.is_discrete or ties.atoms.size):
        return ties
    if ties.is_discrete and not (sample.is_indirect or _has_negative_weights(sample)):
        return TieModel(is_discrete=True, atoms=np.unique(points.values) + 0.0)
    is_allowed = _can_hold_atoms(sample, ties.atoms)
    return ties._replace(
        atoms=ties.atoms[is_allowed],
        atom_fractions=ties.atom_fractions[is_allowed],
        is_discrete=False,
    )


def _has_negative_weights(sample: Sample) -> bool:
    return sample.weights is not None and bool(sample.weights.min() < 0)


def _can_hold_atoms(sample: Sample, atoms: Floats) -> np.ndarray:
    """A point mass is estimated apart from the field, so no other observation may involve it."""
    if sample.noise or sample.truncation_lower is not None or _has_negative_weights(sample):
        return np.zeros(atoms.size, dtype=bool)
    lower, upper = sample.values, sample.upper
    if upper is None:
        return np.ones(atoms.size, dtype=bool)
    return np.array([not ((lower < atom) & (atom <= upper)).any() for atom in atoms], dtype=bool)


def _separate_atoms(points: Points, ties: TieModel) -> tuple[Points, Floats]:
    """The points of the continuous part, and the weight on each point mass."""
    if ties.is_discrete:
        return Points(np.empty(0)), count_unique(points.values, points.sums)[1]
    if not ties.atoms.size:
        return points, np.empty(0)
    return points.remove_atoms(ties.atoms, ties.atom_fractions)


def _build_observations(
    sample: Sample, points: Points, scale: float, ties: TieModel, bounds: Bounds, periodic: bool
) -> Observations:
    """The model of the exact points. ``scale`` converts their weights to effective counts."""
    values = points.values
    extremes = (sample.lowest, sample.highest) if values is sample.values else find_extremes(values)
    build_counter = partial(
        CellCounter, extremes=extremes, lattice=ties.lattice, bounds=bounds, periodic=periodic
    )
    is_unit = points.sums is None and scale == 1  # Then the counter needs no weights.
    counter = build_counter(values, None if is_unit else scale * points.get_sums())
    observations = Observations(
        points=counter,
        exact=counter if values.size else None,
        total=scale * points.total,
        bins=ties.bins,
        min_width=ties.step,
        outer_step=ties.outer_step,
    )
    if (sums := counter.multiplicities) is not None and _has_negative_weights(sample):
        observations = replace(observations, points=build_counter(values, abs(sums)))
    elif ties.heaping and not ties.bins:
        distinct, totals = count_unique(values, points.sums)
        is_heap = ties.heaping.find_sites(distinct).any(axis=1)
        exact = build_counter(distinct[~is_heap], scale * totals[~is_heap])
        heaps = HeapTerm(distinct[is_heap], ties.heaping, scale * totals[is_heap])
        return replace(observations, exact=None if is_heap.all() else exact, terms=(heaps,))
    if sample.is_indirect:
        return observations
    observations = replace(observations, repeats=ties.profile)
    if sums is None or points.squares is None:
        return observations
    # The variance of an effective total equals that total.
    squares = points.squares * (observations.total / points.variance)
    dispersion = estimate_local_dispersion(values, sums, squares, sample.weights is not None)
    return replace(observations, dispersion=dispersion, squares=build_counter(values, squares))


def _record_rounding(recording: Recording, ties: TieModel) -> Recording:
    if lattice := ties.lattice:
        recording = replace(recording, resolution=lattice.step, lattice_origin=lattice.origin)
    if heaps := ties.heaping:
        return replace(recording, heap_steps=heaps.steps, heap_probabilities=heaps.probabilities)
    return replace(recording, bin_count=ties.bins.lower.size) if ties.bins else recording


def _record_dependence(
    recording: Recording, dependence: SerialDependence | None, kish_size: float
) -> Recording:
    if dependence is None:
        return recording
    size = kish_size / dependence.slow_time
    return replace(
        recording, serial_size=size, slow_knots=dependence.knots, slow_modes=dependence.modes
    )
