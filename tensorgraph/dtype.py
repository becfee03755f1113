"""The types of a tensor's elements."""

from typing import Any

import numpy as np

from .errors import operator_error


class Type:
    """An element type, such as `tensorgraph.float32`. There is one object for each."""

    __slots__ = ("_numpy",)

    def __init__(self, name: str) -> None:
        self._numpy = np.dtype(name)
        _BY_NUMPY[self._numpy] = self

    def __str__(self) -> str:
        return self._numpy.name.capitalize().replace("Uint", "UInt")

    def __repr__(self) -> str:
        return f"tensorgraph.{self._numpy.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return pytype_to_dtype, (self._numpy.name,)


# fmt: off
__all__ = [
    "Type", "bool", "bool_", "byte", "double", "dtype_to_nptype", "float16", "float32", "float64", "float_", "half",
    "int8", "int16", "int32", "int64", "int_", "intc", "intp", "pytype_to_dtype", "short", "single", "ubyte", "uint",
    "uint8", "uint16", "uint32", "uint64", "uintc", "uintp", "ushort",
]
# fmt: on

_BY_NUMPY: dict[np.dtype, Type] = {}

bool_ = Type("bool")
int8 = byte = Type("int8")
int16 = short = Type("int16")
int32 = intc = Type("int32")
int64 = intp = int_ = Type("int64")
uint8 = ubyte = Type("uint8")
uint16 = ushort = Type("uint16")
uint32 = uintc = Type("uint32")
uint64 = uintp = uint = Type("uint64")
float16 = half = Type("float16")
float32 = single = Type("float32")
float64 = double = float_ = Type("float64")
bool = bool_


def _to_numpy(dtype: Any) -> np.dtype:
    """Return the native NumPy dtype for one of ours, one of NumPy's, a name or a Python type."""
    if isinstance(dtype, Type):
        return dtype._numpy
    try:
        found = np.dtype(dtype.lower() if isinstance(dtype, str) else dtype).newbyteorder("=")
    except (TypeError, ValueError):
        found = None
    if dtype is None or found is None or found not in _BY_NUMPY:
        raise operator_error(TypeError, f"dtype {dtype} is not supported; use bool, an integer or float16, 32 or 64")
    return _BY_NUMPY[found]._numpy


def pytype_to_dtype(obj: Any) -> Type:
    """Return the element type for a NumPy dtype or a Python type."""
    return _BY_NUMPY[_to_numpy(obj)]


def dtype_to_nptype(type_: Type) -> type:
    """Return NumPy's scalar type for an element type."""
    return _to_numpy(type_).type
