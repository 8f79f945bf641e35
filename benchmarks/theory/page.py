"""What the sections of the page share: seeded sweeps, tables and figures."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

from pmfield import theory

__all__ = [
    "PageContext",
    "build_log_sizes",
    "compute_mean_and_error",
    "format_estimate",
    "format_power_of_ten",
    "format_ratio",
    "format_slope",
    "format_table",
    "plot_joined",
]


@dataclass
class PageContext:
    """Runs each sweep once, with ``effort`` times its repeats, and saves the figures."""

    output_directory: Path
    effort: float
    _curves: dict[str, xr.Dataset] = field(default_factory=dict)

    def scale_repeats(self, full: int) -> int:
        return max(round(full * self.effort), 3)

    def run_sweep(self, repeats: int, random_seed: int = 0, **settings: Any) -> xr.Dataset:
        settings |= {"repeats": self.scale_repeats(repeats), "random_seed": random_seed}
        key = repr(sorted(settings.items()))
        if key not in self._curves:
            self._curves[key] = theory.learning_curve(**settings, progressbar=False)
        return self._curves[key]

    def create_axes(self, columns: int = 1) -> Any:
        size = (4.6 * columns if columns > 1 else 6.4, 4)
        return plt.subplots(1, columns, figsize=size, layout="constrained")[1]

    def save_figure(self, name: str, description: str) -> str:
        """Save the current figure, and return the Markdown that shows it."""
        path = Path("figures", f"theory-{name}.png")
        (self.output_directory / path).parent.mkdir(parents=True, exist_ok=True)
        plt.savefig(self.output_directory / path, dpi=90)
        plt.close()
        return f"![{description}]({path.as_posix()})"


def plot_joined(curve: xr.Dataset, ax: Any, label: str) -> None:
    """A learning curve with a line through its points, where no law applies."""
    theory.plot_learning_curve(curve, ax, label=label, theory=False)
    ax.plot(curve["size"], curve.kl.mean("repeat"), color=ax.containers[-1][0].get_color(), lw=0.5)


def build_log_sizes(first: int, last: int, steps: int = 1) -> list[int]:
    """Sizes from 10^first to 10^last, with ``steps`` to a decade."""
    return np.logspace(first, last, (last - first) * steps + 1).round().astype(int).tolist()


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def format_estimate(value: float, error: float) -> str:
    """A value to the precision of its error."""
    if error == 0:
        return f"{value:g}"
    digits = max(math.ceil(0.4 - math.log10(error)), 0) if math.isfinite(error) else 2
    return f"{value:.{digits}f} ± {error:.{digits}f}".replace("-", "−")


def format_slope(law: theory.PowerLaw | float) -> str:
    if isinstance(law, theory.PowerLaw):
        return format_estimate(law.exponent, law.exponent_error)
    return f"{round(law, 3) + 0:.3f}".replace("-", "−")


def compute_mean_and_error(values: Any) -> tuple[float, float]:
    """The mean of independent values, and its standard error."""
    values = np.asarray(values)
    return values.mean(), values.std(ddof=1) / math.sqrt(values.size)


def format_ratio(numerator: Any, denominator: Any) -> str:
    """The ratio of two means over the same repeats, with its standard error."""
    value = float(numerator.mean() / denominator.mean())
    return format_estimate(
        value,
        compute_mean_and_error(numerator - value * denominator)[1] / float(denominator.mean()),
    )


def format_power_of_ten(size: float) -> str:
    return "10" + str(round(math.log10(size))).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
