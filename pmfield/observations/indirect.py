"""Add a sample's censored, truncated and noisy rows to its observation model."""

import math
from dataclasses import replace

import numpy as np

from pmfield.data.product_limit import estimate_product_limit
from pmfield.data.sample import Sample
from pmfield.data.ties import select_subsample
from pmfield.jit import Floats
from pmfield.observations.counting import CellCounter
from pmfield.observations.observations import Observations
from pmfield.observations.terms import IntervalTerm, NoiseTerm, Term

__all__ = ["add_indirect_terms", "build_indirect_terms", "find_exact_rows"]

_DECAY_LENGTHS = 4.0  # Beyond the last censored value, at the mean hazard of the observed range.
_MAX_EXTENSION = 20.0
_TRUNCATION_EXTENSION = 1.5


def find_exact_rows(sample: Sample) -> np.ndarray | None:
    """Which rows are neither intervals nor noisy, or ``None`` if all are."""
    if sample.noise:
        return np.broadcast_to(sample.noise.scale == 0, sample.values.shape).copy()
    return None if sample.upper is None else sample.values == sample.upper


def build_indirect_terms(
    sample: Sample, is_exact: np.ndarray | None, multiplicities: Floats
) -> tuple[Term | None, Term | None]:
    """The term for the rows that are not exact, and that for the truncation windows of all rows."""
    observed: Term | None = None
    if is_exact is not None and (noise := sample.noise):
        scales = np.broadcast_to(noise.scale, is_exact.shape)[~is_exact]
        observed = NoiseTerm(
            sample.values[~is_exact], noise._replace(scale=scales), multiplicities[~is_exact]
        )
    elif is_exact is not None and sample.upper is not None:
        observed = IntervalTerm(
            *(a[~is_exact] for a in (sample.values, sample.upper, multiplicities))
        )
    if sample.truncation_lower is None or sample.truncation_upper is None:
        return observed, None
    return observed, IntervalTerm(sample.truncation_lower, sample.truncation_upper, -multiplicities)


def add_indirect_terms(
    observations: Observations,
    sample: Sample,
    is_exact: np.ndarray | None,
    scale: float,
    bounds: tuple[float, float],
) -> Observations:
    """``scale`` converts the rows' weights to effective counts."""
    if sample.weights is not None and sample.weights.min() < 0:
        raise ValueError("weights must not be negative for censored, truncated or noisy data.")
    weights = (
        np.ones(sample.values.size) if sample.multiplicities is None else sample.multiplicities
    )
    terms = [term for term in build_indirect_terms(sample, is_exact, scale * weights) if term]
    lower = sample.values - (sample.noise.median if sample.noise else 0)
    upper = lower if sample.upper is None else sample.upper
    # A censored row is represented by its finite end, and any other by its midpoint.
    ends = np.where(np.isinf([lower, upper]), [upper, lower], [lower, upper]).clip(*bounds)
    is_informative = np.isfinite(lower) | np.isfinite(upper)
    values, weights = ends[:, is_informative].mean(axis=0), weights[is_informative]
    extremes = float(ends[:, is_informative].min()), float(ends[:, is_informative].max())
    if extremes[0] == extremes[1]:
        raise ValueError(f"x lies wholly outside bounds={bounds}. Widen bounds.")
    exact = observations.points
    points = CellCounter(values, scale * weights, extremes, exact.lattice, bounds, exact.periodic)

    rows = select_subsample(values.size)
    extensions = [
        _compute_extension(sign * values[rows], np.isinf(end[is_informative][rows]), weights[rows])
        for sign, end in ((-1, lower), (1, upper))
    ]
    detection, start, stop = None, sample.truncation_lower, sample.truncation_upper
    if start is not None and stop is not None:
        for side, limits in enumerate((start, stop)):
            if np.isfinite(limits).all():
                extensions[side] = max(extensions[side], _TRUNCATION_EXTENSION)
        detection = _estimate_detection(
            values[rows], start[is_informative][rows], stop[is_informative][rows]
        )
    min_width = float(sample.noise.scale.min()) / 8 if sample.noise else observations.min_width
    return replace(
        observations,
        points=points,
        terms=(*observations.terms, *terms),
        min_width=min_width,
        extensions=(extensions[0], extensions[1]),
        detection=detection,
    )


def _compute_extension(values: Floats, is_censored: np.ndarray, weights: Floats) -> float:
    """How many ranges of the data hold the mass beyond the greatest value."""
    if not is_censored.any():
        return 0.0
    survival = estimate_product_limit(values, ~is_censored, weights)[1][-1]
    survival = min(max(survival, 1 / values.size), 1 - 1e-6)
    return min(_DECAY_LENGTHS / -math.log(survival), _MAX_EXTENSION)


def _estimate_detection(values: Floats, start: Floats, stop: Floats) -> tuple[Floats, Floats]:
    """The mean over the windows of 1 / their probability, where they are open."""
    ordered = np.sort(values)
    inside = np.searchsorted(ordered, stop, side="right") - np.searchsorted(ordered, start)
    rates = 1 / np.maximum(inside, 0.05 * values.size)
    x = np.concatenate([start, stop])
    order = np.argsort(x, kind="stable")
    return x[order], np.append(0, np.concatenate([rates, -rates])[order].cumsum())
