"""How often 90% bands hold the truth."""

import time
import warnings
from collections.abc import Iterator

import numpy as np

import pmfield as pf

from .cases import KINDS, LIFETIMES, compute_quantiles, fit_indirect

__all__ = ["measure_coverage"]

_SIZE = 300
_LEVELS = np.linspace(0.05, 0.95, 19)


def measure_coverage(seeds: range = range(12)) -> Iterator[tuple[str, str]]:
    """Pointwise coverage at 19 quantiles, with its standard error over the samples."""
    fit_indirect("right", LIFETIMES[0], _SIZE, 0).band(1.0)  # Loads the compiled code.
    for kind in KINDS:
        rows = []
        for target in LIFETIMES:
            x = compute_quantiles(target, _LEVELS)
            for seed in seeds:
                fit, start = fit_indirect(kind, target, _SIZE, seed), time.process_time()
                with warnings.catch_warnings(action="ignore", category=pf.SamplingWarning):
                    bands = np.array([fit.band(x), fit.band(x, kind="cdf")])
                truth = np.array([target.pdf(x), target.cdf(x)])
                coverages = ((bands[:, 0] <= truth) & (truth <= bands[:, 1])).mean(axis=1)
                rows.append([*coverages, time.process_time() - start, not fit.diagnostics.ok])
        pdf, cdf, seconds, failures = np.transpose(rows)
        text = (
            f"pdf {_format_mean(pdf)}, cdf {_format_mean(cdf)}; median {np.median(seconds):.2f} s, "
            f"longest {seconds.max():.1f} s; {failures.sum():.0f} of {len(rows)} mixed poorly"
        )
        yield f"90% bands, {kind}", text


def _format_mean(values: np.ndarray) -> str:
    return f"{values.mean():.2f} ± {values.std(ddof=1) / np.sqrt(values.size):.2f}"
