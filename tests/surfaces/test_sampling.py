from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import pmfield as pf
from pmfield.mcmc.aspect_transform import build_aspect_transform
from pmfield.mcmc.nuts import run_nuts
from pmfield.mcmc.surface_draws import sample_surface_nuts
from pmfield.priors.state import LAYOUT_SIZE
from pmfield.reparameterization.layout import unpack_transform
from pmfield.saddle.path import LaplacePath
from pmfield.selection.surfaces import Component
from tests.tensor_reference import build_dense_model, build_tiny_model

POINTS = np.random.default_rng(0).gumbel(size=(2, 600))


def sample_by_importance(model, rng, count=3000, step=0.15):
    """The log evidence, and the means of log ℓ and the cell masses, by dense t proposals."""
    counts, log_scales = model.likelihood.counts, np.arange(-3.5, 8, step)
    log_totals, means = [], []
    design = build_dense_model(model.prior, 1.0)[0][:, 1:]  # The softmax replaces the intercept.
    mode = np.zeros(design.shape[1])
    for log_scale in log_scales:
        _, precision, log_normalizer, _ = build_dense_model(model.prior, np.exp(-2 * log_scale))
        precision = precision[1:, 1:]
        for _ in range(12):
            masses = np.exp(-design @ mode - logsumexp(-design @ mode))
            centered = design - masses @ design
            hessian = counts.sum() * centered.T * masses @ centered + precision
            mode -= np.linalg.solve(hessian, counts @ centered + precision @ mode)
        root, noise = (
            np.linalg.inv(np.linalg.cholesky(hessian)),
            rng.standard_normal((count, mode.size)),
        )
        noise /= np.sqrt(rng.chisquare(100, (count, 1)) / 100)
        draws = mode + noise @ root
        log_masses = -draws @ design.T
        log_masses -= logsumexp(log_masses, axis=1, keepdims=True)
        log_weights = (
            log_masses @ counts - (draws @ precision * draws).sum(axis=1) / 2 + log_normalizer
        )
        log_weights += (100 + mode.size) / 2 * np.log1p((noise**2).sum(axis=1) / 100) + np.log(
            np.diag(root)
        ).sum()
        log_totals.append(logsumexp(log_weights) + model.compute_log_scale_prior(log_scale))
        means.append(np.exp(log_weights - logsumexp(log_weights)) @ np.exp(log_masses))
    weights = np.exp(log_totals - logsumexp(log_totals))
    return logsumexp(log_totals), weights @ log_scales, weights @ means


def test_nuts_matches_importance_sampling_on_a_tiny_grid():
    model, rng = build_tiny_model("joint", False, 2.0), np.random.default_rng(0)
    _, log_scale, masses = sample_by_importance(model, rng)
    draws = run_nuts(LaplacePath(model), rng, draws=500).draws
    series = [draws.log_scale, *np.moveaxis(np.exp(draws.log_density[..., ::9]) / 99, -1, 0)]
    for values, expected in zip(series, [log_scale, *masses[::9]], strict=True):
        estimate = pf.Estimate.from_draws(values)
        assert abs(estimate.value - expected) < 4 * estimate.mcse


def test_nuts_over_both_scales_matches_importance_sampling():
    model, rng = build_tiny_model("joint", False, 2.0), np.random.default_rng(0)
    transform = build_aspect_transform(model, LaplacePath(model))
    center = unpack_transform(transform).coloring[LAYOUT_SIZE + 1]
    terms, log_aspects, rows = model.design.structure.penalty.terms, np.linspace(-2, 2, 15), []
    for log_aspect in log_aspects:
        looseness = model.looseness * np.exp((center - (3 - terms)) * log_aspect)
        log_total, log_scale, masses = sample_by_importance(
            replace(model, looseness=looseness), rng, 1000, 0.3
        )
        offsets = np.array([2 * np.log(looseness[terms == k]).mean() for k in range(4)])
        log_prior = -((offsets - offsets.mean()) ** 2).sum() / 2 / 2.0**2
        rows.append([log_total + log_prior, log_aspect, log_aspect**2, log_scale, *masses[::20]])
    log_weights, *means = np.transpose(rows)
    draws = sample_surface_nuts([Component(model, 1.0, 0.0, None)], rng, 500)
    fields = model.design.structure.evaluate_fields(draws.coefficients[0].reshape(4, 500, -1))
    masses = softmax(-fields.reshape(4, 500, -1), axis=-1)[..., ::20]
    [sampled], [log_scales] = draws.log_aspects, draws.log_scales
    series = [sampled, sampled**2, log_scales, *np.moveaxis(masses, -1, 0)]
    for values, expected in zip(series, means @ softmax(log_weights), strict=True):
        estimate = pf.Estimate.from_draws(values)
        assert abs(estimate.value - expected) < 4 * estimate.mcse


@pytest.mark.parametrize("kind", ["joint", "conditional", "groups"])
def test_sample_and_validate_agree_with_the_fit(kind, tmp_path):
    x, y = POINTS
    fit, evaluate_pdf = {
        "joint": lambda: (pf.fit_joint(x, y, basis_size=7), lambda f: f.pdf(0.5, 0.5)),
        "conditional": lambda: (
            pf.fit_conditional(y, given=x, basis_size=7),
            lambda f: f.pdf(0.5, given=0.5),
        ),
        "groups": lambda: (pf.fit_groups(y, x > 0, basis_size=12), lambda f: f[True].pdf(0.5)),
    }[kind]()
    posterior = pf.sample(fit, random_seed=0, progressbar=False)
    assert evaluate_pdf(posterior) == pytest.approx(evaluate_pdf(fit), rel=0.03)
    posterior.save(tmp_path / "posterior.nc")
    assert evaluate_pdf(pf.load(tmp_path / "posterior.nc")) == evaluate_pdf(posterior)
    report = pf.validate(fit, posterior, random_seed=0)
    assert report.saddle_ok, report
    with pytest.raises(TypeError, match="NUTS did not draw"):
        pf.validate(fit, fit)
