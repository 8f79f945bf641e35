"""The edges of the fit's 90% band against 20,000 NUTS draws: the largest error, in band widths."""

import numpy as np

from .cases import (
    EXACT_DATASETS,
    fit_dataset,
    fit_sparse_mixture,
    print_header,
    print_row,
    sample_posterior,
)


def measure_band_discrepancy(fit):
    """Over the cells where the density is above 5% of its peak."""
    posterior = sample_posterior(fit, draws=5000)
    density = posterior.pdf(fit.grid.centers)
    x = fit.grid.centers[density > 0.05 * density.max()]
    lower, upper = edges = np.array(posterior.band(x))
    return f"{(abs(fit.band(x) - edges) / (upper - lower)).max():.3f}"


def run_benchmark():
    etas = ("auto", 1, 2, 3)
    print_header("data", "default", "η = 1", "η = 2", "η = 3", "default, grid_size=1024")
    for name in EXACT_DATASETS:
        fine = fit_dataset(name, grid_size=1024)  # Rounded data may get fewer cells.
        discrepancies = [measure_band_discrepancy(fit_dataset(name, eta)) for eta in etas]
        print_row(
            name, *discrepancies, f"{measure_band_discrepancy(fine)} ({fine.grid.size:,} cells)"
        )
    print_header(
        "sparse mixture", *(f"sample {seed}" for seed in range(3)), "sample 0, 1,024 cells"
    )
    for total in (10, 30):
        fits = [
            *(fit_sparse_mixture(total, seed) for seed in range(3)),
            fit_sparse_mixture(total, 0, 1024),
        ]
        print_row(f"N = {total}", *map(measure_band_discrepancy, fits))
