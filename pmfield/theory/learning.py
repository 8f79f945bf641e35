"""Learning curves: how the error falls as the sample grows."""

import math
import warnings
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import xarray as xr
from joblib import delayed

from pmfield.arguments import check_count, check_positive, check_seed
from pmfield.jit import Floats
from pmfield.mcmc.draws import SamplingWarning
from pmfield.priors.factory import check_eta
from pmfield.progress import run_tasks
from pmfield.theory.laws import compute_cutoff_wavenumber, predicted_ell_star
from pmfield.theory.learner import Learner, Outcome, get_max_cells
from pmfield.theory.targets import check_spectrum, draw_target

__all__ = ["check_sizes", "learning_curve"]

_MAX_SIZE = 10**12
_MAX_FITS = 10**7


def learning_curve(
    *,
    target_eta: float,
    target_ell: float,
    eta: float | Iterable[float] | Literal["auto"] = 1,
    ell: float | None = None,
    sizes: Iterable[float],
    repeats: int,
    modes: int | None = None,
    estimator: Literal["saddle", "nuts"] = "saddle",
    grid_size: int | None = None,
    random_seed: Any = None,
    n_jobs: int | None = None,
    progressbar: bool = True,
) -> xr.Dataset:
    """Learn random targets on a circle of length 1 from samples of several sizes.

    Each repeat draws one target, and a fresh sample from it at each size. Targets and samples
    depend only on the seed, the repeat and the size. So two learners with the same seed get the
    same data, and the number of workers makes no difference.

    Parameters
    ----------
    target_eta, target_ell, modes
        The prior that the targets come from, as in `draw_target`.
    eta
        The learner's order, above ½. Given several, the evidence picks one for each sample.
        ``"auto"`` stands for `pmfield.fit` with its defaults.
    ell
        The learner's ℓ. By default it is ℓ*, chosen for each sample.
    sizes
        The numbers of points, rounded to whole numbers, up to 10¹². Only counts are drawn, so a
        large size costs no more than the cells that it needs.
    repeats
        The number of targets.
    estimator
        The saddle point, or the posterior mean by NUTS, which averages over ℓ unless it is fixed.
        NUTS takes ℓ* from the true evidence, and gives NaN if that peaks where it has no draws.
    grid_size
        The learner's cells, a power of two. By default they grow finer with the size.
    random_seed
        An integer or a NumPy ``Generator``.
    n_jobs
        The number of workers, as in joblib; −1 uses every core. ``joblib.parallel_config`` can
        send the work elsewhere, such as to a Dask cluster.
    progressbar
        Whether a sweep that lasts over two seconds shows its progress. joblib's ``multiprocessing``
        backend returns all results at once, so it shows none.

    Returns
    -------
    xarray.Dataset
        Over ``size`` and ``repeat``: ``kl``, KL(target ‖ estimate) in nats; ``hellinger``;
        ``ell_star`` and ``eta``, as chosen or as fixed; ``parameters``, the effective number at
        the saddle; ``cells``; ``cell_width``, in units of the length on which the saddle varies;
        and ``reliable``, which is false where NUTS failed its checks. Over ``repeat``:
        ``shape_factor``, the target's ∫ P^(1/2η) dx for `matched_kl`.

    Examples
    --------
    >>> curve = learning_curve(
    ...     target_eta=1, target_ell=0.2, ell=0.2, sizes=[100, 10_000], repeats=5, random_seed=0
    ... )
    >>> curve.kl.mean("repeat").round(3).values
    array([0.052, 0.005])
    """
    spectrum = check_spectrum(target_eta, target_ell, modes, "target_")
    learner = _read_learner(eta, ell, grid_size, estimator)
    counts = check_sizes(sizes)
    repeats = check_count("repeats", repeats, 1, _MAX_FITS // len(counts))
    names = "target_eta", "target_ell", "modes"
    settings: dict[str, Any] = dict(zip(names, spectrum, strict=True))
    cutoffs = _predict_cutoffs(learner, counts, settings)
    entropy = int(check_seed(random_seed).integers(2**63))

    tasks = (
        delayed(_run_repeat)(spectrum, learner, counts, cutoffs, entropy, r) for r in range(repeats)
    )
    results = run_tasks(tasks, n_jobs, "Targets" if progressbar else None)
    outcomes, shapes = zip(*results, strict=True)

    table = zip(Outcome._fields, np.transpose(outcomes), strict=True)
    settings |= {"eta": learner.etas or None, "ell": learner.ell, "estimator": estimator}
    curve = xr.Dataset(
        {name: (("size", "repeat"), values) for name, values in table},
        {"size": counts, "repeat": np.arange(repeats)},
        {name: value for name, value in settings.items() if value is not None},
    ).assign(shape_factor=("repeat", list(shapes)))
    curve["cells"], curve["reliable"] = curve["cells"].astype(int), curve["reliable"].astype(bool)
    curve["kl"].attrs["units"] = "nats"
    if grid_size is None and learner.etas:
        _warn_of_wide_cells(curve)
    if failure_count := int((~curve["reliable"]).sum()):
        message = f"{failure_count} NUTS runs failed their checks. 'reliable' marks the rest."
        warnings.warn(message, SamplingWarning, stacklevel=2)
    return curve


def _run_repeat(
    spectrum: tuple[float, float, int | None],
    learner: Learner,
    sizes: list[int],
    cutoffs: Floats,
    entropy: int,
    repeat: int,
) -> tuple[list[Outcome], float]:
    eta, ell, modes = spectrum
    target = draw_target(eta, ell, modes=modes, random_seed=[entropy, repeat, 0])
    outcomes = []
    for size, cutoff in zip(sizes, cutoffs, strict=True):
        rng = np.random.default_rng([entropy, repeat, size])
        counts = rng.multinomial(size, target.masses).astype(float)
        outcomes.append(learner.learn(target, counts, cutoff, rng))
    power = 0.5 / learner.etas[0] if len(learner.etas) == 1 else math.nan
    return outcomes, float(np.exp(-power * target.phi).mean())


def _predict_cutoffs(learner: Learner, sizes: list[int], target: dict[str, Any]) -> Floats:
    """The wavenumber that the learner's cells must resolve at each size."""
    cutoffs = np.zeros(len(sizes))
    for eta in learner.etas:
        ell = learner.ell or predicted_ell_star(sizes, eta=eta, **target)
        cutoffs = np.maximum(
            cutoffs, compute_cutoff_wavenumber(np.array(sizes, dtype=float), eta, ell)
        )
    return cutoffs


def _warn_of_wide_cells(curve: xr.Dataset) -> None:
    wide = curve["size"][curve["cell_width"].median("repeat") > 1]
    if wide.size:
        warnings.warn(
            f"From size {int(wide.min()):,} on, the saddle varies faster than "
            f"{int(curve['cells'].max()):,} cells can follow, which bends the curve. Use smaller "
            "sizes or a smoother target.",
            stacklevel=3,
        )


def _read_learner(eta: Any, ell: Any, grid_size: Any, estimator: Any) -> Learner:
    if estimator not in ("saddle", "nuts"):
        raise ValueError(f'estimator must be "saddle" or "nuts", but is {estimator!r}.')
    automatic = isinstance(eta, str) and eta == "auto"
    etas = () if automatic else tuple(check_eta(each, True) for each in np.ravel(eta).tolist())
    if not automatic and not etas:
        raise ValueError("eta is empty. Give at least one order, such as eta=1.")
    if ell is not None:
        ell = check_positive("ell", ell)
        if len(etas) != 1:
            raise ValueError("ell needs a single eta, since ℓ means something else at each order.")
    if grid_size is not None:
        grid_size = check_count("grid_size", grid_size, 8, get_max_cells(etas))
        if grid_size.bit_count() > 1:
            raise ValueError(f"grid_size must be a power of two, such as 1024, but is {grid_size}.")
    return Learner(etas, ell, grid_size, estimator == "nuts")


def check_sizes(sizes: Any) -> list[int]:
    listed = np.ravel(list(sizes) if isinstance(sizes, Iterable) else sizes).tolist()
    rounded = [round(check_positive("Each of sizes", size)) for size in listed]
    if not rounded or len(set(rounded)) < len(rounded):
        raise ValueError(f"sizes must be distinct, such as [100, 1000], but is {sizes!r}.")
    return [check_count("Each of sizes", size, 2, _MAX_SIZE) for size in rounded]
