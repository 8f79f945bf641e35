"""Tabulate a whitening transform from the saddle points along ℓ."""

import math

import numpy as np

from pmfield.jit import Floats
from pmfield.likelihoods.protocol import Likelihood
from pmfield.priors.protocol import Coloring
from pmfield.reparameterization.layout import Knot, WhiteningTransform, pack_transform
from pmfield.reparameterization.low_rank import tabulate_low_rank
from pmfield.saddle.hessian import LaplaceGaussian
from pmfield.saddle.newton import Solution
from pmfield.saddle.path import LaplacePath

__all__ = ["build_laplace_transform", "build_transform"]

_MAX_SOFT_BOUNDS = 8
_SOFT_BOUND_SD = 3.0  # An empty range gets a soft bound if the sd of φ there reaches this.
_HIDDEN_SD = 2.0
_BOUND_COST = 0.7  # Nats of likelihood lost when φ reaches its bound in one place.
_MAX_INDEPENDENT_CELLS = 128  # On more cells, φ is too smooth to reach its bound in just one.


def build_transform(
    path: LaplacePath,
    span: tuple[float, float] | None = None,
    max_knots: int = 64,
    coloring: Coloring | None = None,
) -> Floats:
    """The packed transform that whitens the posterior for log(ℓ/L) in ``span``.

    ``span`` defaults to where the Laplace posterior of ℓ has its mass. Outside it the transform
    is still exact, but whitens less well. ``coloring`` replaces the one that the prior builds.
    """
    return _tabulate_transform(path, *_solve_knots(path, span, max_knots), False, coloring)


def build_laplace_transform(path: LaplacePath, log_scale: float) -> Floats:
    """The transform that takes unit-normal z to the Gaussian about one saddle."""
    return _tabulate_transform(path, 0.0, 1.0, [path.solve_at(log_scale)], is_gaussian=True)


def _tabulate_transform(
    path: LaplacePath,
    first: float,
    spacing: float,
    saddles: list[Solution],
    is_gaussian: bool,
    coloring: Coloring | None = None,
) -> Floats:
    model, prior, size = path.model, path.model.prior, path.model.grid.size
    gaussians = [path.build_gaussian(saddle) for saddle in saddles]
    coloring = coloring or prior.build_coloring(gaussians[len(saddles) // 2].weights)
    # Zero variances give no skew correction and no soft bounds.
    variances = [np.zeros(size) if is_gaussian else g.compute_field_variances() for g in gaussians]
    is_empty = _find_empty_cells(model.likelihood, gaussians[len(saddles) // 2])
    # Censored points may lie in these cells, but φ varies so much there that it needs a bound too.
    is_hidden = ~is_empty & (model.likelihood.counts == 0)
    is_hidden &= variances[len(saddles) // 2] > _HIDDEN_SD**2
    ranges = _find_empty_ranges(is_empty | is_hidden, np.sqrt(np.max(variances, axis=0)))
    constants, sigmas = coloring.pack_constants(), [saddle.sigma for saddle in saddles]
    parameters = [
        coloring.compute_parameters(s, g.weights) for s, g in zip(sigmas, gaussians, strict=True)
    ]
    basis, matrices = tabulate_low_rank(constants, sigmas, parameters, gaussians)

    rows = []
    for i, (saddle, gaussian, variance) in enumerate(
        zip(saddles, gaussians, variances, strict=True)
    ):
        fields = [_compute_bound_field(gaussian, variance, *cells) for cells in ranges]
        max_sds = [field[a:b].max() for field, (a, b) in zip(fields, ranges, strict=True)]
        knot = Knot(
            coloring.convert_state(saddle.state + _compute_skew_shift(gaussian, variance)),
            saddle.expected_counts * math.sqrt(model.total) / saddle.expected_counts.sum(),
            np.array([coloring.convert_state(field) for field in fields]),
            1 / np.maximum(max_sds, 1),
            matrices[i],
            parameters[i],
        )
        rows.append(np.concatenate([part.ravel() for part in knot]))

    log_constant = coloring.log_normalizer + math.log(model.total / (2 * math.pi)) / 2
    rates = model.likelihood.exposure * prior.base_measure * max(size / _MAX_INDEPENDENT_CELLS, 1)
    # A hidden cell can hold about the sampling error of a count at little cost in likelihood.
    max_counts = _BOUND_COST + is_hidden * math.sqrt(model.total) / 2
    min_phi = np.log(rates / np.expm1(max_counts / model.total))
    return pack_transform(
        WhiteningTransform(
            *(prior.eta, log_constant, first, spacing, prior.layout, constants),
            *(prior.base_measure, model.log_jacobian, min_phi),
            *(np.array(ranges, float), basis, np.array(rows)),
        )
    )


def _solve_knots(
    path: LaplacePath, span: tuple[float, float] | None, max_knots: int
) -> tuple[float, float, list[Solution]]:
    """The first knot, the spacing and the saddles."""
    model = path.model
    if span is None and model.ell is not None:
        span = (model.to_log_scale(model.ell),) * 2
    lower, upper = span or path.posterior.mesh[[0, -1]]
    if lower == upper:
        return 0.0, 1.0, [path.solve_at(lower)]
    # Above this the innovations are too small to affect the polynomials that the data identify.
    top = max(path.plateau, math.log1p(model.total) / (2 * model.eta - 1))
    lower, end = min(lower, top - 0.1), min(upper, top)
    count = min(max(math.ceil((end - lower) * (2 * model.eta - 1)), 12), max_knots)
    log_scales, spacing = np.linspace(lower, end, count, retstep=True)
    # The map at ℓ = ∞ is non-centered, which suits every ℓ above the table.
    limit = [path.limit] if upper > top else []
    return lower, float(spacing), [*map(path.solve_at, log_scales), *limit]


def _find_empty_cells(likelihood: Likelihood, gaussian: LaplaceGaussian) -> np.ndarray:
    """The cells without points, in which added mass would explain no other observation either."""
    expected_counts = gaussian.expected_counts
    imputed_counts, intensity = np.empty(expected_counts.size), expected_counts / likelihood.total
    likelihood.evaluate_field(np.zeros(intensity.size), intensity, imputed_counts)
    return (likelihood.counts == 0) & (imputed_counts <= expected_counts / 2)


def _find_empty_ranges(is_empty: np.ndarray, sd: Floats) -> list[tuple[int, int]]:
    """The runs of empty cells in which the sd of φ is largest, by increasing sd."""
    ends = np.flatnonzero(np.diff(is_empty, prepend=False, append=False)).reshape(-1, 2)
    max_sds = np.maximum.reduceat(np.where(is_empty, sd, 0), ends[:, 0])
    order = np.argsort(max_sds)[-_MAX_SOFT_BOUNDS:]
    return [(a, b) for a, b in ends[order[max_sds[order] > _SOFT_BOUND_SD]]]


def _compute_skew_shift(gaussian: LaplaceGaussian, variance: Floats) -> Floats:
    """The first-order shift from the mode to the mean, damped where φ is far from Gaussian."""
    weights = gaussian.weights
    force = weights * variance / (2 * np.sqrt(1 + variance / 2))
    force -= weights * force.sum() / weights.sum()  # Leaves the constant mode unchanged.
    return gaussian.solve_field(force)


def _compute_bound_field(
    gaussian: LaplaceGaussian, variance: Floats, start: int, stop: int
) -> Floats:
    force = np.zeros(variance.size)
    force[start:stop] = np.sqrt(variance[start:stop] + 1e-12) / (1 + variance[start:stop])
    response = gaussian.solve_field(force)
    return response / math.sqrt(force @ response[: force.size])
