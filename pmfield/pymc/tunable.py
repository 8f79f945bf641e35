"""A copy of a model in which each field's whitening transform is data that can be replaced."""

import math
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.model.fgraph import fgraph_from_model, model_free_rv, model_from_fgraph
from pytensor.graph import Constant

from pmfield.jit import Floats
from pmfield.likelihoods.multinomial import build_multinomial
from pmfield.likelihoods.protocol import Likelihood
from pmfield.pymc.density_field import DensityFieldRV
from pmfield.pymc.observing import evaluate_shape
from pmfield.pymc.pilot import pack_transforms
from pmfield.pymc.transforms import SaddleTransform, TransformResult

__all__ = ["TunableModel", "TunableTransform", "build_tunable_model"]


class TunableTransform(SaddleTransform):
    """The transform of one field, read from the shared variable named ``data_name``.

    That vector holds a bypass flag, the offsets and the packed transforms. While the flag is set,
    the transform is the identity and the field has no prior. The compiled model then gives the
    gradient of the likelihood by the field, with no second compilation. The model's initial point
    is for that state.
    """

    name = "tuned"

    def __init__(self, field: Any) -> None:
        super().__init__(field.owner.op.field_transform.prior)
        ell = field.owner.inputs[-1]
        self.fixed_ell = ell.data if isinstance(ell, Constant) else None
        self.field_name, self.batch = field.name, evaluate_shape(field)[:-1]
        self.value_name, self.data_name, self.log_scale_name = (
            f"{field.name}_{suffix}__" for suffix in (self.name, "whitening", "log_scale")
        )

    def pack_data(self, likelihoods: list[Likelihood], min_log_scale: float) -> Floats:
        """The vector that whitens the posterior under one likelihood for each field."""
        arrays = pack_transforms(self.prior, self.batch, likelihoods, self.fixed_ell, min_log_scale)
        return self._join_arrays(False, *arrays)

    def pack_bypass_data(self) -> Floats:
        # The bypassed kernel still runs, and needs a valid transform for the number of cells.
        likelihoods = [build_multinomial(np.zeros(self.prior.grid.size))] * math.prod(self.batch)
        arrays = pack_transforms(self.prior, self.batch, likelihoods, np.array(math.inf))
        return self._join_arrays(True, *arrays)

    def _join_arrays(self, is_bypassed: bool, packed: Floats, offsets: np.ndarray) -> Floats:
        header = offsets.ravel() + 1 + offsets.size if self.batch else []
        return np.concatenate([[is_bypassed], header, packed])

    def _unwhiten_field(self, z: Any, packed: Any, ell: Any) -> TransformResult:
        result = super()._unwhiten_field(z, packed if self.batch else packed[1:], ell)
        pairs = zip((z, 0.0, 0.0), result, strict=True)
        return TransformResult(*(pt.where(packed[0] > 0, *pair) for pair in pairs))

    def _whiten_field(self, log_density: Any, packed: Any, ell: Any) -> Any:
        return log_density

    def _get_row_offsets(self, values: Any, packed: Any) -> Any:
        return packed[1 : 1 + 2 * math.prod(self.batch)].astype("int64").reshape((-1, 2))


class TunableModel(NamedTuple):
    model: pm.Model
    transforms: list[TunableTransform]
    initial_values: dict[str, Any]


def build_tunable_model(model: pm.Model) -> TunableModel:
    """The copy also records log(ℓ/L) of each field, under the transform's ``log_scale_name``."""
    fields = [rv for rv in model.free_RVs if isinstance(rv.owner_op, DensityFieldRV)]
    if not fields:
        raise ValueError(
            "The model has no DensityField among its free variables, so pf.sample has nothing to "
            "whiten. Use pm.sample for it."
        )
    if discrete := [model.values_to_rvs[value].name for value in model.discrete_value_vars]:
        raise ValueError(
            f"pf.sample runs only NUTS, but the model has the discrete free variables {discrete}. "
            "Marginalize them, or use pm.sample."
        )
    initial_values = {rv: x for rv, x in model.rvs_to_initial_values.items() if x is not None}
    try:  # PyMC does not copy a model that has initial values.
        model.rvs_to_initial_values.update(dict.fromkeys(initial_values))
        graph, clones = fgraph_from_model(model)
    finally:
        model.rvs_to_initial_values.update(initial_values)
    transforms = [TunableTransform(field) for field in fields]
    for field, transform in zip(fields, transforms, strict=True):
        graph.replace(clones[field], _rebuild_field(clones[field], transform), import_missing=True)
    copy = model_from_fgraph(graph, mutate_fgraph=True)
    for transform in transforms:
        log_scale = transform.prior.to_log_scale(copy[transform.field_name].owner.inputs[-1])
        pm.Deterministic(transform.log_scale_name, log_scale, model=copy)
    return TunableModel(copy, transforms, {rv.name: x for rv, x in initial_values.items()})


def _rebuild_field(model_variable: Any, transform: TunableTransform) -> Any:
    """A transform can read a shared variable only as an input of its random variable."""
    marker, node = model_variable.owner.op, model_variable.owner.inputs[0].owner
    rng, size, _, ell = node.inputs
    data = pytensor.shared(transform.pack_bypass_data(), transform.data_name)
    field = node.op.rebuild_rv(data, ell, size=size, rng=rng)
    value = field.type(transform.value_name)
    value.tag.transform = transform  # As `get_field_transform` reads it.
    return model_free_rv(field, value, transform, marker.name, *marker.dims)
