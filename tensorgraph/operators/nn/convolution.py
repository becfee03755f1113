"""Convolutions and their transposes."""

from __future__ import annotations

from typing import Any

from ...compiler.ir.node import Shape
from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor, in_dtype, promote
from ...frontend.tensor.tensor import Tensor, dtype_of
from ..arguments import check_rank, positive
from ..composition import operator
from . import sliding_windows
from .window_geometry import Frame, channels_back, channels_forward, frame_of, spatial


def _operands(input: Operand, weight: Operand, frame: Frame) -> tuple[Tensor, Tensor]:
    x, w = promote(input, weight)
    check_rank(x.shape, "the input", frame.rank + 2)
    check_rank(w.shape, "the weight", frame.rank + 2)
    x, w = channels_forward(x, frame), channels_forward(w, frame)
    if w.shape[2:] != frame.sizes:
        raise operator_error(ValueError, f"kernel_size is {frame.sizes}, but the weight's window is {w.shape[2:]}")
    return x, w


def _finished(y: Tensor, bias: Operand | None, frame: Frame) -> Tensor:
    if bias is not None:
        offsets = in_dtype(bias, dtype_of(y))
        if offsets.shape != y.shape[1:2]:
            raise operator_error(ValueError, f"bias must have shape {y.shape[1:2]}, not {offsets.shape}")
        y = y + offsets.reshape(offsets.shape + (1,) * frame.rank)
    return channels_back(y, frame)


@operator
def convolve(input: Operand, weight: Operand, bias: Operand | None, frame: Frame, groups: int) -> Tensor:
    """Correlate the input with each filter, and add that filter's bias."""
    x, w = _operands(input, weight, frame)
    frame.counts(x.shape[2:])
    return _finished(
        sliding_windows.convolve(x, w, frame.strides, frame.widths(x.shape[2:]), frame.dilations, groups), bias, frame
    )


@operator
def convolve_transposed(
    input: Operand, weight: Operand, bias: Operand | None, frame: Frame, groups: int, space: Shape
) -> Tensor:
    """Spread the input through the filters over the spatial extents `space`, and add the bias."""
    x, w = _operands(input, weight, frame)
    y = sliding_windows.convolve_transposed(x, w, frame.strides, frame.widths(space), frame.dilations, groups, space)
    return _finished(y, bias, frame)


def extra_extents(output_padding: Any, frame: Frame) -> Shape:
    """Check the padding that picks among the shapes which a convolution maps to the same one."""
    extras = spatial(output_padding, "output_padding", frame.rank, least=0)
    if any(extras) and frame.pad_mode != "pad":
        raise operator_error(ValueError, f"output_padding needs pad_mode 'pad', not {frame.pad_mode!r}")
    if any(extra >= max(steps) for extra, *steps in zip(extras, frame.strides, frame.dilations, strict=True)):
        raise operator_error(ValueError, f"output_padding {extras} must be less than the stride or the dilation")
    return extras


def transposed_space(x: Tensor, frame: Frame, extras: Shape | None = None) -> Shape:
    """Return the spatial extents of a transposed convolution's result."""
    check_rank(x.shape, "the input", frame.rank + 2)
    extents = x.shape[1:-1] if frame.channels_last else x.shape[2:]
    # What the last element covers. Under "valid", MindSpore gives it at least a whole stride.
    widest = tuple(map(max, frame.spans, frame.strides))
    lasts = {"same": frame.strides, "valid": widest, "pad": frame.spans}[frame.pad_mode]
    axes = zip(extents, frame.strides, lasts, frame.padding, extras or (0,) * frame.rank, strict=True)
    space = tuple((extent - 1) * stride + last - sum(both) + extra for extent, stride, last, both, extra in axes)
    if any(extent < 1 for extent in space):
        raise operator_error(ValueError, f"padding {frame.padding} leaves nothing of an input of shape {x.shape}")
    return space


def _frame_for(rank: int, weight: Operand, stride: Any, pad_mode: str, padding: Any, dilation: Any) -> Frame:
    shape = as_tensor(weight).shape
    check_rank(shape, "the weight", rank + 2)
    return frame_of(rank, shape[2:], stride, pad_mode, padding, dilation)


@operator
def conv1d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Any = 1,
    pad_mode: str = "valid",
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate (N, C, L) with filters of shape (out, C / groups, size)."""
    frame = _frame_for(1, weight, stride, pad_mode, padding, dilation)
    return convolve(input, weight, bias, frame, positive(groups, "groups"))


@operator
def conv2d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Any = 1,
    pad_mode: str = "valid",
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate (N, C, H, W) with filters of shape (out, C / groups, height, width)."""
    frame = _frame_for(2, weight, stride, pad_mode, padding, dilation)
    return convolve(input, weight, bias, frame, positive(groups, "groups"))


@operator
def conv3d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Any = 1,
    pad_mode: str = "valid",
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    """Correlate (N, C, D, H, W) with filters of shape (out, C / groups, depth, height, width)."""
    frame = _frame_for(3, weight, stride, pad_mode, padding, dilation)
    return convolve(input, weight, bias, frame, positive(groups, "groups"))


@operator
def conv_transpose2d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Tensor:
    """Apply the transpose of `conv2d` to (N, C, H, W) or (C, H, W). The weight is (C, out / groups, height, width)."""
    x = as_tensor(input)
    if x.ndim == 3:
        return conv_transpose2d(x[None], weight, bias, stride, padding, output_padding, groups, dilation)[0]
    frame = _frame_for(2, weight, stride, "pad", padding, dilation)
    space = transposed_space(x, frame, extra_extents(output_padding, frame))
    return convolve_transposed(x, weight, bias, frame, positive(groups, "groups"), space)


@operator
def conv3d_transpose(
    inputs: Operand,
    weight: Operand,
    pad_mode: str = "valid",
    padding: Any = 0,
    stride: Any = 1,
    dilation: Any = 1,
    group: int = 1,
    output_padding: Any = 0,
) -> Tensor:
    """Apply the transpose of `conv3d`. The weight is (C, out / group, depth, height, width)."""
    x, frame = as_tensor(inputs), _frame_for(3, weight, stride, pad_mode, padding, dilation)
    space = transposed_space(x, frame, extra_extents(output_padding, frame))
    return convolve_transposed(x, weight, None, frame, positive(group, "group"), space)
