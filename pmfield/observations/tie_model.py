"""Select the explanation of the ties: rounding, heaping, repeated rows or point masses."""

import math
from typing import Literal, NamedTuple

import numpy as np

from pmfield.data.rounding import Lattice, align_lattice, find_lattice
from pmfield.data.ties import SUBSAMPLE_SIZE, count_unique, select_subsample
from pmfield.jit import Floats
from pmfield.observations.atoms import compute_atom_fractions, find_atoms
from pmfield.observations.coarsening import Bins, find_digit_bins, select_coarsening
from pmfield.observations.heaping import Heaping, find_heaping, measure_bulk
from pmfield.observations.overdispersion import (
    DispersionProfile,
    build_profile,
    estimate_lattice_dispersions,
)

__all__ = ["Atoms", "Resolution", "TieModel", "select_tie_model"]

type Atoms = Floats | Literal["auto"]
type Resolution = float | Literal["auto"] | None

_MIN_EXCESS_TIES = 0.03  # Other rows that share a row's value, on average. Fewer are ignored.
_MIN_GAIN = 2.5  # The factor by which a model of rounding must reduce the dispersion of the ties.
_NEGLIGIBLE_STEP = 0.5  # In units of IQR / √N, about the standard error of the median.
_MAX_DISPERSION = 4.0  # Above it, a rounding model does not explain the ties.
_MIN_DISCRETE_TIES = 5  # For each distinct value, on average.
_MIN_PERPLEXITY = 4.0  # Of a density. Below it, the sd is less than one rounding step.
_MAX_DISCRETE_VALUES = 24
_MAX_DISCRETE_SIZE = 50  # The effective size that a density would keep.


class TieModel(NamedTuple):
    """The default is exact, independent values.

    Attributes
    ----------
    atoms, atom_fractions
        The point masses, and the fraction of the rows on each that rounding does not explain.
    profile
        The factor by which the remaining ties inflate the variance of the counts, along x.
    is_discrete
        Whether every distinct value is a point mass.
    """

    lattice: Lattice | None = None
    heaping: Heaping | None = None
    bins: Bins | None = None
    profile: DispersionProfile | None = None
    is_discrete: bool = False
    atoms: Floats = np.empty(0)
    atom_fractions: Floats = np.empty(0)

    @property
    def dispersion(self) -> float:
        """The number of rows that carry the information of one."""
        return self.profile.mean if self.profile else 1.0

    @property
    def step(self) -> float:
        """The step of the lattice, or 0 without one."""
        return self.lattice.step if self.lattice else 0.0

    @property
    def outer_step(self) -> float:
        """The widest interval that an extreme value may stand for."""
        if self.bins:
            return float(self.bins.widths[[0, -1]].max())
        return float(self.heaping.steps[-1]) / 2 if self.heaping else self.step

    @property
    def is_regular(self) -> bool:
        """Whether one lattice and point masses explain all ties."""
        return not (self.heaping or self.bins or self.profile or self.is_discrete)


def select_tie_model(
    values: Floats, counts: Floats | None, resolution: Resolution, atoms: Atoms, periodic: bool
) -> TieModel:
    """Explain the ties. ``resolution`` and ``atoms`` override as in `fit`."""
    point_count = float(values.size if counts is None else counts.sum())
    selector = _Selector(resolution, atoms, periodic, point_count)
    if counts is None and values.size > SUBSAMPLE_SIZE:  # A regular model needs no full sort.
        sampled = selector._replace(sampling_rate=SUBSAMPLE_SIZE / values.size)
        model = sampled.explain_ties(*count_unique(values[select_subsample(values.size)]))
        if model.is_regular:
            return model
    return selector.explain_ties(*count_unique(values, counts))


class _Selector(NamedTuple):
    """Each method takes the distinct values in order, and the number of rows on each."""

    resolution: Resolution
    atoms: Atoms
    periodic: bool
    point_count: float
    sampling_rate: float = 1.0

    def explain_ties(self, distinct: Floats, ties: Floats) -> TieModel:
        """Separate the point masses, and explain the remaining ties."""
        if model := self._explain_digits(distinct, ties):
            return model
        lattice = self._select_lattice(distinct, ties)
        heaping = self._find_heaping(distinct, ties, lattice)
        atoms, fractions = self._select_atoms(distinct, ties, heaping), np.empty(0)
        if atoms.size:
            is_atom = np.isin(distinct, atoms)
            lattice = self._select_lattice(distinct[~is_atom], ties[~is_atom])
            fractions = compute_atom_fractions(distinct, ties, atoms, lattice, heaping)
            ties = ties * (1 - is_atom * np.interp(distinct, atoms, fractions))
            distinct, ties = distinct[ties > 0], ties[ties > 0]
            heaping = self._find_heaping(distinct, ties, lattice)
        model = self._explain_heaps(distinct, ties, lattice, heaping)
        is_discrete = self._is_discrete(model, ties)
        return model._replace(is_discrete=is_discrete, atoms=atoms, atom_fractions=fractions)

    def _explain_digits(self, distinct: Floats, ties: Floats) -> TieModel | None:
        """The model of rounding to significant digits, if it applies."""
        if distinct.size <= _MAX_DISCRETE_VALUES or not self._is_irregular_allowed(ties):
            return None
        if (bins := find_digit_bins(distinct, ties)) is None:
            return None
        atoms = self._select_atoms(distinct, ties, None)
        if 0 in distinct and 0 not in atoms:  # Zero has no significant digits, and so no bin.
            return None
        return TieModel(bins=bins, atoms=atoms, atom_fractions=np.ones(atoms.size))

    def _select_lattice(self, distinct: Floats, ties: Floats) -> Lattice | None:
        if distinct.size < 2 or not self.resolution:
            return None
        if self.resolution == "auto":
            return find_lattice(distinct, ties)
        return align_lattice(distinct, ties, self.resolution)

    def _find_heaping(
        self, distinct: Floats, ties: Floats, lattice: Lattice | None
    ) -> Heaping | None:
        return find_heaping(distinct, ties, lattice) if self._is_irregular_allowed(ties) else None

    def _is_irregular_allowed(self, ties: Floats) -> bool:
        """Whether to look for more than one step. Their intervals cannot wrap around a circle."""
        tied_count = int(np.count_nonzero(ties > 1))
        return self.resolution == "auto" and not self.periodic and tied_count > 1

    def _select_atoms(self, distinct: Floats, ties: Floats, heaping: Heaping | None) -> Floats:
        if not isinstance(self.atoms, str):
            return self.atoms
        if heaping:
            ties = heaping.remove_heaps(distinct, ties)
            distinct, ties = distinct[ties > 0], ties[ties > 0]
        # Adding 0.0 clears the −0.0 that rounding leaves.
        return distinct[find_atoms(ties, self.point_count)] + 0.0

    def _explain_heaps(
        self, distinct: Floats, ties: Floats, lattice: Lattice | None, heaping: Heaping | None
    ) -> TieModel:
        """Accept ``heaping`` if it leaves little dispersion, or far less than any other model."""
        if self.resolution != "auto" or distinct.size < 2:
            return TieModel(lattice)
        if heaping is None:
            return self._explain_dispersion(distinct, ties, lattice)
        iqr = measure_bulk(distinct, ties)[2]
        dispersion = heaping.estimate_dispersion(distinct, ties, iqr)
        is_other = ~heaping.find_heaps(distinct, ties)
        if profile := self._estimate_profile(distinct, ties, lattice, is_other):
            dispersion = max(dispersion, profile.mean)
        if dispersion > _MAX_DISPERSION:
            alternative = self._explain_dispersion(distinct, ties, lattice)
            if alternative.dispersion < _MIN_GAIN * dispersion:
                return alternative
        if dispersion > 1:  # A heap's rows come from a wide range, so all rows are scaled alike.
            profile = DispersionProfile(distinct[:1], np.array([dispersion]), dispersion)
        # If cells of whole steps lose nothing, the likelihood can stay multinomial.
        standard_error = iqr / math.sqrt(self.point_count)
        is_negligible = heaping.steps[-1] < _NEGLIGIBLE_STEP * standard_error
        bins = heaping.build_bins(distinct) if is_negligible else None
        return TieModel(lattice, heaping, bins, profile)

    def _explain_dispersion(
        self, distinct: Floats, ties: Floats, lattice: Lattice | None
    ) -> TieModel:
        """Choose among the lattice, irregular bins and repeated rows, by their dispersions."""
        profile = self._estimate_profile(distinct, ties, lattice, np.ones(ties.size, dtype=bool))
        # A bin cannot span the periodic boundary.
        if profile and profile.mean > _MIN_GAIN and not self.periodic:
            coarsening = select_coarsening(distinct, ties)
            if coarsening and profile.mean > _MIN_GAIN * coarsening.compute_upper_limit(1):
                return TieModel(bins=coarsening.bins, profile=coarsening.build_profile())
        return TieModel(lattice, profile=profile)

    def _estimate_profile(
        self, distinct: Floats, ties: Floats, lattice: Lattice | None, is_used: np.ndarray
    ) -> DispersionProfile | None:
        """The dispersion of the ties on the used values. Without a lattice, all are repeats."""
        counts = ties[is_used]
        if counts @ (counts - 1) <= _MIN_EXCESS_TIES * self.sampling_rate * counts.sum():
            return None
        if lattice is None:
            return build_profile(distinct[is_used], counts, counts)
        sites = lattice.find_nearest_site(distinct)
        dispersions = estimate_lattice_dispersions(sites, ties, is_used)
        if dispersions is None:
            return None
        return build_profile(distinct[is_used], counts, dispersions)

    def _is_discrete(self, model: TieModel, ties: Floats) -> bool:
        """Whether a few often repeated values hold the data, and no density explains them."""
        if not isinstance(self.atoms, str):
            return False
        if ties.size < 2:
            return True
        if self.resolution != "auto" or ties.mean() < _MIN_DISCRETE_TIES:
            return False
        if _compute_perplexity(ties) < _MIN_PERPLEXITY:
            return True
        if (dispersion := model.dispersion) <= _MAX_DISPERSION:
            return False
        is_uninformative = ties.sum() / dispersion < min(dispersion, _MAX_DISCRETE_SIZE)
        return ties.size <= _MAX_DISCRETE_VALUES or bool(is_uninformative)


def _compute_perplexity(ties: Floats) -> float:
    """The effective number of distinct values."""
    probabilities = ties / ties.sum()
    return math.exp(-probabilities @ np.log(probabilities))
