"""Arithmetic and rounding."""

from __future__ import annotations

import builtins
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.node import Primitive
from ...errors import operator_error
from ...frontend import tree
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.extremes import unpaired
from ...frontend.tensor.promotion import (
    FLOAT64,
    Operand,
    as_tensor,
    constant,
    convert,
    in_dtype,
    promote,
    working_inexact,
)
from ...frontend.tensor.scalars import TracedFloat
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_complex, is_floating, is_inexact, is_integral, kind_of
from ...kernels.language.sizes import Size
from ..arguments import integer
from ..composition import operator, strong_zeros
from ..host import require
from .logic import isfinite, isnan, select

_SIMPLE_EXPONENTS = (0.5, -0.5, -1, -2, 2, 3, 4)  # With more factors, multiplying is less accurate than pow.


def _numeric_or_logical(numeric: Primitive, logical: Primitive, x: Any, y: Any) -> Tensor:
    if not (isinstance(x, Tensor) and isinstance(y, Tensor) and x._value.dtype is y._value.dtype):
        x, y = promote(x, y)
    return apply(logical if kind_of(x._value.dtype) == "b" else numeric, x, y)


def scaled(x: Tensor, factor: Operand) -> Tensor:
    """Return x * factor, at no cost for a factor of 1."""
    return x if type(factor) in (int, float, Size, TracedFloat) and factor == 1 else mul(x, factor)


@operator
def add(input: Operand, other: Operand, *, alpha: Operand = 1) -> Tensor:
    """Return input + alpha * other."""
    if type(alpha) is not int or alpha != 1:
        other = scaled(promote(input, other)[1], alpha)
    return _numeric_or_logical(p.add, p.or_, input, other)


@operator
def sub(input: Operand, other: Operand, *, alpha: Operand = 1) -> Tensor:
    """Return input - alpha * other."""
    if type(alpha) is not int or alpha != 1:
        other = scaled(promote(input, other)[1], alpha)
    return _numeric_or_logical(p.sub, p.xor, input, other)


@operator
def mul(input: Operand, other: Operand) -> Tensor:
    """Return input * other."""
    return _numeric_or_logical(p.mul, p.and_, input, other)


@operator
def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """Return input / other: the true quotient, or with `rounding_mode` "floor" or "trunc" a whole one."""
    if rounding_mode is None:
        return apply(p.div, *promote(input, other, floating=True))
    if rounding_mode not in ("floor", "trunc"):
        raise operator_error(ValueError, f"rounding_mode must be None, 'floor' or 'trunc', not {rounding_mode!r}")
    return floor_div(input, other) if rounding_mode == "floor" else truncate_div(input, other)


def true_divide(dividend: Operand, divisor: Operand) -> Tensor:
    """Return the true quotient."""
    return div(dividend, divisor)


@operator
def truncate_div(x: Operand, y: Operand) -> Tensor:
    """Return the quotient, rounded toward zero."""
    return trunc(real_div(x, y))


def truncate_mod(x: Operand, y: Operand) -> Tensor:
    """Return the remainder of `truncate_div`."""
    return fmod(x, y)


@operator
def real_div(x: Operand, y: Operand) -> Tensor:
    """Divide in the operands' dtype: integers round toward zero, and give 0 for a zero divisor."""
    return apply(p.div, *promote(x, y))


@operator
@strong_zeros
def div_no_nan(x: Operand, y: Operand) -> Tensor:
    """Divide, with 0 wherever the divisor is 0."""
    dividend, divisor = promote(x, y)
    is_zero = divisor == 0
    return select(is_zero, 0, real_div(dividend, select(is_zero, 1, divisor)))


@operator
def floor_div(x: Operand, y: Operand) -> Tensor:
    """Return x // y."""
    return apply(p.floor_div, *promote(x, y))


@operator
def floor_mod(x: Operand, y: Operand) -> Tensor:
    """Return x % y, which has the divisor's sign."""
    return apply(p.floor_mod, *promote(x, y))


def floor_divide(input: Operand, other: Operand) -> Tensor:
    """Return input // other."""
    return floor_div(input, other)


def remainder(input: Operand, other: Operand) -> Tensor:
    """Return input % other, which has the divisor's sign."""
    return floor_mod(input, other)


@operator
def fmod(input: Operand, other: Operand) -> Tensor:
    """Return the remainder that has the dividend's sign."""
    return apply(p.mod, *promote(input, other))


def pow(input: Operand, exponent: Operand) -> Tensor:
    """Return input ** exponent. Small constant exponents become multiplications or a square root."""
    x, y = promote(input, exponent)
    number: Any = exponent if type(exponent) in (int, float) else None
    if number in (2, 3, 4) and is_integral(dtype_of(x)):
        return functools.reduce(mul, [x] * number)
    if number not in _SIMPLE_EXPONENTS or not is_inexact(dtype_of(x)):
        return apply(p.pow_, x, y)
    base, size = x if number == 2 else working_inexact(x)[0], builtins.abs(number)
    power = apply(p.sqrt, base) if size == 0.5 else functools.reduce(mul, [base] * int(size))
    return convert(power if number > 0 else 1 / power, dtype_of(x))


@operator
def neg(input: Operand) -> Tensor:
    """Return -input."""
    return apply(p.neg, as_tensor(input))


@operator
def abs(input: Operand) -> Tensor:
    """Return the absolute value."""
    x = as_tensor(input)
    return apply(p.real, x).hypot(apply(p.imag, x)) if is_complex(dtype_of(x)) else apply(p.abs_, x)


@operator
def sign(input: Operand) -> Tensor:
    """Return -1, 0 or 1; NaN for NaN; and for a complex number its direction."""
    x = as_tensor(input)
    if is_complex(dtype_of(x)):
        return div_no_nan(x, abs(x))
    signs = convert(x > 0, dtype_of(x)) - convert(x < 0, dtype_of(x))
    return select(isnan(x), math.nan, signs) if is_floating(dtype_of(x)) else signs


def square(input: Operand) -> Tensor:
    """Return input * input."""
    return mul(input, input)


@operator
@strong_zeros
def squared_difference(x: Operand, y: Operand) -> Tensor:
    """Return (x - y) ** 2."""
    return square(sub(x, y))


def reciprocal(input: Operand) -> Tensor:
    """Return 1 / input."""
    return div(1, input)


@operator
def addn(x: Sequence[Operand]) -> Tensor:
    """Add up tensors of one shape."""
    terms = promote(*x)
    if any(term.shape != terms[0].shape for term in terms):
        raise operator_error(ValueError, f"shapes {[term.shape for term in terms]} are not all the same")
    return functools.reduce(add, terms)


def as_bound(bound: Operand, dtype: np.dtype, is_lower: bool) -> Tensor:
    """Convert a bound. An integer that would wrap becomes the end of the dtype's range, if all elements satisfy it.

    If none can, no result fits the dtype, and that is an error.
    """
    if not is_integral(dtype) or isinstance(bound, float):
        return in_dtype(bound, dtype)
    limits = np.iinfo(dtype)
    message = f"the {'lower' if is_lower else 'upper'} bound {{}} is beyond all that {dtype} holds"
    if isinstance(bound, int | np.integer):
        number = bound if isinstance(bound, int) else int(bound)  # It may be a size.
        if number > limits.max if is_lower else number < limits.min:
            raise operator_error(ValueError, message.format(bound))
        return constant(min(max(number, limits.min), limits.max), dtype)
    given = as_tensor(bound)
    if np.can_cast(dtype_of(given), dtype):
        return convert(given, dtype)
    require(given <= limits.max if is_lower else given >= limits.min, ValueError, message, given)
    is_idle, end = (given < limits.min, limits.min) if is_lower else (given > limits.max, limits.max)
    return select(is_idle, end, convert(given, dtype))


def bounding(first: Operand, second: Operand, is_lower: bool) -> list[Tensor]:
    """Promote the operands of a maximum, each of which is a lower bound on the other; or those of a minimum."""
    promoted = promote(first, second)
    dtype = dtype_of(promoted[0])
    return [as_bound(each, dtype, is_lower) for each in (first, second)] if is_integral(dtype) else promoted


@operator
def maximum(input: Operand, other: Operand) -> Tensor:
    """Return the larger; NaN if either is NaN."""
    return apply(p.maximum, *bounding(input, other, is_lower=True))


@operator
def minimum(input: Operand, other: Operand) -> Tensor:
    """Return the smaller; NaN if either is NaN."""
    return apply(p.minimum, *bounding(input, other, is_lower=False))


@operator
def clamp(input: Operand, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Limit the input to [min, max]. At either limit the whole gradient goes to the input."""
    if min is None and max is None:
        raise operator_error(ValueError, "needs min, max or both")
    x = as_tensor(input)
    if min is not None:
        x, low = bounding(x, min, is_lower=True)
        x = select((x < low) | isnan(low), low, x)
    if max is not None:
        x, high = bounding(x, max, is_lower=False)
        x = select((x > high) | isnan(high), high, x)
    return x


def _whole(primitive: Primitive, x: Tensor) -> Tensor:
    return apply(primitive if is_inexact(dtype_of(x)) else p.identity, x)


@operator
def floor(input: Operand) -> Tensor:
    """Round down."""
    return _whole(p.floor, as_tensor(input))


@operator
def ceil(input: Operand) -> Tensor:
    """Round up."""
    x = as_tensor(input)
    return -floor(-x) if is_inexact(dtype_of(x)) else floor(x)


@operator
def round(input: Operand, *, decimals: int = 0) -> Tensor:
    """Round to the nearest number with so many decimals, and to the even one at a tie."""
    x, places = as_tensor(input), integer(decimals, "decimals")
    if places == 0 or (places > 0 and not is_floating(dtype_of(x))):
        return _whole(p.round_, x)
    wide, unit = convert(x, FLOAT64), 10.0 ** builtins.abs(places)
    rounded = round(wide * unit) / unit if places > 0 else round(wide / unit) * unit
    return convert(select(isfinite(rounded), rounded, apply(p.stop_gradient, wide)), dtype_of(x))


@operator
def trunc(input: Operand) -> Tensor:
    """Round toward zero."""
    x = as_tensor(input)
    return select(x < 0, ceil(x), floor(x))


def clip_by_value(x: Any, clip_value_min: Any = None, clip_value_max: Any = None) -> Any:
    """Limit a tensor, or each of a tuple or list of tensors, to a range."""
    return tree.map_leaves(lambda leaf: clamp(leaf, clip_value_min, clip_value_max), unpaired(x))
