import numpy as np
import pytest
from scipy import stats

import pmfield as pf
from pmfield.reparameterization.batch import compute_log_joints
from pmfield.reparameterization.builder import build_transform
from pmfield.reparameterization.layout import split_knot, unpack_transform
from pmfield.reparameterization.transform import _split_tape, unwhiten_field, unwhiten_field_adjoint
from tests.cases import fit_unit_interval, parametrize_priors
from tests.likelihoods.cases import build_case
from tests.reference import DenseModel

SIZE = 14
COUNTS = np.r_[0, 0, 0, 0, 0, 3, 9, 1, 2, 5, 0, 0, 0, 0]  # Empty ranges need soft bounds.


def approximate_jacobian(function, point, step=1e-5):
    shifts = step * np.eye(len(point))
    return np.array([function(point + h) - function(point - h) for h in shifts]) / (2 * step)


def compute_dense_log_joint(transform, dense, z, log_scale):
    """The dense model's log-density at the image of z, times the Jacobian of the map."""
    basis = np.column_stack([dense.build_basis(np.exp(log_scale)), np.ones(SIZE)])

    def compute_coefficients(z):
        """The dense model's, and then the constant mode, which is a unit normal."""
        log_density, _, _, buffer = unwhiten_field(transform, z, log_scale)
        tape = _split_tape(unpack_transform(transform), buffer)  # Views that do not own buffer.
        knot = split_knot(unpack_transform(transform), tape.knot_row)
        return np.r_[
            np.linalg.solve(basis, -log_density)[:-1],
            knot.constant_weights @ (tape.state - knot.mean)[:SIZE],
        ]

    *field, constant = compute_coefficients(z)
    log_joint = dense.log_joint(np.array(field), np.exp(log_scale)) + stats.norm.logpdf(constant)
    return log_joint + np.linalg.slogdet(approximate_jacobian(compute_coefficients, z))[1]


def assert_adjoint_matches_differences(transform, log_scale, rng):
    point, grad_log_density = np.r_[rng.normal(size=SIZE), log_scale], rng.normal(size=SIZE)

    def evaluate_objective(point):
        log_density, energy, log_volume, _ = unwhiten_field(transform, point[:-1], point[-1])
        return grad_log_density @ log_density + 0.7 * energy - 1.3 * log_volume

    tape = unwhiten_field(transform, point[:-1], log_scale)[3]
    grad_z, grad_scale = unwhiten_field_adjoint(
        transform, point[:-1], log_scale, tape, grad_log_density, 0.7, -1.3
    )
    np.testing.assert_allclose(
        np.r_[grad_z, grad_scale],
        approximate_jacobian(evaluate_objective, point),
        rtol=1e-5,
        atol=1e-5,
    )


@parametrize_priors
def test_unwhiten_field_matches_dense_prior_times_jacobian(eta, periodic, polynomial_sd):
    fit = fit_unit_interval(COUNTS, eta, periodic, polynomial_sd=polynomial_sd)
    transform, dense = build_transform(fit.path), DenseModel(COUNTS, eta, periodic, polynomial_sd)
    log_scale = float(fit.path.posterior.ppf(0.4))
    for z in np.random.default_rng(0).normal(size=(4, SIZE)):
        expected = compute_dense_log_joint(transform, dense, z, log_scale)
        log_density, energy, log_volume, _ = unwhiten_field(transform, z, log_scale)
        assert COUNTS @ log_density + log_volume - energy == pytest.approx(expected, abs=1e-5)


@parametrize_priors
@pytest.mark.parametrize("level", [0.2, 0.9, None])
def test_unwhiten_field_adjoint_matches_finite_differences(eta, periodic, polynomial_sd, level):
    fit = fit_unit_interval(COUNTS, eta, periodic, polynomial_sd=polynomial_sd)
    transform, rng = build_transform(fit.path, (-8, 9)), np.random.default_rng(1)
    log_scale = np.log(1e3) if level is None else float(fit.path.posterior.ppf(level))
    assert_adjoint_matches_differences(transform, log_scale, rng)


def test_build_transform_adds_soft_bound_for_each_empty_range():
    assert (
        len(unpack_transform(build_transform(fit_unit_interval(COUNTS, 3).path)).empty_ranges) == 2
    )


def test_compute_log_joints_is_continuous_in_ell():
    fit = fit_unit_interval([0, 0, 513, 485, 447, 392, 386, 0, 0], 3)
    transform, z = build_transform(fit.path), 2 * np.random.default_rng(0).normal(size=(100, 9))
    scales = np.linspace(*fit.path.posterior.ppf(np.array([0.001, 0.999])), 2000)
    values = compute_log_joints(
        transform, fit.model.packed_likelihood, z, np.tile(scales, (100, 1))
    )
    steps = abs(np.diff(values))
    # A jump is one step that is far larger than those on both sides of it.
    assert (steps[:, 1:-1] < 3 * np.maximum(steps[:, 2:], steps[:, :-2]) + 0.01).all()


def test_soft_bounds_whiten_fine_and_coarse_grids_equally():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)

    def measure_whitening_error(cells):
        fit = pf.fit(x, eta=2, ell=1.0, bounds=(-15, 15), grid_size=cells)
        z, log_scales = rng.normal(size=(1000, cells)), np.full((1000, 1), np.log(1 / 30))
        joints = compute_log_joints(
            build_transform(fit.path), fit.model.packed_likelihood, z, log_scales
        )
        return np.std(joints[:, 0] + (z**2).sum(axis=1) / 2)

    assert measure_whitening_error(4096) < 2 * measure_whitening_error(128)


@pytest.mark.parametrize(
    ("kind", "eta", "periodic"),
    [("interval", 2, False), ("truncation", 3, False), ("noise", 1.5, True)],
)
def test_low_rank_stage_has_correct_jacobian_and_gradient(kind, eta, periodic):
    fit, dense = build_case(kind, SIZE, eta, periodic)
    transform, rng = build_transform(fit.path), np.random.default_rng(0)
    assert len(unpack_transform(transform).low_rank_basis) > 0
    z, log_scale = rng.normal(size=SIZE), float(fit.path.posterior.ppf(0.4))
    log_joint = compute_log_joints(
        transform, fit.model.packed_likelihood, z[None], np.array([[log_scale]])
    )
    expected = compute_dense_log_joint(transform, dense, z, log_scale)
    assert log_joint.item() == pytest.approx(expected, abs=1e-5)
    assert_adjoint_matches_differences(transform, log_scale, rng)
