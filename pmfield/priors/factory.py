"""Select and build the prior for a grid and an order η."""

from pmfield.grids.grid import Grid
from pmfield.grids.product import ProductGrid
from pmfield.jit import Floats
from pmfield.priors.protocol import Prior
from pmfield.priors.random_walk import build_random_walk
from pmfield.priors.spectral import build_product_prior, build_spectral_prior

__all__ = ["INTEGER_ORDERS", "build_prior", "check_eta"]

INTEGER_ORDERS = (1, 2, 3, 4)
MAX_ETA = 100  # The modes' variances, (2πk)^(−2η), underflow float64 not far above this.


def check_eta(eta: object, periodic: bool) -> float:
    """Return η, as an int if it is one of ``INTEGER_ORDERS``."""
    if isinstance(eta, bool | str) or not hasattr(eta, "__float__"):
        raise TypeError(f'eta must be a number or "auto", but is {eta!r}.')
    value = float(eta)
    if value in INTEGER_ORDERS:
        return int(value)
    if periodic and 0.5 < value <= MAX_ETA:
        return value
    raise ValueError(
        f"eta is {eta!r}. Use 1, 2, 3 or 4 or, with periodic=True, any number above 1/2 and up "
        f"to {MAX_ETA}."
    )


def build_prior(
    grid: Grid,
    eta: float,
    looseness: Floats | None = None,
    polynomial_sd: float | None = None,
    reference: Floats | None = None,
) -> Prior:
    """``reference`` multiplies the density on each cell. The rest is as in `Model`."""
    base_measure = grid.base_measure if reference is None else grid.base_measure * reference
    if isinstance(grid, ProductGrid):
        return build_product_prior(grid, eta)._replace(base_measure=base_measure)
    if eta not in INTEGER_ORDERS:
        return build_spectral_prior(grid, eta)._replace(base_measure=base_measure)
    if grid.size <= eta:
        raise ValueError(
            f"eta={eta} needs more than {eta} cells, but the grid has {grid.size}. "
            "Lower eta or use more cells."
        )
    prior = build_random_walk(grid, int(eta), polynomial_sd)._replace(base_measure=base_measure)
    return prior if looseness is None else prior.scale_innovations(looseness)
