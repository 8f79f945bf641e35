"""Split Hamiltonian Monte Carlo in whitened coordinates.

The proposal distribution is unit-normal z, with ℓ from the Laplace evidence. A draw's log-weight
is the log of the joint density over the proposal. The sampler leaves proposal × weight^β
invariant, so β = 1 is the posterior. It integrates the Gaussian part of the dynamics exactly and
takes leapfrog steps only for the log-weight, so the number of steps depends on the quality of the
whitening and not on the number of cells.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats, dot, kernel
from pmfield.mcmc.draws import Draws
from pmfield.mcmc.trajectory import Dynamics, State, propose_state
from pmfield.progress import advance_progress
from pmfield.reparameterization.batch import compute_log_joints
from pmfield.reparameterization.joint import differentiate_joint, evaluate_joint
from pmfield.saddle.path import LaplacePath
from pmfield.saddle.scale_posterior import ScalePosterior

__all__ = ["CHAIN_COUNT", "ProposalDistribution", "SplitHMCRun", "SplitHMCSampler"]

CHAIN_COUNT = 4
_MAX_STEP_COUNT = 64
_TARGET_ACCEPTANCE = 0.75
_WORK_PER_BLOCK = 1e6  # Cells × leapfrog steps in each chain: a fraction of a second.
_START_COUNT = 8  # Candidates for the start of each chain.


class ProposalDistribution:
    """The distribution that a whitening transform makes nearly equal to the posterior."""

    def __init__(self, path: LaplacePath, transform: Floats) -> None:
        self.model, self.transform = path.model, transform
        if self.model.ell is None:  # Tempered, because the true posterior of ℓ is not Laplace's.
            laplace = path.posterior
            self._scales = ScalePosterior.from_log_weights(laplace.mesh, 0.8 * laplace.log_density)
            self._scale_density = np.pad(np.diff(self._scales.cdf) / np.diff(laplace.mesh), 1)

    def draw_log_scales(self, rng: np.random.Generator, count: int) -> Floats:
        if self.model.ell is not None:
            return np.full(count, self.model.to_log_scale(self.model.ell))
        return self._scales.ppf(rng.random(count))

    def compute_scale_log_weights(self, log_scale: Floats) -> Floats:
        """The part of the log-weight that is the prior on ℓ over its proposal."""
        if self.model.ell is not None:
            return np.zeros_like(log_scale)
        density = self._scale_density[np.searchsorted(self._scales.mesh, log_scale)]
        return self.model.compute_log_scale_prior(log_scale) - np.log(np.maximum(density, 1e-300))

    def compute_log_weights(self, z: Floats, log_scale: Floats) -> Floats:
        """The log-weight of each row of z."""
        log_normal = -(np.einsum("ij,ij->i", z, z) + z.shape[1] * math.log(2 * math.pi)) / 2
        likelihood = self.model.packed_likelihood
        log_joint = compute_log_joints(self.transform, likelihood, z, log_scale[:, None])[:, 0]
        return log_joint - log_normal + self.compute_scale_log_weights(log_scale)


class SplitHMCRun(NamedTuple):
    draws: Draws
    log_weights: Floats
    acceptance_rate: float
    """The lowest over the chains."""


class SplitHMCSampler:
    """Chains that keep their state from one run to the next."""

    def __init__(self, proposal: ProposalDistribution, rng: np.random.Generator) -> None:
        self._proposal, self._rngs = proposal, rng.spawn(CHAIN_COUNT)
        # Importance resampling: from a start of very low weight, only tiny steps would lead away.
        z = rng.standard_normal((CHAIN_COUNT * _START_COUNT, proposal.model.noise_count))
        log_scales = proposal.draw_log_scales(rng, len(z))
        keys = proposal.compute_log_weights(z, log_scales) + rng.gumbel(size=len(z))
        starts = np.argsort(-keys)[:CHAIN_COUNT]
        self._z, self._log_scales = z[starts], log_scales[starts]
        self.step_count = 1

    def tune_steps(self, beta: float = 1.0) -> None:
        """Warm up, and shorten the leapfrog steps until most proposals are accepted."""
        while self.run_chains(40, beta=beta).acceptance_rate < _TARGET_ACCEPTANCE:
            if self.step_count >= _MAX_STEP_COUNT:
                return
            self.step_count = math.ceil(1.5 * self.step_count)

    def run_chains(
        self, length: int, thin: int = 1, beta: float = 1.0, store_densities: bool = False
    ) -> SplitHMCRun:
        """``length`` draws for each chain."""
        proposal, likelihood = self._proposal, self._proposal.model.packed_likelihood
        cell_count = proposal.model.grid.size if store_densities else 0
        log_density = np.empty((CHAIN_COUNT, length, cell_count))
        log_scale, log_weight = np.empty((2, CHAIN_COUNT, length))

        def run_block(rows: slice, i: int) -> int:
            outputs = log_density[i, rows], log_scale[i, rows], log_weight[i, rows]
            rng = self._rngs[i]
            proposed = proposal.draw_log_scales(rng, (rows.stop - rows.start) * thin)
            scales = np.append(self._log_scales[i], proposed)
            accepted_count = _run_chain(
                *(proposal.transform, likelihood, self._z[i], rng, beta, self.step_count),
                *(scales, proposal.compute_scale_log_weights(scales), *outputs),
            )
            self._log_scales[i] = log_scale[i, rows.stop - 1]
            return accepted_count

        cost = proposal.model.grid.size * self.step_count * thin
        block_length, accepted_counts = math.ceil(_WORK_PER_BLOCK / cost), np.zeros(CHAIN_COUNT)
        with ThreadPoolExecutor() as pool:
            for start in range(0, length, block_length):  # A compiled loop cannot be interrupted.
                rows = slice(start, min(start + block_length, length))
                accepted_counts += list(pool.map(partial(run_block, rows), range(CHAIN_COUNT)))
                advance_progress(CHAIN_COUNT * (rows.stop - start) * thin)
        acceptance_rate = float(accepted_counts.min()) / (length * thin)
        return SplitHMCRun(Draws(log_scale, log_density), log_weight, acceptance_rate)


@kernel
def _run_chain(
    transform: Floats,
    likelihood: Floats,
    z: Floats,
    rng: np.random.Generator,
    beta: float,
    step_count: int,
    scales: Floats,
    scale_log_weights: Floats,
    log_densities: Floats,
    log_scales: Floats,
    log_weights: Floats,
) -> int:
    """Alternate an independence proposal of each of ``scales`` with an HMC update of z, in place.

    Fills the last three arrays, and returns how many updates were accepted at ``step_count``.
    """
    iteration_count, index, accepted_count = scales.size - 1, 0, 0
    thin, momentum = iteration_count // log_scales.size, np.empty(z.size)
    point = evaluate_joint(transform, likelihood, z, scales[index])
    gradient = differentiate_joint(transform, z, scales[index], point)[0]
    state = State(z.copy(), momentum, point.log_joint, point.log_density, gradient)
    for iteration in range(1, iteration_count + 1):
        if scales[iteration] != scales[index]:
            point = evaluate_joint(transform, likelihood, state.z, scales[iteration])
            log_ratio = point.log_joint + scale_log_weights[iteration]
            log_ratio -= state.log_joint + scale_log_weights[index]
            if math.log(rng.random()) < beta * log_ratio:
                index = iteration
                gradient = differentiate_joint(transform, state.z, scales[index], point)[0]
                state = State(state.z, momentum, point.log_joint, point.log_density, gradient)

        for j in range(z.size):
            state.momentum[j] = rng.standard_normal()
        duration = (0.4 + 0.2 * rng.random()) * math.pi
        dynamics = Dynamics(transform, likelihood, scales[index], beta, duration)
        proposed, log_ratio, level = propose_state(dynamics, state, step_count)
        if math.log(rng.random()) < log_ratio:
            state, accepted_count = proposed, accepted_count + (level == 0)

        row = (iteration - 1) // thin
        log_normal = -(dot(state.z, state.z) + z.size * math.log(2 * math.pi)) / 2
        log_scales[row] = scales[index]
        log_weights[row] = state.log_joint - log_normal + scale_log_weights[index]
        for j in range(log_densities.shape[1]):
            log_densities[row, j] = state.log_density[j]
    for j in range(z.size):
        z[j] = state.z[j]
    return accepted_count
