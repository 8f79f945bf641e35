"""Whole new processes, with warm disk caches and with none."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.release import RELEASE, extract_release

from .timing import format_seconds, print_table, time_call, time_interleaved

__all__ = ["run_benchmark"]

_DATA = "from benchmarks.speed.timing import *; x = draw_mixture(300, {seed}); "
_FIT = "import pmfield as pf; pf.fit(x).pdf(0.0)"
_SUFTWARE = (
    "from suftware import DensityEstimator; "
    "DensityEstimator(x, num_posterior_samples=0, compute_K_coeff=False).evaluate(0.0)"
)
_SAMPLE = (
    "import pmfield as pf; fit = pf.fit(x, eta=2, bounds=BOUNDS, grid_size=256); "
    "pf.sample(fit, random_seed=0, progressbar=False).idata"
)
_BASELINE = (
    "import numpy as np, pymc as pm; from benchmarks.speed.baseline import *; "
    "model = build_eigenbasis_model(np.histogram(x, 256, BOUNDS)[0], 2); "
    "pm.sample(model=model, chains=4, cores=2, random_seed=0, progressbar=False)"
)


def _time_cold_start(code: str, seed: int, *package_directories: Path) -> float:
    code = f"import sys; sys.path[:0] = {list(map(str, package_directories))}; {code}"
    with tempfile.TemporaryDirectory() as empty:
        caches = {"NUMBA_CACHE_DIR": empty, "PYTENSOR_FLAGS": f"base_compiledir={empty}"}
        return time_call(partial(_run_process, code, seed, **caches))[0]


def _run_process(code: str, seed: int, **variables: str) -> None:
    command = [sys.executable, "-c", _DATA.format(seed=seed) + code]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | variables)


def run_benchmark(seed: int) -> None:
    rows = []
    for work, peer, codes in [
        ("Import and one fit", "SUFTware", (_FIT, _SUFTWARE)),
        ("Import, fit and sample", "the baseline under `pm.sample`", (_SAMPLE, _BASELINE)),
    ]:
        ours, theirs = time_interleaved(
            *(partial(_run_process, code, seed) for code in codes), repeats=3
        )
        rows.append(
            [
                work,
                peer,
                format_seconds(ours),
                format_seconds(theirs),
                f"{theirs / ours:.2g}×",
            ]
        )
    print_table(["New process", "Peer", "pmfield", "Peer's time", "Ratio"], rows)
    ours, theirs = (
        _time_cold_start(_SAMPLE, seed),
        _time_cold_start(_SAMPLE, seed, extract_release()),
    )
    row = ["Import, fit and sample", *map(format_seconds, (ours, theirs)), f"{theirs / ours:.2g}×"]
    print_table(["Empty caches", "pmfield", f"Version {RELEASE}", "Ratio"], [row])
