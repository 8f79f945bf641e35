import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import pmfield as pf


def test_explore_updates_figure_from_sliders():
    figures = plt.get_fignums()
    explorer = pf.explore(stats.gamma(3), bounds=(0, None))
    assert explorer.fit.saddle().ell == pytest.approx(explorer.fit.ell_star)
    first = explorer.fit.sample.values
    explorer.size.value, explorer.eta.value, explorer.ell.value = 1000, 1, 0.5

    x = explorer.fit.sample.values
    assert x.size == 1000 and np.isin(first, x).all()
    expected = pf.fit(x, eta=1, ell=0.5, bounds=explorer.fit.grid.bounds, grid_size=512)
    curve, truth = explorer.figure.axes[0].lines
    np.testing.assert_allclose(curve.get_ydata(), expected.pdf(curve.get_xdata()), rtol=1e-6)
    np.testing.assert_allclose(truth.get_ydata(), stats.gamma(3).pdf(truth.get_xdata()))
    assert f"Occam {expected.saddle().occam:.1f}" in explorer.terms.value

    explorer.best.click()
    assert explorer.ell.value == pytest.approx(expected.ell_star, rel=1e-3)
    assert plt.get_fignums() == figures


def test_explore_keeps_histogram_when_ell_changes():
    explorer = pf.explore()
    expected = explorer.figure.axes[0].patches[0].get_data()
    explorer.ell.value = 100
    (histogram,) = explorer.figure.axes[0].patches
    np.testing.assert_array_equal(histogram.get_data().edges, expected.edges)
    np.testing.assert_array_equal(histogram.get_data().values, expected.values)


def test_explore_keeps_data_name_and_reports_failed_fit():
    x = pf.datasets.load("waiting").iloc[:40] // 20
    explorer = pf.explore(x)
    assert explorer.figure.axes[0].get_xlabel() == x.name
    assert explorer.size.value == pytest.approx(40)
    explorer.eta.value = 4  # Three distinct values cannot identify a cubic.
    assert explorer.terms.value.startswith("No fit here") and explorer.fit.eta == 2


def test_explore_rejects_small_samples_and_heavy_tails():
    with pytest.raises(ValueError, match="too narrow a bulk"):
        pf.explore(stats.cauchy())
    with pytest.raises(ValueError, match="source must hold over 5 values, but has 2"):
        pf.explore([1, 2, np.nan])
