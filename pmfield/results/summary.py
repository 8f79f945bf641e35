"""What was found in the data and chosen for the model, as the rows of a small table."""

import math

import numpy as np

from pmfield.data.sample import Sample
from pmfield.distributions.distribution import Distribution
from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.mcmc.draws import Diagnostics
from pmfield.saddle.model import Model
from pmfield.saddle.path import LaplacePath
from pmfield.selection.candidates import Candidate

__all__ = [
    "format_data_rows",
    "format_model_rows",
    "format_sampler_rows",
    "format_scale_draws",
    "format_weight_rows",
]

type Row = tuple[str, str]

_MAX_LISTED = 4


def format_data_rows(sample: Sample, distribution: Distribution) -> list[Row]:
    """The rows that describe the data. Those that do not apply are omitted."""
    rows = {
        "Data": sample.name,
        "N": _format_size(sample),
        "Missing": f"{sample.missing:,}, left out" if sample.missing else None,
        "Dependence": _format_dependence(sample),
        "Ties": _format_ties(sample),
        "Point mass" + "es" * (sample.atoms.size > 1): _format_atoms(sample),
        "Observation": _format_observation(sample),
        "Little information": _format_hidden_ranges(sample, distribution),
    }
    return [(label, text) for label, text in rows.items() if text]


def format_model_rows(path: LaplacePath, distribution: Distribution) -> list[Row]:
    """The rows that describe the leading model."""
    model = path.model
    rows = [
        ("η", f"{model.eta:g}"),
        ("Coordinate", str(model.grid.warp)),
        ("Support", _format_support(model.grid, distribution)),
        ("Cells", f"{model.grid.size:,}, from {' to '.join(_format_bounds(*model.grid.bounds))}"),
        *_format_scale_rows(path),
    ]
    if model.looseness is not None:
        rows.append(("Stiffness", "varies along x"))
    if model.polynomial_sd is not None:
        rows.append(("Polynomials", f"normal prior, sd {model.polynomial_sd:g}"))
    return rows


def format_weight_rows(candidates: tuple[Candidate, ...]) -> list[Row]:
    """The models in the average or, if there is only one, the best alternatives to it."""
    members = [candidate for candidate in candidates if candidate.weight]
    label, listed = (
        ("Model weights", members)
        if len(members) > 1
        else ("Alternatives", candidates[1:_MAX_LISTED])
    )
    return [("" if rank else label, str(candidate)) for rank, candidate in enumerate(listed)]


def format_scale_draws(model: Model, log_scale: Floats) -> str:
    """The median and the 90% interval of ℓ."""
    ells = map(model.to_ell, np.quantile(log_scale, [0.5, 0.05, 0.95]))
    return "median {:.3g}, 90% from {:.3g} to {:.3g}".format(*ells)


def format_sampler_rows(diagnostics: Diagnostics) -> list[Row]:
    verdict = " ".join(diagnostics.problems) or "The draws pass every check."
    return [("Sampler", str(diagnostics)), ("Verdict", verdict)]


def _format_size(sample: Sample) -> str:
    text, effective = f"{sample.point_count:,.10g}", sample.total + sample.atom_counts.sum()
    if not math.isclose(effective, sample.point_count) and sample.recording.serial_size is None:
        text += f", or {effective:,.1f} effective" + ", from weights" * (sample.weights is not None)
    return text + ", in a histogram" * sample.binned


def _format_dependence(sample: Sample) -> str | None:
    if (size := sample.recording.serial_size) is None:
        return None
    fine_size = sample.total + sample.atom_counts.sum()
    return (
        f"serial; effective size {size:,.0f} for the slowest statistic, "
        f"{fine_size:,.0f} for fine detail"
    )


def _format_ties(sample: Sample) -> str:
    recording, parts = sample.recording, []
    if not recording.total:
        return f"a discrete distribution on {sample.atoms.size:,} values; pdf is 0"
    if recording.resolution:
        parts.append(f"rounded to steps of {recording.resolution:.4g}")
    if recording.heap_steps.size:
        pairs = zip(recording.heap_probabilities, recording.heap_steps, strict=True)
        parts.append("heaped: " + ", ".join(f"{p:.0%} rounded to {step:.4g}" for p, step in pairs))
    if recording.bin_count:
        parts.append(f"rounded irregularly, to {recording.bin_count:,} intervals")
    if recording.dispersion > 1:
        parts.append(f"repeated rows: {recording.dispersion:.3g} count as one")
    return "; ".join(parts)


def _format_atoms(sample: Sample) -> str:
    order, masses = np.argsort(-sample.atom_counts, kind="stable"), sample.atom_masses
    shown = [f"{100 * masses[i]:.3g}% at {sample.atoms[i]:.10g}" for i in order[:_MAX_LISTED]]
    if order.size > _MAX_LISTED:
        shown.append(f"and {order.size - _MAX_LISTED} more")
    return ", ".join(shown) + "; pdf is the continuous part" * bool(shown and sample.total)


def _format_observation(sample: Sample) -> str:
    parts = []
    if (upper := sample.upper) is not None:
        is_left, is_right = np.isinf(sample.values), np.isinf(upper)
        kinds = {
            "left": is_left,
            "right": is_right,
            "interval": (sample.values < upper) & ~is_left & ~is_right,
        }
        for kind, is_kind in kinds.items():
            if fraction := np.average(is_kind, weights=sample.multiplicities):
                parts.append(f"{100 * fraction:.3g}% {kind}-censored")
    if sample.truncation_lower is not None:
        parts.append("truncated")
    if sample.noise:
        parts.append("deconvolved from noise")
    return ", ".join(parts)


def _format_hidden_ranges(sample: Sample, distribution: Distribution) -> str:
    """Where the estimate comes from the prior, and so the band is wide."""
    if sample.noise:
        return f"on detail finer than the noise, about {np.median(sample.noise.scale):.3g}"
    if not sample.is_indirect:
        return ""
    upper = sample.values if sample.upper is None else sample.upper
    sides = (
        ("below", sample.values, sample.truncation_lower, sample.lowest, distribution.cdf),
        ("above", upper, sample.truncation_upper, sample.highest, distribution.sf),
    )
    parts = []
    for side, ends, limits, x, compute_mass in sides:
        is_truncated = limits is not None and np.isfinite(limits).all()
        if (is_truncated or np.isinf(ends).any()) and (mass := compute_mass(x)) > 0.005:
            parts.append(f"{side} {x:.4g}, where {mass:.0%} of the mass is extrapolated")
    return "; ".join(parts)


def _format_support(grid: Grid, distribution: Distribution) -> str:
    lower, upper = _format_bounds(*grid.bounds)
    if grid.periodic:
        return f"a circle, from {lower} to {upper}"
    shapes = " and ".join(f"{tail.shape:.2f}" for tail in distribution.density.tails)
    return {
        (False, False): f"from {lower} to {upper}",
        (False, True): f"from {lower} up, with a tail",
        (True, False): f"up to {upper}, with a tail",
        (True, True): "unbounded, with two tails",
    }[grid.tails] + f" of Pareto shape {shapes}" * bool(shapes)


def _format_bounds(lower: float, upper: float) -> tuple[str, str]:
    """Two numbers, with enough digits to resolve their difference."""
    digits = 4 + max(0, math.ceil(math.log10(max(abs(lower), abs(upper)) / (upper - lower))))
    return f"{lower:.{digits}g}", f"{upper:.{digits}g}"


def _format_scale_rows(path: LaplacePath) -> list[tuple[str, str]]:
    model = path.model
    ell_star = model.to_ell(path.best.log_scale)
    is_linear = model.grid.warp.kind == "linear"
    units = "in the units of x" if is_linear else "in the warped coordinate"
    best = "∞ (the data need no finer detail)" if math.isinf(ell_star) else None
    rows = [("ℓ*", best or f"{ell_star:.3g}, {units}")]
    if model.ell is not None:
        return [("ℓ", f"fixed at {model.ell:.3g}, {units}"), *rows]
    quantiles = path.posterior.ppf(np.array([0.05, 0.5, 0.95]))
    low, median, high = (f"{model.to_ell(log_scale):.3g}" for log_scale in quantiles)
    return [*rows, ("Posterior of ℓ", f"median {median}, 90% from {low} to {high}, {units}")]
