"""Moving blocks and sliding windows of an image into its channels or its batch, and back."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from ...compiler.ir.node import Shape
from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ..arguments import check_rank, pairs, per_axis, positive
from ..composition import operator
from ..index.indexing import scatter_along, take
from ..shape.arranging import movedim
from ..shape.creation import counting, zeros
from ..shape.movement import reshape, swapaxes, transpose
from ..shape.paddings import pad_axes


def _divided(extent: int, divisor: int, shape: Shape) -> int:
    if extent % divisor:
        raise operator_error(ValueError, f"extent {extent}, from shape {shape}, is no multiple of {divisor}")
    return extent // divisor


def _regrouped(x: Tensor, parts: Sequence[int], order: Sequence[int], merged: Sequence[int]) -> Tensor:
    """Split the last three axes into five parts, put those in an order, and merge them into three again."""
    batch = x.shape[:-3]
    return reshape(transpose(reshape(x, (math.prod(batch), *parts)), (0, *order)), (*batch, *merged))


def _channels_to_space(x: Tensor, block: int, is_channel_first: bool) -> Tensor:
    check_rank(x.shape, "the input", 3, math.inf)
    channels, height, width = _divided(x.shape[-3], block**2, x.shape), *x.shape[-2:]
    parts = (channels, block, block) if is_channel_first else (block, block, channels)
    order = (1, 4, 2, 5, 3) if is_channel_first else (3, 4, 1, 5, 2)
    return _regrouped(x, (*parts, height, width), order, (channels, height * block, width * block))


def _space_to_channels(x: Tensor, block: int, is_channel_first: bool) -> Tensor:
    check_rank(x.shape, "the input", 3, math.inf)
    channels, (height, width) = x.shape[-3], (_divided(extent, block, x.shape) for extent in x.shape[-2:])
    order = (1, 3, 5, 2, 4) if is_channel_first else (3, 5, 1, 2, 4)
    return _regrouped(x, (channels, height, block, width, block), order, (channels * block**2, height, width))


@operator
def pixel_shuffle(input: Operand, upscale_factor: int) -> Tensor:
    """Turn (..., C * r * r, H, W) into (..., C, H * r, W * r)."""
    return _channels_to_space(as_tensor(input), positive(upscale_factor, "upscale_factor"), True)


@operator
def pixel_unshuffle(input: Operand, downscale_factor: int) -> Tensor:
    """Turn (..., C, H * r, W * r) into (..., C * r * r, H, W)."""
    return _space_to_channels(as_tensor(input), positive(downscale_factor, "downscale_factor"), True)


def depth_to_space(x: Operand, block_size: int) -> Tensor:
    """Turn (N, r * r * C, H, W) into (N, C, H * r, W * r)."""
    return _channels_to_space(as_tensor(x), block_size, False)


def space_to_depth(x: Operand, block_size: int) -> Tensor:
    """Turn (N, C, H * r, W * r) into (N, r * r * C, H, W)."""
    return _space_to_channels(as_tensor(x), block_size, False)


@operator
def channel_shuffle(x: Operand, groups: int) -> Tensor:
    """Cut the channels of (N, C, ...) into groups, and interleave them."""
    x = as_tensor(x)
    check_rank(x.shape, "the input", 3, math.inf)
    members = _divided(x.shape[1], positive(groups, "groups"), x.shape)
    return reshape(swapaxes(reshape(x, (x.shape[0], groups, members, *x.shape[2:])), 1, 2), x.shape)


def _blocks(x: Tensor, block: Any, borders: Any, name: str) -> tuple[Shape, list[Sequence[int]], range]:
    """Return a block's shape, a border for each axis of x, and where a block's axes lie once they are split off."""
    widths = pairs(borders, name)
    check_rank(x.shape, "the input", len(widths) + 1, math.inf)
    first = x.ndim - len(widths)
    return (
        per_axis(block, "the block", len(widths)),
        [*[(0, 0)] * first, *widths],
        range(first + 1, x.ndim + len(widths), 2),
    )


@operator
def space_to_batch_nd(input_x: Operand, block_size: int | Sequence[int], paddings: Any) -> Tensor:
    """Pad the last axes and cut them into blocks. Each place in a block becomes a batch of its own."""
    x = as_tensor(input_x)
    block, widths, axes = _blocks(x, block_size, paddings, "paddings")
    x, first = pad_axes(x, widths), x.ndim - len(block)
    counts = [_divided(extent, step, x.shape) for extent, step in zip(x.shape[first:], block, strict=True)]
    parted = reshape(x, (*x.shape[:first], *itertools.chain(*zip(counts, block, strict=True))))
    return reshape(
        movedim(parted, axes, range(len(block))), (math.prod(block) * x.shape[0], *x.shape[1:first], *counts)
    )


@operator
def batch_to_space_nd(input_x: Operand, block_shape: int | Sequence[int], crops: Any) -> Tensor:
    """Undo `space_to_batch_nd`."""
    x = as_tensor(input_x)
    block, widths, axes = _blocks(x, block_shape, crops, "crops")
    batch, first = _divided(x.shape[0], math.prod(block), x.shape), x.ndim - len(block)
    parted = movedim(reshape(x, (*block, batch, *x.shape[1:])), range(len(block)), axes)
    extents = [count * step for count, step in zip(x.shape[first:], block, strict=True)]
    return pad_axes(reshape(parted, (batch, *x.shape[1:first], *extents)), [(-low, -high) for low, high in widths])


def _windows(image: Shape, kernel: Shape, dilation: Shape, stride: Shape) -> Tensor:
    """Return the flat positions in an image that sliding windows cover, as (kernel rows, columns, rows, columns)."""
    along = []
    for trailing, extent, length, gap, step in zip((1, 0), image, kernel, dilation, stride, strict=True):
        count = (extent - gap * (length - 1) - 1) // step + 1
        if count < 1:
            raise operator_error(ValueError, f"a kernel of {kernel}, dilated by {dilation}, does not fit in {image}")
        along.append(counting(length, trailing + 2) * gap + counting(count, trailing) * step)
    return along[0] * image[1] + along[1]


def _patches(x: Tensor, widths: Sequence[Sequence[int]], kernel: Shape, dilation: Shape, stride: Shape) -> Tensor:
    """Return the windows of padded (N, C, H, W), as (N, C, kernel rows, kernel columns, rows, columns)."""
    x = pad_axes(x, [(0, 0), (0, 0), *widths])
    return take(reshape(x, (*x.shape[:2], math.prod(x.shape[2:]))), _windows(x.shape[2:], kernel, dilation, stride), 2)


def _geometry(kernel_size: Any, dilation: Any, stride: Any) -> tuple[Shape, Shape, Shape]:
    return per_axis(kernel_size, "kernel_size", 2), per_axis(dilation, "dilation", 2), per_axis(stride, "stride", 2)


def im2col(x: Operand, kernel_size: Any, dilation: Any, padding: Any, stride: Any) -> Tensor:
    """Return the sliding windows of (N, C, H, W), as (N, C, places in a window, windows)."""
    x = as_tensor(x)
    check_rank(x.shape, "the input", 4)
    widths = [(width, width) for width in per_axis(padding, "padding", 2, least=0)]
    patches = _patches(x, widths, *_geometry(kernel_size, dilation, stride))
    return reshape(patches, (*x.shape[:2], math.prod(patches.shape[2:4]), math.prod(patches.shape[4:])))


@operator
def unfold(input: Operand, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> Tensor:
    """Return the sliding windows of (N, C, H, W), as (N, C * places in a window, windows)."""
    return im2col(input, kernel_size, dilation, padding, stride).flatten(1, 2)


@operator
def col2im(
    input_x: Operand, output_size: Any, kernel_size: Any, dilation: Any, padding_value: Any, stride: Any
) -> Tensor:
    """Add up sliding windows, given as (N, C, places in a window, windows), into images."""
    x, widths = as_tensor(input_x), per_axis(padding_value, "padding", 2, least=0)
    image = tuple(
        extent + 2 * width for extent, width in zip(per_axis(output_size, "output_size", 2), widths, strict=True)
    )
    places = _windows(image, *_geometry(kernel_size, dilation, stride))
    if x.shape[2:] != (wanted := (math.prod(places.shape[:2]), math.prod(places.shape[2:]))):
        raise operator_error(ValueError, f"expected {wanted[1]} windows of {wanted[0]} places, not shape {x.shape}")
    blank = zeros((*x.shape[:2], math.prod(image)), x.dtype)
    sums = scatter_along(blank, reshape(places, (1, 1, places.size)), x.flatten(2), 2, "add")
    return pad_axes(reshape(sums, (*x.shape[:2], *image)), [(-width, -width) for width in (0, 0, *widths)])


@operator
def fold(
    input: Operand, output_size: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Tensor:
    """Add up sliding windows, given as `unfold` returns them, into images."""
    x, places = as_tensor(input), math.prod(per_axis(kernel_size, "kernel_size", 2))
    check_rank(x.shape, "the input", 3)
    windows = reshape(x, (x.shape[0], _divided(x.shape[1], places, x.shape), places, x.shape[2]))
    return col2im(windows, output_size, kernel_size, dilation, padding, stride)


def extract_image_patches(x: Operand, kernel: Shape, stride: Shape, dilation: Shape, is_same: bool) -> Tensor:
    """Return the windows of (N, C, H, W), as (N, places in a window * C, rows, columns).

    If `is_same`, zeros around the image make room for a window at every stride.
    """
    x = as_tensor(x)
    check_rank(x.shape, "the input", 4)
    missing = [
        max(gap * (length - 1) - (extent - 1) % step, 0) * is_same
        for extent, length, gap, step in zip(x.shape[2:], kernel, dilation, stride, strict=True)
    ]
    patches = _patches(x, [(total // 2, total - total // 2) for total in missing], kernel, dilation, stride)
    return movedim(patches, 1, 3).flatten(1, 3)
