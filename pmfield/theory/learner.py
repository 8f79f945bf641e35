"""One learner on one sample from a target: the step that a learning curve repeats."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from pmfield.api.fitting import fit, fit_histogram
from pmfield.distributions.distribution import Distribution
from pmfield.grids.grid import MAX_CELLS, Grid
from pmfield.jit import Floats
from pmfield.likelihoods.multinomial import build_multinomial
from pmfield.priors.scale import ScalePrior
from pmfield.priors.spectral import MAX_SPECTRAL_CELLS
from pmfield.results.fit import Fit
from pmfield.saddle.model import Model
from pmfield.saddle.newton import Solution
from pmfield.saddle.path import LaplacePath
from pmfield.theory.targets import Target

__all__ = ["Learner", "Outcome", "get_max_cells"]

_CELL_WIDTH = 0.5  # In units of the length on which the saddle varies at the target's peak.


class Outcome(NamedTuple):
    """The results for one sample. `learning_curve` describes the fields."""

    kl: float
    hellinger: float
    ell_star: float
    eta: float
    parameters: float
    cells: int
    cell_width: float
    reliable: bool


@dataclass(frozen=True)
class Learner:
    """The saddle at ``ell``, or at ℓ* if that is ``None``, for the best of ``etas``.

    With no ``etas``, every choice is left to `pmfield.fit`.
    """

    etas: tuple[float, ...]
    ell: float | None
    grid_size: int | None
    nuts: bool

    def learn(
        self, target: Target, counts: Floats, cutoff: float, rng: np.random.Generator
    ) -> Outcome:
        """Learn from ``counts`` on the target's cells, resolving wavenumbers up to ``cutoff``."""
        if self.etas:
            solutions = [self._solve_saddle(target, counts, eta, cutoff) for eta in self.etas]
            model, saddle = max(solutions, key=lambda pair: pair[1].score)
            masses = saddle.expected_counts
            if self.nuts:
                fitted = fit_histogram(
                    model.likelihood.counts,
                    model.grid.edges,
                    periodic=True,
                    eta=model.eta,
                    ell=self.ell,
                )
        else:
            fitted = fit(
                target.grid.centers,
                counts=counts,
                bounds=(0, 1),
                periodic=True,
                grid_size=self.grid_size,
            )
            model, saddle, masses = fitted.model, fitted.path.best, fitted.masses
        ell, reliable = self.ell or model.to_ell(saddle.log_scale), True
        if self.nuts:
            masses, ell, reliable = _estimate_with_nuts(fitted, rng)
        return Outcome(
            *_compute_distances(target, model.grid, masses),
            ell_star=ell,
            eta=model.eta,
            parameters=LaplacePath(model).build_gaussian(saddle).compute_degrees_of_freedom(),
            cells=model.grid.size,
            cell_width=_compute_cell_width(model, saddle),
            reliable=reliable,
        )

    def _solve_saddle(
        self, target: Target, counts: Floats, eta: float, cutoff: float
    ) -> tuple[Model, Solution]:
        peak = (target.masses.max() * MAX_CELLS) ** (0.5 / min(self.etas))
        required_cells = max(cutoff * peak / _CELL_WIDTH, 256)
        cells = self.grid_size or min(
            2 ** math.ceil(math.log2(required_cells)), get_max_cells(self.etas)
        )
        grid, binned = Grid((0, 1), cells, periodic=True), counts.reshape(cells, -1).sum(axis=1)
        model = Model(grid, build_multinomial(binned), eta, ScalePrior.from_length(1), self.ell)
        path = LaplacePath(model)
        return model, path.best if self.ell is None else path.solve_at(model.to_log_scale(self.ell))


def get_max_cells(etas: tuple[float, ...]) -> int:
    return MAX_CELLS if set(etas) <= {1, 2, 3, 4} else MAX_SPECTRAL_CELLS


def _compute_distances(target: Target, grid: Grid, masses: Floats) -> tuple[float, float]:
    """KL and Hellinger distance on the target's own cells, with its missing modes added."""
    log_q = Distribution.from_masses(grid, masses).logpdf(target.grid.centers)
    log_ratio = log_q - logsumexp(log_q) + math.log(MAX_CELLS) + target.phi
    overlap = np.exp(log_ratio / 2 - target.phi - target.missing_variance / 8).mean()
    return target.missing_variance / 2 - target.masses @ log_ratio, math.sqrt(max(1 - overlap, 0))


def _compute_cell_width(model: Model, saddle: Solution) -> float:
    widths = model.compute_wavenumbers(saddle.sigma, saddle.expected_counts) * model.grid.spacings
    return float(widths @ saddle.expected_counts) / model.total


def _estimate_with_nuts(fitted: Fit, rng: np.random.Generator) -> tuple[Floats, float, bool]:
    """The posterior mean's masses, ℓ* from the true evidence, and whether to trust the draws."""
    from pmfield.api.sampling import sample_models  # Only this estimator needs nutpie.
    from pmfield.validation.evidence import estimate_evidence_curve
    from pmfield.validation.scales import estimate_from_evidence

    path, posterior = fitted.path, sample_models(fitted, rng, cores=1)
    assert posterior.whitened is not None
    ell = fitted.model.ell
    if ell is None:
        ell = estimate_from_evidence(path, estimate_evidence_curve(path, posterior.whitened, rng))[
            "ell_star"
        ].value
    return posterior.masses, ell, posterior.diagnostics.ok
