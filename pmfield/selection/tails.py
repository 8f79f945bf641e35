"""The posterior of each tail's shape ξ, from the points above a high threshold."""

import math
from functools import partial

import numpy as np

from pmfield.distributions.tails import TailPosterior, Tails
from pmfield.jit import Floats
from pmfield.saddle.model import Model
from pmfield.selection.grid_builder import GridBuilder
from pmfield.selection.scan import impute_counts

__all__ = ["infer_tails"]

_SHAPES = np.linspace(0, 3, 301)
_PRIOR_SHAPE = 0.15  # The mean of ξ's exponential prior.
_RATES = np.geomspace(1e-3, 1e8, 90)  # ξ / σ, in units of the median excess.
_MAX_EXCEEDANCES = 400  # More would claim that the Pareto form is exact.
_LEVELS = (np.arange(64) + 0.5) / 64
# The variance, and then the mean, stay finite unless this much of the posterior says otherwise.
_DIVERGENCE_PROBABILITY = 0.95
_FINITE_VARIANCE_SHAPE, _FINITE_MEAN_SHAPE = 0.4, 0.85  # The caps on ξ that keep them finite.


def infer_tails(builder: GridBuilder, model: Model, masses: Floats) -> Tails:
    """A Pareto tail for each open side. It starts at the end of the data or of a hidden range."""
    grid, likelihood = model.grid, model.likelihood
    counts = impute_counts(likelihood, masses)[0]
    first, last = np.searchsorted(grid.edges[1:-1], builder.extremes, side="right").tolist()
    tails: list[TailPosterior | None] = []
    for end, sign, observed in ((0, -1, grid.size - first), (1, 1, last + 1)):
        if math.isfinite(grid.support[end]):
            tails.append(None)
            continue
        edges, exposure = sign * grid.edges[::sign], likelihood.exposure[::sign]
        shapes = _sample_shapes(edges, np.maximum(counts[::sign], 0), exposure, observed)
        is_hidden = builder.observations.extensions[end] and not builder.has_fixed_edges
        size = grid.size - 1 if is_hidden else min(observed, grid.size - 1)
        tails.append(TailPosterior(size if end else grid.size - size, shapes))
    return tails[0], tails[1]


def _sample_shapes(edges: Floats, counts: Floats, exposure: Floats, observed: int) -> Floats:
    """Quantiles of ξ for the upper tail. Counts past the first ``observed`` cells are censored."""
    compute_cdf = partial(_compute_shape_cdf, edges, counts, exposure, observed)
    fraction = min(0.25, 3 / math.sqrt(counts.sum()))
    cdf = compute_cdf(fraction)
    shapes = np.interp(_LEVELS, cdf, _SHAPES)
    if _allows_shape(cdf, 0.5):
        return np.minimum(shapes, _FINITE_VARIANCE_SHAPE)
    # A distant cluster also gives a large ξ. In a true power law, ξ holds at a higher threshold.
    if _allows_shape(cdf, 1) or _allows_shape(compute_cdf(fraction / 3), 1):
        return np.minimum(shapes, _FINITE_MEAN_SHAPE)
    return shapes


def _allows_shape(cdf: Floats, limit: float) -> bool:
    """Whether ξ may lie below ``limit``, so that the moment of order 1 / ``limit`` is finite."""
    return bool(np.interp(limit, _SHAPES, cdf) > 1 - _DIVERGENCE_PROBABILITY)


def _compute_shape_cdf(
    edges: Floats, counts: Floats, exposure: Floats, observed: int, fraction: float
) -> Floats:
    """The posterior cdf of ξ at ``_SHAPES``, from the top ``fraction`` of the observed mass."""
    masses = counts / exposure
    above = masses[::-1].cumsum()[::-1] / masses.sum()
    fraction += above[observed:].max(initial=0)
    start = min(int(np.searchsorted(-above, -fraction)), observed - 1)
    size = min(counts[start:].sum(), _MAX_EXCEEDANCES)
    weights = masses[start:] * (size / max(masses[start:].sum(), 1e-300))
    excesses = ((edges[1:] + edges[:-1]) / 2).clip(max=edges[observed])[start:] - edges[start]
    log_posterior = -_SHAPES / _PRIOR_SHAPE
    if (count := weights[: observed - start].sum()) > 1:
        # Given the rate ξ / σ, the likelihood's maximum over ξ has a closed form.
        median = excesses[np.searchsorted(weights.cumsum(), size / 2)]
        logs = np.log1p(np.outer(_RATES, excesses[weights > 0] / median))
        shapes = logs @ weights[weights > 0] / count
        uncensored = (
            logs @ np.where(np.arange(weights.size) < observed - start, weights, 0)[weights > 0]
        )
        profile = count * np.log(_RATES / shapes) - uncensored
        log_posterior = log_posterior + np.interp(_SHAPES, shapes, profile)
    cdf = np.exp(log_posterior - log_posterior.max()).cumsum()
    return cdf / cdf[-1]
