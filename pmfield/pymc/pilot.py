"""Build a field's whitening transform from approximate counts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.graph import Constant

from pmfield.data.binning import bin_counts
from pmfield.data.reading import read_column
from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.likelihoods.multinomial import build_multinomial
from pmfield.likelihoods.protocol import Likelihood
from pmfield.priors.scale import ScalePrior
from pmfield.pymc.noncentered import NonCenteredPrior
from pmfield.pymc.transforms import SaddleTransform
from pmfield.reparameterization.builder import build_transform
from pmfield.saddle.model import Model
from pmfield.saddle.path import LaplacePath

__all__ = ["bin_pilot", "build_pilot_transform", "pack_transforms"]


def bin_pilot(grid: Grid, pilot: Any) -> Floats:
    """The counts on ``grid`` of a fit or of points, or one row for each in a list of these."""
    if isinstance(getattr(pilot, "model", None), Model):
        if pilot.model.grid == grid:
            return pilot.model.likelihood.counts
        return bin_counts(grid.wrap(pilot.sample.values), pilot.sample.multiplicities, grid.edges)
    is_sequence = isinstance(pilot, list | tuple) and len(pilot) > 0
    if is_sequence and (hasattr(pilot[0], "model") or np.ndim(pilot[0]) > 0):
        return np.array([bin_pilot(grid, member) for member in pilot])
    points = grid.wrap(read_column("pilot", pilot))
    lower, upper = np.where(grid.tails, [-np.inf, np.inf], grid.bounds)
    return bin_counts(points[(points >= lower) & (points <= upper)], None, grid.edges)


def build_pilot_transform(prior: NonCenteredPrior, counts: Floats, ell: Any) -> SaddleTransform:
    """The transform that whitens the posterior for counts of shape (..., cells)."""
    is_fixed = isinstance(ell, Constant)
    reference = 1.0 if prior.reference is None else prior.reference
    shapes = counts.shape[:-1], np.shape(reference)[:-1], ell.data.shape if is_fixed else ()
    batch = np.broadcast_shapes(*shapes)
    rows = np.broadcast_to(counts, (*batch, prior.grid.size)).reshape(-1, prior.grid.size)
    likelihoods = [build_multinomial(row) for row in rows]
    packed, offsets = pack_transforms(prior, batch, likelihoods, ell.data if is_fixed else None)
    return SaddleTransform(prior, packed, offsets.reshape(*batch, 2))


def pack_transforms(
    prior: NonCenteredPrior,
    batch: tuple[int, ...],
    likelihoods: Sequence[Likelihood],
    fixed_ell: Floats | None,
    min_log_scale: float = math.inf,
) -> tuple[Floats, np.ndarray]:
    """The concatenated transforms for one likelihood a field, and their offsets, by rows.

    Unless ℓ is fixed, they cover its Laplace posterior, and log(ℓ/L) down to ``min_log_scale``.
    """
    reference = 1.0 if prior.reference is None else prior.reference
    references = np.broadcast_to(reference, (*batch, prior.grid.size)).reshape(-1, prior.grid.size)
    ells = np.broadcast_to(np.array(fixed_ell, dtype=object), batch).ravel()
    paths = [_build_path(prior, *row) for row in zip(likelihoods, references, ells, strict=True)]
    span = None
    if fixed_ell is None:
        # A pooled ℓ ranges over the posteriors of all the fields. It has no upper limit, since
        # other parts of the model may explain some of the pilot's detail.
        span = min(min_log_scale, *(path.posterior.mesh[0] for path in paths)), math.inf
    transforms = [build_transform(path, span) for path in paths]
    ends = np.cumsum([0, *map(len, transforms)])
    return np.concatenate(transforms), np.stack([ends[:-1], ends[1:]], axis=-1)


def _build_path(
    prior: NonCenteredPrior, likelihood: Likelihood, reference: Floats, ell: float | None
) -> LaplacePath:
    grid = prior.grid
    reference = reference / (reference @ grid.base_measure / grid.base_measure.sum())
    if likelihood.total < 1:  # With no points there is no saddle, so add one point's counts.
        likelihood = build_multinomial(likelihood.counts + grid.base_measure * reference)
    settings = ell, prior.looseness, prior.polynomial_sd, reference
    ell_prior = ScalePrior.from_length(grid.length)
    return LaplacePath(Model(grid, likelihood, prior.eta, ell_prior, *settings))
