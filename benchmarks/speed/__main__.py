"""Time pmfield beside its peers, and print the ratios as Markdown."""

import argparse
from importlib import import_module

_PARTS = ("sampler", "fits", "first_release", "startup", "calls", "slowest", "scaling")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=_PARTS, help="by default, all of them")
    parser.add_argument("--seed", type=int, default=401, help="picks the data")
    options = parser.parse_args()
    for part in options.parts or _PARTS:
        import_module(f"{__package__}.{part}").run_benchmark(options.seed)


if __name__ == "__main__":
    main()
