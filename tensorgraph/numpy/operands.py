"""Conversion to tensors, with this package's defaults: Python's ints are int32 and its floats float32."""

from __future__ import annotations

import functools
from typing import Any, TypeAlias

import numpy as np

from ..dtype import Type, _to_numpy, pytype_to_dtype
from ..frontend.tensor.extremes import unpaired
from ..frontend.tensor.promotion import FLOAT32, INT32, convert, promote
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..kernels.language.dtypes import complex_dtype, is_complex, is_floating, promoted
from ..methods.construction import _lists_tensors
from ..operators.arguments import at_least, flag
from ..operators.shape import creation, movement

ArrayLike: TypeAlias = Any

_PYTHON_TYPES = ((int, INT32), (float, FLOAT32))


def _resolved(dtype: Any) -> np.dtype:
    for kind, default in _PYTHON_TYPES:
        if dtype is kind or (isinstance(dtype, str) and dtype == kind.__name__):
            return default
    return _to_numpy(dtype)


def _finished(x: Tensor, dtype: Any) -> Tensor:
    """Convert a result to the dtype that was asked for, if any was."""
    return x if dtype is None else convert(x, _resolved(dtype))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | complex) and not isinstance(value, np.generic)


def _operands(*values: ArrayLike) -> list[Any]:
    """Return tensors, except that a Python number stays one if there is a tensor to whose dtype it can yield."""
    values = tuple(map(unpaired, values))
    if all(map(_is_number, values)):
        return list(map(asarray, values))
    # Beside float64, a list's floats must not be rounded to float32 on the way.
    is_double = any(isinstance(value, Tensor) and dtype_of(value) == np.float64 for value in values)
    given = [asarray(value, np.float64) if is_double and isinstance(value, list | tuple) else value for value in values]
    return [value if _is_number(value) else asarray(value) for value in given]


def _common(*values: ArrayLike, floating: bool = False) -> list[Tensor]:
    return promote(*_operands(*values), floating=floating)


def _flat_or_along(a: ArrayLike, axis: int | None) -> tuple[Tensor, int]:
    """Return a tensor and the axis to work along. None stands for the flattened tensor's."""
    return (asarray(a).ravel(), 0) if axis is None else (asarray(a), axis)


def asarray(a: ArrayLike, dtype: Any = None) -> Tensor:
    """Convert numbers, nested lists or an array. A Tensor that has the dtype already is returned itself."""
    if isinstance(a := unpaired(a), Tensor):
        return _finished(a, dtype)
    if _lists_tensors(a):
        return movement.stack([asarray(row, dtype) for row in a])
    a = list(a) if isinstance(a, range) else a
    if dtype is not None:
        return Tensor(a, _resolved(dtype))
    if isinstance(a, int | list | tuple):
        try:
            table = np.asarray(a)
        except ValueError:
            return Tensor(a)  # It has the words for uneven lists.
        if table.dtype == np.int64 and np.array_equal(table, table.astype(INT32)):
            return Tensor(table, INT32)
    return Tensor(a)


def array(obj: ArrayLike, dtype: Any = None, copy: bool = True, ndmin: int = 0) -> Tensor:
    """Convert as `asarray` does, by default into a new tensor, with at least `ndmin` axes."""
    x = asarray(obj, dtype)
    if x.ndim < at_least(ndmin, "ndmin", 0):
        x = movement.reshape(x, (1,) * (ndmin - x.ndim) + x.shape)
    return creation.cast(x, x.dtype) if flag(copy, "copy") else x


def asfarray(a: ArrayLike, dtype: Any = FLOAT32) -> Tensor:
    """Convert to a floating dtype, which is float32 if `dtype` is none such."""
    return asarray(a, dtype if dtype is not None and is_floating(_resolved(dtype)) else FLOAT32)


def copy(a: ArrayLike) -> Tensor:
    """Return the same elements in a new tensor."""
    return array(a)


def array_str(a: ArrayLike) -> str:
    """Return the elements as text."""
    return str(asarray(a))


def isscalar(element: Any) -> bool:
    """Tell whether something is a number or a string. No tensor is."""
    return isinstance(element, int | float | str | np.generic)


def promote_types(type1: Any, type2: Any) -> Type:
    """Return the dtype to which two promote. Unlike in NumPy, no integer widens a float."""
    first, second = _resolved(type1), _resolved(type2)
    if is_complex(first) or is_complex(second):
        return pytype_to_dtype(np.promote_types(complex_dtype(first), complex_dtype(second)))
    if is_floating(first) != is_floating(second):
        return pytype_to_dtype(first if is_floating(first) else second)
    if is_floating(first):
        return pytype_to_dtype(promoted(first, second))
    return pytype_to_dtype(np.promote_types(first, second))


def result_type(*arrays_and_dtypes: Any) -> Type:
    """Return the dtype to which all of these dtypes, and those of these operands, promote."""
    dtypes = [
        item if isinstance(item, Type | type | str | np.dtype) else dtype_of(asarray(item))
        for item in arrays_and_dtypes
    ]
    return functools.reduce(promote_types, dtypes, pytype_to_dtype(bool))
