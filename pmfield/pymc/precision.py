"""Double precision for the package's graphs, whatever the value of PyTensor's ``floatX``."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytensor

__all__ = ["use_float64"]


@contextmanager
def use_float64() -> Iterator[None]:
    """Prevent PyMC and PyTensor from casting data and scalar constants to float32."""
    with pytensor.config.change_flags(floatX="float64"):
        yield
