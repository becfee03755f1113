"""Operators that rearrange elements and compute nothing."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from operator import index

from ...compiler.ir import primitives as p
from ...compiler.ir.ranges import backwards, between, count_of, counted, only_along, sliced
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import Operand, as_tensor, promote
from ...frontend.tensor.tensor import Tensor
from ...frontend.tensor.views import viewing
from ..arguments import Axes, extents, integer, integers, one_axis, reduced_axes, sizes
from ..composition import older_keywords, operator


@operator
def reshape(input: Operand, shape: int | Sequence[int]) -> Tensor:
    """Arrange the same elements in another shape, in which one entry may be -1."""
    x, wanted = as_tensor(input), extents(shape, "shape")
    given = math.prod(extent for extent in wanted if extent != -1)
    if (
        any(extent < -1 for extent in wanted)
        or wanted.count(-1) > 1
        or (-1 in wanted and (not given or x.size % given))
    ):
        raise operator_error(ValueError, f"cannot arrange the elements of shape {x.shape} in shape {wanted}")
    return apply(p.reshape, x, shape=tuple(x.size // given if extent == -1 else extent for extent in wanted))


@operator
def flatten(input: Operand, order: str = "C", *, start_dim: int = 1, end_dim: int = -1) -> Tensor:
    """Merge the axes from start_dim to end_dim. With `order` "F" the axes are reversed first."""
    if order not in ("C", "F"):
        raise operator_error(ValueError, f"order must be 'C' or 'F', not {order!r}")
    x = as_tensor(input) if order == "C" else transpose(input)
    if x.ndim <= 1 and start_dim in (0, 1, -1) and end_dim in (0, -1):
        return reshape(x, x.size)
    first, last = one_axis(start_dim, x.shape), one_axis(end_dim, x.shape)
    if first > last:
        raise operator_error(ValueError, f"start_dim {start_dim} comes after end_dim {end_dim} in shape {x.shape}")
    return reshape(x, (*x.shape[:first], math.prod(x.shape[first : last + 1]), *x.shape[last + 1 :]))


@operator
def expand_dims(input_x: Operand, axis: int) -> Tensor:
    """Insert an axis of extent 1."""
    x = as_tensor(input_x)
    place = one_axis(axis, x.shape, new=1)
    return reshape(x, (*x.shape[:place], 1, *x.shape[place:]))


def unsqueeze(input: Operand, dim: int) -> Tensor:
    """Insert an axis of extent 1."""
    return expand_dims(input, dim)


@operator
def squeeze(input: Operand, axis: Axes = None) -> Tensor:
    """Remove those of the axes, by default all, that have extent 1."""
    x = as_tensor(input)
    axes = reduced_axes(axis, x.shape)
    return reshape(x, [extent for number, extent in enumerate(x.shape) if extent != 1 or number not in axes])


@viewing
@operator
@older_keywords
def transpose(input: Operand, dims: Sequence[int] | None = None) -> Tensor:
    """Put the axes in the order `dims`, by default the reverse."""
    x = as_tensor(input)
    given = range(x.ndim)[::-1] if dims is None else integers(dims, "axis")
    order = tuple(one_axis(axis, x.shape) for axis in given)
    if sorted(order) != list(range(x.ndim)):
        raise operator_error(ValueError, f"{given} is no permutation of the axes of shape {x.shape}")
    return apply(p.transpose, x, order=order)


@viewing
@operator
def swapaxes(input: Operand, axis0: int, axis1: int) -> Tensor:
    """Exchange two axes."""
    x = as_tensor(input)
    first, second = one_axis(axis0, x.shape), one_axis(axis1, x.shape)
    return transpose(x, [{first: second, second: first}.get(axis, axis) for axis in range(x.ndim)])


@operator
def broadcast_to(input: Operand, shape: Sequence[int]) -> Tensor:
    """Repeat along new leading axes and axes of extent 1. An entry of -1 keeps the input's extent."""
    x, wanted = as_tensor(input), extents(shape, "shape")
    extra = len(wanted) - x.ndim
    resolved = [
        x.shape[axis - extra] if extent == -1 and axis >= extra else extent for axis, extent in enumerate(wanted)
    ]
    return apply(p.broadcast, x, shape=sizes(resolved))


@operator
@older_keywords
def tile(input: Operand, dims: Sequence[int]) -> Tensor:
    """Repeat the whole tensor, `dims[i]` times along axis i; both are aligned at the last axis."""
    x, counts = as_tensor(input), sizes(dims, "multiples")
    rank = max(x.ndim, len(counts))
    aligned = list(zip((1,) * (rank - len(counts)) + counts, (1,) * (rank - x.ndim) + x.shape, strict=True))
    # Axes of extent 1 are left out, so that the doubled rank stays within NumPy's limit.
    axes = [pair for count, extent in aligned for pair in ((count, 1), (extent, extent)) if pair[0] != 1]
    repeated = broadcast_to(reshape(x, [source for _, source in axes]), [target for target, _ in axes])
    return reshape(repeated, [count * extent for count, extent in aligned])


def _sequence(tensors: Sequence[Operand]) -> list[Tensor]:
    if not isinstance(tensors, tuple | list):
        raise operator_error(TypeError, f"expected a tuple or list of tensors, not {type(tensors).__name__}")
    return promote(*tensors)


@operator
def concat(tensors: Sequence[Operand], axis: int = 0) -> Tensor:
    """Join tensors along an existing axis."""
    pieces = _sequence(tensors)
    return apply(p.concat, *pieces, axis=one_axis(axis, pieces[0].shape))


@operator
def stack(tensors: Sequence[Operand], axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis. A tensor stands for its slices along the first axis."""
    if isinstance(tensors, Tensor):
        order = list(range(1, as_tensor(tensors).ndim))
        order.insert(one_axis(axis, as_tensor(tensors).shape), 0)
        return transpose(as_tensor(tensors), order)
    pieces = _sequence(tensors)
    for piece in pieces:
        if piece.shape != pieces[0].shape:
            raise operator_error(ValueError, f"shapes {pieces[0].shape} and {piece.shape} differ")
    return concat([expand_dims(piece, axis) for piece in pieces], axis)


def slice_at(x: Tensor, axis: int, positions: range) -> Tensor:
    """Keep these positions along one axis."""
    if not (count := count_of(positions)):  # An empty range may start anywhere.
        positions = range(0)
    elif positions.step != 1 and count == 1:  # Its step means nothing.
        positions = counted(positions.start, 1)
    return apply(p.slice_, x, ranges=only_along(x.shape, axis, positions))


@operator
def split(tensor: Operand, split_size_or_sections: int | Sequence[int], axis: int = 0) -> tuple[Tensor, ...]:
    """Cut into pieces of one size, of which the last may be shorter, or of the listed sizes."""
    x = as_tensor(tensor)
    axis = one_axis(axis, x.shape)
    extent, lengths = x.shape[axis], sizes(split_size_or_sections, "split size")
    is_listed = isinstance(split_size_or_sections, Sequence) or getattr(split_size_or_sections, "ndim", 0) > 0
    if not is_listed and lengths[0]:
        count = index(-(-max(extent, 1) // lengths[0]))
        lengths = (*[lengths[0]] * (count - 1), extent - (count - 1) * lengths[0])
    if sum(lengths) != extent:
        raise operator_error(ValueError, f"sizes {lengths} do not add up to axis {axis} of shape {x.shape}")
    return tuple(
        slice_at(x, axis, between(*ends)) for ends in itertools.pairwise(itertools.accumulate(lengths, initial=0))
    )


@operator
def chunk(input: Operand, chunks: int, axis: int = 0) -> tuple[Tensor, ...]:
    """Cut into at most `chunks` pieces of one size, of which the last may be shorter."""
    x = as_tensor(input)
    if integer(chunks, "chunks") < 1:
        raise operator_error(ValueError, f"chunks must be positive, not {chunks}")
    return split(x, -(-x.shape[one_axis(axis, x.shape)] // chunks), axis)


@operator
def unstack(input_x: Operand, axis: int = 0) -> tuple[Tensor, ...]:
    """Return the slices along an axis."""
    x = as_tensor(input_x)
    axis = one_axis(axis, x.shape)
    return tuple(squeeze(slice_at(x, axis, range(number, number + 1)), axis) for number in range(x.shape[axis]))


def slice_along(x: Tensor, axis: int, start: int | None, stop: int | None = None, step: int = 1) -> Tensor:
    """Return start:stop:step along one axis."""
    return slice_at(x, axis, sliced(x.shape[axis], slice(start, stop, step)))


@operator
def flip(input: Operand, dims: Sequence[int]) -> Tensor:
    """Reverse the order along some axes."""
    x = as_tensor(input)
    axes = reduced_axes(dims, x.shape) if integers(dims, "dims") else ()
    ranges = tuple(backwards(extent) if axis in axes else counted(0, extent) for axis, extent in enumerate(x.shape))
    return apply(p.slice_, x, ranges=ranges)
