"""The lattice to which values were rounded."""

import math
from typing import NamedTuple

import numpy as np

from pmfield.jit import Floats

__all__ = ["Lattice", "align_lattice", "find_lattice"]

_TOLERANCE = 0.1  # In steps: seconds printed as minutes to three places are off by up to 0.04.
_MAX_MISFIT_RATIO = 0.05  # Values off the lattice, per occupied site.
_MAX_MERGED_RATIO = 0.25  # Distinct values that have a site in common, per occupied site.
_FALSE_POSITIVE_RATE = 1e-6  # For each guess at the step, of which there are many.
# Evenly spaced edges often fall right on a site. Rounding errors must not decide where they go.
_TIE_BREAK = 0.0137


class Lattice(NamedTuple):
    """The sites ``origin + k * step``. Boundary k lies halfway between sites k and k + 1."""

    step: float
    origin: float

    def find_nearest_site(self, x: Floats) -> Floats:
        return np.rint((x - self.origin) / self.step)

    def find_nearest_boundary(self, x: Floats) -> Floats:
        return np.floor((x - self.origin) / self.step + _TIE_BREAK)

    def get_boundary(self, k: Floats) -> Floats:
        return self.origin + self.step * (k + 0.5)


def find_lattice(distinct: Floats, multiplicities: Floats) -> Lattice | None:
    """The coarsest lattice that holds the values. With no ties, rounding does no harm."""
    if multiplicities.max() < 2:
        return None
    spacings = np.sort(np.diff(distinct))
    anchor = float(distinct[multiplicities.argmax()])
    offsets = distinct - anchor
    quantiles = spacings[(np.array([0.9, 0.7, 0.5, 0.3, 0.1, 0]) * spacings.size).astype(int)]
    tried = math.inf
    # In a sparse sample even the closest values may be several steps apart.
    for guess in [*quantiles, *(spacings[0] / np.arange(2, 11))]:
        if guess < 0.95 * tried:
            tried = guess
            step = _refine_step(offsets, spacings, guess)
            if step and (lattice := _validate_lattice(distinct, Lattice(step, anchor))):
                return lattice
    return None


def align_lattice(distinct: Floats, multiplicities: Floats, step: float) -> Lattice:
    """The lattice of a given step that lies closest to the values."""
    anchor = distinct[multiplicities.argmax()]
    resultant = multiplicities @ np.exp(2j * np.pi * ((distinct - anchor) / step % 1))
    # Values that are finer than the step favor no phase.
    if abs(resultant) < multiplicities.sum() / 2:
        return Lattice(step, 0.0)
    return Lattice(step, float(anchor + step * np.angle(resultant) / (2 * np.pi)))


def _refine_step(offsets: Floats, spacings: Floats, step: float) -> float | None:
    """Refine ``step`` by least squares on a growing radius. ``None`` if the values do not fit."""
    radius, max_offset = 8.0, max(-offsets[0], offsets[-1])
    if max_offset > 1e15 * step:
        return None
    near = spacings[: np.searchsorted(spacings, 3.5 * step)] / step
    while True:
        sites = np.rint(near)
        close = abs(near - sites) < 2.5 * _TOLERANCE
        if np.count_nonzero(close) < 0.75 * near.size - 2:
            return None
        if (sites := sites * close).any():
            step *= (sites @ near) / (sites @ sites)
        if radius * step > 6 * max_offset:
            return step
        first, last = np.searchsorted(offsets, [-radius * step, radius * step])
        near = offsets[first:last] / step
        radius *= 4


def _validate_lattice(distinct: Floats, guess: Lattice) -> Lattice | None:
    """The best lattice near this one, if the values lie closer to it than chance would put them."""
    step, anchor = guess
    sites = guess.find_nearest_site(distinct)
    errors = (distinct - anchor) / step - sites
    on_lattice = abs(errors) < _TOLERANCE
    values, sites, errors = distinct[on_lattice], sites[on_lattice], errors[on_lattice]
    same_site = sites[1:] == sites[:-1]
    occupied = sites.size - np.count_nonzero(same_site)
    if occupied < 2 or on_lattice.size - sites.size > _MAX_MISFIT_RATIO * occupied:
        return None
    # A step set by a distant outlier maps all other values to one site, so limit merges.
    if same_site.any():
        noise = 1e-11 * np.maximum(abs(values[1:]), np.median(abs(values)))
        if np.count_nonzero(same_site & (np.diff(values) > noise)) > _MAX_MERGED_RATIO * occupied:
            return None
    # Two sites fix a lattice. Each further one is evidence, the more so the closer it falls.
    max_error = abs(errors).max()
    if max_error > 1e-5 and (2 * max_error) ** (occupied - 2) > _FALSE_POSITIVE_RATE:
        return None
    centred = sites - sites.mean()
    step_correction = (centred @ errors) / (centred @ centred)
    shift = errors.mean() - step_correction * sites.mean()
    return Lattice(
        float(f"{step * (1 + step_correction):.12g}"), float(anchor + np.round(shift, 9) * step)
    )
