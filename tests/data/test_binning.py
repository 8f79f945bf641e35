import numpy as np
import pytest

from pmfield.data.binning import bin_counts, find_cell_indices


def test_find_cell_indices_is_left_closed_and_clips_outliers():
    values = np.array([-5, 0, 0.5, 1, 2.9, 3, 7])
    np.testing.assert_array_equal(find_cell_indices(values, np.arange(4.0)), [0, 0, 0, 1, 2, 2, 2])


@pytest.mark.parametrize("cells", [2, 3, 4, 100, 65_536])
@pytest.mark.parametrize("law", ["normal", "standard_cauchy", "lognormal"])
@pytest.mark.parametrize(("shift", "scale"), [(0, 1e-12), (1e9, 1)])
def test_bin_counts_matches_numpy(cells, law, shift, scale):
    rng = np.random.default_rng(cells)
    draws = shift + scale * getattr(rng, law)(size=70_000) ** 3
    edges = np.unique(draws[: cells + 1])
    values = np.concatenate([draws, edges, np.nextafter(edges, -np.inf)])
    weights = rng.integers(5, size=values.size).astype(float)
    for multiplicities in [None, weights]:
        expected, _ = np.histogram(values.clip(*edges[[0, -1]]), edges, weights=multiplicities)
        np.testing.assert_array_equal(bin_counts(values, multiplicities, edges), expected)
