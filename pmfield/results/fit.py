"""The result of the saddle-point engine."""

from __future__ import annotations  # Lets inspect.signature skip types that are not imported.

import dataclasses
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from pmfield.arguments import check_interval, check_positive, check_unitless
from pmfield.data.sample import Sample
from pmfield.distributions.tails import Tails
from pmfield.io.records import FileRecord, FitRecord, PathLike
from pmfield.jit import Floats
from pmfield.mcmc.correction import sample_corrected_draws, sample_laplace_draws
from pmfield.mcmc.draws import Diagnostics, Draws
from pmfield.progress import iterate_with_progress
from pmfield.results.result import Result
from pmfield.results.summary import format_data_rows, format_model_rows, format_weight_rows
from pmfield.saddle.path import LaplacePath
from pmfield.saddle.terms import Saddle, describe_saddle, select_occam_method

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pymc import Model

__all__ = ["Fit", "Laplace", "check_fit"]


class Fit(Result):
    """A density, from the saddle points of one model or of several. `pmfield.fit` makes it.

    ``pdf`` and the other methods of a distribution give the saddles, averaged over the posterior
    of ℓ and over the models. ``band``, ``entropy``, ``estimate`` and ``plot`` describe the true
    posterior: on first use, Laplace draws are corrected by exact MCMC steps, seeded by a digest of
    the data. ``eta``, ``grid``, ``ell_star``, ``saddle``, ``log_evidence``, ``idata`` and
    ``to_pymc`` describe the leading model.

    Attributes
    ----------
    candidates
        The models that were compared, by decreasing weight in the average.
    """

    _title, _label = "Saddle-point fit", "fit"

    def __init__(
        self,
        paths: tuple[LaplacePath, ...],
        sample: Sample,
        record: FitRecord,
        tails: Tails,
        draws: Draws | None = None,
        pooled: Floats | None = None,
    ) -> None:
        self.paths, self.path, self.model = paths, paths[0], paths[0].model
        self.sample, self.tails, self.candidates = sample, tails, record.candidates
        self.weights, self._record, self._stored = record.weights, record, (draws, pooled)

    @property
    def masses(self) -> Floats:
        return self._record.masses

    @property
    def draws(self) -> Draws:
        if self._stored[0] or len(self.paths) == 1:
            return self._stored[0] or self._corrected[0]
        return self.leading.draws

    @property
    def pooled_log_density(self) -> Floats:
        return self._corrected[0].log_density

    @cached_property
    def leading(self) -> Fit:
        """The fit of the leading model alone."""
        return self if len(self.paths) == 1 else self._build_plain_fit(self.path)

    @property
    def diagnostics(self) -> Diagnostics:
        """The quality of the corrected draws."""
        return self._corrected[1]

    @cached_property
    def laplace(self) -> Laplace:
        """The leading model with raw, uncorrected Laplace draws, for teaching."""
        return Laplace(self.leading)

    @property
    def ell_star(self) -> float:
        """The ℓ that maximises the Laplace evidence, without the prior on ℓ. It may be infinite."""
        return self.model.to_ell(self.path.best.log_scale)

    def saddle(self, ell: float | None = None) -> Saddle:
        """The saddle point at ``ell``: by default the fit's fixed ℓ if it has one, or else ℓ*."""
        ell = self.model.ell if ell is None else check_positive("ell", ell, infinite=True)
        solution = (
            self.path.best if ell is None else self.path.solve_at(self.model.to_log_scale(ell))
        )
        return describe_saddle(self.model, solution)

    @overload
    def log_evidence(self, ell: float, method: str = ...) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def log_evidence(self, ell: ArrayLike, method: str = ...) -> Floats: ...
    def log_evidence(self, ell: ArrayLike, method: str = "laplace") -> Any:
        """log p(x | ℓ) in nats, for a number or an array of them.

        ``method`` selects the Occam factor: ``"laplace"`` (the determinant), ``"two_loop"``,
        ``"van_vleck"`` or ``"van_vleck_completed"``.
        """
        compute_occam = select_occam_method(self.model, method)
        check_unitless("ell", ell)
        ells = np.asarray(ell)
        checked = (check_positive("ell", each, infinite=True) for each in ells.ravel().tolist())
        saddles = iterate_with_progress(map(self.saddle, checked), "Solving")
        values = [s.log_evidence + (s.occam - compute_occam(s)) for s in saddles]
        return np.reshape(values, ells.shape)[()]

    def with_ell(self, ell: float) -> Fit:
        """The same data and leading model, with ℓ held at ``ell``."""
        model = dataclasses.replace(self.model, ell=check_positive("ell", ell, infinite=True))
        return self._build_plain_fit(LaplacePath(model))

    def plot_terms(self, ax: Axes | None = None, *, ell: tuple[float, float] | None = None) -> Axes:
        """Draw the terms of −log evidence against ℓ: fit against fluctuations.

        ``ell`` is the range to show. By default it covers the posterior of ℓ.
        """
        from pmfield.plots.scale import plot_terms

        if ell is None:
            return plot_terms(self.path, ax)
        ends = (check_positive("Each end of ell", end) for end in check_interval("ell", ell))
        lower, upper = map(self.model.to_log_scale, ends)
        return plot_terms(self.path, ax, np.linspace(lower, upper, 60))

    def to_pymc(self) -> Model:
        """The leading model in PyMC, for ``pm.sample`` or to build on.

        Its variables are ``ell``, the `DensityField` ``log_density``, ``phi``, ``density`` and
        the observed ``counts``.
        """
        from pmfield.pymc.model import to_pymc

        return to_pymc(self.path)

    def save(self, path: PathLike, *, draws: bool = True) -> None:
        """Write one netCDF file, which `pmfield.load`, ArviZ and xarray can open.

        With ``draws=False`` the file is small, and a loaded fit makes its draws when it needs them.
        """
        from pmfield.io.files import write_record

        record = FileRecord(
            "fit",
            self.model,
            self.sample,
            self.tails,
            self.draws if draws else None,
            self.pooled_log_density if draws and len(self.paths) > 1 else None,
            fit=dataclasses.replace(self.record, diagnostics=self.diagnostics if draws else None),
        )
        write_record(path, record, self)

    @property
    def record(self) -> FitRecord:
        """The estimate and the models, without draws."""
        alternatives = tuple(path.model for path in self.paths[1:])
        return dataclasses.replace(self._record, alternatives=alternatives, diagnostics=None)

    def _build_plain_fit(self, path: LaplacePath) -> Fit:
        return Fit((path,), self.sample, FitRecord(path.mean_masses), self.tails)

    @cached_property
    def _corrected(self) -> tuple[Draws, Diagnostics]:
        (draws, pooled), diagnostics = self._stored, self._record.diagnostics
        if draws and diagnostics:
            return (draws if pooled is None else Draws.from_log_density(pooled)), diagnostics
        return sample_corrected_draws(self.paths, self.weights, self.sample.seed)

    def _format_rows(self) -> list[tuple[str, str]]:
        rows = format_data_rows(self.sample, self.distribution)
        if self.sample.total:
            rows += format_model_rows(self.path, self.distribution) + format_weight_rows(
                self.candidates
            )
        return rows


class Laplace(Result):
    """A fit's uncorrected Gaussian draws. In empty cells they have spurious peaks."""

    _title, _label = "Raw Laplace approximation", "raw Laplace"

    def __init__(self, fit: Fit) -> None:
        self._fit, self.model, self.sample, self.tails = fit, fit.model, fit.sample, fit.tails

    @property
    def masses(self) -> Floats:
        return self._fit.masses

    @cached_property
    def draws(self) -> Draws:
        return sample_laplace_draws(self._fit.path, self.sample.seed)

    def _format_rows(self) -> list[tuple[str, str]]:
        return self._fit._format_rows()


def check_fit(fit: object) -> None:
    if not isinstance(fit, Fit):
        raise TypeError(
            f"fit must be the result of pmfield.fit, but has type {type(fit).__name__}. "
            "Call fit = pmfield.fit(x) first."
        )
