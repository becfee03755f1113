"""Softmax, normalizations and L2 loss. The compiler knows none of them: they fuse by their structure."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..dispatch import apply, dtype_of
from ..dtype import _to_numpy
from ..errors import operator_error
from ..ir import primitives as p
from ..ir.node import Shape
from .arguments import Axes, integer, sizes
from .arithmetic import addn, maximum
from .borders import pad
from .elementary import exp, log, rsqrt, sqrt
from .fusing import fused
from .logic import select
from .movement import reshape
from .promotion import (
    Operand,
    as_tensor,
    convert,
    in_dtype,
    promote,
    widened,
)
from .reductions import amax, mean, sum

if TYPE_CHECKING:
    from .._tensor import Tensor


def _shifted(x: Tensor, axis: Axes) -> Tensor:
    """Subtract the maximum, which changes neither a softmax nor its gradient."""
    return x - apply(p.stop_gradient, amax(x, axis, True)) if x.size else x


@fused
def softmax(input: Operand, axis: Axes = -1, *, dtype: Any = None) -> Tensor:
    """Return exp(input), scaled to add up to 1 along the axis."""
    x = as_tensor(input) if dtype is None else in_dtype(input, _to_numpy(dtype))
    weights = exp(_shifted(widened(x), axis))
    return convert(weights * (1 / sum(weights, axis, True)), dtype_of(x))


@fused
def log_softmax(logits: Operand, axis: Axes = -1) -> Tensor:
    """Return the logarithm of the softmax, without underflow."""
    x = as_tensor(logits)
    shifted = _shifted(widened(x), axis)
    return convert(shifted - log(sum(exp(shifted), axis, True)), dtype_of(x))


def softmin(x: Operand, axis: Axes = -1, *, dtype: Any = None) -> Tensor:
    """Return the softmax of -x."""
    return softmax(-(as_tensor(x) if dtype is None else in_dtype(x, _to_numpy(dtype))), axis)


@fused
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


@fused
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


@fused
def group_norm(
    input: Operand, num_groups: int, weight: Operand | None = None, bias: Operand | None = None, eps: float = 1e-5
) -> Tensor:
    """Give each group of channels in each example mean 0 and variance 1; then apply each channel's weight and bias."""
    x, groups = as_tensor(input), integer(num_groups, "num_groups")
    if x.ndim < 2 or groups <= 0 or x.shape[1] % groups:
        raise operator_error(ValueError, f"cannot part the channels of shape {x.shape} into {groups} groups")
    grouped = reshape(widened(x), (len(x), groups, x.shape[1] // groups, math.prod(x.shape[2:])))
    result = normalize(grouped, 2, None, None, (), eps)[0]
    for primitive, operand in ((p.mul, weight), (p.add, bias)):
        if operand is not None:
            parameter = in_dtype(operand, dtype_of(result))
            if parameter.shape != x.shape[1:2]:
                raise operator_error(ValueError, f"weight and bias need shape {x.shape[1:2]}, not {parameter.shape}")
            result = apply(primitive, result, reshape(parameter, (*grouped.shape[1:3], 1)))
    return convert(reshape(result, x.shape), dtype_of(x))


@fused
def rms_norm(x: Operand, gamma: Operand, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """Divide gamma's axes, the last of x, by their root mean square and scale by gamma. Also return the factor."""
    x, scale = as_tensor(x), as_tensor(gamma)
    if not scale.ndim or x.shape[-scale.ndim :] != scale.shape:
        raise operator_error(ValueError, f"shape {x.shape} does not end in gamma's shape {scale.shape}")
    wide = widened(x)
    factor = rsqrt(mean(wide * wide, range(-scale.ndim, 0), True) + epsilon)
    return convert(wide * factor * scale, dtype_of(x)), apply(p.stop_gradient, factor)


def l2_normalize(input: Operand, axis: Axes, epsilon: float) -> Tensor:
    """Divide by the root of the sum of squares along the axis, or by that of epsilon if it is larger."""
    x = as_tensor(input)
    wide = widened(x)
    return convert(wide / sqrt(maximum(sum(wide * wide, axis, True), epsilon)), dtype_of(x))


def lrn(
    x: Operand,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    norm_region: str = "ACROSS_CHANNELS",
) -> Tensor:
    """Divide by (bias + alpha * s)**beta, where s adds the squares of the channels within the radius."""
    x, (radius,) = as_tensor(x), sizes(depth_radius, "depth_radius")
    if norm_region != "ACROSS_CHANNELS":
        raise operator_error(ValueError, f"norm_region must be 'ACROSS_CHANNELS', not {norm_region!r}")
    if x.ndim != 4:
        raise operator_error(ValueError, f"needs shape (N, C, H, W), not {x.shape}")
    wide, channels = widened(x), x.shape[1]
    radius = min(radius, channels)
    squares = pad(wide * wide, (0, 0, 0, 0, radius, radius))
    total = addn([squares[:, start : start + channels] for start in range(2 * radius + 1)])
    return convert(wide * (bias + alpha * total) ** -beta, dtype_of(x))


def length(x: Tensor, axis: Axes, order: float = 2) -> Tensor:
    """Return a p-norm along the axis, whose gradient at the origin is 0."""
    total = sum(x * x if order == 2 else abs(x) ** order, axis)
    safe = select(total == 0, 1, total)
    return select(total == 0, 0, sqrt(safe) if order == 2 else safe ** (1 / order))


def cosine_similarity(x1: Operand, x2: Operand, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """Return the dot product along an axis, divided by the product of the lengths or by eps if that is larger."""
    x, y = promote(x1, x2, floating=True)
    products = widened(x) * widened(y)
    first, second = (length(apply(p.broadcast, widened(side), shape=products.shape), dim) for side in (x, y))
    return convert(sum(products, dim) / maximum(first * second, eps), dtype_of(x))


@fused
def l2_loss(input: Operand) -> Tensor:
    """Return half the sum of squares."""
    x = as_tensor(input)
    wide = widened(x)
    return convert(sum(wide * wide) * 0.5, dtype_of(x))
