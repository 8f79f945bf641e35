"""What the layers below `Result` may read of one."""

from typing import Protocol

from pmfield.data.sample import Sample
from pmfield.grids.grid import Grid
from pmfield.jit import Floats
from pmfield.mcmc.draws import Draws
from pmfield.saddle.model import Model

__all__ = ["DrawSource"]


class DrawSource(Protocol):
    """An estimate and its draws, with the model and the data that they came from."""

    @property
    def model(self) -> Model: ...
    @property
    def sample(self) -> Sample: ...
    @property
    def grid(self) -> Grid: ...
    @property
    def masses(self) -> Floats: ...
    @property
    def draws(self) -> Draws: ...
