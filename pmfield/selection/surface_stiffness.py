"""The scale of a two-dimensional field, for each derivative and each location, by empirical Bayes.

The log-variance of a penalized difference is a common level, plus an offset for its derivative,
plus a smooth function of its location. The offsets and that function have Gaussian priors. As in
one dimension, the evidence's slope at a difference is (energy − leverage) / 2.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats
from pmfield.priors.tensor import ENGINE_ETA, UNPENALIZED_SD
from pmfield.saddle.newton import Solution, solve_saddle
from pmfield.saddle.surface_model import SurfaceModel

__all__ = ["TERM_SD", "SurfaceFit", "fit_surface_scales", "solve_surface"]

_TOLERANCE = 0.3  # How far φ may move in the last Newton step, while the scales still change.
_START_LOG_VARIANCE = {"joint": 9.0, "conditional": 9.0, "groups": 6.0}
_LEVEL_SD = 10.0
TERM_SD = {"joint": 2.0, "conditional": 6.0, "groups": 1e-3}
_LOCAL_SD = 2.8
_LOCAL_SIZE = 6  # Gaussian bumps along each axis.
_MAX_LOG_CONTRAST = {"joint": 7.0, "conditional": 10.0, "groups": 4.0}
_MOMENTUM = 0.5
_MAX_STEP = 3.0
_TYPICAL_AMPLITUDE = 3.0  # The sd of the unpenalized directions under which models are compared.


class SurfaceFit(NamedTuple):
    """A model with learned scales, its saddle, their parameters, and the log evidence."""

    model: SurfaceModel
    saddle: Solution
    parameters: Floats
    score: float


def solve_surface(
    model: SurfaceModel,
    log_scale: float,
    field: Floats | None = None,
    tolerance: float = _TOLERANCE,
) -> Solution:
    """The saddle, starting from the smooth field that is closest to ``field`` on the cells."""
    prior, start = model.prior, None
    if field is not None:
        field = field.reshape(prior.structure.cell_shape)
        field = field - field.min(axis=None if model.design.kind == "joint" else 0)
        masses = np.exp(-field) * prior.base_measure.reshape(field.shape)
        counts = model.likelihood.counts.reshape(field.shape)
        exposure = model.likelihood.exposure.reshape(field.shape)
        axis = None if model.design.kind == "joint" else 0
        ratios = np.maximum(counts.sum(axis=axis), 1e-100) / (exposure * masses).sum(axis=axis)
        weights = (exposure * masses * ratios + 1e-4 * model.design.is_occupied).ravel()
        force = np.zeros(prior.layout.size)
        force[: weights.size] = weights * (field - np.log(ratios / model.total)).ravel()
        sigma = math.exp((0.5 - ENGINE_ETA) * log_scale)
        start = prior.factorize_hessian(sigma, weights).solve_system(force)
    return solve_saddle(prior, model.likelihood, log_scale, start, tolerance)


def fit_surface_scales(
    model: SurfaceModel,
    step_count: int,
    parameters: Floats | None = None,
    field: Floats | None = None,
) -> SurfaceFit:
    """Move toward the most probable scales, from another fit's ``parameters`` and ``field``."""
    kind, features = model.design.kind, _build_features(model)
    sds = np.full(features.shape[1], _LOCAL_SD)
    sds[0], sds[1 : model.prior.structure.penalty.terms.max() + 2] = _LEVEL_SD, TERM_SD[kind]
    features, base = features * sds, 1.0 if model.looseness is None else model.looseness
    parameters = np.zeros(sds.size) if parameters is None else parameters
    step, saddle = np.zeros(sds.size), None
    for iteration in range(step_count + 1):
        log_variances = features @ parameters
        center = log_variances.mean()
        offsets = (log_variances - center).clip(-_MAX_LOG_CONTRAST[kind], _MAX_LOG_CONTRAST[kind])
        log_scale = (_START_LOG_VARIANCE[kind] + center) / (1 - 2 * ENGINE_ETA)
        model = replace(model, looseness=base * np.exp(offsets / 2))
        prior = model.prior
        if saddle is None:
            saddle = solve_surface(model, log_scale, field)
        else:
            start = prior.rescale_state(saddle.state)
            saddle = solve_saddle(prior, model.likelihood, log_scale, start, _TOLERANCE)
        if iteration == step_count > 0:
            break
        factor = prior.factorize_hessian(saddle.sigma, saddle.expected_counts)
        energy = (prior.split_state(saddle.state)[2] / saddle.sigma) ** 2
        leverage = (
            prior.compute_difference_variances() - factor.compute_difference_variances()
        ).clip(0)
        hessian = features.T * ((energy + leverage) / 4) @ features + np.eye(sds.size)
        gradient = (energy - leverage) / 2 @ features - parameters
        step = np.linalg.solve(hessian, gradient) + _MOMENTUM * step
        step *= _MAX_STEP / max(abs(features @ step).max(), _MAX_STEP)
        parameters = parameters + step
    assert saddle is not None
    occam = (parameters @ parameters + np.linalg.slogdet(hessian)[1]) / 2
    amplitudes = prior.layout.fixed_count * math.log(UNPENALIZED_SD / _TYPICAL_AMPLITUDE)
    return SurfaceFit(
        model, saddle, parameters, saddle.score + model.log_offset + amplitudes - occam
    )


def _build_features(model: SurfaceModel) -> Floats:
    """For each difference: 1, an indicator of its derivative, and bumps that tile the square."""
    penalty, bumps = model.prior.structure.penalty, []
    for positions, grid in zip(penalty.positions.T, model.design.frame.grids, strict=True):
        distinct, indices = np.unique(positions, return_inverse=True)
        distances = distinct[:, None] - (np.arange(_LOCAL_SIZE) + 0.5) / _LOCAL_SIZE
        distances = (distances + 0.5) % 1 - 0.5 if grid.periodic else distances
        values = np.exp(-((distances * _LOCAL_SIZE) ** 2))
        bumps.append((values / np.linalg.norm(values, axis=1, keepdims=True))[indices])
    local = (bumps[0][:, :, None] * bumps[1][:, None, :]).reshape(penalty.terms.size, -1)
    indicators = np.eye(penalty.terms.max() + 1)[penalty.terms]
    return np.column_stack([np.ones(penalty.terms.size), indicators, local])
