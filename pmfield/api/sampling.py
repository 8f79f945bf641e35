"""NUTS on the model behind a fit, or on a user's model that holds fields."""

from __future__ import annotations  # Lets inspect.signature skip types that are not imported.

import sys
import warnings
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from pmfield.api.surface_sampling import sample_surface
from pmfield.arguments import check_count, check_probability, check_seed
from pmfield.mcmc.draws import SamplingWarning
from pmfield.mcmc.nuts import run_nuts
from pmfield.mcmc.pooling import allocate_draws, pool_draws
from pmfield.progress import start_progress
from pmfield.results.fit import Fit, check_fit
from pmfield.results.posterior import Posterior
from pmfield.results.surface import SurfaceResult

if TYPE_CHECKING:
    from pymc import Model
    from xarray import DataTree

__all__ = ["sample", "sample_models", "warn_if_unreliable"]


@overload
def sample(fit: Fit, **options: Any) -> Posterior: ...
@overload
def sample[R: SurfaceResult](fit: R, **options: Any) -> R: ...
@overload
def sample(fit: Model, **options: Any) -> DataTree: ...
def sample(  # type: ignore[misc]
    fit: Fit | SurfaceResult | Model,
    *,
    draws: int = 1000,
    tune: int = 200,
    chains: int = 4,
    cores: int | None = None,
    ell: float | None = None,
    target_accept: float | None = None,
    nuts: dict[str, Any] | None = None,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool = True,
) -> Posterior | SurfaceResult | DataTree:
    """Draw from the exact posterior of a fit's model, or of your own PyMC model, with NUTS.

    The saddle point shapes the sampler's coordinates but not its target. For a fit, the first
    call after installing compiles the model, and later ones reuse it for any data, in any process.
    Interrupting keeps the draws so far, except in two dimensions.

    Parameters
    ----------
    fit
        The result of `fit` or `fit_histogram`, which gives a `Posterior`. That of `fit_joint`,
        `fit_conditional` or `fit_groups` gives a result of its own class.
        For a ``pm.Model`` that holds a `DensityField`, short runs before the tuning steps learn
        the coordinates of each field.
    draws, tune, chains
        Kept draws and tuning steps for each chain, and the number of chains.
        chains × (draws + tune) × cells may be at most 350 million.
    cores
        How many chains run at once. The default uses every core.
    ell
        Holds ℓ of a fit at this value.
    target_accept
        The default is 0.8, 0.87 where long ranges of cells are empty, and 0.96 for censored,
        truncated or noisy data. For a model it is 0.92.
    nuts
        More options for ``nutpie.sample``, such as ``{"max_treedepth": 12}``.
    random_seed
        Makes the draws repeatable, whatever the number of cores.

    Returns
    -------
    Posterior or DataTree
        For a model, the DataTree that ``pm.sample`` returns. Its ``sample_stats.attrs`` also hold
        ``max_r_hat``, ``min_ess`` and ``divergences``.

    Warns
    -----
    SamplingWarning
        If R-hat, the effective sample size or divergences show that the draws are not reliable.
    """
    options = dict(nuts or {})
    if "max_treedepth" in options:  # PyMC's name for it.
        options["maxdepth"] = options.pop("max_treedepth")
    if target_accept is not None:
        options["target_accept"] = check_probability("target_accept", target_accept)
    if cores is not None:
        options["cores"] = check_count("cores", cores, 1)
    draws, chains = check_count("draws", draws, 1), check_count("chains", chains, 1)
    options |= {"tune": check_count("tune", tune, 1), "progress_bar": bool(progressbar)}
    rng = check_seed(random_seed)
    if "pymc" in sys.modules and isinstance(fit, sys.modules["pymc"].Model):
        if ell is not None:
            raise ValueError("ell applies only to a fit. In a model, fix the ell of DensityField.")
        return _sample_pymc_model(fit, rng, draws=draws, chains=chains, **options)
    if isinstance(fit, SurfaceResult):
        if ell is not None:
            raise ValueError("ell applies only to a one-dimensional fit. Leave it out.")
        result = sample_surface(fit, rng, draws, chains=chains, **options)
        warn_if_unreliable(result)
        return result
    check_fit(fit)
    fit = fit if ell is None else fit.with_ell(ell)
    posterior = sample_models(fit, rng, draws, chains, allow_partial=True, **options)
    warn_if_unreliable(posterior)
    if (kept := posterior.draws.log_scale.size) < chains * draws:
        message = f"Sampling was interrupted; {kept:,} of {chains * draws:,} draws are kept."
        warnings.warn(
            message + " They are of the leading model alone." * (len(fit.paths) > 1),
            SamplingWarning,
            stacklevel=2,
        )
    return posterior


def sample_models(
    fit: Fit,
    rng: np.random.Generator,
    draws: int = 1000,
    chains: int = 4,
    allow_partial: bool = False,
    **options: Any,
) -> Posterior:
    """Run NUTS for ``draws`` on the leading model, and in proportion to their weights on others."""
    trace = run_nuts(
        fit.path, rng, draws=draws, chains=chains, allow_partial=allow_partial, **options
    )
    statistics, pooled = trace.statistics, None
    if len(fit.paths) > 1 and trace.draws.log_scale.size == chains * draws:
        lengths = allocate_draws(fit.weights[1:], draws / fit.weights[0])
        is_shown = options.pop("progress_bar", False)
        with start_progress("Sampling the other models") if is_shown else nullcontext():
            others = [
                run_nuts(path, rng, draws=n, chains=chains, **options)
                for path, n in zip(fit.paths[1:], lengths, strict=True)
            ]
        log_densities = [each.draws.log_density for each in (trace, *others)]
        pooled = pool_draws([path.model.grid for path in fit.paths], log_densities)
        # The others' divergences are counted at the leading model's draw of the same index.
        diverging = [each.statistics["diverging"][:, :draws] for each in others]
        padded = [np.pad(each, [(0, 0), (0, draws - each.shape[1])]) for each in diverging]
        statistics = statistics | {"other_divergences": np.sum(padded, axis=0)}
    return Posterior(
        fit.model, fit.sample, fit.tails, trace.draws, statistics, pooled, trace.whitened
    )


def warn_if_unreliable(posterior: Posterior | SurfaceResult) -> None:
    """Report failed diagnostics, at the line that called the public function."""
    _warn_about_problems(posterior.diagnostics.problems)


def _sample_pymc_model(model: Model, rng: np.random.Generator, **options: Any) -> DataTree:
    from pmfield.mcmc.adaptive import compile_model, run_adaptive_nuts
    from pmfield.mcmc.model_diagnostics import diagnose_model

    tree = run_adaptive_nuts(compile_model(model), rng, **options)
    r_hat, ess, divergences, kept = diagnostics = diagnose_model(tree, model)
    tree["sample_stats"].attrs.update(max_r_hat=r_hat, min_ess=ess, divergences=divergences)
    problems = diagnostics.problems
    if kept < (requested := options["chains"] * options["draws"]):
        problems.append(f"Sampling was interrupted; {kept:,} of {requested:,} draws are kept.")
    _warn_about_problems(problems)
    return tree


def _warn_about_problems(problems: list[str]) -> None:
    if problems:
        message = " ".join(["These draws cannot be trusted.", *problems])
        warnings.warn(message, SamplingWarning, stacklevel=4)
