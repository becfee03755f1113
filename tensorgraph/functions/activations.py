"""Activation functions."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ..dispatch import apply
from ..errors import operator_error
from ..ir import primitives as p
from .elementary import erf, exp, expm1, log1p, tanh
from .logic import select
from .promotion import (
    Operand,
    as_float,
    as_tensor,
    convert,
    working,
)

if TYPE_CHECKING:
    from .._tensor import Tensor


def relu(input: Operand) -> Tensor:
    """Return max(input, 0), whose gradient at 0 is 0."""
    x = as_tensor(input)
    return select(x <= 0, 0, x)


def relu6(x: Operand) -> Tensor:
    """Limit x to [0, 6]."""
    positive = relu(x)
    return select(positive > 6, 6, positive)


def leaky_relu(input: Operand, alpha: float = 0.2) -> Tensor:
    """Scale the negative elements by alpha. The gradient at 0 is the mean of the two slopes."""
    x = as_float(input)
    return apply(p.maximum if alpha <= 1 else p.minimum, x, x * alpha) if alpha else relu(x)


def elu(input_x: Operand, alpha: float = 1.0) -> Tensor:
    """Return x where it is positive, and alpha * (e**x - 1) elsewhere."""
    x, dtype = working(input_x)
    # The branch not taken gets a harmless argument, or its infinite slope would put NaN in the gradient.
    return convert(select(x > 0, x, alpha * expm1(select(x > 0, 0, x))), dtype)


def selu(input_x: Operand) -> Tensor:
    """Return the self-normalizing multiple of ELU."""
    x, dtype = working(input_x)
    return convert(1.0507009873554805 * elu(x, 1.6732632423543772), dtype)


def sigmoid(input: Operand) -> Tensor:
    """Return 1 / (1 + e**-input)."""
    return apply(p.sigmoid, as_float(input))


def silu(input: Operand) -> Tensor:
    """Return input * sigmoid(input)."""
    x, dtype = working(input)
    return convert(x * sigmoid(x), dtype)


def gelu(input: Operand, approximate: str = "none") -> Tensor:
    """Return x times the normal distribution function at x, or its "tanh" approximation."""
    if approximate not in ("none", "tanh"):
        raise operator_error(ValueError, f"approximate must be 'none' or 'tanh', not {approximate!r}")
    x, dtype = working(input)
    if approximate == "none":
        return convert(x * 0.5 * (1 + erf(x * math.sqrt(0.5))), dtype)
    slope = 2 * math.sqrt(2 / math.pi)  # (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
    return convert(x * sigmoid(x * (slope + slope * 0.044715 * (x * x))), dtype)


def _log1p_exp(x: Tensor) -> Tensor:
    is_positive = x > 0
    return select(is_positive, x, 0) + log1p(exp(select(is_positive, -x, x)))


def softplus(input: Operand, beta: float = 1, threshold: float = 20) -> Tensor:
    """Return log(1 + e**(beta x)) / beta, or x itself where beta x is above the threshold."""
    x, dtype = working(input)
    scaled = x * beta
    return convert(select(scaled > threshold, x, _log1p_exp(scaled) / beta), dtype)


def logsigmoid(x: Operand) -> Tensor:
    """Return log(sigmoid(x)), without underflow."""
    wide, dtype = working(x)
    return convert(-_log1p_exp(-wide), dtype)


def softsign(x: Operand) -> Tensor:
    """Return x / (1 + |x|)."""
    wide, dtype = working(x)
    return convert(wide / (1 + abs(wide)), dtype)


def mish(x: Operand) -> Tensor:
    """Return x * tanh(softplus(x))."""
    wide, dtype = working(x)
    return convert(wide * tanh(_log1p_exp(wide)), dtype)


def hardsigmoid(input: Operand) -> Tensor:
    """Return (input + 3) / 6, limited to [0, 1]."""
    x, dtype = working(input)
    return convert(select(x >= 3, 1, relu(x + 3) / 6), dtype)


def hardswish(input: Operand) -> Tensor:
    """Return input * hardsigmoid(input)."""
    x, dtype = working(input)
    return convert(x * hardsigmoid(x), dtype)
