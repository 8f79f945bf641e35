"""Rebuild a result from its file."""

from pmfield.io.files import read_record
from pmfield.io.records import PathLike
from pmfield.io.surface_record import SurfaceRecord
from pmfield.results.conditional import ConditionalFit
from pmfield.results.fit import Fit
from pmfield.results.groups import GroupsFit
from pmfield.results.joint import JointFit
from pmfield.results.posterior import Posterior
from pmfield.results.report import Report
from pmfield.results.surface import SurfaceResult
from pmfield.saddle.path import LaplacePath

__all__ = ["load"]

_SURFACE_CLASSES = {"joint": JointFit, "conditional": ConditionalFit, "groups": GroupsFit}


def load(path: PathLike) -> Fit | Posterior | Report | SurfaceResult:
    """Read what a result's ``save`` wrote: a fit of any kind, a `Posterior` or a `Report`.

    The file holds only numbers and text, so loading runs no code from it.

    Raises
    ------
    ValueError
        If the file is truncated or damaged, is not pmfield's, or comes from a newer pmfield.
    """
    record = read_record(path)
    if isinstance(record, SurfaceRecord):
        return _SURFACE_CLASSES[record.kind](record)
    model, sample, draws = record.model, record.sample, record.draws

    def build_posterior() -> Posterior:
        assert draws is not None  # The schema requires draws in a posterior and in a report.
        return Posterior(model, sample, record.tails, draws, record.statistics, record.pooled)

    if record.fit is None:
        return build_posterior()
    paths = tuple(map(LaplacePath, (model, *record.fit.alternatives)))
    stored = (draws, record.pooled) if record.fit.diagnostics else (None, None)
    fit = Fit(paths, sample, record.fit, record.tails, *stored)
    if (report := record.report) is None:
        return fit
    return Report(fit, build_posterior(), report.summary, report.occam, report.checks, report.notes)
