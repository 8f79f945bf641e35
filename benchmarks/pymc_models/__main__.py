"""Compare effective draws per CPU second of `DensityField` and ``pm.gp.HSGP``, as Markdown."""

import argparse
import time
from typing import NamedTuple

import arviz as az
import numpy as np
import nutpie
import pymc as pm
from scipy.stats import gmean

from benchmarks.pymc_models.models import MODELS, create_field, create_hsgp
from pmfield.mcmc.adaptive import compile_model, run_adaptive_nuts

OPTIONS = {"draws": 1000, "chains": 4, "progress_bar": False}


class Measurement(NamedTuple):
    """The worst diagnostics over ℓ and the parameters of interest, and the CPU seconds."""

    ess: float
    r_hat: float
    divergent_fraction: float
    compile_seconds: float
    sample_seconds: float


def sample_field(compiled, seed):
    return run_adaptive_nuts(compiled, np.random.default_rng(seed), tune=200, **OPTIONS)


def sample_hsgp(compiled, seed):
    """The settings of ``pm.sample``, which also calls nutpie."""
    return nutpie.sample(compiled, seed=seed, tune=400, save_warmup=False, **OPTIONS)


METHODS = {
    "field": (create_field, compile_model, sample_field),
    "HSGP": (create_hsgp, nutpie.compile_pymc_model, sample_hsgp),
}


def measure_model(name, method, seed):
    create_prior, compile_function, sample_function = METHODS[method]
    with pm.Model() as model:
        names = ["ell", *MODELS[name](create_prior, np.random.default_rng(seed))]
    start = time.process_time()
    compiled = compile_function(model)
    compile_end = time.process_time()
    tree = sample_function(compiled, seed)
    sample_seconds = time.process_time() - compile_end
    ess, r_hat = az.ess(tree, var_names=names), az.rhat(tree, var_names=names)
    return Measurement(
        min(float(ess[each].min()) for each in names),
        max(float(r_hat[each].max()) for each in names),
        float(tree.sample_stats["diverging"].mean()),
        compile_end - start,
        sample_seconds,
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pymc_models", description=__doc__)
    parser.add_argument("models", nargs="*", choices=MODELS, help="by default, all of them")
    parser.add_argument("--seed", type=int, default=101, help="selects the data and the draws")
    options = parser.parse_args()
    # The first call in a process loads the package's kernels, which is part of compilation.
    with pm.Model() as model:
        MODELS["deconvolution"](create_field, np.random.default_rng(0))
    run_adaptive_nuts(
        compile_model(model), np.random.default_rng(0), tune=10, **OPTIONS | {"draws": 10}
    )

    print("| Model | Prior | ESS | R-hat | Divergent | Sampling, s | Compilation, s |")
    print("|---|---|---|---|---|---|---|")
    ratios = []
    for name in options.models or MODELS:
        rates = []
        for method in METHODS:
            ess, r_hat, divergent, compilation, sampling = measure_model(name, method, options.seed)
            rates.append(ess / np.array([sampling, sampling + compilation]))
            print(
                f"| {name} | {method} | {ess:,.0f} | {r_hat:.3f} | {divergent:.2%} "
                f"| {sampling:.1f} | {compilation:.1f} |",
                flush=True,
            )
        ratios.append(rates[0] / rates[1])
    for label, column in zip(("without", "with"), np.transpose(ratios), strict=True):
        values = ", ".join(f"{ratio:.1f}" for ratio in column)
        print(f"\nESS per second over HSGP's, {label} compilation: {values}")
        print(f"Geometric mean: {gmean(column):.1f}")


if __name__ == "__main__":
    main()
