import numpy as np
import pytest

from pmfield import Warp

WARP = Warp("arcsinh", -3, 2, clusters=((1e3, 0.1), (5e3, 7)))
X = np.array([-1e9, -4, -3, 10, 498.5, 990, 1000.05, 3e3, 5001, 1e12])


def test_inverse_undoes_forward():
    np.testing.assert_allclose(WARP.inverse(WARP.forward(X)), X, rtol=1e-10)
    np.testing.assert_array_equal(WARP.inverse(np.array([-np.inf, np.inf])), [-np.inf, np.inf])


def test_log_slope_matches_finite_differences():
    step = 1e-7 * abs(X)
    slopes = (WARP.forward(X + step) - WARP.forward(X - step)) / (2 * step)
    np.testing.assert_allclose(np.exp(WARP.log_slope(X)), slopes, rtol=1e-4)


def test_warp_refuses_unordered_clusters():
    with pytest.raises(ValueError, match="origins that increase"):
        Warp("arcsinh", 5, 1, clusters=((2, 1),))
