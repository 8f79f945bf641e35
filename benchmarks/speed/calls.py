"""Every other call that users make, on a small and a large sample."""

import io
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pymc as pm

import pmfield as pf

from .timing import BOUNDS, draw_mixture, format_seconds, print_table, time_interleaved

__all__ = ["run_benchmark"]


def _render_plot(x: np.ndarray) -> None:
    pf.fit(x).plot().figure.savefig(io.BytesIO())
    plt.close()


def _sample_custom_model(x: np.ndarray) -> None:
    grid = pf.Grid(BOUNDS, 256)
    with pm.Model():
        field = pf.DensityField("field", grid, eta=2, ell=pm.LogNormal("ell", 0, 2), pilot=x)
        pf.DensityCounts("counts", grid, field, observed=np.histogram(x, grid.edges)[0])
        pm.sample(chains=4, cores=2, random_seed=0, progressbar=False, quiet=True)


def _build_calls(size: int, seed: int, path: Path) -> dict[str, Callable[[], Any]]:
    rng, x = np.random.default_rng(seed), draw_mixture(size, seed)
    weights, levels, points = rng.random(size), rng.random(10**6), rng.normal(0, 3, 10**6)
    fit, quiet = pf.fit(x), {"random_seed": seed, "progressbar": False}
    posterior, upper = pf.sample(fit, **quiet), np.where(weights < 1 / 3, np.inf, x)
    return {
        "`fit`": lambda: pf.fit(x),
        "`fit`, weighted": lambda: pf.fit(x, weights=weights),
        "`fit`, on a circle": lambda: pf.fit(x, bounds=(-4, 4), periodic=True),
        "`fit`, rounded": lambda: pf.fit(x.round(1)),
        "`fit`, truncated": lambda: pf.fit(x[x > -2], truncation=(-2, None)),
        "`fit_intervals`, a third censored": lambda: pf.fit_intervals(x, upper),
        "`fit`, with noise": lambda: pf.fit(x, noise=0.3),
        "`fit` and its summary": lambda: repr(pf.fit(x)),
        "`fit` and `band`": lambda: pf.fit(x).band(points[:200]),
        "`fit`, `plot` and rendering": lambda: _render_plot(x),
        "`pdf` on 10⁶ points": lambda: fit.pdf(points),
        "`cdf` on 10⁶ points": lambda: fit.cdf(points),
        "`ppf` on 10⁶ points": lambda: fit.ppf(levels),
        "`estimate` of a quantile": lambda: fit.estimate(lambda density: density.ppf(0.9)),
        "`band` of the hazard": lambda: fit.band(points[:200], kind="hazard"),
        "`hdi` and `expect`": lambda: (fit.hdi(0.9), fit.expect(np.abs)),
        "`check_model`": fit.check_model,
        "`summarize_modes`": fit.summarize_modes,
        "`log_evidence` with two loops": lambda: fit.log_evidence(fit.ell_star, "two_loop"),
        "`sample`": lambda: pf.sample(fit, **quiet),
        "`fit` and `validate`, which samples": lambda: pf.validate(pf.fit(x), random_seed=seed),
        "`mcmc_log_evidence`": lambda: pf.mcmc_log_evidence(fit, fit.ell_star, random_seed=seed),
        "`save` a posterior": lambda: posterior.save(path),
        "`load` it": lambda: pf.load(path),
        "`DensityField` under `pm.sample`, compiling included": lambda: _sample_custom_model(x),
        "`learning_curve`, 10 targets at this N": lambda: pf.theory.learning_curve(
            target_eta=1, target_ell=0.2, sizes=[size], repeats=10, **quiet
        ),
    }


def run_benchmark(seed: int) -> None:
    with tempfile.TemporaryDirectory() as directory:
        small, large = (
            _build_calls(size, seed, Path(directory, f"{size}.nc")) for size in (300, 10**6)
        )
        rows = (
            [name, *map(format_seconds, time_interleaved(small[name], large[name], repeats=1))]
            for name in small
        )
        print_table(["Call", "N = 300", "N = 10⁶"], rows)
