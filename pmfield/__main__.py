"""``python -m pmfield``: validate a bundled data set, print the report and save its figure."""

import argparse

import pmfield as pf


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m pmfield", description=__doc__)
    parser.add_argument("data", nargs="?", default="eruptions", choices=pf.datasets.names())
    parser.add_argument("--eta", type=int, default=2, choices=(1, 2, 3, 4))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--figure", default="pmfield-report.png", help="where to save the figure")
    options = parser.parse_args(arguments)

    periodic = options.data == "wind"
    bounds = (0, 360) if periodic else None
    fit = pf.fit(pf.datasets.load(options.data), eta=options.eta, bounds=bounds, periodic=periodic)
    posterior = pf.sample(fit, random_seed=options.seed)
    report = pf.validate(fit, posterior, random_seed=options.seed)
    print(report)
    report.plot().savefig(options.figure, dpi=120)
    print(f"\nThe figure is in {options.figure}.")


if __name__ == "__main__":
    main()
