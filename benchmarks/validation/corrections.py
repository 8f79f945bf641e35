"""Whether the loop corrections would improve the default fit's leading model."""

import time

import numpy as np
import pandas as pd

import pmfield as pf
from benchmarks.accuracy.score import build_mesh, compute_squared_hellinger
from benchmarks.accuracy.targets import REPORTED
from pmfield.distributions.continuous import ContinuousDensity
from pmfield.distributions.distribution import Distribution
from pmfield.saddle.loops import compute_mean_correction, compute_two_loop
from pmfield.saddle.scale_posterior import EvidenceInterpolant, compute_node_weights

from .cases import print_header, print_row

SIZES = (20, 50, 500, 5000)
REPEATS = 2
VARIANTS = ("one-loop mean", "two-loop posterior of ℓ", "mean of the corrected draws")


def average_saddles(path, scores, expected_counts):
    """`LaplacePath.mean_masses`, for other values at the nodes and then at ℓ = ∞."""
    log_scales = np.array([node.log_scale for node in path.nodes])
    evidence = EvidenceInterpolant(path.model, log_scales, scores[:-1], scores[-1])
    mesh, _, cdf, _ = evidence.integrate_mesh(path.posterior.mesh)
    midpoints, probabilities = (mesh[1:] + mesh[:-1]) / 2, np.diff(cdf)
    on_nodes = probabilities * evidence.compute_decay(midpoints)
    weights = [*compute_node_weights(log_scales, midpoints, on_nodes), 1 - on_nodes.sum()]
    return path.model.compute_masses(np.maximum(weights, 0) @ expected_counts)


def measure_case(target, size, seed):
    """Yield each variant's errors and processor time, over those of the plain fit."""
    x = target.sample(size, seed)
    start = time.process_time()
    fit = pf.fit(x, bounds=target.bounds)
    times = [time.process_time() - start]
    fit, path = fit.leading, fit.path
    saddles = [*path.nodes, path.limit]
    scores = np.array([saddle.score for saddle in saddles])
    counts = np.array([saddle.expected_counts for saddle in saddles])

    def apply_timed(function):
        start = time.process_time()
        values = np.array([function(path.build_gaussian(saddle)) for saddle in saddles])
        times.append(times[0] + time.process_time() - start)
        return values

    masses = [
        average_saddles(path, scores, counts),
        average_saddles(path, scores, counts * apply_timed(compute_mean_correction)),
        average_saddles(path, scores - apply_timed(compute_two_loop), counts),
    ]
    start = time.process_time()
    masses.append(np.exp(fit.draws.log_density).mean(axis=(0, 1)) * fit.grid.spans)
    times.append(times[0] + time.process_time() - start)

    mesh, errors = build_mesh(target, x), []
    for each, seconds in zip(masses, times, strict=True):
        density = Distribution(ContinuousDensity.from_masses(fit.grid, each, fit.tails)).pdf(
            mesh.points
        )
        log_ratios = np.log((mesh.mass + 1e-300) / (density * mesh.widths + 1e-300))
        to_draws = ((each**0.5 - masses[-1] ** 0.5) ** 2).sum() or np.nan
        errors.append(
            [compute_squared_hellinger(mesh, density), mesh.mass @ log_ratios, to_draws, seconds]
        )
    for variant, row in zip(VARIANTS, errors[1:], strict=True):
        yield variant, target.name, size, *np.log(np.divide(row, errors[0]))


def run_benchmark(targets=REPORTED):
    measures = ["squared Hellinger", "Kullback–Leibler", "distance to the posterior mean", "time"]
    cases = [(each, size, seed) for each in targets for size in SIZES for seed in range(REPEATS)]
    rows = [row for case in cases for row in measure_case(*case)]
    table = pd.DataFrame(rows, columns=["variant", "target", "size", *measures])
    print_header("over the plain fit", *measures)
    for variant, group in table.groupby("variant", sort=False):
        by_target = group.groupby("target")[measures].mean()
        ratios = np.exp(by_target.mean())
        cells = (f"{r:.3f} ± {r * e:.3f}" for r, e in zip(ratios, by_target.sem(), strict=True))
        print_row(variant, *(cell.replace("nan ± nan", "") for cell in cells))
    return table
