"""Smooth, increasing maps from the data's coordinate x to the field's coordinate u."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from pmfield.jit import Floats

__all__ = ["Warp"]


@dataclass(frozen=True)
class Warp:
    """The coordinate u(x) in which the field is smooth. It has the units of x.

    ========  ==============================================  =========================
    kind      u(x)                                            suits
    ========  ==============================================  =========================
    linear    x                                               light tails
    arcsinh   s arcsinh((x − a)/s)                            heavy tails and outliers
    log       s log(1 + (x − a)/s); s < 0 for an upper bound  half-lines
    logit     s log((x − a + s)/(b − x + s))                  mass at both bounds
    ========  ==============================================  =========================

    Here a is ``origin``, s is ``scale`` and b is ``end``. For clusters that are far apart,
    ``clusters`` gives an arcsinh further (origin, scale) pairs, in increasing order. Each applies
    up to the midpoints between the origins.

    Examples
    --------
    >>> print(Warp("arcsinh", origin=0, scale=2))
    arcsinh about 0, scale 2
    """

    kind: Literal["linear", "arcsinh", "log", "logit"] = "linear"
    origin: float = 0.0
    scale: float = 1.0
    end: float = 0.0
    clusters: tuple[tuple[float, float], ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "clusters", tuple((a, s) for a, s in self.clusters))
        origins = [self.origin, *(origin for origin, _ in self.clusters)]
        if self.clusters and not (
            self.kind == "arcsinh"
            and all(lower < upper < math.inf for lower, upper in pairwise(origins))
            and all(0 < scale < math.inf for _, scale in self.clusters)
        ):
            raise ValueError(
                f'clusters is {self.clusters}. It needs kind="arcsinh", origins that increase '
                "from origin, and positive scales."
            )
        if self.kind not in ("linear", "arcsinh", "log", "logit"):
            raise ValueError(f'kind is {self.kind!r}. Use "linear", "arcsinh", "log" or "logit".')
        if not all(map(math.isfinite, (self.origin, self.scale, self.end))):
            raise ValueError(f"origin, scale and end must be finite, but are those of {self!r}.")
        if self.scale == 0 or (self.scale < 0 and self.kind != "log"):
            raise ValueError(
                f"scale is {self.scale}. Make it positive, or negative for a log at an upper bound."
            )
        if self.kind == "logit" and self.end <= self.origin:
            raise ValueError("A logit needs origin < end. Pass the two bounds as these.")

    def forward(self, x: Floats) -> Floats:
        a, s = self.origin, self.scale
        match self.kind:
            case "linear":
                return x
            case "arcsinh":
                if self.clusters:
                    terms: list[Any] = [
                        np.arcsinh((x.clip(lower, upper) - origin) / scale)
                        for origin, scale, lower, upper in self._list_segments()
                    ]
                    return s * sum(terms[1:], terms[0])
                return s * np.arcsinh((x - a) / s)
            case "log":
                return s * np.log1p((x - a) / s)
            case "logit":
                return s * np.log((x - a + s) / (self.end - x + s))

    def inverse(self, u: Floats) -> Floats:
        a, s = self.origin, self.scale
        match self.kind:
            case "linear":
                return u
            case "arcsinh":
                return self._invert_clusters(u) if self.clusters else a + s * np.sinh(u / s)
            case "log":
                return a + s * np.expm1(u / s)
            case "logit":
                return a - s + (self.end - a + 2 * s) / (1 + np.exp(-u / s))

    def log_slope(self, x: Floats) -> Floats:
        """log du/dx."""
        a, s = self.origin, self.scale
        match self.kind:
            case "linear":
                return np.zeros_like(x)
            case "arcsinh":
                if self.clusters:
                    terms: list[Any] = [
                        ((x > lower) & (x <= upper)) * np.log(np.hypot(scale / s, (x - origin) / s))
                        for origin, scale, lower, upper in self._list_segments()
                    ]
                    return -sum(terms[1:], terms[0])
                return -np.log(np.hypot(1, (x - a) / s))
            case "log":
                return -np.log1p((x - a) / s)
            case "logit":
                return np.log(s / (x - a + s) + s / (self.end - x + s))

    def _list_segments(self) -> list[tuple[float, float, float, float]]:
        """The origin, scale and range in x of each arcsinh."""
        terms = (self.origin, self.scale), *self.clusters
        midpoints = [(left + right) / 2 for (left, _), (right, _) in pairwise(terms)]
        ranges = pairwise([-math.inf, *midpoints, math.inf])
        return [(*term, *ends) for term, ends in zip(terms, ranges, strict=True)]

    def _invert_clusters(self, u: Floats) -> Floats:
        """Built from arithmetic alone, like the other maps, so that it also accepts tensors."""
        x, start = 0 * u.clip(0, 1), -math.inf
        for origin, scale, lower, upper in self._list_segments():
            center, stop = self.forward(np.array([origin, upper]))
            segment = origin + scale * np.sinh((u.clip(start, stop) - center) / self.scale)
            is_inside = ((u > start) | math.isinf(lower)) & ((u <= stop) | math.isinf(upper))
            x, start = x + segment * is_inside, stop
        return x

    def __str__(self) -> str:
        if self.kind == "linear":
            return "x"
        if self.clusters:
            return "arcsinh about " + ", ".join(f"{each[0]:.4g}" for each in self._list_segments())
        where = f"{self.origin:.4g}" + (f" and {self.end:.4g}" if self.kind == "logit" else "")
        return f"{self.kind} about {where}, scale {abs(self.scale):.3g}"
