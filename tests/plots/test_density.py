import numpy as np
import pytest
from matplotlib.figure import Figure

import pmfield as pf


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_plot_excludes_poles(ax, rng):
    pf.fit(rng.beta(0.5, 0.5, 500), bounds=(0, 1)).plot(ax, prob=None)
    x = ax.lines[0].get_xdata()
    assert x[0] < 0.01 and x[-1] > 0.99
    assert ax.get_ylim()[1] < 30 * 2 / np.pi  # The density in the middle is 2/π.


def test_plot_uses_distinct_colors(ax, rng):
    for label in "ab":
        pf.fit(rng.normal(size=50), eta=2).plot(ax, prob=None, label=label)
    assert ax.lines[0].get_color() != ax.lines[1].get_color()
    assert get_legend_labels(ax) == ["data", "a", "b"]


def test_plot_labels_clipped_data_on_linear_axis_only(rng):
    x = rng.lognormal(0, 3, 1000)
    fit = pf.fit(x, bounds=(0, None))
    linear, log = Figure().subplots(2)
    fit.plot(linear, prob=None)
    hidden = np.mean(x > linear.patches[0].get_data().edges[-1])
    assert get_legend_labels(linear)[0] == f"data ({hidden:.0%} out of view)"

    log.loglog()
    fit.plot(log, prob=None)
    shown = log.lines[0].get_xdata()
    assert 0 < shown[0] < np.quantile(x, 0.02) and shown[-1] >= x.max()


def test_plot_histogram_integrates_to_continuous_mass(ax, rng):
    pf.fit(np.append(np.zeros(300), rng.gamma(3, size=100)), bounds=(0, 20)).plot(ax, prob=None)
    heights, edges, _ = ax.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(0.25, abs=0.01)
    assert "point mass (75%)" in get_legend_labels(ax)


def test_plot_rejects_multiple_axes(rng):
    with pytest.raises(TypeError, match="ax must be one Matplotlib axes"):
        pf.fit(rng.normal(size=50), eta=2).plot(Figure().subplots(2))


def test_plot_marks_cdf_only_at_finite_edges_of_histogram(ax):
    fit = pf.fit_histogram([10, 30, 40, 20], [-np.inf, 0, 1, 2, np.inf], eta=2)
    fit.plot(ax, kind="cdf", prob=None)
    expected = [[0, 0.1], [1, 0.4], [2, 0.8]]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), expected, atol=1e-6)
