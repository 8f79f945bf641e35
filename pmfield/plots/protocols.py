"""The attributes of a result that the figures read."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from pmfield.distributions.ensemble import Kind
from pmfield.jit import Floats
from pmfield.mcmc.source import DrawSource
from pmfield.saddle.path import LaplacePath

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["DensitySource", "FitSource", "ReportSource"]


class DensitySource(DrawSource, Protocol):
    def pdf(self, x: Any) -> Any: ...
    def cdf(self, x: Any) -> Any: ...
    def ppf(self, q: Any) -> Any: ...
    def band(
        self, x: ArrayLike, prob: float = ..., *, kind: Kind = ...
    ) -> tuple[Floats, Floats]: ...
    def draws_of(self, function: Any, count: int) -> Floats: ...


class FitSource(DensitySource, Protocol):
    @property
    def path(self) -> LaplacePath: ...
    @property
    def laplace(self) -> DensitySource: ...
    def plot(self, ax: Axes) -> Axes: ...


class ReportSource(Protocol):
    @property
    def fit(self) -> FitSource: ...
    @property
    def posterior(self) -> DensitySource: ...
    @property
    def occam(self) -> DataFrame: ...
