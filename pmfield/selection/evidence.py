"""Fast approximate marginal likelihoods, on cells that the compared models share."""

import math

import numpy as np

from pmfield.grids.grid import Grid
from pmfield.grids.warp import Warp
from pmfield.jit import Floats
from pmfield.saddle.model import Model
from pmfield.saddle.newton import Solution, solve_saddle
from pmfield.saddle.scale_posterior import EvidenceInterpolant
from pmfield.selection.grid_builder import GridBuilder

__all__ = ["TOLERANCE", "approximate_log_evidence", "build_shared_grids", "replace_interior"]

TOLERANCE = 0.03
"""How far φ may be from its saddle while models are only being compared."""

_LOG_EVIDENCE_CUTOFF = 12.0  # Nats below the peak at which the scan to smaller ℓ ends.
_FIRST_WAVENUMBER = 2.0  # Too low for any mode beyond the free polynomials.
_WAVENUMBER_RATIO = 1.5  # From one saddle to the next.


def build_shared_grids(builder: GridBuilder, warps: list[Warp], size: int) -> list[Grid]:
    """A grid for each warp, all with the same cells wherever there are data.

    On different cells, binning noise would shift the evidence by several nats.
    """
    grids = [builder.build_grid(warp, size) for warp in warps]
    if len(grids) == 1 or builder.has_fixed_edges:
        return grids
    pooled = np.unique(np.concatenate([grid.edges for grid in grids]))
    # Two grids may share an edge, which rounding must not turn into two.
    gaps = np.diff(pooled)
    pooled = np.delete(pooled, 1 + np.flatnonzero(gaps[:-1] < 1e-9 * gaps[1:]))
    first, last = np.searchsorted(pooled[1:-1], builder.extremes, side="right").tolist()
    shared = pooled[np.unique(np.linspace(first, last + 1, size + 1).astype(int))]
    return [replace_interior(grid, shared) for grid in grids]


def replace_interior(grid: Grid, interior: Floats) -> Grid:
    """``grid`` with ``interior`` in place of its own edges over that range."""
    old = grid.edges
    return grid.replace_edges(
        np.concatenate([old[old < interior[0]], interior, old[old > interior[-1]]])
    )


def approximate_log_evidence(model: Model) -> tuple[float, Solution]:
    """The Laplace log evidence, to a few tenths of a nat, and a saddle near the most probable ℓ.

    It is cheaper than a `LaplacePath`, since the scan ends after the first clear peak.
    """

    def solve_from(start: Solution | None, log_scale: float) -> Solution:
        state = None if start is None else start.state
        return solve_saddle(model.prior, model.likelihood, log_scale, state, TOLERANCE)

    limit = solve_from(None, math.inf)
    stride = model.eta / (model.eta - 0.5)  # Of log ℓ, for each factor of e in the wavenumber.
    wavenumber = model.compute_wavenumbers(1.0, limit.expected_counts) @ model.grid.spacings
    log_scale = stride * math.log(wavenumber / _FIRST_WAVENUMBER)
    step = stride * math.log(_WAVENUMBER_RATIO)
    lower, upper = model.log_scale_bounds
    nodes, max_score = [limit], limit.score
    while len(nodes) < 4 or (
        nodes[-1].score > max_score - _LOG_EVIDENCE_CUTOFF and log_scale > lower
    ):
        nodes.append(solve_from(nodes[-1], log_scale))
        max_score = max(max_score, nodes[-1].score)
        log_scale -= step
    best = max(nodes[1:], key=lambda node: node.score)
    # The peak may be narrower than a step.
    nodes = nodes[1:] + [solve_from(best, best.log_scale + side * step) for side in (-0.5, 0.5)]
    nodes.sort(key=lambda node: node.log_scale)
    log_scales = np.array([node.log_scale for node in nodes])
    evidence = EvidenceInterpolant(model, log_scales, np.array([node.score for node in nodes]))
    mesh = np.linspace(max(lower, min(log_scales[0], upper - 1)), upper, 300)
    posterior = evidence.integrate_mesh(mesh)
    nearest = abs(log_scales - mesh[posterior.log_density.argmax()]).argmin()
    return posterior.log_normalizer + model.evidence_offset, nodes[nearest]
