"""The true evidence, from NUTS draws. The Laplace evidence only selects the nodes."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from pmfield.estimate import Estimate
from pmfield.jit import Floats
from pmfield.mcmc.nuts import WhitenedDraws
from pmfield.mcmc.split_hmc import CHAIN_COUNT, ProposalDistribution, SplitHMCSampler
from pmfield.reparameterization.batch import compute_log_joints
from pmfield.saddle.path import LaplacePath
from pmfield.saddle.scale_posterior import EvidenceInterpolant
from pmfield.validation.bridge import compute_bridge_errors, estimate_by_bridge_sampling

__all__ = [
    "EvidenceCurve",
    "compute_jackknife_error",
    "estimate_evidence_curve",
    "estimate_total_evidence",
]

_TARGET_ERROR = 0.04
_MAX_TEMPERATURES = 64
_CHAIN_LENGTH = 1000
_BLOCK_COUNT = 20
_MAX_DRAWS = 2000
_NODE_COUNT = 32
_SUBINTERVAL_COUNT = 200


class EvidenceCurve(NamedTuple):
    """log p(x | ℓ) at ``log_scales``, by MCMC."""

    log_scales: Floats
    values: Floats
    replicates: Floats
    """Jackknife copies of ``values``, each without one block of draws, for errors of shape."""
    level_error: float
    """The standard error that all the values share."""

    @property
    def errors(self) -> Floats:
        return np.hypot(self.level_error, compute_jackknife_error(self.replicates))


def compute_jackknife_error(replicates: Floats) -> Floats:
    return np.sqrt(len(replicates) - 1) * replicates.std(axis=0)


def estimate_total_evidence(
    path: LaplacePath, whitened: WhitenedDraws, rng: np.random.Generator
) -> Estimate:
    """log p(x), with ℓ fixed or integrated over its prior as in the model.

    The draws are bridged to the Gaussian of the whitening transform. If the overlap is low,
    tempered chains are inserted until the standard error is below ``_TARGET_ERROR``.
    """
    whitening, z, log_scale = whitened
    proposal = ProposalDistribution(path, whitening)
    normal = rng.standard_normal((CHAIN_COUNT * _CHAIN_LENGTH, z.shape[1]))
    scales = proposal.draw_log_scales(rng, len(normal))
    log_weights = {
        0.0: proposal.compute_log_weights(normal, scales).reshape(CHAIN_COUNT, -1),
        1.0: proposal.compute_log_weights(z, log_scale.ravel()).reshape(log_scale.shape),
    }
    while (estimate := estimate_by_bridge_sampling(log_weights)).mcse > _TARGET_ERROR and len(
        log_weights
    ) < _MAX_TEMPERATURES:
        errors = compute_bridge_errors(log_weights)
        beta = sum(max(errors, key=errors.__getitem__)) / 2
        sampler = SplitHMCSampler(proposal, rng)
        sampler.tune_steps(beta)
        log_weights[beta] = sampler.run_chains(_CHAIN_LENGTH, beta=beta).log_weights
    return estimate


def estimate_evidence_curve(
    path: LaplacePath, whitened: WhitenedDraws, rng: np.random.Generator
) -> EvidenceCurve:
    """The evidence across the range of ℓ that the posterior covers.

    Each draw of z gives a whole conditional posterior of ℓ on a set of nodes. Their mean, with the
    prior divided out, is the evidence up to a constant, and far smoother than a histogram of ℓ.
    The draws of ℓ lie between the nodes, so each is weighted by the effect of moving it to the
    nearest one. That leaves no quadrature error, however coarse the nodes are.
    """
    model, total = path.model, estimate_total_evidence(path, whitened, rng)
    if model.ell is not None:
        value = np.array([total.value])
        return EvidenceCurve(whitened.log_scale[0, :1], value, np.array([value] * 2), total.mcse)
    scales = _select_nodes(path, whitened.log_scale)
    stride = -(-len(whitened.z) // _MAX_DRAWS)
    z, sampled = whitened.z[::stride], whitened.log_scale.ravel()[::stride]
    laplace = np.array([path.solve_at(scale).score for scale in scales])

    interpolant = EvidenceInterpolant(model, scales, laplace - laplace.max())
    positions = np.column_stack([np.tile(scales, (len(z), 1)), sampled])
    ratios = compute_log_joints(
        whitened.whitening, model.packed_likelihood, z, positions
    ) - interpolant.interpolate_scores(positions)
    at_nodes, at_draw = ratios[:, :-1], ratios[:, -1]
    edges = np.concatenate([scales[:1], (scales[1:] + scales[:-1]) / 2])
    nearest = np.searchsorted(edges[1:], sampled)
    log_shifts = at_nodes[np.arange(len(z)), nearest] - at_draw
    masses = _compute_log_masses(
        interpolant, np.append(edges, max(scales[-1], _get_upper_bound(path, sampled)))
    )
    terms = at_nodes + (log_shifts - logsumexp(at_nodes + masses, axis=1))[:, None]

    blocks = np.array_split(np.exp(terms - (top := terms.max(axis=0))), min(_BLOCK_COUNT, len(z)))
    sums = np.array([block.sum(axis=0) for block in blocks])
    others = 1 - np.eye(len(blocks))
    means = others @ sums / (others @ [len(block) for block in blocks])[:, None]
    level = total.value + interpolant.interpolate_scores(scales) + top
    values, replicates = (level + np.log(m + 1e-300) for m in (sums.sum(axis=0) / len(z), means))
    return EvidenceCurve(scales, values, replicates, total.mcse)


def _select_nodes(path: LaplacePath, sampled: Floats) -> Floats:
    """Even nodes over the posterior. Of a plateau, which is flat, they take only the start."""
    lower, upper = path.posterior.ppf(np.array([1e-5, 1 - 1e-5]))
    lower, upper = min(lower, sampled.min()), max(upper, sampled.max())
    flat = max(path.plateau, lower) + 3 / (2 * path.model.eta - 1)
    return np.linspace(lower, min(upper, flat), _NODE_COUNT)


def _get_upper_bound(path: LaplacePath, sampled: Floats) -> float:
    return max(path.posterior.mesh[-1], sampled.max())


def _compute_log_masses(interpolant: EvidenceInterpolant, edges: Floats) -> Floats:
    """log ∫ prior × interpolated evidence, between each pair of adjacent ``edges``."""
    widths = np.diff(edges)
    mesh = (
        edges[:-1, None]
        + widths[:, None] * (np.arange(_SUBINTERVAL_COUNT) + 0.5) / _SUBINTERVAL_COUNT
    )
    log_weights = interpolant.compute_log_weights(mesh)
    return logsumexp(log_weights, axis=1) + np.log(widths / _SUBINTERVAL_COUNT)
