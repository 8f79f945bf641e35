"""Evaluate any packed `Coloring`, so that one compiled sampler serves every prior.

The packed constants begin with the state's layout and then a tag that identifies the prior.
"""

from pmfield.jit import Floats, inline_kernel, kernel
from pmfield.priors import aspect_coloring, random_walk_coloring, spectral_coloring, tensor_coloring
from pmfield.priors.state import LAYOUT_SIZE, StateLayout

__all__ = [
    "apply_coloring",
    "apply_coloring_adjoint",
    "correct_prior",
    "correct_prior_adjoint",
    "get_tape_size",
]


@kernel
def get_tape_size(layout: StateLayout) -> int:
    """An upper bound on what any coloring records for its adjoint."""
    return 4 * layout.cell_count + 4


@inline_kernel
def apply_coloring(
    packed: Floats, sigma: float, parameters: Floats, z: Floats, state: Floats, tape: Floats
) -> float:
    """Write the state for z, and return the log-determinant of the map to standardized latents."""
    if packed[LAYOUT_SIZE] == spectral_coloring.TAG:
        return spectral_coloring.apply_coloring(packed, sigma, parameters, z, state)
    if packed[LAYOUT_SIZE] == tensor_coloring.TAG:
        return tensor_coloring.apply_coloring(packed, sigma, parameters, z, state)
    if packed[LAYOUT_SIZE] == aspect_coloring.TAG:
        return aspect_coloring.apply_coloring(packed, sigma, parameters, z, state, tape)
    return random_walk_coloring.apply_coloring(packed, sigma, parameters, z, state, tape)


@inline_kernel
def apply_coloring_adjoint(
    packed: Floats,
    sigma: float,
    parameters: Floats,
    derivatives: Floats,
    z: Floats,
    tape: Floats,
    grad_state: Floats,
    grad_log_determinant: float,
    grad_z: Floats,
) -> tuple[float, float]:
    """Write ``grad_z``; return the gradients by log ℓ through the parameters, and by log σ.

    ``derivatives`` are those of the parameters by log ℓ. They and ``grad_state`` are overwritten.
    """
    if packed[LAYOUT_SIZE] == spectral_coloring.TAG:
        return spectral_coloring.apply_coloring_adjoint(
            packed, sigma, parameters, derivatives, z, grad_state, grad_log_determinant, grad_z
        )
    if packed[LAYOUT_SIZE] == tensor_coloring.TAG:
        return tensor_coloring.apply_coloring_adjoint(
            packed, sigma, parameters, derivatives, z, grad_state, grad_log_determinant, grad_z
        )
    if packed[LAYOUT_SIZE] == aspect_coloring.TAG:
        return aspect_coloring.apply_coloring_adjoint(
            packed,
            sigma,
            parameters,
            derivatives,
            z,
            tape,
            grad_state,
            grad_log_determinant,
            grad_z,
        )
    return random_walk_coloring.apply_coloring_adjoint(
        packed, sigma, parameters, derivatives, z, tape, grad_state, grad_log_determinant, grad_z
    )


@inline_kernel
def correct_prior(packed: Floats, sigma: float, z: Floats, state: Floats, tape: Floats) -> float:
    """The log-prior of the final state less that of independent latent variables."""
    if packed[LAYOUT_SIZE] == aspect_coloring.TAG:
        return aspect_coloring.correct_prior(packed, sigma, z, state, tape)
    return 0.0


@inline_kernel
def correct_prior_adjoint(
    packed: Floats, sigma: float, state: Floats, tape: Floats, cotangent: float, grad_state: Floats
) -> float:
    """Add to ``grad_state``, and return the gradient by log σ. The coloring's adjoint covers z."""
    if packed[LAYOUT_SIZE] == aspect_coloring.TAG:
        return aspect_coloring.correct_prior_adjoint(
            packed, sigma, state, tape, cotangent, grad_state
        )
    return 0.0
