"""The exact posterior on three or four cells, by a product rule over φ and a mesh of ℓ."""

import numpy as np
from scipy import stats
from scipy.special import softmax

from tests.reference import DenseModel


def integrate_posterior(dense, ell):
    """log p(x | ℓ) and the mean density, on a mesh that reaches nine Laplace sd."""
    mode, _, hessian = dense.solve_saddle(ell)
    axis, step = np.linspace(-9, 9, 37 if dense.size > 3 else 73, retstep=True)
    mesh = np.stack(np.meshgrid(*[axis] * len(mode)), -1).reshape(-1, len(mode))
    root = np.linalg.cholesky(np.linalg.inv(hessian))
    points = mode + mesh @ root.T
    weights = np.exp(dense.log_joint(points, ell))
    density = (
        weights @ softmax(-points @ dense.build_basis(ell).T, axis=1) * dense.size / weights.sum()
    )
    return np.log(weights.sum() * step ** len(mode) * np.linalg.det(root)), density


def compute_posterior_means(counts, eta, periodic, prior=None):
    """The posterior means of log ℓ, of its square, and of the density."""
    dense, law = DenseModel(counts, eta, periodic), prior or stats.lognorm(2.5, scale=0.1)
    edges = np.linspace(*np.log([max(law.ppf(1e-6), 1e-4), law.isf(1e-6)]), 61)
    t = (edges[1:] + edges[:-1]) / 2
    log_evidence, densities = zip(
        *(integrate_posterior(dense, ell) for ell in np.exp(t)), strict=True
    )
    weights = softmax(log_evidence + law.logpdf(np.exp(t)) + t)
    return weights @ t, weights @ t**2, weights @ np.array(densities)
