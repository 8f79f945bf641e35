"""A saddle point in the user's units, with the terms of its evidence."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.likelihoods.protocol import MissingInformation
from pmfield.priors.matrices import build_covariance, build_precision
from pmfield.saddle.hessian import LaplaceGaussian
from pmfield.saddle.loops import compute_mean_correction, compute_two_loop, estimate_two_loop_error
from pmfield.saddle.model import Model
from pmfield.saddle.newton import Solution
from pmfield.saddle.path import LaplacePath
from pmfield.saddle.van_vleck import compute_completed_van_vleck, compute_van_vleck

__all__ = [
    "MAX_DENSE_CELLS",
    "OCCAM_METHODS",
    "Approximation",
    "Saddle",
    "describe_saddle",
    "has_diagonal_information",
    "select_occam_method",
]

MAX_DENSE_CELLS = 4096


@dataclass(frozen=True, eq=False)
class Saddle:
    """The most probable field at one ℓ. The terms are in nats.

    ``log_evidence = −(smoothness + data_term + occam) − N log L``. In a warped coordinate the
    last term becomes the log of the warp's Jacobian over L, summed over the points.

    ``van_vleck_completed``, ``two_loop``, ``two_loop_error`` and ``mean_density`` need the cell of
    every point to be known. For censored, truncated or noisy data they are NaN.

    Attributes
    ----------
    phi
        The field on each cell. In the field's coordinate the density is exp(−φ)/L.
    density
        The density on each cell, per unit x.
    smoothness
        The prior's part of the action.
    data_term
        The sum of φ over the points.
    occam
        The Occam factor, from the exact determinant on the grid.
    van_vleck
        The Occam factor by Van Vleck's large-N formula, as published.
    """

    ell: float
    phi: Floats = field(repr=False)
    density: Floats = field(repr=False)
    smoothness: float
    data_term: float
    occam: float
    van_vleck: float
    log_evidence: float
    _model: Model = field(repr=False)
    _solution: Solution = field(repr=False)

    @property
    def grid(self) -> Grid:
        """The cells."""
        return self._model.grid

    @property
    def eta(self) -> float:
        """The order of the derivative that the prior penalizes."""
        return self._model.eta

    @property
    def expected_counts(self) -> Floats:
        """The number of points that the saddle expects in each cell. They sum to N."""
        return self._solution.expected_counts.copy()

    @cached_property
    def van_vleck_completed(self) -> float:
        """Van Vleck's formula with the constant mode, the ends and the free polynomials."""
        if self._missing is not None:
            return math.nan
        return compute_completed_van_vleck(self._model, self._solution)

    @cached_property
    def two_loop(self) -> float:
        """The term that two loops add to ``occam``."""
        return compute_two_loop(self._gaussian) if self._missing is None else math.nan

    @cached_property
    def two_loop_error(self) -> float:
        """An estimate of the error of ``occam + two_loop``. Above 0.1, do not rely on that sum."""
        return estimate_two_loop_error(self._gaussian) if self._missing is None else math.nan

    @cached_property
    def mean_density(self) -> Floats:
        """The posterior mean density on each cell at this ℓ, to one loop."""
        if self._missing is not None:
            return np.full(self.grid.size, math.nan)
        counts = self._solution.expected_counts * compute_mean_correction(self._gaussian)
        return self._model.compute_masses(counts) / self.grid.spans

    def compute_hessian(self) -> Floats:
        """H, the second derivative of the action with respect to φ, as a (cells, cells) array.

        It is the prior's precision plus the observed information, which is
        ``diag(expected_counts)`` if the cell of every point is known.

        Raises
        ------
        ValueError
            If the grid has more than 4,096 cells, or ``ell`` is infinite.
        """
        self._check_dense_size("compute_hessian")
        if self.ell == math.inf:
            raise ValueError(
                "The Hessian is infinite at ell=inf. Use a finite ell, or compute_propagator()."
            )
        hessian = build_precision(self._model.prior, self._solution.sigma)
        return hessian + self._build_information()

    def compute_propagator(self) -> Floats:
        """H⁻¹, the Laplace covariance of φ, as a (cells, cells) array.

        It comes from a factor of H, and stays accurate where H is too ill-conditioned to invert.

        Raises
        ------
        ValueError
            If the grid has more than 4,096 cells.
        """
        self._check_dense_size("compute_propagator")
        covariance = build_covariance(self._gaussian.factor)
        if self._missing is None:
            return covariance
        remainder = self._build_information() - np.diag(self._gaussian.weights)
        covariance = np.linalg.solve(np.eye(self.grid.size) + covariance @ remainder, covariance)
        return (covariance + covariance.T) / 2

    @cached_property
    def _gaussian(self) -> LaplaceGaussian:
        return LaplacePath(self._model).build_gaussian(self._solution)

    @cached_property
    def _missing(self) -> MissingInformation | None:
        intensity = self._solution.expected_counts / self._model.total
        return self._model.likelihood.compute_missing_information(intensity)

    def _build_information(self) -> Floats:
        information = np.diag(self._solution.expected_counts)
        if self._missing is not None:
            information -= [self._missing.multiply_vector(unit) for unit in np.eye(self.grid.size)]
        return information

    def _check_dense_size(self, method: str) -> None:
        if self.grid.size > MAX_DENSE_CELLS:
            raise ValueError(
                f"{method} returns a dense array and takes at most {MAX_DENSE_CELLS:,} cells, but "
                f"the grid has {self.grid.size:,}. Fit with a smaller grid_size."
            )


type Approximation = Callable[[Saddle], float]
"""Maps a saddle to its Occam factor in nats."""

OCCAM_METHODS: dict[str, Approximation] = {
    "van_vleck": lambda saddle: saddle.van_vleck,
    "van_vleck_completed": lambda saddle: saddle.van_vleck_completed,
    "laplace": lambda saddle: saddle.occam,
    "two_loop": lambda saddle: saddle.occam + saddle.two_loop,
}


def describe_saddle(model: Model, solution: Solution) -> Saddle:
    return Saddle(
        ell=model.to_ell(solution.log_scale),
        phi=solution.phi.copy(),
        density=model.compute_masses(solution.expected_counts) / model.grid.spans,
        smoothness=solution.smoothness,
        data_term=solution.data_term,
        occam=solution.occam,
        van_vleck=compute_van_vleck(model, solution),
        log_evidence=solution.score + model.evidence_offset,
        _model=model,
        _solution=solution,
    )


def has_diagonal_information(model: Model) -> bool:
    """Whether the observed information is the complete-data one."""
    return model.likelihood.compute_missing_information(model.grid.base_measure) is None


def select_occam_method(model: Model, method: str) -> Approximation:
    """The entry of `OCCAM_METHODS`, or an error if it does not apply to ``model``."""
    if not isinstance(method, str) or method not in OCCAM_METHODS:
        names = ", ".join(map(repr, OCCAM_METHODS))
        raise ValueError(f"method must be one of {names}, but is {method!r}.")
    if method in ("two_loop", "van_vleck_completed") and not has_diagonal_information(model):
        raise ValueError(
            f"method={method!r} needs the cell of every point to be known, which does not hold for "
            'censored, truncated or noisy data. Use method="laplace" or pmfield.mcmc_log_evidence.'
        )
    return OCCAM_METHODS[method]
