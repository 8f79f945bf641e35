"""Reports over repeated seeds: the scatter of each NUTS figure over its stated error."""

import numpy as np
import pandas as pd

import pmfield as pf

from .cases import (
    compute_rms,
    fit_beta_sample,
    fit_dataset,
    fit_sparse_mixture,
    print_header,
    print_row,
)

SEEDS = 25
ROWS = {
    "ℓ*": "ell_star",
    "bound": "ell lower bound",
    "ℓ 5%": "ell 5%",
    "ℓ 50%": "ell median",
    "ℓ 95%": "ell 95%",
    "Occam": "occam",
    "density": "density at x",
    "band 5%": "band 5%",
    "band 95%": "band 95%",
    "entropy": "entropy$",
    "its sd": "entropy sd$",
}


def extract_estimates(report, ell):
    """Each row's value and error. The Occam factor is taken at one ``ell`` for all seeds."""
    table, occam = report.summary[["nuts", "nuts_mcse"]], report.occam
    gap = [occam["nuts"] - occam["laplace"], occam["nuts_mcse"]]
    found = {"Occam": [np.interp(np.log(ell), np.log(occam.index), each) for each in gap]}
    for name, pattern in ROWS.items():
        if name != "Occam" and len(match := table[table.index.str.match(pattern)]):
            found[name] = match.iloc[0].tolist()
    return pd.DataFrame(found, index=["value", "error"]).reindex(columns=list(ROWS))


def run_benchmark():
    normal = np.random.default_rng(0).normal(size=200)
    fits = {
        "eruptions, η = 2": fit_dataset("eruptions", 2, grid_size=128),
        "galaxies, default": fit_dataset("galaxies", grid_size=128),
        "Beta, N = 10, η = 1": fit_beta_sample(10, 64, 1),
        "sparse mixture, N = 30": fit_sparse_mixture(30, 0),
        "plateau, N = 200": pf.fit(normal, eta=3, grid_size=64),
    }
    print_header("fit", *ROWS, "true verdicts")
    pooled = []
    for case, (name, fit) in enumerate(fits.items()):
        ell, rng = fit.model.to_ell(fit.path.posterior.ppf(0.3)), np.random.default_rng(case)
        found, checks = [], np.zeros(3, int)
        for _ in range(SEEDS):
            report = pf.validate(fit, random_seed=rng)
            found.append(extract_estimates(report, ell))
            checks += [report.saddle_ok, report.fit_ok, report.sampler_ok]
        values, errors = np.moveaxis(found, 1, 0)
        values[~np.isfinite(values)] = np.nan
        pooled.append(values.std(axis=0, ddof=1) / np.sqrt(np.mean(errors**2, axis=0)))
        ratios = (f"{ratio:.2f}" if ratio > 0 else "" for ratio in pooled[-1])
        print_row(name, *ratios, ", ".join(map(str, checks)))
    print_row(
        "pooled", *(f"{compute_rms(each[each > 0]):.2f}" for each in np.transpose(pooled)), ""
    )
    print(f"\nThe checks are saddle_ok, fit_ok and sampler_ok, out of {SEEDS}.")
