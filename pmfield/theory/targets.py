"""Random densities from the prior, on a circle of length 1."""

import math
from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import softmax, zeta

from pmfield.arguments import check_count, check_positive, check_seed
from pmfield.distributions.continuous import ContinuousDensity
from pmfield.distributions.distribution import Distribution
from pmfield.grids.grid import MAX_CELLS, Grid
from pmfield.jit import Floats
from pmfield.plots import style

__all__ = ["MAX_MODES", "Target", "check_spectrum", "compute_mode_variances", "draw_target"]

MAX_MODES = MAX_CELLS // 2 - 1


class Target(Distribution):
    """A draw from the prior: a distribution, with ``pdf``, ``cdf``, ``rvs`` and the rest.

    Attributes
    ----------
    eta, ell
        The prior that it came from.
    phi
        The field on 65,536 equal cells. The density is exp(−φ).
    missing_variance
        The variance of φ in modes too fine for those cells. They would add half of it to the KL
        divergence of any smooth estimate.
    """

    def __init__(self, field: Floats, eta: float, ell: float, missing_variance: float) -> None:
        super().__init__(ContinuousDensity.from_masses(_get_target_grid(), softmax(-field)))
        self.eta, self.ell, self.missing_variance = eta, ell, missing_variance
        self.phi = field - field.min() - math.log(self.masses.max() * field.size)

    def plot(self, ax: Axes | None = None, **line: Any) -> Axes:
        """Draw the density. Keywords go to Matplotlib's ``plot``."""
        ax = style.get_axes(ax)
        x, density = (a.reshape(2048, -1).mean(axis=1) for a in (self.grid.centers, self.masses))
        ax.plot(x, density * self.grid.size, **line)
        return style.finalize_axes(ax, "x", "density")

    def __repr__(self) -> str:
        return f"Target(eta={self.eta:g}, ell={self.ell:g})"


def draw_target(
    eta: float, ell: float, *, modes: int | None = None, random_seed: Any = None
) -> Target:
    """Draw a density on the circle (0, 1) from the smoothness prior.

    Parameters
    ----------
    eta, ell
        The order of smoothness, any number from 0 (white noise) up, and the smoothness scale.
    modes
        The highest Fourier mode, at most 32,767. It must be given if η ≤ ½, where the field has
        no continuum limit.
    random_seed
        One seed gives the same underlying noise at every ``eta``, ``ell`` and ``modes``.

    Examples
    --------
    >>> target = draw_target(1, 0.2, random_seed=0)
    >>> target.rvs(100, random_state=1).shape
    (100,)
    """
    eta, ell, modes = check_spectrum(eta, ell, modes)
    k = np.arange(1, (modes or MAX_MODES) + 1)
    cosine, sine = check_seed(random_seed).standard_normal((k.size, 2)).T
    variances = compute_mode_variances(k, eta, ell)
    if variances.sum() > 1e6:
        raise ValueError(
            f"With eta={eta:g} and ell={ell:g} the log-density varies by thousands of nats, so "
            f"the target is one spike. {'Raise' if eta > 0.5 else 'Lower'} ell."
        )
    to_centres = np.exp(1j * np.pi * k / MAX_CELLS)
    spectrum = np.append(0, np.sqrt(variances / 2) * (cosine - 1j * sine) * to_centres)
    missing = 0.0 if modes else 2 * variances[0] * float(zeta(2 * eta, MAX_MODES + 1))
    return Target(np.fft.irfft(spectrum, MAX_CELLS, norm="forward"), eta, ell, missing)


def compute_mode_variances(k: Floats | np.ndarray, eta: float, ell: float) -> Floats:
    """The prior variance of the amplitudes of √2 cos 2πkx and √2 sin 2πkx."""
    return np.exp((1 - 2 * eta) * math.log(ell) - 2 * eta * np.log(2 * np.pi * k))


def check_spectrum(
    eta: Any, ell: Any, modes: Any, prefix: str = ""
) -> tuple[float, float, int | None]:
    """Check a target's prior, whose arguments are named ``prefix + "eta"`` and so on."""
    eta = 0.0 if np.isscalar(eta) and eta == 0 else check_positive(f"{prefix}eta", eta)
    if modes is None and eta <= 0.5:
        raise ValueError(
            f"With {prefix}eta={eta:g} the field has no continuum limit. State the highest "
            "Fourier mode, as in modes=1000."
        )
    modes = None if modes is None else check_count("modes", modes, 1, MAX_MODES)
    return eta, check_positive(f"{prefix}ell", ell), modes


@cache
def _get_target_grid() -> Grid:
    return Grid((0, 1), MAX_CELLS, periodic=True)
