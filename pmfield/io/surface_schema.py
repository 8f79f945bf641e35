"""The groups and keys of a file that holds a two-dimensional field. See ``docs/saving.md``."""

from dataclasses import replace
from typing import Any

import numpy as np

from pmfield.grids.frame import Frame, Trend
from pmfield.io.groups import Groups, decode_fields, encode_fields
from pmfield.io.netcdf import write_file
from pmfield.io.records import PathLike
from pmfield.io.schema import decode_grid, decode_sample, encode_grid, encode_sample
from pmfield.io.surface_record import SurfaceRecord
from pmfield.mcmc.draws import Diagnostics
from pmfield.mcmc.surface_draws import SurfaceDraws
from pmfield.observations.pairs import Axis, build_pairs
from pmfield.saddle.surface_model import SurfaceDesign, build_surface_model
from pmfield.selection.surfaces import Component

__all__ = ["SURFACE_KINDS", "decode_surface", "write_surface"]

SURFACE_KINDS = ("joint", "conditional", "groups")


def write_surface(path: PathLike, record: SurfaceRecord) -> None:
    for label in record.labels:
        if not isinstance(label, str | int | float):
            raise TypeError(
                f"A file holds only text or numbers as labels, but one is {label!r}. Fit with "
                "groups.astype(str)."
            )
    fields = {
        "axes": [axis._asdict() for axis in record.pairs.axes],
        "model_count": len(record.components),
        "diagnostics": record.draws and record.draws.diagnostics._asdict(),
        "is_sampled": record.is_sampled,
        "labels": record.labels,
        "log_bayes_factor": record.log_bayes_factor,
    }
    groups = {"pmfield_surface": encode_fields(fields)}
    for index, sample in enumerate(record.pairs.samples):
        groups |= encode_sample(sample, f"_{index}")
    for index, component in enumerate(record.components):
        groups |= _encode_component(component, index)
        if draws := record.draws:
            groups[f"pmfield_draws_{index}"] = encode_fields(
                {"coefficients": draws.coefficients[index], "log_scale": draws.log_scales[index]}
            )
    write_file(path, record.kind, groups)


def decode_surface(kind: Any, groups: Groups) -> SurfaceRecord:
    """A missing group or key raises KeyError."""
    fields = decode_fields(groups["pmfield_surface"])
    first, second = (Axis(**each | {"bounds": tuple(each["bounds"])}) for each in fields["axes"])
    indices, draws = range(fields["model_count"]), None
    if fields["diagnostics"]:
        parts = [groups[f"pmfield_draws_{index}"] for index in indices]
        arrays = (
            tuple(part[key].values for part in parts) for key in ("coefficients", "log_scale")
        )
        draws = SurfaceDraws(next(arrays), next(arrays), Diagnostics(**fields["diagnostics"]))
    return SurfaceRecord(
        build_pairs((first, second), [decode_sample(groups, f"_{index}") for index in (0, 1)]),
        tuple(_decode_component(kind, groups, index) for index in indices),
        draws,
        fields["is_sampled"],
        tuple(fields["labels"]),
        fields["log_bayes_factor"],
    )


def _encode_component(component: Component, index: int) -> Groups:
    model, design = component.model, component.model.design
    frame, shape = design.frame, design.structure.cell_shape
    grids = dict(zip(("first", "second"), frame.grids, strict=True))
    fields = {
        "weight": component.weight,
        "log_scale": component.log_scale,
        "coefficients": component.coefficients,
        "counts": model.likelihood.counts.reshape(shape),
        "exposure": model.likelihood.exposure.reshape(shape),
        "looseness": model.looseness,
        "ell": model.ell,
        "log_offset": model.log_offset,
        "column_positions": design.column_positions,
        "is_occupied": design.is_occupied.tolist(),
        "matrix": frame.matrix,
        "center": frame.center,
    }
    if frame.trend is not None:
        fields |= {"trend_location": frame.trend.location, "trend_log_scale": frame.trend.log_scale}
        grids["trend"] = frame.trend.grid
    groups = {f"pmfield_grid_{index}_{name}": encode_grid(grid) for name, grid in grids.items()}
    return groups | {f"pmfield_model_{index}": encode_fields(fields)}


def _decode_component(kind: Any, groups: Groups, index: int) -> Component:
    fields, prefix, trend = (
        decode_fields(groups[f"pmfield_model_{index}"]),
        f"pmfield_grid_{index}",
        None,
    )
    if "trend_location" in fields:
        grid = decode_grid(groups[f"{prefix}_trend"])
        trend = Trend(grid, fields["trend_location"], fields["trend_log_scale"])
    grids = decode_grid(groups[f"{prefix}_first"]), decode_grid(groups[f"{prefix}_second"])
    frame, coefficients = (
        Frame(fields["matrix"], fields["center"], grids, trend),
        fields["coefficients"],
    )
    design = SurfaceDesign(
        kind, frame, coefficients.shape, fields["column_positions"], np.array(fields["is_occupied"])
    )
    model = build_surface_model(design, fields["counts"], fields["exposure"], fields["log_offset"])
    model = replace(model, looseness=fields["looseness"], ell=fields["ell"])
    return Component(model, fields["weight"], fields["log_scale"], coefficients)
