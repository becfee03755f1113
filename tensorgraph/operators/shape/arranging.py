"""Moving axes, and cutting and joining tensors, in the ways that NumPy and its kin have names for."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from ...errors import operator_error
from ...frontend import tree
from ...frontend.tensor.extremes import unpaired
from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ...frontend.tensor.views import viewing
from ..arguments import (
    Axes,
    at_least,
    check_rank,
    distinct_axes,
    extent,
    extents,
    integer,
    integers,
    one_axis,
    positive,
    sizes,
)
from ..composition import operator
from .creation import meshgrid
from .movement import broadcast_to, concat, expand_dims, flip, reshape, slice_along, stack, swapaxes, transpose, unstack


@operator
def movedim(x: Operand, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """Move some axes to new places. The others keep their order."""
    x = as_tensor(x)
    sources, destinations = distinct_axes(source, x.shape), distinct_axes(destination, x.shape)
    if len(sources) != len(destinations):
        raise operator_error(ValueError, f"source {source} and destination {destination} differ in length")
    moved = dict(zip(destinations, sources, strict=True))
    others = (axis for axis in range(x.ndim) if axis not in sources)
    return transpose(x, [moved[place] if place in moved else next(others) for place in range(x.ndim)])


@viewing
@operator
def swapdims(input: Operand, dim0: int, dim1: int) -> Tensor:
    """Exchange two axes."""
    return swapaxes(input, dim0, dim1)


@viewing
@operator
def permute(input: Operand, axis: Sequence[int]) -> Tensor:
    """Put the axes in this order."""
    return transpose(input, axis)


@viewing
@operator
def t(input: Operand) -> Tensor:
    """Transpose a matrix. A tensor of lower rank stays as it is."""
    check_rank(as_tensor(input).shape, "the input", 0, 2)
    return transpose(input)


@operator
def ravel(input: Operand) -> Tensor:
    """Return the elements along one axis."""
    return reshape(input, as_tensor(input).size)


@viewing
@operator
def view_as(input: Operand, other: Tensor) -> Tensor:
    """Arrange the same elements in another tensor's shape."""
    return reshape(input, other.shape)


def expand(input_x: Operand, size: Sequence[int]) -> Tensor:
    """Repeat along new leading axes and axes of extent 1. An entry of -1 keeps the input's extent."""
    return broadcast_to(input_x, size)


@operator
def expand_as(input: Operand, other: Tensor) -> Tensor:
    """Broadcast to another tensor's shape."""
    return broadcast_to(input, other.shape)


def deepcopy(input_x: Operand) -> Tensor:
    """Return the same elements, in memory of their own."""
    return as_tensor(input_x).copy()


def identity(input_x: Any) -> Any:
    """Return a copy of a tensor. A tuple, a list or a dict of tensors, such as gradients, is returned as it is."""
    if tree.is_container(input_x):
        leaves = tree.flatten(input_x)[0]
        if not leaves or any(isinstance(leaf, Tensor) for leaf in leaves):
            return input_x
    return deepcopy(input_x)


def reverse(x: Operand, axis: Sequence[int]) -> Tensor:
    """Reverse the order along some axes."""
    return flip(x, axis)


@operator
def fliplr(input: Operand) -> Tensor:
    """Reverse the order along axis 1."""
    return flip(input, (1,))


@operator
def flipud(input: Operand) -> Tensor:
    """Reverse the order along axis 0."""
    return flip(input, (0,))


@operator
def roll(input: Operand, shifts: int | Sequence[int], dims: Axes = None) -> Tensor:
    """Shift along axes, by default along the flattened tensor. What leaves at one end enters at the other."""
    x = as_tensor(input)
    if dims is None:
        return reshape(roll(ravel(x), shifts, 0), x.shape)
    distances, axes = extents(shifts, "shifts"), [one_axis(axis, x.shape) for axis in integers(dims, "dims")]
    if len(distances) != len(axes):
        raise operator_error(ValueError, f"shifts {shifts} and dims {dims} differ in length")
    for distance, axis in zip(distances, axes, strict=True):
        cut = -distance if abs(distance) <= x.shape[axis] else -distance % max(x.shape[axis], 1)
        x = concat([slice_along(x, axis, cut), slice_along(x, axis, 0, cut)], axis)
    return x


@operator
def rot90(input: Operand, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """Turn by k right angles, from the first of two axes toward the second."""
    x = as_tensor(input)
    axes, turns = distinct_axes(dims, x.shape), integer(k, "k") % 4
    if len(axes) != 2:
        raise operator_error(ValueError, f"dims must be two axes, not {dims}")
    flipped = flip(x, ((), axes[1:], axes, axes[:1])[turns])
    return swapaxes(flipped, *axes) if turns % 2 else flipped


@viewing
@operator
def narrow(input: Operand, axis: int, start: int, length: int) -> Tensor:
    """Return `length` positions along an axis, from `start`, which may count from the end."""
    x = as_tensor(input)
    axis, first = one_axis(axis, x.shape), extent(start, "start")
    first += x.shape[axis] if first < 0 else 0
    stop = first + extent(length, "length", 0)
    if first < 0 or stop > x.shape[axis]:
        raise operator_error(ValueError, f"{length} positions from {start} do not fit axis {axis} of shape {x.shape}")
    return slice_along(x, axis, first, stop)


@operator
def slice_(input_x: Operand, begin: Sequence[int], size: Sequence[int]) -> Tensor:
    """Return the block of a size that starts at `begin`. A size of -1 reaches to the end."""
    x, starts, lengths = as_tensor(input_x), sizes(begin, "begin"), extents(size, "size")
    if not len(starts) == len(lengths) == x.ndim:
        raise operator_error(ValueError, f"begin {starts} and size {lengths} must cover each axis of shape {x.shape}")
    for axis, (start, length) in enumerate(zip(starts, lengths, strict=True)):
        x = narrow(x, axis, start, x.shape[axis] - start if length == -1 else length)
    return x


@operator
def strided_slice(
    input_x: Operand,
    begin: Sequence[int],
    end: Sequence[int],
    strides: Sequence[int],
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Tensor:
    """Index by begin[i]:end[i]:strides[i]. Bit i of a mask drops a bound, or makes that part ..., None or begin[i]."""
    starts, stops, steps = extents(begin, "begin"), extents(end, "end"), integers(strides, "strides")
    if not len(starts) == len(stops) == len(steps):
        raise operator_error(ValueError, f"begin {starts}, end {stops} and strides {steps} differ in length")
    if 0 in steps:
        raise operator_error(ValueError, f"strides {steps} must not hold 0")
    for mask in (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask):
        at_least(mask, "a mask", 0)
    if ellipsis_mask.bit_count() > 1:
        raise operator_error(ValueError, f"ellipsis_mask {ellipsis_mask:#b} has more than one bit")
    index: list[Any] = []
    for place, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
        bit = 1 << place
        if (ellipsis_mask | new_axis_mask) & bit:
            index.append(... if ellipsis_mask & bit else None)
        elif shrink_axis_mask & bit:
            index.append(start)
        else:
            index.append(slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step))
    return as_tensor(input_x)[tuple(index)]


def unbind(input: Operand, dim: int = 0) -> tuple[Tensor, ...]:
    """Return the slices along an axis."""
    return unstack(input, dim)


@operator
def tensor_split(input: Operand, indices_or_sections: int | Sequence[int], axis: int = 0) -> tuple[Tensor, ...]:
    """Cut into so many pieces, the longer ones first, or before each of the listed positions."""
    x = as_tensor(input)
    axis = one_axis(axis, x.shape)
    if isinstance(indices_or_sections, tuple | list) or as_tensor(indices_or_sections).ndim:
        cuts = integers(indices_or_sections, "indices_or_sections")
    else:
        count = positive(indices_or_sections, "indices_or_sections")
        length, longer = divmod(x.shape[axis], count)
        cuts = tuple(number * length + min(number, longer) for number in range(1, count))
    return tuple(slice_along(x, axis, *ends) for ends in itertools.pairwise((0, *cuts, x.shape[axis])))


def vsplit(input: Operand, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """Cut as `tensor_split` does, along axis 0."""
    return tensor_split(input, indices_or_sections, 0)


@operator
def hsplit(input: Operand, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """Cut as `tensor_split` does, along axis 1, or along a vector."""
    return tensor_split(input, indices_or_sections, 0 if as_tensor(input).ndim == 1 else 1)


def dsplit(input: Operand, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """Cut as `tensor_split` does, along axis 2."""
    return tensor_split(input, indices_or_sections, 2)


def _with_rank(inputs: Any, rank: int) -> Any:
    if isinstance(unpaired(inputs), tuple | list):
        return tuple(_with_rank(as_tensor(item), rank) for item in inputs)
    x = as_tensor(inputs)
    shape = (1,) * (min(rank, 2) - x.ndim) + x.shape
    return reshape(x, shape + (1,) * (rank - len(shape)))


@operator
def atleast_1d(inputs: Operand | Sequence[Operand]) -> Any:
    """Give a tensor, or each of a sequence, at least one axis."""
    return _with_rank(inputs, 1)


@operator
def atleast_2d(inputs: Operand | Sequence[Operand]) -> Any:
    """Give a tensor, or each of a sequence, at least two axes. A vector becomes a row."""
    return _with_rank(inputs, 2)


@operator
def atleast_3d(inputs: Operand | Sequence[Operand]) -> Any:
    """Give a tensor, or each of a sequence, at least three axes. A matrix gains a last one."""
    return _with_rank(inputs, 3)


@operator
def vstack(inputs: Sequence[Operand]) -> Tensor:
    """Join along axis 0, taking vectors as rows."""
    return concat(atleast_2d(inputs), 0)


def row_stack(tensors: Sequence[Operand]) -> Tensor:
    """Join along axis 0, taking vectors as rows."""
    return vstack(tensors)


@operator
def hstack(tensors: Sequence[Operand]) -> Tensor:
    """Join along axis 1, or join vectors end to end."""
    pieces = atleast_1d(tensors)
    return concat(pieces, 0 if all(piece.ndim == 1 for piece in pieces) else 1)


@operator
def dstack(tensors: Sequence[Operand]) -> Tensor:
    """Join along axis 2, which tensors of lower rank gain."""
    return concat(atleast_3d(tensors), 2)


@operator
def column_stack(tensors: Sequence[Operand]) -> Tensor:
    """Join along axis 1, taking vectors as columns."""
    return concat([expand_dims(piece, 1) if piece.ndim == 1 else piece for piece in atleast_1d(tensors)], 1)


@operator
def cartesian_prod(*inputs: Operand) -> Tensor:
    """Return a row for each way to choose one element from each vector."""
    return stack([ravel(grid) for grid in meshgrid(*inputs, indexing="ij")], 1)


def repeat_each(x: Tensor, count: int, axis: int) -> Tensor:
    """Put `count` copies of each slice along an axis in its place."""
    before, extent, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    copies = broadcast_to(expand_dims(x, axis + 1), (*before, extent, count, *after))
    return reshape(copies, (*before, extent * count, *after))


@operator
def repeat_elements(x: Operand, rep: int, axis: int = 0) -> Tensor:
    """Put `rep` copies of each slice along an axis in its place."""
    x = as_tensor(x)
    return repeat_each(x, positive(rep, "rep"), one_axis(axis, x.shape))
