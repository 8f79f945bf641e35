"""SciPy's random variables, such as ``stats.Normal()``, as frozen distributions."""

from typing import Any

__all__ = ["adapt_distribution", "is_random_variable"]


def is_random_variable(value: Any) -> bool:
    """Whether ``value`` has the interface of SciPy's random variables, whose base is private."""
    return all(hasattr(type(value), name) for name in ("icdf", "ccdf", "sample"))


def adapt_distribution(value: Any) -> Any:
    """Give a random variable a frozen distribution's methods. Return other values unchanged."""
    return _FrozenAdapter(value) if is_random_variable(value) else value


class _FrozenAdapter:
    def __init__(self, variable: Any) -> None:
        self._variable = variable
        self.cdf, self.sf = variable.cdf, variable.ccdf
        self.ppf, self.isf = variable.icdf, variable.iccdf
        self.support = variable.support
        # A discrete variable's pdf is 0 or inf. A frozen discrete distribution has no pdf.
        if all(base.__name__ != "DiscreteDistribution" for base in type(variable).__mro__):
            self.pdf, self.logpdf = variable.pdf, variable.logpdf

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Any = None) -> Any:
        return self._variable.sample(() if size is None else size, rng=random_state)
