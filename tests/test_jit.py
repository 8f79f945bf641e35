import importlib
import pkgutil
from typing import NamedTuple

import numba
import pytest
from numba.core.errors import TypingError

import pmfield.likelihoods
import pmfield.priors
from pmfield.likelihoods.protocol import Likelihood
from pmfield.priors.protocol import HessianFactor, Prior

METHOD_NAMES = [
    name
    for protocol in (Prior, HessianFactor, Likelihood)
    for name, member in vars(protocol).items()
    if callable(member) and not name.startswith("_")
]


class UnrelatedTuple(NamedTuple):
    value: float


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_import_adds_no_numba_method_to_other_named_tuples(name):
    for package in (pmfield.likelihoods, pmfield.priors):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    # A registered method would give another error, about its arguments.
    with pytest.raises(TypingError, match=f"Unknown attribute '{name}'"):
        numba.njit(eval(f"lambda record: record.{name}()"))(UnrelatedTuple(1.0))
