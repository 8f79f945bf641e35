import numpy as np
import pytest

import pmfield as pf
from pmfield.selection.clusters import find_clusters

# Two clusters of six, each of which holds a close pair.
PAIRED = np.array([1.37, 1.78, 2.66, 2.88, 3.07, 3.32, 38.3, 38.9, 39.99, 40.02, 40.78, 40.782])
PAIRED[6:] += 3900


def test_find_clusters_prefers_large_groups_to_close_pairs():
    clusters = find_clusters(PAIRED, 0.0001)
    assert [each.size for each in clusters] == [6, 6]
    np.testing.assert_allclose([each.center for each in clusters], [2.345, 3939.541])


def test_fit_keeps_the_mass_of_each_small_cluster_near_it():
    fit = pf.fit(PAIRED)
    assert fit.cdf(10) - fit.cdf(-5) > 0.35
    assert fit.cdf(3947) - fit.cdf(3932) > 0.35


def test_find_clusters_separates_groups_at_unequal_distances():
    rng = np.random.default_rng(0)
    x = np.sort(rng.normal(np.repeat([0, 3700, 3760, 3820], 30)))
    assert [each.size for each in find_clusters(x, 1e-9)] == [30] * 4


@pytest.mark.parametrize("size", [3, 6, 12])
def test_find_clusters_seldom_splits_normal_samples(size):
    samples = np.sort(np.random.default_rng(size).normal(size=(500, size)))
    assert np.mean([bool(find_clusters(x, 1e-300)) for x in samples]) < 0.02
