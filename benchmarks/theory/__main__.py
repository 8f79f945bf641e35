"""Measure the published results again, and write docs/theory-results.md with its figures."""

import argparse
import sys
import time
from pathlib import Path

import matplotlib
from joblib import parallel_config

from . import chosen_scale, evidence, fixed_scale
from .page import PageContext

SECTIONS = {
    "published_curves": fixed_scale.report_published_curves,
    "white_noise": fixed_scale.report_white_noise,
    "matched_priors": fixed_scale.report_matched_priors,
    "exponents": chosen_scale.report_exponents,
    "cost_of_not_knowing": chosen_scale.report_unknown_scale_cost,
    "atypical_targets": chosen_scale.report_atypical_targets,
    "choosing_eta": chosen_scale.report_eta_selection,
    "nuts_scales": chosen_scale.report_nuts_scales,
    "real_order": evidence.report_real_order,
    "finite_razor": evidence.report_finite_razor,
}
OPENING = """# The theory, published and measured

The method is that of Bialek, Callan and Strong (1996) and of Nemenman and Bialek (Phys. Rev. E 65,
026137, 2002). *Published* figures are those of Nemenman's talk "Bayesian statistics, Occam razor,
and model-independent learning of continuous probability densities". [The theory lab](theory-lab.md)
reruns any of them at other settings. This command writes the page and its figures:

```console
python -m benchmarks.theory
```

Targets P are drawn from the prior with (ηₐ, ℓₐ) on a circle of length L = 1. Λ is the mean of
KL(P ‖ Q) over targets and samples of N points, where Q is the saddle point of a learner with η = 1
unless stated. A ± is one standard error over targets. A *mode sum* is the Gaussian theory of a
nearly flat density, taken at the same finite sizes as the measurement.
"""


def main() -> None:
    """Run the benchmark from the command line."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.theory", description=__doc__)
    parser.add_argument("--output-directory", type=Path, default=Path(__file__).parents[2] / "docs")
    parser.add_argument("--jobs", type=int, default=2, help="the number of workers")
    parser.add_argument("--effort", type=float, default=1.0, help="a factor on all repeats")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, help="write just these sections")
    args = parser.parse_args()

    matplotlib.use("agg")
    context, parts, start = PageContext(args.output_directory, args.effort), [], time.perf_counter()
    with parallel_config(n_jobs=args.jobs):
        for name in args.only or SECTIONS:
            parts.append(SECTIONS[name](context))
            print(f"{time.perf_counter() - start:4.0f} s  {name}", file=sys.stderr)
    args.output_directory.mkdir(parents=True, exist_ok=True)
    (args.output_directory / "theory-results.md").write_text(
        OPENING + "".join(parts), encoding="utf-8"
    )


if __name__ == "__main__":
    main()
