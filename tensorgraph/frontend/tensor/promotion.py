"""From whatever a user passes as operands to tensors of one dtype, by MindSpore's rules."""

from __future__ import annotations

import functools
from typing import Any, TypeAlias

import numpy as np

from ...compiler.ir import primitives as p
from ...errors import operator_error
from ...kernels.language.dtypes import (
    as_array,
    category_of,
    complex_dtype,
    compute_dtype,
    is_complex,
    is_floating,
    is_inexact,
    is_integral,
    kind_of,
    promoted,
)
from ...kernels.language.kernel import to_bits
from ...kernels.language.sizes import Size, pinned
from .dispatch import apply
from .extremes import Extremes
from .recording import state
from .scalars import TracedFloat
from .tensor import Tensor, dtype_of, wrap

Operand: TypeAlias = "Tensor | np.ndarray | np.generic | complex"

INT64: np.dtype  # Default arguments need these types before mypy has read this file.
FLOAT32: np.dtype
BOOL, INT32, INT64 = map(np.dtype, ("bool", "int32", "int64"))
FLOAT32, FLOAT64 = map(np.dtype, ("float32", "float64"))
_WEAK_DTYPES = {bool: BOOL, int: INT64, float: FLOAT32, complex: np.dtype("complex64")}


def constant(number: Any, dtype: np.dtype) -> Tensor:
    """Return a number as a 0-d tensor. Integers wrap, and floats round to the nearest."""
    recording = state.recording
    if type(number) is TracedFloat:
        traced = recording.traced_float(number, dtype) if recording and is_floating(dtype) else None
        return constant(number.pinned(), dtype) if traced is None else traced
    if type(number) is Size and recording and recording.is_trace and number.symbols.is_open and _fits(number):
        return convert(apply(p.size_value, number=number), dtype)
    array = number_as_array(number := pinned(number), dtype)
    if (recording and recording.is_trace) or number != number:  # As a primitive, detect_nan sees a NaN.
        return apply(p.constant, bits=to_bits(array[()]), dtype=dtype, shape=())
    return wrap(array)


def _fits(number: Any) -> bool:
    """Tell whether a size fits into int64, as kernels hold it."""
    return -(1 << 63) <= number < 1 << 63


def number_as_array(number: Any, dtype: np.dtype) -> np.ndarray:
    """Return the elements of `constant`."""
    if is_complex(dtype):
        return np.array(number, dtype)
    if isinstance(number, complex):
        raise _not_real(dtype)
    if is_integral(dtype) and isinstance(number, int):
        return np.array(number % 2**64, np.uint64).astype(dtype)
    if is_floating(dtype) and abs(number) < 65504:
        return as_array(number, dtype)
    with np.errstate(all="ignore"):
        return np.asarray(p.cast.evaluate(np.array(number, np.float64), dtype))


def _weak_dtype(value: Any) -> np.dtype | None:
    """Return the default dtype of a Python number, which yields to a tensor's; None for anything else."""
    if isinstance(value, np.generic):
        return None
    return next((dtype for kind, dtype in _WEAK_DTYPES.items() if isinstance(value, kind)), None)


def as_tensor(value: Any) -> Tensor:
    """Return an operand as a tensor."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, np.floating):
        return constant(value, np.dtype(value.__class__))
    if (dtype := _weak_dtype(value)) is not None:
        return constant(value, dtype)
    if isinstance(value, np.ndarray | np.generic | list | tuple):
        return value[0] if type(value) is Extremes else Tensor(value)
    raise operator_error(TypeError, f"expected a Tensor, an array or a number, not {type(value).__name__}")


def convert(x: Tensor, dtype: np.dtype) -> Tensor:
    """Return x in a dtype. No operator loses an imaginary part by this."""
    if (own := dtype_of(x)) == dtype:
        return x
    if is_complex(own) and kind_of(dtype) not in "bc":
        raise _not_real(dtype)
    return apply(p.cast, x, dtype=dtype)


def _not_real(dtype: np.dtype) -> Exception:
    return operator_error(TypeError, f"needs real numbers here, as {dtype} holds no complex ones; take real() or abs()")


def joined(first: np.dtype, second: np.dtype) -> np.dtype:
    """Return the dtype to which tensors of these two dtypes promote."""
    if (dtype := promoted(first, second)) is None:
        raise operator_error(TypeError, f"dtypes {first} and {second} have no common dtype; convert one with astype")
    return dtype


def _yielding(stronger: np.dtype | None, weaker: np.dtype) -> np.dtype:
    if stronger is None or category_of(weaker) <= category_of(stronger):
        return weaker if stronger is None else stronger
    return complex_dtype(stronger) if is_complex(weaker) and is_floating(stronger) else weaker


def promote(*operands: Any, floating: bool = False) -> list[Tensor]:
    """Return the operands as tensors of their common dtype, which becomes float32 if it must be `floating`.

    Tensors with axes decide. A 0-d tensor, and after it a Python number, counts only if it is of a
    higher category (bool, integer, float, complex) than those before.
    """
    if len(operands) == 2 and isinstance(x := operands[0], Tensor) and (not floating or is_floating(x._value.dtype)):
        y, own = operands[1], x._value.dtype  # The two commonest cases, ahead of the general rule.
        if isinstance(y, Tensor) and y._value.dtype is own:
            return list(operands)
        if type(y) in (int, float) and is_floating(own):
            return [operands[0], constant(y, own)]
    weak = [None if isinstance(operand, Tensor) else _weak_dtype(operand) for operand in operands]
    tensors = [as_tensor(operand) if default is None else None for operand, default in zip(operands, weak, strict=True)]
    values = [tensor._value for tensor in tensors if tensor is not None]
    dtype = None
    for has_axes in (True, False):
        if dtypes := [value.dtype for value in values if bool(value.shape) == has_axes]:
            dtype = _yielding(dtype, functools.reduce(joined, dtypes))
    for default in (default for default in weak if default is not None):
        dtype = _yielding(dtype, default)
    if dtype is None:
        raise operator_error(ValueError, "needs at least one operand")
    dtype = FLOAT32 if floating and not is_inexact(dtype) else dtype
    return [
        constant(x, dtype) if tensor is None else convert(tensor, dtype)
        for x, tensor in zip(operands, tensors, strict=True)
    ]


def as_float(value: Any) -> Tensor:
    """Return an operand as a floating tensor."""
    x = as_tensor(value)
    return x if is_floating(dtype_of(x)) else convert(x, FLOAT32)


def as_inexact(value: Any) -> Tensor:
    """Return an operand as a floating or complex tensor."""
    x = as_tensor(value)
    return x if is_inexact(dtype_of(x)) else convert(x, FLOAT32)


def widened(x: Tensor) -> Tensor:
    """Return a floating tensor in at least float32, in which a composed operator works before it rounds once."""
    if not is_floating(dtype_of(x)):
        raise operator_error(TypeError, f"needs a floating dtype, not {dtype_of(x)}")
    return convert(x, compute_dtype(dtype_of(x)))


def working(value: Any) -> tuple[Tensor, np.dtype]:
    """Return an operand in the floating dtype to work in, and the dtype to round the result to."""
    x = as_float(value)
    return widened(x), dtype_of(x)


def working_inexact(value: Any) -> tuple[Tensor, np.dtype]:
    """Like `working`, for a formula that also holds for complex numbers."""
    x = as_inexact(value)
    return convert(x, compute_dtype(dtype_of(x))), dtype_of(x)


def in_dtype(value: Any, dtype: np.dtype) -> Tensor:
    """Return an operand in a given dtype. A Python number is rounded to it directly."""
    return convert(as_tensor(value), dtype) if _weak_dtype(value) is None else constant(value, dtype)
