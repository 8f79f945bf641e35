"""Typed methods that forward to a result's ``distribution``."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, Protocol, cast, overload

from numpy.typing import ArrayLike

from pmfield.distributions.distribution import Distribution
from pmfield.jit import Floats

__all__ = ["PointMethod", "QuantileMethod", "forward_method"]


class PointMethod(Protocol):
    """A bound method of x that maps a number to a number and an array to an array."""

    @overload
    def __call__(self, x: float) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, x: ArrayLike) -> Floats: ...


class QuantileMethod(Protocol):
    """The same for a method of the probability q."""

    @overload
    def __call__(self, q: float) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, q: ArrayLike) -> Floats: ...


def forward_method[**P, R](
    method: Callable[Concatenate[Distribution, P], R],
) -> Callable[Concatenate[Any, P], R]:
    """A method with the signature and docstring of ``method``, called on ``self.distribution``."""

    @wraps(method)
    def call_method(self: Any, *args: P.args, **kwargs: P.kwargs) -> R:
        return method(self.distribution, *args, **kwargs)

    return cast(Callable[Concatenate[Any, P], R], call_method)
