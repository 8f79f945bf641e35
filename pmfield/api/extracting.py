"""A field's draws in a DataTree, as a result."""

from typing import Any

import numpy as np
import pymc as pm
from xarray import DataTree

from pmfield.grids.product import ProductGrid
from pmfield.mcmc.draws import Draws
from pmfield.pymc.reading import get_field_grid, read_field_draws
from pmfield.results.field_posterior import FieldPosterior

__all__ = ["extract_posterior"]


def extract_posterior(tree: DataTree, field: Any) -> FieldPosterior | dict[Any, FieldPosterior]:
    """The draws of a `DensityField`, with ``pdf``, ``ppf``, ``band``, ``plot`` and the rest.

    Parameters
    ----------
    tree
        The result of `sample` or ``pm.sample`` on the model.
    field
        The model's variable, such as ``model["field"]``. Inside ``with model:``, its name will do.

    Returns
    -------
    FieldPosterior or dict
        For a batch, a dictionary of them. Its keys are the coordinates of the batch's dimension,
        or tuples of coordinates if there are several dimensions.
    """
    if isinstance(field, str) and (model := pm.Model.get_context(error_if_none=False)):
        field = model[field]
    if (grid := get_field_grid(field)) is None:
        raise TypeError(
            f'field must be a DensityField of the model, such as model["field"], but is {field!r}.'
        )
    if isinstance(grid, ProductGrid):
        raise ValueError(
            f"field must be one-dimensional, but {field.name!r} is on a ProductGrid. Read its "
            "draws from tree.posterior."
        )
    if not isinstance(tree, DataTree):
        raise TypeError(f"tree must be the DataTree of the draws, but is a {type(tree).__name__}.")
    if "posterior" not in tree.children or field.name not in tree["posterior"].data_vars:
        raise ValueError(f"tree has no variable {field.name!r} in a posterior group.")
    log_scales, log_densities = read_field_draws(tree, field)
    statistics: Any = tree.children.get("sample_stats", {})
    eta, divergences = (
        field.owner.op.field_transform.prior.eta,
        int(np.sum(statistics.get("diverging", 0))),
    )

    def build_result(name: str, *index: int) -> FieldPosterior:
        key: Any = slice(None), slice(None), *index
        draws = Draws(*(np.array(each[key]) for each in (log_scales, log_densities)))
        return FieldPosterior(name, grid, eta, draws, divergences)

    if field.ndim == 1:
        return build_result(field.name)
    array = tree["posterior"][field.name].transpose("chain", "draw", ...)
    coordinates = [array[dimension].to_index().tolist() for dimension in array.dims[2:-1]]
    results = {}
    for index in np.ndindex(log_scales.shape[2:]):
        labels = tuple(values[i] for values, i in zip(coordinates, index, strict=True))
        name = f"{field.name}[{', '.join(map(str, labels))}]"
        results[labels if len(labels) > 1 else labels[0]] = build_result(name, *index)
    return results
