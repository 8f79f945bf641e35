"""The user's rows, checked, and what was found about how they were recorded."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pmfield.data.noise import Noise
from pmfield.data.rounding import Lattice
from pmfield.jit import Floats

__all__ = ["Recording", "Sample"]

_make_empty = partial(np.empty, 0)


@dataclass(frozen=True, eq=False)
class Recording:
    """How the values were recorded, and how much information they hold.

    Attributes
    ----------
    total
        The effective number of points in the continuous part. It is 0 for a discrete distribution.
    atoms, atom_counts
        The point masses, and the effective number of points on each.
    resolution, lattice_origin
        The values were rounded to ``lattice_origin + k * resolution``; ``None`` if unrounded.
    heap_steps, heap_probabilities
        Coarser steps to which some values were rounded, and the probability of each.
    bin_count
        The number of rounding intervals, if they are irregular; otherwise 0.
    dispersion
        The number of tied rows that carry the information of one.
    serial_size
        The effective sample size of the slowest statistic, if the rows are serially dependent.
    slow_knots, slow_modes
        Functions of x, tabulated at the knots with one row for each. Serial dependence adds a
        unit normal multiple of each to the log-density's error.
    """

    total: float = 0.0
    atoms: Floats = field(default_factory=_make_empty)
    atom_counts: Floats = field(default_factory=_make_empty)
    resolution: float | None = None
    lattice_origin: float = 0.0
    heap_steps: Floats = field(default_factory=_make_empty)
    heap_probabilities: Floats = field(default_factory=_make_empty)
    bin_count: int = 0
    dispersion: float = 1.0
    serial_size: float | None = None
    slow_knots: Floats = field(default_factory=_make_empty)
    slow_modes: Floats = field(default_factory=_make_empty)


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of the input that are not missing, in their order.

    Attributes
    ----------
    values
        The values, the lower ends of intervals, or the centers of a histogram's nonempty bins.
    lowest, highest
        The extremes of the finite values and interval ends.
    upper
        The upper ends of intervals, equal to ``values`` in exact rows; ``None`` if all are exact.
    weights, counts
        As given to `fit`, or ``None`` for 1 each. The largest weight is 1.
    truncation_lower, truncation_upper
        The window in which each row could be observed, or ``None`` for the whole line.
    missing
        How many entries were missing, and left out.
    binned
        Whether the data came as a histogram.
    chain_count
        The number of chains, which lie end to end, or 0 if the input did not declare any.
    seed
        The seed of the fit's draws: a digest of the data, or 0 in files of format 1.
    """

    values: Floats
    lowest: float
    highest: float
    upper: Floats | None = None
    weights: Floats | None = None
    counts: Floats | None = None
    truncation_lower: Floats | None = None
    truncation_upper: Floats | None = None
    noise: Noise | None = None
    name: str | None = None
    missing: int = 0
    binned: bool = False
    chain_count: int = 0
    recording: Recording = field(default_factory=Recording)
    seed: int = 0

    @property
    def atoms(self) -> Floats:
        """The locations of the point masses."""
        return self.recording.atoms

    @property
    def atom_counts(self) -> Floats:
        return self.recording.atom_counts

    @property
    def atom_masses(self) -> Floats:
        return self.atom_counts / (self.total + self.atom_counts.sum())

    @property
    def total(self) -> float:
        return self.recording.total

    @property
    def resolution(self) -> float | None:
        return self.recording.resolution

    @property
    def lattice(self) -> Lattice | None:
        step = self.recording.resolution
        return Lattice(step, self.recording.lattice_origin) if step else None

    @property
    def point_count(self) -> float:
        """The number of rows, with their ``counts``."""
        return float(self.values.size if self.counts is None else self.counts.sum())

    @property
    def multiplicities(self) -> Floats | None:
        """Each row's weight times its count, or ``None`` for 1 each."""
        if self.weights is None or self.counts is None:
            return self.counts if self.weights is None else self.weights
        return self.weights * self.counts

    @property
    def is_indirect(self) -> bool:
        """Whether any row is censored, truncated or noisy."""
        return any(part is not None for part in (self.upper, self.truncation_lower, self.noise))
