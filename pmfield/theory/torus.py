"""The learning curve in two dimensions, for targets and a learner with η = 3 on a torus."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from pmfield.arguments import check_count, check_positive, check_seed
from pmfield.grids.frame import Frame
from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.saddle.newton import solve_saddle
from pmfield.saddle.surface_model import SurfaceDesign, build_surface_model
from pmfield.theory.learning import check_sizes

__all__ = ["compute_joint_learning_curve"]

_ETA = 3
_CELL_COUNT, _BASIS_SIZE = 96, 32
_MIN_ELL = 0.05  # Below it the targets are too peaked for the cells.
_MAX_CYCLES = _BASIS_SIZE / 3
_MAX_REPEATS = 10**5


def compute_joint_learning_curve(
    *, ell: float = 0.15, sizes: Iterable[float], repeats: int, random_seed: Any = None
) -> xr.Dataset:
    """Learn random targets on the unit torus, with the prior that they were drawn from.

    The prior energy is ℓ⁴/2 ∫ ‖∇∇²φ‖². The targets are Fourier series, and the learner is the
    saddle point of the spline field that `pmfield.fit_joint` uses.

    Returns
    -------
    xarray.Dataset
        ``kl``, KL(target ‖ estimate) in nats, over ``size`` and ``repeat``; and ``predicted_kl``,
        ½ Σ_k 1 / (N + ℓ⁴ k⁶), over ``size``. That holds for a flat density, and falls as N to the
        power ``attrs["limit_exponent"]`` = 1/η − 1.

    Examples
    --------
    >>> curve = compute_joint_learning_curve(sizes=[1e3, 1e5], repeats=2, random_seed=0)
    >>> bool((curve.kl.sel(size=100_000) < curve.kl.sel(size=1000)).all())
    True
    """
    ell, counts = check_positive("ell", ell), check_sizes(sizes)
    repeats, rng = check_count("repeats", repeats, 1, _MAX_REPEATS), check_seed(random_seed)
    if ell < _MIN_ELL:
        raise ValueError(f"ell must be at least {_MIN_ELL}, but is {ell}.")
    if max(counts) > (limit := ell**4 * (2 * np.pi * _MAX_CYCLES) ** (2 * _ETA)):
        raise ValueError(
            f"At ell={ell}, {_BASIS_SIZE} splines resolve sizes up to {limit:.2g}, but sizes reach "
            f"{max(counts):.2g}. Use smaller sizes or a larger ell."
        )
    wavenumbers = 2 * np.pi * np.fft.fftfreq(_CELL_COUNT, 1 / _CELL_COUNT)
    precisions = ell**4 * np.add.outer(wavenumbers**2, wavenumbers**2) ** _ETA
    precisions[0, 0] = np.inf
    grid = Grid((0, 1), _CELL_COUNT, periodic=True)
    frame, sizes_2d = Frame(np.eye(2), np.zeros(2), (grid, grid)), (_BASIS_SIZE, _BASIS_SIZE)
    design = SurfaceDesign("joint", frame, sizes_2d, grid.positions, np.ones(grid.size, dtype=bool))

    def compute_kl(masses: Floats, size: int) -> float:
        histogram = rng.multinomial(size, masses).astype(float)
        model = build_surface_model(design, histogram.reshape(precisions.shape))
        saddle = solve_saddle(model.prior, model.likelihood, np.log(ell), tolerance=1e-4)
        return float(masses @ np.log(masses / model.compute_masses(saddle.expected_counts)))

    kl = np.empty((len(counts), repeats))
    for repeat in range(repeats):
        noise = np.fft.fft2(rng.standard_normal(precisions.shape))
        masses = np.exp(-_CELL_COUNT * np.fft.ifft2(noise / np.sqrt(precisions)).real).ravel()
        kl[:, repeat] = [compute_kl(masses / masses.sum(), size) for size in counts]
    predicted = [(0.5 / (size + precisions)).sum() for size in counts]
    return xr.Dataset(
        {"kl": (("size", "repeat"), kl, {"units": "nats"}), "predicted_kl": ("size", predicted)},
        {"size": counts, "repeat": np.arange(repeats)},
        {"eta": _ETA, "ell": ell, "limit_exponent": 1 / _ETA - 1},
    )
