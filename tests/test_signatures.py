import inspect

import pytest

import pmfield as pf


@pytest.mark.parametrize("owner", [pf, pf.datasets, pf.theory, pf.Fit, pf.Posterior, pf.Report])
def test_public_signatures_are_inspectable(owner):
    """Reading one evaluates its annotations, and some name types that load only on use."""
    functions = inspect.getmembers(owner, inspect.isfunction)
    signatures = [inspect.signature(each) for name, each in functions if not name.startswith("_")]
    assert any(signature.parameters for signature in signatures)
