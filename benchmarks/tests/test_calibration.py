import numpy as np
import pytest

from benchmarks.validation.calibration import THINNED_DRAWS, compute_envelope_p_values, run_trial


@pytest.mark.filterwarnings("ignore::pmfield.SamplingWarning")  # Short runs keep this quick.
def test_run_trial_gives_uniform_ranks_and_nominal_coverage():
    rng = np.random.default_rng(0)
    trials = [run_trial(eta, total, 16, rng) for eta in (1, 2) for total in (20, 500) * 15]
    ranks, coverage = map(np.array, zip(*trials, strict=True))
    p_values = compute_envelope_p_values(ranks)
    assert p_values.min() > 0.01 / p_values.size
    assert abs(coverage.mean() - 0.9) < 4 * coverage.std() / np.sqrt(coverage.size)


def test_compute_envelope_p_values_rejects_only_nonuniform_ranks():
    rng = np.random.default_rng(0)
    inside = compute_envelope_p_values(rng.integers(THINNED_DRAWS + 1, size=(80, 500))) > 0.1
    assert abs(inside.mean() - 0.9) < 4 * np.sqrt(0.9 * 0.1 / 500)
    narrow = (rng.normal(0, 0.5, (80, THINNED_DRAWS)) < rng.normal(size=(80, 1))).sum(axis=1)
    assert compute_envelope_p_values(narrow) < 0.01
