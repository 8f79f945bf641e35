"""Properties of the public API on generated samples."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import pmfield as pf

SETTINGS = settings(max_examples=20, derandomize=True, database=None, deadline=None)
GENERATORS = {
    "normal": lambda rng, size: rng.normal(size=size),
    "bimodal": lambda rng, size: rng.normal(rng.choice([-3, 2], size)),
    "lognormal": lambda rng, size: rng.lognormal(size=size),
    "student": lambda rng, size: rng.standard_t(2, size),
    "uniform": lambda rng, size: rng.random(size),
}
ETAS = st.sampled_from(["auto", 1, 2, 3])
LEVELS = np.linspace(0.01, 0.99, 25)


@st.composite
def generate_sample(draw):
    generator = GENERATORS[draw(st.sampled_from(list(GENERATORS)))]
    return generator(np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(20, 500)))


@SETTINGS
@given(generate_sample(), ETAS, st.lists(st.floats(1e-9, 1 - 1e-9), min_size=1))
def test_ppf_inverts_cdf(x, eta, levels):
    fit = pf.fit(x, eta=eta)
    np.testing.assert_allclose(fit.cdf(fit.ppf(levels)), levels, rtol=1e-6)
    np.testing.assert_allclose(fit.sf(fit.isf(levels)), levels, rtol=1e-6)
    interior = np.quantile(x, LEVELS, method="nearest")
    np.testing.assert_allclose(fit.ppf(fit.cdf(interior)), interior, atol=1e-8 * np.ptp(x))


@SETTINGS
@given(generate_sample(), ETAS, st.integers(1, 5), st.integers(0, 3))
def test_fit_conserves_counts(x, eta, max_count, missing_count):
    counts = 1 + np.arange(x.size) % max_count
    values = np.append(x, np.full(missing_count, np.nan))
    options = {"counts": np.append(counts, np.ones(missing_count)), "eta": eta, "atoms": None}
    # By default, ties may count as copies of one observation.
    sample = pf.fit(values, **options).sample
    np.testing.assert_allclose(sample.total * sample.recording.dispersion, counts.sum())
    fit = pf.fit(values, resolution=None, **options)
    expected, _ = np.histogram(x, fit.grid.edges, weights=counts)
    assert expected.sum() == counts.sum()
    np.testing.assert_array_equal(fit.model.likelihood.counts, expected)
    np.testing.assert_allclose(fit.masses.sum(), 1, rtol=1e-12)


def assert_affine_invariance(fit, x, eta, scale=1.0, shift=0.0):
    points = np.quantile(x, LEVELS)
    transformed = pf.fit(scale * x + shift, eta=eta)
    probability = transformed.cdf if scale > 0 else transformed.sf
    np.testing.assert_allclose(probability(scale * points + shift), fit.cdf(points), atol=1e-6)


def fit_without_points_on_edges(x, eta):
    """Discard the examples in which rounding selects a point's cell."""
    fit = pf.fit(x, eta=eta)
    assume(np.abs(x[:, None] - fit.grid.edges[1:-1]).min() > 1e-12 * np.ptp(x))
    return fit


@SETTINGS
@given(generate_sample(), ETAS, st.floats(-1e3, 1e3))
def test_fit_is_invariant_under_shift(x, eta, shift):
    assert_affine_invariance(fit_without_points_on_edges(x, eta), x, eta, shift=shift)


@SETTINGS
@given(generate_sample(), ETAS, st.floats(-12, 12))
def test_fit_is_invariant_under_scale(x, eta, exponent):
    assert_affine_invariance(fit_without_points_on_edges(x, eta), x, eta, scale=10**exponent)


@SETTINGS
@given(generate_sample(), st.sampled_from([1, 2, 3]))
def test_plain_fit_is_invariant_under_mirror(x, eta):
    assert_affine_invariance(fit_without_points_on_edges(x, eta), x, eta, scale=-1.0)


@SETTINGS
@given(generate_sample())
def test_default_fit_is_nearly_invariant_under_mirror(x):
    """At odd η a learned stiffness is half a cell off center. Allow a tenth of the cdf's sd."""
    points = np.quantile(x, LEVELS)
    assert abs(pf.fit(-x).sf(-points) - pf.fit(x).cdf(points)).max() < 0.05 / np.sqrt(x.size)


@pytest.mark.xfail(
    strict=True,
    raises=AssertionError,
    reason="With varying stiffness, the cdf of the mirrored fit differs by over 1e-6.",
)
def test_fit_is_invariant_under_mirror_with_varying_stiffness():
    x = np.random.default_rng(18).random(146)
    assert_affine_invariance(pf.fit(x), x, "auto", scale=-1.0)


@settings(SETTINGS, max_examples=10)
@given(x=generate_sample(), eta=ETAS, weighted=st.booleans())
def test_load_inverts_save(tmp_path_factory, x, eta, weighted):
    path = tmp_path_factory.mktemp("round_trip") / "fit.nc"
    fit = pf.fit(x, eta=eta, weights=np.linspace(1, 2, x.size) if weighted else None)
    fit.save(path, draws=False)
    loaded = pf.load(path)
    assert repr(loaded) == repr(fit)
    np.testing.assert_array_equal(loaded.pdf(x), fit.pdf(x))
    np.testing.assert_array_equal(loaded.ppf(LEVELS), fit.ppf(LEVELS))
