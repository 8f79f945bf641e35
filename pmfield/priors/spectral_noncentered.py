"""The spectral prior as a linear map from white noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pmfield.jit import Floats

__all__ = ["SpectralNonCenteredMap"]


@dataclass(frozen=True, eq=False)
class SpectralNonCenteredMap:
    """Implements `NonCenteredMap`. The noise is the constant, then the modes' amplitudes."""

    modes: Floats
    constant_index: int = 0

    @property
    def rank(self) -> int:
        return len(self.modes)

    @property
    def log_constant(self) -> float:
        return -(np.log((self.modes**2).sum(axis=1)).sum() + math.log(self.rank + 1)) / 2

    def color_noise(self, noise: Any, sigma: Any) -> Any:
        return sigma * (noise[..., 1:] @ self.modes)

    def whiten_field(self, phi: Any, sigma: Any) -> Any:
        dual_modes = self.modes / (self.modes**2).sum(axis=1)[:, None]
        return phi @ np.pad(dual_modes, [(1, 0), (0, 0)]).T / sigma

    def rotate_coordinates(self, z: Any, inverse: bool = False) -> Any:
        return z
