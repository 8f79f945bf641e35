import inspect
import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pmfield as pf
from pmfield.sklearn import FieldDensity

X = np.random.default_rng(0).lognormal(size=(300, 1))


def test_field_density_has_options_of_fit():
    options = inspect.signature(pf.fit).parameters.items()
    per_point = "x", "weights", "counts", "noise", "truncation"
    expected = {k: v.default for k, v in options if k not in per_point}
    assert FieldDensity().get_params() == expected


def test_score_samples_matches_fit_logpdf():
    weights = np.linspace(1, 2, 300)
    estimator = clone(FieldDensity(eta=2, bounds=(0, None))).fit(X, sample_weight=weights)
    expected = pf.fit(X, eta=2, bounds=(0, None), weights=weights).logpdf(X[:, 0])
    restored = pickle.loads(pickle.dumps(estimator))
    np.testing.assert_array_equal(restored.score_samples(X), expected)
    assert restored.score(X) == expected.sum()


def test_field_density_outscores_kernel_density_on_skewed_data():
    ours = cross_val_score(FieldDensity(), X, cv=3)
    assert ours.sum() > cross_val_score(KernelDensity(bandwidth="scott"), X, cv=3).sum()


def test_score_is_finite_for_held_out_extremes():
    assert np.isfinite(cross_val_score(FieldDensity(), np.sort(X, axis=0), cv=3)).all()


def test_field_density_supports_grid_search_in_pipeline():
    pipeline = make_pipeline(StandardScaler(), FieldDensity(eta=2))
    search = GridSearchCV(pipeline, {"fielddensity__ell": [0.003, 0.3, 300]}, cv=3).fit(X)
    assert search.best_params_ == {"fielddensity__ell": 0.3}


def test_sample_follows_fit_and_seed():
    estimator = FieldDensity().fit(X)
    draws = estimator.sample(2000, random_state=np.random.RandomState(1))
    np.testing.assert_array_equal(draws, estimator.sample(2000, random_state=1))
    assert stats.kstest(draws[:, 0], estimator.fit_.cdf).pvalue > 1e-3


def test_score_samples_returns_atom_probability():
    estimator = FieldDensity().fit(np.append(X, np.zeros(100)))
    assert estimator.score_samples([[0]]) == pytest.approx(np.log(0.25))


def test_field_density_rejects_unfitted_use_and_multiple_features():
    with pytest.raises(NotFittedError):
        FieldDensity().score(X)
    with pytest.raises(ValueError, match="2 features"):
        FieldDensity().fit(np.hstack([X, X]))


def test_fit_accepts_scalar_weight():
    weighted = FieldDensity().fit(X, sample_weight=3)
    np.testing.assert_array_equal(weighted.score_samples(X), FieldDensity().fit(X).score_samples(X))
    with pytest.raises(ValueError, match="sample_weight must be positive"):
        FieldDensity().fit(X, sample_weight=0)


@pytest.mark.parametrize("fitted_before", [False, True])
def test_fit_failure_leaves_estimator_unfitted(fitted_before):
    estimator = FieldDensity().fit(X) if fitted_before else FieldDensity()
    with pytest.raises(ValueError, match="bounds"):
        estimator.set_params(bounds=(1, 0)).fit(X)
    with pytest.raises(NotFittedError):
        estimator.score(X)
