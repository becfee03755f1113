"""Softmax, layer normalization and L2 loss. The compiler knows none of them: they fuse by their structure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..dispatch import apply, dtype_of
from ..dtype import _to_numpy
from ..errors import operator_error
from ..ir import primitives as p
from ..ir.node import Shape
from .arguments import Axes, sizes
from .elementary import exp, log, rsqrt
from .promotion import (
    Operand,
    as_tensor,
    convert,
    in_dtype,
    widened,
)
from .reductions import amax, mean, sum

if TYPE_CHECKING:
    from .._tensor import Tensor


def _shifted(x: Tensor, axis: Axes) -> Tensor:
    """Subtract the maximum, which changes neither a softmax nor its gradient."""
    return x - apply(p.stop_gradient, amax(x, axis, True)) if x.size else x


def softmax(input: Operand, axis: Axes = -1, *, dtype: Any = None) -> Tensor:
    """Return exp(input), scaled to add up to 1 along the axis."""
    x = as_tensor(input) if dtype is None else in_dtype(input, _to_numpy(dtype))
    weights = exp(_shifted(widened(x), axis))
    return convert(weights * (1 / sum(weights, axis, True)), dtype_of(x))


def log_softmax(logits: Operand, axis: Axes = -1) -> Tensor:
    """Return the logarithm of the softmax, without underflow."""
    x = as_tensor(logits)
    shifted = _shifted(widened(x), axis)
    return convert(shifted - log(sum(exp(shifted), axis, True)), dtype_of(x))


def normalize(
    x: Tensor, first_axis: int, gamma: Operand | None, beta: Operand | None, parameter_shape: Shape, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Normalize over the axes from `first_axis` on, then scale and shift. Also return the mean and the variance."""
    wide, axes = widened(x), tuple(range(first_axis, x.ndim))
    center = mean(wide, axes, True)
    deviations = wide - center
    variance = mean(deviations * deviations, axes, True)
    result = deviations * rsqrt(variance + epsilon)
    for primitive, operand in ((p.mul, gamma), (p.add, beta)):
        if operand is not None:
            parameter = in_dtype(operand, dtype_of(wide))
            if parameter.shape != parameter_shape:
                message = (
                    f"for input shape {x.shape}, scale and shift need shape {parameter_shape}, not {parameter.shape}"
                )
                raise operator_error(ValueError, message)
            result = apply(primitive, result, parameter)
    return convert(result, dtype_of(x)), center, variance


def layer_norm(
    input: Operand,
    normalized_shape: int | Sequence[int],
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give the trailing axes, of `normalized_shape`, mean 0 and variance 1; then apply weight and bias."""
    x, trailing = as_tensor(input), sizes(normalized_shape, "normalized_shape")
    if not trailing or x.shape[-len(trailing) :] != trailing:
        raise operator_error(ValueError, f"shape {x.shape} does not end in normalized_shape {trailing}")
    return normalize(x, x.ndim - len(trailing), weight, bias, trailing, eps)[0]


def l2_loss(input: Operand) -> Tensor:
    """Return half the sum of squares."""
    x = as_tensor(input)
    wide = widened(x)
    return convert(sum(wide * wide) * 0.5, dtype_of(x))
