"""Run nutpie on the model behind a fit."""

from typing import Any, NamedTuple

import numpy as np
import nutpie
import pyarrow as pa

from pmfield.jit import Floats
from pmfield.mcmc.draws import Draws
from pmfield.mcmc.nutpie_model import build_compiled_model
from pmfield.progress import build_nutpie_callback
from pmfield.reparameterization.batch import compute_log_densities
from pmfield.reparameterization.builder import build_transform
from pmfield.reparameterization.layout import unpack_transform
from pmfield.reparameterization.scale import compute_log_scales, pack_scale_parameters
from pmfield.saddle.model import Model
from pmfield.saddle.path import LaplacePath
from pmfield.saddle.terms import has_diagonal_information

__all__ = ["MAX_VALUES", "Trace", "WhitenedDraws", "run_nuts"]

MAX_VALUES = 350_000_000
"""The limit on chains × (draws + tune) × cells."""

# nutpie's "exact normal" integrator rotates a unit normal without error, so steps can be long
# on any number of cells. The caps make 3 or 7 of them, a whole tree, just pass the U-turn at π.
_UNBOUNDED_OPTIONS = {"exact_normal_trajectory": True, "max_step_size": 1.2, "target_accept": 0.8}
_SOFT_BOUND_OPTIONS = _UNBOUNDED_OPTIONS | {"max_step_size": 0.52, "target_accept": 0.87}
# The mass of a hidden range confines z to a curved shell.
_INDIRECT_OPTIONS = _SOFT_BOUND_OPTIONS | {"target_accept": 0.96}
_STATISTICS = (
    *("diverging", "depth", "maxdepth_reached", "n_steps", "step_size"),
    *("mean_tree_accept", "logp", "energy", "energy_error"),
)


class WhitenedDraws(NamedTuple):
    """The packed whitening transform, one row of z per draw, and log(ℓ/L) by (chain, draw)."""

    whitening: Floats
    z: Floats
    log_scale: Floats


class Trace(NamedTuple):
    draws: Draws
    statistics: dict[str, Any]
    whitened: WhitenedDraws


def run_nuts(
    path: LaplacePath,
    rng: np.random.Generator,
    *,
    draws: int = 1000,
    tune: int = 200,
    chains: int = 4,
    progress_bar: bool = False,
    allow_partial: bool = False,
    whitening: Floats | None = None,
    **options: Any,
) -> Trace:
    """Sample φ and ℓ. ``options`` go to ``nutpie.sample``.

    An interrupt raises KeyboardInterrupt or, with ``allow_partial``, returns the draws so far.
    """
    model, size = path.model, path.model.grid.size
    if (values := chains * (draws + tune) * size) > MAX_VALUES:
        raise ValueError(
            f"chains × (draws + tune) × cells is {values:,}, past the limit of {MAX_VALUES:,}. "
            "Reduce draws or chains, or fit with a smaller grid_size."
        )
    whitening = build_transform(path) if whitening is None else whitening
    scale, options = (
        pack_scale_parameters(path),
        _select_default_options(model, whitening) | options,
    )
    raw = nutpie.sample(
        build_compiled_model(model, whitening, scale),
        draws=draws,
        tune=tune,
        chains=chains,
        seed=int(rng.integers(2**63)),
        progress_bar=progress_bar,
        return_raw_trace=True,
        **{"progress_callback": None if progress_bar else build_nutpie_callback()} | options,
    )
    variables, statistics = _drop_tuning_draws(*raw.get_arrow_trace(), tune=tune)
    log_scale = compute_log_scales(scale, _stack_chains(variables, "s"))
    if log_scale.size < chains * draws and not allow_partial:
        raise KeyboardInterrupt  # nutpie.sample catches the original one.
    z = _stack_chains(variables, "z").reshape(log_scale.size, -1)
    log_density = compute_log_densities(whitening, z, log_scale.ravel(), size).reshape(
        *log_scale.shape, size
    )
    kept = {name: _stack_chains(statistics, name) for name in _STATISTICS}
    return Trace(Draws(log_scale, log_density), kept, WhitenedDraws(whitening, z, log_scale))


def _select_default_options(model: Model, whitening: Floats) -> dict[str, Any]:
    if not has_diagonal_information(model):
        return _INDIRECT_OPTIONS
    has_bounds = unpack_transform(whitening).empty_ranges.size
    return _SOFT_BOUND_OPTIONS if has_bounds else _UNBOUNDED_OPTIONS


def _drop_tuning_draws(*tables: list[Any], tune: int) -> list[list[Any]]:
    """Each chain's draws. After an interrupt: the largest block of chains of equal length."""
    lengths = np.array([max(batch.num_rows - tune, 0) for batch in tables[0]])
    if not lengths.any():
        raise KeyboardInterrupt("Sampling was stopped before tuning ended, so nothing was drawn.")
    length = int(max(lengths, key=lambda length: length * np.sum(lengths >= length)))
    kept = np.flatnonzero(lengths >= length)
    return [[batches[i].slice(tune, length) for i in kept] for batches in tables]


def _stack_chains(batches: list[Any], name: str) -> Any:
    columns = [pa.array(batch.column(name)) for batch in batches]
    flat = [column.flatten() if pa.types.is_nested(column.type) else column for column in columns]
    return np.array([column.to_numpy(zero_copy_only=False) for column in flat])
