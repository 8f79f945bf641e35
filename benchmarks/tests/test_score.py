"""The benchmark's error measure against closed forms."""

import numpy as np
import pytest
from scipy import special, stats

from benchmarks.accuracy.score import build_mesh, compute_squared_hellinger
from benchmarks.accuracy.targets import REPORTED, TUNING, Target


def score_estimate(truth, pdf):
    target = Target("truth", (truth,))
    mesh = build_mesh(target, target.sample(500, seed=0))
    return compute_squared_hellinger(mesh, pdf(mesh.points))


@pytest.mark.parametrize(
    ("truth", "estimate", "overlap"),
    [
        (stats.norm(), stats.norm(0.02), np.exp(-(0.02**2) / 8)),
        (stats.norm(), stats.norm(0, 5), np.sqrt(10 / 26)),
        (
            stats.gamma(0.5),
            stats.gamma(0.7),
            special.gamma(0.6) / np.sqrt(special.gamma([0.5, 0.7]).prod()),
        ),
        (stats.arcsine(), stats.uniform(), special.beta(0.75, 0.75) / np.sqrt(np.pi)),
        (stats.pareto(1), stats.pareto(2), 2 * np.sqrt(2) / 3),
        (stats.expon(), stats.laplace(), np.sqrt(0.5)),
    ],
    ids=["close", "wide", "singular", "singular at both ends", "heavy tail", "outside support"],
)
def test_compute_squared_hellinger_matches_closed_form(truth, estimate, overlap):
    assert score_estimate(truth, estimate.pdf) == pytest.approx(1 - overlap, rel=2e-3)


def test_compute_squared_hellinger_clips_and_normalizes_estimate():
    truth = stats.expon()
    assert score_estimate(truth, lambda x: np.where(x < 0, -1, 3 * truth.pdf(x))) < 1e-20


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_compute_squared_hellinger_rejects_estimate_without_finite_mass(value):
    with pytest.raises(ValueError, match="cannot be normalised"):
        score_estimate(stats.norm(), lambda x: np.full_like(x, value))


@pytest.mark.parametrize("target", REPORTED + TUNING, ids=lambda target: target.name)
def test_build_mesh_and_target_sample_match_cdf(target):
    x = target.sample(500, seed=0)
    mesh = build_mesh(target, x)
    expected = target.cdf(mesh.points + mesh.widths / 2)
    np.testing.assert_allclose(mesh.mass.cumsum(), expected, atol=2e-4)
    assert stats.kstest(x, target.cdf).pvalue > 1e-4
