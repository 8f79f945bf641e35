import numpy as np
import pytest
from scipy.special import logsumexp

import pmfield as pf
from pmfield.data.table import read_sample
from pmfield.grids.warp import Warp
from pmfield.observations.analysis import analyze_sample
from pmfield.selection.evidence import approximate_log_evidence, build_shared_grids
from pmfield.selection.grid_builder import GridBuilder


@pytest.mark.parametrize("size", [30, 3000])
@pytest.mark.parametrize("eta", [1, 2, 3])
def test_approximate_log_evidence_matches_quadrature_over_ell(eta, size):
    rng = np.random.default_rng(size)
    x = rng.normal(size=size) + 3 * (rng.random(size) < 0.4)
    fit = pf.fit(x, eta=eta, bounds=(-5, 8), grid_size=128, polynomial_sd=3)
    log_scales, step = np.linspace(-7, 12, 400, retstep=True)
    weights = fit.log_evidence(13 * np.exp(log_scales)) + fit.model.compute_log_scale_prior(
        log_scales
    )
    evidence, saddle = approximate_log_evidence(fit.model)
    assert evidence == pytest.approx(logsumexp(weights) + np.log(step), abs=0.3)
    assert np.interp(saddle.log_scale, log_scales, weights) > weights.max() - 2


@pytest.mark.parametrize("decimals", [1, 15])
def test_build_shared_grids_gives_same_histogram_for_every_warp(decimals):
    x = np.random.default_rng(0).standard_t(2, 500).round(decimals)
    builder = GridBuilder(analyze_sample(read_sample(x), (-np.inf, np.inf))[0])
    warps = [Warp(), Warp("arcsinh", 0.0, 1.0), Warp("arcsinh", 0.5, 0.2)]
    histograms = []
    for grid in build_shared_grids(builder, warps, 100):
        counts = builder.count_points(grid)
        histograms.append(np.array([grid.edges[:-1], grid.edges[1:], counts])[:, counts > 0])
    assert histograms[0][2].sum() == pytest.approx(500)
    np.testing.assert_array_equal(histograms[1], histograms[0])
    np.testing.assert_array_equal(histograms[2], histograms[0])
