"""Fit recorded forms of known densities, beside clean samples of the same densities.

    python -m benchmarks.recording [clean] [ties] [chains] [weights] [signed]

Each row gives the coverage of 90% bands with its standard error, the fraction of fits with a false
mode, and the geometric mean of the squared Hellinger error, alone and over GetDist's.
"""

import argparse
import time
import zlib

import numpy as np
from scipy import stats

from benchmarks.accuracy.targets import Target

from .forms import PARTS, Form
from .score import Score, score_sample
from .targets import REPORTED, TUNING

_SIZES = (400, 3000)


def score_form(
    name: str, form: Form, targets: tuple[Target, ...], repeats: int, with_getdist: bool
) -> list[Score]:
    scores = []
    for target in targets:
        rng = np.random.default_rng(zlib.crc32(f"{name}/{target.name}".encode()))
        samples = (form(target, size, rng) for _ in range(repeats) for size in _SIZES)
        scores += [score_sample(target, data, with_getdist) for data in samples]
    return scores


def format_row(name: str, scores: list[Score]) -> str:
    coverage, false_modes, errors, peer_errors = np.transpose(scores)
    ratio = "" if np.isnan(peer_errors).any() else f"{stats.gmean(errors / peer_errors):.2f}"
    return (
        f"| {name} | {coverage.mean():.3f} ± {stats.sem(coverage):.3f} | {false_modes.mean():.2f} "
        f"| {stats.gmean(errors):.5f} | {ratio} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", choices=list(PARTS), help="by default, all")
    parser.add_argument("--tuning", action="store_true", help="use the tuning densities")
    parser.add_argument("--repeats", type=int, default=4, help="for each density and size")
    arguments = parser.parse_args()
    targets, repeats = TUNING if arguments.tuning else REPORTED, arguments.repeats

    print("| Form | Coverage | False modes | Error | Over GetDist's |\n|---|---|---|---|---|")
    for part in arguments.parts or PARTS:
        pooled = []
        for name, form in PARTS[part].items():
            # Every form is compared with clean data, so those get more samples.
            count = repeats * (2 if part == "clean" else 1)
            scores = score_form(name, form, targets, count, part not in ("ties", "signed"))
            print(format_row(name, scores), flush=True)
            pooled += scores
        if len(PARTS[part]) > 1:
            print(format_row(f"all {part}", pooled))
    print(f"\n{time.process_time():.0f} s of CPU time")


if __name__ == "__main__":
    main()
