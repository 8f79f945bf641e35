"""Print the accuracy of the default fit, relative to its peers, as Markdown."""

import argparse

import numpy as np

from .peers import Pdf
from .report import format_report
from .run import OURS, evaluate_estimators
from .targets import REPORTED, TUNING, Bounds

_SETS = {"reported": REPORTED, "tuning": TUNING}


def _fit_default(x: np.ndarray, bounds: Bounds) -> Pdf:
    import pmfield as pf

    return pf.fit(x, bounds=bounds).pdf


def main() -> None:
    """Run the benchmark from the command line."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--set", choices=_SETS, default="reported", help="the targets to score on")
    parser.add_argument(
        "--peers-only", action="store_true", help="compare GetDist with the other peers instead"
    )
    args = parser.parse_args()
    errors = evaluate_estimators(None if args.peers_only else _fit_default, _SETS[args.set])
    print(format_report(errors, "GetDist" if args.peers_only else OURS))


if __name__ == "__main__":
    main()
