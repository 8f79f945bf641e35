"""Squared Hellinger errors, of pmfield and of its peers on the same samples."""

import json
import zlib

import numpy as np
import pandas as pd

import pmfield as pf
from benchmarks.two_dimensions import peers
from benchmarks.two_dimensions.targets import Joint

JOINT_SIZES = (200, 2000, 20_000)
CONDITIONAL_SIZES = (200, 1000)  # Cross-validation takes time in proportion to N².
_SCORE_POINTS = 3000


def draw_sample(name, target, size, repeat):
    return target.draw(np.random.default_rng([zlib.crc32(name.encode()), size, repeat]), size)


def compute_joint_error(target, estimate):
    """½ ∫ (√p − √q)², by importance sampling from (p + q) / 2, whose weights are bounded."""
    rng = np.random.default_rng(0)
    points = np.vstack([each.draw(rng, _SCORE_POINTS) for each in (target, estimate)])
    p, q = target.pdf(points), estimate.pdf(points)
    return np.mean((np.sqrt(p) - np.sqrt(q)) ** 2 / (p + q))


def compute_conditional_error(target, evaluate_mesh):
    """The mean over 50 quantiles of x of the error in y, with the mass outside the mesh."""
    given = target.given.ppf((np.arange(50) + 0.5) / 50)
    y = target.draw(np.random.default_rng(0), 20_000)[:, 1]
    values, step = np.linspace(y.min() - y.std(), y.max() + y.std(), 3000, retstep=True)
    mesh = np.column_stack([given.repeat(values.size), np.tile(values, given.size)])
    p, q = target.pdf(mesh).reshape(given.size, -1), evaluate_mesh(given, values)
    return 1 - np.sqrt(p * q).sum(axis=1).mean() * step


def fit_pmfield(points, bounds):
    fit = pf.fit_joint(*points.T, bounds=bounds)
    return Joint(lambda rng, count: fit.rvs(count, rng), lambda p: fit.pdf(*p.T))


def score_joint(method, name, target, size, repeat):
    fit_method = fit_pmfield if method == "pmfield" else peers.JOINT_PEERS[method]
    return compute_joint_error(
        target, fit_method(draw_sample(name, target, size, repeat), target.bounds)
    )


def score_conditional(method, name, target, size, repeat):
    points = draw_sample(name, target, size, repeat)
    if method != "pmfield":
        return compute_conditional_error(target, peers.fit_statsmodels(points))
    fit = pf.fit_conditional(points[:, 1], given=points[:, 0], bounds=target.bounds)
    return compute_conditional_error(target, lambda given, y: fit.pdf(y, given=given[:, None]))


def tabulate_errors(score, methods, targets, sizes, repeat_count, cache_path=None):
    """One row for each sample, and one column for each method. Only the peers are cached."""
    cache = json.loads(cache_path.read_text()) if cache_path and cache_path.exists() else {}

    def get_error(method, repeat, name, size):
        key = f"{method}/{name}/{size}/{repeat}"
        if method == "pmfield":
            return score(method, name, targets[name], size, repeat)
        if key not in cache:
            cache[key] = score(method, name, targets[name], size, repeat)
            if cache_path:
                cache_path.write_text(json.dumps(cache))
        return cache[key]

    index = pd.MultiIndex.from_product(
        [range(repeat_count), targets, sizes], names=["repeat", "target", "size"]
    )
    return pd.DataFrame([{m: get_error(m, *row) for m in methods} for row in index], index)
