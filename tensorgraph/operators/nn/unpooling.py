"""The way back from a max pool's values and indices."""

from __future__ import annotations

import math
from typing import Any

from ...compiler.ir.node import Shape
from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ..arguments import check_rank, integers, sizes
from ..composition import operator
from ..index.scattering import scatter_elements
from ..shape.creation import zeros
from .window_geometry import Frame, channels_back, channels_forward, frame_of


def unpooling_frame(rank: int, kernel_size: Any, stride: Any, padding: Any, data_format: str | None = None) -> Frame:
    """Check the settings of the pool to undo. A stride of 0 stands for the kernel's size."""
    stride = stride if stride is not None and any(integers(stride, "stride")) else None
    return frame_of(rank, kernel_size, stride, "pad", padding, data_format=data_format)


def placed(values: Tensor, indices: Tensor, shape: Shape, kept: int, combine: str) -> Tensor:
    """Return zeros of a shape, with values at places in C order within all axes but the first `kept`."""
    if indices.shape != values.shape:
        raise operator_error(ValueError, f"values of shape {values.shape} need such indices, not {indices.shape}")
    rows = math.prod(shape[:kept])
    flat = rows, math.prod(values.shape[kept:])
    base = zeros((rows, math.prod(shape[kept:])), values.dtype)
    return scatter_elements(base, 1, indices.reshape(flat), values.reshape(flat), combine).reshape(shape)


def unpool(input: Operand, indices: Operand, frame: Frame, output_size: Any) -> Tensor:
    """Return zeros, with each value at its place within its channel. The size may leave out batch and channels."""
    given, marks, rank = as_tensor(input), as_tensor(indices), frame.rank
    for name, operand in (("the input", given), ("the indices", marks)):
        check_rank(operand.shape, name, rank + 1, rank + 2)
    x = channels_forward(given, frame)
    axes = zip(x.shape[-rank:], frame.strides, frame.sizes, frame.padding, strict=True)
    space = least = tuple((count - 1) * stride + size - sum(both) for count, stride, size, both in axes)
    if output_size is not None and (wanted := sizes(output_size, "output_size")):
        if frame.channels_last and len(wanted) == rank + 2:
            wanted = (wanted[0], wanted[-1], *wanted[1:-1])
        space = wanted[-rank:]
        fits = len(space) == rank and wanted[:-rank] in ((), x.shape[:-rank])
        if not fits or any(abs(new - old) >= step for new, old, step in zip(space, least, frame.strides, strict=True)):
            message = f"output_size {output_size} must be less than a stride from {x.shape[:-rank] + least}"
            raise operator_error(ValueError, message)
    if min(space) < 1:
        raise operator_error(ValueError, f"padding {frame.padding} leaves nothing of an input of shape {given.shape}")
    return channels_back(
        placed(x, channels_forward(marks, frame), x.shape[:-rank] + space, x.ndim - rank, "set"), frame
    )


@operator
def max_unpool1d(
    x: Operand, indices: Operand, kernel_size: Any, stride: Any = None, padding: Any = 0, output_size: Any = None
) -> Tensor:
    """Put the maxima of a pool over one axis back at their indices, among zeros."""
    return unpool(x, indices, unpooling_frame(1, kernel_size, stride, padding), output_size)


@operator
def max_unpool2d(
    x: Operand, indices: Operand, kernel_size: Any, stride: Any = None, padding: Any = 0, output_size: Any = None
) -> Tensor:
    """Put the maxima of a pool over two axes back at their indices, among zeros."""
    return unpool(x, indices, unpooling_frame(2, kernel_size, stride, padding), output_size)


@operator
def max_unpool3d(
    x: Operand, indices: Operand, kernel_size: Any, stride: Any = None, padding: Any = 0, output_size: Any = None
) -> Tensor:
    """Put the maxima of a pool over three axes back at their indices, among zeros."""
    return unpool(x, indices, unpooling_frame(3, kernel_size, stride, padding), output_size)
