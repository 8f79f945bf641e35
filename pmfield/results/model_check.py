"""The result of checking a fit against its data."""

from __future__ import annotations  # Lets inspect.signature skip types that are not imported.

from typing import TYPE_CHECKING

import numpy as np

from pmfield.results.display import Tabulated
from pmfield.validation.model_check import SIGNIFICANCE, Residuals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["ModelCheck"]


class ModelCheck(Tabulated):
    """Whether the data agree with a fit, in windows from one cell to half of the grid.

    Attributes
    ----------
    p_value
        The probability, under the fit, of a residual as large as the largest one found.
    ok
        Whether ``p_value`` is at least 0.05.
    """

    _title = "Check of the model against the data"

    def __init__(self, residuals: Residuals, name: str) -> None:
        self._residuals, self._name = residuals, name
        self.p_value, self.ok = float(residuals.p_value), bool(residuals.p_value >= SIGNIFICANCE)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the residuals at a few widths, and shade the windows that disagree with the fit."""
        from pmfield.plots.residuals import plot_residuals

        return plot_residuals(self._residuals, self._name, ax)

    def describe_worst_window(self) -> str:
        residuals = self._residuals
        index = np.argmax(abs(residuals.scores))
        score, ends = residuals.scores[index], (residuals.lower[index], residuals.upper[index])
        kind = "an excess" if score > 0 else "a deficit"
        return "{} of {:.1f}σ from {:.5g} to {:.5g}".format(kind, abs(score), *ends)

    def _format_rows(self) -> list[tuple[str, str]]:
        verdict = (
            "yes, the data agree with the fit" if self.ok else "no, the data contradict the fit"
        )
        return [
            ("ok", verdict),
            ("p_value", f"{self.p_value:.2g}"),
            ("Largest residual", self.describe_worst_window()),
        ]
