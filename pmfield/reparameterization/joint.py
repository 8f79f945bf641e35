"""The joint density of the data and the whitened coordinates z, which every sampler explores."""

from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats, inline_kernel
from pmfield.likelihoods.packed import evaluate_log_likelihood
from pmfield.reparameterization.transform import unwhiten_field, unwhiten_field_adjoint

__all__ = ["Evaluation", "differentiate_joint", "evaluate_joint"]


class Evaluation(NamedTuple):
    """log p(x, z | ℓ), the field at z, and what the gradient needs."""

    log_joint: float
    log_density: Floats
    grad_log_density: Floats
    tape: Floats


@inline_kernel
def evaluate_joint(
    transform: Floats, likelihood: Floats, z: Floats, log_scale: float
) -> Evaluation:
    log_density, energy, log_volume, tape = unwhiten_field(transform, z, log_scale)
    gradient = np.empty(log_density.size)
    log_likelihood = evaluate_log_likelihood(likelihood, log_density, gradient)
    return Evaluation(log_likelihood + log_volume - energy, log_density, gradient, tape)


@inline_kernel
def differentiate_joint(
    transform: Floats, z: Floats, log_scale: float, point: Evaluation
) -> tuple[Floats, float]:
    """The gradient of ``point.log_joint`` by z and by log(ℓ/L)."""
    return unwhiten_field_adjoint(
        transform, z, log_scale, point.tape, point.grad_log_density, -1.0, 1.0
    )
