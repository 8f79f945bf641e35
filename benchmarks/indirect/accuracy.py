"""The errors of default fits over those of their peers."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from benchmarks.accuracy.score import build_mesh, compute_squared_hellinger
from benchmarks.accuracy.targets import Target

from .cases import LIFETIMES, NON_GAUSSIAN, add_noise, apply_right_censoring, fit_indirect
from .peers import run_extreme_deconvolution, run_oldlogspline

__all__ = ["measure_deconvolution", "measure_survival"]


def measure_survival(seeds: range = range(60)) -> Iterator[tuple[str, str]]:
    """Integrated squared errors up to the last recorded time, where both peers are identified."""
    for size in (100, 1000):
        *ratios, failures = np.transpose([_score_survival(t, size, seeds) for t in LIFETIMES])
        yield f"Survival error over Kaplan–Meier's, N = {size:,}", _format_ratios(ratios[0])
        text = f"{_format_ratios(ratios[1])}; it failed on {failures.sum():.0f} samples"
        yield f"Density error over oldlogspline's, N = {size:,}", text


def measure_deconvolution(seeds: range = range(5)) -> Iterator[tuple[str, str]]:
    """Squared Hellinger errors. The peer's mass outside the true bounds is removed."""
    for size in (300, 2000):
        ratios = np.array([_score_deconvolution(target, size, seeds) for target in NON_GAUSSIAN])
        yield f"Density error over extreme deconvolution's, N = {size:,}", _format_ratios(ratios)


def _score_survival(target: Target, size: int, seeds: range) -> tuple[float, float, int]:
    samples = [apply_right_censoring(target, size, seed) for seed in seeds]
    points = [times.max() * (np.arange(400) + 0.5) / 400 for times, _ in samples]
    survival_errors, density_errors = [], []
    for seed, sample, x, peer_pdf in zip(
        seeds, samples, points, run_oldlogspline(samples, points), strict=True
    ):
        fit, step = fit_indirect("right", target, size, seed), x[1] - x[0]
        peer_sf = stats.ecdf(stats.CensoredData.right_censored(*sample)).sf.evaluate(x)
        survival_errors.append(step * np.square(target.cdf(x) - 1 + [fit.sf(x), peer_sf]).sum(1))
        if peer_pdf is not None and np.isfinite(peer_pdf).all():
            density_errors.append(step * np.square(target.pdf(x) - [fit.pdf(x), peer_pdf]).sum(1))
    failure_count = len(seeds) - len(density_errors)
    return _divide_means(survival_errors), _divide_means(density_errors), failure_count


def _score_deconvolution(target: Target, size: int, seeds: range) -> float:
    errors = []
    for seed in seeds:
        values, sds = add_noise(target, size, seed)
        with np.errstate(over="ignore"):  # In the far tail of SciPy's Gumbel density.
            mesh = build_mesh(target, values)
        weights, means, scales = run_extreme_deconvolution(values, sds)
        peer_pdf = stats.norm.pdf(mesh.points[:, None], means, scales) @ weights
        peer_pdf *= np.clip(mesh.points, *target.bounds) == mesh.points
        pdf = fit_indirect("noise", target, size, seed).pdf(mesh.points)
        errors.append([compute_squared_hellinger(mesh, each) for each in (pdf, peer_pdf)])
    return _divide_means(errors)


def _divide_means(errors: list) -> float:
    ours, peer = np.mean(errors, axis=0)
    return float(ours / peer)


def _format_ratios(ratios: np.ndarray) -> str:
    return f"{stats.gmean(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"
