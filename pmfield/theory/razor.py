"""The Occam razor for families with K parameters, and their passage to the field."""

import math
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import softmax
from scipy.stats import norm

from pmfield.arguments import check_count, check_positive
from pmfield.jit import Floats
from pmfield.priors.factory import check_eta
from pmfield.progress import iterate_with_progress
from pmfield.saddle.newton import ConvergenceError
from pmfield.theory.family import Family, Mode
from pmfield.theory.targets import compute_mode_variances

__all__ = ["occam_razor", "truncated_field"]

_MAX_PARAMETERS = 1024


def occam_razor(
    x: ArrayLike,
    *,
    bounds: tuple[float, float],
    family: Literal["fourier", "legendre"] = "fourier",
    parameters: Iterable[int] = range(13),
    prior_sd: float = 1.0,
    mcmc: bool = False,
    random_seed: Any = None,
) -> xr.Dataset:
    """Weigh fit against complexity for nested families, log Q = Σ α_k f_k(x) + constant.

    Parameters
    ----------
    x
        The sample.
    bounds
        The interval, or one turn of the circle.
    family
        The orthonormal functions f_k: cos, sin, cos, … of rising frequency on a circle, or
        Legendre polynomials of degree 1, 2, ….
    parameters
        The values of K to compare. K = 0 is the flat density.
    prior_sd
        The standard deviation of the normal prior on each α_k.
    mcmc
        Whether to measure the true evidence too, by NUTS and bridge sampling.
    random_seed
        For ``mcmc``.

    Returns
    -------
    xarray.Dataset
        Over ``parameters``, in nats:

        ``fit``, ``complexity``, ``log_evidence``
            The large-N expansion. ``fit`` is the maximum log-likelihood, ``complexity`` is
            (K/2) log(N/2π) + ½ log det F − log prior(α), and ``log_evidence`` is the difference.
            They are NaN where the likelihood has no maximum.
        ``laplace``
            The log evidence expanded about the posterior's mode, which holds at smaller N.
        ``log_bayes_factor``, ``probability``
            From ``laplace``: against the best K, and under equal prior odds.
        ``density``
            The posterior's mode, over ``x``.
        ``mcmc``, ``mcmc_error``
            If asked for.

    Examples
    --------
    >>> x = np.random.default_rng(0).vonmises(1, 2, 500)
    >>> razor = occam_razor(x, bounds=(-np.pi, np.pi))
    >>> int(razor.probability.idxmax())
    2
    """
    sizes, prior_sd = _read_parameters(parameters), check_positive("prior_sd", prior_sd)
    nested = Family(x, bounds, family, sizes[-1])
    sds = np.full(sizes[-1], prior_sd)
    razor, modes = _compare_families(nested, sizes, sds)
    maxima = [nested.find_mode(np.full(m.coefficients.size, np.inf), m.coefficients) for m in modes]
    fits = np.array([mode.log_likelihood if mode.converged else np.nan for mode in maxima])
    complexities = np.array(
        [_compute_complexity(mode, sds) if mode.converged else np.nan for mode in maxima]
    )
    columns = {"fit": fits, "complexity": complexities, "log_evidence": fits - complexities}
    if mcmc:
        from pmfield.theory.family_mcmc import estimate_log_evidences  # Only this needs PyMC.

        columns["mcmc"], columns["mcmc_error"] = estimate_log_evidences(
            nested, modes, sds, random_seed
        )
    return razor.assign({name: ("parameters", column) for name, column in columns.items()})


def truncated_field(
    x: ArrayLike,
    *,
    bounds: tuple[float, float],
    eta: float,
    ell: float,
    parameters: Iterable[int] = (0, 2, 4, 8, 16, 32, 64, 128, 256),
) -> xr.Dataset:
    """Cut the field's prior on a circle at K amplitudes, two for each Fourier mode.

    Under one ``prior_sd`` for all, each unneeded parameter costs about ½ log N. Under the field's
    prior it costs ever less, so the evidence levels off at that of
    ``pf.fit(x, bounds=bounds, periodic=True, eta=eta, ell=ell)``.

    Returns
    -------
    xarray.Dataset
        ``laplace``, ``log_bayes_factor``, ``probability`` and ``density``, as in `occam_razor`.
    """
    sizes, eta, ell = _read_parameters(parameters), check_eta(eta, True), check_positive("ell", ell)
    nested = Family(x, bounds, "fourier", sizes[-1])
    variances = compute_mode_variances(np.arange(sizes[-1]) // 2 + 1, eta, ell / nested.length)
    # Amplitudes of smaller variance are negligible, and make the Hessian ill-conditioned.
    return _compare_families(nested, sizes, np.sqrt(np.maximum(variances, 1e-9 / nested.size)))[0]


def _compare_families(
    nested: Family, sizes: list[int], sds: Floats
) -> tuple[xr.Dataset, list[Mode]]:
    modes: list[Mode] = []
    for k in iterate_with_progress(sizes, "Fitting families"):
        modes.append(nested.find_mode(sds[:k], modes[-1].coefficients if modes else np.empty(0)))
        if not modes[-1].converged:
            raise ConvergenceError(
                f"The posterior's mode was not found for {k} parameters. Use fewer, a tighter "
                "prior, or bounds closer to the data."
            )
    laplace = np.array([mode.log_likelihood - _compute_complexity(mode, sds) for mode in modes])
    variables = {
        "laplace": ("parameters", laplace),
        "log_bayes_factor": ("parameters", laplace - laplace.max()),
        "probability": ("parameters", softmax(laplace)),
        "density": (
            ("parameters", "x"),
            [nested.compute_density(mode.coefficients) for mode in modes],
        ),
    }
    return xr.Dataset(variables, {"parameters": sizes, "x": nested.points}), modes


def _compute_complexity(mode: Mode, sds: Floats) -> float:
    """The log of the prior's volume over the posterior's."""
    log_prior = norm.logpdf(mode.coefficients, scale=sds[: mode.coefficients.size]).sum()
    return np.linalg.slogdet(mode.hessian / (2 * math.pi))[1] / 2 - log_prior


def _read_parameters(parameters: Any) -> list[int]:
    sizes = []
    if isinstance(parameters, Iterable):
        sizes = [check_count("Each of parameters", k, 0, _MAX_PARAMETERS) for k in parameters]
    if not sizes:
        raise ValueError(
            f"parameters must list the values of K, such as range(13), but is {parameters!r}."
        )
    return sorted(set(sizes))
