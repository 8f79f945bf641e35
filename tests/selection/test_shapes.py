"""Default fits to densities whose shape one smooth model cannot follow."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import pmfield as pf

BACKGROUND = stats.truncexpon(2, 100, 30)


def draw_spectrum(seed, line_count=0, line_sd=1.0):
    rng = np.random.default_rng(seed)
    line = rng.normal(125, line_sd, line_count)
    return rng.permutation(np.append(BACKGROUND.rvs(20_000, random_state=rng), line))


def has_narrow_detail(fit):
    return any("narrow" in str(each) for each in fit.candidates if each.weight)


def test_band_covers_narrow_line():
    truth = (20_000 * BACKGROUND.pdf(125) + 80 * stats.norm(0, 0.05).pdf(0)) / 20_080
    fits = [pf.fit(draw_spectrum(seed, 80, 0.05), bounds=(100, 160)) for seed in range(6)]
    lower, upper = np.transpose([fit.band(125) for fit in fits])
    assert np.sum((lower < truth) & (truth < upper)) >= 4
    assert (lower > 1.5 * BACKGROUND.pdf(125)).all()


def test_fit_finds_weak_line():
    fits = [pf.fit(draw_spectrum(seed, 150, 0.3), bounds=(100, 160)) for seed in range(10)]
    assert sum(fit.pdf(125) > 1.25 * BACKGROUND.pdf(125) for fit in fits) >= 9


def test_fit_adds_no_line_to_smooth_background():
    fits = [pf.fit(draw_spectrum(seed), bounds=(100, 160)) for seed in range(20)]
    assert not any(map(has_narrow_detail, fits))


def test_fit_finds_narrow_dip():
    x = draw_spectrum(0)
    fit = pf.fit(x[abs(x - 125) > 0.06], bounds=(100, 160))
    assert fit.pdf(125) < 0.3 * BACKGROUND.pdf(125)
    np.testing.assert_allclose(fit.pdf([124, 126]), BACKGROUND.pdf([124, 126]), rtol=0.1)


def test_plot_shows_narrow_line():
    fit = pf.fit(draw_spectrum(0, 80, 0.05), bounds=(100, 160))
    ax = Figure().subplots()
    fit.plot(ax, prob=None, data=False)
    assert 0.95 * fit.pdf(125) < np.nanmax(ax.lines[0].get_ydata()) < ax.get_ylim()[1]


def draw_spike(rng):
    return rng.permutation(np.append(rng.normal(size=900), rng.normal(1, 0.001, 100)))


@pytest.mark.parametrize(
    ("draw", "bounds"),
    [
        (lambda rng: rng.chisquare(1, 1000), (0, None)),
        (lambda rng: rng.gamma(0.25, size=1000), (0, None)),
        (draw_spike, None),
        (lambda rng: np.append(rng.normal(size=1000), 30), None),
        (lambda rng: rng.lognormal(size=1000), None),
    ],
    ids=["chi-squared", "gamma", "spike", "outlier", "lognormal"],
)
def test_moments_are_near_those_of_sample(draw, bounds):
    for seed in range(8):
        x = draw(np.random.default_rng(seed))
        fit = pf.fit(x, bounds=bounds)
        assert abs(fit.mean() - x.mean()) < 0.05 * x.std()
        assert 0.8 < fit.std() / x.std() < 1.35


def test_variance_is_infinite_for_cauchy_sample():
    assert pf.fit(np.random.default_rng(0).standard_cauchy(2000)).var() == np.inf


def test_interval_covers_high_quantile():
    covered = []
    for seed in range(30):
        law, size = (stats.gamma(3), stats.t(5))[seed % 2], (20, 50, 100)[seed % 3]
        fit = pf.fit(law.rvs(size, random_state=seed), bounds=law.support())
        lower, upper = np.quantile(fit.draws_of(lambda draw: draw.ppf(0.99), 200), [0.05, 0.95])
        covered.append(lower < law.ppf(0.99) < upper)
    assert sum(covered) >= 23  # Of 30: at a rate of 90%, fewer has probability 0.008.


@pytest.mark.parametrize(
    ("law", "size", "bounds", "point"),
    [(stats.halfcauchy(), 2000, (0, None), 0.0), (stats.expon(), 500, None, 0.02)],
    ids=["declared", "undeclared"],
)
def test_band_covers_density_at_edge(law, size, bounds, point):
    fits = [pf.fit(law.rvs(size, random_state=seed), bounds=bounds) for seed in range(12)]
    lower, upper = np.transpose([fit.band(point) for fit in fits]) / law.pdf(point)
    assert np.sum((lower < 1) & (upper > 1)) >= 8  # Of 12: fewer has probability 0.004.
    assert np.median(upper - lower) < 0.6


def test_fit_has_one_mode_for_each_distant_cluster():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        fit = pf.fit(rng.normal(size=1000) + 1e5 * rng.integers(0, 3, 1000))
        np.testing.assert_allclose(np.sort(fit.modes()), [0, 1e5, 2e5], atol=0.5)


def test_cdf_follows_tiny_p_values():
    rng = np.random.default_rng(0)
    x = rng.permutation(np.append(rng.random(900), 10 ** -rng.uniform(0, 300, 100)))
    levels = np.array([1e-250, 1e-200, 1e-150, 1e-100, 1e-50, 0.5])
    empirical = np.mean(x[:, None] <= levels, axis=0)
    np.testing.assert_allclose(pf.fit(x, bounds=(0, 1)).cdf(levels), empirical, atol=0.015)


def test_draws_mix_for_two_tiny_clusters():
    fit = pf.fit([0.108, -0.394, 1830.846, 1831.315, 1832.458])
    assert fit.diagnostics.ok
    assert fit.cdf(900) == pytest.approx(0.4, abs=0.1)
