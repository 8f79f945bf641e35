import dataclasses
from pathlib import Path

import numpy as np
import pytest

import pmfield as pf


def fit_with_atom(seed):
    x = np.append(np.random.default_rng(seed).normal(size=200), np.full(100, 9.0))
    return pf.fit(x, eta=2, grid_size=16, coordinate="linear", atoms=[9])


@pytest.mark.parametrize(
    "get_draws",
    [
        lambda fit: fit.draws.log_density[..., 8].ravel(),
        lambda fit: fit.laplace.draws.log_density[..., 8].ravel(),
        lambda fit: fit.draw_mixture_weights(4000)[:, 1],
    ],
    ids=["corrected", "laplace", "dirichlet"],
)
def test_draws_of_different_data_are_uncorrelated(get_draws):
    first, second = (get_draws(fit_with_atom(seed))[:4000] for seed in (1, 2))
    assert abs(np.corrcoef(first, second)[0, 1]) < 4 / np.sqrt(2000)  # 2,000 is the target ESS.


def test_band_is_reproducible_after_refit_and_reload(tmp_path):
    fit, x = fit_with_atom(1), [-1, 0, 1]
    fit.save(tmp_path / "fit.nc", draws=False)
    np.testing.assert_allclose(fit_with_atom(1).band(x), fit.band(x), rtol=1e-13)
    np.testing.assert_allclose(pf.load(tmp_path / "fit.nc").band(x), fit.band(x), rtol=1e-13)


def test_mixture_weights_keep_the_stream_of_format_1():
    assert pf.load(Path(__file__).parents[1] / "io" / "format_1" / "fit.nc").sample.seed == 0
    fit = fit_with_atom(1)
    fit = pf.Fit(fit.paths, dataclasses.replace(fit.sample, seed=0), fit.record, fit.tails)
    expected = np.random.default_rng(0).dirichlet([200, 100], 4000)
    np.testing.assert_array_equal(fit.draw_mixture_weights(4000), expected)
