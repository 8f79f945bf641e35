"""The field as a PyMC random variable."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import _support_point
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.distributions.transforms import _default_transform
from pymc.logprob.abstract import _logprob
from pymc.pytensorf import normalize_rng_param
from pytensor.graph import Variable
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.random.utils import normalize_size_param

from pmfield.grids.grid import Grid
from pmfield.pymc.arguments import (
    check_grid,
    read_cells,
    read_ell,
    read_prior,
    register_cell_dimension,
    resolve_batch_size,
)
from pmfield.pymc.pilot import bin_pilot, build_pilot_transform
from pmfield.pymc.precision import use_float64
from pmfield.pymc.random_op import ParameterizedRV
from pmfield.pymc.transforms import (
    FieldTransform,
    NonCenteredTransform,
    SaddleTransform,
    get_field_transform,
)

__all__ = ["POLYNOMIAL_SD", "DensityField", "DensityFieldRV"]

POLYNOMIAL_SD = 5.0
_IMPROPER_PRIOR_MESSAGE = (
    "A field with flat polynomials has no prior draws. Give polynomial_sd a value."
)


class DensityFieldRV(ParameterizedRV):
    name = "density_field"
    _print_name = ("DensityField", r"\operatorname{DensityField}")
    extended_signature = "[rng],[size],(whitening),()->[rng],(cells)"
    field_transform: FieldTransform
    attribute_names = ("field_transform",)

    @classmethod
    def rv_op(
        cls,
        whitening: Any,
        ell: Any,
        *,
        field_transform: FieldTransform,
        size: Any = None,
        rng: Any = None,
    ) -> Any:
        prior = field_transform.prior
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        batch = ell.shape if rv_size_is_none(size) else size
        shape = (*batch, prior.grid.size)
        with use_float64():
            next_rng, noise = pm.Normal.dist(shape=shape, rng=rng, return_next_rng=True)
            draw = pt.specify_shape(prior.color_noise(noise, ell), noise.type.shape)
        draw = draw.astype(pytensor.config.floatX)  # PyMC's NUTS accepts no other dtype.
        if not prior.is_proper:
            draw = CheckAndRaise(ValueError, _IMPROPER_PRIOR_MESSAGE)(draw, False)
        op = cls(inputs=[rng, size, whitening, ell], outputs=[next_rng, draw])
        op.field_transform = field_transform
        return op(rng, size, whitening, ell)


class DensityField(pm.distributions.Continuous):
    """A prior over smooth densities. Its value is the log-density on each cell of a grid.

    The density is proportional to ``reference`` × exp(−φ), and φ has the prior energy
    ℓ^(2η−1)/2 ∫ (∂^η φ)². Every draw is normalized: ``exp(value) @ grid.spans`` is 1.

    Parameters
    ----------
    name
        The variable's name in the model.
    grid
        A `Grid`, the ``grid`` of a fit, or a `ProductGrid` for two dimensions.
    eta
        The order η: 1, 2, 3 or 4 or, on a circle, any number above 1/2.
    ell
        The smoothness scale ℓ, in the units of the grid: a number, an array or a random variable.
        Its shape is that of a batch of fields.
    polynomial_sd
        The prior sd of the Legendre coefficients of the polynomials that smoothness leaves free.
        ``None`` makes them flat, as in `fit`; the field then has no prior draws.
    reference
        A known density or exposure, up to a factor: its values on the cells, of shape
        (..., cells), or a function to call at their centers.
    looseness
        A factor on the sd of the η-th differences at each cell, for stiffness that varies.
    pilot
        A fit, or points that are spread roughly as the field is; for a batch, a list of these.
        It gives ``pm.sample`` coordinates whitened by the saddle point, and has no effect on the
        posterior. A field that `DensityPoints` or `DensityCounts` observes directly takes their
        data as its pilot. `pmfield.sample` needs none.
    pilot_counts
        The same as counts on the cells, of shape (..., cells).
    dims
        As in PyMC, with the cells last. If the model lacks that dimension, it is added with the
        cells' centers as its coordinates.

    See Also
    --------
    DensityPoints, DensityCounts : Likelihoods for a field.

    Notes
    -----
    ``pm.logp`` is the density of the differences between each cell's value and the first's.

    Examples
    --------
    >>> import pmfield as pf, pymc as pm
    >>> x, grid = pf.datasets.load("waiting"), pf.Grid((35, 105), 70)
    >>> with pm.Model():
    ...     ell = pm.LogNormal("ell", 2, 1.5)
    ...     field = pf.DensityField("field", grid, eta=2, ell=ell, dims="cell")
    ...     points = pf.DensityPoints("x", grid, field, observed=x)
    """

    rv_type = DensityFieldRV
    rv_op = DensityFieldRV.rv_op

    def __new__(cls, name: str, grid: Grid, *, dims: Any = None, **kwargs: Any) -> Any:
        dims = register_cell_dimension(check_grid(grid), dims)
        return super().__new__(cls, name, grid, dims=dims, **kwargs)

    @classmethod
    def dist(  # type: ignore[override]
        cls,
        grid: Grid,
        *,
        eta: float,
        ell: Any,
        polynomial_sd: float | None = POLYNOMIAL_SD,
        reference: Any = None,
        looseness: Any = None,
        pilot: Any = None,
        pilot_counts: Any = None,
        whitening: Any = None,
        **kwargs: Any,
    ) -> Any:
        """The same variable outside a model, for ``pm.draw`` and ``pm.logp``.

        ``whitening`` is a packed transform from ``build_transform``, for a model on ``grid``.
        """
        prior = read_prior(check_grid(grid), eta, polynomial_sd, reference, looseness)
        ell = pt.cast(pt.as_tensor(ell if isinstance(ell, Variable) else read_ell(ell)), "float64")
        if pilot is not None:
            if pilot_counts is not None:
                raise ValueError("pilot and pilot_counts are mutually exclusive. Pass only one.")
            pilot_counts = bin_pilot(grid, pilot)
        if pilot_counts is not None:
            pilot_counts = read_cells("pilot_counts", pilot_counts, grid)
        resolve_batch_size(kwargs, ell, grid, {"reference": prior.reference, "pilot": pilot_counts})
        if pilot_counts is not None:
            kwargs["field_transform"] = build_pilot_transform(prior, pilot_counts, ell)
        elif whitening is not None:
            kwargs["field_transform"] = SaddleTransform(prior)
        else:
            kwargs["field_transform"] = NonCenteredTransform(prior)
        return super().dist(
            [pt.as_tensor(np.zeros(0) if whitening is None else whitening), ell], **kwargs
        )


@_default_transform.register(DensityFieldRV)
def _get_default_transform(op: DensityFieldRV, rv: Any) -> FieldTransform:
    return op.field_transform


@_support_point.register(DensityFieldRV)
@use_float64()
def _compute_support_point(op: DensityFieldRV, rv: Any, *inputs: Any) -> Any:
    _, size, _, ell = inputs
    batch = ell.shape if rv_size_is_none(size) else size
    return op.field_transform.backward(
        pt.zeros((*batch, op.field_transform.prior.grid.size)), *inputs
    )


@_logprob.register(DensityFieldRV)
@use_float64()
def _compute_logp(op: DensityFieldRV, values: Any, *inputs: Any, **_: Any) -> Any:
    [value], ell, prior = values, inputs[-1], op.field_transform.prior
    if transform := get_field_transform(value):
        energy = transform.compute_result(value.owner.inputs[1], *inputs).energy
    else:
        value = pt.second(ell[..., None], value) if ell.ndim else value
        squares = prior.whiten_field(value, ell) ** 2
        energy = (squares if prior.is_proper else squares * prior.is_penalized).sum(axis=-1) / 2
    return check_parameters(prior.compute_log_normalizer(ell) - energy, ell > 0, msg="ell > 0")
