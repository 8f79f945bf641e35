import numpy as np
import pytest

import pmfield as pf
from pmfield.io.migrations import _restore_rows
from pmfield.io.pointwise import list_points

RNG = np.random.default_rng(0)
ROUNDED = RNG.permutation(np.repeat(np.arange(7.0), [20, 50, 80, 2000, 80, 50, 20]))
CONTINUOUS = RNG.permutation(np.append(RNG.normal(size=80), np.repeat([0.0, 5.0], [30, 10])))
CASES = {"rounded": (ROUNDED, [3]), "continuous": (CONTINUOUS, [-7, 0, 5])}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("counted", [False, True])
def test_observed_data_equals_input(case, weighted, counted, tmp_path):
    (x, atoms), rng = CASES[case], np.random.default_rng(1)
    weights = rng.uniform(0.5, 2, x.size) if weighted else None
    counts = rng.integers(1, 4, x.size) if counted else None
    fit = pf.fit(x, weights=weights, counts=counts, atoms=atoms, eta=2, grid_size=16)
    fit.save(tmp_path / "fit.nc", draws=False)
    repeats = counts if counted else 1
    expected = np.repeat(weights if weighted else np.ones(x.size), repeats)
    for result in (fit, pf.load(tmp_path / "fit.nc")):
        rows, point_weights = list_points(result.sample)
        np.testing.assert_array_equal(result.sample.values[rows], np.repeat(x, repeats))
        np.testing.assert_allclose(point_weights, expected * expected.sum() / (expected @ expected))


def test_loo_scores_a_rounded_point_mass_by_its_frequency():
    fit = pf.fit(ROUNDED, atoms=[3], eta=2)
    scores = fit.loo()
    np.testing.assert_array_equal(scores.observed, ROUNDED)
    np.testing.assert_array_equal(fit.idata.observed_data["x"], ROUNDED)
    np.testing.assert_allclose(np.exp(scores.elpd_i.values[ROUNDED == 3]), 2000 / 2300, atol=0.007)


@pytest.mark.parametrize("case", CASES)
def test_restore_rows_restores_every_point_of_format_1(case):
    x, atoms = CASES[case]
    fit = pf.fit(x, atoms=atoms, eta=2, grid_size=16)
    sample = fit.sample
    # Format 1 holds the rows of the continuous part, which may share a rounded point mass's value.
    shared_fraction = 1 - sample.atom_counts.sum() / np.isin(x, atoms).sum()
    multiplicities = np.where(np.isin(x, atoms), shared_fraction, 1)
    is_kept = multiplicities > 1e-9
    old = {"values": x[is_kept], "multiplicities": multiplicities[is_kept], "weighted": False}
    old |= {"atoms": sample.atoms, "atom_counts": sample.atom_counts}
    fields = _restore_rows(old | {"name": None, "missing": 0, "binned": False})
    counts = 1 if fields["counts"] is None else fields["counts"].astype(int)
    np.testing.assert_array_equal(np.sort(np.repeat(fields["values"], counts)), np.sort(x))


def test_loo_scores_heaped_values_by_their_frequency():
    rng = np.random.default_rng(0)
    x = rng.normal(50, 10, 5000)
    x = np.where(rng.random(x.size) < 0.4, 5 * np.round(x / 5), x.round())
    fit = pf.fit(x, eta=3, coordinate="linear")
    assert fit.sample.recording.heap_steps.size
    probabilities = np.exp(fit.loo().elpd_i.values)
    for value, expected in ((50, 0.4 * 0.1974 + 0.6 * 0.0399), (51, 0.6 * 0.0397)):
        assert probabilities[x == value][0] == pytest.approx(expected, rel=0.08)
