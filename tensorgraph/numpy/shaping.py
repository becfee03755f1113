"""Rearranging, joining and splitting."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..compiler.ir.types import broadcast_shapes
from ..errors import operator_error
from ..frontend.tensor.tensor import Tensor
from ..operators.arguments import Axes, distinct_axes, integer, integers, one_axis, positive, sizes
from ..operators.index import gathering
from ..operators.shape import arranging, movement
from .operands import ArrayLike, _flat_or_along, asarray

Cuts = int | Sequence[int]


def size(a: ArrayLike, axis: int | None = None) -> int:
    """Return the number of elements, or the extent of one axis."""
    x = asarray(a)
    return x.size if axis is None else x.shape[one_axis(axis, x.shape)]


def reshape(x: ArrayLike, new_shape: int | Sequence[int]) -> Tensor:
    """Arrange the same elements in another shape, in which one entry may be -1."""
    return movement.reshape(asarray(x), new_shape)


def ravel(x: ArrayLike) -> Tensor:
    """Return the elements along one axis."""
    return arranging.ravel(asarray(x))


def expand_dims(a: ArrayLike, axis: int | Sequence[int]) -> Tensor:
    """Insert axes of extent 1, at these places of the result."""
    x = asarray(a)
    for place in sorted(distinct_axes(axis, x.shape, new=len(integers(axis, "axis")))):
        x = movement.expand_dims(x, place)
    return x


def squeeze(a: ArrayLike, axis: Axes = None) -> Tensor:
    """Remove axes, which must have extent 1; by default all that do."""
    x = asarray(a)
    if axis is not None and x.ndim and any(x.shape[number] != 1 for number in distinct_axes(axis, x.shape)):
        raise operator_error(ValueError, f"axis {axis} of shape {x.shape} does not have extent 1")
    return movement.squeeze(x, axis)


def transpose(a: ArrayLike, axes: Sequence[int] | None = None) -> Tensor:
    """Put the axes in this order, by default the reverse."""
    return movement.transpose(asarray(a), axes)


def swapaxes(x: ArrayLike, axis1: int, axis2: int) -> Tensor:
    """Exchange two axes."""
    return movement.swapaxes(asarray(x), axis1, axis2)


def moveaxis(a: ArrayLike, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """Move some axes to new places. The others keep their order."""
    return arranging.movedim(asarray(a), source, destination)


def rollaxis(x: ArrayLike, axis: int, start: int = 0) -> Tensor:
    """Move an axis to lie before the one that is now at `start`."""
    x = asarray(x)
    axis, place = one_axis(axis, x.shape), x.ndim if integer(start, "start") == x.ndim else one_axis(start, x.shape)
    return arranging.movedim(x, axis, place - (axis < place))


def broadcast_to(array: ArrayLike, shape: int | Sequence[int]) -> Tensor:
    """Repeat along new leading axes and axes of extent 1."""
    return movement.broadcast_to(asarray(array), sizes(shape))


def broadcast_arrays(*args: ArrayLike) -> list[Tensor]:
    """Broadcast the operands against each other."""
    tensors = list(map(asarray, args))
    shape = broadcast_shapes(*(x.shape for x in tensors)) if tensors else ()
    return [movement.broadcast_to(x, shape) for x in tensors]


def _each(function: Callable[[Tensor], Tensor], values: Sequence[ArrayLike]) -> Any:
    results = [function(asarray(value)) for value in values]
    return results[0] if len(results) == 1 else results


def atleast_1d(*arys: ArrayLike) -> Any:
    """Give each operand at least one axis."""
    return _each(arranging.atleast_1d, arys)


def atleast_2d(*arys: ArrayLike) -> Any:
    """Give each operand at least two axes. A vector becomes a row."""
    return _each(arranging.atleast_2d, arys)


def atleast_3d(*arys: ArrayLike) -> Any:
    """Give each operand at least three axes. A matrix gains a last one."""
    return _each(arranging.atleast_3d, arys)


def flip(m: ArrayLike, axis: Axes = None) -> Tensor:
    """Reverse the order along some axes, by default all."""
    x = asarray(m)
    return movement.flip(x, range(x.ndim) if axis is None else integers(axis, "axis"))


def flipud(m: ArrayLike) -> Tensor:
    """Reverse the order along axis 0."""
    return arranging.flipud(asarray(m))


def fliplr(m: ArrayLike) -> Tensor:
    """Reverse the order along axis 1."""
    return arranging.fliplr(asarray(m))


def roll(a: ArrayLike, shift: int | Sequence[int], axis: Axes = None) -> Tensor:
    """Shift along axes, by default along the flattened tensor. What leaves at one end enters at the other."""
    shifts = integers(shift, "shift")
    if axis is None:
        return arranging.roll(asarray(a), sum(shifts))
    axes = integers(axis, "axis")
    return arranging.roll(
        asarray(a), shifts * len(axes) if len(shifts) == 1 else shifts, axes * len(shifts) if len(axes) == 1 else axes
    )


def rot90(a: ArrayLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> Tensor:
    """Turn by k right angles, from the first of two axes toward the second."""
    return arranging.rot90(asarray(a), k, axes)


def tile(a: ArrayLike, reps: int | Sequence[int]) -> Tensor:
    """Repeat the whole tensor, so many times along each of its last axes."""
    return movement.tile(asarray(a), sizes(reps, "reps"))


def repeat(a: ArrayLike, repeats: Any, axis: int | None = None) -> Tensor:
    """Repeat each slice along an axis in its place, by default each element."""
    return gathering.repeat_interleave(asarray(a), repeats, axis)


def _pieces(arrays: Any) -> list[Tensor]:
    if not isinstance(arrays, tuple | list) and not getattr(arrays, "ndim", 0):
        raise operator_error(TypeError, f"expected a sequence of tensors, not {arrays!r}")
    return list(map(asarray, arrays))


def concatenate(arrays: Any, axis: int | None = 0) -> Tensor:
    """Join along an existing axis; with None, join the flattened tensors."""
    if isinstance(arrays, Tensor) and arrays.ndim == 1:  # MindSpore takes a vector to be joined already.
        return arrays
    pieces = _pieces(arrays)
    return movement.concat(list(map(ravel, pieces))) if axis is None else movement.concat(pieces, axis)


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Tensor:
    """Join two tensors along an axis, by default after flattening them."""
    x, along = _flat_or_along(arr, axis)
    return movement.concat([x, _flat_or_along(values, axis)[0]], along)


def stack(arrays: Any, axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return movement.stack(_pieces(arrays), axis)


def vstack(tup: Any) -> Tensor:
    """Join along axis 0, taking vectors as rows."""
    return arranging.vstack(_pieces(tup))


def hstack(tup: Any) -> Tensor:
    """Join along axis 1, or join vectors end to end."""
    return arranging.hstack(_pieces(tup))


def dstack(tup: Any) -> Tensor:
    """Join along axis 2, which tensors of lower rank gain."""
    return arranging.dstack(_pieces(tup))


def column_stack(tup: Any) -> Tensor:
    """Join along axis 1, taking vectors as columns."""
    return arranging.column_stack([x if x.ndim else x.ravel() for x in _pieces(tup)])


def array_split(x: ArrayLike, indices_or_sections: Cuts, axis: int = 0) -> tuple[Tensor, ...]:
    """Cut into so many pieces, the longer ones first, or before each of the listed positions."""
    return arranging.tensor_split(asarray(x), indices_or_sections, axis)


def split(x: ArrayLike, indices_or_sections: Cuts, axis: int = 0) -> tuple[Tensor, ...]:
    """Cut into so many equal pieces, or before each of the listed positions."""
    x = asarray(x)
    if not asarray(indices_or_sections).ndim and size(x, axis) % positive(indices_or_sections, "indices_or_sections"):
        raise operator_error(ValueError, f"axis {axis} of shape {x.shape} has no {indices_or_sections} equal pieces")
    return array_split(x, indices_or_sections, axis)


def vsplit(x: ArrayLike, indices_or_sections: Cuts) -> tuple[Tensor, ...]:
    """Cut as `split` does, along axis 0."""
    return split(x, indices_or_sections, 0)


def hsplit(x: ArrayLike, indices_or_sections: Cuts) -> tuple[Tensor, ...]:
    """Cut as `split` does, along axis 1, or along a vector."""
    return split(x, indices_or_sections, 0 if asarray(x).ndim == 1 else 1)


def dsplit(x: ArrayLike, indices_or_sections: Cuts) -> tuple[Tensor, ...]:
    """Cut as `split` does, along axis 2."""
    return split(x, indices_or_sections, 2)
