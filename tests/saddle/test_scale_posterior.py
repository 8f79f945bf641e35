import numpy as np

from pmfield.saddle.scale_posterior import interpolate_hermite


def test_interpolate_hermite_is_exact_for_parabola_in_interior():
    nodes = np.array([0.0, 0.7, 1.0, 2.1, 2.5, 4.0])
    x = np.random.default_rng(0).uniform(nodes[1], nodes[-2], 60)
    np.testing.assert_allclose(interpolate_hermite(x, nodes, (nodes + 1) ** 2), (x + 1) ** 2)


def test_interpolate_hermite_does_not_overshoot_after_steep_slope():
    nodes, values = np.arange(5.0), np.array([-1e4, -300, 0, 0, 0])
    assert interpolate_hermite(np.linspace(0, 4, 200), nodes, values).max() < 0.2
