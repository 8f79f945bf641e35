"""Upgrade the groups of an older file to the current format, one version at a time.

To change a released format, raise `FORMAT_VERSION` and add a function to ``_MIGRATIONS``.
Migrations use file keys only, never pmfield's classes, so refactoring cannot break them.
"""

from typing import Any

import numpy as np
import xarray as xr

from pmfield.io.groups import Groups, decode_fields, encode_fields

__all__ = ["FORMAT_VERSION", "migrate_groups"]

FORMAT_VERSION = 2


def migrate_groups(groups: Groups, version: int) -> Groups:
    """Convert ``groups`` from format ``version`` to `FORMAT_VERSION`."""
    for source_version in range(version, FORMAT_VERSION):
        groups = _MIGRATIONS[source_version](groups)
    return groups


def _migrate_format_1(groups: Groups) -> Groups:
    """Format 1 has one multinomial model, the grid's own tails, and no rows for point masses."""
    old, model = (decode_fields(groups[name]) for name in ("pmfield_sample", "pmfield_model"))
    counts, empty = model["counts"], np.empty(0)
    model |= {"total": float(counts.sum()), "exposure": np.ones(counts.size), "log_constant": 0.0}
    recording = {
        key: old[key] for key in ("total", "atoms", "atom_counts", "resolution", "lattice_origin")
    }
    recording |= dict.fromkeys(
        ("heap_steps", "heap_probabilities", "slow_knots", "slow_modes"), empty
    )
    grid = decode_fields(groups["pmfield_grid"])
    changed = {
        "pmfield_grid": encode_fields(grid | {"warp": grid["warp"] | {"clusters": []}}),
        "pmfield_sample": encode_fields(_restore_rows(old)),
        "pmfield_recording": encode_fields(
            recording | {"bin_count": 0, "dispersion": 1.0, "serial_size": None}
        ),
        "pmfield_model": encode_fields(model | {"reference": None}),
        "pmfield_tails": encode_fields({"lower": None, "upper": None}),
    }
    if "pmfield_fit" in groups:
        fit = decode_fields(groups["pmfield_fit"])
        candidates = [
            each | {"weight": float(not i), "features": []}
            for i, each in enumerate(fit["candidates"])
        ]
        changed["pmfield_fit"] = encode_fields(
            fit | {"candidates": candidates, "weights": np.ones(1)}
        )
    if "pmfield_draws" in groups:
        draws = groups["pmfield_draws"]
        changed["posterior"] = xr.Dataset({"log_density": draws["log_density"]})
        changed["pmfield_draws"] = draws.drop_vars("log_density")
    return groups | changed


def _restore_rows(old: dict[str, Any]) -> dict[str, Any]:
    """The fields of a sample, with rows for the points that format 1 held only as totals."""
    values, multiplicities = old["values"], old["multiplicities"]
    multiplicities = np.ones(values.size) if multiplicities is None else multiplicities.copy()
    repeats = np.ones(values.size)
    for atom, total in zip(old["atoms"], old["atom_counts"], strict=True):
        if (is_on := values == atom).any():  # These rows were shared with the continuous part.
            multiplicities[is_on] *= 1 + total / multiplicities[is_on].sum()
        else:  # With weights the number of rows is unknown, so each gets the mean weight.
            count = max(round(total * repeats.sum() / multiplicities.sum()), 1)
            values, multiplicities, repeats = np.append(
                [values, multiplicities, repeats], [[atom], [total], [count]], axis=1
            )
    weights = multiplicities / repeats if old["weighted"] else None
    counts = (
        repeats if old["weighted"] else multiplicities if old["binned"] else np.rint(multiplicities)
    )
    return {
        **{key: old[key] for key in ("name", "missing", "binned")},
        **dict.fromkeys(("upper", "truncation_lower", "truncation_upper")),
        "values": values,
        "lowest": values.min(),
        "highest": values.max(),
        "weights": None if weights is None else weights / weights.max(),
        "counts": counts if old["binned"] or (counts != 1).any() else None,
        "chain_count": 0,
        "seed": 0,
    }


_MIGRATIONS = {1: _migrate_format_1}
"""Maps each old version to the function that converts it to the next."""
