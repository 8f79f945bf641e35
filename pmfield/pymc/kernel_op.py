"""The base class of the Ops that wrap a numba kernel."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from pmfield.jit import compute_source_checksum

__all__ = ["KernelOp", "cast_to_float64", "fill_disconnected"]

# PyTensor's disk cache ignores a kernel's body, so the source has to be part of the key.
_CACHE_VERSION = compute_source_checksum("pymc/*op*.py", "pymc/scale.py")


class KernelOp(Op):
    """An Op whose one function runs both in Python and under numba."""

    __props__: tuple[str, ...] = ()

    @abstractmethod
    def get_kernel(self, node: Apply) -> Callable[..., Any]:
        """A function from the input arrays to a tuple of arrays. Scalars are 0-d arrays."""

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[Any]) -> None:
        for output, result in zip(outputs, self.get_kernel(node)(*inputs), strict=True):
            output[0] = result


@register_funcify_default_op_cache_key(KernelOp)
def _compile_kernel(op: KernelOp, node: Apply, **_: Any) -> tuple[Callable[..., Any], int]:
    return numba_njit(op.get_kernel(node)), _CACHE_VERSION


def cast_to_float64(*inputs: Any) -> list[Any]:
    return [pt.cast(pt.as_tensor(variable), "float64") for variable in inputs]


def fill_disconnected(outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
    """The cotangents of ``outputs``, with zeros for those that the cost does not depend on."""
    return [
        output.zeros_like() if isinstance(cotangent.type, DisconnectedType) else cotangent
        for output, cotangent in zip(outputs, cotangents, strict=False)
    ]
