import numpy as np
import pytest

import pmfield as pf
from pmfield.data.rounding import align_lattice, find_lattice
from pmfield.data.ties import count_unique


def detect_lattice(x):
    return find_lattice(*count_unique(np.asarray(x, float)))


@pytest.mark.parametrize("seed", range(40))
def test_find_lattice_recovers_any_step_and_phase(seed):
    rng = np.random.default_rng(seed)
    step = 10 ** rng.uniform(-12, 12)
    sites = np.rint(rng.standard_t(3, 400) * 10 ** rng.uniform(0, 2.5))
    x = step * (sites + rng.uniform(-1e6, 1e6))
    lattice = detect_lattice(x)
    assert lattice.step == pytest.approx(step, rel=1e-8)
    np.testing.assert_allclose((x - lattice.origin) / step, lattice.find_nearest_site(x), atol=1e-6)


def test_find_lattice_detects_seconds_printed_as_minutes():
    assert detect_lattice(pf.datasets.load("eruptions")).step == pytest.approx(1 / 60, rel=1e-4)


def test_find_lattice_tolerates_float_error_and_outliers():
    rng = np.random.default_rng(0)
    tenths = rng.normal(0, 2, 2000).round(1)
    offsets = rng.integers(100, size=2000) / 10
    for x in [
        tenths.astype(np.float32),
        tenths + offsets - offsets,
        np.append(tenths, [0.137, 1.55]),
        np.append(tenths, 1e9),
    ]:
        assert detect_lattice(x).step == pytest.approx(0.1, rel=1e-5)


def test_find_lattice_ignores_distance_to_outlier():
    assert detect_lattice([0, 0, 1, 1, 2, 1e6]).step == 1


@pytest.mark.parametrize("size", [5, 10, 30, 1000])
def test_find_lattice_rejects_duplicates_of_unrounded_values(size):
    rng = np.random.default_rng(size)
    found = [detect_lattice(np.repeat(rng.normal(size=size), 2)) for _ in range(50)]
    assert not any(found)


def test_align_lattice_estimates_phase():
    lattice = align_lattice(np.array([2.5, 7.5, 17.5]), np.ones(3), 5.0)
    assert lattice.origin % 5 == pytest.approx(2.5)
