import arviz as az
import numpy as np
import pymc as pm
import pytest
from matplotlib.figure import Figure
from scipy import stats

import pmfield as pf

GRID = pf.Grid((-8, 8), 128)
RNG = np.random.default_rng(0)
MEANS = RNG.normal([-1, 2], 0.1, (2, 400, 2))
LOG_ELLS = RNG.normal(size=(2, 400))


@pytest.fixture(scope="module")
def model():
    with pm.Model(coords={"group": ["a", "b"]}) as model:
        ell = np.array([1, 3]) * pm.math.exp(pm.Normal("log_ell"))
        pf.DensityField("batch", GRID, eta=2, ell=ell, dims=("group", "cell"))
        pf.DensityField("single", GRID, eta=2, ell=4, dims="cell")
    return model


@pytest.fixture(scope="module")
def tree():
    """Draws of unit normal densities whose means vary."""
    masses = np.diff(stats.norm.cdf(GRID.edges, MEANS[..., None]))
    fields = np.log(np.maximum(masses, 1e-14) / GRID.widths)
    return az.from_dict(
        {"posterior": {"log_ell": LOG_ELLS, "batch": fields, "single": fields[:, :, 0]}},
        coords={"group": ["a", "b"]},
        dims={"batch": ["group", "cell"], "single": ["cell"]},
    )


def test_extract_posterior_matches_known_draws_of_batch(model, tree):
    posteriors = pf.extract_posterior(tree, model["batch"])
    assert list(posteriors) == ["a", "b"]
    for index, posterior in enumerate(posteriors.values()):
        means = MEANS[..., index].ravel()
        x = means.mean() + np.array([-1.5, 1])
        pdfs = stats.norm.pdf(x, means[:, None])
        np.testing.assert_allclose(posterior.pdf(x), pdfs.mean(axis=0), rtol=1e-3)
        np.testing.assert_allclose(posterior.band(x), np.quantile(pdfs, [0.05, 0.95], 0), 5e-3)
        assert posterior.ppf(0.5) == pytest.approx(means.mean(), abs=1e-3)
        expected = LOG_ELLS + np.log([1, 3][index] / 16)
        np.testing.assert_allclose(posterior.draws.log_scale, expected)


def test_extract_posterior_accepts_name_in_context(model, tree):
    with model:
        posterior = pf.extract_posterior(tree, "single")
    assert "median 4," in repr(posterior)
    [line] = posterior.plot(Figure().subplots()).lines
    np.testing.assert_allclose(line.get_ydata(), posterior.pdf(line.get_xdata()))
    with pytest.raises(TypeError, match="DataTree"):
        posterior.loo()


def test_extract_posterior_tolerates_missing_ell(model, tree):
    subset = az.from_dict({"posterior": {"batch": tree.posterior["batch"].values}})
    posterior = pf.extract_posterior(subset, model["batch"])[1]
    assert np.isnan(posterior.draws.log_scale).all()
    assert posterior.mean() == pytest.approx(MEANS[..., 1].mean(), abs=1e-3)


def test_extract_posterior_rejects_invalid_arguments(model, tree):
    for field in ("single", model["log_ell"]):
        with pytest.raises(TypeError, match="must be a DensityField"):
            pf.extract_posterior(tree, field)
    with pytest.raises(ValueError, match="no variable 'single'"):
        pf.extract_posterior(az.from_dict({"posterior": {"x": LOG_ELLS}}), model["single"])
    with pytest.raises(ValueError, match="has shape"):
        pf.extract_posterior(tree.isel(cell=slice(9)), model["single"])
