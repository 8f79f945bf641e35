"""NUTS on a user's model, with each field's whitening learned during warm-up.

The model is compiled once. Each stage of the warm-up measures the likelihood of each field at
the latest draws, whitens the posterior under a surrogate of it, and runs short chains. The last
transform is then held fixed, and every transform has an exact Jacobian, so the target is exact.
"""

import dataclasses
import math
import time
from typing import Any, NamedTuple

import numpy as np
import nutpie
import pyarrow as pa
import pymc as pm
from pymc.backends.arviz import patch_nutpie_idata

from pmfield.jit import Floats
from pmfield.mcmc.probe import measure_likelihood, normalize_masses
from pmfield.pymc.tunable import TunableTransform, build_tunable_model

__all__ = ["CompiledModel", "compile_model", "run_adaptive_nuts"]

_STAGE_OPTIONS = {"maxdepth": 6, "target_accept": 0.8}
# Indirect data leave the posterior far from normal where ℓ is small, and longer steps diverge.
_OPTIONS = {"target_accept": 0.92, "save_warmup": False}
_MAX_LOGP_DEFICIT = 3.0  # In sds of logp within a chain. A chain further below is in a minor mode.
_START_COUNT = 16
_MAX_HESSIAN_POINTS = 8
_HESSIAN_BUDGET = 1000  # Gradients in one stage, if one point for each field takes fewer.
_JITTER_SD = 0.5


class _Stage(NamedTuple):
    chains: int
    tune: int
    draws: int


# The first stage has more chains, so that one of them finds the main mode.
_STAGES = _Stage(8, 35, 10), _Stage(4, 40, 30)


class CompiledModel(NamedTuple):
    model: pm.Model
    sampler: Any
    """nutpie's model, with the transforms bypassed."""
    transforms: list[TunableTransform]


class _Draws(NamedTuple):
    """Unconstrained points by row, and for each field its mean masses and least log(ℓ/L)."""

    points: Floats
    masses: list[Floats]
    min_log_scales: list[float]


def compile_model(model: pm.Model) -> CompiledModel:
    copy, transforms, initial_values = build_tunable_model(model)
    fields = {copy[transform.field_name] for transform in transforms}
    sampler = nutpie.compile_pymc_model(
        copy, initial_points=initial_values, jitter_rvs=set(copy.free_RVs) - fields
    )
    return CompiledModel(model, sampler, transforms)


def run_adaptive_nuts(compiled: CompiledModel, rng: np.random.Generator, **options: Any) -> Any:
    """Return the DataTree. ``options`` go to ``nutpie.sample``."""
    start_time, draws = time.perf_counter(), _draw_initial_points(compiled, rng)
    for stage in _STAGES:
        sampler = _whiten_fields(compiled, draws, rng)
        draws = _run_stage(compiled, sampler, stage, rng, options.get("cores"))
    sampler, seed = _whiten_fields(compiled, draws, rng), int(rng.integers(2**63))
    tree = nutpie.sample(sampler, seed=seed, **_OPTIONS | options)
    _trim_chains(tree)
    hidden = [transform.log_scale_name for transform in compiled.transforms]
    tree["posterior"] = tree.posterior.to_dataset().drop_vars(hidden)
    patch_nutpie_idata(tree, compiled.model, time.perf_counter() - start_time)
    return tree


def _trim_chains(tree: Any) -> None:
    """After an interrupt, keep the largest block of chains of equal length."""
    lengths = np.isfinite(tree.sample_stats["logp"].values).sum(axis=1)
    if not lengths.any():
        raise KeyboardInterrupt("Sampling was stopped before tuning ended, so nothing was drawn.")
    length = max(lengths, key=lambda length: length * np.sum(lengths >= length))
    for group in tree.children.values():
        if "draw" in group.dims:
            group.dataset = group.to_dataset().isel(chain=lengths >= length, draw=slice(length))


def _get_slice(compiled: CompiledModel, transform: TunableTransform) -> slice:
    """The entries of a field in an unconstrained point."""
    names, slices, _ = compiled.sampler.shape_info
    return slices[names.index(transform.value_name)]


def _compute_mean_masses(transform: TunableTransform, log_densities: Floats) -> Floats:
    """One row for each field of the batch, from one row for each draw."""
    grid = transform.prior.grid
    densities = np.exp(log_densities.reshape(len(log_densities), -1, grid.size))
    return normalize_masses(densities.mean(axis=0) * grid.spans)


def _draw_initial_points(compiled: CompiledModel, rng: np.random.Generator) -> _Draws:
    seeds = rng.integers(2**63, size=_START_COUNT).tolist()
    points = np.array([compiled.sampler.initial_point_func(seed) for seed in seeds])
    masses = [
        _compute_mean_masses(transform, points[:, _get_slice(compiled, transform)])
        for transform in compiled.transforms
    ]
    return _Draws(points, masses, [math.inf] * len(masses))


def _run_stage(
    compiled: CompiledModel,
    sampler: Any,
    stage: _Stage,
    rng: np.random.Generator,
    cores: int | None,
) -> _Draws:
    variables, statistics = nutpie.sample(
        sampler,
        **stage._asdict(),
        cores=cores,
        seed=int(rng.integers(2**63)),
        progress_bar=False,
        return_raw_trace=True,
        **_STAGE_OPTIONS,
    ).get_arrow_trace()
    if sum(batch.num_rows for batch in variables) < stage.chains * (stage.tune + stage.draws):
        raise KeyboardInterrupt  # nutpie.sample catches the original one.
    logp = _read_column(statistics, "logp")[:, stage.tune :, 0]
    deficits = logp.mean(axis=1).max() - logp.mean(axis=1)
    is_kept = deficits <= _MAX_LOGP_DEFICIT * np.median(logp.std(axis=1))

    def read_rows(name: str) -> Floats:
        return np.concatenate(_read_column(variables, name)[is_kept, stage.tune :])

    value_names = sampler.shape_info[0][: len(compiled.model.free_RVs)]
    return _Draws(
        np.hstack([read_rows(name) for name in value_names]),
        [_compute_mean_masses(each, read_rows(each.field_name)) for each in compiled.transforms],
        [float(read_rows(each.log_scale_name).min()) for each in compiled.transforms],
    )


def _read_column(batches: list[Any], name: str) -> Any:
    """An array of shape (chains, steps, entries) from nutpie's Arrow batches."""
    column = pa.concat_arrays([pa.array(batch.column(name)) for batch in batches])
    values = column.flatten() if pa.types.is_nested(column.type) else column
    return values.to_numpy(zero_copy_only=False).reshape(len(batches), batches[0].num_rows, -1)


def _whiten_fields(compiled: CompiledModel, draws: _Draws, rng: np.random.Generator) -> Any:
    """nutpie's model with transforms for ``draws``, and chains that start from them."""
    points = rng.permutation(draws.points)
    slices = [_get_slice(compiled, transform) for transform in compiled.transforms]
    for transform, entries, masses in zip(compiled.transforms, slices, draws.masses, strict=True):
        points[:, entries] = np.log(masses / transform.prior.grid.spans).ravel()
    cell_count = sum(masses.size for masses in draws.masses)
    hessian_count = min(max(_HESSIAN_BUDGET // cell_count, 1), _MAX_HESSIAN_POINTS)
    data = {}
    for transform, entries, masses, min_log_scale in zip(
        compiled.transforms, slices, draws.masses, draws.min_log_scales, strict=True
    ):
        grid = transform.prior.grid
        likelihoods = [
            measure_likelihood(compiled.sampler, points, offset, grid, row, hessian_count)
            for offset, row in zip(
                range(entries.start, entries.stop, grid.size), masses, strict=True
            )
        ]
        data[transform.data_name] = transform.pack_data(likelihoods, min_log_scale)

    def draw_start(seed: int) -> Floats:
        chain_rng = np.random.default_rng(seed)
        point = chain_rng.choice(points).copy()
        for entries in slices:
            point[entries] = chain_rng.normal(0, _JITTER_SD, entries.stop - entries.start)
        return point

    return dataclasses.replace(compiled.sampler.with_data(**data), initial_point_func=draw_start)
