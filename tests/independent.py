"""A slow, simple sampler that shares no code, coordinates or gradients with the package."""

import numpy as np
from scipy import stats
from scipy.special import log_softmax, softmax

from tests.reference import DenseModel


def draw_importance_sample(counts, eta, rng, draws=4000):
    """Weighted draws of log ℓ and the log-density on (0, 1), for free ends and the default prior.

    At each ℓ of a fine mesh a Student t is moved to the posterior's weighted moments, twice.
    """
    dense, parts = DenseModel(counts, eta, False), []
    for t in np.arange(-6.9, 9, 0.2):
        mode, _, hessian = dense.solve_saddle(np.exp(t))
        root = np.linalg.inv(np.linalg.cholesky(hessian))
        mean, covariance = np.zeros(len(mode)), np.eye(len(mode))
        for _ in range(3):
            proposal = stats.multivariate_t(mean, covariance, df=6)
            whitened = proposal.rvs(draws, random_state=rng)
            points = mode + whitened @ root
            log_weights = dense.log_joint(points, np.exp(t)) - proposal.logpdf(whitened)
            weights = softmax(log_weights)
            mean = weights @ whitened
            covariance = (covariance + np.cov(whitened.T, aweights=weights, ddof=0)) / 2
        log_weights += np.log(np.diag(root)).sum()
        log_density = log_softmax(-points @ dense.build_basis(np.exp(t)).T, axis=1) + np.log(
            dense.size
        )
        log_weights += stats.norm.logpdf(t, np.log(0.1), 2.5)
        parts.append((np.full(draws, t), log_density, log_weights))
    log_scale, log_density, log_weights = map(np.concatenate, zip(*parts, strict=True))
    return log_scale, log_density, softmax(log_weights)


def compute_weighted_mean(values, weights):
    """The mean and its standard error."""
    mean = weights @ values
    return mean, np.linalg.norm(weights * (values - mean))
