"""Sorting, order statistics and searching. NaN counts as larger than any number."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...compiler.ir import primitives as p
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.extremes import unpaired
from ...frontend.tensor.promotion import (
    FLOAT64,
    INT32,
    INT64,
    Operand,
    as_tensor,
    constant,
    convert,
    in_dtype,
    promote,
    working,
)
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_floating, is_integral, kind_of
from ...kernels.language.kernel import identity_of
from ..arguments import flag, integer
from ..composition import operator, strong_zeros
from ..host import require
from ..index.indexing import checked_index, take_along
from ..shape.creation import zeros
from ..shape.movement import expand_dims, flip, reshape, slice_along, swapaxes
from . import arithmetic, reductions
from .arithmetic import maximum
from .cumulative import with_axis
from .logic import isfinite, isnan, select
from .pointwise import lerp


def _order(x: Tensor, axis: int, descending: bool = False) -> Tensor:
    """Return the int64 positions that sort an axis. Ties keep their order, whichever the direction."""
    keys = convert(x, INT32) if kind_of(dtype_of(x)) == "b" else x
    if not descending:
        return apply(p.argsort, keys, axis=axis)
    return x.shape[axis] - 1 - flip(apply(p.argsort, flip(keys, [axis]), axis=axis), [axis])


def _first_in_order(x: Tensor, axis: int, count: int, descending: bool) -> Tensor:
    """Return the start of `_order`. If that is short, only the blocks that hold the best elements are sorted."""
    extent, dtype = x.shape[axis], dtype_of(x)
    if not 0 < 64 * count <= extent or kind_of(dtype) == "b":
        return slice_along(_order(x, axis, descending), axis, 0, count)
    size = 1 << math.isqrt(extent // count).bit_length() - 1
    worst = math.nan if is_floating(dtype) and not descending else identity_of("max" if descending else "min", dtype)
    rows = swapaxes(x, axis, -1)
    widths, last = ((0, 0),) * (x.ndim - 1) + ((0, -extent % size),), x.ndim - 1
    blocks = reshape(
        apply(p.pad, rows, constant(worst, dtype), widths=widths), (*rows.shape[:-1], -(-extent // size), size)
    )
    if descending or not is_floating(dtype):
        best = blocks.amax(-1) if descending else blocks.amin(-1)
    else:
        best = select(isnan(blocks).all(-1), math.nan, select(isnan(blocks), math.inf, blocks).amin(-1))
    chosen = slice_along(_order(best, last, descending), last, 0, count)
    starts = expand_dims(take_along(chosen, _order(chosen, last), last), -1) * size
    places = reshape(starts + apply(p.iota, size=size, dtype=INT64), (*rows.shape[:-1], count * size))
    candidates = select(places < extent, take_along(rows, places, last), constant(worst, dtype))
    return swapaxes(
        take_along(places, slice_along(_order(candidates, last, descending), last, 0, count), last), axis, -1
    )


@operator
def argsort(input: Operand, axis: int = -1, descending: bool = False) -> Tensor:
    """Return the int32 positions that sort an axis, stably."""
    x = as_tensor(input)
    return reshape(convert(_order(*with_axis(x, axis), flag(descending, "descending")), INT32), x.shape)


@operator
def sort(input_x: Operand, axis: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]:
    """Sort an axis stably. Return the elements, and their int32 positions in the input."""
    original = as_tensor(input_x)
    x, axis = with_axis(original, axis)
    order = _order(x, axis, flag(descending, "descending"))
    return reshape(take_along(x, order, axis), original.shape), reshape(convert(order, INT32), original.shape)


@operator
def msort(input: Operand) -> Tensor:
    """Sort the first axis."""
    return sort(input, 0)[0]


@operator
def topk(
    input: Operand, k: int, dim: int | None = None, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]:
    """Return the k largest or smallest elements and their int32 positions; unless `sorted`, in the input's order."""
    original, count = as_tensor(input), integer(k, "k")
    x, axis = with_axis(original, -1 if dim is None else dim)
    if not 0 <= count <= x.shape[axis]:
        raise operator_error(ValueError, f"k must be from 0 to {x.shape[axis]} for shape {x.shape}, not {count}")
    chosen = _first_in_order(x, axis, count, flag(largest, "largest"))
    chosen = chosen if flag(sorted, "sorted") else take_along(chosen, _order(chosen, axis), axis)
    shape = chosen.shape if original.ndim or not count else ()
    return reshape(take_along(x, chosen, axis), shape), reshape(convert(chosen, INT32), shape)


def top_k(input_x: Operand, k: int, sorted: bool = True) -> tuple[Tensor, Tensor]:
    """Return the k largest elements of the last axis, and their int32 positions."""
    return topk(input_x, k, sorted=sorted)


@operator
def intopk(x1: Operand, x2: Operand, k: int) -> Tensor:
    """Tell for each row of scores whether its target is among the k largest. A tie counts in its favour."""
    scores, targets = as_tensor(x1), as_tensor(x2)
    if scores.ndim != 2 or targets.shape != scores.shape[:1]:
        raise operator_error(
            ValueError, f"needs a matrix and a target for each row, not shapes {scores.shape} and {targets.shape}"
        )
    if not is_integral(dtype_of(targets)):
        raise operator_error(TypeError, f"the targets must be integers, not {dtype_of(targets)}")
    column = expand_dims(convert(targets, INT64), 1)
    own = take_along(scores, column, 1)
    is_ahead = reductions.sum(scores > own, 1, True) < integer(k, "k")
    return reshape(is_ahead & isfinite(own) & (column >= 0) & (column < scores.shape[1]), targets.shape)


def _picked(x: Tensor, positions: Tensor, axis: int, keepdims: bool) -> tuple[Tensor, Tensor]:
    values = take_along(x, positions, axis)
    return reductions.dropping(values, (axis,), keepdims), reductions.dropping(positions, (axis,), keepdims)


@operator
def kthvalue(input: Operand, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """Return the k-th smallest element, counting from 1, and its int64 position."""
    original, rank = as_tensor(input), integer(k, "k")
    x, axis = with_axis(original, dim)
    if not 1 <= rank <= x.shape[axis]:
        raise operator_error(ValueError, f"k must be from 1 to {x.shape[axis]} for shape {x.shape}, not {rank}")
    position = slice_along(_order(x, axis), axis, rank - 1, rank)
    return _picked(x, position, axis, flag(keepdim, "keepdim") and original.ndim > 0)


def _count_numbers(x: Tensor, axis: int) -> Tensor:
    """Count what is no NaN along an axis, which must have elements."""
    if not x.shape[axis]:
        raise operator_error(ValueError, f"shape {x.shape} has no elements along axis {axis}")
    return reductions.sum(~isnan(x), axis, True)


def _median(value: Operand, axis: int, keepdims: bool, skips_nan: bool) -> tuple[Tensor, Tensor]:
    original = as_tensor(value)
    x, axis = with_axis(original, axis)
    count = _count_numbers(x, axis)
    rank = maximum(count - 1, 0) // 2
    rank = rank if skips_nan else select(count < x.shape[axis], count, rank)  # The NaNs follow the numbers.
    return _picked(x, take_along(_order(x, axis), rank, axis), axis, flag(keepdims, "keepdims") and original.ndim > 0)


@operator
def median(input: Operand, axis: int = -1, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return the middle element, or the lower of two, and its int64 position. Any NaN wins."""
    return _median(input, axis, keepdims, skips_nan=False)


@operator
def nanmedian(input: Operand, axis: int = -1, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return the median of the elements that are no NaN, and its int64 position."""
    return _median(input, axis, keepdims, skips_nan=True)


@strong_zeros
def _quantile(value: Operand, q: Operand, axis: int | None, keepdims: bool, skips_nan: bool) -> Tensor:
    original, dtype = working(value)
    levels = in_dtype(np.array(q, FLOAT64) if isinstance(unpaired(q), list | tuple) else q, FLOAT64)
    if levels.ndim > 1:
        raise operator_error(ValueError, f"q must be a number or a vector, not of shape {levels.shape}")
    require((levels >= 0) & (levels <= 1), ValueError, "q must be from 0 to 1, not {}", levels)
    x, along = with_axis(reshape(original, original.size), 0) if axis is None else with_axis(original, axis)
    count, ordered = _count_numbers(x, along), sort(x, along)[0]
    rank = reshape(levels, (levels.size, *[1] * (x.ndim - 1 - along))) * maximum(count - 1, 0)
    below = arithmetic.floor(rank)
    low, high = (take_along(ordered, convert(end, INT64), along) for end in (below, arithmetic.ceil(rank)))
    is_infinite = (low == high) & ~isfinite(low)  # Interpolating would subtract infinities.
    result = select(is_infinite, low, lerp(select(is_infinite, 0, low), select(is_infinite, 0, high), rank - below))
    result = result if skips_nan else select(count < x.shape[along], math.nan, result)
    reduced = range(original.ndim) if axis is None else [along]
    kept = [(number in reduced, extent) for number, extent in enumerate(original.shape)]
    shape = [1 if is_reduced else extent for is_reduced, extent in kept if flag(keepdims, "keepdims") or not is_reduced]
    return convert(reshape(swapaxes(expand_dims(result, 0), 0, along + 1), (*levels.shape, *shape)), dtype)


@operator
def quantile(input: Operand, q: Operand, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Interpolate linearly between the sorted elements. A vector of levels q adds a first axis."""
    return _quantile(input, q, axis, keepdims, skips_nan=False)


@operator
def nanquantile(input: Operand, q: Operand, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Return the quantiles of the elements that are no NaN."""
    return _quantile(input, q, axis, keepdims, skips_nan=True)


@operator
def searchsorted(
    sorted_sequence: Operand,
    values: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Operand | None = None,
) -> Tensor:
    """Return where each value belongs in the sorted last axis: before its equals, or on the right after them."""
    if side not in (None, "left", "right") or (flag(right, "right") and side == "left"):
        raise operator_error(ValueError, f"side must be 'left' or 'right' and agree with right, not {side!r}")
    rows, sought = promote(sorted_sequence, values)
    if rows.ndim != 1 and (not rows.ndim or rows.shape[:-1] != sought.shape[:-1]):
        raise operator_error(ValueError, f"shapes {rows.shape} and {sought.shape} may differ only in the last axis")
    axis, length = rows.ndim - 1, rows.shape[-1]
    if sorter is not None:
        if (order := as_tensor(sorter)).shape != rows.shape:
            raise operator_error(ValueError, f"a sorter of shape {order.shape} does not fit shape {rows.shape}")
        rows = take_along(rows, checked_index(order, length, negative=False), axis)
    keys = sought if axis else reshape(sought, sought.size)
    passed = zeros(keys.shape, INT64)
    for bit in reversed(range(length.bit_length())):  # A binary search, which settles one bit of the answer a step.
        trial = passed + 2**bit
        last = take_along(rows, trial - 1, axis)
        is_before = (last <= keys) | isnan(keys) if right or side == "right" else ~((last >= keys) | isnan(last))
        passed = select(is_before & (trial <= length), trial, passed)
    return reshape(convert(passed, INT32 if flag(out_int32, "out_int32") else INT64), sought.shape)


@operator
def bucketize(
    input: Operand, boundaries: Sequence[float] | Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """Count the boundaries below each element; with `right`, those equal to it too."""
    x = as_tensor(input)
    if isinstance(
        boundaries := unpaired(boundaries), list | tuple
    ):  # Rounded to the input's dtype, as any Python number would be.
        edges = convert(as_tensor(np.array(boundaries, FLOAT64)), dtype_of(x) if is_floating(dtype_of(x)) else FLOAT64)
    elif (edges := as_tensor(boundaries)).ndim != 1:
        raise operator_error(ValueError, f"boundaries must be a vector, not of shape {edges.shape}")
    return searchsorted(edges, x, out_int32=out_int32, right=right)
