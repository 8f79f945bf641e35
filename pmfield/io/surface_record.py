"""Everything that defines a joint density, a conditional density or a set of groups."""

import math
from dataclasses import dataclass
from typing import Any

from pmfield.mcmc.surface_draws import SurfaceDraws
from pmfield.observations.pairs import Pairs
from pmfield.saddle.surface_model import Kind
from pmfield.selection.surfaces import Component

__all__ = ["SurfaceRecord"]


@dataclass(frozen=True, eq=False)
class SurfaceRecord:
    """``is_sampled`` marks draws from NUTS. Only groups have the last two attributes."""

    pairs: Pairs
    components: tuple[Component, ...]
    draws: SurfaceDraws | None = None
    is_sampled: bool = False
    labels: tuple[Any, ...] = ()
    log_bayes_factor: float = math.nan

    @property
    def kind(self) -> Kind:
        return self.components[0].model.design.kind
