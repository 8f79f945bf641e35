"""The whitening transform of a joint density whose axes have a free scale each."""

import math

import numpy as np
from numpy.polynomial import chebyshev

from pmfield.jit import Floats
from pmfield.priors.aspect_coloring import (
    KNOTS,
    MAX_LOG_ASPECT,
    NODE_COUNT,
    ORDER_COUNT,
    AspectColoring,
    AspectTables,
)
from pmfield.priors.state import compute_innovation_sd
from pmfield.progress import advance_progress
from pmfield.reparameterization.builder import build_transform
from pmfield.saddle.newton import Solution
from pmfield.saddle.path import LaplacePath
from pmfield.saddle.surface_model import SurfaceModel
from pmfield.selection.surface_stiffness import TERM_SD

__all__ = ["build_aspect_transform"]

_MAX_WEAK_INFORMATION = 0.3  # Relative to the prior's precision, at a small ℓ.
_ORDERS = np.arange(ORDER_COUNT)[::-1]  # Of each term's derivative along the second axis.


def _compute_aspect_prior(model: SurfaceModel) -> tuple[float, float]:
    """The mean and sd of the change of log(ℓ₂/ℓ₁), under the prior on the derivatives' offsets."""
    terms = model.design.structure.penalty.terms
    offsets = np.bincount(terms, 2 * np.log(model.prior.looseness)) / np.bincount(terms)
    slopes = 2 * (_ORDERS - _ORDERS.mean())
    norm = math.hypot(*slopes)
    return float(offsets @ slopes) / norm**2, TERM_SD["joint"] / norm


def build_aspect_transform(model: SurfaceModel, path: LaplacePath) -> Floats:
    """The packed transform. Its z has one more entry than that of ``build_transform``."""
    small, median = path.posterior.ppf(np.array([0.02, 0.5]))
    max_sigma = compute_innovation_sd(model.eta, small)
    return build_transform(path, coloring=_build_coloring(model, path.solve_at(median), max_sigma))


def _build_coloring(model: SurfaceModel, saddle: Solution, max_sigma: float) -> AspectColoring:
    structure, start = model.design.structure, model.prior.order
    inner, size = model.prior.build_coloring(saddle.expected_counts), structure.is_free.size
    information, projection = inner.eigenvalues[::-1].copy(), inner.projection[::-1].copy()
    modes = np.vstack([inner.modes[:start], inner.modes[start:][::-1]])
    forces = (information + saddle.sigma**-2) * (projection @ saddle.state[-size:])
    amplitudes = modes[start:, modes.shape[1] - len(structure.unpenalized) :]
    penalized = modes[start:, :size] - amplitudes @ structure.unpenalized
    differences = structure.penalty.matrix @ penalized.T / model.prior.looseness[:, None]
    orders = _ORDERS[structure.penalty.terms]

    # The data leave the basis of the weak modes open, so it can diagonalize the derivative by r.
    weak = np.flatnonzero(information * max_sigma**2 < _MAX_WEAK_INFORMATION)
    rotation = np.linalg.eigh(differences[:, weak].T * orders @ differences[:, weak])[1]
    for rows in (differences.T, forces, projection, modes[start:]):
        rows[weak] = rotation.T @ rows[weak]
    information[weak] = information[weak] @ rotation**2

    # About this order, r leaves the posterior of ℓ nearly as the path has it.
    leverages = (information / (information + saddle.sigma**-2)) ** 2 + 1e-300
    center = float(orders @ differences**2 @ (leverages / leverages.sum()))
    precisions = np.array([(d := differences[orders == k]).T @ d for k in range(ORDER_COUNT)])
    log_prior, regressions = _tabulate_prior(precisions, center, *_compute_aspect_prior(model))
    tables = AspectTables(center, start, log_prior, information, forces, regressions, precisions)
    inner = inner._replace(modes=modes, eigenvalues=information, projection=projection)
    return AspectColoring(inner, tables)


def _tabulate_prior(
    precisions: Floats, center: float, prior_mean: float, prior_sd: float
) -> tuple[Floats, Floats]:
    """``log_prior`` and ``regressions`` of `AspectTables`."""

    def compute_root(log_aspect: float) -> Floats:
        """The lower triangular matrix whose Gram matrix is the precision."""
        advance_progress()
        factors = np.exp(2 * (np.arange(ORDER_COUNT) - center) * log_aspect)
        return np.linalg.cholesky(np.tensordot(factors, precisions, 1)[::-1, ::-1])[::-1, ::-1].T

    def compute_log_prior(position: float) -> float:
        log_aspect = MAX_LOG_ASPECT * position
        score = (log_aspect - prior_mean) / prior_sd
        return np.log(np.diag(compute_root(log_aspect))).sum() - score**2 / 2

    regressions = []
    for root in map(compute_root, KNOTS):
        rows = root / np.diag(root)[:, None]
        np.fill_diagonal(rows, np.diag(root) ** 2 / (root**2).sum(axis=0))
        regressions.append(rows[np.tril_indices(len(rows))])
    log_prior = chebyshev.chebinterpolate(np.vectorize(compute_log_prior), NODE_COUNT - 1)
    return log_prior, np.array(regressions)
