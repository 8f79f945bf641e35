"""What theory predicts for learning on a circle of length 1.

The sums over modes take the density as nearly flat. Each Fourier amplitude is then seen with
Gaussian noise of variance 1/N, and a learner with prior variance w shrinks it by Nw/(1 + Nw).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from pmfield.arguments import check_positive
from pmfield.jit import Floats
from pmfield.theory.targets import check_spectrum, compute_mode_variances

__all__ = [
    "Exponents",
    "compute_cutoff_wavenumber",
    "effective_parameters",
    "limit_exponents",
    "matched_kl",
    "predicted_ell_star",
    "predicted_kl",
]


class Exponents(NamedTuple):
    """Powers of N as N → ∞: of Λ, of ℓ*, and of the least Λ that any learner can reach."""

    kl: float
    ell_star: float
    best_kl: float


def limit_exponents(target_eta: float, eta: float = 1, *, fixed_ell: bool = False) -> Exponents:
    """The powers of N for a learner of order ``eta``, at ℓ* or at a fixed ℓ.

    Choosing ℓ* gives the best possible rate up to η_a = η + ½, and gains no more beyond.
    """
    target_eta, eta = _check_order("target_eta", target_eta), _check_order("eta", eta)
    best = 1 / (2 * target_eta) - 1
    if fixed_ell:
        return Exponents((1 - 2 * min(eta, target_eta)) / (2 * eta), 0.0, best)
    growth = 1 / (2 * min(target_eta, eta + 0.5))  # Of the number of parameters.
    return Exponents(growth - 1, (1 - 2 * eta * growth) / (2 * eta - 1), best)


def matched_kl(size: ArrayLike, *, eta: float, ell: float) -> Any:
    """Λ in nats at large N, for a flat density and a learner who knows the target's prior.

    It is N^(1/2η − 1) ℓ^(1/2η − 1) / (4η sin(π/2η)). For a density P that is not flat, multiply
    it by ∫ P^(1/2η) dx.
    """
    sizes, eta = _check_sizes(size), _check_order("eta", eta)
    cutoff = compute_cutoff_wavenumber(sizes, eta, check_positive("ell", ell))
    return cutoff / (4 * eta * sizes * math.sin(math.pi / (2 * eta)))


def effective_parameters(size: ArrayLike, *, eta: float = 1, ell: float) -> Any:
    """How many amplitudes N points determine: the analogue of a VC dimension.

    It is the sum of the shrinkage factors, and approaches ½ √(N/ℓ) − 1 for η = 1.
    """
    eta, ell = _check_order("eta", eta), check_positive("ell", ell)
    k, multiplicities = _build_mode_groups(None)
    signal = _check_sizes(size)[..., None] * compute_mode_variances(k, eta, ell)
    return 2 * (signal / (1 + signal)) @ multiplicities


def predicted_kl(
    size: ArrayLike,
    *,
    target_eta: float,
    target_ell: float,
    eta: float = 1,
    ell: float | None = None,
    modes: int | None = None,
) -> Any:
    """Λ in nats at finite N, as a sum over modes. The arguments are `learning_curve`'s."""
    sizes, eta = _check_sizes(size), _check_order("eta", eta)
    k, multiplicities, target_variances = _build_target_spectrum(target_eta, target_ell, modes)

    def compute_kl(n: float) -> Any:
        learner_ell = (
            _optimize_ell(n, eta, k, multiplicities, target_variances)
            if ell is None
            else check_positive("ell", ell)
        )
        signal = n * compute_mode_variances(k, eta, learner_ell)
        return (
            target_variances / (1 + signal) / (1 + signal) + (signal / (1 + signal)) ** 2 / n
        ) @ multiplicities

    return np.reshape([compute_kl(n) for n in sizes.flat], sizes.shape)[()]


def predicted_ell_star(
    size: ArrayLike,
    *,
    target_eta: float,
    target_ell: float,
    eta: float = 1,
    modes: int | None = None,
) -> Any:
    """The ℓ that maximises the mean log evidence at finite N, as a sum over modes."""
    sizes, eta = _check_sizes(size), _check_order("eta", eta)
    spectrum = _build_target_spectrum(target_eta, target_ell, modes)
    return np.reshape([_optimize_ell(n, eta, *spectrum) for n in sizes.flat], sizes.shape)[()]


def compute_cutoff_wavenumber(size: Any, eta: float, ell: float) -> Any:
    """The wavenumber at which the data and the prior have equal precision."""
    return size ** (0.5 / eta) * ell ** (0.5 / eta - 1)


def _optimize_ell(
    size: float, eta: float, k: Floats, multiplicities: Floats, target_variances: Floats
) -> float:
    def compute_objective(log_cutoff: float) -> Any:
        signal = np.exp(2 * eta * (log_cutoff - np.log(2 * np.pi * k)))
        # The two forms differ by a constant. Each mode takes the one that stays small.
        misfit = (
            np.where(size * target_variances > 1, 1, -signal)
            * (1 + size * target_variances)
            / (1 + signal)
        )
        return (np.log1p(signal) + misfit) @ multiplicities

    result = minimize_scalar(
        compute_objective, bounds=(-5, math.log(size) + 10), options={"xatol": 1e-7}
    )
    log_ell = (math.log(size) - 2 * eta * result.x) / (2 * eta - 1)
    return math.exp(min(max(log_ell, -700), 700))  # Near η = ½ it can leave float64's range.


def _build_target_spectrum(
    eta: float, ell: float, modes: int | None
) -> tuple[Floats, Floats, Floats]:
    eta, ell, modes = check_spectrum(eta, ell, modes, "target_")
    k, multiplicities = _build_mode_groups(modes)
    return k, multiplicities, compute_mode_variances(k, eta, ell) * (k <= (modes or math.inf))


def _build_mode_groups(max_mode: int | None) -> tuple[Floats, Floats]:
    """Mode numbers and their multiplicities: single modes at first, then geometric groups."""
    groups = np.concatenate([np.geomspace(200, 1e9, 1500), np.geomspace(1e9, 1e150, 3000)])
    edges = np.unique(np.concatenate([np.arange(200), groups.round(), [max_mode or 0]])) + 0.5
    k, widths = np.sqrt(edges[1:] * edges[:-1]), np.diff(edges)
    single = widths == 1
    return np.where(single, edges[1:] - 0.5, k), np.where(single, 1, k * np.diff(np.log(edges)))


def _check_order(name: str, eta: Any) -> float:
    if check_positive(name, eta) <= 0.5:
        raise ValueError(f"{name} must be above 1/2 here, but is {eta!r}.")
    return float(eta)


def _check_sizes(size: ArrayLike) -> Floats:
    sizes = np.asarray(size, dtype=float)
    if not (np.isfinite(sizes) & (sizes >= 1)).all():
        raise ValueError(f"size must hold numbers of points, each at least 1, but is {size!r}.")
    return sizes
