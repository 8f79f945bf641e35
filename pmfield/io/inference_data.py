"""A result's draws and data as an ArviZ DataTree."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import betaln, xlog1py

from pmfield import __version__
from pmfield.distributions.distribution import Distribution
from pmfield.io import pointwise
from pmfield.io.records import ExportSource
from pmfield.jit import Floats
from pmfield.mcmc.draws import Draws
from pmfield.saddle.model import Model
from pmfield.saddle.scale_posterior import ScalePosterior

__all__ = ["build_data_groups", "to_datatree"]

_SAMPLE_DIMS = ("chain", "draw")
_MAX_REPLICATED_VALUES = 20_000_000
_MAX_LISTED_POINTS = 10_000_000  # A few counts can represent more points than fit in memory.


def to_datatree(
    result: ExportSource,
    rng: np.random.Generator | None = None,
    prior: bool = False,
    posterior_predictive: bool = False,
    log_likelihood: bool = False,
) -> xr.DataTree:
    """See ``Result.to_arviz``."""
    rng, groups = np.random.default_rng(rng), {}
    # It may exceed the size limit, so it comes first.
    terms = pointwise.compute_log_likelihood(result) if log_likelihood else None
    groups["posterior"] = _build_field_group(result.model, result.draws)
    if result.sample.atoms.size:
        atom_masses = result.draw_mixture_weights(result.draws.log_scale.size)[:, 1:]
        atom_masses = atom_masses.reshape(*result.draws.log_scale.shape, -1)
        groups["posterior"]["atom_mass"] = (*_SAMPLE_DIMS, "atom"), atom_masses
    if result.statistics:
        groups["sample_stats"] = xr.Dataset(
            {k: (_SAMPLE_DIMS, v) for k, v in result.statistics.items()}
        )
    if terms is not None:
        # az.loo_pit looks up every observed variable here, but az.loo accepts only one data
        # variable. A coordinate satisfies both.
        groups["log_likelihood"] = xr.Dataset(
            {"x": ((*_SAMPLE_DIMS, "point"), terms)},
            {"counts": ((*_SAMPLE_DIMS, "cell"), _compute_cell_log_likelihood(result))}
            if result.model.is_multinomial
            else {},
        )
    if posterior_predictive:
        groups["posterior_predictive"] = _draw_replicates(result, rng)
    if prior:
        groups |= _draw_prior_groups(result.model, result.draws.log_scale.shape[1], rng)
    labelled = {name: _assign_coordinates(result, group) for name, group in groups.items()}
    return xr.DataTree.from_dict(labelled | build_data_groups(result))


def build_data_groups(result: ExportSource) -> dict[str, xr.Dataset]:
    """The groups that hold no draws."""
    grid, sample, counts = result.grid, result.sample, result.model.likelihood.counts
    observed = xr.Dataset()
    if result.model.is_multinomial:
        observed["counts"] = "cell", counts if (counts % 1).any() else counts.astype(int)
    constant = xr.Dataset({"edges": ("edge", grid.edges), "spans": ("cell", grid.spans)})
    if pointwise.count_points(sample) <= _MAX_LISTED_POINTS:
        rows, weights = pointwise.list_points(sample)
        observed["x"] = "point", sample.values[rows], {"long_name": sample.name or "x"}
        if (weights != 1).any():
            constant["weights"] = "point", weights
        columns = {
            "upper": sample.upper,
            "truncation_lower": sample.truncation_lower,
            "truncation_upper": sample.truncation_upper,
            "noise": sample.noise and np.broadcast_to(sample.noise.scale, sample.values.shape),
        }
        constant.update(
            {
                name: ("point", column[rows])
                for name, column in columns.items()
                if column is not None
            }
        )
    return {
        "observed_data": _assign_coordinates(result, observed),
        "constant_data": _assign_coordinates(result, constant),
    }


def _assign_coordinates(result: ExportSource, group: xr.Dataset) -> xr.Dataset:
    coordinates = {"cell": result.grid.centers, "atom": result.sample.atoms}
    coords = {dim: coordinates.get(str(dim), range(size)) for dim, size in group.sizes.items()}
    attrs = {"inference_library": "pmfield", "inference_library_version": __version__}
    return group.assign_coords(coords).assign_attrs(attrs)


def _build_field_group(model: Model, draws: Draws) -> xr.Dataset:
    """Every variable of ``to_pymc``'s model: PyMC resamples a free variable that is absent."""
    ell = model.grid.length * np.exp(draws.log_scale)
    group = xr.Dataset(
        {
            "ell": (_SAMPLE_DIMS, ell),
            "log_density": ((*_SAMPLE_DIMS, "cell"), draws.log_density.copy()),
            "phi": ((*_SAMPLE_DIMS, "cell"), model.log_jacobian - draws.log_density),
            "density": ((*_SAMPLE_DIMS, "cell"), np.exp(draws.log_density)),
        }
    )
    if model.ell is None and model.ell_prior.family == "loguniform":
        group["log_ell"] = _SAMPLE_DIMS, np.log(ell)
    return group


def _compute_cell_log_likelihood(result: ExportSource) -> Floats:
    """Each count's binomial log-probability: the factor that leaving its cell out removes."""
    counts = result.model.likelihood.counts
    others = result.model.total + result.sample.atom_counts.sum() - counts
    log_masses = pointwise.compute_log_masses(result, result.draws.log_density)[
        ..., : counts.size
    ].clip(max=0)
    log_choose = -np.log1p(counts + others) - betaln(counts + 1, others + 1)
    return log_choose + counts * log_masses + xlog1py(others, -np.exp(log_masses))


def _draw_counts(total: float, log_masses: Floats, rng: np.random.Generator) -> Any:
    masses = np.exp(log_masses)
    return rng.multinomial(round(total), masses / masses.sum(axis=-1, keepdims=True))


def _draw_replicates(result: ExportSource, rng: np.random.Generator) -> xr.Dataset:
    """A new data set for each draw: its counts and, for unweighted, unbinned data, its points."""
    sample, size = result.sample, result.grid.size
    total = (
        sample.total + sample.atom_counts.sum()
        if sample.weights is not None
        else sample.point_count
    )
    counts = _draw_counts(
        total, pointwise.compute_log_masses(result, result.draws.log_density), rng
    )
    group = xr.Dataset({"counts": ((*_SAMPLE_DIMS, "cell"), counts[..., :size])})
    is_plain = (
        sample.weights is None
        and not sample.binned
        and sample.upper is None
        and sample.truncation_lower is None
    )
    if not is_plain or total * counts[..., 0].size > _MAX_REPLICATED_VALUES:
        return group
    density = Distribution.from_masses(result.grid, result.masses)
    cumulative = np.append(0, result.masses.cumsum())
    x = np.empty((*counts.shape[:2], round(total)))
    for chain, rows in zip(x, counts, strict=True):
        indices = np.repeat(np.resize(np.arange(rows.shape[1]), rows.size), rows.ravel())
        indices = rng.permuted(indices.reshape(chain.shape), axis=1)
        cells = indices.clip(max=size - 1)
        probabilities = cumulative[cells] + rng.random(cells.shape) * result.masses[cells]
        chain[:] = density.ppf(probabilities.clip(1e-300, 1 - 1e-16))
        if sample.noise:
            scales = np.broadcast_to(sample.noise.scale, sample.values.shape)
            noise = sample.noise._replace(scale=scales[pointwise.list_points(sample)[0]])
            chain[:] = result.grid.wrap(chain + noise.draw_errors(rng, chain.shape))
        if lattice := sample.lattice:
            rounded = lattice.origin + lattice.step * lattice.find_nearest_site(chain)
            chain[:] = result.grid.wrap(rounded)
        chain[indices >= size] = sample.atoms[indices[indices >= size] - size]
    return group.assign(x=((*_SAMPLE_DIMS, "point"), x))


def _draw_prior_groups(model: Model, count: int, rng: np.random.Generator) -> dict[str, xr.Dataset]:
    import pymc as pm

    from pmfield.pymc.density_field import POLYNOMIAL_SD, DensityField

    if model.ell is None:
        mesh = np.linspace(*model.ell_prior.log_bounds, 4001)
        log_ell = ScalePosterior.from_log_weights(mesh, model.ell_prior.compute_log_density(mesh))
        ell = np.exp(log_ell.ppf(rng.random((1, count))))
    else:
        ell = np.full((1, count), model.ell)
    sd = model.polynomial_sd or POLYNOMIAL_SD  # A flat prior has no draws.
    field = DensityField.dist(
        model.grid,
        eta=model.eta,
        ell=ell,
        polynomial_sd=sd,
        looseness=model.looseness,
        reference=model.reference,
    )
    log_density = pm.draw(field, random_seed=rng, mode="FAST_COMPILE")
    fields = _build_field_group(model, Draws(np.log(ell / model.grid.length), log_density))
    counts = _draw_counts(model.total, log_density + np.log(model.grid.spans), rng)
    return {
        "prior": fields.assign_attrs(polynomial_sd=sd),
        "prior_predictive": xr.Dataset({"counts": ((*_SAMPLE_DIMS, "cell"), counts)}),
    }
