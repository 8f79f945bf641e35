"""The transforms under which NUTS samples a field. Both are exact; they differ only in speed."""

import math
from abc import abstractmethod
from typing import Any, NamedTuple

import pytensor.tensor as pt
from pymc.logprob.transform_value import TransformedValue
from pymc.logprob.transforms import Transform

from pmfield.pymc.noncentered import NonCenteredPrior
from pmfield.pymc.ops import Unwhiten, Whiten
from pmfield.pymc.precision import use_float64

__all__ = [
    "FieldTransform",
    "NonCenteredTransform",
    "SaddleTransform",
    "TransformResult",
    "get_field_transform",
]


class TransformResult(NamedTuple):
    """The field for coordinates z. Under the prior, log p(z | ℓ) = log_volume − energy."""

    log_density: Any
    energy: Any
    log_volume: Any


class FieldTransform(Transform):
    """A transform that also gives the prior's energy, which differencing the field would round.

    PyMC passes the random variable's inputs after the value. They end with the packed whitening
    transform and ℓ.
    """

    ndim_supp = 1

    def __init__(self, prior: NonCenteredPrior) -> None:
        self.prior = prior

    @abstractmethod
    def _unwhiten_field(self, z: Any, packed: Any, ell: Any) -> TransformResult: ...

    @abstractmethod
    def _whiten_field(self, log_density: Any, packed: Any, ell: Any) -> Any: ...

    @use_float64()
    def compute_result(self, z: Any, *inputs: Any) -> TransformResult:
        return self._unwhiten_field(pt.cast(pt.as_tensor(z), "float64"), *inputs[-2:])

    @use_float64()
    def forward(self, value: Any, *inputs: Any) -> Any:
        value = pt.as_tensor(value)  # PyMC and nutpie require a transform to preserve the dtype.
        return self._whiten_field(pt.cast(value, "float64"), *inputs[-2:]).astype(value.dtype)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self.compute_result(value, *inputs).log_density.astype(value.dtype)

    @use_float64()
    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        log_volume = self.compute_result(value, *inputs).log_volume
        return log_volume - self.prior.compute_log_normalizer(inputs[-1])


def get_field_transform(variable: Any) -> FieldTransform | None:
    """The transform of ``variable``, if it is the value of a free field in a logp graph."""
    if not isinstance(variable.owner_op, TransformedValue):
        return None
    transform = getattr(variable.owner.inputs[1].tag, "transform", None)
    return transform if isinstance(transform, FieldTransform) else None


class NonCenteredTransform(FieldTransform):
    """Non-centered in the prior's eigenbasis: for when the data are few or indirect."""

    name = "white"

    def _unwhiten_field(self, z: Any, packed: Any, ell: Any) -> TransformResult:
        prior = self.prior
        constant_logp = -(z[..., prior.map.constant_index] ** 2 + math.log(2 * math.pi)) / 2
        return TransformResult(
            prior.color_noise(prior.map.rotate_coordinates(z), ell),
            (z**2 * prior.is_penalized).sum(axis=-1) / 2,
            constant_logp - prior.log_noise_normalizer,
        )

    def _whiten_field(self, log_density: Any, packed: Any, ell: Any) -> Any:
        noise = self.prior.whiten_field(log_density, ell)
        return self.prior.map.rotate_coordinates(noise, inverse=True)


class SaddleTransform(FieldTransform):
    """Whitened by the saddle points along ℓ.

    Parameters
    ----------
    packed
        Packed whitening transforms, concatenated. By default the random variable has one as an
        input, which is the only way that PyMC lets a transform depend on ``pm.Data``.
    offsets
        The start and the stop of each field's transform in ``packed``, of shape (..., 2).
    """

    name = "z"

    def __init__(self, prior: NonCenteredPrior, packed: Any = None, offsets: Any = None) -> None:
        super().__init__(prior)
        self.packed = None if packed is None else pt.as_tensor(packed)
        self.offsets = offsets

    def _unwhiten_field(self, z: Any, packed: Any, ell: Any) -> TransformResult:
        packed = packed if self.packed is None else self.packed
        if z.ndim == 1:
            inputs = packed, z, self.prior.to_log_scale(ell)
        else:
            inputs = self._flatten_batch(z, packed, ell)
        log_density, energy, log_volume, _ = Unwhiten().make_node(*inputs).outputs
        if z.ndim > 2:
            batch = tuple(z.shape)[:-1]
            log_density = pt.specify_shape(pt.reshape(log_density, z.shape), z.type.shape)
            energy, log_volume = pt.reshape(energy, batch), pt.reshape(log_volume, batch)
        return TransformResult(log_density, energy, log_volume)

    def _whiten_field(self, log_density: Any, packed: Any, ell: Any) -> Any:
        packed = packed if self.packed is None else self.packed
        rows = Whiten().make_node(*self._flatten_batch(log_density, packed, ell)).out
        return pt.specify_shape(pt.reshape(rows, log_density.shape), log_density.type.shape)

    def _flatten_batch(self, values: Any, packed: Any, ell: Any) -> Any:
        """The inputs of an Op that takes one field in each row."""
        log_scales = pt.broadcast_to(self.prior.to_log_scale(ell), tuple(values.shape)[:-1]).ravel()
        rows = values if values.ndim == 2 else values.reshape((-1, values.shape[-1]))
        return packed, rows, log_scales, self._get_row_offsets(values, packed)

    def _get_row_offsets(self, values: Any, packed: Any) -> Any:
        offsets = pt.stack([0, packed.size]) if self.offsets is None else self.offsets
        offsets = pt.as_tensor(offsets)
        if self.prior.reference is None or self.prior.reference.ndim == 1:
            # Every transform is exact for every field, so a batch resized by set_dim reuses them.
            for axis in range(-offsets.ndim, -1):
                if values.type.shape[axis] is None:
                    indices = pt.arange(values.shape[axis]) % offsets.shape[axis]
                    offsets = pt.take(offsets, indices, axis=offsets.ndim + axis)
        return pt.broadcast_to(offsets, (*tuple(values.shape)[:-1], 2)).reshape((-1, 2))
