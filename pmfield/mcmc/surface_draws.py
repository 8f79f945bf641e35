"""Draws of a two-dimensional field's coefficients, from split HMC or from NUTS."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pmfield.jit import Floats
from pmfield.mcmc.aspect_transform import build_aspect_transform
from pmfield.mcmc.draws import MAX_R_HAT, Diagnostics, Draws, diagnose_draws
from pmfield.mcmc.pooling import allocate_draws
from pmfield.mcmc.split_hmc import ProposalDistribution, SplitHMCSampler
from pmfield.priors.aspect_coloring import compute_log_aspect
from pmfield.progress import start_progress
from pmfield.reparameterization.builder import build_transform
from pmfield.saddle.path import LaplacePath
from pmfield.saddle.surface_model import SurfaceModel
from pmfield.selection.surfaces import Component
from pmfield.threads import limit_blas_threads

if TYPE_CHECKING:
    from pmfield.mcmc.nuts import WhitenedDraws

__all__ = ["SurfaceDraws", "sample_fitted_aspect", "sample_surface_hmc", "sample_surface_nuts"]

_CHAIN_LENGTH = 400
_MIN_LENGTH = 8
_TARGET_ESS = 500
_MAX_THIN = 8


class SurfaceDraws(NamedTuple):
    """For each model of an average, its coefficients and its log ℓ, by chain and draw.

    A model's number of draws is in proportion to its weight. ``log_aspects`` holds the change of
    log(ℓ₂/ℓ₁) from the fit, where NUTS sampled it. A file does not keep that.
    """

    coefficients: tuple[Floats, ...]
    log_scales: tuple[Floats, ...]
    diagnostics: Diagnostics
    log_aspects: tuple[Floats, ...] = ()


@start_progress("Sampling the band")
@limit_blas_threads()
def sample_surface_hmc(components: Sequence[Component], rng: np.random.Generator) -> SurfaceDraws:
    """Draws of the true posterior, thinned until they mix well."""
    lengths = allocate_draws(np.array([each.weight for each in components]), _CHAIN_LENGTH)
    paths = [LaplacePath(component.model) for component in components]
    samplers = [SplitHMCSampler(ProposalDistribution(p, build_transform(p)), rng) for p in paths]
    for sampler in samplers:
        sampler.tune_steps()
    thin = 1
    while True:
        runs = [
            sampler.run_chains(max(length, _MIN_LENGTH), thin, store_densities=True).draws
            for sampler, length in zip(samplers, lengths, strict=True)
        ]
        draws = _collect_draws(components, runs)
        r_hat, ess, *_ = draws.diagnostics
        if (ess >= _TARGET_ESS and r_hat <= MAX_R_HAT) or thin == _MAX_THIN:
            return draws
        thin = min(thin * (2 if 2 * ess > _TARGET_ESS else 4), _MAX_THIN)


@limit_blas_threads()
def sample_surface_nuts(
    components: Sequence[Component], rng: np.random.Generator, draws: int, **options: Any
) -> SurfaceDraws:
    """``draws`` for each chain of the leading model.

    Only a joint density has a free ratio of scales. Near independence, the data put no upper limit
    on that of a conditional density, and a chain can get stuck at large ratios.
    """
    from pmfield.mcmc.nuts import run_nuts

    runs, log_aspects, divergences = [], [], 0
    for component in components:
        model = replace(component.model, has_free_aspect=component.model.design.kind == "joint")
        path = LaplacePath(model)
        whitening = build_aspect_transform(model, path) if model.has_free_aspect else None
        length = max(round(draws * component.weight / components[0].weight), 1)
        trace = run_nuts(path, rng, draws=length, whitening=whitening, **options)
        options["progress_bar"] = False  # The enclosing bar counts the other models.
        runs.append(trace.draws)
        divergences += int(trace.statistics["diverging"].sum())
        if model.has_free_aspect:
            z = trace.whitened.z[:, -1].reshape(trace.draws.log_scale.shape)
            log_aspects.append(np.vectorize(compute_log_aspect)(z))
    return _collect_draws(components, runs, divergences, log_aspects)


def sample_fitted_aspect(
    component: Component, rng: np.random.Generator
) -> tuple[WhitenedDraws, Diagnostics]:
    """NUTS over φ and ℓ alone, which is the model that the Laplace evidence approximates."""
    from pmfield.mcmc.nuts import run_nuts

    trace = run_nuts(LaplacePath(component.model), rng)
    divergences = int(trace.statistics["diverging"].sum())
    return trace.whitened, _collect_draws([component], [trace.draws], divergences).diagnostics


def _collect_draws(
    components: Sequence[Component],
    runs: list[Draws],
    divergences: int = 0,
    log_aspects: Sequence[Floats] = (),
) -> SurfaceDraws:
    """The diagnostics are those of all models' draws together, each standardized separately."""
    coefficients, series = [], []
    for index, (component, run) in enumerate(zip(components, runs, strict=True)):
        coefficients.append(component.model.extract_coefficients(run.log_density))
        cells = run.log_density[..., _select_cells(component.model)]
        values = np.dstack([cells, *log_aspects[index : index + 1], run.log_scale])
        sds = values.std(axis=(0, 1))
        series.append((values - values.mean(axis=(0, 1))) / np.where(sds > 1e-10, sds, np.inf))
    # Interleaved, since R-hat would take a change of model along a chain for a lack of convergence.
    times = np.concatenate([np.linspace(0, 1, each.shape[1]) for each in series])
    pooled = np.concatenate(series, axis=1)[:, np.argsort(times, kind="stable")]
    count = pooled.shape[-1] - 1
    diagnostics = diagnose_draws(
        Draws(pooled[..., -1], pooled), np.full(count, 1 / count), divergences
    )
    log_scales = tuple(run.log_scale for run in runs)
    return SurfaceDraws(tuple(coefficients), log_scales, diagnostics, tuple(log_aspects))


def _select_cells(model: SurfaceModel) -> np.ndarray:
    """Six cells that hold points, spread over the data."""
    cumulative = model.likelihood.counts.clip(0).cumsum()
    return np.searchsorted(cumulative, np.linspace(0.02, 0.98, 6) * cumulative[-1])
