"""The forms in which draws from a density reach an analyst."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import signal, stats

from benchmarks.accuracy.targets import Target

from .targets import compute_quantiles

__all__ = ["PARTS", "Data", "Form"]

_CHAIN_COUNT = 4
_TRIALS = (80, 121)
_RATIO_SCALE = 250  # The value that a rate of 1 stands for.


class Data(NamedTuple):
    x: np.ndarray | xr.DataArray
    weights: np.ndarray | None = None
    truth: Callable[[np.ndarray], np.ndarray] | None = None  # If it is not the target's pdf.


type Form = Callable[[Target, int, np.random.Generator], Data]


def _draw_values(target: Target, size: int, rng: np.random.Generator) -> np.ndarray:
    return target.sample(size, int(rng.integers(2**32)))


def _draw_clean(target: Target, size: int, rng: np.random.Generator) -> Data:
    return Data(_draw_values(target, size, rng))


def _draw_rounded(target: Target, size: int, rng: np.random.Generator, steps: list[float]) -> Data:
    step = rng.choice(steps, size)
    return Data(step * np.rint(_draw_values(target, size, rng) / step))


def _draw_significant_digits(target: Target, size: int, rng: np.random.Generator) -> Data:
    return Data(np.array([float(f"{value:.2g}") for value in _draw_values(target, size, rng)]))


def _draw_ratios(target: Target, size: int, rng: np.random.Generator) -> Data:
    """k / n for a binomial k. The truth is the density of k / n, with k spread over its step."""
    trials = rng.integers(*_TRIALS, size)
    rates = (_draw_values(target, size, rng) / _RATIO_SCALE).clip(0, 1)
    nodes = (compute_quantiles(target, (np.arange(400) + 0.5) / 400) / _RATIO_SCALE).clip(0, 1)

    def compute_pdf(x: np.ndarray) -> np.ndarray:
        densities = []
        for n in range(_TRIALS[0], _TRIALS[1], 5):
            k = np.arange(n + 1)
            masses = stats.binom.pmf(k[:, None], n, nodes).mean(axis=1)
            densities.append(np.interp(x, _RATIO_SCALE * k / n, masses * n / _RATIO_SCALE, 0, 0))
        return np.mean(densities, axis=0)

    return Data(_RATIO_SCALE * rng.binomial(trials, rates) / trials, truth=compute_pdf)


def _draw_resampled(target: Target, size: int, rng: np.random.Generator) -> Data:
    return Data(rng.choice(_draw_values(target, size, rng), 2 * size))


def _tabulate_log_density(target: Target) -> tuple[np.ndarray, np.ndarray, float]:
    """A mesh, the log-density on it, and the sd of a normal with the same quartiles."""
    mesh = np.sort(target.quantiles)
    scale = np.ptp(compute_quantiles(target, np.array([0.25, 0.75]))) / 1.349
    return mesh, np.log(target.pdf(mesh)), scale


def _draw_metropolis(target: Target, size: int, rng: np.random.Generator, step: float) -> Data:
    """One random-walk chain of ``5 * size`` steps, as a flat array."""
    mesh, log_density, scale = _tabulate_log_density(target)
    state, chain = _draw_values(target, 1, rng)[0], np.empty(5 * size)
    current = np.interp(state, mesh, log_density)
    moves, thresholds = rng.normal(0, step * scale, chain.size), rng.exponential(size=chain.size)
    for i, (move, threshold) in enumerate(zip(moves, thresholds, strict=True)):
        proposed = np.interp(state + move, mesh, log_density, -np.inf, -np.inf)
        if current - proposed < threshold:
            state, current = state + move, proposed
        chain[i] = state
    return Data(chain)


def _draw_autoregressive(target: Target, size: int, rng: np.random.Generator, rho: float) -> Data:
    """A Gaussian AR(1) series of ``5 * size`` steps, mapped to the target's marginal."""
    noise = rng.normal(size=5 * size)
    noise[1:] *= np.sqrt(1 - rho**2)
    return Data(compute_quantiles(target, stats.norm.cdf(signal.lfilter([1], [1, -rho], noise))))


def _draw_nuts(target: Target, size: int, rng: np.random.Generator) -> Data:
    """Four chains of nutpie's NUTS, on the target times a standard normal in a second dimension."""
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc
    from scipy.interpolate import CubicSpline

    # The sampler works in log x if x is bounded, as PyMC does.
    mesh = np.unique(target.quantiles)
    is_log = target.bounds[0] is not None
    nodes = np.log(mesh) if is_log else mesh
    spline = CubicSpline(nodes, np.log(target.pdf(mesh)) + is_log * nodes)
    table = np.linspace(nodes[0], nodes[-1], 4096)
    values, slopes = spline(table), spline(table, 1)

    def compute_log_density(state: np.ndarray) -> tuple[float, np.ndarray]:
        value = np.interp(state[0], table, values, -np.inf, -np.inf) - state[1] ** 2 / 2
        return value, np.array([np.interp(state[0], table, slopes), -state[1]])

    center = nodes[np.searchsorted(target.cdf(mesh), 0.5)]
    model = from_pyfunc(
        2,
        lambda: compute_log_density,
        lambda *_: lambda state: {"u": np.array(state[0])},
        [np.dtype(float)],
        [()],
        ["u"],
        make_initial_point_fn=lambda seed: np.array([center + 0.01, 0.1]),
    )
    options = {"chains": _CHAIN_COUNT, "cores": 1, "tune": 150, "progress_bar": False}
    tree = nutpie.sample(model, draws=size // _CHAIN_COUNT, seed=rng.integers(2**32), **options)
    draws = tree["posterior"]["u"]
    return Data(np.exp(draws) if is_log else draws)


def _draw_importance(
    target: Target, size: int, rng: np.random.Generator, shift: float, spread: float
) -> Data:
    """The proposal is the target with its normal scores scaled and shifted."""
    scores = rng.normal(shift, spread, 2 * size)
    weights = stats.norm.pdf(scores) / stats.norm.pdf(scores, shift, spread)
    return Data(compute_quantiles(target, stats.norm.cdf(scores)), weights)


def _draw_survey(target: Target, size: int, rng: np.random.Generator) -> Data:
    """Poisson sampling from five strata that correlate with x, and rounding to integers."""
    scores = rng.normal(size=5 * size)
    strata = np.digitize(0.6 * scores + 0.8 * rng.normal(size=scores.size), [-1, -0.3, 0.4, 1.2])
    rates = np.array([0.05, 0.1, 0.15, 0.3, 0.6])[strata]
    is_sampled = rng.random(scores.size) < rates
    x = compute_quantiles(target, stats.norm.cdf(scores[is_sampled]))
    return Data(x.round(), 1 / rates[is_sampled])


def _draw_sideband(target: Target, size: int, rng: np.random.Generator) -> Data:
    """A signal on a wider uniform background, and a second background sample of weight −1."""
    low, high = compute_quantiles(target, np.array([0.001, 0.999]))
    low, high = max(low - (high - low) / 3, target.bounds[0] or 0), high + (high - low) / 3
    x = np.append(_draw_values(target, 2 * size, rng), rng.uniform(low, high, 4 * size))
    return Data(x, np.repeat([1.0, -1.0], [4 * size, 2 * size]))


def _draw_mixed_signs(target: Target, size: int, rng: np.random.Generator) -> Data:
    """A fifth of the weights are −1 at any x, as from a perturbative event generator."""
    return Data(_draw_values(target, 3 * size, rng), rng.choice([1, -1], 3 * size, p=[0.8, 0.2]))


PARTS: dict[str, dict[str, Form]] = {
    "clean": {"clean": _draw_clean},
    "ties": {
        "rounded to 1, 5 or 10": partial(_draw_rounded, steps=[1, 5, 10]),
        "rounded to 0.1 or 10": partial(_draw_rounded, steps=[0.1, 10, 10]),
        "two significant digits": _draw_significant_digits,
        "ratios of counts": _draw_ratios,
        "resampled": _draw_resampled,
    },
    "chains": {
        "Metropolis, step 2.4": partial(_draw_metropolis, step=2.4),
        "Metropolis, step 0.3": partial(_draw_metropolis, step=0.3),
        "NUTS": _draw_nuts,
        "AR(1), 0.5": partial(_draw_autoregressive, rho=0.5),
        "AR(1), 0.95": partial(_draw_autoregressive, rho=0.95),
    },
    "weights": {
        "importance, shifted": partial(_draw_importance, shift=-0.8, spread=1),
        "importance, wide": partial(_draw_importance, shift=0.5, spread=1.8),
        "survey": _draw_survey,
    },
    "signed": {"sideband subtraction": _draw_sideband, "mixed signs": _draw_mixed_signs},
}
