"""What the evidence tells apart: real orders of smoothness, and numbers of parameters."""

import numpy as np
from joblib import Parallel, delayed

import pmfield as pf
from pmfield import theory
from pmfield.plots import style

from .page import (
    PageContext,
    compute_mean_and_error,
    format_estimate,
    format_power_of_ten,
    format_table,
)

__all__ = ["report_finite_razor", "report_real_order"]

_CELLS = 512


def _fit_periodic_sample(eta_a: float, size: int, seed: int) -> pf.Fit:
    target = theory.draw_target(eta_a, 0.2, random_seed=[seed, size])
    counts = np.random.default_rng(seed).multinomial(size, target.masses.reshape(_CELLS, -1).sum(1))
    return pf.fit_histogram(counts, np.linspace(0, 1, _CELLS + 1), periodic=True, eta=1)


def _estimate_prior(eta_a: float, size: int, seed: int) -> theory.BestPrior:
    return theory.best_prior(_fit_periodic_sample(eta_a, size, seed))


def report_real_order(context: PageContext) -> str:
    rows, scores, repeats = [], [], context.scale_repeats(8)
    for eta_a, size in ((0.8, 10**3), (1.25, 10**5), (1.5, 10**6), (2.5, 10**9)):
        found = Parallel()(delayed(_estimate_prior)(eta_a, size, seed) for seed in range(repeats))
        eta, ell, eta_error, log_ell_error, _ = np.transpose(found)
        scores += [(eta - eta_a) / eta_error, np.log(ell / 0.2) / log_ell_error]
        mean, error = compute_mean_and_error(np.log(ell))
        rows.append(
            [
                eta_a,
                format_power_of_ten(size),
                format_estimate(*compute_mean_and_error(eta)),
                f"{np.median(eta_error):.2f}",
                format_estimate(np.exp(mean), np.exp(mean) * error),
                f"{np.median(log_ell_error):.2f}",
            ]
        )
    etas, ells = np.linspace(1.05, 2.05, 21), np.geomspace(0.04, 2, 25)
    surface = theory.evidence_surface(_fit_periodic_sample(1.5, 10**6, 0), etas=etas, ells=ells)
    ax = theory.plot_evidence_surface(surface, context.create_axes())
    ax.plot(0.2, 1.5, "+", color=style.RED, markersize=10, label="the target's prior")
    style.finalize_axes(ax, "ℓ", "η")
    header = ["ηₐ", "N", "η found, mean", "Error of one η", "ℓ found, geometric mean"]
    return f"""
## Recovering a real η

The peak of the evidence over (ℓ, η), for {repeats} targets a row with ℓₐ = 0.2, on {_CELLS} cells.
The error of one estimate comes from the peak's curvature.

{format_table([*header, "Error of one log ℓ"], rows)}

In units of those errors, the estimates miss the truth by {np.sqrt(np.mean(np.square(scores))):.2f}
in root mean square. Calibrated errors would give about 1.

{context.save_figure("surface", "Contours of the evidence over scale and order")}

The log evidence below its peak, for the first sample with ηₐ = 1.5.
"""


def report_finite_razor(context: PageContext) -> str:
    axes, rows, circle = context.create_axes(2), [], {"bounds": (0, 1)}
    target = theory.draw_target(1, 0.02, modes=2, random_seed=0)
    for size in (30, 300, 3000):
        x = target.rvs(size, random_state=size)
        razor = theory.occam_razor(x, parameters=range(9), mcmc=True, random_seed=0, **circle)
        discrepancies = (
            abs(razor[name] - razor.mcmc).max() for name in ("log_evidence", "laplace")
        )
        rows.append(
            [
                f"{size:,}",
                *(int(razor[name].idxmax()) for name in ("fit", "log_evidence", "mcmc")),
                *(f"{float(gap):.3f}" for gap in (*discrepancies, razor.mcmc_error.max())),
            ]
        )
        if size == 300:
            theory.plot_occam_razor(razor, axes[0]).set_title("Four true parameters, N = 300")

    x = theory.draw_target(1, 0.2, random_seed=0).rvs(1000, random_state=0)
    ks = [2, 4, 8, 16, 32, 64, 128, 256, 512]
    cut = theory.truncated_field(x, eta=1, ell=0.2, parameters=ks, **circle).laplace
    alike = theory.occam_razor(x, parameters=ks[:5], **circle).laplace
    field = pf.fit(x, eta=1, ell=0.2, periodic=True, grid_size=65_536, **circle).log_evidence(0.2)
    axes[1].semilogx(ks, cut, ".-", color=style.BLUE, label="the field's prior, cut at K")
    axes[1].semilogx(ks[:5], alike, ".-", color=style.ORANGE, label="one prior sd for all")
    axes[1].axhline(field, color=style.INK, linestyle="--", linewidth=1, label="the field")
    style.finalize_axes(axes[1], "parameters K", "log evidence (nats)").set_title(
        "A field, N = 1,000"
    )
    passage = [
        [name, *(f"{v:.2f}".replace("-", "−") for v in values.values - field), *[""] * blanks]
        for name, values, blanks in (("The field's prior", cut, 0), ("One sd for all", alike, 4))
    ]
    header = ["N", "K of best fit", "K by large N", "K by MCMC", "Worst gap to MCMC, large N"]
    return f"""
## The finite Occam razor

A family with K parameters α has, at large N,

$$\\log p(x) = \\sum_i \\log Q(x_i \\mid \\hat\\alpha) - \\frac{{K}}{{2}} \\log \\frac{{N}}{{2\\pi}}
- \\frac{{1}}{{2}} \\log \\det F + \\log p(\\hat\\alpha),$$

with F the Fisher information of one point. Here the families are log-Fourier with K = 0 to 8 and
unit normal priors, and the target has K = 4. The true evidence comes from NUTS and bridge
sampling. "Laplace" expands about the posterior's mode instead. Gaps are in nats.

{format_table([*header, "Laplace", "Largest MCMC error"], rows)}

The field's prior gives higher modes smaller variances, so in theory its evidence has a limit as K
grows. For 1,000 points from a target with ηₐ = 1 and ℓₐ = 0.2, this is the
Laplace log evidence at K, less that of the whole field:

{format_table(["K", *map(str, ks)], passage)}

{context.save_figure("razor", "Fit and evidence against the number of parameters")}
"""
