"""A tiny two-dimensional model, and its prior as dense matrices."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from pmfield.grids.frame import Frame
from pmfield.grids.grid import Grid
from pmfield.priors.tensor import UNPENALIZED_SD
from pmfield.saddle.surface_model import SurfaceDesign, build_surface_model


def build_tiny_model(kind, periodic, count=40.0):
    rng, columns = np.random.default_rng(1), 3 if kind == "groups" else 9
    grids = Grid((0, 1), 11, periodic), Grid((0, 1), columns)
    is_occupied = np.arange(columns) != (4 if kind == "conditional" else -1)
    sizes = 7, 4 if kind == "groups" else 6
    frame = Frame(np.eye(2), np.zeros(2), grids)
    design = SurfaceDesign(kind, frame, sizes, grids[1].positions, is_occupied)
    rates = count * np.exp(np.sin(np.add.outer(6 * grids[0].positions, 3 * grids[1].positions)))
    model = build_surface_model(design, rng.poisson(rates) * is_occupied)
    return replace(model, looseness=np.exp(0.5 * rng.standard_normal(model.prior.looseness.size)))


def build_dense_model(prior, sigma):
    """The map from all variables to φ, their prior precision, and its log-normalizer."""
    structure = prior.structure
    basis = np.kron(structure.first, structure.second)
    intercepts = np.tile(structure.intercepts, len(structure.first)).T
    differences = (
        structure.penalty.matrix.toarray()[:, structure.is_free] / prior.looseness[:, None]
    )
    proper = block_diag(
        np.eye(len(structure.unpenalized)) / UNPENALIZED_SD**2,
        differences.T @ differences / sigma**2,
    )
    design = np.hstack([intercepts, basis @ structure.unpenalized.T, basis[:, structure.is_free]])
    precision = block_diag(np.zeros((intercepts.shape[1],) * 2), proper)
    return design, precision, np.linalg.slogdet(proper / (2 * np.pi))[1] / 2, differences
