"""A two-dimensional field with its data, as a `Model` on the flattened cells."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from pmfield.distributions.surface import SplineSurface
from pmfield.grids.frame import Frame, build_trend_features
from pmfield.grids.grid import Grid
from pmfield.grids.splines import SplineBasis
from pmfield.jit import Floats
from pmfield.likelihoods.multinomial import MultinomialLikelihood, build_multinomial
from pmfield.priors.scale import ScalePrior
from pmfield.priors.tensor import ENGINE_ETA, TensorPrior
from pmfield.priors.tensor_penalties import (
    build_conditional_penalty,
    build_group_penalty,
    build_joint_penalty,
)
from pmfield.priors.tensor_structure import TensorStructure
from pmfield.saddle.model import Model

__all__ = ["Kind", "SurfaceDesign", "SurfaceModel", "build_surface_model"]

type Kind = Literal["joint", "conditional", "groups"]

_EMPTY_EXPOSURE = 1e-60  # A column without points has no intercept, and no part in the likelihood.


class _VectorizedMultinomial(MultinomialLikelihood):
    """Here Newton's method runs in Python, where the compiled method's loop over cells is slow."""

    def evaluate_field(self, log_density: Floats, intensity: Floats, gradient: Floats) -> float:
        gradient[:] = self.counts
        return float(self.counts @ log_density)


@dataclass(frozen=True, eq=False)
class SurfaceDesign:
    """The basis and the cells of a field.

    Unless ``kind`` is "joint", each column of cells is normalized separately. The Poisson form of
    the likelihood does that exactly, through a flat intercept for each column.

    Attributes
    ----------
    column_positions
        Where each column of cells lies on the second axis.
    is_occupied
        Which columns take part in the likelihood.
    """

    kind: Kind
    frame: Frame
    sizes: tuple[int, int]
    column_positions: Floats
    is_occupied: np.ndarray

    @cached_property
    def surface(self) -> SplineSurface:
        (rows, columns), (first, second) = self.sizes, self.frame.grids
        bases = SplineBasis(rows, first.periodic), SplineBasis(columns, second.periodic)
        return SplineSurface(self.frame, bases)

    @property
    def base_measure(self) -> Floats:
        first, second = self.frame.grids
        return np.outer(first.base_measure, second.base_measure).ravel()

    @cached_property
    def structure(self) -> TensorStructure:
        (first, second), count = self.surface.bases, self.column_positions.size
        rows = first.build_design(self.frame.grids[0].positions)
        intercepts = (
            np.ones((1, count)) if self.kind == "joint" else np.eye(count)[self.is_occupied]
        )
        if self.kind == "groups":
            columns = np.column_stack([np.ones(count), np.eye(count)])
            penalty = build_group_penalty(first, count)
        else:
            columns = second.build_design(self.column_positions)
            build = build_joint_penalty if self.kind == "joint" else build_conditional_penalty
            penalty = build(first, second)
        unpenalized = np.vstack([penalty.null_space, *self._build_trend_directions(rows, columns)])
        return TensorStructure(rows, columns, penalty, unpenalized, intercepts)

    def _build_trend_directions(self, rows: Floats, columns: Floats) -> list[Floats]:
        """What each term of the trend adds to a φ that is quadratic in the warped coordinate.

        Leaving these free accounts for the trend's parameters in the evidence and in the bands.
        """
        if (trend := self.frame.trend) is None:
            return []
        (first, grid), counts = self.frame.grids, (trend.location.size, trend.log_scale.size)
        features = build_trend_features(
            trend.grid, grid.from_unit(self.column_positions), max(counts)
        )
        series = (
            np.linalg.lstsq(columns, features)[0].T
            * np.sqrt(2 * np.arange(max(counts)) + 1)[:, None]
        )
        values = first.from_unit(first.positions)
        slopes = (first.positions - first.to_unit(np.zeros(1))) * np.exp(
            first.warp.log_slope(values)
        )
        shapes = np.column_stack([slopes, slopes * values])
        shift, stretch = np.linalg.lstsq(rows, shapes / shapes.std(axis=0))[0].T
        is_linear_free = self.kind == "joint" and not grid.periodic and trend.grid.warp == grid.warp
        return [
            np.kron(shift, series[1 + is_linear_free : counts[0]]),
            np.kron(stretch, series[1 : counts[1]]),
        ]


@dataclass(frozen=True, eq=False)
class SurfaceModel(Model):
    """``looseness`` has one entry for each penalized difference, and ℓ is in units of the frame.

    ``log_offset`` takes a solution's score to the log evidence of the data in their own units.
    ``has_free_aspect`` gives the sampler one more variable, for the ratio of the axes' scales.
    """

    design: SurfaceDesign = field(kw_only=True)
    log_offset: float = field(default=0.0, kw_only=True)
    has_free_aspect: bool = field(default=False, kw_only=True)

    @property
    def has_flat_polynomials(self) -> bool:
        return False

    @cached_property
    def prior(self) -> TensorPrior:
        structure = self.design.structure
        looseness = (
            np.ones(structure.penalty.terms.size) if self.looseness is None else self.looseness
        )
        return TensorPrior(structure, self.design.base_measure, looseness)

    @property
    def noise_count(self) -> int:
        return self.prior.order + int(self.design.structure.is_free.sum()) + self.has_free_aspect

    def compute_saturated_value(self) -> None:
        """Interpolated counts may be negative, so they give no bound."""

    def compute_stirling_error(self) -> float:
        """What the Laplace evidence omits of the intercepts' gamma integrals."""
        structure = self.design.structure
        totals = structure.intercepts @ self.likelihood.counts.reshape(structure.cell_shape).sum(
            axis=0
        )
        errors = [
            math.lgamma(n) - (n - 0.5) * math.log(n) + n - math.log(2 * math.pi) / 2
            for n in (self.total, *totals)
        ]
        return sum(errors[1:]) - errors[0]

    def extract_coefficients(self, log_density: Floats) -> Floats:
        """The spline coefficients of the samplers' log-densities, up to the intercepts."""
        structure = self.design.structure
        fields = (self.log_jacobian - log_density).reshape(
            *log_density.shape[:-1], *structure.cell_shape
        )
        if self.design.kind != "joint":
            fields -= fields.mean(axis=-2, keepdims=True)
        return np.linalg.pinv(structure.first) @ fields @ np.linalg.pinv(structure.second).T


def build_surface_model(
    design: SurfaceDesign, counts: Floats, exposure: Floats | float = 1.0, log_offset: float = 0.0
) -> SurfaceModel:
    """``counts`` are by row and column of cells, and ``exposure`` broadcasts against them."""
    exposure = np.where(design.is_occupied, exposure, _EMPTY_EXPOSURE) * np.ones(counts.shape)
    return SurfaceModel(
        Grid((0, 1), counts.size),
        _VectorizedMultinomial(*build_multinomial(counts.ravel(), exposure.ravel())),
        ENGINE_ETA,
        ScalePrior.from_length(1.0),
        reference=design.base_measure * counts.size,
        design=design,
        log_offset=log_offset,
    )
