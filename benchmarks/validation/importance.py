"""A dense importance sampler that shares no code, coordinates or gradients with pmfield."""

import numpy as np
from scipy import optimize, stats
from scipy.special import log_softmax, softmax

__all__ = ["draw_importance_sample"]


def _sample_fixed_scale(counts, basis, precision, rng, draws):
    """Log-densities and log weights, from a Student t adapted twice to the weighted moments."""

    def compute_log_density(points):
        return log_softmax(-points @ basis.T, axis=-1) + np.log(counts.size)

    def compute_log_joint(points):
        return compute_log_density(points) @ counts - points**2 @ precision / 2

    def compute_gradient(point):
        return precision * point + basis.T @ (counts - counts.sum() * softmax(-basis @ point))

    def compute_hessian(point):
        mass = softmax(-basis @ point)
        covariance = np.diag(mass) - np.outer(mass, mass)
        return np.diag(precision) + counts.sum() * basis.T @ covariance @ basis

    mean, covariance = np.zeros(precision.size), np.eye(precision.size)
    derivatives = {"jac": compute_gradient, "hess": compute_hessian, "method": "trust-exact"}
    mode = optimize.minimize(lambda c: -compute_log_joint(c), mean, tol=1e-9, **derivatives).x
    root = np.linalg.inv(np.linalg.cholesky(compute_hessian(mode)))
    for _ in range(3):
        proposal = stats.multivariate_t(mean, covariance, df=6)
        whitened = proposal.rvs(draws, random_state=rng)
        points = mode + whitened @ root
        log_weights = compute_log_joint(points) - proposal.logpdf(whitened)
        weights = softmax(log_weights)
        mean = weights @ whitened
        covariance = (covariance + np.cov(whitened.T, aweights=weights, ddof=0)) / 2
    return compute_log_density(points), log_weights + np.log(np.diag(root)).sum()


def draw_importance_sample(counts, eta, rng, draws=4000):
    """Log ℓ, the log-density on (0, 1) and weights, for free ends and the default prior on ℓ."""
    size, parts = counts.size, []
    _, singular, rows = np.linalg.svd(np.diff(np.eye(size), eta, axis=0))
    modes = rows[: size - eta].T / singular
    legendre = np.polynomial.legendre.legvander((2 * np.arange(size) + 1) / size - 1, eta - 1)
    precision = np.r_[np.ones(size - eta), np.zeros(eta - 1)]
    for log_scale in np.arange(-6.9, 9, 0.2):
        basis = np.hstack([(np.exp(log_scale) * size) ** (0.5 - eta) * modes, legendre[:, 1:]])
        log_density, log_weights = _sample_fixed_scale(counts, basis, precision, rng, draws)
        log_weights += stats.norm.logpdf(log_scale, np.log(0.1), 2.5)
        parts.append((np.full(draws, log_scale), log_density, log_weights))
    log_scales, log_density, log_weights = map(np.concatenate, zip(*parts, strict=True))
    return log_scales, log_density, softmax(log_weights)
