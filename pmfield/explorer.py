"""Sliders for N, ℓ and η, over a density and the terms of its action."""

import io
import math
from functools import lru_cache, partial
from html import escape
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pmfield.api.fitting import fit as fit_density
from pmfield.arguments import check_seed
from pmfield.data.reading import get_column_name, read_column
from pmfield.plots.scale import move_legend_above
from pmfield.plots.style import INK, RED
from pmfield.results.fit import Fit
from pmfield.saddle.newton import ConvergenceError
from pmfield.scipy_adapter import adapt_distribution

try:
    from ipywidgets import HTML, Box, Button, FloatLogSlider, Image, IntSlider, VBox
except ModuleNotFoundError:  # help(pmfield) and a star import load this module without the extra.
    VBox = object

__all__ = ["Explorer", "explore"]

_CELL_COUNT = 512
_SAMPLE_SIZE = 100_000
_MIN_POINTS = 5
_SCALE_RANGE = (1e-4, 10)  # The range of ℓ/L.


def explore(
    source: Any = None,
    *,
    bounds: tuple[float | None, float | None] | None = None,
    periodic: bool = False,
    random_seed: int | np.random.Generator | None = 0,
) -> Explorer:
    """A notebook widget that redraws the saddle point as you move N, ℓ and η.

    It needs ipywidgets, which comes with the extra ``pmfield[notebooks]``.

    Parameters
    ----------
    source
        Your data, of which the slider takes a random N. Or a distribution to sample, such as
        ``stats.gamma(3)`` or ``stats.Normal()``, whose ``pdf`` is drawn as the truth. The default
        has two normal peaks.
    bounds, periodic
        As in `fit`. The field lives in x itself, and is equally stiff everywhere.
    random_seed
        Fixes the points and their order. A larger N keeps the points of a smaller.
    """
    if VBox is object:
        raise ModuleNotFoundError(
            "explore requires ipywidgets. Install it, or the extra pmfield[notebooks].",
            name="ipywidgets",
        )
    rng = check_seed(random_seed)
    source = _NormalMixture() if source is None else adapt_distribution(source)
    x = source.rvs(size=_SAMPLE_SIZE, random_state=rng) if hasattr(source, "rvs") else source
    values = read_column("source", x)
    values = rng.permutation(values[~np.isnan(values)])
    if values.size <= _MIN_POINTS:
        raise ValueError(f"source must hold over {_MIN_POINTS} values, but has {values.size}.")
    # All the points fix the interval, so that ℓ means the same at every N.
    fit_all = partial(
        fit_density, values, eta=1, coordinate="linear", bounds=bounds, periodic=periodic
    )
    full_fit = fit_all()
    if not full_fit.sample.total:  # A discrete distribution has no field, so treat it as rounded.
        full_fit = fit_all(atoms=None)
    if np.ptp(np.quantile(values, [0.05, 0.95])) < 4 * full_fit.grid.length / _CELL_COUNT:
        raise ValueError(
            "source has too narrow a bulk for its range, so the explorer's equal cells cannot show "
            "it. Tighten bounds, or shorten long tails by passing np.log(x) or np.arcsinh(x)."
        )
    return Explorer(values, full_fit, getattr(source, "pdf", None), get_column_name(x) or "x")


class Explorer(VBox):
    """The widget that `explore` makes.

    Attributes
    ----------
    size, ell, eta
        The sliders. Setting a ``value`` redraws the figure.
    fit
        The displayed fit, with ℓ held at the slider's value.
    figure
        The displayed Matplotlib figure.
    """

    def __init__(self, values: Any, full_fit: Fit, true_pdf: Any, name: str) -> None:
        grid = full_fit.grid
        self._values, self._grid, self._true_pdf, self._name = values, grid, true_pdf, name
        self._atoms = full_fit.sample.atoms
        self._ell_range = grid.length * _SCALE_RANGE[0], grid.length * _SCALE_RANGE[1]
        self._free_fit = lru_cache(8)(self._fit_subsample)

        self.size = _create_log_slider(
            "N", min(200, values.size), (_MIN_POINTS, values.size), ",.0f"
        )
        self.eta = IntSlider(2, 1, 4, description="η", continuous_update=False)
        self.ell = _create_log_slider("ℓ", grid.length / 10, self._ell_range, ".3g")
        self.best = Button(description="Move to ℓ*")
        self.terms = HTML()  # A Label would cut a long error message off at one line.
        self._image = Image(format="png", layout={"max_width": "900px", "width": "100%"})
        sliders = [self.size, self.eta, self.ell]
        controls = Box([*sliders, self.best], layout={"flex_flow": "row wrap"})
        super().__init__([controls, self._image, self.terms])

        self._set_optimal_ell()
        self._update_figure()
        self.best.on_click(self._set_optimal_ell)
        for slider in sliders:
            slider.observe(self._update_figure, "value")

    def _fit_subsample(self, size: int, eta: int) -> Fit:
        x, grid = self._values[:size], self._grid
        return fit_density(
            x,
            eta=eta,
            bounds=grid.bounds,
            periodic=grid.periodic,
            grid_size=_CELL_COUNT,
            atoms=self._atoms,
        )

    def _set_optimal_ell(self, _: Any = None) -> None:
        best = self._free_fit(round(self.size.value), self.eta.value).ell_star
        self.ell.value = float(np.clip(best, *self._ell_range))

    def _update_figure(self, _: Any = None) -> None:
        try:
            free = self._free_fit(round(self.size.value), self.eta.value)
            self.fit = free.with_ell(self.ell.value)
            self.figure = self._build_figure(free)
        except (ValueError, ConvergenceError) as error:  # A callback's traceback is never seen.
            self.terms.value = escape(f"No fit here; the figure is the previous one. {error}")
            return
        buffer = io.BytesIO()
        self.figure.savefig(buffer, format="png", dpi=110)
        self._image.value = buffer.getvalue()
        saddle = self.fit.saddle()
        self.terms.value = (
            f"In nats: smoothness {saddle.smoothness:,.1f}, data {saddle.data_term:,.1f}, "
            f"Occam {saddle.occam:,.1f}. The log evidence is "
            f"{abs(free.saddle().log_evidence - saddle.log_evidence):,.1f} below its peak at "
            f"ℓ* = {'∞' if math.isinf(free.ell_star) else format(free.ell_star, '.3g')}."
        )

    def _build_figure(self, free: Fit) -> Figure:
        figure = Figure((10, 4.2), layout="constrained")
        left, right = figure.subplots(1, 2)
        # A fit sets the bins of its histogram, so the data come from the one that ignores ℓ.
        free.plot(left, prob=None).lines[0].remove()
        self.fit.plot(left, prob=None, data=False, label="saddle point")
        if self._true_pdf is not None:
            x = np.linspace(*self._grid.bounds, 500)
            left.plot(x, self._true_pdf(x), color=INK, ls="--", lw=1, label="truth")
        left.set_xlabel(self._name, parse_math=False)

        free.plot_terms(right, ell=self._ell_range)
        right.axvline(self.ell.value, color=RED, lw=1, label="your ℓ")
        total, _, occam = (np.min(line.get_ydata()) for line in right.lines[:3])
        right.set_ylim(min(occam, 0), 3 * max(total, 0) + 30)
        move_legend_above(left, 3)
        move_legend_above(right)
        return figure


def _create_log_slider(
    name: str, value: float, ends: tuple[float, float], readout_format: str
) -> Any:
    lower, upper = map(math.log10, ends)
    return FloatLogSlider(
        value,
        min=lower,
        max=upper,
        step=(upper - lower) / 200,
        description=name,
        readout_format=readout_format,
        continuous_update=False,
    )


class _NormalMixture:
    """⅔ N(−2, 1) + ⅓ N(2, 1)."""

    def rvs(self, size: int, random_state: np.random.Generator) -> Any:
        return random_state.normal(random_state.choice([-2, -2, 2], size))

    def pdf(self, x: Any) -> Any:
        peaks = 2 * np.exp(-((x + 2) ** 2) / 2) + np.exp(-((x - 2) ** 2) / 2)
        return peaks / (3 * math.sqrt(2 * math.pi))
