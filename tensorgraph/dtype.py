"""The types of a tensor's elements."""

import functools
from typing import Any

import numpy as np

from .compat.hints import advice_on_dtype
from .errors import operator_error
from .kernels.language import dtypes


class Type:
    """An element type, such as `tensorgraph.float32`. There is one object for each."""

    _package = "tensorgraph"  # Under `tensorgraph run` it is "mindspore", since libraries look a repr up in tables.

    def __init__(self, name: str) -> None:
        self._name = name
        _BY_NAME[name] = self

    @functools.cached_property
    def _numpy(self) -> np.dtype:
        return dtypes.named(self._name)

    def __str__(self) -> str:
        return self._name.capitalize().replace("Uint", "UInt").replace("Bfloat", "BFloat")

    def __repr__(self) -> str:
        return f"{self._package}.{self._name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return pytype_to_dtype, (self._name,)


class Number(Type):
    """The base of the classes by which libraries tell the kind of an element type."""


class Bool(Number):
    """The class of `bool_`."""


class Int(Number):
    """The class of the signed integer types."""


class UInt(Number):
    """The class of the unsigned integer types."""


class Float(Number):
    """The class of the float types, but for `bfloat16`."""


class BFloat(Number):
    """The class of `bfloat16`."""


class Complex(Number):
    """The class of the complex types."""


# fmt: off
__all__ = [
    "Type", "bfloat16", "bool", "bool_", "byte", "complex64", "complex128", "double", "dtype_to_nptype", "float16",
    "float32", "float64", "float_", "half", "int8", "int16", "int32", "int64", "int_", "intc", "intp",
    "pytype_to_dtype", "short", "single", "ubyte", "uint", "uint8", "uint16", "uint32", "uint64", "uintc", "uintp",
    "ushort",
]
# fmt: on

_SUPPORTED = "bool, an integer or one of " + ", ".join(row.name for row in dtypes.TABLE.values() if row.kind in "fc")
_BY_NAME: dict[str, Type] = {}
_BY_NUMPY: dict[np.dtype, Type] = {}  # Those that have been met. Asking a dtype for its name takes a microsecond.

bool_ = Bool("bool")
int8 = byte = Int("int8")
int16 = short = Int("int16")
int32 = intc = Int("int32")
int64 = intp = int_ = Int("int64")
uint8 = ubyte = UInt("uint8")
uint16 = ushort = UInt("uint16")
uint32 = uintc = UInt("uint32")
uint64 = uintp = uint = UInt("uint64")
float16 = half = Float("float16")
bfloat16 = BFloat("bfloat16")
float32 = single = Float("float32")
float64 = double = float_ = Float("float64")
complex64 = Complex("complex64")
complex128 = Complex("complex128")
bool = bool_


def _to_numpy(dtype: Any) -> np.dtype:
    """Return the native NumPy dtype for one of ours, one of NumPy's, a name or a Python type."""
    return (dtype if isinstance(dtype, Type) else pytype_to_dtype(dtype))._numpy


def pytype_to_dtype(obj: Any) -> Type:
    """Return the element type for a NumPy dtype or a Python type."""
    if isinstance(obj, Type):
        return obj
    if isinstance(obj, str) and obj.lower() in _BY_NAME:
        return _BY_NAME[obj.lower()]
    try:
        found = None if obj is None else np.dtype(obj.lower() if isinstance(obj, str) else obj)
    except (TypeError, ValueError):
        found = None
    if found is not None and found not in _BY_NUMPY and found.name in _BY_NAME:
        _BY_NUMPY[found] = _BY_NAME[found.name]
    if found is None or found not in _BY_NUMPY:
        advice = advice_on_dtype(obj)
        ending = f". {advice}" if advice else f"; use {_SUPPORTED}"
        raise operator_error(TypeError, f"dtype {obj} is not supported{ending}")
    return _BY_NUMPY[found]


def dtype_to_nptype(type_: Type) -> type:
    """Return NumPy's scalar type for an element type."""
    return _to_numpy(type_).type
