"""Convolutions and pools, which also take an input without its batch axis."""

from __future__ import annotations

from typing import Any

from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import check_rank, one_of, per_axis, positive
from ...operators.composition import operator
from ...operators.nn import adaptive_pooling, convolution, pooling, unpooling
from ...operators.nn.window_geometry import Frame, frame_of


def frame_for(rank: int, kernel_size: Any, stride: Any, padding: Any, dilation: Any) -> Frame:
    """Check a convolution's settings. The padding is a width for each axis, "valid" or "same"."""
    if not isinstance(padding, str):
        return frame_of(rank, kernel_size, stride, "pad", per_axis(padding, "padding", rank, 0), dilation)
    frame = frame_of(rank, kernel_size, stride, one_of(padding, "padding", "valid", "same"), 0, dilation)
    if padding == "same" and set(frame.strides) != {1}:
        raise operator_error(ValueError, f"padding 'same' needs a stride of 1, not {stride}")
    return frame


@operator
def convolved(
    rank: int, input: Operand, weight: Operand, bias: Any, stride: Any, padding: Any, dilation: Any, groups: int
) -> Tensor:
    """Correlate an input of `rank` spatial axes with each filter."""
    x, filters = as_tensor(input), as_tensor(weight)
    check_rank(x.shape, "the input", rank + 1, rank + 2)
    check_rank(filters.shape, "the weight", rank + 2)
    frame, is_single = frame_for(rank, filters.shape[2:], stride, padding, dilation), x.ndim == rank + 1
    y = convolution.convolve(x[None] if is_single else x, filters, bias, frame, positive(groups, "groups"))
    return y[0] if is_single else y


def conv1d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate ([N,] C, L) with filters of shape (out, C / groups, size)."""
    return convolved(1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate ([N,] C, H, W) with filters of shape (out, C / groups, height, width)."""
    return convolved(2, input, weight, bias, stride, padding, dilation, groups)


def conv3d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate ([N,] C, D, H, W) with filters of shape (out, C / groups, depth, height, width)."""
    return convolved(3, input, weight, bias, stride, padding, dilation, groups)


def _divisor(divisor_override: int | None) -> int | None:
    return None if divisor_override is None else positive(divisor_override, "divisor_override")


def avg_pool1d(
    input: Operand,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Return the means of windows over the last axis. Without a stride, they lie side by side."""
    return pooling.avg_pool1d(input, kernel_size, stride, padding, ceil_mode, count_include_pad)


def avg_pool2d(
    input: Operand,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Return the means of windows over the last two axes. Without a stride, they lie side by side."""
    divisor = _divisor(divisor_override)
    return pooling.avg_pool2d(input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor)


def avg_pool3d(
    input: Operand,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Return the means of windows over the last three axes. Without a stride, they lie side by side."""
    divisor = _divisor(divisor_override)
    return pooling.avg_pool3d(input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor)


def max_pool2d(
    input: Operand,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Return the maxima of windows over the last two axes, and on request their places within a channel."""
    return pooling.max_pool2d(input, kernel_size, stride, padding, dilation, return_indices, ceil_mode)


def adaptive_max_pool1d(input: Operand, output_size: Any, return_indices: bool = False) -> Any:
    """Bring the last axis down to `output_size` by maxima. On request, also return their places."""
    return adaptive_pooling.adaptive_maxima(input, output_size, 1, return_indices)


def max_unpool2d(
    input: Operand, indices: Operand, kernel_size: Any, stride: Any = None, padding: Any = 0, output_size: Any = None
) -> Tensor:
    """Put the maxima of a pool over two axes back at their indices, among zeros."""
    return unpooling.max_unpool2d(input, indices, kernel_size, stride, padding, output_size)
