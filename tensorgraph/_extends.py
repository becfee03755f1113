"""The one name that programs import from MindSpore's Python side of its compiler."""

from collections.abc import Callable
from typing import Any


def cell_attr_register(fn: Callable[..., Any] | None = None, attrs: Any = None) -> Any:
    """Return a Cell's `__init__` as it is. MindSpore notes the arguments, to compile equal Cells once."""
    return cell_attr_register if fn is None else fn
