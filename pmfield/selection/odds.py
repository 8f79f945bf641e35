"""The prior odds of the candidate models, in nats."""

import math
from collections.abc import Iterable

from pmfield.grids.warp import Warp
from pmfield.selection.specification import ModelSpecification

__all__ = ["NEAR_UNIFORM_ODDS", "SMALL_SIZE", "compute_log_odds", "compute_varying_log_odds"]

SMALL_SIZE = 20
_ARCSINH_ODDS = -0.5
_ORDER_ODDS = {4: -1.5, 3: 0.0, 2: -2.5, 1: -2.5}
_ROUGHEST_ODDS = -5.0
_SMALL_VARYING_ODDS = -8.0  # A small sample learns next to nothing, and repeats the uniform model.
NEAR_UNIFORM_ODDS = {0.3: -1.0, 0.01: -3.5}  # By polynomial_sd, for data between two ends.
_HARD_EDGE_ODDS = -2.5


def compute_log_odds(candidate: ModelSpecification, warps: Iterable[Warp], total: float) -> float:
    """A small sample cannot rule out a rough or heavy-tailed shape, so those odds fade in."""
    odds = _ORDER_ODDS.get(int(candidate.eta), 0.0)
    if candidate.warp.kind == "arcsinh":  # Its origin was fitted, to within about its scale.
        widest = max(warp.scale for warp in warps if warp.kind == "arcsinh")
        odds += _ARCSINH_ODDS + math.log(candidate.warp.scale / widest)
    odds *= _compute_ramp(total, 100, 1000)
    odds += _ROUGHEST_ODDS * (candidate.eta == 1) + candidate.log_odds
    odds += NEAR_UNIFORM_ODDS.get(candidate.polynomial_sd or 0, 0.0)
    edge_odds = _HARD_EDGE_ODDS * (2 - _compute_ramp(total, SMALL_SIZE, 100))
    return odds + sum(edge_odds + edge.log_odds for edge in candidate.hard_edges)


def compute_varying_log_odds(total: float) -> float:
    """The odds of a learned stiffness against a uniform one."""
    return _SMALL_VARYING_ODDS * (1 - _compute_ramp(total, SMALL_SIZE, 400))


def _compute_ramp(total: float, start: float, stop: float) -> float:
    """From 0 at N = ``start`` to 1 at N = ``stop``, linearly in log N."""
    return min(math.log(max(total / start, 1)) / math.log(stop / start), 1)
