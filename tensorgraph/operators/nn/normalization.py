"""Softmax, normalizations and L2 loss. The compiler knows none of them: they fuse by their structure."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ...compiler.ir import primitives as p
from ...compiler.ir.node import Shape
from ...compiler.ir.types import broadcast_shapes
from ...dtype import _to_numpy
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import Operand, as_tensor, convert, in_dtype, promote, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ..arguments import Axes, integer, sizes
from ..composition import operator, strong_zeros
from ..math.arithmetic import addn, maximum
from ..math.elementary import exp, log, root_of_squares, rsqrt, sqrt
from ..math.logic import select
from ..math.reductions import amax, mean, sum
from ..shape.movement import reshape
from ..shape.paddings import pad


def _shifted(x: Tensor, axis: Axes) -> Tensor:
    """Subtract the maximum, which changes neither a softmax nor its gradient."""
    return x - apply(p.stop_gradient, amax(x, axis, True)) if x.size else x


@operator
@strong_zeros
def softmax(input: Operand, axis: Axes = -1, *, dtype: Any = None) -> Tensor:
    """Return exp(input), scaled to add up to 1 along the axis."""
    x = as_tensor(input) if dtype is None else in_dtype(input, _to_numpy(dtype))
    weights = exp(_shifted(widened(x), axis))
    return convert(weights * (1 / sum(weights, axis, True)), dtype_of(x))


@operator
@strong_zeros
def masked_softmax(x: Tensor) -> Tensor:
    """Like `softmax` along the last axis, but a row of only -inf gives zeros."""
    if not x.size:
        return x
    peak = apply(p.stop_gradient, amax(x, -1, True))
    weights = exp(x - select(peak == -math.inf, 0, peak))
    total = sum(weights, -1, True)
    return weights * (1 / select(total == 0, 1, total))


@operator
@strong_zeros
def log_softmax(logits: Operand, axis: Axes = -1) -> Tensor:
    """Return the logarithm of the softmax, without underflow."""
    x = as_tensor(logits)
    shifted = _shifted(widened(x), axis)
    return convert(shifted - log(sum(exp(shifted), axis, True)), dtype_of(x))


@operator
def softmin(x: Operand, axis: Axes = -1, *, dtype: Any = None) -> Tensor:
    """Return the softmax of -x."""
    return softmax(-(as_tensor(x) if dtype is None else in_dtype(x, _to_numpy(dtype))), axis)


def moments(x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance for a norm, with their axes kept.

    The deviations add up to 0, and a plain gradient would spend a pass over x on finding that. So their centre counts
    as fixed here, and the square of its drift, which is 0, keeps the higher derivatives right. The gradient then keeps
    the mean's rounding error, which is harmless only beside a norm's epsilon.
    """
    center = mean(x, axes, True)
    deviations, drift = x - apply(p.stop_gradient, center), apply(p.drift, center)
    return center, mean(deviations * deviations, axes, True) - drift * drift


@operator
@strong_zeros
def normalize(
    x: Tensor, first_axis: int, gamma: Operand | None, beta: Operand | None, parameter_shape: Shape, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Normalize over the axes from `first_axis` on, then scale and shift. Also return the mean and the variance."""
    wide, axes = widened(x), tuple(range(first_axis, x.ndim))
    center, variance = moments(wide, axes)
    result = (wide - center) * rsqrt(variance + epsilon)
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


@operator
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


@operator
@strong_zeros
def group_norm(
    input: Operand, num_groups: int, weight: Operand | None = None, bias: Operand | None = None, eps: float = 1e-5
) -> Tensor:
    """Give each group of channels in each example mean 0 and variance 1; then apply each channel's weight and bias."""
    x, groups = as_tensor(input), integer(num_groups, "num_groups")
    if x.ndim < 2 or groups <= 0 or x.shape[1] % groups:
        raise operator_error(ValueError, f"cannot part the channels of shape {x.shape} into {groups} groups")
    grouped = reshape(widened(x), (x.shape[0], groups, x.shape[1] // groups, math.prod(x.shape[2:])))
    result = normalize(grouped, 2, None, None, (), eps)[0]
    for primitive, operand in ((p.mul, weight), (p.add, bias)):
        if operand is not None:
            parameter = in_dtype(operand, dtype_of(result))
            if parameter.shape != x.shape[1:2]:
                raise operator_error(ValueError, f"weight and bias need shape {x.shape[1:2]}, not {parameter.shape}")
            result = apply(primitive, result, reshape(parameter, (*grouped.shape[1:3], 1)))
    return convert(reshape(result, x.shape), dtype_of(x))


@operator
@strong_zeros
def rms_norm(x: Operand, gamma: Operand, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """Divide gamma's axes, the last of x, by their root mean square and scale by gamma. Also return the factor."""
    x, scale = as_tensor(x), as_tensor(gamma)
    if not scale.ndim or x.shape[-scale.ndim :] != scale.shape:
        raise operator_error(ValueError, f"shape {x.shape} does not end in gamma's shape {scale.shape}")
    wide = widened(x)
    factor = rsqrt(mean(wide * wide, range(-scale.ndim, 0), True) + epsilon)
    return convert(wide * factor * scale, dtype_of(x)), apply(p.stop_gradient, factor)


@operator
@strong_zeros
def l2_normalize(input: Operand, axis: Axes, epsilon: float) -> Tensor:
    """Divide by the root of the sum of squares along the axis, or by that of epsilon if it is larger."""
    x = as_tensor(input)
    wide = widened(x)
    return convert(wide / sqrt(maximum(sum(wide * wide, axis, True), epsilon)), dtype_of(x))


@operator
@strong_zeros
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


def _rescaled(x: Tensor, axis: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return vectors and their lengths in a unit in which no square vanishes or overflows, and that unit."""
    peak = apply(p.stop_gradient, amax(abs(x), axis, True, initial=0))
    unit = select(peak == 0, 1, peak)
    scaled = x / unit
    return scaled, root_of_squares(sum(scaled * scaled, axis, True)), unit


def _direction(vectors: tuple[Tensor, Tensor, Tensor], others: tuple[Tensor, Tensor, Tensor], eps: float) -> Tensor:
    (scaled, length, unit), (_, other_length, other_unit) = vectors, others
    length = maximum(length, eps / maximum(other_length * other_unit, 1) / unit)
    return scaled / select(length == 0, 1, length)


@operator
@strong_zeros
def cosine_similarity(x1: Operand, x2: Operand, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """Return the dot product along an axis over the two lengths.

    Each counts as at least eps; or, where the other exceeds 1, as at least eps over the other.
    """
    x, y = promote(x1, x2, floating=True)
    shape = broadcast_shapes(x.shape, y.shape)
    first, second = (_rescaled(apply(p.broadcast, widened(side), shape=shape), dim) for side in (x, y))
    return convert(sum(_direction(first, second, eps) * _direction(second, first, eps), dim), dtype_of(x))


@operator
@strong_zeros
def l2_loss(input: Operand) -> Tensor:
    """Return half the sum of squares."""
    x = as_tensor(input)
    wide = widened(x)
    return convert(sum(wide * wide) * 0.5, dtype_of(x))
