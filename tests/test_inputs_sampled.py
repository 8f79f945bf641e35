"""Each kind of input reaches NUTS as the same model that the saddle point solved."""

import numpy as np
import pytest

import pmfield as pf

X = np.random.default_rng(0).gamma(3, size=2000)
FITS = {
    "weights": lambda: pf.fit(X, eta=2, weights=np.exp(-X / 4)),
    "counts": lambda: pf.fit(np.arange(7), eta=2, counts=[9, 60, 180, 240, 170, 70, 11]),
    "unequal bins": lambda: pf.fit_histogram(*np.histogram(X, np.geomspace(0.05, 20, 15)), eta=2),
    "heaps": lambda: pf.fit(np.append(X[:1000].round(), X[1000:].round(1)), eta=2),
    "signed weights": lambda: pf.fit(
        np.append(X, np.random.default_rng(1).uniform(0, 12, 2000)),
        eta=2,
        weights=np.repeat([1, -1], [3000, 1000]),
    ),
    "signed weights on a narrow range": lambda: pf.fit(
        np.append(X[X < 5][:1500], np.random.default_rng(1).uniform(1, 5, 1000)),
        eta=2,
        bounds=(0, 5),
        weights=np.repeat([1, -1], [2000, 500]),
    ),
    "point mass": lambda: pf.fit(np.append(X, np.zeros(3000)), eta=2, bounds=(0, None)),
    "angles": lambda: pf.fit(100 * X.round(1), eta=2, bounds=(0, 360), periodic=True),
    "uniform": lambda: pf.fit(np.linspace(0, 1, 1000), eta=2, bounds=(0, 1)),
}


@pytest.mark.parametrize("kind", FITS)
def test_sample_matches_fit_for_each_input_kind(kind):
    fit = FITS[kind]()
    posterior = pf.sample(fit, random_seed=0, progressbar=False)
    x = fit.ppf(np.linspace(0.01, 0.99, 50))
    # Half the largest standard deviation of an empirical cdf, and many Monte Carlo errors.
    assert abs(posterior.cdf(x) - fit.cdf(x)).max() < 0.25 / np.sqrt(fit.sample.total)
    if fit.grid.periodic:
        np.testing.assert_allclose(posterior.pdf([360, -10, 725]), posterior.pdf([0, 350, 5]))
