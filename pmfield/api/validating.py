"""Measure how far a fit's approximation holds."""

import dataclasses
from collections.abc import Mapping
from typing import Any, overload

import numpy as np

from pmfield.api.sampling import sample_models, warn_if_unreliable
from pmfield.api.surface_sampling import validate_surface
from pmfield.arguments import check_positive, check_seed
from pmfield.estimate import Estimate
from pmfield.progress import start_progress
from pmfield.results.fit import Fit, check_fit
from pmfield.results.posterior import Posterior
from pmfield.results.report import Report
from pmfield.results.surface import SurfaceResult
from pmfield.results.surface_report import SurfaceReport
from pmfield.saddle.newton import Solution
from pmfield.saddle.terms import Approximation, describe_saddle, has_diagonal_information
from pmfield.validation.approximations import check_approximations
from pmfield.validation.comparison import compare_averages, compare_methods
from pmfield.validation.evidence import estimate_evidence_curve, estimate_total_evidence
from pmfield.validation.transfer import compute_exact_log_evidence

__all__ = ["exact_log_evidence", "mcmc_log_evidence", "validate"]

type Seed = int | np.random.Generator | None

_MIN_DRAWS = 4


@overload
def validate(fit: Fit, posterior: Posterior | None = None, **options: Any) -> Report: ...
@overload
def validate(
    fit: SurfaceResult, posterior: SurfaceResult | None = None, **options: Any
) -> SurfaceReport: ...
def validate(  # type: ignore[misc]
    fit: Fit | SurfaceResult,
    posterior: Any = None,
    *,
    approximations: Mapping[str, Approximation] | None = None,
    random_seed: Seed = None,
) -> Report | SurfaceReport:
    """Compare a fit with NUTS on the same model, with Monte Carlo errors and pass/fail checks.

    For a joint, conditional or group fit, the report covers the Occam factor and ℓ* alone.

    Parameters
    ----------
    posterior
        The result of ``sample(fit)``. By default it is drawn here. If it held ℓ fixed, the
        comparison is made at that ℓ. A loaded posterior lacks the sampler's coordinates, so
        NUTS runs again for the evidence, and ``sampler_ok`` requires both runs to pass.
    approximations
        Your own formulas, by name. Each maps a `Saddle` to its Occam factor in nats, and is called
        at about a hundred values of ℓ. Each gets a column in ``report.occam`` and
        ``report.summary``, and a verdict in ``report.approximations_ok``.
    """
    if isinstance(fit, SurfaceResult):
        if approximations:
            raise ValueError("approximations apply only to a one-dimensional fit. Leave them out.")
        with start_progress("Validating"):
            return validate_surface(fit, posterior, check_seed(random_seed))
    check_fit(fit)
    return _validate_fit(
        fit, posterior, check_approximations(approximations), check_seed(random_seed)
    )


@start_progress("Validating")
def _validate_fit(
    fit: Fit, posterior: Any, formulas: dict[str, Approximation], rng: np.random.Generator
) -> Report:
    if posterior is None:
        for compute_occam in formulas.values():  # A faulty function fails before NUTS runs.
            compute_occam(describe_saddle(fit.model, _solve_typical_saddle(fit)))
        posterior = sample_models(fit, rng)
    fit = _match_fit(fit, posterior)
    whitened, rerun_notes = posterior.whitened, []
    if whitened is None:
        chain_count, draw_count = posterior.draws.log_scale.shape
        rerun = sample_models(fit, rng, draw_count, chain_count)
        whitened = rerun.whitened
        if posterior.diagnostics.ok and not rerun.diagnostics.ok:
            posterior = rerun  # The checks read the diagnostics of the report's posterior.
            rerun_notes.append(
                "The posterior was loaded without the sampler's coordinates, so the evidence comes "
                "from a second NUTS run. That run failed its diagnostics, and is the one reported."
            )
    assert whitened is not None
    comparison = compare_methods(
        fit.path,
        {"laplace": fit.laplace.draws, "fit": fit.draws, "nuts": posterior.draws},
        {"fit": fit.leading.diagnostics, "nuts": posterior.leading.diagnostics},
        estimate_evidence_curve(fit.path, whitened, rng),
        formulas,
    )
    if len(fit.paths) > 1:
        pooled = fit.pooled_log_density, posterior.pooled_log_density
        comparison = compare_averages(comparison, fit.grid, fit.masses, *pooled)
    return Report(fit, posterior, *comparison._replace(notes=(*comparison.notes, *rerun_notes)))


def mcmc_log_evidence(fit: Fit, ell: float, *, random_seed: Seed = None) -> Estimate:
    """The true log p(x | ℓ) in nats, on the scale of ``fit.log_evidence``.

    NUTS draws at ``ell`` are bridged to a normalised Gaussian, through up to 64 tempered steps,
    until the standard error, ``.mcse``, is under 0.04. Only an ℓ far below ℓ* needs any, and
    there it can take minutes.
    """
    check_fit(fit)
    fixed, rng = fit.with_ell(ell), check_seed(random_seed)
    with start_progress("Estimating the evidence"):
        posterior = sample_models(fixed, rng)
        warn_if_unreliable(posterior)
        assert posterior.whitened is not None
        return estimate_total_evidence(fixed.path, posterior.whitened, rng)


def exact_log_evidence(fit: Fit, ell: float) -> float:
    """The true log p(x | ℓ) in nats with no Monte Carlo, for η = 1 with free ends."""
    check_fit(fit)
    if fit.eta != 1 or fit.grid.periodic:
        raise ValueError(
            "The exact evidence needs a fit with eta=1 that is not periodic. "
            "For any other, use pmfield.mcmc_log_evidence."
        )
    if not has_diagonal_information(fit.model):
        raise ValueError(
            "The exact evidence needs the cell of every point to be known, which does not hold for "
            "censored, truncated or noisy data. Use pmfield.mcmc_log_evidence."
        )
    log_scale = fit.model.to_log_scale(check_positive("ell", ell, infinite=True))
    return compute_exact_log_evidence(fit.path, log_scale)


def _solve_typical_saddle(fit: Fit) -> Solution:
    """The saddle at the fixed ℓ or the posterior median, since ℓ* may be infinite."""
    model, path = fit.model, fit.path
    if model.ell is not None:
        return path.solve_at(model.to_log_scale(model.ell))
    return path.solve_at(min(path.posterior.ppf(0.5), path.plateau))


def _match_fit(fit: Fit, posterior: Posterior) -> Fit:
    if not isinstance(posterior, Posterior):
        raise TypeError(
            "posterior must be the result of pmfield.sample(fit), but has type "
            f"{type(posterior).__name__}."
        )
    ell = posterior.model.ell or fit.model.ell
    if not posterior.model.is_equal(dataclasses.replace(fit.model, ell=ell)):
        raise ValueError(
            "posterior comes from another fit: the data, cells, eta or prior differ. "
            "Pass pmfield.sample(fit), or leave posterior out."
        )
    if posterior.draws.log_scale.shape[1] < _MIN_DRAWS:
        raise ValueError(f"posterior needs at least {_MIN_DRAWS} draws a chain. Raise draws.")
    if posterior.pooled is None:  # It sampled the leading model alone.
        fit = fit.leading
    return fit if ell == fit.model.ell else fit.with_ell(posterior.model.ell)  # type: ignore[arg-type]
