"""What the names of `intrinsics` mean in NumPy. Each value has one element per thread, or one for all."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...language.dtypes import is_integral, kind_of, named
from ..codegen.operations import MATH, TYPES
from .memory import EmulationError

_WIDE = {x: np.dtype(f"{kind_of(x)}8") for x in TYPES.values() if is_integral(x) and x.itemsize < 8}


def typed(value: Any) -> np.ndarray:
    """Give a literal the type that Numba would: int64, uint64 if that is too small, or float64."""
    return np.asarray(value)


def widened(value: Any) -> np.ndarray:
    """Widen an integer to 64 bits, as Numba does before any arithmetic."""
    array = typed(value)
    return array.astype(_WIDE[array.dtype]) if array.dtype in _WIDE else array


def _of_one_type(function: Callable[..., Any], dtype: np.dtype | None = None) -> Callable[..., Any]:
    def checked(*operands: Any) -> Any:
        arrays = list(map(typed, operands))
        if {array.dtype for array in arrays} != {arrays[0].dtype if dtype is None else dtype}:
            raise EmulationError(f"{function.__name__} does not take {[str(array.dtype) for array in arrays]}")
        return function(*arrays)

    return checked


def divide(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Divide integers, rounding toward zero."""
    return np.floor_divide(np.subtract(x, np.fmod(x, y)), y)


def is_undefined_division(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Tell where `divide` has no defined result on a card."""
    return (y == 0) | ((x == np.iinfo(x.dtype).min) & (y == -1))


def select(condition: Any, if_true: Any, if_false: Any) -> np.ndarray:
    """Choose between two values of one type."""
    if typed(condition).dtype != bool or typed(if_true).dtype != typed(if_false).dtype:
        raise EmulationError("select takes a boolean and two values of one type")
    return np.where(condition, if_true, if_false)


def _fused_multiply_add(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    return x * y + z  # For float32 operands, the product is exact in float64.


def _add_products(totals: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return (totals + (columns.astype(np.float64)[:, None] * rows).reshape(totals.shape)).astype(np.float32)


def _power(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    # Given one exponent for all, NumPy takes 0.5 as a square root.
    return np.power(*(np.array(operand, ndmin=1) for operand in np.broadcast_arrays(base, exponent)))


def _rounding_once(function: Callable[..., Any], dtype: np.dtype) -> Callable[..., Any]:
    def libdevice_function(*operands: np.ndarray) -> np.ndarray:
        return np.asarray(function(*(operand.astype(np.float64) for operand in operands))).astype(dtype)

    return _of_one_type(libdevice_function, dtype)


_UNLIKE_NUMPY: dict[str, Callable[..., Any]] = {
    "erf": np.vectorize(math.erf, otypes=[float]),
    "erfc": np.vectorize(math.erfc, otypes=[float]),
    "atan2": np.arctan2,
    "pow": _power,
    "fma": _fused_multiply_add,
}
_LIBDEVICE = {
    name + suffix: _rounding_once(_UNLIKE_NUMPY.get(name) or getattr(np, name), TYPES[type_name])
    for name in (*MATH.values(), "copysign", "fma", "fmax")
    for suffix, type_name in (("f", "f32"), ("", "f64"))
}

NAMESPACE: dict[str, Any] = {
    **TYPES,
    "add": _of_one_type(np.add),
    "sub": _of_one_type(np.subtract),
    "mul": _of_one_type(np.multiply),
    "divide": _of_one_type(divide),
    "add_products": _of_one_type(_add_products, TYPES["f32"]),
    "select": select,
    "min": lambda x, y: np.minimum(widened(x), widened(y)),
    "float_bits": lambda x: x.view(f"i{x.itemsize}"),
    "half_to_float": _of_one_type(lambda bits: bits.view(np.float16).astype(np.float32), TYPES["u16"]),
    "float_to_half": lambda x: x.astype(np.float16).view(np.uint16),
    "bfloat_to_float": _of_one_type(lambda bits: bits.view(named("bfloat16")).astype(np.float32), TYPES["u16"]),
    "float_to_bfloat": _of_one_type(lambda x: x.astype(named("bfloat16")).view(np.uint16), TYPES["f32"]),
    "libdevice": SimpleNamespace(**_LIBDEVICE),
    "inf": math.inf,
    "WHOLE_WARP": 0xFFFFFFFF,
}
