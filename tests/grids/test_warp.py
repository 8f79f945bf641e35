import numpy as np
import pytest

from pmfield.grids.grid import Grid
from pmfield.grids.warp import Warp

WARPS = [
    Warp(),
    Warp("arcsinh", 0.3, 0.05),
    Warp("log", 0.0, 0.01),
    Warp("log", 1.0, -0.01),
    Warp("logit", 0.0, 0.02, 1.0),
]


@pytest.mark.parametrize("warp", WARPS, ids=str)
def test_warp_inverse_and_log_slope_match_forward(warp):
    x, step = np.linspace(0, 1, 101), 1e-7
    np.testing.assert_allclose(warp.inverse(warp.forward(x)), x, atol=1e-14)
    slope = (warp.forward(x + step) - warp.forward(x - step)) / (2 * step)
    np.testing.assert_allclose(np.exp(warp.log_slope(x)), slope, rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("sqrt",), "kind is"),
        (("arcsinh", np.nan), "finite"),
        (("arcsinh", 0, -1), "scale is"),
        (("log", 0, 0), "scale is"),
        (("logit", 1, 0.1, 0), "origin < end"),
    ],
)
def test_warp_rejects_invalid_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        Warp(*arguments)


@pytest.mark.parametrize("warp", WARPS[2:], ids=str)
def test_grid_rejects_edges_outside_warp_domain(warp):
    with pytest.raises(ValueError, match=r"edges span .* domain of warp"):
        Grid.from_edges([-1, 0.5, 2], warp=warp)


@pytest.mark.parametrize("tails", [(True, False), (False, True)])
def test_grid_rejects_periodic_tails(tails):
    with pytest.raises(ValueError, match=r"tails must be .* periodic"):
        Grid.from_edges([0, 1, 2], periodic=True, tails=tails)
