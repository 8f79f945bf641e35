"""The prior on ℓ in PyMC, in the coordinate of ``reparameterization.scale``."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.gradient import grad_not_implemented
from pytensor.graph import Apply

from pmfield.jit import Floats, as_contiguous
from pmfield.pymc.kernel_op import KernelOp, cast_to_float64, fill_disconnected
from pmfield.pymc.precision import use_float64
from pmfield.reparameterization.scale import fit_sigmoid_sum, sum_sigmoids
from pmfield.saddle.path import LaplacePath

__all__ = ["create_scale_variable"]


class SigmoidSum(KernelOp):
    """``(parameters, s) → (value, slope, curvature)``, for a vector s."""

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, cast_to_float64(*inputs), [pt.dvector() for _ in range(3)])

    def get_kernel(self, node: Apply) -> Callable[..., Any]:
        return _sum_sigmoids_by_entry

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        grad_value, grad_slope = fill_disconnected(outputs[:2], cotangents)
        gradient = grad_value * outputs[1] + grad_slope * outputs[2]
        return [grad_not_implemented(self, 0, inputs[0]), gradient]


def _sum_sigmoids_by_entry(parameters: Any, s: Any) -> Any:
    values, slopes, curvatures = np.empty(s.size), np.empty(s.size), np.empty(s.size)
    for i in range(s.size):
        values[i], slopes[i], curvatures[i] = sum_sigmoids(as_contiguous(parameters), s[i])
    return values, slopes, curvatures


class SigmoidSumTransform(Transform):
    """Changes only the sampler's coordinate, never its target."""

    name = "sigmoid_sum"
    ndim_supp = 0

    def __init__(self, parameters: Floats) -> None:
        self.parameters = parameters

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self._compute_derivative(value, 0).astype(value.dtype)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.log(self._compute_derivative(value, 1))

    def forward(self, value: Any, *inputs: Any) -> Any:
        """The inverse, to the accuracy of a fine table. PyMC needs it only for starting points."""
        table = np.linspace(-6, 6, 1201)
        values = _sum_sigmoids_by_entry(self.parameters, table)[0]
        return pt.interp(value, values, table).astype(value.dtype)

    @use_float64()
    def _compute_derivative(self, value: Any, order: int) -> Any:
        value = pt.as_tensor(value)
        derivatives = SigmoidSum().make_node(self.parameters, value.ravel()).outputs
        return pt.reshape(derivatives[order], value.shape, ndim=value.ndim)


def create_scale_variable(path: LaplacePath) -> Any:
    """``ell`` in the current model: random under its prior, or else fixed."""
    if path.model.ell is not None:
        return pm.Deterministic("ell", pt.constant(path.model.ell, dtype="float64"))
    prior, transform = path.model.ell_prior, SigmoidSumTransform(fit_sigmoid_sum(path))
    if prior.family == "loguniform":
        log_ell = pm.Uniform("log_ell", *prior.log_bounds, transform=transform)
        return pm.Deterministic("ell", pt.exp(log_ell))
    if prior.family == "gamma":
        return pm.Gamma("ell", prior.a, 1 / prior.b, transform=transform)
    kind = pm.LogNormal if prior.family == "lognorm" else pm.InverseGamma
    return kind("ell", prior.a, prior.b, transform=transform)
