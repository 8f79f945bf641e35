"""A scikit-learn estimator. It needs the extra ``pmfield[sklearn]``."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pmfield.api.fitting import fit
from pmfield.arguments import check_count, check_positive, check_unitless
from pmfield.grids.warp import Warp
from pmfield.jit import Floats

__all__ = ["FieldDensity"]


class FieldDensity(DensityMixin, BaseEstimator):
    """`pmfield.fit` with the interface of `sklearn.neighbors.KernelDensity`, for one feature.

    The parameters are those of `pmfield.fit`, except those that hold one entry for each point.

    Attributes
    ----------
    fit_ : pmfield.Fit
        The fit, with its summary, bands and plots.

    Examples
    --------
    >>> import pmfield as pf
    >>> from sklearn.model_selection import GridSearchCV
    >>> X = pf.datasets.load("waiting").to_frame()
    >>> search = GridSearchCV(FieldDensity(), {"eta": [1, 2, 3]}).fit(X)
    >>> search.best_estimator_.sample(5, random_state=0).shape
    (5, 1)
    """

    def __init__(
        self,
        *,
        eta: float | str = "auto",
        ell: float | None = None,
        ell_prior: Any = None,
        bounds: tuple[float | None, float | None] | None = None,
        periodic: bool = False,
        grid_size: int | None = None,
        coordinate: str | Warp = "auto",
        resolution: float | str | None = "auto",
        atoms: ArrayLike | str | None = "auto",
        polynomial_sd: float | None = None,
        stiffness: str = "auto",
        effective_size: float | str | None = "auto",
    ) -> None:
        self.eta = eta
        self.ell = ell
        self.ell_prior = ell_prior
        self.bounds = bounds
        self.periodic = periodic
        self.grid_size = grid_size
        self.coordinate = coordinate
        self.resolution = resolution
        self.atoms = atoms
        self.polynomial_sd = polynomial_sd
        self.stiffness = stiffness
        self.effective_size = effective_size

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the density of ``X``. If this raises, the estimator is left unfitted.

        Parameters
        ----------
        X
            The values, of shape (n, 1) or (n,), without a unit.
        y
            Ignored.
        sample_weight
            Relative weights, as ``weights`` in `pmfield.fit`. Their scale has no effect, and the
            sample size is Kish's effective number, (Σw)² / Σw². So a weight of 2 is not a repeated
            row, and a scalar is equivalent to no weights.
        """
        try:
            self._read_feature(X, reset=True)
            if sample_weight is not None and np.ndim(sample_weight) == 0:
                check_positive("sample_weight", np.asarray(sample_weight).item())
                sample_weight = None
            self.fit_ = fit(X, weights=sample_weight, **self.get_params(deep=False))
        except BaseException:
            for name in ("fit_", "n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
            raise
        return self

    def score_samples(self, X: Any) -> Floats:
        """The log-density at each row or, for a row on a point mass, the log of that mass."""
        check_is_fitted(self)
        x, sample = self._read_feature(X, reset=False), self.fit_.sample
        scores, wrapped = np.array(self.fit_.logpdf(x)), self.fit_.grid.wrap(x)
        for atom, mass in zip(sample.atoms, sample.atom_masses, strict=True):
            scores[wrapped == atom] = np.log(mass)
        return scores

    def score(self, X: Any, y: Any = None) -> float:
        """The total log-likelihood of ``X``. ``y`` is ignored."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Random draws, of shape (n_samples, 1)."""
        check_is_fitted(self)
        seed = check_random_state(random_state).randint(2**31, size=4)
        shape = check_count("n_samples", n_samples, 0), 1
        return np.asarray(self.fit_.rvs(size=shape, random_state=np.random.default_rng(seed)))

    def _read_feature(self, X: Any, reset: bool) -> Floats:
        check_unitless("X", X)  # Otherwise fitting and scoring could use different units.
        table = np.asarray(X)[:, None] if np.ndim(X) == 1 else X
        table = validate_data(self, table, dtype=np.float64, reset=reset)
        if table.shape[1] != 1:
            raise ValueError(
                f"X has {table.shape[1]} features, but FieldDensity takes one. Select a column, "
                "as in X[:, [0]]."
            )
        return table[:, 0]
