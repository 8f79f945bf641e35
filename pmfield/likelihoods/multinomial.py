"""The likelihood of points whose cells are known."""

from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats, dot

__all__ = ["TAG", "MultinomialLikelihood", "build_multinomial"]

TAG = 0


class MultinomialLikelihood(NamedTuple):
    """Implements `Likelihood`: Σ counts × log-density."""

    counts: Floats
    total: float
    exposure: Floats
    log_constant: float = 0.0

    def evaluate_field(self, log_density: Floats, intensity: Floats, gradient: Floats) -> float:
        for j in range(self.counts.size):
            gradient[j] = self.counts[j]
        return dot(self.counts, log_density)

    def compute_missing_information(self, intensity: Floats) -> None:
        return None

    def compute_pointwise_terms(self, log_masses: Floats) -> Floats:
        return log_masses

    def compute_saturated_value(self, base_measure: Floats) -> float:
        nonempty = self.counts > 0
        rates = self.total * self.exposure * base_measure
        return float(self.counts[nonempty] @ np.log(self.counts[nonempty] / rates[nonempty]))

    def pack_constants(self) -> Floats:
        return np.array([TAG], dtype=float)


def build_multinomial(counts: Floats, exposure: Floats | None = None) -> MultinomialLikelihood:
    counts = np.array(counts, dtype=float)
    exposure = np.ones(counts.size) if exposure is None else np.array(exposure, dtype=float)
    return MultinomialLikelihood(counts, float(counts.sum()), exposure)
