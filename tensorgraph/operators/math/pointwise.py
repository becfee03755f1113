"""Elementwise functions that combine a few arithmetic steps, or treat special values in a way of their own."""

from __future__ import annotations

import math

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.types import broadcast_shapes
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import (
    FLOAT64,
    Operand,
    as_float,
    as_tensor,
    convert,
    in_dtype,
    promote,
    widened,
    working,
    working_inexact,
)
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import float_limits, is_complex, is_floating, is_inexact, is_integral
from ..arguments import flag
from ..assignment import stop_gradient
from ..composition import operator, strong_zeros
from ..host import call_host
from ..shape.creation import full_like
from ..shape.movement import broadcast_to
from . import arithmetic
from .arithmetic import bounding, clamp, maximum, real_div, scaled
from .elementary import exp, log, log1p, sin, sqrt
from .logic import bitwise_right_shift, isfinite, isinf, isnan, isneginf, isposinf, select, signbit


def working_together(*operands: Operand) -> tuple[list[Tensor], np.dtype]:
    """Return the operands in the one floating dtype to work in, and the dtype to round the result to."""
    tensors = promote(*operands, floating=True)
    return list(map(widened, tensors)), dtype_of(tensors[0])


@operator
def positive(input: Operand) -> Tensor:
    """Return +input."""
    return apply(p.identity, as_tensor(input))


def inv(x: Operand) -> Tensor:
    """Return 1 / x in the dtype of x."""
    return real_div(1, x)


@operator
@strong_zeros
def addcmul(input: Operand, tensor1: Operand, tensor2: Operand, value: Operand = 1) -> Tensor:
    """Return input + value * tensor1 * tensor2. The value takes the dtype of the tensors."""
    x, first, second = promote(input, tensor1, tensor2)
    return x + first * in_dtype(value, dtype_of(x)) * second


@operator
@strong_zeros
def addcdiv(input: Operand, tensor1: Operand, tensor2: Operand, value: Operand = 1) -> Tensor:
    """Return input + value * tensor1 / tensor2."""
    (x, dividend, divisor), dtype = working_together(input, tensor1, tensor2)
    return convert(x + scaled(dividend / divisor, value), dtype)


@operator
@strong_zeros
def lerp(input: Operand, end: Operand, weight: Operand) -> Tensor:
    """Return input + weight * (end - input), which is exact at the weights 0 and 1."""
    (start, stop), dtype = working_together(input, end)
    share = in_dtype(weight, dtype_of(start))
    return convert(select(share < 0.5, start + share * (stop - start), stop - (1 - share) * (stop - start)), dtype)


@operator
def frac(x: Operand) -> Tensor:
    """Return what truncation removes."""
    return arithmetic.sub(x, arithmetic.trunc(x))


@operator
def copysign(x: Operand, other: Operand) -> Tensor:
    """Return the size of x with the sign of `other`."""
    size = as_float(x)
    return select(signbit(size) != signbit(other), -size, size)


@operator
def heaviside(input: Operand, values: Operand) -> Tensor:
    """Return 0 for negative inputs, 1 for positive ones, and `values` for zeros."""
    x, at_zero = promote(input, values)
    return select(x == 0, at_zero, maximum(arithmetic.sign(x), False))


@operator
def fmax(input: Operand, other: Operand) -> Tensor:
    """Return the larger, ignoring a NaN."""
    x, y = bounding(input, other, is_lower=True)
    return select((x >= y) | isnan(y), x, y)


@operator
def fmin(input: Operand, other: Operand) -> Tensor:
    """Return the smaller, ignoring a NaN."""
    x, y = bounding(input, other, is_lower=False)
    return select((x <= y) | isnan(y), x, y)


@operator
def nan_to_num(
    input: Operand, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN and the infinities, by default with 0 and the ends of the dtype's range."""
    x = as_tensor(input)
    if is_complex(dtype_of(x)):
        return apply(p.complex_, *(nan_to_num(apply(part, x), nan, posinf, neginf) for part in (p.real, p.imag)))
    if not is_floating(dtype_of(x)):
        return positive(x)
    largest = float(float_limits(dtype_of(x)).max)
    result = select(isnan(x), 0 if nan is None else nan, x)
    result = select(isposinf(x), largest if posinf is None else posinf, result)
    return select(isneginf(x), -largest if neginf is None else neginf, result)


def eps(x: Operand) -> Tensor:
    """Return the distance from 1 to the next number of the dtype, in the shape of x."""
    widened(tensor := as_tensor(x))
    return full_like(tensor, float(float_limits(dtype_of(tensor)).eps))


@operator
def isclose(input: Operand, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Tensor:
    """Return where |input - other| <= atol + rtol * |other|."""
    x, y = (working_inexact(x if is_inexact(dtype_of(x)) else convert(x, FLOAT64))[0] for x in promote(input, other))
    is_close = (x == y) | (isfinite(x) & isfinite(y) & (abs(x - y) <= atol + rtol * abs(y)))
    return is_close | (isnan(x) & isnan(y)) if flag(equal_nan, "equal_nan") else is_close


@operator
def approximate_equal(x: Operand, y: Operand, tolerance: float = 1e-5) -> Tensor:
    """Return where |x - y| < tolerance."""
    (first, second), _ = working_together(x, y)
    return abs(first - second) < tolerance


@operator
def deg2rad(x: Operand) -> Tensor:
    """Convert degrees to radians."""
    angle, dtype = working(x)
    return convert(angle * (math.pi / 180), dtype)


@operator
def rad2deg(x: Operand) -> Tensor:
    """Convert radians to degrees."""
    angle, dtype = working(x)
    return convert(angle * (180 / math.pi), dtype)


@operator
@strong_zeros
def exp2(input: Operand) -> Tensor:
    """Return 2 ** input."""
    return arithmetic.pow(2, as_float(input))


@operator
@strong_zeros
def ldexp(x: Operand, other: Operand) -> Tensor:
    """Return x * 2 ** other."""
    (mantissa, exponent), dtype = working_together(x, other)
    half = arithmetic.floor(exponent * 0.5)  # In two steps, since the power alone may be out of range.
    return convert(mantissa * exp2(half) * exp2(exponent - half), dtype)


@operator
def float_power(input: Operand, exponent: Operand) -> Tensor:
    """Return input ** exponent in float64."""
    return arithmetic.pow(in_dtype(input, FLOAT64), in_dtype(exponent, FLOAT64))


@operator
@strong_zeros
def hypot(input: Operand, other: Operand) -> Tensor:
    """Return sqrt(input ** 2 + other ** 2), without overflow. At the origin the gradient is 0."""
    (x, y), dtype = working_together(input, other)
    size = stop_gradient(fmax(abs(x), abs(y)))
    is_regular = (size > 0) & isfinite(size)
    unit = select(is_regular, size, 1)
    across, up = select(is_regular, x, 1) / unit, select(is_regular, y, 1) / unit
    special = select(isinf(size), size, abs(x) + abs(y))
    return convert(select(is_regular, unit * sqrt(across * across + up * up), special), dtype)


def _larger_and_gap(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Return the larger, and the smaller less it. Unlike maximum and abs, this keeps the derivatives at a tie."""
    larger, smaller = select(x > y, x, y), select(x > y, y, x)
    return larger, select((x == y) & isinf(x), 0, smaller - larger)


@operator
@strong_zeros
def logaddexp(input: Operand, other: Operand) -> Tensor:
    """Return log(exp(input) + exp(other)), without overflow."""
    (x, y), dtype = working_together(input, other)
    larger, gap = _larger_and_gap(x, y)
    return convert(larger + log1p(exp(gap)), dtype)


@operator
@strong_zeros
def logaddexp2(input: Operand, other: Operand) -> Tensor:
    """Return log2(2 ** input + 2 ** other), without overflow."""
    (x, y), dtype = working_together(input, other)
    larger, gap = _larger_and_gap(x, y)
    return convert(larger + log1p(exp(gap * math.log(2))) / math.log(2), dtype)


@operator
@strong_zeros
def logit(input: Operand, eps: float | None = None) -> Tensor:
    """Return log(input / (1 - input)), after limiting the input to [eps, 1 - eps]."""
    x, dtype = working(input)
    x = x if eps is None or eps < 0 else clamp(x, eps, 1 - eps)
    return convert(log(x / (1 - x)), dtype)


@operator
@strong_zeros
def xlogy(input: Operand, other: Operand) -> Tensor:
    """Return input * log(other), with 0 wherever the input is 0 and `other` is no NaN."""
    (x, y), dtype = working_together(input, other)
    return convert(x * log(select((x == 0) & ((y <= 0) | isinf(y)), 1, y)), dtype)


@operator
@strong_zeros
def xdivy(x: Operand, y: Operand) -> Tensor:
    """Return x / y, with 0 wherever x is 0."""
    dividend, divisor = promote(x, y, floating=True)
    is_undefined = (dividend == 0) & ((divisor == 0) | isnan(divisor))
    return select(is_undefined, 0, dividend / select(is_undefined, 1, divisor))


@operator
@strong_zeros
def mul_no_nan(x: Operand, y: Operand) -> Tensor:
    """Return x * y, with 0 wherever y is 0."""
    first, second = promote(x, y)
    return select((second == 0) & ~isfinite(first), 0, first) * second


@operator
@strong_zeros
def sinc(input: Operand) -> Tensor:
    """Return sin(pi * input) / (pi * input), which is 1 at 0."""
    x, dtype = working(input)
    is_small = abs(x) < 0.03  # There the quotient's derivatives cancel, and the series is exact.
    angle, square = select(is_small, 1, x) * math.pi, (select(is_small, x, 0) * math.pi) ** 2
    series = 1 - square / 6 * (1 - square / 20 * (1 - square / 42 * (1 - square / 72)))
    return convert(select(is_small, series, sin(angle) / angle), dtype)


def _whole_numbers(*operands: Operand) -> list[Tensor]:
    tensors = promote(*operands)
    if not is_integral(dtype_of(tensors[0])):
        raise operator_error(TypeError, f"needs an integer dtype, not {dtype_of(tensors[0])}")
    return stop_gradient(tensors)


@operator
def gcd(input: Operand, other: Operand) -> Tensor:
    """Return the greatest common divisor."""
    x, y = _whole_numbers(input, other)
    shape = broadcast_shapes(x.shape, y.shape)
    # Euclid's algorithm takes a number of steps that depends on the values.
    return call_host(np.gcd, [broadcast_to(x, shape), broadcast_to(y, shape)], [(shape, dtype_of(x))])[0]


@operator
def lcm(input: Operand, other: Operand) -> Tensor:
    """Return the least common multiple."""
    x, y = _whole_numbers(input, other)
    return abs(real_div(x, gcd(x, y)) * y)


@operator
def population_count(input_x: Operand) -> Tensor:
    """Return the number of bits that are set, as uint8."""
    (x,) = _whole_numbers(input_x)
    width, reach = 8 * x.itemsize, 1
    counts = convert(x, np.dtype(f"uint{width}"))
    while reach < width:  # Each step adds neighbouring fields of bits into fields twice as wide.
        mask = (2**width - 1) // (2**reach + 1)
        counts, reach = (counts & mask) + (bitwise_right_shift(counts, reach) & mask), 2 * reach
    return convert(counts, np.dtype("uint8"))
