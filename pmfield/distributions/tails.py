"""Generalized Pareto tails, which replace the field beyond the data."""

import math
from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats

__all__ = ["ParetoTail", "TailPosterior", "Tails"]

_MIN_SHAPE = 1e-9


class TailPosterior(NamedTuple):
    """Where one tail starts, as an index of the grid's edges, and draws of its shape ξ."""

    edge_index: int
    shapes: Floats


type Tails = tuple[TailPosterior | None, TailPosterior | None]
"""The lower and the upper tail, or ``None`` where the grid's own convention holds."""


class ParetoTail(NamedTuple):
    """The mass beyond ``start + sign × y`` is ``mass × (1 + shape × y / scale)^(−1 / shape)``.

    The last three fields may be columns of draws, which broadcast against x.
    """

    sign: int
    start: float
    mass: Floats
    scale: Floats
    shape: Floats

    def is_inside(self, x: Floats) -> np.ndarray:
        return self.sign * (x - self.start) > 0

    def logsf(self, x: Floats) -> Floats:
        """The log of the mass further out than x."""
        return np.log(self.mass) - self._compute_cumulative_hazard(x)

    def logpdf(self, x: Floats) -> Floats:
        log_pdf_at_start = np.log(self.mass) - np.log(self.scale)
        return log_pdf_at_start - (1 + self.shape) * self._compute_cumulative_hazard(x)

    def isf(self, q: Floats) -> Floats:
        """The x beyond which the mass is q."""
        shape = np.maximum(self.shape, _MIN_SHAPE)
        with np.errstate(divide="ignore", over="ignore"):
            excess = self.scale * np.expm1(shape * np.log(self.mass / q)) / shape
        return self.start + self.sign * excess

    def compute_moment(self, order: int, center: float) -> float:
        """The integral of (x − center)^order over the tail."""
        if order * self.shape >= 1:
            return self.sign**order * math.inf
        total, excess_moment = 0.0, 1.0
        for k in range(order + 1):
            total += math.comb(order, k) * (self.start - center) ** (order - k) * excess_moment
            if k < order:
                excess_moment *= (
                    self.sign * (k + 1) * float(self.scale / (1 - (k + 1) * self.shape))
                )
        return float(self.mass) * total

    def compute_entropy(self) -> Floats:
        """−∫ p log p over the tail."""
        return self.mass * (np.log(self.scale) - np.log(self.mass) + 1 + self.shape)

    def _compute_cumulative_hazard(self, x: Floats) -> Floats:
        shape = np.maximum(self.shape, _MIN_SHAPE)
        with np.errstate(over="ignore"):
            excess = np.maximum(self.sign * (x - self.start), 0) / self.scale
            return np.log1p(shape * excess) / shape
