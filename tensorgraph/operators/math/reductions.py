"""Reductions. The public ones take their axis as `axis` or `dim`, and `keepdims` also as `keepdim` or `keep_dims`."""

from __future__ import annotations

import builtins
import math
from typing import Any

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.node import Primitive
from ...dtype import _to_numpy
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import (
    BOOL,
    INT32,
    INT64,
    Operand,
    as_float,
    as_tensor,
    constant,
    convert,
    in_dtype,
    promote,
    widened,
    working,
    working_inexact,
)
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_complex, is_floating, is_inexact, kind_of, part_dtype
from ..arguments import Axes, axis_options, integer, reduced_axes
from ..composition import operator, strong_zeros
from ..shape.movement import broadcast_to, reshape
from .arithmetic import as_bound
from .elementary import exp, log, root_of_squares
from .logic import isfinite, isnan, select


def reduce(primitive: Primitive, x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    """Apply a reduction in the operand's own dtype. On bools a sum is `any`, and a product `all`."""
    axes = reduced_axes(axis, x.shape)
    if kind_of(dtype_of(x)) == "b" and primitive in (p.sum_, p.prod):
        is_empty = not builtins.all(x.shape[number] for number in axes)
        logical = primitive if is_empty else p.max_ if primitive is p.sum_ else p.min_
        return convert(dropping(apply(logical, convert(x, INT32) if is_empty else x, axes=axes), axes, keepdims), BOOL)
    return dropping(apply(primitive, x, axes=axes), axes, keepdims)


def dropping(x: Tensor, axes: tuple[int, ...], keepdims: bool) -> Tensor:
    """Remove reduced axes, unless they are to be kept."""
    if keepdims:
        return x
    return apply(p.reshape, x, shape=tuple([extent for axis, extent in enumerate(x.shape) if axis not in axes]))


def accumulating(value: Operand, dtype: Any) -> Tensor:
    """Convert to the dtype asked for; by default, bools and integers to 64 bits."""
    x = as_tensor(value)
    if dtype is not None:
        return convert(x, _to_numpy(dtype))
    return x if is_inexact(dtype_of(x)) or dtype_of(x).itemsize == 8 else convert(x, INT64)


@operator
def sum(
    input: Operand, axis: Axes = None, keepdims: bool = False, *, dtype: Any = None, initial: Any = None, **aliases: Any
) -> Tensor:
    """Return the sum, starting from `initial`. Bools and integers add up as int64."""
    total = reduce(p.sum_, accumulating(input, dtype), *axis_options(axis, keepdims, aliases))
    return total if initial is None else total + reshape(in_dtype(initial, dtype_of(total)), ())


@operator
@strong_zeros
def prod(input: Operand, axis: Axes = None, keepdims: bool = False, dtype: Any = None, **aliases: Any) -> Tensor:
    """Return the product. Bools and integers multiply as int64."""
    return reduce(p.prod, accumulating(input, dtype), *axis_options(axis, keepdims, aliases))


def _count(x: Tensor, axis: Axes) -> int:
    return math.prod(x.shape[number] for number in reduced_axes(axis, x.shape))


@operator
def mean(x: Operand, axis: Axes = None, keepdims: bool = False, *, dtype: Any = None, **aliases: Any) -> Tensor:
    """Return the mean in the input's dtype, so that of integers is rounded toward zero."""
    axis, keepdims = axis_options(axis, keepdims, aliases)
    terms = as_tensor(x) if dtype is None else accumulating(x, dtype)
    terms = as_float(terms) if kind_of(dtype_of(terms)) == "b" else terms
    total = sum(widened(terms) if is_floating(dtype_of(terms)) else terms, axis, keepdims)
    return convert(apply(p.div, *promote(total, _count(terms, axis))), dtype_of(terms))


@operator
@strong_zeros
def var(input: Operand, axis: Axes = None, ddof: int = 0, keepdims: bool = False, **aliases: Any) -> Tensor:
    """Return the variance: the sum of squared deviations over the count less `ddof`."""
    axis, keepdims = axis_options(axis, keepdims, aliases)
    x, dtype = working_inexact(input)
    if is_complex(dtype):
        return var(x.real(), axis, ddof, keepdims) + var(x.imag(), axis, ddof, keepdims)
    deviations = x - mean(x, axis, True)
    return convert(sum(deviations * deviations, axis, keepdims) / builtins.max(_count(x, axis) - ddof, 0), dtype)


@operator
@strong_zeros
def std(input: Operand, axis: Axes = None, ddof: int = 0, keepdims: bool = False, **aliases: Any) -> Tensor:
    """Return the square root of the variance. Where that is 0, so is the gradient."""
    x, dtype = working_inexact(input)
    return convert(root_of_squares(var(x, axis, ddof, keepdims, **aliases)), part_dtype(dtype))


def _candidates(primitive: Primitive, value: Operand, options: dict[str, Any]) -> tuple[Tensor, Tensor | None]:
    """Take `initial` and `where` out of the options. Return the elements that compete, and `initial`."""
    x, initial, where = as_tensor(value), options.pop("initial", None), options.pop("where", None)
    is_masked = where is not None and where is not True
    if initial is None:
        if is_masked:
            raise operator_error(ValueError, "where needs initial, which stands in for the elements left out")
        return x, None
    start = reshape(as_bound(initial, dtype_of(x), is_lower=primitive is p.max_), ())
    return select(broadcast_to(where, x.shape), x, start) if is_masked else x, start


def _bounded(primitive: Primitive, found: Tensor, start: Tensor | None) -> Tensor:
    if start is None:
        return found
    return select(found < start if primitive is p.max_ else found > start, start, found)


def _bound(primitive: Primitive, value: Operand, axis: Axes, keepdims: bool, options: dict[str, Any]) -> Tensor:
    x, start = _candidates(primitive, value, options)
    axis, keepdims = axis_options(axis, keepdims, options)
    if start is not None and not x.size:
        return reduce(p.sum_, x, axis, keepdims) + start
    return _bounded(primitive, reduce(primitive, x, axis, keepdims), start)


@operator
def amax(input: Operand, axis: Axes = None, keepdims: bool = False, **options: Any) -> Tensor:
    """Return the largest of `initial` and the elements at `where`. Ties share the gradient evenly."""
    return _bound(p.max_, input, axis, keepdims, options)


@operator
def amin(input: Operand, axis: Axes = None, keepdims: bool = False, **options: Any) -> Tensor:
    """Return the smallest of `initial` and the elements at `where`. Ties share the gradient evenly."""
    return _bound(p.min_, input, axis, keepdims, options)


@operator
def all(input: Operand, axis: Axes = None, keepdims: bool = False, **aliases: Any) -> Tensor:
    """Tell whether every element is nonzero."""
    return reduce(p.prod, convert(as_tensor(input), BOOL), *axis_options(axis, keepdims, aliases))


@operator
def any(input: Operand, axis: Axes = None, keepdims: bool = False, **aliases: Any) -> Tensor:
    """Tell whether some element is nonzero."""
    return reduce(p.sum_, convert(as_tensor(input), BOOL), *axis_options(axis, keepdims, aliases))


@operator
@strong_zeros
def logsumexp(input: Operand, axis: Axes = None, keepdims: bool = False, **aliases: Any) -> Tensor:
    """Return log(sum(exp(input))), without overflow."""
    axis, keepdims = axis_options(axis, keepdims, aliases)
    x, dtype = working(input)
    peak = apply(p.stop_gradient, amax(x, axis, True)) if x.size else constant(0, dtype_of(x))
    shift = select(isfinite(peak), peak, 0)
    total = sum(exp(x - shift), axis, True)
    result = select(total == 0, -math.inf, log(total) + shift)  # Terms that are all -inf get no gradient.
    return convert(dropping(result, reduced_axes(axis, x.shape), keepdims), dtype)


def _search(primitive: Primitive, x: Tensor, axis: Axes) -> tuple[Tensor, Tensor, tuple[int, ...]]:
    """Return every element's position along the axis, that of the first extreme, and the axes searched."""
    axes = reduced_axes(None if axis is None else integer(axis, "axis"), x.shape)
    count = _count(x, axes)
    counting = apply(p.iota, size=count, dtype=INT32 if count < 2**31 else INT64)
    positions = reshape(counting, [extent if number in axes else 1 for number, extent in enumerate(x.shape)])
    is_best = (x == reduce(primitive, x, axes, True)) | isnan(x)
    return positions, amin(select(is_best, positions, count), axes, True), axes


def _position(primitive: Primitive, value: Operand, axis: Axes, keepdims: bool, dtype: np.dtype) -> Tensor:
    _, first, axes = _search(primitive, as_tensor(value), axis)
    return convert(dropping(first, axes, keepdims), dtype)


def _extreme(
    primitive: Primitive, value: Operand, axis: Axes, keepdims: bool, options: dict[str, Any]
) -> tuple[Tensor, Tensor]:
    x, start = _candidates(primitive, value, options)
    axis, keepdims = axis_options(axis, keepdims, options)
    positions, first, axes = _search(primitive, x, axis)
    # Picking the element out, rather than reducing, sends the gradient to the first of a tie alone.
    chosen = reduce(p.sum_, select(positions == first, x, False), axes, keepdims)
    return _bounded(primitive, chosen, start), convert(dropping(first, axes, keepdims), INT64)


@operator
def argmax(input: Operand, axis: int | None = None, keepdims: bool = False, **aliases: Any) -> Tensor:
    """Return the int64 position of the first largest element; a NaN counts as largest."""
    return _position(p.max_, input, *axis_options(axis, keepdims, aliases), INT64)


@operator
def argmin(input: Operand, axis: int | None = None, keepdims: bool = False, **aliases: Any) -> Tensor:
    """Return the int32 position of the first smallest element; a NaN counts as smallest."""
    return _position(p.min_, input, *axis_options(axis, keepdims, aliases), INT32)


@operator
def max(input: Operand, axis: int | None = None, keepdims: bool = False, **options: Any) -> tuple[Tensor, Tensor]:
    """Return the largest element and its first position. `initial` and `where` are as in `amax`."""
    return _extreme(p.max_, input, axis, keepdims, options)


@operator
def min(input: Operand, axis: int | None = None, keepdims: bool = False, **options: Any) -> tuple[Tensor, Tensor]:
    """Return the smallest element and its first position. `initial` and `where` are as in `amax`."""
    return _extreme(p.min_, input, axis, keepdims, options)


@operator
def reduce_sum(x: Operand, axis: Axes = ()) -> Tensor:
    """Return the sum in the input's own dtype."""
    return reduce(p.sum_, as_tensor(x), axis, False)
