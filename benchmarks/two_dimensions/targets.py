"""Densities with known formulas. The defaults were tuned on ``TUNING_*``, never on the others."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

OPEN = (None, None)


class Joint(NamedTuple):
    """``draw(rng, n)`` gives an (n, 2) array, and ``pdf`` takes one."""

    draw: Callable
    pdf: Callable
    bounds: tuple = (OPEN, OPEN)


class Conditional(NamedTuple):
    """``given`` is the covariate's distribution, and ``build(x)`` gives weights and components."""

    given: object
    build: Callable
    bounds: tuple = OPEN

    def draw(self, rng, count):
        x = self.given.rvs(count, random_state=rng)
        weight, *parts = self.build(x)
        draws = [part.rvs(count, random_state=rng) for part in parts]
        return np.column_stack([x, np.where(rng.random(count) < weight, draws[0], draws[-1])])

    def pdf(self, points):
        weight, *parts = self.build(points[:, 0])
        return weight * parts[0].pdf(points[:, 1]) + (1 - weight) * parts[-1].pdf(points[:, 1])


def build_normal(mean, sd_x, sd_y, rho=0.0):
    return build_from_scipy(
        stats.multivariate_normal(
            mean, [[sd_x**2, rho * sd_x * sd_y], [rho * sd_x * sd_y, sd_y**2]]
        )
    )


def build_from_scipy(frozen):
    return Joint(lambda rng, count: frozen.rvs(count, random_state=rng), frozen.pdf)


def build_mixture(weights, *parts):
    def draw(rng, count):
        draws = np.array([part.draw(rng, count) for part in parts])
        return draws[rng.choice(len(parts), count, p=weights), np.arange(count)]

    return Joint(draw, lambda p: np.dot(weights, [part.pdf(p) for part in parts]))


def build_chain(given, build, bounds=(OPEN, OPEN)):
    """x from ``given``, and y from ``build(x)``."""
    conditional = Conditional(given, lambda x: (1.0, build(x)))

    def pdf(points):
        with np.errstate(all="ignore"):
            return np.nan_to_num(given.pdf(points[:, 0]) * conditional.pdf(points))

    return Joint(conditional.draw, pdf, bounds)


def rotate_target(target, angle):
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return Joint(
        lambda rng, n: target.draw(rng, n) @ rotation, lambda p: target.pdf(p @ rotation.T)
    )


def build_ring(radius, concentration=0.0, stretch=1.0):
    angle = stats.vonmises(concentration + 1e-9)

    def draw(rng, count):
        r, t = radius.rvs(count, random_state=rng), angle.rvs(count, random_state=rng)
        return np.column_stack([stretch * r * np.cos(t), r * np.sin(t)])

    def pdf(points):
        x, y = points[:, 0] / stretch, points[:, 1]
        return radius.pdf(np.hypot(x, y)) * angle.pdf(np.arctan2(y, x)) / np.hypot(x, y) / stretch

    return Joint(draw, pdf)


def build_copula(rho, first, second, bounds=(OPEN, OPEN)):
    normal = build_normal([0, 0], 1, 1, rho)

    def draw(rng, count):
        u = special.ndtr(normal.draw(rng, count))
        return np.column_stack([first.ppf(u[:, 0]), second.ppf(u[:, 1])])

    def pdf(points):
        x, y = points.T
        z = special.ndtri(np.column_stack([first.cdf(x), second.cdf(y)]).clip(1e-15, 1 - 1e-15))
        return normal.pdf(z) / stats.norm.pdf(z).prod(axis=1) * first.pdf(x) * second.pdf(y)

    return Joint(draw, pdf, bounds)


UNIT, POSITIVE, norm = (0, 1), (0, None), stats.norm

TUNING_JOINT = {
    "normal": build_normal([0, 0], 1, 2, 0.9),
    "two clusters": build_mixture(
        [0.5, 0.5], build_normal([-4, 0], 1, 1), build_normal([4, 2], 0.7, 1, 0.5)
    ),
    "three overlapping": build_mixture(
        [0.4, 0.4, 0.2],
        *(build_normal([-1.2, 0], 0.6, 0.6, 0.7), build_normal([1.2, 0], 0.6, 0.6, 0.7)),
        build_normal([0, 0], 0.6, 0.6, -0.7),
    ),
    "core and halo": build_mixture(
        [0.6, 0.4], build_normal([0, 0], 1, 1), build_normal([0.5, 0.5], 0.25, 0.25)
    ),
    "banana": build_chain(norm(), lambda x: norm(x**2, 0.5)),
    "rotated wave": rotate_target(build_chain(norm(), lambda x: norm(np.sin(2 * x), 0.4)), 0.6),
    "funnel": build_chain(norm(0, 1.5), lambda x: norm(0, np.exp(x / 2))),
    "ring": build_ring(norm(3, 0.4)),
    "student 3": build_from_scipy(stats.multivariate_t([0, 0], [[1, 0.5], [0.5, 1]], df=3)),
    "skewed": build_copula(0.5, stats.gumbel_r(), stats.logistic()),
    "gamma, beta": build_copula(0.6, stats.gamma(2), stats.beta(2, 4), (POSITIVE, UNIT)),
    "exponential": build_chain(stats.expon(), lambda x: norm(x / 2, 1), (POSITIVE, OPEN)),
}

JOINT = {
    "separated pair": build_mixture(
        [0.3, 0.7], build_normal([0, 0], 0.5, 0.8, -0.4), build_normal([5, 6], 1, 1, 0.3)
    ),
    "four clusters": build_mixture(
        [0.3, 0.3, 0.2, 0.2],
        *(build_normal([0, 0], 0.7, 0.7), build_normal([3, 0.5], 0.6, 0.9, 0.5)),
        *(build_normal([0.5, 3.5], 0.9, 0.5, -0.3), build_normal([4, 4], 0.6, 0.6)),
    ),
    "skewed clusters": build_mixture(
        [0.55, 0.45],
        build_copula(0.4, stats.skewnorm(4), stats.logistic(0, 0.4)),
        build_copula(-0.3, stats.gumbel_l(4, 0.5), stats.skewnorm(-3, 3)),
    ),
    "rotated banana": rotate_target(
        build_chain(norm(0, 1.2), lambda x: stats.logistic(0.6 * x**2, 0.25)), 1.0
    ),
    "sigmoid ridge": build_chain(norm(), lambda x: norm(2 * np.tanh(1.5 * x), 0.35)),
    "wide funnel": build_chain(norm(0, 2), lambda x: norm(0, np.exp(x / 2))),
    "softplus funnel": build_chain(
        stats.logistic(0, 0.6), lambda x: norm(x / 2, 0.1 + np.logaddexp(0, 2 * x) / 2)
    ),
    "ellipse": build_ring(stats.gamma(40, scale=0.05), stretch=1.8),
    "crescent": build_ring(norm(2, 0.25), concentration=1.5),
    "student 2": build_from_scipy(stats.multivariate_t([1, 0], [[1, -1.4], [-1.4, 4]], df=2)),
    "heavy margins": build_copula(0.4, stats.t(2.5), stats.laplace()),
    "two betas": build_copula(-0.5, stats.beta(1.5, 3), stats.beta(4, 2), (UNIT, UNIT)),
    "quadrant": build_chain(
        stats.halfnorm(), lambda x: stats.expon(0, 0.5 + x), (POSITIVE, POSITIVE)
    ),
    "log-normal": build_copula(
        0.7, stats.lognorm(0.6), stats.weibull_min(1.8), (POSITIVE, POSITIVE)
    ),
}

TUNING_CONDITIONAL = {
    "independent": Conditional(stats.uniform(), lambda x: (1, stats.gumbel_r(0 * x))),
    "sine": Conditional(stats.uniform(), lambda x: (1, norm(np.sin(6 * x), 0.2 + 0.3 * x))),
    "fork": Conditional(stats.uniform(), lambda x: (0.5, norm(-2 * x, 0.4), norm(2 * x, 0.4))),
    "skew": Conditional(norm(), lambda x: (1, stats.skewnorm(3 * x))),
    "gamma": Conditional(stats.uniform(), lambda x: (1, stats.gamma(1.5 + 4 * x)), POSITIVE),
    "step": Conditional(norm(), lambda x: (1, stats.logistic(np.tanh(3 * x), 0.25))),
    "weak slope": Conditional(norm(), lambda x: (1, stats.gumbel_l(0.12 * x))),
    "heavy tails": Conditional(stats.uniform(), lambda x: (1, stats.t(3, 4 * x**2, 0.3 + x / 2))),
    "emerging": Conditional(stats.beta(2, 2), lambda x: (1 - 0.7 * x, norm(x, 1), norm(4, 0.5))),
    "parallel": Conditional(norm(), lambda x: (0.7, norm(x, 0.5), norm(x + 2.5, 0.7))),
    "growth": Conditional(stats.expon(), lambda x: (1, norm(np.log1p(3 * x), 0.2 + x / 5))),
    "U to bell": Conditional(
        stats.uniform(), lambda x: (1, stats.beta(1 + 4 * x, 1 + 2 * x)), UNIT
    ),
}

CONDITIONAL = {
    "independent": Conditional(norm(), lambda x: (0.4, norm(0 * x - 1.5, 0.6), norm(1, 0.9))),
    "linear": Conditional(norm(), lambda x: (1, stats.t(4, 1.5 * x, 0.7))),
    "bump": Conditional(stats.uniform(-2, 4), lambda x: (1, norm(2 * np.exp(-2 * x**2), 0.4))),
    "widening": Conditional(stats.gamma(4), lambda x: (1, stats.logistic(np.sqrt(x), 0.1 + x / 8))),
    "skewing": Conditional(stats.uniform(), lambda x: (1, stats.skewnorm(8 * x - 2, x**2))),
    "splitting": Conditional(
        stats.uniform(), lambda x: (0.6, norm(x, 0.5), norm(x - 4 * x**2, 0.4))
    ),
    "switching": Conditional(norm(), lambda x: (special.expit(2 * x), norm(2, 0.6), norm(-1, 1))),
    "proportion": Conditional(
        stats.uniform(), lambda x: (1, stats.beta(2 + 6 * x, 6 - 4 * x)), UNIT
    ),
}
