"""How often bands and intervals hold the truth, and the size and power of the Bayes factor."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

import pmfield as pf
from benchmarks.two_dimensions.accuracy import draw_sample

SIZE, GROUP_SIZE = 1000, 150
_PROBE_COUNT = 400
_INDEX = ["target", "repeat"]
# All have mean 0 and sd 1, like the first group's normal, except the last two.
ALTERNATIVES = {
    "equal": stats.norm(),
    "skewed": stats.gamma(4, -2, 0.5),
    "heavy tails": stats.laplace(0, 0.5**0.5),
    "flat": stats.uniform(-(3**0.5), 12**0.5),
    "wider": stats.norm(0, 1.3),
    "shifted": stats.norm(0.3),
}


def compute_mutual_information(target):
    """By Monte Carlo over the target, with marginal entropies from spacings."""
    points = target.draw(np.random.default_rng(0), 100_000)
    entropies = stats.differential_entropy(points, window_length=100, method="ebrahimi")
    return entropies.sum() + 2 / 400 + np.log(target.pdf(points)).mean()  # Each is low by 1/400.


def measure_joint_coverage(targets, repeat_count):
    """Bands are judged at points drawn from the target."""
    rows = []
    for name, target in targets.items():
        information, probes = (
            compute_mutual_information(target),
            draw_sample(name, target, _PROBE_COUNT, 0),
        )
        for repeat in range(repeat_count):
            fit = pf.fit_joint(*draw_sample(name, target, SIZE, repeat).T, bounds=target.bounds)
            with warnings.catch_warnings(action="ignore", category=pf.SamplingWarning):
                (lower, upper), truth = fit.band(*probes.T), target.pdf(probes)
            low, high = np.quantile(fit.compute_mutual_information_draws(), [0.05, 0.95])
            band = np.mean((lower <= truth) & (truth <= upper))
            rows.append((name, repeat, band, low <= information <= high, fit.diagnostics.ok))
    return pd.DataFrame(rows, columns=[*_INDEX, "band", "information", "mixed"]).set_index(_INDEX)


def measure_conditional_coverage(targets, repeat_count):
    rows = []
    for name, target in targets.items():
        probes = draw_sample(name, target, _PROBE_COUNT // 4, 0)
        for repeat in range(repeat_count):
            x, y = draw_sample(name, target, SIZE, repeat).T
            fit, truth = pf.fit_conditional(y, given=x, bounds=target.bounds), target.pdf(probes)
            with warnings.catch_warnings(action="ignore", category=pf.SamplingWarning):
                lower, upper = fit.band(probes[:, 1], given=probes[:, 0])
            rows.append(
                (name, repeat, np.mean((lower <= truth) & (truth <= upper)), fit.diagnostics.ok)
            )
    return pd.DataFrame(rows, columns=[*_INDEX, "band", "mixed"]).set_index(_INDEX)


def measure_group_power(repeat_count):
    """Rates of detection. The last two columns are tests at 5%, the first by its null quantile."""
    rng, labels, outcomes = np.random.default_rng(0), np.arange(2).repeat(GROUP_SIZE), {}
    for name, second in ALTERNATIVES.items():
        outcomes[name] = []
        for _ in range(repeat_count * (3 if name == "equal" else 1)):
            a, b = rng.standard_normal(GROUP_SIZE), second.rvs(GROUP_SIZE, random_state=rng)
            factor = pf.fit_groups(np.append(a, b), labels).log_bayes_factor
            outcomes[name].append((factor, stats.ks_2samp(a, b).pvalue))
    threshold = np.quantile([factor for factor, _ in outcomes["equal"]], 0.95)
    rates = {
        name: np.mean([(factor > 1, factor > threshold, p < 0.05) for factor, p in rows], axis=0)
        for name, rows in outcomes.items()
    }
    return pd.DataFrame(rates, ["log BF > 1", f"log BF > {threshold:.2f}", "Kolmogorov–Smirnov"]).T
