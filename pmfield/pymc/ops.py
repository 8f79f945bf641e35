"""The whitening transform as PyTensor Ops, for one field or for one field in each row.

For a matrix z, ``packed`` is a concatenation of packed transforms, and row i of an extra last
input, ``offsets``, holds the start and the stop of the one for row i.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad_not_implemented
from pytensor.graph import Apply, Op

from pmfield.jit import as_contiguous
from pmfield.pymc.kernel_op import KernelOp, cast_to_float64, fill_disconnected
from pmfield.reparameterization.inverse import whiten_field
from pmfield.reparameterization.transform import unwhiten_field, unwhiten_field_adjoint

__all__ = ["Unwhiten", "Whiten"]


class Unwhiten(KernelOp):
    """``(packed, z, log_scale[, offsets]) → (log_density, energy, log_volume, tape)``."""

    def make_node(self, *inputs: Any) -> Apply:
        packed, z, log_scale = cast_to_float64(*inputs[:3])
        tape = pt.tensor(dtype="float64", shape=(None,) * z.ndim)
        outputs = [z.type(), log_scale.type(), log_scale.type(), tape]
        return Apply(self, [packed, z, log_scale, *map(pt.as_tensor, inputs[3:])], outputs)

    def get_kernel(self, node: Apply) -> Callable[..., Any]:
        return _unwhiten_vector if node.inputs[1].type.ndim == 1 else _unwhiten_rows

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        extra_inputs = cast_to_float64(outputs[3], *fill_disconnected(outputs[:3], cotangents))
        gradients = [grad_not_implemented(self, k, each) for k, each in enumerate(inputs)]
        gradients[1:3] = UnwhitenAdjoint().make_node(*inputs, *extra_inputs).outputs
        return gradients


class UnwhitenAdjoint(KernelOp):
    """The inputs of `Unwhiten`, its tape and three cotangents → ``(grad_z, grad_log_scale)``."""

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [inputs[1].type(), inputs[2].type()])

    def get_kernel(self, node: Apply) -> Callable[..., Any]:
        return _pull_back_vector if node.inputs[1].type.ndim == 1 else _pull_back_rows


class Whiten(Op):
    """``(packed, log_density, log_scale, offsets) → z``, by rows. Only initial points need it."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        variables = [pt.as_tensor(variable) for variable in inputs]
        return Apply(self, variables, [variables[1].type()])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[Any]) -> None:
        packed, *columns = inputs
        outputs[0][0] = np.array(
            [
                whiten_field(np.array(packed[start:stop]), log_density, log_scale)
                for log_density, log_scale, (start, stop) in zip(*columns, strict=True)
            ]
        )


def _unwhiten_vector(packed: Any, z: Any, log_scale: Any) -> Any:
    log_density, energy, log_volume, tape = unwhiten_field(
        as_contiguous(packed), as_contiguous(z), log_scale.item()
    )
    return log_density, np.asarray(energy), np.asarray(log_volume), tape


def _pull_back_vector(
    packed: Any,
    z: Any,
    log_scale: Any,
    tape: Any,
    grad_log_density: Any,
    grad_energy: Any,
    grad_log_volume: Any,
) -> Any:
    grad_z, grad_log_scale = unwhiten_field_adjoint(
        as_contiguous(packed),
        as_contiguous(z),
        log_scale.item(),
        as_contiguous(tape),
        as_contiguous(grad_log_density),
        grad_energy.item(),
        grad_log_volume.item(),
    )
    return grad_z, np.asarray(grad_log_scale)


def _unwhiten_rows(packed: Any, z: Any, log_scale: Any, offsets: Any) -> Any:
    row_count = len(z)
    log_density, energy, log_volume = np.empty(z.shape), np.empty(row_count), np.empty(row_count)
    tapes, max_size = [], 0
    for i in range(row_count):
        row, energy[i], log_volume[i], tape = unwhiten_field(
            as_contiguous(packed[offsets[i, 0] : offsets[i, 1]]), as_contiguous(z[i]), log_scale[i]
        )
        for j in range(row.size):
            log_density[i, j] = row[j]
        tapes.append(tape)
        max_size = max(max_size, tape.size)
    padded_tapes = np.zeros((row_count, max_size + 1))  # Each row begins with its tape's size.
    for i, tape in enumerate(tapes):
        padded_tapes[i, 0] = tape.size
        for j in range(tape.size):
            padded_tapes[i, j + 1] = tape[j]
    return log_density, energy, log_volume, padded_tapes


def _pull_back_rows(
    packed: Any,
    z: Any,
    log_scale: Any,
    offsets: Any,
    tapes: Any,
    grad_log_density: Any,
    grad_energy: Any,
    grad_log_volume: Any,
) -> Any:
    grad_z, grad_log_scale = np.empty(z.shape), np.empty(len(z))
    for i in range(len(z)):
        row, grad_log_scale[i] = unwhiten_field_adjoint(
            as_contiguous(packed[offsets[i, 0] : offsets[i, 1]]),
            as_contiguous(z[i]),
            log_scale[i],
            as_contiguous(tapes[i, 1 : 1 + int(tapes[i, 0])]),
            as_contiguous(grad_log_density[i]),
            grad_energy[i],
            grad_log_volume[i],
        )
        for j in range(row.size):
            grad_z[i, j] = row[j]
    return grad_z, grad_log_scale
