"""How probable each mode of an estimate is, after allowing for the search among many.

A mode is real if the density at its peak exceeds that at its col, the lowest point on the way to
higher ground. The contrast is taken between windows, so that roughness within them does not count.
Its probability is the level of the narrowest simultaneous band, over all contrasts of that width,
that excludes zero.
"""

from functools import cache

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import peak_prominences

from pmfield.jit import Floats

__all__ = ["compute_mode_probabilities"]

_WIDTH_RATIO = 1.5  # Modes whose widths differ by less share one simultaneous band.


def compute_mode_probabilities(
    masses: Floats, draws: Floats, widths: Floats, peaks: np.ndarray
) -> tuple[Floats, Floats]:
    """The prominence and the probability of the modes in the cells ``peaks``.

    ``draws`` holds cell masses by row, and ``masses`` those of the estimate.
    """
    heights, cumulative = masses / widths, masses.cumsum() / masses.sum()
    padded = np.pad(heights, 1)
    # The interpolated peak may lie in the cell next to the highest.
    peaks = np.array([peak - 1 + padded[peak : peak + 3].argmax() for peak in peaks], dtype=int)
    prominences, left, right = peak_prominences(padded, peaks + 1)
    cols = np.where(padded[left] > padded[right], left, right) - 1
    start, stop = np.searchsorted(cumulative, [0.01, 0.99])
    # The highest mode has no col, so it is set against the lowest density that has data.
    cols[(cols < 0) | (cols >= heights.size)] = start + heights[start : stop + 1].argmin()

    @cache
    def smooth_draws(lag: int) -> tuple[Floats, Floats]:
        """The windows' root densities, whose variance is stable, and each draw's worst error."""
        size = 2 * (lag // 4) + 1
        sums, lengths = (uniform_filter1d(a, size, mode="constant") for a in (draws, widths))
        roots = np.sqrt(np.maximum(sums, 0) / lengths)
        contrasts = (roots[:, lag:] - roots[:, :-lag])[:, max(start - lag, 0) : stop + 1]
        errors = abs(contrasts - contrasts.mean(axis=0)) / (contrasts.std(axis=0) + 1e-300)
        return roots, errors.max(axis=1)

    probabilities = np.empty(peaks.size)
    for i, (peak, col) in enumerate(zip(peaks, cols, strict=True)):
        level = np.floor(np.log(max(abs(peak - col), 1)) / np.log(_WIDTH_RATIO))
        roots, max_errors = smooth_draws(int(_WIDTH_RATIO**level))
        contrast = roots[:, peak] - roots[:, col]
        probabilities[i] = np.mean(max_errors * contrast.std() < contrast.mean())
    return prominences, probabilities
