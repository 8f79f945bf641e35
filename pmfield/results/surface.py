"""What joint densities, conditional densities and groups have in common."""

from __future__ import annotations  # Lets inspect.signature skip types that are not imported.

import warnings
import zlib
from abc import ABC
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pmfield.io.records import PathLike
from pmfield.io.surface_record import SurfaceRecord
from pmfield.jit import Floats
from pmfield.mcmc.draws import Diagnostics, SamplingWarning
from pmfield.mcmc.surface_draws import SurfaceDraws, sample_surface_hmc
from pmfield.progress import iterate_with_progress
from pmfield.results.display import Tabulated
from pmfield.saddle.surface_model import SurfaceDesign

__all__ = ["Member", "SurfaceResult"]

_MEAN_DRAW_COUNT = 200
_BLOCK_DRAW_COUNT = 800


class Member(NamedTuple):
    """Fields of one model in an average: coefficients by draw, and the weight of each draw."""

    design: SurfaceDesign
    coefficients: Floats
    weight: float


class SurfaceResult(Tabulated, ABC):
    """A two-dimensional field, from the saddle points of one or more models or from NUTS.

    A fit's estimate is the average of its saddles. Its bands and errors come from exact MCMC
    draws, which are made on first use. After `pmfield.sample`, the estimate is the mean of 200
    evenly spaced NUTS draws, and the bands come from all of them.
    """

    def __init__(self, record: SurfaceRecord) -> None:
        self.record = record

    @cached_property
    def draws(self) -> SurfaceDraws:
        """The spline coefficients and log ℓ of each model, by chain and draw."""
        if self.record.draws is not None:
            return self.record.draws
        counts = self.record.components[0].model.likelihood.counts
        rng = np.random.default_rng(zlib.crc32(counts.round(6).astype("<f4").tobytes()))
        draws = sample_surface_hmc(self.record.components, rng)
        if not draws.diagnostics.ok:
            message = f"The draws behind this fit's bands mixed poorly ({draws.diagnostics})."
            warnings.warn(f"{message} Use pmfield.sample.", SamplingWarning, stacklevel=2)
        return draws

    @property
    def diagnostics(self) -> Diagnostics:
        """R-hat, effective sample size and divergences of the draws."""
        return self.draws.diagnostics

    def save(self, path: PathLike, *, draws: bool = True) -> None:
        """Write one netCDF file, which `pmfield.load` reads.

        With ``draws=False`` the file is small, and a loaded fit makes its draws when it needs
        them. A result of NUTS always keeps its draws.
        """
        from pmfield.io.surface_schema import write_surface

        is_kept = draws or self.record.is_sampled
        write_surface(path, replace(self.record, draws=self.draws if is_kept else None))

    def __getstate__(self) -> dict[str, Any]:
        """Omit the caches."""
        return {"record": replace(self.record, draws=vars(self).get("draws", self.record.draws))}

    def _normalize_coefficients(self, design: SurfaceDesign, coefficients: Floats) -> Floats:
        return coefficients

    def _build_members(self, arrays: list[Floats]) -> list[Member]:
        designs = [(each.model.design, each.weight) for each in self.record.components]
        return [
            Member(design, self._normalize_coefficients(design, array), weight / len(array))
            for (design, weight), array in zip(designs, arrays, strict=True)
        ]

    @cached_property
    def _saddles(self) -> list[Member]:
        return self._build_members([each.coefficients[None] for each in self.record.components])

    @cached_property
    def _posterior(self) -> list[Member]:
        return self._build_members([a.reshape(-1, *a.shape[2:]) for a in self.draws.coefficients])

    @cached_property
    def _estimate(self) -> list[Member]:
        if not self.record.is_sampled:
            return self._saddles
        stride = max(self.diagnostics.draws // _MEAN_DRAW_COUNT, 1)
        return self._build_members([each.coefficients[::stride] for each in self._posterior])

    def _map_draws(self, function: Callable[[Member], Floats]) -> Floats:
        """``function`` of every draw, by chain and draw."""
        blocks = [
            member._replace(coefficients=member.coefficients[start : start + _BLOCK_DRAW_COUNT])
            for member in self._posterior
            for start in range(0, len(member.coefficients), _BLOCK_DRAW_COUNT)
        ]
        values = np.concatenate([*map(function, iterate_with_progress(blocks, "Evaluating draws"))])
        parts = np.split(values, np.cumsum([len(m.coefficients) for m in self._posterior])[:-1])
        shape = len(self.draws.log_scales[0]), -1, *values.shape[1:]
        return np.concatenate([part.reshape(shape) for part in parts], axis=1)

    def _average_estimate(self, function: Callable[[Member], Floats]) -> Floats:
        return np.sum([each.weight * function(each).sum(axis=0) for each in self._estimate], axis=0)

    def _format_rows(self) -> list[tuple[str, str]]:
        pairs = self.record.pairs
        first, second = pairs.samples
        size = f"{first.values.size:,}"
        if abs(pairs.total - first.values.size) > 0.5:
            size += f", or {pairs.total:,.1f} effective"
        rows = [("Data", f"{first.name}; {second.name}"), ("N", size)]
        if first.missing:
            rows.append(("Missing", f"{first.missing:,} rows, left out"))
        for sample, step in zip(pairs.samples, pairs.steps, strict=True):
            rows += [("Rounding", f"{sample.name} to {step:.4g}")] if step else []
        rows += self._format_model_rows()
        if self.record.is_sampled:
            verdict = " ".join(self.diagnostics.problems) or "The draws pass every check."
            rows += [("NUTS", str(self.diagnostics)), ("Verdict", verdict)]
        return rows

    def _format_model_rows(self) -> list[tuple[str, str]]:
        return [
            (
                "" if rank else "Models",
                "{:.0%}: {}; {} × {} splines".format(
                    each.weight, each.model.design.frame, *each.model.design.sizes
                ),
            )
            for rank, each in enumerate(self.record.components)
        ]
