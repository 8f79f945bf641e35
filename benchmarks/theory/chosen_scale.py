"""Learners that choose ℓ, and then η, from the sample."""

import numpy as np
import xarray as xr

from pmfield import theory
from pmfield.plots import style

from .fixed_scale import compute_mode_sum_slope
from .page import (
    PageContext,
    build_log_sizes,
    compute_mean_and_error,
    format_estimate,
    format_power_of_ten,
    format_ratio,
    format_slope,
    format_table,
    plot_joined,
)

__all__ = [
    "report_atypical_targets",
    "report_eta_selection",
    "report_exponents",
    "report_nuts_scales",
    "report_unknown_scale_cost",
]


def _run_adaptive_sweep(context: PageContext, eta_a: float, **learner) -> xr.Dataset:
    """Targets with ℓ_a = 0.1. Rough ones stop where 65,536 cells would no longer do."""
    sizes = build_log_sizes(3, 6 if eta_a <= 1 else 8)
    return context.run_sweep(32, target_eta=eta_a, target_ell=0.1, sizes=sizes, **learner)


def report_exponents(context: PageContext) -> str:
    axes, rows, grids, deviations = context.create_axes(2), [], [], []
    for eta_a in (0.8, 1, 1.25, 1.5, 2, 3):
        curve, limit = _run_adaptive_sweep(context, eta_a), theory.limit_exponents(eta_a)
        sizes, target = curve["size"].values, {"target_eta": eta_a, "target_ell": 0.1}
        laws = theory.fit_power_law(curve.ell_star, "median"), theory.fit_power_law(curve.kl)
        sums = [
            compute_mode_sum_slope(law, sizes, **target)
            for law in (theory.predicted_ell_star, theory.predicted_kl)
        ]
        deviations += [
            abs(law.exponent - expected) for law, expected in zip(laws, sums, strict=True)
        ]
        slopes = limit.ell_star, sums[0], laws[0], limit.kl, sums[1], laws[1]
        rows.append([eta_a, f"10³ to {format_power_of_ten(sizes[-1])}", *map(format_slope, slopes)])
        theory.plot_ell_star(curve, axes[0], label=f"ηₐ = {eta_a:g}")
        theory.plot_learning_curve(curve, axes[1], label=f"ηₐ = {eta_a:g}")
        grids.append([eta_a, *_compare_halved_grid(context, curve.isel(size=[-1]), target)])
    description = "The chosen scale and the error against N, for six kinds of target"
    header = ["ηₐ", "N", "Slope of ℓ\\*, limit", "mode sum", "measured"]
    header += ["Slope of Λ, limit", "mode sum", "measured"]
    return f"""
## Choosing ℓ

The learner keeps η = 1 and takes ℓ\\* from each sample. As N → ∞, theory gives
ℓ\\* ∝ N^(1 − 1/ηₐ) and Λ ∝ N^(1/2ηₐ − 1), the best possible, up to ηₐ = 1.5. Past that they stay
at N^(1/3) and N^(−2/3). Each row has {curve.sizes["repeat"]} targets with ℓₐ = 0.1 and no highest
mode. The slope of ℓ\\* is that of its median.

{format_table(header, rows)}

Every slope is within {max(deviations):.3f} of the sum over modes. At ηₐ = 1.5 the
theory has logarithmic corrections, which the sum includes and the limit omits.

{context.save_figure("exponents", description)}

Lines are the sums over modes, and bars on ℓ\\* are quartiles.

The cells narrow with N in step with the saddle's detail. At the largest N, half as many cells
change the first targets' results by this much:

{format_table(["ηₐ", "Cells", "Change in ℓ\\*", "Change in Λ"], grids)}
"""


def _compare_halved_grid(context: PageContext, curve: xr.Dataset, target: dict) -> list[str]:
    cells, sizes = int(curve.cells.min()), curve["size"].values
    fine, coarse = (
        context.run_sweep(4, sizes=sizes, grid_size=size, **target) for size in (cells, cells // 2)
    )
    changes = (float((coarse[name] / fine[name]).mean()) - 1 for name in ("ell_star", "kl"))
    return [f"{cells:,}", *(f"{change:+.2%}".replace("-", "−") for change in changes)]


def report_unknown_scale_cost(context: PageContext) -> str:
    settings = {"target_eta": 1, "target_ell": 0.2, "sizes": build_log_sizes(2, 6)}
    chosen, known = context.run_sweep(240, **settings), context.run_sweep(240, ell=0.2, **settings)
    rows = []
    for size in settings["sizes"]:
        adaptive, fixed = chosen.sel(size=size), known.sel(size=size)
        quartiles = np.quantile(adaptive.ell_star, [0.25, 0.5, 0.75], method="inverted_cdf")
        rows.append(
            [
                format_power_of_ten(size),
                "{1:.3f} ({0:.3f} to {2:.3f})".format(*quartiles),
                f"{float(fixed.parameters.mean()):.1f}",
                f"{theory.effective_parameters(size, ell=0.2):.1f}",
                format_ratio(adaptive.kl, fixed.kl),
                format_estimate(*compute_mean_and_error(size * (adaptive.kl - fixed.kl))),
            ]
        )
    extra = ((chosen.kl - known.kl) * chosen["size"]).sel(size=slice(10**4, None)).mean("size")
    header = ["N", "ℓ\\*, median (quartiles)", "Effective parameters", "mode sum"]
    header += ["Λ(ℓ\\*) / Λ(ℓₐ)", "N × difference, nats"]
    return f"""
## The cost of not knowing ℓₐ

The targets have ηₐ = 1 and ℓₐ = 0.2. The talk leaves open whether learning ℓₐ costs a constant
factor on Λ or only a term. Two learners, at ℓ\\* and at ℓₐ, met the same samples from
{chosen.sizes["repeat"]} targets.

{format_table(header, rows)}

In the Gaussian theory log ℓ\\* has variance 8/√(NL/ℓ), which adds
1/4N nats to Λ: half of what an ordinary parameter costs. From N = 10⁴ up, the measured difference
is ({format_estimate(*compute_mean_and_error(extra))})/N.
"""


def report_atypical_targets(context: PageContext) -> str:
    sizes, axes, rows, rises = build_log_sizes(1, 5), context.create_axes(2), [], 0
    for eta_a, ell_a in ((1, 0.01), (1, 0.2), (1, 5), (0.8, 0.02), (2, 0.2)):
        target = {"target_eta": eta_a, "target_ell": ell_a}
        fixed, chosen = (
            context.run_sweep(32, sizes=sizes, ell=ell, **target) for ell in (0.2, None)
        )
        gain = theory.predicted_kl(10**5, ell=0.2, **target) / theory.predicted_kl(10**5, **target)
        gains = (format_ratio(*pair) for pair in zip(fixed.kl, chosen.kl, strict=True))
        rows.append([f"{eta_a:g}, {ell_a:g}", *gains, f"{gain:.2f}"])
        rises += int((fixed.kl.mean("repeat").diff("size") > 0).sum())
        for ax, curve in zip(axes, (fixed, chosen), strict=True):
            plot_joined(curve, ax, f"ηₐ = {eta_a:g}, ℓₐ = {ell_a:g}")
    axes[0].set_title("ℓ = 0.2")
    axes[1].set_title("ℓ = ℓ*")
    axes[1].sharey(axes[0])
    cells = [64, 1024, 16_384]
    finer = [
        context.run_sweep(32, target_eta=1, target_ell=0.2, ell=0.2, sizes=[100], grid_size=size)
        for size in cells
    ]
    budget = [
        [
            f"{size:,}",
            f"{float(curve.parameters.mean()):.2f}",
            format_estimate(*compute_mean_and_error(curve.kl)),
        ]
        for size, curve in zip(cells, finer, strict=True)
    ]
    header = [
        "Target ηₐ, ℓₐ",
        *(f"N = {format_power_of_ten(size)}" for size in sizes),
        "mode sum, 10⁵",
    ]
    return f"""
## More cells, and atypical targets

Overfitting would make Λ rise with the number of cells. With 100 points and ℓ = ℓₐ = 0.2:

{format_table(["Cells", "Effective parameters", "Λ, nats"], budget)}

For five kinds of target and ℓ = 0.2, Λ rose in {rises}
of the {len(rows) * (len(sizes) - 1)} tenfold steps of N. The table gives
Λ at ℓ = 0.2 over Λ at ℓ\\*, for {fixed.sizes["repeat"]} targets each; above 1, choosing gains.

{format_table(header, rows)}

In theory the ratio tends to a constant for a wrong ℓₐ, and grows without bound for a wrong ηₐ.

{context.save_figure("atypical", "Learning curves at a fixed and at a chosen scale")}
"""


def report_eta_selection(context: PageContext) -> str:
    axes, rows = context.create_axes(2), []
    for ax, eta_a in zip(axes, (2, 3), strict=True):
        curves = {
            "η = 1, ℓ*": _run_adaptive_sweep(context, eta_a),
            "η of 1 to 4 and ℓ by evidence": _run_adaptive_sweep(context, eta_a, eta=(1, 2, 3, 4)),
            "pf.fit with its defaults": _run_adaptive_sweep(context, eta_a, eta="auto"),
            "the target's own prior": _run_adaptive_sweep(context, eta_a, eta=eta_a, ell=0.1),
        }
        best = curves["the target's own prior"].kl
        for name, curve in curves.items():
            rows.append(
                [
                    eta_a,
                    name.replace("*", "\\*"),
                    format_slope(theory.fit_power_law(curve.kl)),
                    *(format_ratio(curve.kl[i], best[i]) for i in (0, -1)),
                    f"{float((curve.eta[-1] == eta_a).mean()):.0%}",
                ]
            )
            theory.plot_learning_curve(curve, ax, label=name, theory=name.startswith("η = 1"))
        sizes = best["size"].values
        line = theory.matched_kl(sizes, eta=eta_a, ell=0.1)
        ax.plot(sizes, line, "--", color=style.INK, linewidth=1, label="best possible rate")
        style.finalize_axes(ax, ax.get_xlabel(), ax.get_ylabel()).set_title(f"ηₐ = {eta_a}")
    header = ["ηₐ", "Learner", "Slope of Λ", "Λ / least, N = 10³", "N = 10⁸", "η = ηₐ at 10⁸"]
    return f"""
## Choosing η

For ηₐ > 1.5 theory limits a learner with η = 1 to N^(−2/3), while the best slope is −0.750 for
ηₐ = 2 and −0.833 for ηₐ = 3. On a circle the evidence can choose η as well. The least error is
that of a learner who knows the target's prior. The samples are the same for all.

{format_table(header, rows)}

A learner has the best possible rate if its ratio to the least error stays bounded as N grows.

{context.save_figure("choosing-eta", "Learning curves with and without a choice of order")}
"""


def report_nuts_scales(context: PageContext) -> str:
    ax, rows, checks = context.create_axes(), [], []
    for color, eta_a in zip(style.PALETTE, (0.8, 1, 2), strict=False):
        settings = {"target_eta": eta_a, "target_ell": 0.1, "sizes": build_log_sizes(2, 4)}
        settings["grid_size"] = 1024  # One size of grid compiles once.
        saddle, nuts = (
            context.run_sweep(4, estimator=each, **settings) for each in ("saddle", "nuts")
        )
        theory.plot_ell_star(saddle, ax, color=color, label=f"ηₐ = {eta_a:g}, saddle point")
        theory.plot_ell_star(nuts, ax, color=color, label=f"ηₐ = {eta_a:g}, NUTS", theory=False)
        shifts = (nuts.ell_star / saddle.ell_star).where(np.isfinite(saddle.ell_star))
        scales = (format_estimate(*compute_mean_and_error(row.dropna("repeat"))) for row in shifts)
        errors = (format_ratio(*pair) for pair in zip(nuts.kl, saddle.kl, strict=True))
        rows.append([eta_a, *scales, *errors])
        checks += nuts.reliable.values.ravel().tolist()
    header = ["ηₐ", "ℓ\\* ratio, N = 10²", "10³", "10⁴", "Λ ratio, N = 10²", "10³", "10⁴"]
    return f"""
## ℓ\\* from NUTS

NUTS samples φ and ℓ together, with no saddle-point approximation. Its ℓ\\* is the peak of the
sampled posterior of ℓ, divided by the prior, and its estimate is the posterior mean. The table
gives NUTS over the saddle point, on the same samples from {nuts.sizes["repeat"]} targets each and
the same 1,024 cells. Of the {len(checks)} runs, {sum(checks)} passed every check of the sampler.

{format_table(header, rows)}

An ℓ\\* ratio below 1 means that the saddle point puts ℓ\\* too high.

{context.save_figure("nuts", "The scale from NUTS over the saddle-point curves")}

Lines are the sums over modes, and bars are quartiles.
"""
