"""Dense references, written from the model's definition and sharing no code with the package."""

import numpy as np
from scipy.special import eval_legendre, logsumexp


def build_difference_matrix(size, eta, periodic):
    """D, such that S_smooth = (ℓ/h)^(2η−1) |D φ|² / 2 on equal cells."""
    if not periodic:
        return np.diff(np.eye(size), eta, axis=0)
    spectrum = (2 * np.sin(np.pi * np.arange(size) / size)) ** eta
    return np.fft.ifft(spectrum[:, None] * np.fft.fft(np.eye(size), axis=0), axis=0).real


def build_legendre_basis(size, count):
    x = (2 * np.arange(size) + 1) / size - 1
    return np.array([np.sqrt(2 * k + 1) * eval_legendre(k, x) for k in range(count)]).T


class DenseModel:
    """The model on equal cells of (0, 1), in coordinates where the prior is white or flat."""

    def __init__(self, counts, eta, periodic, polynomial_sd=None):
        self.counts, self.eta, self.size = np.asarray(counts, float), eta, len(counts)
        free = 1 if periodic else eta
        _, singular, rows = np.linalg.svd(build_difference_matrix(self.size, eta, periodic))
        rank = self.size - free
        self.modes = rows[:rank].T / singular[:rank]
        self.polynomials = build_legendre_basis(self.size, free)[:, 1:] * (polynomial_sd or 1)
        self.precision = np.r_[np.ones(rank), np.full(free - 1, polynomial_sd is not None)]

    def build_basis(self, ell):
        scale = (ell * self.size) ** (0.5 - self.eta)
        return np.hstack([scale * self.modes, self.polynomials])

    def log_joint(self, coefficients, ell):
        """log p(coefficients, x | ℓ), along the last axis."""
        phi = coefficients @ self.build_basis(ell).T
        log_density = -phi - logsumexp(-phi, axis=-1, keepdims=True) + np.log(self.size)
        log_prior = -(coefficients**2 + np.log(2 * np.pi)) @ self.precision / 2
        return log_density @ self.counts + log_prior

    def solve_saddle(self, ell):
        """The mode's coefficients, its cell masses and the Hessian, by Newton on the softmax."""
        basis, total = self.build_basis(ell), self.counts.sum()
        c = np.zeros(self.size - 1)
        for _ in range(200):
            mass = np.exp(-basis @ c - logsumexp(-basis @ c))
            gradient = self.precision * c + basis.T @ (self.counts - total * mass)
            covariance = np.diag(mass) - np.outer(mass, mass)
            hessian = np.diag(self.precision) + total * basis.T @ covariance @ basis
            step = np.linalg.solve(hessian, gradient)
            if gradient @ step < 1e-17:
                return c, mass, hessian
            while self.log_joint(c - step, ell) < self.log_joint(c, ell) - 1e-9:
                step /= 2
            c = c - step
        raise AssertionError("The reference did not converge.")

    def log_evidence(self, ell):
        c, _, hessian = self.solve_saddle(ell)
        return self.log_joint(c, ell) - np.linalg.slogdet(hessian / (2 * np.pi))[1] / 2
