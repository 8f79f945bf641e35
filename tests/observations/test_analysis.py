"""What the analysis finds in a sample, without a fit."""

import numpy as np
import pytest
from scipy import stats

from pmfield.data.table import read_sample
from pmfield.observations.analysis import analyze_sample

X = np.random.default_rng(0).normal(size=50)


def compute_recording(x, **columns):
    return analyze_sample(read_sample(x, **columns))[1]


def detect_atoms(x):
    """The point masses beside a density. A discrete distribution has none."""
    recording = compute_recording(x)
    return recording.atoms.tolist() if recording.total else []


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_analyze_sample_matches_scipy_effective_size(scale):
    weights = np.random.default_rng(1).lognormal(0, 2, X.size)
    expected = stats.gaussian_kde(X, weights=weights).neff
    observations, recording = analyze_sample(read_sample(X, weights=scale * weights))
    assert recording.total == pytest.approx(expected)
    np.testing.assert_allclose(
        observations.points.multiplicities, expected * weights / weights.sum()
    )


def test_analyze_sample_applies_weight_to_each_repeat():
    weights, counts = np.linspace(1, 3, X.size), np.arange(X.size) % 3
    repeated = compute_recording(np.repeat(X, counts), weights=np.repeat(weights, counts))
    assert compute_recording(X, weights=weights, counts=counts).total == pytest.approx(
        repeated.total
    )


def test_analyze_sample_keeps_continuous_count_at_rounded_atom():
    x = np.repeat(np.arange(7.0), [20, 50, 80, 2000, 80, 50, 20])
    observations, recording = analyze_sample(read_sample(x))
    assert recording.atoms.tolist() == [3]
    assert recording.atom_counts[0] == pytest.approx(1920)
    assert observations.points.count_points(np.array([-1, 2.5, 3.5, 7]))[1] == pytest.approx(80)


def test_analyze_sample_accepts_explicit_atoms():
    _, recording = analyze_sample(read_sample(np.append(X, [9, 9])), atoms=np.array([9.0, 100.0]))
    assert (recording.atoms.tolist(), recording.atom_counts.tolist()) == ([9], [2])
    assert recording.total == 50


def test_analyze_sample_removes_atom_from_large_sample():
    rng = np.random.default_rng(0)
    x = np.where(rng.random(200_000) < 0.5, 0, rng.normal(size=200_000))
    observations, recording = analyze_sample(read_sample(x))
    np.testing.assert_array_equal(observations.points.values, x[x != 0])
    assert recording.atom_counts.tolist() == [np.count_nonzero(x == 0)]


@pytest.mark.parametrize("size", [1000, 100_000])
@pytest.mark.parametrize("sd", [0.3, 0.4, 0.6])
def test_analyze_sample_finds_no_atom_in_peak_narrower_than_step(sd, size):
    assert detect_atoms(np.random.default_rng(0).normal(0, sd, size).round()) == []


def test_analyze_sample_finds_atoms():
    rng = np.random.default_rng(0)
    assert detect_atoms([2] * 10 + [3, 5, 9]) == [2]
    assert detect_atoms(np.append(np.zeros(10**4), [1.5, 2.7, 4])) == [0]
    assert detect_atoms(rng.normal(size=500).clip(-1, 1.5)) == [-1, 1.5]
    assert detect_atoms(np.append(rng.normal(size=500), [0.25] * 20)) == [0.25]
    assert detect_atoms(np.append(rng.gamma(3, size=100).round(1), np.zeros(900))) == [0]
    assert detect_atoms(np.append(np.zeros(10**6), [1.5, 2.7, 4])) == [0]


@pytest.mark.parametrize("size", [30, 1000, 100_000])
def test_analyze_sample_finds_no_atom_in_rounded_or_resampled_values(size):
    rng = np.random.default_rng(size)
    normal = rng.normal(size=size)
    heaped = np.where(rng.random(size) < 0.7, 5 * np.rint(4 * normal), np.rint(20 * normal))
    counted = [rng.poisson(0.5, size), rng.geometric(0.6, size), rng.binomial(20, 0.5, size)]
    for x in [rng.choice(normal, size), normal.round(2), heaped, *counted]:
        assert detect_atoms(x) == []


def test_analyze_sample_finds_dominant_value_among_repeats():
    rng = np.random.default_rng(0)
    x = np.repeat(rng.normal(size=200), rng.geometric(0.2, 200))
    assert detect_atoms(np.append(x, [0.5] * 120)) == [0.5]


def test_analyze_sample_gives_no_mass_to_declared_atom_without_excess():
    x = np.random.default_rng(0).normal(3, 2, 50_000).round()
    recording = analyze_sample(read_sample(x), atoms=np.array([3.0]))[1]
    assert (recording.heap_steps.size, recording.dispersion) == (0, 1)
    assert recording.atom_counts.sum() < 4 * np.sqrt(2 * np.count_nonzero(x == 3))


@pytest.mark.parametrize("sd", [15, 300])
def test_analyze_sample_discounts_resampled_rounded_values(sd):
    rng = np.random.default_rng(0)
    samples = rng.normal(0, sd, (20, 1000)).round()
    assert np.median([compute_recording(x).dispersion for x in samples]) == 1
    # Each row shares its source with a Poisson number of others, whose mean is 2.
    dispersions = [compute_recording(rng.choice(x, 2000)).dispersion for x in samples]
    assert np.median(dispersions) == pytest.approx(3, rel=0.2)


def test_analyze_sample_finds_adjacent_duplicates_in_large_sample():
    x = np.random.default_rng(0).normal(size=200_000)
    assert compute_recording(np.repeat(x, 2)).total == pytest.approx(x.size)
