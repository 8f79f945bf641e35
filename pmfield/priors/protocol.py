"""What the engines require of a prior.

H is the Hessian of the prior's energy plus ½ Σ weights φ², for one weight on each cell. A *force*
is a negative gradient with respect to the state. Implementations are named tuples, so that
compiled code can call their methods through the functions at the end of this module.
"""

from typing import Any, Protocol

from pmfield.grids.grid import Grid
from pmfield.jit import Floats, dispatch_method
from pmfield.priors.state import StateLayout

__all__ = [
    "Coloring",
    "HessianFactor",
    "NonCenteredMap",
    "Prior",
    "color_noise",
    "factorize_hessian",
    "whiten_force",
]


class HessianFactor(Protocol):
    """A square root M of the covariance: M Mᵀ = H⁻¹."""

    @property
    def log_determinant(self) -> float:
        """−log ∫ prior × exp(−½ Σ weights φ²), which is ½ log det H plus the prior's normalizer."""

    def whiten_force(self, force: Floats) -> Floats:
        """Mᵀ force."""

    def color_noise(self, z: Floats) -> Floats:
        """The state M z."""

    def solve_system(self, force: Floats) -> Floats:
        """The state H⁻¹ force."""

    def compute_variances(self) -> Floats:
        """The diagonal of H⁻¹, laid out as a state."""


class Coloring(Protocol):
    """A bijective, approximate square root of H⁻¹ whose parameters can be interpolated along ℓ.

    The kernels of ``coloring`` evaluate it, from ``pack_constants`` and a row of parameters.
    """

    @property
    def log_normalizer(self) -> float:
        """Completes the prior's log-density of z, given the energy and the log-determinant."""

    def pack_constants(self) -> Floats:
        """Everything that does not depend on ℓ, as one array."""

    def compute_parameters(self, sigma: float, weights: Floats) -> Floats:
        """One row of parameters."""

    def convert_state(self, state: Floats) -> Floats:
        """A state of the prior, in the latent variables that this map uses."""


class NonCenteredMap(Protocol):
    """φ as a linear function of white noise, which has one entry for each cell.

    The methods act along the last axis, with only the operators that NumPy arrays and PyTensor
    variables share. ``sigma`` has shape (..., 1).
    """

    @property
    def rank(self) -> int:
        """The number of directions that σ scales."""

    @property
    def constant_index(self) -> int:
        """The coordinate of z that φ does not depend on. Those of the null space follow it."""

    @property
    def log_constant(self) -> float:
        """The log-Jacobian of the map from the differences φ − φ[0] to the noise, at σ = 1."""

    def color_noise(self, noise: Any, sigma: Any) -> Any:
        """φ, up to a constant."""

    def whiten_field(self, phi: Any, sigma: Any) -> Any:
        """The inverse of ``color_noise``."""

    def rotate_coordinates(self, z: Any, inverse: bool = False) -> Any:
        """The noise for orthonormal coordinates z that separate the smoothest eigenmodes."""


class Prior(Protocol):
    """A Gaussian prior on φ at every ℓ. The cell masses are base_measure × exp(−φ), normalized."""

    @property
    def eta(self) -> float: ...

    @property
    def order(self) -> int:
        """The number of directions that ℓ does not scale, the constant included."""

    @property
    def base_measure(self) -> Floats: ...

    @property
    def layout(self) -> StateLayout: ...

    @property
    def is_compiled(self) -> bool:
        """Whether numba can compile the methods of this prior and of its factor."""

    def factorize_hessian(self, sigma: float, weights: Floats) -> HessianFactor: ...

    def build_coloring(self, weights: Floats) -> Coloring:
        """The coloring map for posteriors whose weights are close to ``weights``."""

    def build_noncentered_map(self, grid: Grid) -> NonCenteredMap: ...


@dispatch_method
def factorize_hessian(prior: Prior, sigma: float, weights: Floats) -> HessianFactor:
    return prior.factorize_hessian(sigma, weights)


@dispatch_method
def whiten_force(factor: HessianFactor, force: Floats) -> Floats:
    return factor.whiten_force(force)


@dispatch_method
def color_noise(factor: HessianFactor, z: Floats) -> Floats:
    return factor.color_noise(z)
