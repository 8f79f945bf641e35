"""The record of a model that selection considered."""

from typing import NamedTuple

__all__ = ["Candidate"]


class Candidate(NamedTuple):
    """A model, its log odds against the leading one in nats, and its weight in the average."""

    eta: float
    coordinate: str
    polynomial_sd: float | None
    score: float
    weight: float = 0.0
    features: tuple[str, ...] = ()

    def __str__(self) -> str:
        sd = () if self.polynomial_sd is None else (f"polynomial_sd={self.polynomial_sd:g}",)
        features = " with " + ", ".join(sd + self.features) if sd or self.features else ""
        standing = f"{self.weight:.0%}" if self.weight else f"{self.score:+.1f} nats"
        return f"η = {self.eta:g} in {self.coordinate}{features}: {standing}"
