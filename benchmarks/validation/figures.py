"""The figures of the validation page and of the theory lab."""

from pathlib import Path

import pmfield as pf

from .cases import fit_dataset

DIRECTORY = Path(__file__).parents[2] / "docs" / "figures"


def run_benchmark():
    report = pf.validate(fit_dataset("eruptions", 2), random_seed=1)
    print(report)
    report.plot().savefig(DIRECTORY / "validation-report.png", dpi=100)

    sizes = [10, 100, 1000, 10_000]
    errors = pf.theory.measure_evidence_errors(sizes=sizes, repeats=10, random_seed=0)
    pf.theory.plot_evidence_errors(errors).figure.savefig(DIRECTORY / "theory-orders.png", dpi=100)
    for method, values in abs(errors).groupby("approximation"):
        print(method, pf.theory.fit_power_law(values.squeeze("approximation")))
