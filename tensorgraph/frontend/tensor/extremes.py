"""The result of `x.max(1)`, which is a Tensor in MindSpore 1.7 and a pair in 2.10 (internal)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np


class Extremes(tuple[Any, Any]):
    """The values and their positions. It is a pair when it is unpacked or indexed by 0 or 1, and else its values."""

    __slots__ = ()
    __array_priority__ = 100

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name not in ("__cuda_array_interface__", "__dlpack__", "__dlpack_device__"):
            raise AttributeError(f"the result of max or min has no attribute {name!r}")
        return getattr(self[0], name)

    def __getitem__(self, index: Any) -> Any:
        values, positions = self
        return (
            (values, positions)[index]
            if (type(index) is int or isinstance(index, np.integer)) and -2 <= index < 2
            else values[index]
        )

    # With a plain tuple, as in `(loss,) + x.max(1)`, these two join tuples.
    def __add__(self, other: Any) -> Any:
        return (*self, *other) if type(other) is tuple else self[0] + other

    def __radd__(self, other: Any) -> Any:
        return (*other, *self) if type(other) is tuple else other + self[0]

    def __format__(self, format_spec: str) -> str:
        return format(self[0], format_spec) if format_spec else repr(self)

    __hash__ = tuple.__hash__


def unpaired(value: Any) -> Any:
    """Return the values of an `Extremes`, and anything else as it is. Call it where a tuple has another meaning."""
    return value[0] if type(value) is Extremes else value


def _on_values(name: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: getattr(self[0], name)(*args, **kwargs)


# Python looks for these on the class, so `__getattr__` never sees them.
for _name in """
    sub mul truediv floordiv mod pow matmul and or xor rsub rmul rtruediv rfloordiv rmod rpow rmatmul rand ror rxor
    lt le gt ge eq ne neg pos abs invert bool int float index contains setitem array array_function
""".split():
    setattr(Extremes, f"__{_name}__", _on_values(f"__{_name}__"))
