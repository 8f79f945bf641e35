"""The base class of the package's random-variable Ops."""

from typing import Any

from pymc.distributions.distribution import SymbolicRandomVariable

__all__ = ["ParameterizedRV"]


class ParameterizedRV(SymbolicRandomVariable):
    """An Op whose logp depends on attributes that are not in its inner graph.

    PyTensor compares only inner graphs and merges equal Ops, so ``__eq__`` adds the attributes.
    """

    attribute_names: tuple[str, ...]
    """The attributes, which are also the keyword arguments of ``rv_op``."""

    def get_attributes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.attribute_names}

    def rebuild_rv(self, *args: Any, **kwargs: Any) -> Any:
        return self.rv_op(*args, **self.get_attributes(), **kwargs)  # type: ignore[attr-defined]

    def __eq__(self, other: Any) -> bool:
        return super().__eq__(other) and self.get_attributes() == other.get_attributes()

    __hash__ = SymbolicRandomVariable.__hash__
