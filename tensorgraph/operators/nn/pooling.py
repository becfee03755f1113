"""Pools over windows of one size."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...compiler.ir.node import Shape
from ...errors import operator_error
from ...frontend.tensor.promotion import INT32, INT64, Operand, as_tensor, convert, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_floating, kind_of
from ...kernels.language.sizes import Size
from ..arguments import at_least, check_rank, flag, real
from ..composition import operator, strong_zeros
from ..math.logic import select
from ..shape.creation import counting
from . import sliding_windows
from .window_geometry import Frame, channels_back, channels_forward, frame_of


def _prepared(input: Operand, frame: Frame) -> tuple[Tensor, Shape]:
    """Return the operand, which may lack the batch axis, with its spatial axes last; and their extents."""
    x = as_tensor(input)
    check_rank(x.shape, "the input", frame.rank + 1, frame.rank + 2)
    if any(max(both) >= span for both, span in zip(frame.padding, frame.spans, strict=True)):
        raise operator_error(ValueError, f"padding {frame.padding} must be less than the window's span {frame.spans}")
    x = channels_forward(x, frame)
    return x, x.shape[-frame.rank :]


def _padded_with_lowest(x: Tensor, frame: Frame, space: Shape) -> Tensor:
    dtype = dtype_of(x)
    if kind_of(dtype) == "b":
        raise operator_error(TypeError, "needs a numeric dtype, not bool")
    return sliding_windows.padded(x, frame.covering(space), -math.inf if is_floating(dtype) else np.iinfo(dtype).min)


@operator
def maxima(input: Operand, frame: Frame) -> Tensor:
    """Return each window's maximum."""
    x, space = _prepared(input, frame)
    whole = _padded_with_lowest(x, frame, space)
    return channels_back(sliding_windows.window_maxima(whole, frame.sizes, frame.strides, frame.dilations), frame)


def places_of_maxima(input: Operand, frame: Frame) -> Tensor:
    """Return where each window has its first maximum, as an int64 place in C order within its channel."""
    x, space = _prepared(input, frame)
    within = sliding_windows.window_argmax(
        _padded_with_lowest(x, frame, space), frame.sizes, frame.strides, frame.dilations
    )
    terms = []
    for axis, (count, (before, _)) in enumerate(zip(frame.counts(space), frame.widths(space), strict=True)):
        step, dilation = within // math.prod(frame.sizes[axis + 1 :]) % frame.sizes[axis], frame.dilations[axis]
        place = counting(count, frame.rank - 1 - axis, INT32) * frame.strides[axis] + step * dilation - before
        if before:  # Padding wins only a tie of the whole window, which the first true element should have.
            place = select(place < 0, place % dilation, place)
        terms.append(convert(place, INT64) * math.prod(space[axis + 1 :]))
    return channels_back(sum(terms[1:], terms[0]), frame)


def max_pool(input: Operand, frame: Frame, return_indices: bool) -> Any:
    """Return each window's maximum, and on request its place."""
    values = maxima(input, frame)
    return (values, places_of_maxima(input, frame)) if flag(return_indices, "return_indices") else values


def _sums(x: Tensor, frame: Frame, space: Shape) -> Tensor:
    return sliding_windows.window_sums(
        sliding_windows.padded(x, frame.covering(space)), frame.sizes, frame.strides, frame.dilations
    )


def _populations(frame: Frame, space: Shape, counts_padding: bool) -> Any:
    """Return how many elements count in each window: a number if they all agree, and else a tensor."""
    total: Any = 1
    for axis, (count, (before, after)) in enumerate(zip(frame.counts(space), frame.widths(space), strict=True)):
        size, stride = frame.sizes[axis], frame.strides[axis]
        low, high = (0, before + space[axis] + after) if counts_padding else (before, before + space[axis])
        # Under "same" the padding depends on the extent, so with sizes no one answer would do for all.
        is_known = Size not in (type(before), type(after))
        if is_known and low == 0 and (count - 1) * stride + size <= high:
            total = total * size
        else:
            starts = counting(count, frame.rank - 1 - axis, INT32) * stride
            total = total * ((starts + size).minimum(high) - starts.maximum(low))
    return total


@operator
def averages(input: Operand, frame: Frame, count_include_pad: bool = False, divisor: int | None = None) -> Tensor:
    """Return each window's mean, or its sum over a divisor other than 0. What overhangs the padding never counts."""
    x, space = _prepared(input, frame)
    counts_padding = flag(count_include_pad, "count_include_pad")
    if divisor is None or not at_least(divisor, "divisor_override", 0):
        divisor = _populations(frame, space, counts_padding)
    return channels_back(convert(_sums(widened(x), frame, space) / divisor, dtype_of(x)), frame)


@strong_zeros
def power_norms(input: Operand, norm_type: float, frame: Frame) -> Tensor:
    """Return the root of each window's sum of powers. A window that overhangs is scaled up to the full size."""
    if real(norm_type, "norm_type") == 0:
        raise operator_error(ValueError, "norm_type must not be 0")
    x = as_tensor(input)
    total = averages(widened(x) ** norm_type, frame) * math.prod(frame.sizes)
    if norm_type > 1:  # The root is infinitely steep at 0, where the gradient is taken as 0.
        return convert(select(total == 0, 0, select(total == 0, 1, total) ** (1 / norm_type)), dtype_of(x))
    return convert(total ** (1 / norm_type), dtype_of(x))


@operator
def max_pool2d(
    x: Operand,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    return_indices: bool = False,
    ceil_mode: bool = False,
) -> Any:
    """Return the maxima of windows over the last two axes, and on request their places within a channel."""
    return max_pool(x, frame_of(2, kernel_size, stride, "pad", padding, dilation, ceil_mode), return_indices)


@operator
def max_pool3d(
    x: Operand,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Return the maxima of windows over the last three axes, and on request their places within a channel."""
    return max_pool(x, frame_of(3, kernel_size, stride, "pad", padding, dilation, ceil_mode), return_indices)


@operator
def avg_pool1d(
    input_x: Operand,
    kernel_size: Any = 1,
    stride: Any = 1,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Return the means of windows over the last axis."""
    return averages(input_x, frame_of(1, kernel_size, stride, "pad", padding, 1, ceil_mode), count_include_pad)


@operator
def avg_pool2d(
    input_x: Operand,
    kernel_size: Any = 1,
    stride: Any = 1,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = 0,
) -> Tensor:
    """Return the means of windows over the last two axes. Four paddings are top, bottom, left and right."""
    frame = frame_of(2, kernel_size, stride, "pad", padding, 1, ceil_mode)
    return averages(input_x, frame, count_include_pad, divisor_override)


@operator
def avg_pool3d(
    input_x: Operand,
    kernel_size: Any = 1,
    stride: Any = 1,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = 0,
) -> Tensor:
    """Return the means of windows over the last three axes."""
    frame = frame_of(3, kernel_size, stride, "pad", padding, 1, ceil_mode)
    return averages(input_x, frame, count_include_pad, divisor_override)


@operator
def lp_pool1d(x: Operand, norm_type: float, kernel_size: Any, stride: Any = None, ceil_mode: bool = False) -> Tensor:
    """Return sum(x**norm_type) ** (1 / norm_type) for windows over the last axis."""
    return power_norms(x, norm_type, frame_of(1, kernel_size, stride, ceil_mode=ceil_mode))


@operator
def lp_pool2d(x: Operand, norm_type: float, kernel_size: Any, stride: Any = None, ceil_mode: bool = False) -> Tensor:
    """Return sum(x**norm_type) ** (1 / norm_type) for windows over the last two axes."""
    return power_norms(x, norm_type, frame_of(2, kernel_size, stride, ceil_mode=ceil_mode))
