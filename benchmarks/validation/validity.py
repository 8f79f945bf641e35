"""Where each approximation holds: Beta(2, 5) samples on 128 cells, with ℓ held fixed."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap

import pmfield as pf
from pmfield.plots.style import GREY, INK, ORANGE, RED, SKY

from .cases import fit_beta_sample, print_header, print_row

ETAS = (1, 2, 3)
SIZES = {10: "10", 30: "30", 100: "100", 1000: "10³", 10_000: "10⁴", 100_000: "10⁵"}
ELLS = (0.02, 0.05, 0.1, 0.3, 1)
METHODS = ("van_vleck", "van_vleck_completed", "laplace", "two_loop")
LIMITS = {
    "Van Vleck": 1,
    "Van Vleck, completed": 1,
    "Laplace": 0.1,
    "two loops": 0.1,
    "saddle, density gap": 0.25,
    "raw Laplace, band gap": 0.25,
    "corrected fit, band gap": 0.1,
}
DIRECTORY = Path(__file__).parents[2] / "docs" / "figures"
FIGURES = {"validity-map.png": slice(4), "validity-map-densities.png": slice(4, None)}


def measure_discrepancies(fit):
    """The discrepancies of `LIMITS`, or NaN if ``sampler_ok`` is false."""
    report = pf.validate(fit, random_seed=0)
    table, occam = report.summary, report.occam.iloc[0]
    found = [abs(occam[method] - occam["nuts"]) for method in METHODS]
    found += [table.loc["density gap", "fit"], *table.loc["band gap", ["laplace", "fit"]]]
    return np.where(report.sampler_ok, found, np.nan)


def plot_map(measured, best, limits, file_name):
    """``measured`` is by (η, ℓ, N, gap), and ``best`` holds ℓ* by (η, N)."""
    figure, axes = plt.subplots(
        len(ETAS),
        len(limits),
        figsize=(2.8 * len(limits), 6.6),
        sharex=True,
        sharey=True,
        layout="constrained",
    )
    colours = ListedColormap([SKY, ORANGE, RED]).with_extremes(bad=GREY)
    for (i, k), ax in np.ndenumerate(axes):
        values, (title, limit) = measured[i, ..., k], limits[k]
        grades = np.where(np.isnan(values), np.nan, np.digitize(values, [limit, 3 * limit]))
        ax.imshow(grades, cmap=colours, vmin=0, vmax=2, origin="lower", aspect="auto", alpha=0.65)
        for (y, x), value in np.ndenumerate(values):
            text = f"{value:.{2 if value < 1 else 1 if value < 10 else 0}f}".replace("nan", "")
            ax.text(x, y, text, ha="center", va="center", fontsize=8)
        for x, ell in enumerate(best[i]):
            y = np.argmin(abs(np.log(ELLS) - np.log(min(ell, 1))))
            ax.add_patch(plt.Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, ec=INK))
        ax.set_xticks(range(len(SIZES)), SIZES.values())
        ax.set_yticks(range(len(ELLS)), ELLS)
        ax.set(xlabel="N", ylabel=f"η = {ETAS[i]}\nℓ / L")
        ax.set_title("" if i else f"{title}, limit {limit:g}", fontsize=10)
        ax.label_outer()
    figure.savefig(DIRECTORY / file_name, dpi=90)


def run_benchmark():
    measured = np.array(
        [
            [
                [
                    measure_discrepancies(fit_beta_sample(total, 128, eta, ell=ell))
                    for total in SIZES
                ]
                for ell in ELLS
            ]
            for eta in ETAS
        ]
    )
    print_header(
        "η",
        "N",
        "ℓ*: Van Vleck, completed, Laplace, two loops, NUTS",
        "raw entropy gap",
        "saddle_ok",
        "fit_ok",
    )
    best = np.empty((len(ETAS), len(SIZES)))
    for (i, k), _ in np.ndenumerate(best):
        eta, total = ETAS[i], list(SIZES)[k]
        report = pf.validate(fit_beta_sample(total, 128, eta), random_seed=0)
        best[i, k], table = report.fit.ell_star, report.summary
        estimates = table.loc["ell_star", [*METHODS, "nuts"]]
        print_row(
            *(eta, f"{total:,}", ", ".join(f"{ell:.3g}" for ell in estimates).replace("inf", "∞")),
            f"{table.loc['entropy gap', 'laplace']:.2f}",
            *("yes" if passed else "no" for passed in (report.saddle_ok, report.fit_ok)),
        )
    for file_name, columns in FIGURES.items():
        plot_map(measured[..., columns], best, list(LIMITS.items())[columns], file_name)
