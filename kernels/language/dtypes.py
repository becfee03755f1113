"""The table of dtypes: all that the compiler, the back ends and the operators know of an element type.

Arrays and nodes carry a NumPy dtype, which is the key to its row. Ask the table, and not NumPy, what kind of number it
holds: NumPy does not define them all, and calls bfloat16 "void".
"""

import functools
import importlib
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

Answer = TypeVar("Answer")


class Dtype(NamedTuple):
    """One element type."""

    name: str
    kind: str  # "b" for bool, "i" for a signed and "u" for an unsigned integer, "f" for a float, "c" for complex.
    storage: str  # The dtype as which kernels load and store it.
    compute: str  # The dtype in which kernels work on it. They round each result back.
    module: str = "numpy"  # Where its scalar type and its `finfo` are. It is imported when the dtype is first used.
    via: str | None = None  # For one that NumPy does not define, the dtype through which other numbers reach it.


TABLE = {
    row.name: row
    for row in (
        Dtype("bool", "b", storage="uint8", compute="bool"),
        Dtype("int8", "i", storage="int8", compute="int8"),
        Dtype("int16", "i", storage="int16", compute="int16"),
        Dtype("int32", "i", storage="int32", compute="int32"),
        Dtype("int64", "i", storage="int64", compute="int64"),
        Dtype("uint8", "u", storage="uint8", compute="uint8"),
        Dtype("uint16", "u", storage="uint16", compute="uint16"),
        Dtype("uint32", "u", storage="uint32", compute="uint32"),
        Dtype("uint64", "u", storage="uint64", compute="uint64"),
        Dtype("float16", "f", storage="uint16", compute="float32"),
        # Importing ml_dtypes takes longer than importing this whole package.
        Dtype("bfloat16", "f", storage="uint16", compute="float32", module="ml_dtypes", via="float32"),
        Dtype("float32", "f", storage="float32", compute="float32"),
        Dtype("float64", "f", storage="float64", compute="float64"),
        # No back end sees these. Kernels work on their two parts, which lie side by side in memory.
        Dtype("complex64", "c", storage="complex64", compute="complex64"),
        Dtype("complex128", "c", storage="complex128", compute="complex128"),
    )
}

_CATEGORIES = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


def named(name: str) -> np.dtype:
    """Return the NumPy dtype of a row."""
    return np.dtype(getattr(importlib.import_module(TABLE[name].module), name))


def _remembered(question: Callable[[np.dtype], Answer]) -> Callable[[np.dtype], Answer]:
    """Answer from a dict. Every operator asks, and a look-up there takes a third of the time of `functools.cache`."""

    class Answers(dict[np.dtype, Answer]):
        def __missing__(self, dtype: np.dtype) -> Answer:
            return self.setdefault(dtype, question(dtype))

    return Answers().__getitem__


@_remembered
def kind_of(dtype: np.dtype) -> str:
    """Return a dtype's kind. One that has no row, such as a string's, keeps NumPy's."""
    return TABLE[dtype.name].kind if dtype.name in TABLE else dtype.kind


@_remembered
def is_floating(dtype: np.dtype) -> bool:
    """Tell whether a dtype holds floats."""
    return kind_of(dtype) == "f"


@_remembered
def is_complex(dtype: np.dtype) -> bool:
    """Tell whether a dtype holds complex numbers."""
    return kind_of(dtype) == "c"


@_remembered
def is_inexact(dtype: np.dtype) -> bool:
    """Tell whether a dtype holds floats or complex numbers, which are those that have gradients."""
    return kind_of(dtype) in "fc"


@_remembered
def part_dtype(dtype: np.dtype) -> np.dtype:
    """Return the dtype of a complex number's parts. Any other dtype is returned as it is."""
    return np.finfo(dtype).dtype if is_complex(dtype) else dtype


def complex_dtype(dtype: np.dtype) -> np.dtype:
    """Return the complex dtype to which another promotes."""
    return np.dtype(np.complex128 if part_dtype(dtype) == np.float64 else np.complex64)


@_remembered
def is_integral(dtype: np.dtype) -> bool:
    """Tell whether a dtype holds integers, with or without a sign. Bools are none."""
    return kind_of(dtype) in "iu"


@_remembered
def storage_dtype(dtype: np.dtype) -> np.dtype:
    """Return the dtype as which kernels load and store elements."""
    return np.dtype(TABLE[dtype.name].storage)


@_remembered
def compute_dtype(dtype: np.dtype) -> np.dtype:
    """Return the dtype in which to work on elements: float32 for a narrower float, and else their own."""
    return np.dtype(TABLE[dtype.name].compute)


@_remembered
def via_dtype(dtype: np.dtype) -> np.dtype:
    """Return the dtype of NumPy's own that stands in for a dtype on the host: float32 for bfloat16, and else itself."""
    row = TABLE.get(dtype.name)
    return np.dtype(row.via) if row and row.via else dtype


def is_numpys(dtype: np.dtype) -> bool:
    """Tell whether NumPy itself defines a dtype. Only then has it a type string, and a DLPack code that NumPy knows."""
    return via_dtype(dtype) == dtype


def as_array(values: Any, dtype: np.dtype) -> np.ndarray:
    """Return `np.asarray(values, dtype)`, rounded as kernels round it.

    Anything reaches bfloat16 through float32, as in PyTorch. Whether ml_dtypes does so depends on its release.
    """
    return np.asarray(values, via_dtype(dtype)).astype(dtype, copy=False)


def is_float_scalar(value: object) -> bool:
    """Tell whether a value is a float of Python's, or a scalar of a floating dtype. A bfloat16 is no `np.floating`."""
    return isinstance(value, float | np.floating) or (isinstance(value, np.generic) and is_floating(value.dtype))


def is_narrow_float(dtype: np.dtype) -> bool:
    """Tell whether a dtype is a float that is computed in a wider one."""
    return compute_dtype(dtype) != dtype


def category_of(dtype: np.dtype) -> int:
    """Return 0 for bool, 1 for an integer, 2 for a float and 3 for complex. Going down loses the meaning."""
    return _CATEGORIES[kind_of(dtype)]


def float_limits(dtype: np.dtype) -> Any:
    """Return `np.finfo` of any floating dtype."""
    return importlib.import_module(TABLE[dtype.name].module).finfo(dtype)


@functools.cache
def promoted(first: np.dtype, second: np.dtype) -> np.dtype | None:
    """Return the dtype to which tensors of two dtypes promote by MindSpore's rules, or None if they have none."""
    if first == second:
        return first
    if any(kind_of(dtype) == "u" and dtype.itemsize > 1 for dtype in (first, second)):
        return None
    if is_complex(first) or is_complex(second):
        return np.promote_types(complex_dtype(first), complex_dtype(second))
    if category_of(first) != category_of(second):
        return max(first, second, key=category_of)
    if is_floating(first):
        for wider, other in ((first, second), (second, first)):
            ours, theirs = float_limits(wider), float_limits(other)
            if ours.nmant >= theirs.nmant and ours.nexp >= theirs.nexp:
                return wider
    # Neither holds the other's values, as with int8 and uint8, or float16 and bfloat16.
    return np.promote_types(compute_dtype(first), compute_dtype(second))
