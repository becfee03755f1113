"""Running totals and extremes along an axis, and differences, which undo them."""

from __future__ import annotations

import math
from typing import Any

from ...compiler.ir import primitives as p
from ...dtype import _to_numpy
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import (
    INT32,
    Operand,
    as_float,
    as_tensor,
    constant,
    convert,
    promote,
    widened,
    working,
)
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import kind_of
from ..arguments import integer, one_axis
from ..assignment import stop_gradient
from ..composition import operator, strong_zeros
from ..index.indexing import take_along
from ..shape.creation import counting
from ..shape.movement import broadcast_to, concat, flip, reshape, slice_along
from . import reductions
from .logic import isnan, select
from .pointwise import logaddexp, positive


def with_axis(value: Operand, axis: Any) -> tuple[Tensor, int]:
    """Return an operand and one of its axes, counted from the front. A 0-d tensor becomes a vector."""
    x = as_tensor(value)
    x = x if x.ndim else reshape(x, 1)
    return x, one_axis(axis, x.shape)


def _delayed(x: Tensor, axis: int, distance: int, fill: float) -> Tensor:
    """Move the elements toward the end of an axis."""
    widths = tuple((distance if number == axis else 0, 0) for number in range(x.ndim))
    return slice_along(apply(p.pad, x, constant(fill, dtype_of(x)), widths=widths), axis, 0, x.shape[axis])


def _log_sums(x: Tensor, axis: int) -> Tensor:
    # No one shift keeps exp in range for all the prefixes, so neighbours are combined over a reach that doubles.
    for step in range((x.shape[axis] - 1).bit_length()):
        x = logaddexp(_delayed(x, axis, 2**step, -math.inf), x)
    return x


@strong_zeros
def running(value: Operand, axis: Any, combine: str, exclusive: bool = False, reverse: bool = False) -> Tensor:
    """Combine each element with those before it, or after it, by "add", "mul" or "logaddexp"."""
    original = as_tensor(value)
    x, axis = with_axis(original, axis)
    if kind_of(dtype_of(x)) == "b":
        raise operator_error(TypeError, "needs a numeric dtype, not bool")
    x = widened(x) if combine == "logaddexp" else x
    x = flip(x, [axis]) if reverse else x
    x = _delayed(x, axis, 1, {"add": 0, "mul": 1, "logaddexp": -math.inf}[combine]) if exclusive else x
    x = _log_sums(x, axis) if combine == "logaddexp" else apply(p.scan, x, axis=axis, combine=combine)
    return reshape(convert(flip(x, [axis]) if reverse else x, dtype_of(original)), original.shape)


@operator
def cumsum(x: Operand, axis: int, dtype: Any = None) -> Tensor:
    """Return the running sums in the input's dtype; bools add up as int32."""
    terms = as_tensor(x)
    own = INT32 if kind_of(dtype_of(terms)) == "b" else dtype_of(terms)
    return running(convert(terms, own if dtype is None else _to_numpy(dtype)), axis, "add")


@operator
def cumprod(input: Operand, dim: int, dtype: Any = None) -> Tensor:
    """Return the running products. Bools and integers multiply as int64."""
    return running(reductions.accumulating(input, dtype), dim, "mul")


@operator
def logcumsumexp(input: Operand, axis: int) -> Tensor:
    """Return log(cumsum(exp(input))), without overflow."""
    return running(as_float(input), axis, "logaddexp")


def _running_extreme(value: Operand, axis: int, combine: str) -> tuple[Tensor, Tensor]:
    original = as_tensor(value)
    x, axis = with_axis(original, axis)
    keys = stop_gradient(convert(x, INT32) if kind_of(dtype_of(x)) == "b" else x)
    is_record = (keys == apply(p.scan, keys, axis=axis, combine=combine)) | isnan(keys)
    steps = counting(x.shape[axis], x.ndim - 1 - axis)
    positions = apply(p.scan, select(is_record, steps, 0), axis=axis, combine="maximum")
    return reshape(take_along(x, positions, axis), original.shape), reshape(positions, original.shape)


@operator
def cummax(input: Operand, axis: int) -> tuple[Tensor, Tensor]:
    """Return the largest element so far, and its last int64 position."""
    return _running_extreme(input, axis, "maximum")


@operator
def cummin(input: Operand, axis: int) -> tuple[Tensor, Tensor]:
    """Return the smallest element so far, and its last int32 position."""
    values, positions = _running_extreme(input, axis, "minimum")
    return values, convert(positions, INT32)


@operator
def diff(
    x: Operand, n: int = 1, axis: int = -1, prepend: Operand | None = None, append: Operand | None = None
) -> Tensor:
    """Take the differences of neighbours n times, after extending the axis at either end."""
    result = positive(x)
    axis = one_axis(axis, result.shape)
    if integer(n, "n") < 0:
        raise operator_error(ValueError, f"n must not be negative, but is {n}")
    if prepend is not None or append is not None:
        border = (*result.shape[:axis], 1, *result.shape[axis + 1 :])
        pieces = promote(*(piece for piece in (prepend, result, append) if piece is not None))
        result = concat([piece if piece.ndim else broadcast_to(piece, border) for piece in pieces], axis)
    for _ in range(n):
        result = slice_along(result, axis, 1) - slice_along(result, axis, 0, -1)
    return result


@operator
@strong_zeros
def trapz(y: Operand, x: Operand | None = None, *, dx: float = 1.0, dim: int = -1) -> Tensor:
    """Integrate by the trapezoidal rule, over the points x or at a spacing of dx."""
    heights, dtype = working(y)
    axis = one_axis(dim, heights.shape)
    widths: Operand = dx
    if x is not None:
        points = convert(as_tensor(x), dtype_of(heights))
        along = 0 if points.ndim == 1 else one_axis(axis - heights.ndim, points.shape)
        if points.shape[along] != heights.shape[axis]:
            raise operator_error(ValueError, f"shapes {points.shape} and {heights.shape} differ along axis {dim}")
        widths = diff(points, axis=along)
        widths = reshape(widths, widths.shape + (1,) * (heights.ndim - 1 - axis)) if points.ndim == 1 else widths
    areas = (slice_along(heights, axis, 1) + slice_along(heights, axis, 0, -1)) * widths
    return convert(reductions.sum(areas, axis - heights.ndim) / 2, dtype)
