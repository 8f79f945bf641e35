"""How numerical kernels are compiled, and the small pieces that they share."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import NDArray

from pmfield.cache_directories import configure_numba_cache, configure_pytensor_cache
from pmfield.notice import register_compile_listener, report_slow_compilation

__all__ = [
    "Floats",
    "add_scaled",
    "allocate_stack_array",
    "as_contiguous",
    "compile_callback",
    "compute_source_checksum",
    "dispatch_method",
    "dot",
    "get_unowned_view",
    "inline_kernel",
    "kernel",
    "sum_array",
    "take_matrix",
]

type Floats = NDArray[np.float64]

# The files whose compiled functions are called from other files.
_SHARED = [
    "jit.py",
    "linking.py",
    "likelihoods/*.py",
    "mcmc/trajectory.py",
    "priors/*coloring.py",
    "priors/random_walk.py",
    "priors/s[ct]a*.py",
    "reparameterization/[jlst]*.py",
    "saddle/krylov.py",
]
_OPTIONS: dict[str, Any] = {
    "cache": configure_numba_cache(),
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def compute_source_checksum(*patterns: str) -> int:
    """A checksum of the kernels that others call, and of more of the package's files."""
    root = Path(__file__).parent
    paths = sorted(path for pattern in (*_SHARED, *patterns) for path in root.glob(pattern))
    return zlib.crc32(b"".join(map(Path.read_bytes, paths)))


_STAMP = compute_source_checksum()
register_compile_listener()
configure_pytensor_cache()


def kernel[F: Callable[..., Any]](function: F, inline: Any = "never") -> F:
    """Compile without reordering sums: the recursions rely on their order for accuracy."""
    # Numba's cache watches only a kernel's own file, and would miss a change to those it calls.
    function.__qualname__ += f"_{_STAMP}"
    return cast(F, numba.njit(function, fastmath={"contract"}, inline=inline, **_OPTIONS))


def inline_kernel[F: Callable[..., Any]](function: F) -> F:
    """A kernel that is copied into its callers, since each call level compiles all below it again.

    Its arguments are then freed after their last use, and do not keep unowned views valid.
    """
    return kernel(function, "always")


def compile_callback(function: Callable[..., Any], signature: Any) -> Any:
    """A C function that calls kernels."""
    function.__qualname__ += f"_{_STAMP}"
    with report_slow_compilation():
        return numba.cfunc(signature, cache=_OPTIONS["cache"], error_model="numpy")(function)


def dispatch_method[F: Callable[..., Any]](function: F) -> F:
    """Let compiled code call the method of the same name on a named tuple, the first argument."""

    @overload(function, strict=False, jit_options={"error_model": "numpy"})
    def select_method(*argument_types: Any) -> Any:
        return getattr(argument_types[0].instance_class, function.__name__)

    return function


@numba.njit(fastmath={"contract", "reassoc"}, **_OPTIONS)
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@numba.njit(fastmath={"contract", "reassoc"}, **_OPTIONS)
def sum_array(a: Floats) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i]
    return total


@kernel
def add_scaled(target: Floats, factor: float, source: Floats) -> None:
    """``target += factor * source`` with no temporary."""
    for i in range(source.size):
        target[i] += factor * source[i]


@intrinsic
def _allocate_doubles(_: Any) -> Any:
    def generate_code(context: Any, builder: Any, *_: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(numba.float64), size=16)

    return numba.types.CPointer(numba.float64)(), generate_code


@numba.njit(inline="always")
def allocate_stack_array() -> Floats:
    """A zeroed 4 × 4 array on the caller's stack, which the compiler can keep in registers."""
    array = numba.carray(_allocate_doubles(), (4, 4))  # type: ignore[call-arg]
    for i in range(4):
        for k in range(4):
            array[i, k] = 0.0
    return array


@intrinsic
def _as_writable(_: Any, array: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return impl_ret_borrowed(context, builder, signature.return_type, arguments[0])

    return array.copy(readonly=False)(array), generate_code


@numba.njit(inline="always")
def as_contiguous(array: Floats) -> Floats:
    """``array``, typed as contiguous and writable, for a kernel that only reads it.

    PyTensor also passes read-only and strided arrays, and each would compile the kernel anew.
    """
    return _as_writable(np.ascontiguousarray(array))  # type: ignore[call-arg]


@intrinsic
def _get_address(_: Any, array: Any, index: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        return builder.gep(data, [arguments[1]])

    return numba.types.CPointer(numba.float64)(array, numba.intp), generate_code


@numba.njit(inline="always")
def get_unowned_view(array: Floats, start: int, shape: Any) -> Floats:
    """A view into a contiguous array, which the caller must keep alive.

    Slices count references atomically, and that would take a third of a gradient's time.
    """
    return numba.carray(_get_address(array, start), shape)  # type: ignore[call-arg]


@register_jitable  # A kernel would be compiled for each literal argument.
def take_matrix(array: Floats, start: int, rows: int, columns: int) -> tuple[Floats, int]:
    """An unowned view of ``rows`` × ``columns`` entries from ``start``, and the offset after it."""
    return get_unowned_view(array, start, (rows, columns)), start + rows * columns
