import numpy as np

from benchmarks.accuracy.studies import measure_learning_rates


def test_fit_learns_smooth_target_faster_than_eta_one():
    rates = measure_learning_rates(repeats=10)
    automatic, first = rates.to_numpy()
    assert automatic[0] < first[0] - 2 * np.hypot(automatic[1], first[1])
    assert automatic[0] < -2 / 3
