"""Large kernels that compiled code calls through a pointer, which is filled on first use.

Numba otherwise copies a callee into each caller and optimizes it again there, even in a branch
that never runs. A PyMC model has about six levels of callers, and each would take seconds.
"""

import ctypes
from collections.abc import Callable
from functools import update_wrapper
from typing import Any, cast, get_args, get_type_hints

import llvmlite.binding
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import infer_global, make_concrete_template
from numba.extending import lower_builtin

from pmfield.jit import Floats, kernel

__all__ = ["linked_kernel"]


def linked_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile as ``kernel`` does, for annotations that are floats, vectors or tuples of them."""
    *argument_types, return_type = map(_convert_annotation, get_type_hints(function).values())
    dispatcher, signature = kernel(function), return_type(*argument_types)
    symbol = f"{function.__module__}.{function.__qualname__}"  # It holds the source's checksum.
    pointer = ctypes.c_void_p()

    @ctypes.CFUNCTYPE(None)
    def load_kernel() -> None:
        dispatcher.compile(signature.args)  # type: ignore[attr-defined]
        compiled = dispatcher.overloads[signature.args]  # type: ignore[attr-defined]
        assert compiled.signature.return_type == return_type
        pointer.value = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)

    def call_kernel(*arguments: Any) -> Any:
        return dispatcher(*arguments)

    # Cached callers refer to these by name, since their addresses differ between processes.
    llvmlite.binding.add_symbol(symbol, ctypes.addressof(pointer))
    llvmlite.binding.add_symbol(f"{symbol}.load", ctypes.cast(load_kernel, ctypes.c_void_p).value)
    vars(call_kernel).update(symbol=symbol, load_kernel=load_kernel)  # Keeps the callback alive.
    template = make_concrete_template(symbol, call_kernel, [signature])
    infer_global(call_kernel, types.Function(template))

    @lower_builtin(call_kernel, *signature.args)
    def generate_call(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        convention = context.call_conv
        callee = _load_pointer(convention, builder, symbol, signature)
        status, result = convention.call_function(
            builder, callee, return_type, signature.args, arguments
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return cast(F, update_wrapper(call_kernel, function, ("__name__", "__doc__", "__module__")))


def _convert_annotation(annotation: Any) -> Any:
    if annotation is Floats:
        return types.float64[::1]
    if annotation is float:
        return types.float64
    return types.BaseTuple.from_types(list(map(_convert_annotation, get_args(annotation))))


def _load_pointer(convention: Any, builder: Any, symbol: str, signature: Any) -> Any:
    """Emit code that reads the kernel's address, after calling its loader if that is null."""
    module, message = builder.module, f"The compilation of {symbol} failed or was interrupted."
    function_type = convention.get_function_type(signature.return_type, signature.args)
    if symbol not in module.globals:
        ir.GlobalVariable(module, function_type.as_pointer(), symbol)
    pointer = module.globals[symbol]
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(pointer))):
        loader_type = ir.FunctionType(ir.VoidType(), [])
        builder.call(cgutils.get_or_insert_function(module, loader_type, f"{symbol}.load"), [])
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(pointer))):
            convention.return_user_exc(builder, RuntimeError, (message,))
    return builder.load(pointer)
