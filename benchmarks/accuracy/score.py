"""Squared Hellinger error of a density estimate, by the midpoint rule."""

from dataclasses import dataclass

import numpy as np

from .targets import Target

__all__ = ["Mesh", "build_mesh", "compute_squared_hellinger"]


@dataclass(frozen=True)
class Mesh:
    """Sorted midpoints and widths of cells, and the target's probability in each."""

    points: np.ndarray
    widths: np.ndarray
    mass: np.ndarray


def build_mesh(target: Target, x: np.ndarray) -> Mesh:
    """Lay cells that resolve both the target and any estimate made from the sample ``x``.

    The cells run far past the true support, so that mass put there counts as error.
    """
    x = np.sort(x)
    span = x[-1] - x[0]
    lower, upper = x[0] - span / 4, x[-1] + span / 4
    tail = span * np.geomspace(1e-3, 1e6, 150)
    # Estimates can have a narrow bump at each outlier, or spill a little over a bound.
    features = [*x[:5], *x[-5:], *(bound for bound in target.bounds if bound is not None)]
    offsets = span * np.geomspace(1e-6, 1e-2, 20)
    near_features = np.add.outer(features, np.r_[-offsets, 0, offsets]).ravel()
    even = np.linspace(lower, upper, 1200)
    edges = np.unique(np.r_[target.quantiles, even, near_features, lower - tail, upper + tail])

    points = (edges[:-1] + edges[1:]) / 2
    # Rounding can put a midpoint on a bound, where the target may be infinite.
    inside = (edges[:-1] < points) & (points < edges[1:])
    points, widths = points[inside], np.diff(edges)[inside]
    mass = target.pdf(points) * widths
    return Mesh(points, widths, mass / mass.sum())


def compute_squared_hellinger(mesh: Mesh, density: np.ndarray) -> float:
    """Return ½ ∫ (√p − √q)² dx, between 0 and 1, for an estimate q given at ``mesh.points``.

    The estimate is clipped at zero and normalised first: a small error in its total mass would
    swamp the error in its shape. Raises ``ValueError`` if that is impossible.
    """
    mass = np.maximum(density, 0) * mesh.widths
    total = mass.sum()
    if not 0 < total < np.inf:
        raise ValueError(f"The estimate cannot be normalised: its total mass is {total}.")
    return float(np.sum((np.sqrt(mesh.mass) - np.sqrt(mass / total)) ** 2) / 2)
