import numpy as np

from pmfield.observations.counting import CellCounter


def test_count_points_matches_numpy_on_grids_that_share_interior():
    x = np.random.default_rng(0).uniform(0, 1, 100_000)
    counter = CellCounter(x, None, (x.min(), x.max()), None, (-np.inf, np.inf), False)
    interior = np.linspace(0.1, 0.9, 9)
    for edges in [
        np.r_[-1, interior, 2],
        np.r_[-3, -2, -0.5, interior, 1.5, 4],
        np.r_[-1, 0.05, interior, x.max(), 2],
        np.r_[-2, -1, 2, 3],
    ]:
        np.testing.assert_array_equal(counter.count_points(edges), np.histogram(x, edges)[0])
