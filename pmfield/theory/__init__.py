"""Tools for the theory of learning a density: random targets, learning curves and Occam razors."""

from pmfield.theory.distances import hellinger, kl_divergence
from pmfield.theory.expansion import measure_evidence_errors
from pmfield.theory.laws import (
    Exponents,
    effective_parameters,
    limit_exponents,
    matched_kl,
    predicted_ell_star,
    predicted_kl,
)
from pmfield.theory.learning import learning_curve
from pmfield.theory.order import BestPrior, best_prior, evidence_surface
from pmfield.theory.plots import (
    plot_ell_star,
    plot_evidence_errors,
    plot_evidence_surface,
    plot_learning_curve,
    plot_occam_razor,
)
from pmfield.theory.power_law import PowerLaw, fit_power_law
from pmfield.theory.razor import occam_razor, truncated_field
from pmfield.theory.targets import Target, draw_target
from pmfield.theory.torus import compute_joint_learning_curve

__all__ = [
    "BestPrior",
    "Exponents",
    "PowerLaw",
    "Target",
    "best_prior",
    "compute_joint_learning_curve",
    "draw_target",
    "effective_parameters",
    "evidence_surface",
    "fit_power_law",
    "hellinger",
    "kl_divergence",
    "learning_curve",
    "limit_exponents",
    "matched_kl",
    "measure_evidence_errors",
    "occam_razor",
    "plot_ell_star",
    "plot_evidence_errors",
    "plot_evidence_surface",
    "plot_learning_curve",
    "plot_occam_razor",
    "predicted_ell_star",
    "predicted_kl",
    "truncated_field",
]
