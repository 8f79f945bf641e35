from collections import Counter

import astropy.units as u
import numpy as np
import pandas as pd
import pint
import pyarrow as pa
import pytest
import xarray as xr
from astropy.table import Column

import pmfield as pf
from pmfield.mcmc.draws import Draws
from pmfield.results.posterior import Posterior
from pmfield.theory.family import Family

X = np.random.default_rng(0).normal(5, 1, 200)
REGISTRY = pint.UnitRegistry()


@pytest.fixture(scope="module")
def fit():
    return pf.fit(X, eta=2, grid_size=16)


def test_fit_drops_nulls_of_chunked_dictionary_column(fit):
    chunks = [pa.array([*part, None]).dictionary_encode() for part in (X[:90], X[90:])]
    column = pa.chunked_array(chunks)
    series = pd.Series(pd.arrays.ArrowExtensionArray(column))
    for container in (column, pa.table({"x": column}), series):
        sample = pf.fit(container, eta=2).sample
        np.testing.assert_array_equal(sample.values, X)
        assert sample.missing == 2
    assert np.flatnonzero(np.isnan(fit.cdf(column))).tolist() == [90, 201]


@pytest.mark.parametrize("argument", ["weights", "counts"])
@pytest.mark.parametrize("convert", [pd.Series, pd.Series.to_frame, pd.Series.to_xarray])
def test_fit_refuses_amounts_with_different_index(argument, convert):
    x, amounts = convert(pd.Series(X)), pd.Series(np.arange(X.size) + 1)
    with pytest.raises(ValueError, match=f"{argument} and x have different indexes"):
        pf.fit(x, **{argument: convert(amounts[::-1])})
    actual = pf.fit(x, eta=2, **{argument: convert(amounts)}).sample.multiplicities
    np.testing.assert_allclose(actual / actual[0], amounts)


@pytest.mark.parametrize("km, m", [(u.km, u.m), (REGISTRY.km, REGISTRY.m)], ids=["astropy", "pint"])
def test_quantities_are_refused_except_as_data(fit, km, m):
    assert pf.fit(X * km, eta=2, grid_size=16).cdf(5) == fit.cdf(5)
    methods = ["pdf", "logpdf", "cdf", "sf", "ppf", "isf", "band", "pdf_draws", "log_evidence"]
    for method in methods:
        for query in (5000 * m, [4000, 5000] * m, [[5000 * m]]):
            with pytest.raises(TypeError, match="has the unit"):
                getattr(fit, method)(query)
    options = {"bounds": (0 * m, 9000 * m), "atoms": [5] * m, "ell": 5 * m, "resolution": 5 * m}
    for name, value in options.items():
        with pytest.raises(TypeError, match=f"^{name} "):
            pf.fit(X * km, eta=2, **{name: value})
    with pytest.raises(TypeError, match="x has the unit"):
        pf.fit([1 * km, 500 * m])


def test_cdf_refuses_wrapped_quantities(fit):
    for query in (Column([5000.0], unit="m"), xr.DataArray([5000.0] * REGISTRY.m)):
        with pytest.raises(TypeError, match="x has the unit"):
            fit.cdf(query)
    assert fit.cdf(Column([5.0])) == fit.cdf(pd.Series([5.0], ["unit"])) == fit.cdf(5)


def test_rvs_uses_global_seed(fit):
    np.random.seed(3)  # noqa: NPY002
    np.testing.assert_array_equal(fit.rvs(5), fit.ppf(np.random.RandomState(3).random(5)))


def test_fit_accepts_rare_values_between_large_atoms():
    fit = pf.fit([0, 1, 0.2, 0.4, 0.7], counts=[500000, 500000, 1, 1, 1], atoms=[0, 1])
    expected, _ = np.histogram([0.2, 0.4, 0.7], fit.grid.edges)
    np.testing.assert_array_equal(fit.model.likelihood.counts, expected)
    np.testing.assert_array_equal(fit.sample.atom_counts, [500000, 500000])


def test_fit_accepts_counter_views():
    counter = Counter(X.round(1))
    fit = pf.fit(counter.keys(), counts=counter.values())
    np.testing.assert_array_equal(fit.masses, pf.fit(X.round(1)).masses)


def test_draws_of_defaults_to_available_draws(fit):
    draws = Draws(*(part[:, :10] for part in fit.draws))
    short = Posterior(fit.model, fit.sample, fit.tails, draws, {})
    assert short.draws_of(lambda density: density.mean()).shape == (40,)
    assert short.pdf_draws([4, 5]).shape == (40, 2)


def test_family_keeps_tied_points():
    x = np.append(X, np.full(100, 5.0))
    family = Family(x, (0, 10), "legendre", 1)
    assert family.size == 300
    assert family.sums[0] == pytest.approx(np.sqrt(3) * (x / 5 - 1).sum())


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda fit: pf.fit_histogram([1e18, 2e18, 1e18], range(4)), "counts sum to"),
        (lambda fit: pf.fit([1, 2, 3], counts=[1e18, 2e18, 1e18]), "counts sum to"),
        (lambda fit: pf.fit(X, polynomial_sd=1e-300), "polynomial_sd must be between"),
        (lambda fit: fit.estimate(3), "function must be callable"),
        (lambda fit: fit.draws_of(3), "function must be callable"),
        (lambda fit: fit.estimate(float, count=None), "count must be an integer"),
        (lambda fit: fit.pdf_draws(np.zeros(10**6), 1000), "count × x.size"),
    ],
)
def test_public_calls_name_invalid_argument(fit, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(fit)


def test_draws_past_memory_limit_are_refused():
    fit = pf.fit(X, eta=1, ell=1.0, grid_size=65_536, stiffness="uniform")
    for call in (fit.band, fit.laplace.band, fit.pdf_draws, lambda x: fit.to_arviz()):
        with pytest.raises(ValueError, match="draws × grid_size"):
            call(5)
