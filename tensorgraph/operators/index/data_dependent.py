"""Operators whose result has a shape that depends on the data."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ...compiler.ir import primitives as p
from ...compiler.ir.node import Shape
from ...compiler.ir.types import broadcast_shapes
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import BOOL, INT32, INT64, Operand, as_tensor, convert
from ...frontend.tensor.tensor import Tensor, dtype_of
from ..arguments import either, flag, sizes
from ..composition import older_keywords
from ..math.logic import select
from ..shape.arranging import movedim, ravel
from ..shape.creation import cast, counting, full, zeros
from ..shape.movement import broadcast_to, reshape, stack
from ..shape.paddings import pad_axes
from .indexing import checked_index, scatter_along, take, true_positions


def _coordinates(positions: Tensor, shape: Shape) -> tuple[Tensor, ...]:
    return tuple(positions // math.prod(shape[axis + 1 :]) % extent for axis, extent in enumerate(shape))


def unravel_index(indices: Operand, dims: Sequence[int]) -> Tensor:
    """Return the coordinates of flat positions in a shape, stacked along a first axis."""
    positions, shape = as_tensor(indices), sizes(dims, "dims")
    return cast(stack(_coordinates(checked_index(positions, math.prod(shape), negative=False), shape)), positions.dtype)


def nonzero(input: Operand, *, as_tuple: bool = False) -> Any:
    """Return a row of int64 coordinates for each nonzero element; or, `as_tuple`, a vector for each axis."""
    x = as_tensor(input)
    positions = true_positions(ravel(convert(x, BOOL)))
    if flag(as_tuple, "as_tuple"):
        return _coordinates(positions, x.shape or (1,))
    return stack(_coordinates(positions, x.shape), 1) if x.ndim else zeros((positions.size, 0), INT64)


def argwhere(input: Operand) -> Tensor:
    """Return a row of int64 coordinates for each nonzero element."""
    return nonzero(input)


def where(
    condition: Operand, input: Operand | None = None, other: Operand | None = None, *, x: Any = None, y: Any = None
) -> Any:
    """Take `input` where the condition holds, and `other` elsewhere. Alone, return where it holds, axis by axis."""
    if x is not None or y is not None:  # Their names until MindSpore 2.2.
        input, other = either(input=input, x=x), either(other=other, y=y)
    if input is None and other is None:
        return nonzero(condition, as_tuple=True)
    if input is None or other is None:
        raise operator_error(TypeError, "takes both input and other, or neither")
    return select(condition, input, other)


def masked_select(input: Operand, mask: Operand) -> Tensor:
    """Return a vector of the elements where the bool mask holds. The two broadcast against each other."""
    x, mask = as_tensor(input), as_tensor(mask)
    if dtype_of(mask) != BOOL:
        raise operator_error(TypeError, f"the mask must be bool, not {dtype_of(mask)}")
    shape = broadcast_shapes(x.shape, mask.shape)
    return take(ravel(broadcast_to(x, shape)), true_positions(ravel(broadcast_to(mask, shape))), 0)


def _numbering(is_new: Tensor) -> Tensor:
    """Number each position by the latest one that is new, from 0."""
    return apply(p.scan, convert(is_new, INT64), axis=0, combine="add") - 1


def _starts_run(rows: Tensor) -> Tensor:
    """Tell which slices along axis 0 differ from the one before. A NaN differs from everything."""
    differs = rows[1:] != rows[:-1]
    differs = differs.any(tuple(range(1, rows.ndim))) if rows.ndim > 1 else differs
    return pad_axes(differs, [(min(len(rows), 1), 0)], value=True)


def _ranks(vector: Tensor) -> Tensor:
    """Return for each element the number of distinct values below it."""
    keys = convert(vector, INT32) if dtype_of(vector) == BOOL else apply(p.stop_gradient, vector)
    order = apply(p.argsort, keys, axis=0)
    return scatter_along(order, order, _numbering(_starts_run(take(keys, order, 0))), 0, "set")


def _row_ranks(rows: Tensor) -> Tensor:
    """Return for each slice along axis 0 the number of distinct slices before it in dictionary order."""
    if not rows.size:
        return zeros(len(rows), INT64)
    ranks = reshape(_ranks(ravel(rows)), (len(rows), -1))
    while ranks.shape[1] > 1:  # Each turn ranks neighbouring columns as pairs, which halves their number.
        even = pad_axes(ranks, [(0, 0), (0, ranks.shape[1] % 2)])
        ranks = reshape(_ranks(ravel(even[:, ::2] * ranks.size + even[:, 1::2])), (len(rows), -1))
    return ravel(ranks)


def _firsts(ranks: Tensor) -> Tensor:
    """Return the first position of each rank, and the number of positions for a rank that is not in use."""
    return scatter_along(full(ranks.size, ranks.size), ranks, counting(ranks.size), 0, "minimum")


def unique(input: Operand) -> tuple[Tensor, Tensor]:
    """Return the distinct elements in order of first appearance, and where each element is among them.

    The positions are int64 for an int64 input, and else int32.
    """
    x = as_tensor(input)
    ranks = _ranks(ravel(x))
    first = take(_firsts(ranks), ranks, 0)
    is_first = first == counting(x.size)
    inverse = convert(take(_numbering(is_first), first, 0), INT64 if dtype_of(x) == INT64 else INT32)
    return take(ravel(x), true_positions(is_first), 0), reshape(inverse, x.shape)


def unique_with_pad(x: Operand, pad_num: int) -> tuple[Tensor, Tensor]:
    """Return what `unique` does, with the elements padded by `pad_num` to the size of the input."""
    values, inverse = unique(x)
    return pad_axes(values, [(0, inverse.size - values.size)], value=pad_num), inverse


def _grouped(
    group: Callable[[Tensor], tuple[Tensor, Tensor]],
    x: Tensor,
    dim: int | None,
    wants_inverse: bool,
    wants_counts: bool,
) -> Any:
    """Keep one of each group of slices. `group` returns the position of each group, and the group of each slice."""
    rows = ravel(x) if dim is None else movedim(x, dim, 0)
    positions, inverse = group(rows)
    results = [movedim(take(rows, positions, 0), 0, 0 if dim is None else dim)]
    if flag(wants_inverse, "return_inverse"):
        results.append(reshape(inverse, x.shape) if dim is None else inverse)
    if flag(wants_counts, "return_counts"):
        results.append(scatter_along(zeros(positions.size, INT64), inverse, full(inverse.size, 1), 0, "add"))
    return tuple(results) if len(results) > 1 else results[0]


def _runs(rows: Tensor) -> tuple[Tensor, Tensor]:
    is_new = _starts_run(rows)
    return true_positions(is_new), _numbering(is_new)


def _equals(rows: Tensor) -> tuple[Tensor, Tensor]:
    ranks = _row_ranks(rows)
    firsts = _firsts(ranks)
    return masked_select(firsts, firsts < ranks.size), ranks


@older_keywords
def unique_consecutive(
    input: Operand, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """Keep the first of each run of equal elements, or of slices along `dim`; add each one's run, and the lengths."""
    return _grouped(_runs, as_tensor(input), dim, return_inverse, return_counts)


def sorted_unique(
    input: Operand,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """Return the distinct elements, or slices along `dim`, always in ascending order; add the places and counts."""
    return _grouped(_equals, as_tensor(input), dim, return_inverse, return_counts)
