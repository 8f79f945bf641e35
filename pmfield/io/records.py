"""What the export and file modules exchange with the result classes."""

from __future__ import annotations  # Lets inspect.signature skip types that are not imported.

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from pmfield.data.sample import Sample
from pmfield.distributions.tails import Tails
from pmfield.jit import Floats
from pmfield.mcmc.draws import Diagnostics, Draws
from pmfield.mcmc.source import DrawSource
from pmfield.saddle.model import Model
from pmfield.selection.candidates import Candidate

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["ExportSource", "FileRecord", "FitRecord", "PathLike", "ReportRecord"]

type PathLike = str | os.PathLike[str]


class ExportSource(DrawSource, Protocol):
    """The attributes of a result that the ArviZ export and LOO read."""

    @property
    def pooled_log_density(self) -> Floats: ...
    def draw_mixture_weights(self, count: int) -> Floats: ...
    @property
    def statistics(self) -> dict[str, Any]: ...


@dataclass(frozen=True, eq=False)
class FitRecord:
    """A fit's estimate. ``diagnostics`` is set only if the file's draws are the fit's own."""

    masses: Floats
    candidates: tuple[Candidate, ...] = ()
    weights: Floats = field(default_factory=lambda: np.ones(1))
    alternatives: tuple[Model, ...] = ()
    """The models of the average, after the leading one."""
    diagnostics: Diagnostics | None = None


@dataclass(frozen=True, eq=False)
class ReportRecord:
    """A report's tables and notes."""

    summary: DataFrame
    occam: DataFrame
    checks: DataFrame
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class FileRecord:
    """The contents of one file. In a report, ``draws`` and ``statistics`` are its posterior's."""

    kind: Literal["fit", "posterior", "report"]
    model: Model
    sample: Sample
    tails: Tails
    draws: Draws | None = None
    pooled: Floats | None = None
    statistics: dict[str, Any] = field(default_factory=dict)
    fit: FitRecord | None = None
    report: ReportRecord | None = None
