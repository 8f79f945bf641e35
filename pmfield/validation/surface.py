"""The Laplace evidence of a two-dimensional field against the true one, along ℓ."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pmfield.estimate import Estimate
from pmfield.jit import Floats
from pmfield.mcmc.nuts import WhitenedDraws
from pmfield.saddle.path import LaplacePath
from pmfield.saddle.scale_posterior import EvidenceInterpolant
from pmfield.saddle.surface_model import SurfaceModel
from pmfield.validation.checks import APPROXIMATION_LIMITS, MCSE_TOLERANCE
from pmfield.validation.evidence import compute_jackknife_error, estimate_evidence_curve

__all__ = ["SurfaceComparison", "compare_surface_evidence"]


class SurfaceComparison(NamedTuple):
    """The tables of a `SurfaceReport`."""

    summary: pd.DataFrame
    occam: pd.DataFrame
    checks: pd.DataFrame


def compare_surface_evidence(
    model: SurfaceModel, whitened: WhitenedDraws, rng: np.random.Generator
) -> SurfaceComparison:
    path = LaplacePath(model)
    curve = estimate_evidence_curve(path, whitened, rng)
    saddles = [path.solve_at(log_scale) for log_scale in curve.log_scales]
    offset = model.compute_stirling_error() + model.evidence_offset
    laplace = np.array([saddle.score for saddle in saddles]) + offset
    occams, gaps = np.array([saddle.occam for saddle in saddles]), laplace - curve.values
    occam = pd.DataFrame(
        {"laplace": occams, "mcmc": occams + gaps, "mcse": curve.errors},
        pd.Index(np.exp(curve.log_scales), name="ell"),
    )
    index = int(abs(curve.log_scales - np.median(whitened.log_scale)).argmin())
    rows = {"occam": (occams[index], occams[index] + gaps[index], curve.errors[index])}
    discrepancies = {"occam gap": Estimate(abs(gaps[index]), None, curve.errors[index])}
    if model.ell is None:
        mesh = np.linspace(
            curve.log_scales[0], max(path.posterior.mesh[-1], curve.log_scales[-1]), 2000
        )

        def describe_evidence(values: Floats) -> tuple[float, Floats]:
            """ℓ*, which is infinite if the evidence still rises at the last node, and ℓ's cdf."""
            evidence = EvidenceInterpolant(model, curve.log_scales, values)
            peak = mesh[evidence.interpolate_scores(mesh).argmax()]
            return np.inf if peak >= curve.log_scales[-1] else np.exp(
                peak
            ), evidence.integrate_mesh(mesh).cdf

        (own, own_cdf), *others = map(describe_evidence, [laplace, curve.values, *curve.replicates])
        stars, distances = np.transpose([(star, abs(cdf - own_cdf).max()) for star, cdf in others])
        with np.errstate(invalid="ignore"):
            rows["ell_star"] = own, stars[0], float(compute_jackknife_error(stars[1:]))
        error = float(compute_jackknife_error(distances[1:]))
        discrepancies["ell posterior gap"] = Estimate(distances[0], None, error)
    checks = pd.DataFrame(
        [(name, e.value, e.mcse, APPROXIMATION_LIMITS[name]) for name, e in discrepancies.items()],
        columns=["check", "value", "mcse", "limit"],
    )
    checks["passed"] = checks["value"] - MCSE_TOLERANCE * checks["mcse"] <= checks["limit"]
    summary = pd.DataFrame.from_dict(rows, orient="index", columns=["laplace", "mcmc", "mcse"])
    return SurfaceComparison(summary, occam, checks)
