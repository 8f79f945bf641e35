"""Threads: several for large arrays, and one for the linear algebra of small matrices."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Lock

import numpy as np

__all__ = ["limit_blas_threads", "map_row_blocks"]

_BLOCK_COUNT = 4  # Fixed, so that sums do not depend on the machine.
_MIN_PARALLEL_SIZE = 2**17
_blas_lock, _blas_limits = Lock(), list[ExitStack]()


def map_row_blocks[T](function: Callable[..., T], *arrays: np.ndarray) -> list[T]:
    """The results of ``function``, which must release the GIL, on matching blocks of rows."""
    if max(array.size for array in arrays) < _MIN_PARALLEL_SIZE:
        return [function(*arrays)]
    with ThreadPoolExecutor() as pool:
        return list(pool.map(function, *(np.array_split(array, _BLOCK_COUNT) for array in arrays)))


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """NumPy and SciPy each have a BLAS, whose idle threads slow the other's small problems twofold.

    The limit is process-wide, so the last of any overlapping blocks removes it.
    """
    import scipy.linalg  # noqa: F401 (loads SciPy's BLAS)
    from threadpoolctl import threadpool_limits

    with _blas_lock:
        _blas_limits.append(stack := ExitStack())
        if len(_blas_limits) == 1:
            stack.enter_context(threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limits.pop().close()
