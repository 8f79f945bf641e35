"""A fit's draws: the raw Laplace ones, and those corrected to the true posterior."""

import math
import warnings
from collections.abc import Sequence

import numpy as np

from pmfield.arguments import check_array_size
from pmfield.jit import Floats
from pmfield.mcmc.draws import (
    MAX_R_HAT,
    Diagnostics,
    Draws,
    SamplingWarning,
    diagnose_draws,
    estimate_ess,
    select_probe_cells,
)
from pmfield.mcmc.pooling import allocate_draws, pool_draws
from pmfield.mcmc.split_hmc import CHAIN_COUNT, ProposalDistribution, SplitHMCSampler
from pmfield.progress import start_progress
from pmfield.reparameterization.batch import compute_log_densities
from pmfield.reparameterization.builder import build_laplace_transform, build_transform
from pmfield.saddle.path import LaplacePath

__all__ = ["sample_corrected_draws", "sample_laplace_draws"]

_BLOCK_LENGTH = 1000
_TARGET_ESS = 2000
_MIN_EFFICIENCY = 0.5  # Effective draws per draw, in each model.
_MIN_JUDGED_LENGTH = 40
_MAX_KNOTS = 12  # More take longer to tabulate than they save in a run this short.
_MAX_STEPS_PER_DRAW = 256  # Bounds the time for a posterior that the sampler cannot explore.
_MAX_THIN_GROWTH = 4
_TARGET_EDGE_ERROR = 0.018  # In widths of the 90% band, so that the largest error is under 0.1.
_MAX_BLOCKS = 4
_MAX_VALUES = 20_000_000
_STRATUM_COUNT = 40


class _ThinnedSampler:
    """One model's chains, and the draws that they have made."""

    def __init__(self, path: LaplacePath, rng: np.random.Generator) -> None:
        transform = build_transform(path, max_knots=_MAX_KNOTS)
        self._sampler = SplitHMCSampler(ProposalDistribution(path, transform), rng)
        self._sampler.tune_steps()
        self._path, self._thin = path, 1
        empty = np.empty((CHAIN_COUNT, 0, path.model.grid.size))
        self.draws = Draws(empty[..., 0], empty)

    @property
    def steps_per_draw(self) -> int:
        return self._sampler.step_count * self._thin

    def extend_to(self, length: int) -> None:
        if (count := length - self.draws.log_scale.shape[1]) > 0:
            added = self._sampler.run_chains(count, self._thin, store_densities=True).draws
            parts = zip(self.draws, added, strict=True)
            self.draws = Draws(*(np.concatenate(pair, axis=1) for pair in parts))

    def increase_thinning(self, factor: int) -> bool:
        """Keep the same number of draws from a longer run, unless the thinning is at its limit."""
        if (
            factor := min(factor, _MAX_THIN_GROWTH, _MAX_STEPS_PER_DRAW // self.steps_per_draw)
        ) < 2:
            return False
        length, self._thin = self.draws.log_scale.shape[1], self._thin * factor
        self.draws = Draws(*(array[:, (length - 1) % factor :: factor] for array in self.draws))
        self.extend_to(length)
        return True

    def decorrelate_draws(self) -> None:
        """Thin until the draws are nearly independent. Too few to judge are left as they are."""
        while self.draws.log_scale.shape[1] >= _MIN_JUDGED_LENGTH:
            ess = estimate_ess(self.draws, self._path.mean_masses)
            growth = _MIN_EFFICIENCY * self.draws.log_scale.size / ess
            if growth <= 1 or not self.increase_thinning(math.ceil(1.2 * growth)):
                return


@start_progress("Sampling the band")
def sample_corrected_draws(
    paths: Sequence[LaplacePath], weights: Floats, seed: int
) -> tuple[Draws, Diagnostics]:
    """Draws of the true posterior: thinned until they mix well, and enough to estimate a band.

    Each model contributes in proportion to its weight, on the cells of the first.
    """
    _check_draws_size(paths[0])
    rng, masses = np.random.default_rng(seed), paths[0].mean_masses

    def pool_samplers() -> Draws:
        if len(samplers) == 1:
            return samplers[0].draws
        log_densities = [sampler.draws.log_density for sampler in samplers]
        return Draws.from_log_density(pool_draws([p.model.grid for p in paths], log_densities))

    samplers = [_ThinnedSampler(path, rng) for path in paths]
    for sampler, length in zip(samplers, allocate_draws(weights, _BLOCK_LENGTH), strict=True):
        sampler.extend_to(length)
        sampler.decorrelate_draws()
    draws = pool_samplers()
    error = _estimate_edge_error(draws, masses, estimate_ess(draws, masses))
    growth = min(
        (error / _TARGET_EDGE_ERROR) ** 2,
        _MAX_BLOCKS,
        _MAX_STEPS_PER_DRAW / float(weights @ [each.steps_per_draw for each in samplers]),
        _MAX_VALUES / draws.log_density.size,
    )
    if growth > 1:
        lengths = allocate_draws(weights, 50 * math.ceil(growth * _BLOCK_LENGTH / 50))
        for sampler, length in zip(samplers, lengths, strict=True):
            sampler.extend_to(length)
        draws = pool_samplers()
    diagnostics = diagnose_draws(draws, masses)
    while not (diagnostics.ess >= _TARGET_ESS and diagnostics.r_hat <= MAX_R_HAT):
        if not sum(sampler.increase_thinning(2) for sampler in samplers):
            break
        diagnostics = diagnose_draws(draws := pool_samplers(), masses)
    if not diagnostics.ok:
        warnings.warn(
            f"The draws behind this fit's bands mixed poorly ({diagnostics}). Use pmfield.sample.",
            SamplingWarning,
            stacklevel=3,
        )
    return draws, diagnostics


def _check_draws_size(path: LaplacePath) -> None:
    check_array_size(
        "draws × grid_size",
        CHAIN_COUNT * _BLOCK_LENGTH * path.model.grid.size,
        "Fit with a smaller grid_size or fewer bins. pdf, plot(prob=None) and "
        "save(draws=False) need no draws.",
    )


def _estimate_edge_error(draws: Draws, masses: Floats, ess: float) -> float:
    """The Monte Carlo error of the band's upper edge, which skew makes the less certain one."""
    ordered = np.sort(np.concatenate(draws.log_density[..., select_probe_cells(masses, 12)]).T)
    ranks = (np.array([0.05, 0.93, 0.95, 0.97]) * ordered.shape[1]).astype(int)
    lower, below, upper, above = np.exp(ordered[:, ranks].T)
    slopes = (above - below) / 0.04 / np.maximum(upper - lower, 1e-9 * upper + 1e-300)
    return float(slopes.max()) * math.sqrt(0.05 * 0.95 / ess)


def sample_laplace_draws(path: LaplacePath, seed: int) -> Draws:
    """Independent draws of the Gaussians about the saddles, at quantiles of ℓ's posterior."""
    _check_draws_size(path)
    model, rng = path.model, np.random.default_rng(seed)
    if model.ell is None:
        scales = path.posterior.ppf((np.arange(_STRATUM_COUNT) + 0.5) / _STRATUM_COUNT)
    else:
        scales = np.array([model.to_log_scale(model.ell)])
    log_scale = np.empty(CHAIN_COUNT * _BLOCK_LENGTH)
    log_density = np.empty((log_scale.size, model.grid.size))
    indices = rng.permutation(log_scale.size).reshape(scales.size, -1)
    for scale, rows in zip(scales, indices, strict=True):
        z = rng.standard_normal((rows.size, model.grid.size))
        log_scale[rows] = scale
        transform = build_laplace_transform(path, scale)
        log_density[rows] = compute_log_densities(transform, z, log_scale[rows], model.grid.size)
    return Draws(
        log_scale.reshape(CHAIN_COUNT, -1), log_density.reshape(CHAIN_COUNT, _BLOCK_LENGTH, -1)
    )
