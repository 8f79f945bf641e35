"""Elapsed time against SciPy's KDE and an HSGP model, and its growth with N."""

import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
from scipy import stats

import pmfield as pf
from benchmarks.two_dimensions.accuracy import draw_sample
from benchmarks.two_dimensions.targets import JOINT


def time_call(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def fit_and_evaluate(points, queries, bounds=None):
    return pf.fit_joint(*points.T, bounds=bounds).pdf(*queries.T)


def measure_fit_times(repeat_count):
    """Median seconds to fit 20,000 points and evaluate 10,000, with both methods in turn."""
    rows = []
    for name, target in JOINT.items():
        for repeat in range(repeat_count):
            points, queries = (draw_sample(name, target, size, repeat) for size in (20_000, 10_000))
            if not rows:
                fit_and_evaluate(points, queries)  # Loads the compiled kernels.
            own = time_call(fit_and_evaluate, points, queries, target.bounds)[0]
            peer = time_call(stats.gaussian_kde(points.T), queries.T)[0]
            rows.append((name, own, peer, peer / own))
    table = pd.DataFrame(rows, columns=["target", "pmfield", "SciPy", "speedup"])
    return table.groupby("target", sort=False).median()


def measure_scaling():
    rows = {}
    pf.fit_joint(*draw_sample("scaling", JOINT["crescent"], 1000, 0).T)  # Loads the kernels.
    for size in (10**5, 10**6, 10**7):
        points = draw_sample("scaling", JOINT["crescent"], size, 0)
        seconds = time_call(pf.fit_joint, *points.T)[0]
        tracemalloc.start()
        pf.fit_joint(*points.T)
        rows[size] = seconds, tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    return pd.DataFrame(rows, ["seconds", "peak MB"]).T


def measure_sampler_rates(draws=300):
    """The least ESS of the log-density at six points, for each second of tuning and drawing."""
    import nutpie
    import pymc as pm
    from arviz_stats.base import array_stats

    points = draw_sample("sampler", JOINT["four clusters"], 2000, 0)
    fit, probes = pf.fit_joint(*points.T), points[:6]
    with warnings.catch_warnings(action="ignore", category=pf.SamplingWarning):
        pf.sample(fit, draws=4, tune=1, chains=2, progressbar=False)  # Compiles the model.
    seconds, posterior = time_call(
        lambda: pf.sample(fit, draws=draws, chains=2, random_seed=0, progressbar=False)
    )
    rates = {"pmfield": posterior.diagnostics.ess / seconds}
    print(f"pmfield: {seconds:.1f} s, {posterior.diagnostics}", flush=True)

    counts, *edges = np.histogram2d(*points.T, 40)
    centers = np.stack(np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges), indexing="ij"), -1)
    with pm.Model() as model:
        kernel = pm.HalfNormal("amplitude", 10) ** 2 * pm.gp.cov.Matern52(
            2, ls=pm.LogNormal("ell", 1, 1)
        )
        field = pm.gp.HSGP([20, 20], c=1.5, cov_func=kernel).prior("field", centers.reshape(-1, 2))
        log_masses = pm.Deterministic("log_masses", pm.math.log_softmax(field))
        pm.Potential("likelihood", counts.ravel() @ log_masses)
    compiled = nutpie.compile_pymc_model(model)
    seconds, tree = time_call(
        lambda: nutpie.sample(compiled, draws=draws, tune=300, chains=2, seed=0, progress_bar=False)
    )
    cells = np.histogram2d(*probes.T, edges)[0].ravel().nonzero()[0]
    series = [
        *np.moveaxis(tree["posterior"]["log_masses"].values[..., cells], -1, 0),
        tree["posterior"]["ell"].values,
    ]
    return pd.Series(rates | {"HSGP": array_stats.ess(np.array(series)).min() / seconds})
