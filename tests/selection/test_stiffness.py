import numpy as np
import pytest
from scipy import stats

import pmfield as pf
from pmfield.likelihoods.multinomial import build_multinomial
from pmfield.priors.scale import ScalePrior
from pmfield.saddle.model import Model
from pmfield.saddle.newton import solve_saddle
from pmfield.selection.evidence import approximate_log_evidence
from pmfield.selection.stiffness import MAX_CONTRAST, compute_energy_and_leverage, fit_local_scale


def draw_peaked_mixture(seed, size=5000):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(size) < 0.2, rng.normal(1, 0.05, size), rng.normal(size=size))


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("eta", [1, 2, 3, 4])
def test_compute_energy_and_leverage_matches_dense_algebra(eta, periodic):
    rng, size = np.random.default_rng(eta), 24
    counts, looseness = rng.poisson(30, size).astype(float), rng.uniform(0.5, 2, size)
    grid = pf.Grid((0, 1), size, periodic)
    likelihood = build_multinomial(counts)
    model = Model(grid, likelihood, eta, ScalePrior.from_length(1), looseness=looseness)
    saddle = solve_saddle(model.prior, likelihood, np.log(2 / size))

    cells = np.arange(size if periodic else size - eta)
    difference = np.diff(np.eye(size)[np.arange(cells.size + eta) % size], eta, axis=0)
    cell_indices = (cells + eta // 2) % size
    rows = difference * 2 ** (eta - 0.5) / looseness[cell_indices, None]
    covariance = np.linalg.inv(rows.T @ rows + np.diag(saddle.expected_counts))
    expected = np.zeros((2, size))
    expected[:, cell_indices] = (rows @ saddle.phi) ** 2, 1 - np.diag(rows @ covariance @ rows.T)
    np.testing.assert_allclose(
        compute_energy_and_leverage(model.prior, likelihood, saddle), expected, atol=1e-9
    )


@pytest.mark.parametrize("periodic", [False, True])
def test_fit_local_scale_increases_looseness_at_narrow_peak(periodic):
    options = {"bounds": (-5, 5), "periodic": periodic, "grid_size": 512}
    model = pf.fit(draw_peaked_mixture(0), eta=3, **options).model
    result = fit_local_scale(model, approximate_log_evidence(model)[1])
    looseness = result.model.looseness
    assert abs(model.grid.centers[looseness.argmax()] - 1) < 0.25
    assert 10 < looseness.max() / looseness.min() <= np.hypot(MAX_CONTRAST, 1)
    assert result.gain > result.net_gain > 10
    # result.saddle must be the saddle of result.model.
    recomputed = solve_saddle(result.model.prior, model.likelihood, result.saddle.log_scale)
    assert recomputed.score == pytest.approx(result.saddle.score, abs=0.05)


def test_fit_local_scale_reduces_error():
    t = np.linspace(-6, 6, 6001)
    truth = 0.2 * stats.norm.pdf(t, 1, 0.05) + 0.8 * stats.norm.pdf(t)

    def compute_error(seed, stiffness):
        fit = pf.fit(draw_peaked_mixture(seed), coordinate="linear", stiffness=stiffness)
        return np.sum((np.sqrt(fit.pdf(t)) - np.sqrt(truth)) ** 2)

    assert all(
        compute_error(seed, "auto") < 0.7 * compute_error(seed, "uniform") for seed in range(4)
    )
