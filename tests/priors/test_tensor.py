"""The tensor-product prior against dense matrices built from SciPy's B-splines."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.special import logsumexp

from pmfield.grids.frame import Frame
from pmfield.grids.grid import Grid
from pmfield.grids.splines import SplineBasis
from pmfield.mcmc.aspect_transform import build_aspect_transform
from pmfield.priors.aspect_coloring import compute_log_aspect
from pmfield.priors.state import LAYOUT_SIZE
from pmfield.reparameterization.batch import compute_log_joints
from pmfield.reparameterization.builder import build_laplace_transform, build_transform
from pmfield.reparameterization.layout import unpack_transform
from pmfield.reparameterization.transform import unwhiten_field, unwhiten_field_adjoint
from pmfield.saddle.newton import solve_saddle
from pmfield.saddle.path import LaplacePath
from pmfield.saddle.surface_model import SurfaceDesign
from tests.tensor_reference import build_dense_model, build_tiny_model

CASES = [("joint", False), ("joint", True), ("conditional", False), ("groups", False)]


def test_spline_basis_matches_scipy():
    positions = np.linspace(0, 1, 23)
    expected = BSpline.design_matrix(positions, np.arange(-3, 9) / 5, 3).toarray()
    np.testing.assert_allclose(SplineBasis(8).build_design(positions), expected, atol=1e-14)


def test_joint_penalty_approximates_its_integral():
    grid = Grid((0, 1), 128, periodic=True)
    frame = Frame(np.eye(2), np.zeros(2), (grid, grid))
    structure = SurfaceDesign(
        "joint", frame, (40, 40), grid.positions, np.ones(128, bool)
    ).structure
    field = np.sin(2 * np.pi * np.add.outer(grid.positions, 2 * grid.positions))
    inverse = np.linalg.pinv(structure.first)
    coefficients = (inverse @ field @ inverse.T).ravel()
    differences = structure.penalty.matrix @ (coefficients - coefficients[structure.penalty.pinned])
    assert differences @ differences == pytest.approx((5 * (2 * np.pi) ** 2) ** 3 / 2, rel=0.03)


@pytest.mark.parametrize(("kind", "periodic"), CASES)
@pytest.mark.parametrize("sigma", [0.1, 30.0])
def test_factor_matches_dense_reference(kind, periodic, sigma):
    prior, rng = build_tiny_model(kind, periodic).prior, np.random.default_rng(0)
    size = prior.layout.cell_count
    weights, force = rng.gamma(1, size=size), np.zeros(prior.layout.size)
    force[:size] = rng.standard_normal(size)
    design, precision, log_normalizer, differences = build_dense_model(prior, sigma)
    hessian = design.T * weights @ design + precision
    inverse, factor = np.linalg.inv(hessian), prior.factorize_hessian(sigma, weights)
    covariance = design @ inverse @ design.T
    expected = np.linalg.slogdet(hessian / (2 * np.pi))[1] / 2 - log_normalizer
    assert factor.log_determinant == pytest.approx(expected, abs=1e-6)
    np.testing.assert_allclose(
        factor.solve_system(force)[:size], covariance @ force[:size], atol=1e-7
    )
    field, _, latent, _ = prior.split_state(factor.compute_variances())
    np.testing.assert_allclose(field, np.diag(covariance), rtol=1e-6)
    block = inverse[prior.order :, prior.order :]
    np.testing.assert_allclose(latent, np.diag(differences @ block @ differences.T), rtol=1e-5)
    assert prior.compute_difference_variances().sum() == pytest.approx(len(block))


def test_conditional_saddle_fits_each_column_total():
    model = build_tiny_model("conditional", False)
    saddle = solve_saddle(model.prior, model.likelihood, -1.0)
    totals = [
        each.reshape(11, 9).sum(axis=0)
        for each in (saddle.expected_counts, model.likelihood.counts)
    ]
    np.testing.assert_allclose(*totals, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "periodic", "has_free_aspect"),
    [*((*case, False) for case in CASES), *((*case, True) for case in CASES[:2])],
)
def test_transform_gradient_matches_finite_differences(kind, periodic, has_free_aspect):
    model = replace(build_tiny_model(kind, periodic, 1.0), has_free_aspect=has_free_aspect)
    path, rng = LaplacePath(model), np.random.default_rng(2)
    transform = (
        build_aspect_transform(model, path)
        if has_free_aspect
        else build_transform(path, (-2.0, 0.0))
    )
    z, direction = rng.standard_normal((2, model.noise_count))
    cotangent, log_scale = rng.standard_normal(model.grid.size), -0.93

    def evaluate_objective(z, log_scale):
        log_density, energy, log_volume, _ = unwhiten_field(transform, z, log_scale)
        return cotangent @ log_density - energy + 0.7 * log_volume

    tape = unwhiten_field(transform, z, log_scale)[3]
    grad_z, grad_scale = unwhiten_field_adjoint(transform, z, log_scale, tape, cotangent, -1.0, 0.7)
    last_step = 1e-5 * np.eye(z.size)[-1]
    for step, scale_step in [(1e-6 * direction, 0.0), (last_step, 0.0), (0 * z, 1e-6)]:
        change = evaluate_objective(z + step, log_scale + scale_step) - evaluate_objective(
            z - step, log_scale - scale_step
        )
        assert grad_z @ step + grad_scale * scale_step == pytest.approx(change / 2, rel=1e-4)


@pytest.mark.parametrize(("kind", "periodic"), CASES)
def test_transform_integrates_to_laplace_evidence_for_large_counts(kind, periodic):
    model = build_tiny_model(kind, periodic, 3000.0)
    path, z = LaplacePath(model), np.random.default_rng(3).standard_normal((400, model.noise_count))
    transform, scales = build_laplace_transform(path, -1.0), np.full((len(z), 1), -1.0)
    log_joints = compute_log_joints(transform, model.packed_likelihood, z, scales)[:, 0]
    log_weights = log_joints + (z**2 + np.log(2 * np.pi)).sum(axis=1) / 2
    expected = path.solve_at(-1.0).score + model.evidence_offset
    assert logsumexp(log_weights) - np.log(len(z)) == pytest.approx(expected, abs=0.02)


def test_aspect_transform_integrates_to_laplace_evidence_at_each_aspect():
    model, rng = build_tiny_model("joint", False, 3000.0), np.random.default_rng(3)
    path, terms = LaplacePath(model), model.design.structure.penalty.terms
    transform, log_scale = build_aspect_transform(model, path), path.best.log_scale
    center, gaps = unpack_transform(transform).coloring[LAYOUT_SIZE + 1], []
    noise, scales = rng.standard_normal((2000, model.noise_count)), np.full((2000, 1), log_scale)
    for last in (-2.0, 0.0, 1.5):
        z = np.column_stack([noise, np.full(len(noise), last)])
        log_joints = compute_log_joints(transform, model.packed_likelihood, z, scales)[:, 0]
        slope = (compute_log_aspect(last + 1e-6) - compute_log_aspect(last)) / 1e-6
        looseness = model.looseness * np.exp((center - (3 - terms)) * compute_log_aspect(last))
        offsets = np.array([2 * np.log(looseness[terms == k]).mean() for k in range(4)])
        expected = LaplacePath(replace(model, looseness=looseness)).solve_at(log_scale).score
        expected += np.log(slope) - offsets.var() * offsets.size / (2 * 2.0**2)
        gaps.append(logsumexp(log_joints + (noise**2).sum(axis=1) / 2) - expected)
    assert np.ptp(gaps) < 0.05
