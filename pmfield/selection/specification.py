"""A candidate model, apart from any grid."""

from dataclasses import dataclass, field

import numpy as np

from pmfield.grids.grid import Grid
from pmfield.grids.warp import Warp
from pmfield.jit import Floats
from pmfield.likelihoods.protocol import Likelihood
from pmfield.priors.scale import ScalePrior
from pmfield.saddle.model import Model
from pmfield.selection.features import Feature, HardEdge

__all__ = ["ModelSpecification"]

_INDIRECT_POLYNOMIAL_SD = 10.0


@dataclass(frozen=True)
class ModelSpecification:
    """The settings from which a model can be rebuilt on any cells. The first are those of `fit`.

    Attributes
    ----------
    is_varying
        Whether the stiffness is learned.
    local_scale
        A looseness that was learned on other cells: their centers, and its log there.
    features, background_wavenumber
        Windows of their own scale, and the wavenumber of the field elsewhere at a typical ℓ.
    log_odds
        Added to the score.
    """

    warp: Warp
    eta: float
    polynomial_sd: float | None = None
    ell: float | None = None
    ell_prior: ScalePrior | None = None
    is_varying: bool = False
    local_scale: tuple[Floats, Floats] | None = field(default=None, compare=False)
    features: tuple[Feature, ...] = ()
    background_wavenumber: float = 0.0
    hard_edges: tuple[HardEdge, ...] = ()
    log_odds: float = 0.0

    def build_model(self, grid: Grid, likelihood: Likelihood, lower_eta: bool = False) -> Model:
        """With ``lower_eta``, η is reduced to what the cells and the data can identify."""
        eta, polynomial_sd = self.eta, self.polynomial_sd
        # Indirect observations may leave a flat prior improper in ways that are hard to detect.
        if likelihood.counts.sum() < likelihood.total * (1 - 1e-9) and not grid.periodic:
            polynomial_sd = polynomial_sd or _INDIRECT_POLYNOMIAL_SD
        if lower_eta:
            eta = min(eta, grid.size - 1)
            if not (polynomial_sd or grid.periodic):
                eta = min(eta, int(np.count_nonzero(likelihood.counts)))
        ell_prior = self.ell_prior or ScalePrior.from_length(grid.length)
        references = [edge.compute_reference(grid) for edge in self.hard_edges]
        reference = np.prod(references, axis=0) if references else None
        looseness = self._compute_looseness(grid, eta, likelihood.total)
        return Model(
            grid, likelihood, eta, ell_prior, self.ell, looseness, polynomial_sd, reference
        )

    def list_traits(self) -> tuple[str, ...]:
        """What sets the model apart from a plain one, for its summary."""
        traits = ["varying stiffness"] * self.is_varying
        traits += [f"a hard edge at {edge.location:.4g}" for edge in self.hard_edges]
        if centers := ", ".join(f"{feature.center:.5g}" for feature in sorted(self.features)):
            traits.append(f"narrow detail at {centers}")
        return tuple(traits)

    def _compute_looseness(self, grid: Grid, eta: float, total: float) -> Floats | None:
        if self.local_scale is not None:
            return np.exp(np.interp(grid.centers, *self.local_scale))
        if not self.features:
            return None
        background_sd = self.background_wavenumber**eta / np.sqrt(total)
        sds = np.max([each.compute_innovation_sds(grid, eta) for each in self.features], axis=0)
        return np.hypot(1, sds / background_sd)
