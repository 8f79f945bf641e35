import numpy as np
import pytest

from pmfield.theory import compute_joint_learning_curve, fit_power_law


def test_joint_learning_curve_follows_the_gaussian_theory():
    curve = compute_joint_learning_curve(sizes=[1e5, 1e7], repeats=4, random_seed=0)
    np.testing.assert_allclose(curve.kl.mean("repeat"), curve.predicted_kl, rtol=0.3)
    assert fit_power_law(curve.kl).exponent == pytest.approx(-2 / 3, abs=0.07)


def test_joint_learning_curve_refuses_unresolved_sizes():
    with pytest.raises(ValueError, match="resolve sizes up to"):
        compute_joint_learning_curve(sizes=[1e12], repeats=1)
