"""Learners whose ℓ is fixed: the published curves, white noise and matched priors."""

import math

import numpy as np
import xarray as xr

from pmfield import theory
from pmfield.plots import style

from .page import (
    PageContext,
    build_log_sizes,
    compute_mean_and_error,
    format_estimate,
    format_power_of_ten,
    format_slope,
    format_table,
    plot_joined,
)

__all__ = [
    "compute_mode_sum_slope",
    "report_matched_priors",
    "report_published_curves",
    "report_white_noise",
]

# η_a, ℓ_a, the learner's ℓ, then A, its error and b in Λ = A N^−b, from Nemenman's talk.
PUBLISHED = [
    (1, 0.4, 0.4, 0.54, 0.07, 0.483),
    (1, 0.2, 0.2, 0.83, 0.08, 0.493),
    (1, 0.05, 0.05, 1.64, 0.16, 0.507),
    (1, 0.4, 0.2, 0.56, 0.08, 0.477),
    (1, 0.05, 0.2, 1.90, 0.16, 0.502),
    (2, 0.1, 0.2, 0.40, 0.05, 0.493),
    (0.8, 0.1, 0.2, 1.06, 0.08, 0.355),
]
BITS = 1 / math.log(2)


def compute_mode_sum_slope(law, sizes, **settings) -> float:
    """The exponent that a finite-N law shows over the same sizes as a measurement."""
    return theory.fit_power_law(xr.DataArray(law(sizes, **settings), {"size": sizes})).exponent


def report_published_curves(context: PageContext) -> str:
    sizes, axes = build_log_sizes(2, 5, 2), context.create_axes(2)
    rows, discrepancies, levels = [], [], []
    for seed, (eta_a, ell_a, ell, a, a_error, b) in enumerate(PUBLISHED):
        settings = {"target_eta": eta_a, "target_ell": ell_a, "ell": ell, "modes": 1000}
        curve = context.run_sweep(300, seed, sizes=sizes, **settings)
        law = theory.fit_power_law(BITS * curve.kl)
        published = a * np.array(sizes) ** -b
        level = compute_mean_and_error((BITS * curve.kl / published[:, None]).mean("size"))
        discrepancies.append(abs(law.exponent + b))
        levels.append(level[0])
        rows.append(
            [
                f"{eta_a:g}, {ell_a:g}",
                ell,
                format_slope(-b),
                format_slope(law),
                format_slope(compute_mode_sum_slope(theory.predicted_kl, sizes, **settings)),
                f"{a:.2f} ± {a_error:.2f}",
                format_estimate(law.prefactor, law.prefactor_error),
                format_estimate(*level),
            ]
        )
        ax = theory.plot_learning_curve(curve, axes[int(seed > 2)], theory=False)
        ax.plot(sizes, published / BITS, "--", color=ax.containers[-1][0].get_color(), linewidth=1)
    axes[0].set_title("Matched priors")
    axes[1].set_title("Wrong priors")
    header = ["Target ηₐ, ℓₐ", "Learner's ℓ", "Slope, published", "measured", "mode sum"]
    header += ["A, published", "measured, bits", "Λ in bits / published"]
    return f"""
## The published learning curves

The talk fits Λ = A N^slope, and states no unit, range of N or highest mode. Here each curve has
{curve.sizes["repeat"]} targets with 1,000 modes, at seven sizes from 10² to 10⁵. The last column
is the mean ratio over those sizes.

{format_table(header, rows)}

The slopes differ from the published ones by at most {max(discrepancies):.3f}.
Read as bits, the measured curves lie at {min(levels):.2f} to {max(levels):.2f} of the published
ones, and read as nats at {min(levels) / BITS:.2f} to {max(levels) / BITS:.2f}.
A ratio of 1 would be agreement.

{context.save_figure("published", "Measured learning curves and the published fits")}

Points are measured. Dashed lines are the published fits, read as bits.
"""


def report_white_noise(context: PageContext) -> str:
    sizes, ax, rows = build_log_sizes(1, 5), context.create_axes(), []
    for modes in (10, 100, 1000):
        settings = {"target_eta": 0, "target_ell": 0.1, "ell": 0.1, "modes": modes}
        curve = context.run_sweep(
            12, sizes=sizes, grid_size=65_536 if modes > 10 else None, **settings
        )
        plot_joined(curve, ax, f"{modes:,} modes")
        rows.append(
            [f"{modes:,}", *(format_estimate(*compute_mean_and_error(kl)) for kl in curve.kl)]
        )
    return f"""
## White noise

The talk gives no fit for its target with ηₐ = 0 and ℓₐ = 0.1, learnt at ℓ = 0.1. Such a target
exists only with a highest mode, and each mode adds 0.2 to the variance of the log-density. With
1,000 modes the density is a few narrow spikes. Λ in nats, for {curve.sizes["repeat"]} targets:

{format_table(["Modes", *(f"N = {format_power_of_ten(size)}" for size in sizes)], rows)}

A learning curve for white noise itself would be the limit of these rows as the cutoff grows.

{context.save_figure("white-noise", "Learning curves for white noise at three cutoffs")}
"""


def report_matched_priors(context: PageContext) -> str:
    ells, ax, rows = np.array([0.1, 0.2, 0.4, 0.8]), context.create_axes(), []
    for eta, last in ((1, 6), (2, 9), (3, 12)):
        sizes = build_log_sizes(last - 2, last)
        curves = [
            context.run_sweep(
                60, eta, target_eta=eta, target_ell=ell, eta=eta, ell=ell, sizes=sizes
            )
            for ell in ells
        ]
        curve = xr.concat(curves, xr.DataArray(ells, dims="ell", name="ell"))
        flat = (curve.kl + 0.5 / curve["size"]) / curve.shape_factor
        law = np.array([theory.matched_kl(sizes, eta=eta, ell=ell) for ell in ells])
        ratio = flat / xr.DataArray(law, dims=("ell", "size"))
        scaled = (flat * curve["size"] ** (1 - 0.5 / eta)).mean("size")
        in_ell = theory.fit_power_law(scaled.assign_coords(ell=1 / ells).rename(ell="size"))
        rows.append(
            [
                eta,
                f"{format_power_of_ten(sizes[0])} to {format_power_of_ten(sizes[-1])}",
                format_estimate(*compute_mean_and_error(ratio.mean(["ell", "size"]))),
                format_slope(0.5 / eta - 1),
                format_slope(theory.fit_power_law(flat.mean("ell"))),
                format_slope(0.5 / eta),
                format_slope(1 - 0.5 / eta),
                format_slope(in_ell),
            ]
        )
        color, line = style.PALETTE[eta - 1], theory.matched_kl(1, eta=eta, ell=1)
        means, errors = np.transpose([compute_mean_and_error(row) for row in scaled])
        ax.errorbar(1 / ells, means, errors, fmt="o", ms=4, color=color, label=f"η = {eta}")
        ax.loglog(1 / ells, line * ells ** (0.5 / eta - 1), color=color, linewidth=1)
        ax.loglog(1 / ells, line * ells ** (-0.5 / eta), ":", color=color, linewidth=1)
    style.finalize_axes(ax, "L/ℓ", "Λ without its factors of N and P (nats)")
    header = ["η", "N", "Λ / law", "Power of N, law", "measured"]
    header += ["Power of L/ℓ, published", "law", "measured"]
    return f"""
## Matched priors

A learner who knows the target's prior has, at large N,

$$\\Lambda = \\frac{{N^{{1/2\\eta - 1}} (L/\\ell)^{{1 - 1/2\\eta}}}}{{4\\eta \\sin(\\pi/2\\eta)}}
\\int (L P)^{{1/2\\eta}} \\frac{{dx}}{{L}} - \\frac{{1}}{{2N}}.$$

The last term is the constant mode, which normalisation fixes. It is added back, and each target's
integral divided out, before the powers are fitted. Each η has {curve.sizes["repeat"]} targets at
each of ℓ = 0.1, 0.2, 0.4 and 0.8.

{format_table(header, rows)}

The published power of L/ℓ is 1/2η, and that of the law above is 1 − 1/2η. They are equal only at
η = 1.

{context.save_figure("matched", "The error of a matched learner against L/ℓ")}

Solid lines are the law. Dotted lines have the published power.
"""
