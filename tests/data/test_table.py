import tracemalloc

import numpy as np
import pytest
import xarray as xr

from pmfield.data.table import read_sample


def test_read_sample_drops_counts_of_missing_values():
    sample = read_sample([1, np.nan, 2.5, None, 7], counts=[1, 4, 2, np.nan, 0])
    assert (sample.values.tolist(), sample.point_count, sample.missing) == ([1, 2.5], 3, 4)


def test_read_sample_wraps_angles_in_order():
    sample = read_sample([360, -10, 725, 17, -1e-20], bounds=(0, 360), periodic=True)
    assert sample.values.tolist() == [0, 350, 5, 17, 0]


def test_read_sample_concatenates_chains():
    draws = xr.DataArray(np.arange(6.0).reshape(3, 2), dims=("draw", "chain"))
    sample = read_sample(draws, weights=draws + 1)
    assert (sample.values.tolist(), sample.chain_count) == ([0, 2, 4, 1, 3, 5], 2)
    np.testing.assert_allclose(6 * sample.weights, sample.values + 1)


def test_read_sample_refuses_vector_variable():
    with pytest.raises(ValueError, match=r"one scalar variable.*\.sel"):
        read_sample(xr.DataArray(np.ones((2, 5, 3)), dims=("chain", "draw", "school")))


def test_read_sample_recommends_data_array_for_plain_matrix():
    with pytest.raises(ValueError, match="chain and draw") as error:
        read_sample(np.ones((4, 100)))
    assert "ravel" not in str(error.value)


def test_read_sample_copies_large_input_once():
    x = np.random.default_rng(0).uniform(-360, 720, 4_000_000)
    x[::3] = np.nan
    read_sample(x[:100])  # Loads the compiled kernel outside the measurement.
    tracemalloc.start()
    sample = read_sample(x, bounds=(0, 360), periodic=True)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.5 * x.nbytes
    np.testing.assert_array_equal(sample.values, x[~np.isnan(x)] % 360)
