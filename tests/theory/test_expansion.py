import matplotlib.pyplot as plt
import numpy as np

from pmfield import theory


def test_evidence_errors_follow_predicted_powers_of_size():
    """At η = 1 the two-loop term tends to a constant, and each further loop gains N^(−1/2)."""
    errors = theory.measure_evidence_errors(
        sizes=[100, 10_000], repeats=3, grid_size=1024, random_seed=0
    )
    laplace, two_loop = (abs(errors.sel(approximation=name)) for name in ("laplace", "two_loop"))
    assert abs(theory.fit_power_law(laplace).exponent) < 0.1
    assert abs(theory.fit_power_law(two_loop).exponent + 0.5) < 0.15
    ax = theory.plot_evidence_errors(errors)
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), two_loop.mean("repeat"))
    plt.close(ax.figure)
