"""Convergence diagnostics for the draws of a user's model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pmfield.jit import Floats
from pmfield.mcmc.draws import Diagnostics, Draws, diagnose_draws
from pmfield.pymc.reading import get_field_grid, read_field_draws

__all__ = ["diagnose_model"]

_MAX_ELEMENTS = 32  # Of one variable, evenly spaced. Each takes milliseconds.


def diagnose_model(tree: Any, model: Any) -> Diagnostics:
    """The worst values over the free variables, and over log ℓ of each field."""
    parts = [part for rv in model.free_RVs for part in _diagnose_variable(tree, rv)]
    r_hat, ess = np.max([part.r_hat for part in parts]), np.min([part.ess for part in parts])
    divergences = int(tree.sample_stats["diverging"].sum())
    return Diagnostics(float(r_hat), float(ess), divergences, parts[0].draws)


def _diagnose_variable(tree: Any, variable: Any) -> Iterator[Diagnostics]:
    if grid := get_field_grid(variable):
        log_scales, log_densities = read_field_draws(tree, variable)
        for index in _select_elements(log_scales):
            masses = np.exp(log_densities[index]).mean(axis=(0, 1)) * grid.spans
            yield diagnose_draws(Draws(log_scales[index], log_densities[index]), masses)
    else:
        values = tree.posterior[variable.name].values
        for index in _select_elements(values):
            # The element takes the position of log ℓ, beside a constant field.
            yield diagnose_draws(Draws(values[index], np.zeros((1, 1, 1))), np.ones(1))


def _select_elements(values: Floats) -> list[tuple[Any, ...]]:
    """Indices into an array of shape (chains, draws, ...), each for one series."""
    indices = list(np.ndindex(values.shape[2:]))
    step = max(-(-len(indices) // _MAX_ELEMENTS), 1)
    return [(slice(None), slice(None), *index) for index in indices[::step]]
