"""Comparisons, logic and choice."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.node import Primitive
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import BOOL, Operand, as_float, as_inexact, as_tensor, convert, in_dtype, promote
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_complex, is_integral
from ...kernels.language.sizes import Size
from ..composition import older_keywords, operator


def _compare(primitive: Primitive, first: Any, second: Any) -> Tensor:
    for x, number in ((first, second), (second, first)):
        if type(number) in (int, Size) and isinstance(x, Tensor) and is_integral(dtype_of(x)):
            limits = np.iinfo(dtype_of(x))
            if not limits.min <= number <= limits.max:  # Wrapping it would give wrong answers.
                pair = (0, number) if x is first else (number, 0)
                return apply(p.constant, bits=int(primitive.evaluate(*map(float, pair))), dtype=BOOL, shape=x.shape)
    return apply(primitive, *promote(first, second))


@operator
def equal(input: Operand, other: Operand) -> Tensor:
    """Return where input == other."""
    return _compare(p.equal, input, other)


@operator
def not_equal(input: Operand, other: Operand) -> Tensor:
    """Return where input != other."""
    return _compare(p.not_equal, input, other)


@operator
def less(input: Operand, other: Operand) -> Tensor:
    """Return where input < other."""
    return _compare(p.less, input, other)


@operator
def less_equal(input: Operand, other: Operand) -> Tensor:
    """Return where input <= other."""
    return _compare(p.less_equal, input, other)


@operator
def greater(input: Operand, other: Operand) -> Tensor:
    """Return where input > other."""
    return _compare(p.less, other, input)


@operator
def greater_equal(input: Operand, other: Operand) -> Tensor:
    """Return where input >= other."""
    return _compare(p.less_equal, other, input)


def _truth(value: Operand) -> Tensor:
    return convert(as_tensor(value), BOOL)


@operator
def logical_and(input: Operand, other: Operand) -> Tensor:
    """Return where both are nonzero."""
    return apply(p.and_, _truth(input), _truth(other))


@operator
def logical_or(input: Operand, other: Operand) -> Tensor:
    """Return where either is nonzero."""
    return apply(p.or_, _truth(input), _truth(other))


@operator
def logical_xor(input: Operand, other: Operand) -> Tensor:
    """Return where exactly one is nonzero."""
    return apply(p.xor, _truth(input), _truth(other))


@operator
def logical_not(input: Operand) -> Tensor:
    """Return where the input is zero."""
    return apply(p.not_, _truth(input))


@operator
def bitwise_and(input: Operand, other: Operand) -> Tensor:
    """Return the bits that both have."""
    return apply(p.and_, *promote(input, other))


@operator
def bitwise_or(input: Operand, other: Operand) -> Tensor:
    """Return the bits that either has."""
    return apply(p.or_, *promote(input, other))


@operator
def bitwise_xor(input: Operand, other: Operand) -> Tensor:
    """Return the bits that exactly one has."""
    return apply(p.xor, *promote(input, other))


@operator
def invert(x: Operand) -> Tensor:
    """Flip every bit."""
    return apply(p.not_, as_tensor(x))


@operator
def bitwise_left_shift(input: Operand, other: Operand) -> Tensor:
    """Move the bits of integers up by `other` places."""
    return apply(p.shift_left, *promote(input, other))


@operator
def bitwise_right_shift(input: Operand, other: Operand) -> Tensor:
    """Move the bits of integers down by `other` places, keeping the sign."""
    return apply(p.shift_right, *promote(input, other))


def isnan(input: Operand) -> Tensor:
    """Return where the input is NaN."""
    return not_equal(input, input)


@operator
def isinf(input: Operand) -> Tensor:
    """Return where the input is infinite."""
    if is_complex(dtype_of(x := as_inexact(input))):
        return isinf(apply(p.real, x)) | isinf(apply(p.imag, x))
    return equal(apply(p.abs_, x), math.inf)


@operator
def isfinite(input: Operand) -> Tensor:
    """Return where the input is neither infinite nor NaN."""
    if is_complex(dtype_of(x := as_inexact(input))):
        return isfinite(apply(p.real, x)) & isfinite(apply(p.imag, x))
    return less(apply(p.abs_, x), math.inf)


@operator
def isposinf(input: Operand) -> Tensor:
    """Return where the input is plus infinity."""
    return equal(as_float(input), math.inf)


@operator
def isneginf(input: Operand) -> Tensor:
    """Return where the input is minus infinity."""
    return equal(as_float(input), -math.inf)


@operator
def signbit(input: Operand) -> Tensor:
    """Return where the input is negative or -0.0."""
    x = as_float(input)
    return (x < 0) | (1 / x < 0)


@operator
@older_keywords
def select(condition: Operand, input: Operand, other: Operand) -> Tensor:
    """Take `input` where the bool condition holds, and `other` elsewhere."""
    return apply(p.select, as_tensor(condition), *promote(input, other))


@operator
def masked_fill(input_x: Operand, mask: Operand, value: Operand) -> Tensor:
    """Put `value`, in the input's dtype, where the bool mask holds."""
    x = as_tensor(input_x)
    return apply(p.select, as_tensor(mask), in_dtype(value, dtype_of(x)), x)
