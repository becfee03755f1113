"""Activation functions."""

from __future__ import annotations

import math

from ...compiler.ir import primitives as p
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import Operand, as_float, as_inexact, as_tensor, constant, convert, promote, working
from ...frontend.tensor.tensor import Tensor, dtype_of
from ..arguments import one_axis
from ..composition import operator, strong_zeros
from ..math.arithmetic import clamp
from ..math.elementary import erf, exp, expm1, log1p, tanh
from ..math.logic import select
from ..shape.movement import reshape, split


@operator
def relu(input: Operand) -> Tensor:
    """Return max(input, 0), whose gradient at 0 is 0."""
    x = as_tensor(input)
    zero = constant(0, dtype_of(x))
    return apply(p.select, apply(p.less_equal, x, zero), zero, x)


@operator
def relu6(x: Operand) -> Tensor:
    """Limit x to [0, 6]."""
    positive = relu(x)
    return select(positive > 6, 6, positive)


@operator
def leaky_relu(input: Operand, alpha: float = 0.2) -> Tensor:
    """Scale the negative elements by alpha. The gradient at 0 is the mean of the two slopes."""
    x = as_float(input)
    return apply(p.maximum if alpha <= 1 else p.minimum, x, x * alpha) if alpha else relu(x)


@operator
@strong_zeros
def elu(input_x: Operand, alpha: float = 1.0) -> Tensor:
    """Return x where it is positive, and alpha * (e**x - 1) elsewhere."""
    x, dtype = working(input_x)
    # The branch not taken gets a harmless argument, or its infinite slope would put NaN in the gradient.
    return convert(select(x > 0, x, alpha * expm1(select(x > 0, 0, x))), dtype)


@operator
@strong_zeros
def selu(input_x: Operand) -> Tensor:
    """Return the self-normalizing multiple of ELU."""
    x, dtype = working(input_x)
    return convert(1.0507009873554805 * elu(x, 1.6732632423543772), dtype)


@operator
def sigmoid(input: Operand) -> Tensor:
    """Return 1 / (1 + e**-input)."""
    return apply(p.sigmoid, as_inexact(input))


@operator
@strong_zeros
def silu(input: Operand) -> Tensor:
    """Return input * sigmoid(input)."""
    x, dtype = working(input)
    return convert(x * sigmoid(x), dtype)


@operator
@strong_zeros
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


@operator
@strong_zeros
def softplus(input: Operand, beta: float = 1, threshold: float = 20) -> Tensor:
    """Return log(1 + e**(beta x)) / beta, or x itself where beta x is above the threshold."""
    x, dtype = working(input)
    scaled = x * beta
    return convert(select(scaled > threshold, x, _log1p_exp(scaled) / beta), dtype)


@operator
@strong_zeros
def logsigmoid(x: Operand) -> Tensor:
    """Return log(sigmoid(x)), without underflow."""
    wide, dtype = working(x)
    return convert(-_log1p_exp(-wide), dtype)


@operator
@strong_zeros
def softsign(x: Operand) -> Tensor:
    """Return x / (1 + |x|)."""
    wide, dtype = working(x)
    return convert(wide / (1 + abs(wide)), dtype)


@operator
@strong_zeros
def mish(x: Operand) -> Tensor:
    """Return x * tanh(softplus(x))."""
    wide, dtype = working(x)
    return convert(wide * tanh(_log1p_exp(wide)), dtype)


@operator
def hardsigmoid(input: Operand) -> Tensor:
    """Return (input + 3) / 6, limited to [0, 1]."""
    x, dtype = working(input)
    return convert(select(x >= 3, 1, relu(x + 3) / 6), dtype)


@operator
@strong_zeros
def hardswish(input: Operand) -> Tensor:
    """Return input * hardsigmoid(input)."""
    x, dtype = working(input)
    return convert(x * hardsigmoid(x), dtype)


@operator
def hardtanh(input: Operand, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """Limit the input to [min_val, max_val], in its own dtype."""
    if min_val > max_val:
        raise operator_error(ValueError, f"min_val is {min_val}, which is above max_val, {max_val}")
    x = as_tensor(input)
    return clamp(x, min_val, max_val).to(x.dtype)


@operator
@strong_zeros
def celu(x: Operand, alpha: float = 1.0) -> Tensor:
    """Return x where it is positive, and alpha * (e**(x / alpha) - 1) elsewhere."""
    if alpha == 0:
        raise operator_error(ValueError, "alpha must not be 0")
    wide, dtype = working(x)
    return convert(select(wide > 0, wide, alpha * expm1(select(wide > 0, 0, wide) / alpha)), dtype)


@operator
@strong_zeros
def prelu(input: Operand, weight: Operand) -> Tensor:
    """Scale the elements that are not positive by one weight, or by one for each channel on axis 1."""
    x, slopes = promote(input, weight, floating=True)
    channels = x.shape[1] if x.ndim > 1 else 1
    if slopes.ndim > 1 or slopes.size not in (1, channels):
        raise operator_error(ValueError, f"a weight of shape {slopes.shape} does not fit the channels of {x.shape}")
    slopes = reshape(slopes, (channels, *(1,) * (x.ndim - 2)) if slopes.size != 1 else ())
    return select(x > 0, x, select(x > 0, 0, x) * slopes)


@operator
@strong_zeros
def fast_gelu(x: Operand) -> Tensor:
    """Return x * sigmoid(1.702 x), which is near GELU."""
    wide, dtype = working(x)
    return convert(wide * sigmoid(1.702 * wide), dtype)


def _halves(x: Tensor, axis: int) -> tuple[Tensor, ...]:
    half, rest = divmod(x.shape[one_axis(axis, x.shape)], 2)
    if rest:
        raise operator_error(ValueError, f"axis {axis} of shape {x.shape} has an odd extent")
    return split(x, (half, half), axis)


@operator
@strong_zeros
def glu(x: Operand, axis: int = -1) -> Tensor:
    """Return the first half along the axis, times the sigmoid of the second."""
    wide, dtype = working(x)
    values, gates = _halves(wide, axis)
    return convert(values * sigmoid(gates), dtype)


@operator
@strong_zeros
def swiglu(input: Operand, dim: int = -1) -> Tensor:
    """Return the SiLU of the first half along the axis, times the second."""
    x, dtype = working(input)
    gates, values = _halves(x, dim)
    return convert(silu(gates) * values, dtype)


@operator
def hardshrink(input: Operand, lambd: float = 0.5) -> Tensor:
    """Zero the elements in [-lambd, lambd]."""
    x = as_float(input)
    return select(abs(x) <= lambd, 0, x)


@operator
def softshrink(input: Operand, lambd: float = 0.5) -> Tensor:
    """Move each element towards 0 by lambd, and no further than 0."""
    if lambd < 0:
        raise operator_error(ValueError, f"lambd must not be negative, but is {lambd}")
    x, dtype = working(input)
    return convert(select(abs(x) <= lambd, 0, select(x > 0, x - lambd, x + lambd)), dtype)


@operator
@strong_zeros
def tanhshrink(input: Operand) -> Tensor:
    """Return input - tanh(input)."""
    x, dtype = working(input)
    return convert(x - tanh(x), dtype)


@operator
def threshold(input: Operand, thr: float, value: float) -> Tensor:
    """Replace the elements that are at most thr by a value, in the input's dtype."""
    x = as_tensor(input)
    return select(x <= thr, value, x).to(x.dtype)
