"""Placing elements by index, in a new tensor.

Here `combine` is one of the ways of `scatter_along`, or "sub" or "div". Of duplicates in a "set", the last wins.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.node import Shape
from ...compiler.ir.types import broadcast_shapes
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import BOOL, INT64, Operand, as_tensor, convert, in_dtype, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import float_limits, is_floating, kind_of
from ..arguments import extent, integer, one_axis, one_of, positive
from ..composition import operator, strong_zeros
from ..host import require
from ..math.logic import masked_fill, select
from ..shape.arranging import ravel
from ..shape.creation import counting, full, integer_tensor, zeros
from ..shape.movement import broadcast_to, concat, reshape, slice_along, stack
from ..shape.paddings import pad_axes
from .gathering import corner, rows_at
from .indexing import checked_index, scatter_along, take


@strong_zeros
def _combined(base: Tensor, index: Tensor, updates: Tensor, axis: int, combine: str) -> Tensor:
    if combine == "sub":
        return scatter_along(base, index, -updates, axis, "add")
    if combine != "div":
        return scatter_along(base, index, updates, axis, combine)
    # Divisions in turn come to one by the product, also where they truncate. A wide dtype keeps that in range.
    dtype = dtype_of(base)
    wide = np.dtype(f"{kind_of(dtype)}8")
    divisors = scatter_along(full(base.shape, 1, dtype=wide), index, convert(updates, wide), axis, "mul")
    return convert(apply(p.div, convert(base, wide), divisors), dtype)


def _updates_for(base: Tensor, updates: Operand, shape: Shape) -> Tensor:
    """Return updates in the dtype of `base`. They must have `shape`, or be a scalar."""
    values = in_dtype(updates, dtype_of(base))
    if values.shape not in (shape, ()):
        raise operator_error(ValueError, f"the updates must have shape {shape}, not {values.shape}")
    return values if values.shape == shape else broadcast_to(values, shape)


def place_slices(base: Tensor, index: Tensor, updates: Operand, axis: int, combine: str) -> Tensor:
    """Combine updates into the slices that `take(base, index, axis)` would pick. The index is not checked."""
    before, after = base.shape[:axis], base.shape[axis + 1 :]
    values = reshape(_updates_for(base, updates, (*before, *index.shape, *after)), (*before, index.size, *after))
    return _combined(base, reshape(index, (*(1,) * axis, index.size, *(1,) * len(after))), values, axis, combine)


def scatter_slices(
    base: Operand, indices: Operand, updates: Operand, combine: str, axis: int = 0, negative: bool = False
) -> Tensor:
    """Combine updates into the slices along an axis that `indices` names."""
    x = as_tensor(base)
    axis = one_axis(axis, x.shape)
    return place_slices(x, checked_index(as_tensor(indices), x.shape[axis], negative), updates, axis, combine)


def scatter_points(base: Operand, indices: Operand, updates: Operand, combine: str) -> Tensor:
    """Combine updates into the elements or slices that `gather_nd` would pick."""
    x = as_tensor(base)
    return reshape(place_slices(*rows_at(x, indices), updates, 0, combine), x.shape)


def scatter_elements(base: Operand, axis: int, index: Operand, source: Operand, combine: str) -> Tensor:
    """Combine a scalar, or as much of a tensor as `index` covers, into what `gather_elements` would pick."""
    x, index = as_tensor(base), as_tensor(index)
    axis, values = one_axis(axis, x.shape), in_dtype(source, dtype_of(x))
    values = corner(values, index.shape) if values.ndim else broadcast_to(values, index.shape)
    positions = checked_index(index, x.shape[axis])
    widths = [(0, whole - part) for whole, part in zip(x.shape, corner(x, index.shape, axis).shape, strict=True)]
    if any(map(any, widths)):  # Where the index falls short of x, it is extended with positions that are dropped.
        positions, values = pad_axes(positions, widths, value=-1), pad_axes(values, widths)
    return scatter_along(x, positions, values, axis, combine)


@operator
def scatter(input: Operand, axis: int, index: Operand, src: Operand) -> Tensor:
    """Return the input with `src` in place of what `gather_elements` would pick."""
    return scatter_elements(input, axis, index, src, "set")


@operator
def tensor_scatter_elements(
    input_x: Operand, indices: Operand, updates: Operand, axis: int = 0, reduction: str = "none"
) -> Tensor:
    """Return the input with updates put at, or with "add" added to, what `gather_elements` would pick."""
    combine = "set" if one_of(reduction, "reduction", "none", "add") == "none" else "add"
    return scatter_elements(input_x, axis, indices, updates, combine)


@operator
def scatter_nd(indices: Operand, updates: Operand, shape: Sequence[int]) -> Tensor:
    """Add updates into zeros of a shape, where `gather_nd` would pick. Bools add up to whether any is true."""
    values = as_tensor(updates)
    return scatter_points(zeros(shape, values.dtype), indices, values, "maximum" if dtype_of(values) == BOOL else "add")


@operator
def tensor_scatter_update(input_x: Operand, indices: Operand, updates: Operand) -> Tensor:
    """In a copy of the input, put updates at what `gather_nd` would pick."""
    return scatter_points(input_x, indices, updates, "set")


@operator
def tensor_scatter_add(input_x: Operand, indices: Operand, updates: Operand) -> Tensor:
    """In a copy of the input, add updates to what `gather_nd` would pick."""
    return scatter_points(input_x, indices, updates, "add")


@operator
def tensor_scatter_sub(input_x: Operand, indices: Operand, updates: Operand) -> Tensor:
    """In a copy of the input, subtract updates from what `gather_nd` would pick."""
    return scatter_points(input_x, indices, updates, "sub")


@operator
def tensor_scatter_mul(input_x: Operand, indices: Operand, updates: Operand) -> Tensor:
    """In a copy of the input, multiply by updates what `gather_nd` would pick."""
    return scatter_points(input_x, indices, updates, "mul")


@operator
def tensor_scatter_div(input_x: Operand, indices: Operand, updates: Operand) -> Tensor:
    """In a copy of the input, divide by updates what `gather_nd` would pick."""
    return scatter_points(input_x, indices, updates, "div")


@operator
def tensor_scatter_max(input_x: Operand, indices: Operand, updates: Operand) -> Tensor:
    """In a copy of the input, raise to at least the updates what `gather_nd` would pick."""
    return scatter_points(input_x, indices, updates, "maximum")


@operator
def tensor_scatter_min(input_x: Operand, indices: Operand, updates: Operand) -> Tensor:
    """In a copy of the input, lower to at most the updates what `gather_nd` would pick."""
    return scatter_points(input_x, indices, updates, "minimum")


@operator
def index_fill(x: Operand, axis: int, index: Operand, value: Operand) -> Tensor:
    """Return the input with one value in the slices along an axis that `index` names."""
    return scatter_slices(x, ravel(index), reshape(in_dtype(value, dtype_of(as_tensor(x))), ()), "set", axis, True)


@operator
def index_put(input: Operand, indices: Sequence[Operand], values: Operand, accumulate: bool = False) -> Tensor:
    """Return the input with values put at, or added to, `input[indices]`."""
    x = as_tensor(input)
    parts: list[Tensor] = []
    for index in map(as_tensor, indices):
        parts += index.nonzero(as_tuple=True) if dtype_of(index) == BOOL else [index]
    if not 0 < len(parts) <= x.ndim:
        raise operator_error(ValueError, f"{len(parts)} indices cannot point into shape {x.shape}")
    shape = broadcast_shapes(*(part.shape for part in parts))
    coordinates = [broadcast_to(checked_index(*pair), shape) for pair in zip(parts, x.shape, strict=False)]
    updates = broadcast_to(in_dtype(values, dtype_of(x)), shape + x.shape[len(parts) :])
    return scatter_points(x, stack(coordinates, -1), updates, "add" if accumulate else "set")


@operator
def slice_scatter(
    input: Operand, src: Operand, axis: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    """Return the input with `src` in place of start:end:step along an axis."""
    x = as_tensor(input)
    axis = one_axis(axis, x.shape)
    return place_slices(
        x, slice_along(counting(x.shape[axis]), 0, start, end, positive(step, "step")), src, axis, "set"
    )


@operator
def select_scatter(input: Operand, src: Operand, axis: int, index: int) -> Tensor:
    """Return the input with `src` in place of one slice along an axis."""
    return scatter_slices(input, integer(index, "index"), src, "set", axis, negative=True)


@operator
def inplace_update(x: Operand, v: Operand, indices: Any) -> Tensor:
    """Return a copy of x with v in the rows that `indices` names."""
    return scatter_slices(x, ravel(indices), v, "set", negative=True)


@operator
def inplace_add(x: Operand, v: Operand, indices: Any) -> Tensor:
    """Return a copy of x with v added to the rows that `indices` names."""
    return scatter_slices(x, ravel(indices), v, "add", negative=True)


@operator
def inplace_sub(x: Operand, v: Operand, indices: Any) -> Tensor:
    """Return a copy of x with v subtracted from the rows that `indices` names."""
    return scatter_slices(x, ravel(indices), v, "sub", negative=True)


@operator
def masked_scatter(input: Operand, mask: Operand, source: Operand) -> Tensor:
    """Return the input with the elements of `source`, in order, where the mask holds."""
    x = as_tensor(input)
    is_set, values = ravel(broadcast_to(mask, x.shape)), ravel(in_dtype(source, dtype_of(x)))
    counts = apply(p.scan, convert(is_set, INT64), axis=0, combine="add")
    require(
        counts <= values.size, ValueError, "the mask selects more than the %s elements of the source", None, values.size
    )
    return reshape(select(is_set, take(values, counts - 1, 0), ravel(x)), x.shape)


def _segments(x: Tensor, segment_ids: Operand, num_segments: int, start: float, combine: str) -> Tensor:
    """Combine the slices of each segment into `start`. A negative id belongs to none."""
    ids, count = integer_tensor(segment_ids, "segment_ids"), extent(num_segments, "num_segments", 0)
    if x.shape[: ids.ndim] != ids.shape:
        raise operator_error(ValueError, f"shape {x.shape} does not begin with that of segment_ids, {ids.shape}")
    require(ids < count, IndexError, "segment id {} is out of range for %s segments", ids, count)
    terms = widened(x) if is_floating(dtype_of(x)) else x
    base = full((count, *x.shape[ids.ndim :]), start, dtype=terms.dtype)
    return convert(place_slices(base, ids, terms, 0, combine), dtype_of(x))


def _limits(x: Tensor) -> tuple[float, float]:
    """Return the least and the greatest value of a tensor's dtype, short of infinity."""
    if is_floating(dtype_of(x)):
        largest = float(float_limits(dtype_of(x)).max)
        return -largest, largest
    return (0, 1) if dtype_of(x) == BOOL else (np.iinfo(dtype_of(x)).min, np.iinfo(dtype_of(x)).max)


def _segment_extremes(x: Tensor, segment_ids: Operand, num_segments: int, empty: float, combine: str) -> Tensor:
    if not is_floating(dtype_of(x)):
        return _segments(x, segment_ids, num_segments, empty, combine)
    # Starting from the finite `empty` would hide a segment that holds only infinities.
    extremes = _segments(x, segment_ids, num_segments, math.copysign(math.inf, empty), combine)
    shape = as_tensor(segment_ids).shape
    members = full(shape + (1,) * (x.ndim - len(shape)), 1)
    return masked_fill(extremes, _segments(members, segment_ids, num_segments, 0, "add") == 0, empty)


@operator
def unsorted_segment_sum(input_x: Operand, segment_ids: Operand, num_segments: int) -> Tensor:
    """Add up the slices that have the same id. Those with a negative id are left out."""
    return _segments(as_tensor(input_x), segment_ids, num_segments, 0, "add")


@operator
def unsorted_segment_prod(x: Operand, segment_ids: Operand, num_segments: int) -> Tensor:
    """Multiply the slices that have the same id. Those with a negative id are left out."""
    return _segments(as_tensor(x), segment_ids, num_segments, 1, "mul")


@operator
def unsorted_segment_max(x: Operand, segment_ids: Operand, num_segments: int) -> Tensor:
    """Return the largest of the slices that have the same id. An empty segment gets the least finite value."""
    return _segment_extremes(as_tensor(x), segment_ids, num_segments, _limits(as_tensor(x))[0], "maximum")


@operator
def unsorted_segment_min(x: Operand, segment_ids: Operand, num_segments: int) -> Tensor:
    """Return the smallest of the slices that have the same id. An empty segment gets the greatest finite value."""
    return _segment_extremes(as_tensor(x), segment_ids, num_segments, _limits(as_tensor(x))[1], "minimum")


def dynamic_stitch(indices: Sequence[Operand], data: Sequence[Operand]) -> Tensor:
    """Interleave tensors: row indices[m][i] of the result is data[m][i]."""
    numbers, pieces = [integer_tensor(index, "indices") for index in indices], list(map(as_tensor, data))
    if [index.shape for index in numbers] != [x.shape[: index.ndim] for index, x in zip(numbers, pieces, strict=False)]:
        raise operator_error(ValueError, "the shape of each tensor of data must begin with that of its indices")
    rows = concat([reshape(x, (index.size, *x.shape[index.ndim :])) for index, x in zip(numbers, pieces, strict=True)])
    places = concat([ravel(index) for index in numbers])
    count = max(int(places.amax()) + 1, 0) if places.size else 0
    return scatter_slices(zeros((count, *rows.shape[1:]), rows.dtype), places, rows, "set")
