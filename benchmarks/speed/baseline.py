"""The model as one would write it by hand: non-centred in the prior's eigenbasis.

It imports nothing of pmfield, so that a fresh process can time it fairly.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

__all__ = ["build_eigenbasis_model"]


def build_eigenbasis_model(counts: np.ndarray, eta: int) -> pm.Model:
    """The plain model on equal cells with free ends, with lengths in units of the interval."""
    size = len(counts)
    _, singular, rows = np.linalg.svd(np.diff(np.eye(size), eta, axis=0), full_matrices=False)
    modes = np.ascontiguousarray(rows.T / singular)
    with pm.Model() as model:
        ell = pm.LogNormal("ell", np.log(0.1), 2.5)
        phi = (ell * size) ** (0.5 - eta) * (modes @ pm.Normal("z", shape=size - eta))
        if eta > 1:
            x = (2 * np.arange(size) + 1) / size - 1
            legendre = np.polynomial.legendre.legvander(x, eta - 1)[:, 1:]
            phi += legendre @ pm.Flat("polynomial", shape=eta - 1)
        log_mass = pm.Deterministic("log_mass", pt.special.log_softmax(-phi, axis=0))
        pm.Potential("likelihood", counts.astype(float) @ log_mass)
    return model
