import math

import numpy as np
import pytest

from pmfield import Grid, Warp
from pmfield.data.table import read_sample
from pmfield.observations.analysis import analyze_sample
from pmfield.selection.grid_builder import GridBuilder

UNBOUNDED = (-math.inf, math.inf)


def make_grid_builder(x, bounds=UNBOUNDED, periodic=False, equal=False):
    sample = read_sample(x, bounds=bounds, periodic=periodic)
    observations, _ = analyze_sample(
        sample, bounds, periodic, atoms=np.empty(0), effective_size=None
    )
    return GridBuilder(observations, bounds, periodic, equal=equal)


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("points", [300, 100_000])
def test_build_grid_is_uniform_for_unrounded_data(periodic, points):
    x = np.random.default_rng(0).beta(2, 5, points)
    builder = make_grid_builder(x, (0, 1), periodic)
    grid = builder.build_grid(Warp(), 100, exact=True)
    assert grid == Grid((0, 1), 100, periodic)
    np.testing.assert_array_equal(
        builder.build_likelihood(grid).counts, np.histogram(x, grid.edges)[0]
    )


def test_build_grid_pads_open_sides_and_adds_tails():
    x = np.random.default_rng(0).lognormal(size=200)
    warp = Warp("log", 0.0, 0.5)
    grid = make_grid_builder(x, (0, math.inf)).build_grid(warp, 64)
    assert (grid.tails, grid.bounds[0]) == ((False, True), 0)
    assert grid.bounds[1] > 1.1 * x.max()
    np.testing.assert_allclose(grid.spacings, 1 / 64)


@pytest.mark.parametrize("warp", [Warp(), Warp("arcsinh", 20.0, 3.0)])
@pytest.mark.parametrize("bounds", [UNBOUNDED, (0, math.inf), (-0.8, 90.1)])
@pytest.mark.parametrize("size", [7, 40, 5000])
def test_build_grid_aligns_edges_with_rounding_steps(warp, bounds, size):
    x = np.random.default_rng(0).gamma(6, 4, 3000).round()
    builder = make_grid_builder(x, bounds)
    grid = builder.build_grid(warp, size, exact=True)
    np.testing.assert_allclose(grid.edges[1:-1] % 1, 0.5)
    assert grid.widths.min() >= 1
    assert grid.size == size if size < 50 else grid.widths[1:-1].max() == 1
    assert all(math.isinf(b) or b == end for b, end in zip(bounds, grid.bounds, strict=True))
    np.testing.assert_array_equal(builder.count_points(grid), np.histogram(x, grid.edges)[0])


def test_build_grid_gives_half_step_to_value_on_bound():
    grid = make_grid_builder([0, 0, 1, 1, 2, 3], (0, 3)).build_grid(Warp(), 100)
    assert grid.edges.tolist() == [0, 0.5, 1.5, 2.5, 3]


@pytest.mark.parametrize("equal", [False, True])
@pytest.mark.parametrize("phase", [0, 2, 5])
@pytest.mark.parametrize("size", [10, 500])
def test_count_points_is_uniform_across_periodic_boundary(equal, phase, size):
    builder = make_grid_builder(np.tile(np.arange(phase, 360, 10), 20), (0, 360), True, equal)
    grid = builder.build_grid(Warp(), size)
    assert grid.bounds == (0, 360)
    assert not equal or grid == Grid((0, 360), min(size, 36), True)
    np.testing.assert_allclose(builder.count_points(grid) / grid.widths, 2)


@pytest.mark.parametrize("decimals", [1, 15])
def test_pilot_counts_are_within_sampling_noise(decimals):
    x = np.random.default_rng(0).standard_t(2, 500_000).round(decimals)
    builder = make_grid_builder(x)
    values, multiplicities = builder.pilot
    assert values.size < 10_000
    assert (np.diff(values) > 0).all()
    assert multiplicities.sum() == x.size
    grid = builder.build_grid(Warp("arcsinh", 0.0, 1.0), 256)
    exact, approximate = builder.build_likelihood(grid).counts, builder.count_points(grid)
    assert np.mean((approximate - exact) ** 2 / (exact + 1)) < 0.1


def test_build_grid_rejects_data_outside_warp_domain():
    with pytest.raises(ValueError, match=r"coordinate.*not defined"):
        make_grid_builder([-5, 1, 2.5]).build_grid(Warp("log", 0.0, 1.0), 64)


def test_build_grid_limits_equal_cells_unless_exact():
    builder = make_grid_builder([0.1, 0.25, 0.7], (0, 1), periodic=True, equal=True)
    assert [builder.build_grid(Warp(), 2048, exact).size for exact in [False, True]] == [512, 2048]
