"""The other estimators. Each joint one returns a `Joint`, so that it can be sampled and scored."""

import contextlib
import io
import subprocess

import numpy as np
from scipy import interpolate, stats

from benchmarks.two_dimensions.targets import Joint

_MAX_COMPONENTS = 30
_KS_SCRIPT = "cat(ks::Hpi(matrix(scan('stdin', quiet=TRUE), ncol=2, byrow=TRUE)))"


def fit_getdist(points, bounds):
    """GetDist's default density, with the true bounds."""
    import getdist

    with contextlib.redirect_stdout(io.StringIO()):
        ranges = dict(zip("xy", bounds, strict=True))
        samples = getdist.MCSamples(
            samples=points, names=["x", "y"], ranges=ranges, sampler="uncorrelated"
        )
        density = samples.get2DDensity("x", "y")
    axes, values = (density.x, density.y), density.P.T.clip(0)
    widths = [np.gradient(axis) * np.r_[0.5, np.ones(axis.size - 2), 0.5] for axis in axes]
    masses = values * np.outer(*widths)

    def draw(rng, count):
        nodes = np.divmod(
            rng.choice(masses.size, count, p=masses.ravel() / masses.sum()), axes[1].size
        )
        columns = []
        for axis, indices in zip(axes, nodes, strict=True):
            last = axis.size - 1
            positions = last - abs(last - abs(indices + rng.triangular(-1, 0, 1, count)))
            columns.append(np.interp(positions, np.arange(axis.size), axis))
        return np.column_stack(columns)

    pdf = interpolate.RegularGridInterpolator(
        axes, values / masses.sum(), bounds_error=False, fill_value=0
    )
    return Joint(draw, pdf)


def fit_mixture(points, bounds):
    """scikit-learn's Gaussian mixture, grown until BIC fails to fall three times."""
    from sklearn.mixture import GaussianMixture

    fits = []
    for count in range(1, _MAX_COMPONENTS + 1):
        mixture = GaussianMixture(count, random_state=0, max_iter=300).fit(points)
        fits.append((mixture.bic(points), count, mixture))
        if count >= min(fits)[1] + 3:
            break
    best = min(fits)[2]
    return Joint(lambda rng, count: best.sample(count)[0], lambda p: np.exp(best.score_samples(p)))


def fit_ks(points, bounds):
    """The plug-in bandwidth matrix of R's ks. The kernel sum is exact, where ks would bin it."""
    text = " ".join(map(str, points.ravel()))
    run = subprocess.run(
        ["Rscript", "-e", _KS_SCRIPT], input=text, capture_output=True, text=True, check=True
    )
    kde = stats.gaussian_kde(points.T)
    kde.covariance = np.array(run.stdout.split(), float).reshape(2, 2)
    kde.cho_cov = np.linalg.cholesky(kde.covariance)
    return Joint(lambda rng, count: kde.resample(count, rng).T, lambda p: kde(p.T))


def fit_statsmodels(points):
    """The conditional KDE with likelihood cross-validation, as a function on a mesh."""
    from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

    x, y = points.T
    y_width, x_width = abs(KDEMultivariateConditional(y, x, "c", "c", bw="cv_ml").bw)

    def evaluate_mesh(given, values):
        log_weights = -(((given[:, None] - x) / x_width) ** 2) / 2
        weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
        return (
            weights
            / weights.sum(axis=1, keepdims=True)
            @ stats.norm.pdf(values, y[:, None], y_width)
        )

    return evaluate_mesh


JOINT_PEERS = {"GetDist": fit_getdist, "mixture": fit_mixture, "ks": fit_ks}
