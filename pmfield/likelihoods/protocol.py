"""What the engines require of a likelihood.

A likelihood is written in Poisson form. With cell masses p, the *intensity* is exposure × p up to
a factor, and ``evaluate_field`` is homogeneous: scaling the density and the intensity by c adds
``total`` × log c. The log-likelihood is then

    evaluate_field(log_density, intensity) − total × log Σ intensity + log_constant.

The complete-data information on φ is diag(total × intensity) at a normalized intensity. The
observed information is that, less the *missing information*.

Implementations are named tuples, so that compiled code can call their methods through the
functions at the end of this module.
"""

from typing import Protocol

from pmfield.jit import Floats, dispatch_method

__all__ = [
    "Likelihood",
    "MissingInformation",
    "compute_diagonal",
    "compute_missing_information",
    "evaluate_field",
    "multiply_vector",
]


class MissingInformation(Protocol):
    """The Hessian of ``evaluate_field`` with respect to the log-density, as a linear operator."""

    def compute_diagonal(self) -> Floats: ...

    def multiply_vector(self, vector: Floats) -> Floats: ...


class Likelihood(Protocol):
    """The data, on the cells of one grid."""

    @property
    def counts(self) -> Floats:
        """The number of points that are known to lie in each cell."""

    @property
    def total(self) -> float:
        """The number of points, whether or not their cell is known."""

    @property
    def exposure(self) -> Floats:
        """The relative rate at which mass in each cell yields points."""

    @property
    def log_constant(self) -> float: ...

    def evaluate_field(self, log_density: Floats, intensity: Floats, gradient: Floats) -> float:
        """Return the value, and write its gradient with respect to the log-density.

        Only ``counts`` multiply ``log_density``, so the caller chooses its units on each cell.
        """

    def compute_missing_information(self, intensity: Floats) -> MissingInformation | None:
        """``None`` if the observed information is the complete-data one."""

    def compute_pointwise_terms(self, log_masses: Floats) -> Floats:
        """The log-probability of each distinct observation, the cells first, on the last axis."""

    def compute_saturated_value(self, base_measure: Floats) -> float | None:
        """The greatest log-likelihood of any density relative to ``base_measure``, if known."""

    def pack_constants(self) -> Floats:
        """A tag and then what ``packed`` needs beyond the counts and the exposure."""


@dispatch_method
def evaluate_field(
    likelihood: Likelihood, log_density: Floats, intensity: Floats, gradient: Floats
) -> float:
    return likelihood.evaluate_field(log_density, intensity, gradient)


@dispatch_method
def compute_missing_information(
    likelihood: Likelihood, intensity: Floats
) -> MissingInformation | None:
    return likelihood.compute_missing_information(intensity)


@dispatch_method
def multiply_vector(information: MissingInformation, vector: Floats) -> Floats:
    return information.multiply_vector(vector)


@dispatch_method
def compute_diagonal(information: MissingInformation) -> Floats:
    return information.compute_diagonal()
