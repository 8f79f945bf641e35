"""Measure what docs/approximation-accuracy.md reports, and print its tables."""

import argparse
import time
import warnings

import pmfield as pf

from . import (
    bands,
    calibration,
    corrections,
    errors,
    evidence,
    exact,
    figures,
    hard,
    independent,
    reliability,
    two_loop,
    validity,
    van_vleck,
)

PARTS = {
    "map": validity,
    "two-loop": two_loop,
    "reliability": reliability,
    "corrections": corrections,
    "van-vleck": van_vleck,
    "evidence": evidence,
    "exact": exact,
    "errors": errors,
    "bands": bands,
    "hard": hard,
    "independent": independent,
    "calibration": calibration,
    "figures": figures,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.validation", description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="by default, all of them")
    part = parser.parse_args().part
    warnings.simplefilter("ignore", pf.SamplingWarning)  # The tables count the poor runs.
    for name in [part] if part else PARTS:
        print(f"## {name}\n\n{PARTS[name].__doc__}")
        start = time.process_time()
        PARTS[name].run_benchmark()
        print(f"\n{time.process_time() - start:.0f} s of processor time\n")


if __name__ == "__main__":
    main()
