import numpy as np
import pytest
from scipy import stats

import pmfield as pf
from pmfield.priors.scale import ScalePrior
from pmfield.scipy_adapter import adapt_distribution

Gamma = stats.make_distribution(stats.gamma)
MIXTURE = stats.Mixture([stats.Normal(mu=-2), stats.Normal(mu=2)], weights=[0.25, 0.75])


@pytest.mark.parametrize(
    ("variable", "frozen"),
    [
        (stats.Normal(), stats.norm()),
        (3 * Gamma(a=2), stats.gamma(2, scale=3)),
        (stats.exp(stats.Normal()), stats.lognorm(1)),
        (stats.Mixture([stats.Normal(), stats.Normal()]), stats.norm()),
    ],
)
def test_adapt_distribution_matches_frozen(variable, frozen):
    adapted, x = adapt_distribution(variable), np.array([0.1, 0.4, 0.9])
    for name in ("pdf", "logpdf", "cdf", "sf", "ppf", "isf"):
        np.testing.assert_allclose(getattr(adapted, name)(x), getattr(frozen, name)(x))
    assert adapted.support() == frozen.support()
    draws = adapted.rvs(size=1000, random_state=0)
    np.testing.assert_array_equal(draws, adapted.rvs(size=1000, random_state=0))
    assert stats.kstest(draws, frozen.cdf).pvalue > 1e-3
    assert adapt_distribution(frozen) is frozen
    assert pf.theory.hellinger(variable, frozen) < 1e-7


def test_adapt_distribution_gives_discrete_variable_no_pdf():
    assert not hasattr(adapt_distribution(stats.Binomial(n=5, p=0.3)), "pdf")


def test_distances_match_closed_forms():
    p, q = stats.Normal(), stats.Normal(mu=1)
    assert pf.theory.kl_divergence(p, q) == pytest.approx(0.5)
    assert pf.theory.hellinger(p, q) == pytest.approx(np.sqrt(1 - np.exp(-1 / 8)))


def test_explore_plots_mixture_pdf():
    _, truth = pf.explore(MIXTURE).figure.axes[0].lines
    x = truth.get_xdata()
    expected = 0.25 * stats.norm.pdf(x, -2) + 0.75 * stats.norm.pdf(x, 2)
    np.testing.assert_allclose(truth.get_ydata(), expected)


@pytest.mark.parametrize(
    ("variable", "frozen"),
    [
        (stats.exp(stats.Normal(mu=-9, sigma=2)), stats.lognorm(2, scale=np.exp(-9))),
        (5 * stats.make_distribution(stats.lognorm)(s=0.01), stats.lognorm(0.01, scale=5)),
        (Gamma(a=2) * 1e9, stats.gamma(2, scale=1e9)),
        (Gamma(a=0.001) * 1000, stats.gamma(0.001, scale=1000)),
        (Gamma(a=500), stats.gamma(500)),
        (2 / Gamma(a=3), stats.invgamma(3, scale=2)),
        (stats.exp(stats.Uniform(a=0, b=2)), stats.loguniform(1, np.exp(2))),
    ],
)
def test_scale_prior_identifies_random_variable(variable, frozen):
    actual, expected = ScalePrior.from_scipy(variable), ScalePrior.from_scipy(frozen)
    assert actual.family == expected.family
    assert (actual.a, actual.b) == pytest.approx((expected.a, expected.b), rel=1e-7)


@pytest.mark.parametrize(
    "variable",
    [
        stats.Normal(),
        stats.Uniform(a=1, b=2),
        Gamma(a=2) + 0.1,
        Gamma(a=[2, 3]),
        stats.truncate(Gamma(a=2), ub=5),
        stats.abs(stats.Normal()),
        stats.Binomial(n=5, p=0.3),
        MIXTURE,
    ],
)
def test_scale_prior_rejects_other_families(variable):
    with pytest.raises(TypeError, match="ell_prior must be"):
        ScalePrior.from_scipy(variable)


def test_fit_accepts_random_variable_as_ell_prior():
    x = np.random.default_rng(0).normal(size=100)
    actual, expected = (pf.fit(x, eta=2, ell_prior=d) for d in (Gamma(a=2), stats.gamma(2)))
    np.testing.assert_allclose(actual.pdf(x), expected.pdf(x), rtol=1e-6)
