"""Indirect data on (0, 1), each with a dense reference written from the definition."""

import numpy as np
from scipy import optimize, stats
from scipy.special import softmax

import pmfield as pf
from tests.reference import DenseModel

KINDS = ("right", "left", "interval", "truncation", "noise", "laplace_noise", "open_bin")
POINT_COUNT = 60


class DenseIndirectModel(DenseModel):
    """The log-likelihood is ``row_counts @ log(matrix @ masses)``."""

    def __init__(self, matrix, row_counts, *prior):
        super().__init__(np.zeros(matrix.shape[1]), *prior)
        self.matrix, self.row_counts = matrix, row_counts

    def log_joint(self, coefficients, ell):
        masses = softmax(-coefficients @ self.build_basis(ell).T, axis=-1)
        log_likelihood = np.log(masses @ self.matrix.T) @ self.row_counts
        return log_likelihood + super().log_joint(coefficients, ell)

    def solve_saddle(self, ell):
        basis, counts = self.build_basis(ell), self.row_counts

        def differentiate_action(coefficients):
            masses = softmax(-basis @ coefficients)
            shares = self.matrix * masses / (self.matrix @ masses)[:, None]
            residuals = counts @ shares - counts.sum() * masses
            information = shares.T * counts @ shares - counts.sum() * np.outer(masses, masses)
            hessian = basis.T @ (information - np.diag(residuals)) @ basis
            gradient = self.precision * coefficients + basis.T @ residuals
            return gradient, hessian + np.diag(self.precision)

        mode = optimize.minimize(
            lambda coefficients: -self.log_joint(coefficients, ell),
            np.zeros(self.size - 1),
            method="trust-exact",
            jac=lambda coefficients: differentiate_action(coefficients)[0],
            hess=lambda coefficients: differentiate_action(coefficients)[1],
            tol=1e-8,
        ).x
        return mode, softmax(-basis @ mode), differentiate_action(mode)[1]


def build_case(kind, size, eta=2, periodic=False, ell=None, noise_sd=0.12):
    """A fit on ``size`` equal cells, and its dense reference."""
    rng, edges = np.random.default_rng(0), np.linspace(0, 1, size + 1)
    x, limits = rng.beta(2, 3, POINT_COUNT), rng.random(POINT_COUNT)
    polynomial_sd, ones = None if periodic else 2.0, np.ones(POINT_COUNT)
    options = {"eta": eta, "ell": ell, "polynomial_sd": polynomial_sd, "bounds": (0, 1)}
    options |= {"grid_size": size, "resolution": None, "atoms": None, "effective_size": None}

    def build_rows(lower, upper):
        overlaps = np.diff(np.clip(edges, lower[:, None], upper[:, None]))
        is_exact_cell = (edges[:-1] <= lower[:, None]) & (lower[:, None] < edges[1:])
        return size * np.where((lower == upper)[:, None], is_exact_cell, overlaps)

    if kind.endswith("noise"):
        scales = noise_sd * (0.5 + limits)
        errors = stats.norm(0, scales[:, None]) if kind == "noise" else stats.laplace(0.02, 0.08)
        y = x + errors.rvs((POINT_COUNT, 1), random_state=rng)[:, 0]
        fit = pf.fit(y, noise=scales if kind == "noise" else errors, periodic=periodic, **options)
        turns = range(-9, 10) if periodic else [0]
        matrix = -size * sum(np.diff(errors.cdf(y[:, None] + turn - edges)) for turn in turns)
        row_counts = ones
    elif kind == "truncation":
        lower, upper = x * limits, x + 0.5 * rng.random(POINT_COUNT)
        fit = pf.fit(x, truncation=(lower, upper), **options)
        matrix = np.vstack([build_rows(x, x), build_rows(lower, upper)])
        row_counts = np.append(ones, -ones)
    else:
        lower, upper = {
            "right": (np.minimum(x, limits), np.where(x > limits, np.inf, x)),
            "left": (np.where(x < limits / 2, -np.inf, x), np.maximum(x, limits / 2)),
            "interval": (x - 0.3 * limits, x + 0.3 * rng.random(POINT_COUNT)),
            "open_bin": (np.minimum(x, 0.5), np.where(x > 0.5, np.inf, x)),
        }[kind]
        fit = pf.fit_intervals(lower, upper, **options)
        matrix, row_counts = build_rows(lower, upper), ones
    return fit, DenseIndirectModel(matrix, row_counts, eta, periodic, polynomial_sd)
