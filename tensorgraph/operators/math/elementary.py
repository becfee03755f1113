"""Roots, exponentials, logarithms, trigonometric and error functions. Integers become float32."""

from __future__ import annotations

import math

from ...compiler.ir import primitives as p
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import (
    Operand,
    as_float,
    as_inexact,
    constant,
    convert,
    promote,
    working,
    working_inexact,
)
from ...frontend.tensor.tensor import Tensor, dtype_of
from ..composition import operator, strong_zeros
from .logic import select


@operator
def sqrt(x: Operand) -> Tensor:
    """Return the square root."""
    return apply(p.sqrt, as_inexact(x))


@strong_zeros
def root_of_squares(total: Tensor) -> Tensor:
    """Return the root of a sum of squares. At 0, the tip of a cone, its gradient is 0."""
    return select(total == 0, 0, sqrt(select(total == 0, 1, total)))


@operator
@strong_zeros
def rsqrt(input: Operand) -> Tensor:
    """Return 1 / sqrt(input)."""
    x, dtype = working_inexact(input)
    return convert(1 / sqrt(x), dtype)


@operator
def exp(input: Operand) -> Tensor:
    """Return e ** input."""
    return apply(p.exp, as_inexact(input))


@operator
def expm1(input: Operand) -> Tensor:
    """Return e ** input - 1, accurately near zero."""
    return apply(p.expm1, as_inexact(input))


@operator
def log(input: Operand) -> Tensor:
    """Return the natural logarithm."""
    return apply(p.log, as_inexact(input))


@operator
def log1p(input: Operand) -> Tensor:
    """Return log(1 + input), accurately near zero."""
    return apply(p.log1p, as_inexact(input))


@operator
def log2(input: Operand) -> Tensor:
    """Return the logarithm to base 2."""
    return apply(p.log2, as_inexact(input))


@operator
def log10(input: Operand) -> Tensor:
    """Return the logarithm to base 10."""
    return apply(p.log10, as_inexact(input))


@operator
def sin(input: Operand) -> Tensor:
    """Return the sine."""
    return apply(p.sin, as_inexact(input))


@operator
def cos(input: Operand) -> Tensor:
    """Return the cosine."""
    return apply(p.cos, as_inexact(input))


@operator
@strong_zeros
def tan(input: Operand) -> Tensor:
    """Return the tangent."""
    x, dtype = working_inexact(input)
    return convert(sin(x) / cos(x), dtype)


@operator
@strong_zeros
def atan2(input: Operand, other: Operand) -> Tensor:
    """Return the angle of the point (other, input)."""
    return apply(p.atan2, *promote(input, other, floating=True))


def atan(input: Operand) -> Tensor:
    """Return the inverse tangent."""
    return atan2(input, 1)


@operator
@strong_zeros
def asin(input: Operand) -> Tensor:
    """Return the inverse sine."""
    x, dtype = working(input)
    return convert(atan2(x, sqrt(1 - x) * sqrt(1 + x)), dtype)


@operator
@strong_zeros
def acos(input: Operand) -> Tensor:
    """Return the inverse cosine."""
    x, dtype = working(input)
    return convert(atan2(sqrt(1 - x) * sqrt(1 + x), x), dtype)


@operator
def tanh(input: Operand) -> Tensor:
    """Return the hyperbolic tangent."""
    return apply(p.tanh, as_inexact(input))


def _sign_and_size(x: Tensor) -> tuple[Tensor, Tensor]:
    """Split x for an odd or even function. Unlike abs, this keeps the derivatives at zero."""
    sign = select(x < 0, constant(-1, dtype_of(x)), 1)
    return sign, sign * x


@operator
@strong_zeros
def sinh(input: Operand) -> Tensor:
    """Return the hyperbolic sine."""
    x, dtype = working_inexact(input)
    # As 2 sinh(x/2) cosh(x/2), which neither cancels near zero nor overflows before the result does.
    up, down = expm1(x * 0.5), expm1(x * -0.5)
    return convert((up - down) * ((up + down) * 0.5 + 1), dtype)


@operator
@strong_zeros
def cosh(input: Operand) -> Tensor:
    """Return the hyperbolic cosine."""
    x, dtype = working_inexact(input)
    up, down = exp(x * 0.5), exp(x * -0.5)
    return convert(up * 0.5 * up + down * 0.5 * down, dtype)


_HUGE = 1e9  # From here on x * x + 1 is x * x, and soon after it overflows.


@operator
@strong_zeros
def asinh(input: Operand) -> Tensor:
    """Return the inverse hyperbolic sine."""
    x, dtype = working(input)
    sign, size = _sign_and_size(x)
    is_huge = size > _HUGE
    small = select(is_huge, 0, size)
    moderate = log1p(small + small * small / (1 + sqrt(1 + small * small)))
    return convert(sign * select(is_huge, log(select(is_huge, size, 1)) + math.log(2), moderate), dtype)


@operator
@strong_zeros
def acosh(input: Operand) -> Tensor:
    """Return the inverse hyperbolic cosine."""
    x, dtype = working(input)
    is_huge = x > _HUGE
    excess = select(is_huge, 1, x - 1)
    return convert(select(is_huge, log(x) + math.log(2), log1p(excess + sqrt(excess) * sqrt(excess + 2))), dtype)


@operator
@strong_zeros
def atanh(input: Operand) -> Tensor:
    """Return the inverse hyperbolic tangent."""
    x, dtype = working_inexact(input)
    return convert((log1p(x) - log1p(-x)) * 0.5, dtype)


@operator
def erf(input: Operand) -> Tensor:
    """Return the error function."""
    return apply(p.erf, as_float(input))


@operator
def erfc(input: Operand) -> Tensor:
    """Return 1 - erf(input), accurately for large inputs."""
    return apply(p.erfc, as_float(input))
