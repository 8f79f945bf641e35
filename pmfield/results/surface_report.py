"""How well the saddle point of a two-dimensional field agrees with NUTS."""

from pmfield.mcmc.draws import Diagnostics
from pmfield.results.display import Tabulated
from pmfield.results.surface import SurfaceResult
from pmfield.validation.surface import SurfaceComparison

__all__ = ["SurfaceReport"]

_LABELS = {"occam": "Occam factor", "ell_star": "ℓ*"}


class SurfaceReport(Tabulated):
    """The Laplace evidence of the leading model against the true one. `pmfield.validate` makes it.

    ℓ is in units of the sides of the model's frame.

    Attributes
    ----------
    posterior
        The result of NUTS.
    diagnostics
        Those of the run behind the evidence, which holds the ratio of the axes' scales as fitted.
    summary
        The Occam factor at the median ℓ in nats, and ℓ*, by both methods.
    occam
        The Occam factor along ℓ, by both methods.
    checks
        Each discrepancy, with its Monte Carlo error and its limit.
    """

    _title = "Saddle point against NUTS"

    def __init__(
        self, posterior: SurfaceResult, diagnostics: Diagnostics, comparison: SurfaceComparison
    ) -> None:
        self.posterior, self.diagnostics = posterior, diagnostics
        self.summary, self.occam, self.checks = comparison

    @property
    def sampler_ok(self) -> bool:
        """Whether both runs of NUTS passed their diagnostics."""
        return self.diagnostics.ok and self.posterior.diagnostics.ok

    @property
    def saddle_ok(self) -> bool:
        """Whether NUTS is reliable and the saddle point passes every check against it."""
        return self.sampler_ok and bool(self.checks["passed"].all())

    def _format_rows(self) -> list[tuple[str, str]]:
        failed = self.checks["check"][~self.checks["passed"]]
        verdict = " ".join(self.diagnostics.problems or self.posterior.diagnostics.problems) or (
            f"The saddle point fails on: {', '.join(failed)}."
            if len(failed)
            else "The saddle point passes every check."
        )
        rows = [
            (_LABELS[str(name)], "Laplace {:.4g}, NUTS {:.4g} ± {:.2g}".format(*row))
            for name, row in self.summary.iterrows()
        ]
        return [("Verdict", verdict), *rows, ("Sampler", str(self.diagnostics))]
