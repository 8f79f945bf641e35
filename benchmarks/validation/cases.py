"""The fits that several parts measure, and the tables that they print."""

import numpy as np

import pmfield as pf

__all__ = [
    "EXACT_DATASETS",
    "compute_rms",
    "fit_beta_sample",
    "fit_dataset",
    "fit_sparse_mixture",
    "print_header",
    "print_row",
    "sample_posterior",
]

EXACT_DATASETS = ("eruptions", "waiting", "galaxies", "rivers", "wind")
_SUPPORTS = {"wind": {"bounds": (0, 360), "periodic": True}, "recurrence": {"bounds": (0, None)}}


def fit_beta_sample(total, cells, eta, seed=0, extra=0, **options):
    """The plain model for a Beta(2, 5) sample on (0, 1), with ``extra`` counts added."""
    x = np.random.default_rng([total, seed]).beta(2, 5, total)
    counts, edges = np.histogram(x, cells, (0, 1))
    return pf.fit_histogram(counts + extra, edges, eta=eta, **options)


def fit_sparse_mixture(total, seed, cells=100):
    """⅔ N(−2, 1) + ⅓ N(2, 1), inside wide and mostly empty bounds."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=total) + np.where(rng.random(total) < 2 / 3, -2, 2)
    return pf.fit(x, eta=3, bounds=(-15, 15), grid_size=cells)


def fit_dataset(name, eta="auto", **options):
    return pf.fit(pf.datasets.load(name), eta=eta, **_SUPPORTS.get(name, {}), **options)


def sample_posterior(fit, seed=0, **options):
    return pf.sample(fit, random_seed=seed, progressbar=False, **options)


def compute_rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def print_header(*names):
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
