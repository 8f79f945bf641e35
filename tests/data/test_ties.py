import numpy as np

from pmfield.data.ties import SUBSAMPLE_SIZE, count_unique, select_subsample


def test_count_unique_matches_numpy():
    x = np.random.default_rng(0).poisson(5, 200).astype(float)
    np.testing.assert_array_equal(count_unique(x), np.unique(x, return_counts=True))


def test_count_unique_treats_multiplicities_as_repeats():
    rng = np.random.default_rng(0)
    x, counts = rng.normal(size=1000).round(2), rng.integers(1, 500, 1000)
    np.testing.assert_array_equal(count_unique(x, counts * 1.0), count_unique(np.repeat(x, counts)))


def test_select_subsample_returns_distinct_valid_indices():
    indices = select_subsample(SUBSAMPLE_SIZE + 1)
    assert indices.size == SUBSAMPLE_SIZE
    assert np.diff(indices, prepend=-1, append=SUBSAMPLE_SIZE + 1).min() >= 1


def test_select_subsample_matches_simple_random_sampling():
    indices = select_subsample(4 * SUBSAMPLE_SIZE)
    expected = SUBSAMPLE_SIZE / 4
    # Each count is binomial, with an sd below the square root of its mean.
    assert abs(np.bincount(indices % 4) - expected).max() < 3 * np.sqrt(expected)
    assert abs(np.count_nonzero(np.diff(indices) == 1) - expected) < 3 * np.sqrt(expected)
