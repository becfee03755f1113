"""The helper through which MindSpore's own functions make their operators, and libraries theirs."""

from typing import TypeVar

Operator = TypeVar("Operator", bound=type)


def _get_cache_prim(cls: Operator) -> Operator:
    """Return the class itself. An operator is cheap to make, and its kernels are cached by its settings."""
    return cls
