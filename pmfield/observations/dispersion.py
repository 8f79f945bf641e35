"""The information in weighted points, which varies along x.

The weights in a cell sum to W, with a variance of d(x) times the sum of their absolute values,
where d is the local ratio Σw² / Σ|w|. So the cell gets the count W / d and the exposure 1 / d.
"""

import math
from dataclasses import dataclass

import numpy as np

from pmfield.data.ties import select_subsample
from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.likelihoods.indirect import build_indirect_likelihood
from pmfield.likelihoods.multinomial import build_multinomial
from pmfield.likelihoods.protocol import Likelihood
from pmfield.observations.rows import build_sparse_rows

__all__ = ["LocalDispersion", "estimate_local_dispersion"]

_BLOCK_COUNT = 24
_END_BLOCK_SIZE = 6
_POOLED_BLOCKS = 9
_MAX_EXTRAPOLATION = 6.0  # Of log d, beyond the data.
_MAX_CELL_EXCESS = 3.0  # A cell's own ratio may exceed d by this factor before it replaces d.
# A tail's Σw / Σw², in units of 1 / the sd of the total, below which it holds no signal.
_TAIL_SCORE = 6.0


@dataclass(frozen=True, eq=False)
class LocalDispersion:
    """log d at knots in x, and the cumulative negative weight at the edges of blocks of points.

    ``extrapolates`` is whether a trend of d continues beyond the data. It does for given weights,
    which may be a function of x, but not for the lengths of a chain's runs.
    """

    knots: Floats
    log_dispersions: Floats
    block_edges: Floats
    negative_weights: Floats
    extrapolates: bool

    def build_likelihood(
        self, grid: Grid, sums: Floats, squares: Floats, ratios: Floats
    ) -> Likelihood:
        """The quasi-likelihood of each cell's sum of weights, given its sum of squared weights.

        ``ratios`` is any further factor on the dispersion of each cell.
        """
        dispersions = ratios * np.exp(self._interpolate_log_dispersions(grid))
        if not self.negative_weights[-1]:
            own = np.divide(squares, sums, out=np.zeros(grid.size), where=sums > 0)
            exposure = 1 / np.maximum(dispersions, own / _MAX_CELL_EXCESS)
            return build_multinomial(sums * exposure, exposure)
        sums = _trim_tails(sums, squares)
        # Negative weights add variance but no mean. A known background, added to both the sums
        # and their expectations, does the same.
        background = 2 * np.diff(np.interp(grid.edges, self.block_edges, self.negative_weights))
        background, cells = np.maximum(background, -sums), np.arange(grid.size)
        fractions, row_counts = background / sums.sum(), (sums + background) / dispersions
        parts = (cells, grid.size + cells, np.ones(grid.size)), (cells, 0 * cells + 1, fractions)
        exposure = 1 / dispersions + (fractions / dispersions).sum()
        matrix = build_sparse_rows(grid, grid.size, *parts)
        log_constant = -float(row_counts @ np.log(grid.spans))
        return build_indirect_likelihood(
            0 * sums, matrix, row_counts, row_counts.sum(), exposure, log_constant
        )

    def _interpolate_log_dispersions(self, grid: Grid) -> Floats:
        x, knots, values = grid.centers, self.knots, self.log_dispersions
        result = np.interp(x, knots, values)
        if not self.extrapolates or knots.size <= 4 or grid.periodic:
            return result
        # Where weights grow toward the end of the data, the lack of points beyond says little.
        for end, inner in ((0, 2), (-1, -3)):
            distances = np.maximum((x - knots[end]) / (knots[end] - knots[inner]), 0)
            result += (distances * (values[end] - values[inner])).clip(0, _MAX_EXTRAPOLATION)
        return result


def _trim_tails(sums: Floats, squares: Floats) -> Floats:
    """Zero the signed sums in the outer cells that hold no significant signal.

    Each upward fluctuation of the background there would be a separate mode of the posterior. At a
    sum of zero the likelihood is log-concave, and only limits the density from above.
    """
    totals, variances = np.append(0, sums.cumsum()), np.append(0, squares.cumsum())
    # The second limit keeps a weak and broad signal whole.
    min_ratio = min(_TAIL_SCORE / math.sqrt(variances[-1]), totals[-1] / variances[-1] / 2)
    gains = totals - min_ratio * variances
    stop = int((gains - np.minimum.accumulate(gains)).argmax())
    start = int(gains[:stop].argmin())
    return np.pad(sums[start:stop], (start, sums.size - stop))


def estimate_local_dispersion(
    values: Floats, sums: Floats, squares: Floats, extrapolates: bool
) -> LocalDispersion:
    """Each row has a value, a sum of weights and a sum of squared weights."""
    negative_total = -sums[sums < 0].sum()
    rows = select_subsample(values.size)
    order = np.argsort(values[rows], kind="stable")
    x, sums, squares = values[rows][order], sums[rows][order], squares[rows][order]
    # Blocks of equal size, halved toward each end, where the weights may change fastest.
    size = max(x.size // _BLOCK_COUNT, _END_BLOCK_SIZE)
    ends = _END_BLOCK_SIZE * 2 ** np.arange(int(np.log2(size / _END_BLOCK_SIZE)))
    middle = np.linspace(0, x.size, max(x.size // size, 1) + 1).astype(int)[:-1]
    starts = np.unique(np.searchsorted(x, x[np.concatenate([ends, middle, x.size - ends])]))
    sizes = np.diff(starts, append=x.size)

    # The trend of log |w| has little noise. The spread about it needs more points.
    knots = np.add.reduceat(x - x[0], starts) / sizes + x[0]
    trend = np.add.reduceat(np.log(np.maximum(squares / abs(sums), 1e-150)), starts) / sizes
    scales = np.exp(np.interp(x, knots, trend))
    moments = np.add.reduceat([squares / scales**2, abs(sums) / scales], starts, axis=1)
    window = abs(np.subtract.outer(*[np.arange(starts.size)] * 2)) <= _POOLED_BLOCKS // 2
    log_spread = np.log(np.maximum(window @ moments[0] / (window @ moments[1]), 1e-3))

    negative = np.append(0, np.add.reduceat(np.maximum(-sums, 0), starts).cumsum())
    negative *= negative_total / max(negative[-1], 1e-300)
    return LocalDispersion(
        knots, trend + log_spread, np.append(x[starts], x[-1]), negative, extrapolates
    )
