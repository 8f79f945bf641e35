"""The true evidence of families with K parameters, by NUTS and bridge sampling."""

from typing import Any

import numpy as np
import nutpie
import pymc as pm
from scipy.stats import norm

from pmfield.arguments import check_seed
from pmfield.estimate import Estimate
from pmfield.jit import Floats
from pmfield.notice import report_slow_compilation
from pmfield.theory.family import Family, Mode
from pmfield.validation.bridge import estimate_by_bridge_sampling

__all__ = ["estimate_log_evidences"]

_CHAIN_COUNT, _DRAW_COUNT = 4, 1000


def estimate_log_evidences(
    family: Family, modes: list[Mode], sds: Floats, random_seed: Any
) -> tuple[Floats, Floats]:
    """log p(x | K) for the family of each of ``modes``, and the Monte Carlo errors."""
    rng, compiled = check_seed(random_seed), _compile_model(family, max(sds.size, 1))
    estimates = [_estimate_log_evidence(compiled, family, mode, sds, rng) for mode in modes]
    return np.array([each.value for each in estimates]), np.array([each.mcse for each in estimates])


def _compile_model(family: Family, max_parameters: int) -> Any:
    """One model for every K: α = centre + root z. Coordinates past K are unused unit normals."""
    with pm.Model() as model:
        z = pm.Flat("z", shape=max_parameters)
        root, basis = (
            pm.Data("root", np.zeros((1, max_parameters))),
            pm.Data("basis", np.zeros((1, 1))),
        )
        centre, sums, sds, log_weights = (
            pm.Data(name, np.ones(1)) for name in ("centre", "sums", "sds", "log_weights")
        )
        size, unused = pm.Data("size", family.size), pm.Data("unused", np.ones(max_parameters))
        alpha = centre + root @ z
        log_norm = pm.math.logsumexp(alpha @ basis + log_weights)
        energy = ((alpha / sds) ** 2).sum() + (unused * z**2).sum()
        pm.Potential("posterior", alpha @ sums - size * log_norm - energy / 2)
    with report_slow_compilation():
        return nutpie.compile_pymc_model(model)


def _estimate_log_evidence(
    compiled: Any, family: Family, mode: Mode, sds: Floats, rng: np.random.Generator
) -> Estimate:
    k = mode.coefficients.size
    if k == 0:
        return Estimate(mode.log_likelihood, None, 0.0)
    root = np.linalg.cholesky(np.linalg.inv(mode.hessian))
    model = compiled.with_data(
        root=root @ np.eye(k, sds.size),
        basis=family.basis[:k],
        centre=mode.coefficients,
        sums=family.sums[:k],
        sds=sds[:k],
        log_weights=np.log(family.weights),
        unused=(np.arange(sds.size) >= k).astype(float),
    )
    trace = nutpie.sample(
        model,
        draws=_DRAW_COUNT,
        chains=_CHAIN_COUNT,
        seed=int(rng.integers(2**63)),
        progress_bar=False,
    )

    def compute_log_weights(z: Floats) -> Floats:
        alpha = mode.coefficients + z @ root.T
        log_ratio = (norm.logpdf(alpha, scale=sds[:k]) - norm.logpdf(z)).sum(axis=-1)
        return family.compute_log_likelihood(alpha) + log_ratio + np.log(np.diag(root)).sum()

    draws = trace.posterior["z"].to_numpy()[..., :k]
    return estimate_by_bridge_sampling(
        {
            0.0: compute_log_weights(rng.standard_normal(draws.shape)),
            1.0: compute_log_weights(draws),
        }
    )
