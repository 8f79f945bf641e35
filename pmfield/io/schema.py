"""The current file format: every group and key that loading reads. See ``docs/saving.md``.

A file holds the model, the data and the draws. Derived values, such as saddle points and
whitening transforms, are recomputed on loading, so files do not depend on the engines.

Each ``_KEYS`` table maps a file key to an attribute. Renaming an attribute changes only the
right-hand side. Changing a file key requires a migration.
"""

from typing import Any

import numpy as np
import xarray as xr

from pmfield.data.noise import Noise
from pmfield.data.sample import Recording, Sample
from pmfield.distributions.tails import TailPosterior, Tails
from pmfield.grids.grid import Grid
from pmfield.grids.warp import Warp
from pmfield.io.groups import Groups, decode_fields, decode_table, encode_fields, encode_table
from pmfield.io.records import FileRecord, FitRecord, ReportRecord
from pmfield.likelihoods.indirect import IndirectLikelihood
from pmfield.likelihoods.multinomial import MultinomialLikelihood
from pmfield.mcmc.draws import Diagnostics, Draws
from pmfield.priors.scale import ScalePrior
from pmfield.saddle.model import Model
from pmfield.selection.candidates import Candidate

__all__ = ["decode_grid", "decode_record", "decode_sample"]
__all__ += ["encode_grid", "encode_record", "encode_sample"]

_SAMPLE_KEYS = {
    "values": "values",
    "lowest": "lowest",
    "highest": "highest",
    "upper": "upper",
    "weights": "weights",
    "counts": "counts",
    "truncation_lower": "truncation_lower",
    "truncation_upper": "truncation_upper",
    "name": "name",
    "missing": "missing",
    "binned": "binned",
    "chain_count": "chain_count",
    "seed": "seed",
}
_RECORDING_KEYS = {
    "total": "total",
    "atoms": "atoms",
    "atom_counts": "atom_counts",
    "resolution": "resolution",
    "lattice_origin": "lattice_origin",
    "heap_steps": "heap_steps",
    "heap_probabilities": "heap_probabilities",
    "bin_count": "bin_count",
    "dispersion": "dispersion",
    "serial_size": "serial_size",
    "slow_knots": "slow_knots",
    "slow_modes": "slow_modes",
}
_NOISE_KEYS = {"noise_scale": "scale", "noise_quantiles": "quantiles"}
_LIKELIHOOD_KEYS = {
    "counts": "counts",
    "total": "total",
    "exposure": "exposure",
    "log_constant": "log_constant",
}
_ROW_KEYS = {
    "row_counts": "row_counts",
    "row_offsets": "row_offsets",
    "row_nodes": "nodes",
    "row_weights": "weights",
}
_WARP_KEYS = {key: key for key in ("kind", "origin", "scale", "end", "clusters")}
_SCALE_PRIOR_KEYS = {"family": "family", "a": "a", "b": "b"}
_MODEL_KEYS = {
    "eta": "eta",
    "ell": "ell",
    "looseness": "looseness",
    "polynomial_sd": "polynomial_sd",
    "reference": "reference",
}
_CANDIDATE_KEYS = {
    "eta": "eta",
    "coordinate": "coordinate",
    "polynomial_sd": "polynomial_sd",
    "score": "score",
    "weight": "weight",
    "features": "features",
}
_DIAGNOSTICS_KEYS = {"r_hat": "r_hat", "ess": "ess", "divergences": "divergences", "draws": "draws"}
_TABLE_KEYS = {"report_summary": "summary", "report_occam": "occam", "report_checks": "checks"}


def encode_record(record: FileRecord, arviz_groups: Groups) -> Groups:
    """All groups of a file. ``arviz_groups`` supplies ``log_density`` and ``sample_stats``."""
    groups = arviz_groups | {
        **encode_sample(record.sample),
        "pmfield_tails": _encode_tails(record.tails),
    }
    for index, model in enumerate([record.model, *(record.fit.alternatives if record.fit else ())]):
        groups |= _encode_model(model, index)
    if record.pooled is not None:
        groups["pmfield_pooled"] = encode_fields({"log_density": record.pooled})
    if record.draws is not None:
        # The posterior group's ell determines log_scale only to within rounding.
        log_scale = ("chain", "draw"), record.draws.log_scale
        groups["pmfield_draws"] = xr.Dataset({"log_scale": log_scale})
    if record.fit is not None:
        groups["pmfield_fit"] = _encode_fit(record.fit)
    if record.report is not None:
        groups |= _encode_report(record.report)
    return groups


def decode_record(kind: Any, groups: Groups) -> FileRecord:
    """The inverse of `encode_record`. A missing group or key raises KeyError."""
    has_fit, has_posterior = {
        "fit": (True, False),
        "posterior": (False, True),
        "report": (True, True),
    }[kind]
    fit = _decode_fit(groups) if has_fit else None
    has_draws = has_posterior or (fit is not None and fit.diagnostics is not None)
    statistics = groups["sample_stats"].items() if has_posterior else ()
    pooled = groups.get("pmfield_pooled")
    return FileRecord(
        kind,
        _decode_model(groups, 0),
        decode_sample(groups),
        _decode_tails(groups["pmfield_tails"]),
        pooled=None if pooled is None else pooled["log_density"].values,
        draws=_decode_draws(groups) if has_draws else None,
        statistics={str(key): array.values for key, array in statistics},
        fit=fit,
        report=_decode_report(groups) if kind == "report" else None,
    )


def _to_fields(source: object, keys: dict[str, str]) -> dict[str, Any]:
    return {key: getattr(source, attribute) for key, attribute in keys.items()}


def _to_arguments(fields: dict[str, Any], keys: dict[str, str]) -> dict[str, Any]:
    return {attribute: fields[key] for key, attribute in keys.items()}


def encode_grid(grid: Grid) -> xr.Dataset:
    warp = _to_fields(grid.warp, _WARP_KEYS)
    return encode_fields(
        {"edges": grid.edges, "periodic": grid.periodic, "warp": warp, "tails": grid.tails}
    )


def decode_grid(group: xr.Dataset) -> Grid:
    fields = decode_fields(group)
    warp = Warp(**_to_arguments(fields["warp"], _WARP_KEYS))
    return Grid.from_edges(fields["edges"], fields["periodic"], warp, tuple(fields["tails"]))


def encode_sample(sample: Sample, suffix: str = "") -> Groups:
    noise = _to_fields(sample.noise, _NOISE_KEYS) if sample.noise else {}
    return {
        f"pmfield_sample{suffix}": encode_fields(_to_fields(sample, _SAMPLE_KEYS) | noise),
        f"pmfield_recording{suffix}": encode_fields(_to_fields(sample.recording, _RECORDING_KEYS)),
    }


def decode_sample(groups: Groups, suffix: str = "") -> Sample:
    fields = decode_fields(groups[f"pmfield_sample{suffix}"])
    return Sample(
        noise=Noise(**_to_arguments(fields, _NOISE_KEYS)) if "noise_scale" in fields else None,
        recording=Recording(
            **_to_arguments(decode_fields(groups[f"pmfield_recording{suffix}"]), _RECORDING_KEYS)
        ),
        **_to_arguments(fields, _SAMPLE_KEYS),
    )


def _encode_tails(tails: Tails) -> xr.Dataset:
    lower, upper = (
        tail and {"index": tail.edge_index, "shapes": tail.shapes.tolist()} for tail in tails
    )
    return encode_fields({"lower": lower, "upper": upper})


def _decode_tails(group: xr.Dataset) -> Tails:
    lower, upper = (
        tail and TailPosterior(tail["index"], np.array(tail["shapes"]))
        for tail in map(decode_fields(group).__getitem__, ("lower", "upper"))
    )
    return lower, upper


def _encode_model(model: Model, index: int) -> Groups:
    """The leading model has the index 0, and no suffix on the names of its groups."""
    fields = _to_fields(model, _MODEL_KEYS) | _to_fields(model.likelihood, _LIKELIHOOD_KEYS)
    if isinstance(model.likelihood, IndirectLikelihood):
        fields |= _to_fields(model.likelihood, _ROW_KEYS)
    fields["ell_prior"] = _to_fields(model.ell_prior, _SCALE_PRIOR_KEYS)
    suffix = f"_{index}" if index else ""
    return {
        f"pmfield_grid{suffix}": encode_grid(model.grid),
        f"pmfield_model{suffix}": encode_fields(fields),
    }


def _decode_model(groups: Groups, index: int) -> Model:
    suffix = f"_{index}" if index else ""
    fields = decode_fields(groups[f"pmfield_model{suffix}"])
    is_indirect = "row_counts" in fields
    arguments = _to_arguments(
        fields, _LIKELIHOOD_KEYS | _ROW_KEYS if is_indirect else _LIKELIHOOD_KEYS
    )
    return Model(
        grid=decode_grid(groups[f"pmfield_grid{suffix}"]),
        likelihood=(IndirectLikelihood if is_indirect else MultinomialLikelihood)(**arguments),
        ell_prior=ScalePrior(**_to_arguments(fields["ell_prior"], _SCALE_PRIOR_KEYS)),
        **_to_arguments(fields, _MODEL_KEYS),
    )


def _decode_draws(groups: Groups) -> Draws:
    return Draws(
        log_scale=groups["pmfield_draws"]["log_scale"].values,
        log_density=groups["posterior"]["log_density"].values,
    )


def _encode_fit(fit: FitRecord) -> xr.Dataset:
    candidates = [_to_fields(candidate, _CANDIDATE_KEYS) for candidate in fit.candidates]
    diagnostics = _to_fields(fit.diagnostics, _DIAGNOSTICS_KEYS) if fit.diagnostics else None
    return encode_fields(
        {
            "masses": fit.masses,
            "weights": fit.weights,
            "candidates": candidates,
            "diagnostics": diagnostics,
        }
    )


def _decode_fit(groups: Groups) -> FitRecord:
    fields = decode_fields(groups["pmfield_fit"])
    candidates, diagnostics = fields["candidates"], fields["diagnostics"]
    return FitRecord(
        fields["masses"],
        tuple(
            Candidate(
                **_to_arguments(each | {"features": tuple(each["features"])}, _CANDIDATE_KEYS)
            )
            for each in candidates
        ),
        fields["weights"],
        tuple(_decode_model(groups, index) for index in range(1, fields["weights"].size)),
        Diagnostics(**_to_arguments(diagnostics, _DIAGNOSTICS_KEYS)) if diagnostics else None,
    )


def _encode_report(report: ReportRecord) -> Groups:
    tables = {key: encode_table(table) for key, table in _to_fields(report, _TABLE_KEYS).items()}
    return tables | {"pmfield_report": encode_fields({"notes": report.notes})}


def _decode_report(groups: Groups) -> ReportRecord:
    tables = {attribute: decode_table(groups[key]) for key, attribute in _TABLE_KEYS.items()}
    return ReportRecord(**tables, notes=tuple(decode_fields(groups["pmfield_report"])["notes"]))
