"""Reading images at coordinates that are tensors themselves."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

from ...compiler.ir.node import Shape
from ...errors import operator_error
from ...frontend.tensor.promotion import FLOAT32, INT64, Operand, as_tensor, convert, in_dtype, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ..arguments import check_rank, flag, one_of, per_axis, sizes
from ..assignment import stop_gradient
from ..composition import operator, strong_zeros
from ..index.indexing import checked_index, take
from ..linalg.matrix_product import matmul
from ..math.logic import masked_fill, select
from ..shape.arranging import movedim
from ..shape.creation import counting
from ..shape.movement import expand_dims, reshape, unstack

# Along one axis, the pixels that make up each point: their positions, as whole floats, and weights that add up to 1.
Taps: TypeAlias = "list[tuple[Tensor, Tensor | float]]"

_FAR = 2.0**60  # Beyond every image. Arithmetic on it stays finite, so it reads the padding and not NaN.
_MOST_SAMPLES = 2**24  # More elements than this are worth avoiding in `roi_align`.


def _linear(coordinate: Tensor) -> Taps:
    below = coordinate.floor()
    return [(below, 1 - (coordinate - below)), (below + 1, coordinate - below)]


def _cubic(coordinate: Tensor) -> Taps:
    """Return Keys's cubic convolution, with a slope of -0.75."""
    below = coordinate.floor()
    fraction, rest = coordinate - below, 1 - (coordinate - below)
    near = [(1.25 * distance - 2.25) * distance * distance + 1 for distance in (fraction, rest)]
    weights = [-0.75 * fraction * rest * rest, *near, -0.75 * rest * fraction * fraction]
    return [(below + step, weight) for step, weight in enumerate(weights, start=-1)]


def _sample(images: Tensor, numbers: Tensor, taps: Sequence[Taps]) -> Tensor:
    """Blend pixels of the images (N, ..., C) with these numbers, into (points..., C). Beyond an image lies zero."""
    pixels = reshape(images, (math.prod(images.shape[:-1]), images.shape[-1]))
    return _blend(pixels, list(zip(images.shape[1:-1], taps, strict=True)), numbers, as_tensor(True))


def _blend(pixels: Tensor, axes: list[tuple[int, Taps]], row: Tensor, is_inside: Tensor) -> Tensor:
    """Blend along the remaining axes, each given by its extent and its taps. `row` counts those before them."""
    if not axes:
        return take(pixels, select(is_inside, row, -1), 0)
    (extent, taps), *later = axes
    first, *others = (
        _blend(pixels, later, row * extent + convert(at, INT64), is_inside & (at >= 0) & (at < extent))
        for at, _ in taps
    )
    # Adding differences to the first tap keeps a constant image exactly constant.
    weighted = zip(others, taps[1:], strict=True)
    return sum(((other - first) * expand_dims(weight, -1) for other, (_, weight) in weighted), first)


def _inside(coordinate: Tensor, extent: int, padding_mode: str, align_corners: bool) -> Tensor:
    """Bring a coordinate into the image, unless the padding is "zeros"."""
    if padding_mode == "reflection":
        edge, span = (0, max(extent - 1, 1)) if align_corners else (-0.5, extent)
        coordinate = edge + span - abs((coordinate - edge) % (2 * span) - span)
    return coordinate if padding_mode == "zeros" else coordinate.clamp(0, extent - 1)


@operator
@strong_zeros
def grid_sample(
    input: Operand,
    grid: Operand,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """Read (N, C, [D,] H, W) at the points (N, ..., (x, y[, z])) of a grid, on which an image spans -1 to 1."""
    x, points = as_tensor(input), as_tensor(grid)
    check_rank(x.shape, "the input", 4, 5)
    if points.ndim != x.ndim or (points.shape[0], points.shape[-1]) != (x.shape[0], x.ndim - 2):
        raise operator_error(ValueError, f"a grid of shape {points.shape} does not suit images of shape {x.shape}")
    one_of(mode, "mode", "bilinear", "nearest", "bicubic")
    one_of(padding_mode, "padding_mode", "zeros", "border", "reflection")
    images, is_aligned = movedim(widened(x), 1, -1), bool(align_corners)
    taps: list[Taps] = []
    for extent, unit in zip(x.shape[2:], unstack(convert(points, dtype_of(images)), -1)[::-1], strict=True):
        unit = unit.clamp(-_FAR, _FAR)
        coordinate = (unit + 1) / 2 * (extent - 1) if is_aligned else ((unit + 1) * extent - 1) / 2
        if mode == "bicubic":
            taps.append([(_inside(at, extent, padding_mode, is_aligned), weight) for at, weight in _cubic(coordinate)])
        else:
            coordinate = _inside(coordinate, extent, padding_mode, is_aligned)
            taps.append(_linear(coordinate) if mode == "bilinear" else [(coordinate.round(), 1.0)])
    return convert(movedim(_sample(images, counting(x.shape[0], x.ndim - 2), taps), -1, 1), dtype_of(x))


@operator
def affine_grid(theta: Operand, size: Sequence[int], align_corners: bool = False) -> Tensor:
    """Return the grid for `grid_sample` that applies the matrices (N, 2, 3) or (N, 3, 4) to images of a size."""
    matrices, shape = as_tensor(theta), sizes(size, "size")
    if len(shape) not in (4, 5) or matrices.shape != (shape[0], len(shape) - 2, len(shape) - 1):
        raise operator_error(ValueError, f"theta of shape {matrices.shape} does not suit size {shape}")
    *columns, grid = unstack(reshape(widened(matrices), (shape[0], *(1,) * (len(shape) - 2), *matrices.shape[1:])), -1)
    for place, (column, extent) in enumerate(zip(columns, shape[::-1], strict=False)):
        steps = 2 * counting(extent, place + 1, dtype_of(column)) + (1 - extent)
        grid = grid + column * (steps / max(extent - flag(align_corners, "align_corners"), 1))
    return convert(grid, dtype_of(matrices))


def _crop_taps(low: Tensor, high: Tensor, extent: int, size: int, trailing: int, method: str) -> tuple[Taps, Tensor]:
    """Return the taps of `size` points between two sides of each box, and which of those lie in the image."""
    steps = counting(size, trailing, dtype_of(low))
    if size > 1:  # The last point is set apart, so that rounding cannot push it off the image's edge.
        stride = (high - low) * (extent - 1) / (size - 1)
        coordinate = select(steps == size - 1, high * (extent - 1), low * (extent - 1) + steps * stride)
    else:
        coordinate = (low + high) / 2 * (extent - 1)
    is_inside = (coordinate >= 0) & (coordinate <= extent - 1)
    if method == "bilinear_v2":  # The box is cut out in whole pixels, and then resized.
        first = (low * extent).trunc()
        length = ((high * extent).trunc() - first + 1).clamp(1)
        coordinate = (first + ((steps + 0.5) * (length / size) - 0.5).clamp(0).minimum(length - 1)).clamp(0, extent - 1)
    coordinate = select(is_inside, coordinate, 0)
    return [((coordinate + 0.5).floor(), 1.0)] if method == "nearest" else _linear(coordinate), is_inside


@operator
@strong_zeros
def crop_and_resize(
    image: Operand,
    boxes: Operand,
    box_indices: Operand,
    crop_size: Sequence[int],
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Tensor:
    """Resize the boxes (y1, x1, y2, x2), given as fractions of images (N, H, W, C), into float32 crops of one size."""
    images, corners, numbers = as_tensor(image), as_tensor(boxes), as_tensor(box_indices)
    check_rank(images.shape, "the image", 4)
    if numbers.ndim != 1 or corners.shape != (numbers.size, 4):
        raise operator_error(ValueError, f"needs boxes (n, 4) and n indices, not {corners.shape} and {numbers.shape}")
    one_of(method, "method", "bilinear", "nearest", "bilinear_v2")
    height, width = per_axis(crop_size, "crop_size", 2)
    top, left, bottom, right = unstack(reshape(convert(corners, FLOAT32), (numbers.size, 1, 1, 4)), -1)
    rows, has_row = _crop_taps(top, bottom, images.shape[1], height, 1, method)
    columns, has_column = _crop_taps(left, right, images.shape[2], width, 0, method)
    numbers = reshape(checked_index(numbers, images.shape[0], negative=False), top.shape)
    crops = _sample(convert(images, FLOAT32), numbers, [rows, columns])
    return masked_fill(crops, ~expand_dims(has_row & has_column, -1), extrapolation_value)


def _bin_taps(
    start: Tensor, length: Tensor, extent: int, bins: int, samples: int, trailing: int
) -> tuple[Taps, Tensor]:
    """Return the taps of the samples in each bin along one side of each region, and how many samples a bin has."""
    dtype, width = dtype_of(start), length / bins
    counts = in_dtype(samples, dtype) if samples > 0 else width.ceil().clamp(1)
    most = samples if samples > 0 else int(counts.amax()) if counts.size else 1
    steps = counting(most, trailing, dtype)
    coordinate = start + width * (counting(bins, trailing + 1, dtype) + (steps + 0.5) / counts)
    counted = (steps < counts) & (coordinate >= -1) & (coordinate <= extent)
    # At -2 both taps read the zero outside.
    return _linear(select(counted, coordinate.clamp(0, extent - 1), -2)), counts


def _shares(taps: Taps, counts: Tensor, extent: int, bins: int) -> Tensor:
    """Return the share of each pixel of one side in each bin's mean, as (regions, bins, extent)."""
    pixels = counting(extent, dtype=dtype_of(counts))
    near, far = (select(expand_dims(at, -1) == pixels, expand_dims(weight / counts, -1), 0) for at, weight in taps)
    return reshape(near + far, (counts.shape[0], bins, -1, extent)).sum(2)


def _pooled_by_products(images: Tensor, numbers: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Weigh the rows and then the columns of (N, H, W, C) by their `_shares`, into (regions, bins, bins, C)."""
    (count, height, width, channels), (regions, bins, _) = images.shape, rows.shape
    is_own = reshape(numbers, (regions, 1, 1, 1)) == counting(count, 1)
    all_rows = reshape(select(is_own, expand_dims(rows, 2), 0), (regions * bins, count * height))
    strips = matmul(all_rows, reshape(images, (count * height, width * channels)))
    return matmul(expand_dims(columns, 1), reshape(strips, (regions, bins, width, channels)))


@strong_zeros
def roi_align(features: Operand, rois: Operand, bins: Shape, scale: float, samples: int, end_mode: int) -> Tensor:
    """Average bilinear samples of (N, C, H, W) in each bin of the regions (image, x1, y1, x2, y2).

    A bin has `samples` of them along each side, or one for each pixel if that is not positive. With an `end_mode` of 1
    a region includes its last pixel; with 2, pixels have their centres at halves.
    """
    x, regions = as_tensor(features), stop_gradient(as_tensor(rois))
    check_rank(x.shape, "features", 4)
    if regions.shape[1:] != (5,):
        raise operator_error(ValueError, f"rois must have shape (n, 5), not {regions.shape}")
    images = movedim(widened(x), 1, -1)
    number, left, top, right, bottom = unstack(
        reshape(convert(regions, dtype_of(images)), (regions.shape[0], 1, 1, 1, 1, 5)), -1
    )
    sides = []
    for axis, (low, high) in enumerate([(top, bottom), (left, right)]):
        start, length = low * scale - 0.5 * (end_mode == 2), (high + (end_mode == 1)) * scale - low * scale
        length = length if end_mode else length.clamp(1)
        sides.append(_bin_taps(start, length, x.shape[2 + axis], bins[axis], samples, 2 - 2 * axis))
    (rows, row_count), (columns, column_count) = sides
    numbers = checked_index(convert(number, INT64), x.shape[0], negative=False)
    count, row_samples, column_samples = regions.shape[0], rows[0][0].shape[2], columns[0][0].shape[4]
    per_strip = row_samples * bins[1] * column_samples
    if per_strip > x.shape[3] and count * bins[0] * per_strip * x.shape[1] > _MOST_SAMPLES:
        # Every region gets as many samples as the largest one has, which can take more memory than there is.
        shares = _shares(rows, row_count, x.shape[2], bins[0]), _shares(columns, column_count, x.shape[3], bins[1])
        means = _pooled_by_products(images, numbers, *shares)
    else:
        means = (_sample(images, numbers, [rows, columns]) / expand_dims(row_count * column_count, -1)).sum((2, 4))
    return convert(movedim(means, -1, 1), dtype_of(x))
