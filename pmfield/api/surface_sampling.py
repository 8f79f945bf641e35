"""`sample` and `validate` for a two-dimensional field."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from pmfield.mcmc.surface_draws import sample_fitted_aspect, sample_surface_nuts
from pmfield.progress import start_progress
from pmfield.results.surface import SurfaceResult
from pmfield.results.surface_report import SurfaceReport
from pmfield.threads import limit_blas_threads
from pmfield.validation.surface import compare_surface_evidence

__all__ = ["sample_surface", "validate_surface"]


def sample_surface[R: SurfaceResult](
    fit: R, rng: np.random.Generator, draws: int = 1000, **options: Any
) -> R:
    """A result of the same class, from NUTS. ``options`` go to ``run_nuts``."""
    with start_progress("Sampling") if options.get("progress_bar") else nullcontext():
        sampled = sample_surface_nuts(fit.record.components, rng, draws, **options)
    return type(fit)(replace(fit.record, draws=sampled, is_sampled=True))


@limit_blas_threads()
def validate_surface(fit: SurfaceResult, posterior: Any, rng: np.random.Generator) -> SurfaceReport:
    """The evidence needs a run of its own, at the fitted ratio of the scales."""
    leading = fit.record.components[0]
    if posterior is not None:
        if not (isinstance(posterior, SurfaceResult) and posterior.record.is_sampled):
            raise TypeError(
                f"posterior must be the result of pmfield.sample(fit), but is a "
                f"{type(posterior).__name__} that NUTS did not draw."
            )
        if not posterior.record.components[0].model.is_equal(leading.model):
            raise ValueError(
                "posterior comes from another fit. Pass pmfield.sample(fit), or leave it out."
            )
    else:
        posterior = sample_surface(fit, rng)
    whitened, diagnostics = sample_fitted_aspect(leading, rng)
    comparison = compare_surface_evidence(leading.model, whitened, rng)
    return SurfaceReport(posterior, diagnostics, comparison)
