"""How the error of each order of the saddle-point expansion changes with the sample size."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from pmfield.arguments import check_count, check_seed
from pmfield.grids.grid import MAX_CELLS
from pmfield.saddle.terms import OCCAM_METHODS
from pmfield.theory.learning import check_sizes
from pmfield.theory.targets import draw_target

__all__ = ["measure_evidence_errors"]


def measure_evidence_errors(
    *,
    sizes: Iterable[float],
    repeats: int,
    ell: float = 0.2,
    grid_size: int = 2048,
    random_seed: Any = None,
) -> xr.DataArray:
    """Each log evidence less the exact one, in nats, over approximation, size and repeat.

    Each repeat draws a target with η = 1 and scale ``ell``. The learner has the same η and ℓ, and
    free ends, so `pmfield.exact_log_evidence` gives the truth with no Monte Carlo error.

    Parameters
    ----------
    sizes
        The numbers of points.
    grid_size
        The number of cells. Van Vleck's formulas need many more than √(N/ℓ).
    """
    from pmfield.api.fitting import fit_histogram
    from pmfield.api.validating import exact_log_evidence

    totals, rng = check_sizes(sizes), check_seed(random_seed)
    repeats = check_count("repeats", repeats, 1, 10_000)
    edges = np.linspace(0, 1, check_count("grid_size", grid_size, 2, MAX_CELLS) + 1)
    errors = np.empty((len(OCCAM_METHODS), len(totals), repeats))
    for repeat in range(repeats):
        masses = np.diff(draw_target(1, ell, random_seed=rng).cdf(edges))
        for index, total in enumerate(totals):
            fit = fit_histogram(rng.multinomial(total, masses), edges, eta=1, ell=ell)
            saddle = fit.saddle()
            exact = saddle.occam + saddle.log_evidence - exact_log_evidence(fit, ell)
            errors[:, index, repeat] = [exact - method(saddle) for method in OCCAM_METHODS.values()]
    coordinates = {
        "approximation": list(OCCAM_METHODS),
        "size": totals,
        "repeat": np.arange(repeats),
    }
    return xr.DataArray(errors, coordinates, name="error", attrs={"units": "nats"})
