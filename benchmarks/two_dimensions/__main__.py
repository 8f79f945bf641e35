"""Print the figures of docs/joint.md: ``python -m benchmarks.two_dimensions PART...``."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.two_dimensions import accuracy, calibration, peers, speed
from benchmarks.two_dimensions.targets import CONDITIONAL, JOINT, TUNING_CONDITIONAL, TUNING_JOINT


def print_means(table):
    """Means by target and overall. The standard error is over samples, for these targets."""
    groups = table.groupby([name for name in table.index.names if name != "repeat"], sort=False)
    errors = (groups.sem() ** 2).sum(min_count=1) ** 0.5 / groups.ngroups
    print(table.groupby("target", sort=False).mean().round(2))
    print(table.agg(["mean", "min"]).T.assign(standard_error=errors).round(3))


def report_ratios(score, peer_names, targets, sizes, options):
    """pmfield's error over each peer's."""
    methods = ["pmfield", *peer_names]
    errors = accuracy.tabulate_errors(
        score, methods, targets, sizes, options.repeats, options.cache
    )
    log_ratios = np.log(errors.drop(columns="pmfield").rdiv(errors["pmfield"], axis=0))
    for level in ("target", "size", "repeat"):
        print(np.exp(log_ratios.groupby(level, sort=False).mean()).round(3), end="\n\n")
    print(np.exp(log_ratios.agg(["mean", "median", "max"])).round(3))


def report_joint(options):
    targets = TUNING_JOINT if options.tuning else JOINT
    report_ratios(accuracy.score_joint, peers.JOINT_PEERS, targets, accuracy.JOINT_SIZES, options)


def report_conditional(options):
    targets, sizes = (
        TUNING_CONDITIONAL if options.tuning else CONDITIONAL,
        accuracy.CONDITIONAL_SIZES,
    )
    report_ratios(accuracy.score_conditional, ["statsmodels"], targets, sizes, options)


def report_joint_coverage(options):
    targets = TUNING_JOINT if options.tuning else JOINT
    print_means(calibration.measure_joint_coverage(targets, options.repeats))


def report_conditional_coverage(options):
    targets = TUNING_CONDITIONAL if options.tuning else CONDITIONAL
    print_means(calibration.measure_conditional_coverage(targets, options.repeats))


def report_speed(options):
    times = speed.measure_fit_times(options.repeats)
    print(times.round(3), times.agg(["median", "min", "max"]).round(3), sep="\n")


PARTS = {
    "joint": report_joint,
    "conditional": report_conditional,
    "joint-coverage": report_joint_coverage,
    "conditional-coverage": report_conditional_coverage,
    "groups": lambda options: print(calibration.measure_group_power(60 * options.repeats).round(3)),
    "speed": report_speed,
    "scaling": lambda options: print(speed.measure_scaling().round(2)),
    "sampler": lambda options: print(speed.measure_sampler_rates().round(1)),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--repeats", type=int, default=1, help="samples for each target and size")
    parser.add_argument("--tuning", action="store_true", help="use the targets for tuning")
    parser.add_argument("--cache", type=Path, help="a JSON file that keeps the peers' errors")
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments)
