"""Print the accuracy, coverage and cost of fits to indirect data, as Markdown."""

import argparse

from .accuracy import measure_deconvolution, measure_survival
from .coverage import measure_coverage
from .scaling import measure_scaling

_PARTS = {
    "survival": measure_survival,
    "deconvolution": measure_deconvolution,
    "coverage": measure_coverage,
    "scaling": measure_scaling,
}


def main() -> None:
    """Run the benchmark from the command line."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.indirect", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=_PARTS, help="by default, all of them")
    parser.add_argument("--seeds", type=int, help="the number of samples for each target")
    args = parser.parse_args()
    print("| Quantity | Result |\n|---|---|")
    for part in args.parts or _PARTS:
        for label, text in _PARTS[part](range(args.seeds)) if args.seeds else _PARTS[part]():
            print(f"| {label} | {text} |", flush=True)


if __name__ == "__main__":
    main()
