"""Any packed likelihood as a PyTensor Op."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_not_implemented
from pytensor.graph import Apply

from pmfield.jit import as_contiguous
from pmfield.likelihoods.packed import evaluate_log_likelihood
from pmfield.pymc.kernel_op import KernelOp, cast_to_float64

__all__ = ["build_log_likelihood"]


def build_log_likelihood(packed: Any, log_density: Any) -> Any:
    """The log-likelihood of a normalized log-density, from `Model.packed_likelihood`."""
    return LogLikelihood().make_node(packed, log_density).outputs[0]


class LogLikelihood(KernelOp):
    """``(packed, log_density) → (value, gradient)``."""

    def make_node(self, *inputs: Any) -> Apply:
        packed, log_density = cast_to_float64(*inputs)
        return Apply(self, [packed, log_density], [pt.dscalar(), log_density.type()])

    def get_kernel(self, node: Apply) -> Callable[..., Any]:
        return _evaluate_likelihood

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [grad_not_implemented(self, 0, inputs[0]), cotangents[0] * outputs[1]]


def _evaluate_likelihood(packed: Any, log_density: Any) -> Any:
    gradient = np.zeros(log_density.size)
    value = evaluate_log_likelihood(as_contiguous(packed), as_contiguous(log_density), gradient)
    return np.asarray(value), gradient
