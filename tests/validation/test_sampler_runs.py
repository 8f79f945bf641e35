"""The NUTS runs inside validate and mcmc_log_evidence, and the tolerance that tests allow."""

import copy

import nutpie
import pytest

import pmfield as pf
from pmfield.api import validating
from tests.cases import (
    assert_within_errors,
    draw_multimodal_counts,
    fit_unit_interval,
    sample_posterior,
)


@pytest.fixture(scope="module")
def fit():
    return fit_unit_interval(draw_multimodal_counts(16, 500), 2)


@pytest.fixture(scope="module")
def loaded_posterior(fit):
    return copy.deepcopy(sample_posterior(fit))  # Like a file, a copy omits the whitened draws.


@pytest.mark.parametrize("caller", ["validate", "validate loaded", "mcmc_log_evidence"])
def test_validation_propagates_interrupt(fit, loaded_posterior, caller, monkeypatch):
    original_sample = nutpie.sample

    def sample_half(model, *, draws, **options):
        """nutpie.sample catches KeyboardInterrupt, and returns a shorter trace."""
        return original_sample(model, draws=draws // 2, **options)

    monkeypatch.setattr(nutpie, "sample", sample_half)
    with pytest.raises(KeyboardInterrupt):
        if caller == "mcmc_log_evidence":
            pf.mcmc_log_evidence(fit, 0.1, random_seed=0)
        else:
            pf.validate(fit, None if caller == "validate" else loaded_posterior, random_seed=0)


def test_validate_diagnoses_second_run(fit, loaded_posterior, monkeypatch):
    report = pf.validate(fit, loaded_posterior, random_seed=0)
    assert report.sampler_ok
    assert report.posterior is loaded_posterior
    assert "second NUTS run" not in repr(report)
    original_run = validating.sample_models

    def run_diverging(*arguments, **options):
        trace = original_run(*arguments, **options)
        trace.statistics["diverging"][:, ::10] = True
        return trace

    monkeypatch.setattr(validating, "sample_models", run_diverging)
    report = pf.validate(fit, loaded_posterior, random_seed=0)
    assert (report.sampler_ok, report.fit_ok, report.saddle_ok) == (False, False, False)
    assert "second NUTS run" in report.notes[-1]


@pytest.mark.parametrize("sd", [1.0, None])
def test_assert_within_errors_caps_tolerance(sd):
    assert_within_errors(pf.Estimate(0.1, sd, 0.5), 0)
    with pytest.raises(AssertionError):
        assert_within_errors(pf.Estimate(0.3, sd, 0.5), 0, other_error=0.5)
