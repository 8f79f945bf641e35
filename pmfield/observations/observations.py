"""The continuous part of a sample, ready to give its likelihood on any grid."""

from dataclasses import dataclass

import numpy as np

from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.likelihoods.indirect import build_indirect_likelihood
from pmfield.likelihoods.multinomial import build_multinomial
from pmfield.likelihoods.protocol import Likelihood
from pmfield.observations.coarsening import Bins
from pmfield.observations.counting import CellCounter
from pmfield.observations.dispersion import LocalDispersion
from pmfield.observations.overdispersion import DispersionProfile
from pmfield.observations.terms import Term

__all__ = ["Observations"]


@dataclass(frozen=True, eq=False)
class Observations:
    """Exact points, and terms for all others.

    Attributes
    ----------
    points
        A representative value for every observation, to choose coordinates and cells by.
    exact
        The points whose cells are known. Without ``terms`` it is ``points``.
    total
        The effective number of observations.
    bins
        Irregular rounding intervals.
    min_width
        The width below which the data say nothing about the density.
    outer_step
        The widest interval that an extreme value may stand for.
    extensions
        For each side, how far the grid must reach into a range that censoring or truncation
        hides, in ranges of the data.
    dispersion, squares
        For unequal weights, their local information and a counter of their squares.
    repeats
        For repeated rows, how their number varies along x.
    detection
        The probability of passing the truncation, up to a factor, as steps at increasing x.
    """

    points: CellCounter
    exact: CellCounter | None
    total: float
    terms: tuple[Term, ...] = ()
    bins: Bins | None = None
    min_width: float = 0.0
    outer_step: float = 0.0
    extensions: tuple[float, float] = (0.0, 0.0)
    dispersion: LocalDispersion | None = None
    squares: CellCounter | None = None
    repeats: DispersionProfile | None = None
    detection: tuple[Floats, Floats] | None = None

    def build_likelihood(self, grid: Grid, pilot: bool, apportion: bool) -> Likelihood:
        """``pilot`` and ``apportion`` are as in `CellCounter.count_points`."""
        counts = (
            self.exact.count_points(grid.edges, pilot, apportion)
            if self.exact
            else np.zeros(grid.size)
        )
        ratios = self.repeats.compute_ratios(grid.centers) if self.repeats else np.ones(grid.size)
        if self.dispersion and self.squares:
            squares = self.squares.count_points(grid.edges, pilot, apportion)
            return self.dispersion.build_likelihood(grid, counts, squares, ratios)
        if not self.terms:
            return build_multinomial(counts / ratios, 1 / ratios)

        from scipy import sparse

        pairs = [(term.build_rows(grid), term.multiplicities) for term in self.terms]
        return build_indirect_likelihood(
            counts,
            sparse.vstack([rows.matrix for rows, _ in pairs], format="csr"),
            np.concatenate([rows.count_rows(multiplicities) for rows, multiplicities in pairs]),
            self.total,
            self._compute_exposure(grid),
            sum(float(rows.log_offsets @ multiplicities) for rows, multiplicities in pairs),
        )

    def _compute_exposure(self, grid: Grid) -> Floats:
        """Any positive exposure gives the same posterior. This one preconditions it well."""
        if self.detection is None:
            return np.ones(grid.size)
        x, rates = self.detection
        at_edges = rates[np.searchsorted(x, grid.edges)]
        return np.maximum((at_edges[1:] + at_edges[:-1]) / 2, 1e-4)
