"""Reductions, running totals and statistics."""

from __future__ import annotations

import math
from typing import Any

from ..errors import operator_error
from ..frontend.tensor.promotion import FLOAT64, INT32, working
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..kernels.language.dtypes import is_floating
from ..operators.arguments import Axes, check_rank, distinct_axes
from ..operators.composition import strong_zeros
from ..operators.linalg import norms
from ..operators.math import cumulative, reductions, statistics
from ..operators.math.elementary import root_of_squares
from ..operators.math.logic import isnan, select
from ..operators.shape import arranging, movement
from .operands import ArrayLike, _common, _finished, _flat_or_along, _resolved, asarray


def sum(a: ArrayLike, axis: Axes = None, dtype: Any = None, keepdims: bool = False, initial: Any = None) -> Tensor:
    """Return the sum, starting from `initial`. Bools and integers add up as int64."""
    return reductions.sum(asarray(a), axis, bool(keepdims), dtype=dtype and _resolved(dtype), initial=initial)


@strong_zeros
def prod(a: ArrayLike, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    """Return the product. Bools and integers multiply as int64."""
    return reductions.prod(asarray(a), axis, bool(keepdims), dtype and _resolved(dtype))


def mean(a: ArrayLike, axis: Axes = None, keepdims: bool = False, dtype: Any = None) -> Tensor:
    """Return the mean, by default in the input's dtype, so that of integers is rounded toward zero."""
    return reductions.mean(asarray(a, dtype), axis, bool(keepdims))


@strong_zeros
def var(x: ArrayLike, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """Return the sum of squared deviations over the count less `ddof`."""
    return reductions.var(asarray(x), axis, ddof, bool(keepdims))


@strong_zeros
def std(x: ArrayLike, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """Return the square root of the variance."""
    return reductions.std(asarray(x), axis, ddof, bool(keepdims))


@strong_zeros
def average(x: ArrayLike, axis: Axes = None, weights: ArrayLike = None, returned: bool = False) -> Any:
    """Return the weighted mean, and if `returned` the sum of the weights. They have x's shape, or that of the axes."""
    x = asarray(x)
    if weights is None:
        result = mean(x, axis)
        return (result, result.new_full(result.shape, x.size // (result.size or 1))) if returned else result
    x, shares = _common(x, asarray(weights), floating=True)
    if shares.shape != x.shape:
        axes = () if axis is None else distinct_axes(axis, x.shape)
        if axis is None or shares.shape != tuple(x.shape[number] for number in axes):
            raise operator_error(ValueError, f"weights of shape {shares.shape} do not fit axis {axis} of {x.shape}")
        shares = shares.reshape(shares.shape + (1,) * (x.ndim - len(axes))).moveaxis(tuple(range(len(axes))), axes)
    total = sum(shares, axis)
    result = sum(x * shares, axis) / total
    return (result, total.broadcast_to(result.shape)) if returned else result


def amax(a: ArrayLike, axis: Axes = None, keepdims: bool = False, initial: Any = None, where: Any = True) -> Tensor:
    """Return the largest of `initial` and the elements at `where`."""
    return reductions.amax(asarray(a), axis, bool(keepdims), initial=initial, where=where)


def amin(a: ArrayLike, axis: Axes = None, keepdims: bool = False, initial: Any = None, where: Any = True) -> Tensor:
    """Return the smallest of `initial` and the elements at `where`."""
    return reductions.amin(asarray(a), axis, bool(keepdims), initial=initial, where=where)


def max(a: ArrayLike, axis: Axes = None, keepdims: bool = False, initial: Any = None, where: Any = True) -> Tensor:
    """Do as `amax`."""
    return amax(a, axis, keepdims, initial, where)


def min(a: ArrayLike, axis: Axes = None, keepdims: bool = False, initial: Any = None, where: Any = True) -> Tensor:
    """Do as `amin`."""
    return amin(a, axis, keepdims, initial, where)


def ptp(x: ArrayLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return the largest element less the smallest."""
    return statistics.ptp(asarray(x), axis, bool(keepdims))


def argmax(a: ArrayLike, axis: int | None = None) -> Tensor:
    """Return the int64 position of the first largest element."""
    return reductions.argmax(asarray(a), axis)


def argmin(a: ArrayLike, axis: int | None = None) -> Tensor:
    """Return the int32 position of the first smallest element."""
    return reductions.argmin(asarray(a), axis)


def all(a: ArrayLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Tell whether every element is nonzero."""
    return reductions.all(asarray(a), axis, bool(keepdims))


def any(a: ArrayLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Tell whether some element is nonzero."""
    return reductions.any(asarray(a), axis, bool(keepdims))


def sometrue(a: ArrayLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Do as `any`."""
    return any(a, axis, keepdims)


def count_nonzero(x: ArrayLike, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Count the elements that are not zero, as int32."""
    return statistics.count_nonzero(asarray(x), axis, bool(keepdims))


def norm(x: ArrayLike, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return a matrix norm over two axes, and a vector norm over any other number; by default the Euclidean one."""
    return norms.norm(_common(x, floating=True)[0], ord, axis, bool(keepdims))


def _running(a: ArrayLike, axis: int | None, dtype: Any, combine: str) -> Tensor:
    x, along = _flat_or_along(a, axis)
    is_narrow = not is_floating(dtype_of(x)) and x.itemsize < 4
    return cumulative.running(_finished(x, INT32 if dtype is None and is_narrow else dtype), along, combine)


def cumsum(a: ArrayLike, axis: int | None = None, dtype: Any = None) -> Tensor:
    """Return the running sums along an axis, by default of all elements. Narrow integers add up as int32."""
    return _running(a, axis, dtype, "add")


@strong_zeros
def cumprod(a: ArrayLike, axis: int | None = None, dtype: Any = None) -> Tensor:
    """Return the running products along an axis, by default of all elements. Narrow integers multiply as int32."""
    return _running(a, axis, dtype, "mul")


def _without_nan(a: ArrayLike, replacement: float = 0) -> Tensor:
    x = asarray(a)
    return select(isnan(x), replacement, x) if is_floating(dtype_of(x)) else x


def nansum(a: ArrayLike, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    """Return the sum of the elements that are no NaN, by default in the input's dtype."""
    return statistics.nansum(asarray(a), axis, bool(keepdims), dtype=dtype and _resolved(dtype))


def nancumsum(a: ArrayLike, axis: int | None = None, dtype: Any = None) -> Tensor:
    """Return the running sums of the elements that are no NaN."""
    return cumsum(_without_nan(a), axis, dtype)


def _nan_if_none(found: Tensor, a: ArrayLike, axis: Axes, keepdims: bool) -> Tensor:
    return select(all(isnan(asarray(a)), axis, keepdims), math.nan, found) if is_floating(dtype_of(found)) else found


def nanmax(a: ArrayLike, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    """Return the largest of the elements that are no NaN, or NaN if all are."""
    return _finished(_nan_if_none(amax(_without_nan(a, -math.inf), axis, keepdims), a, axis, keepdims), dtype)


def nanmin(a: ArrayLike, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    """Return the smallest of the elements that are no NaN, or NaN if all are."""
    return _finished(_nan_if_none(amin(_without_nan(a, math.inf), axis, keepdims), a, axis, keepdims), dtype)


def _precise_enough(a: ArrayLike, dtype: Any) -> Tensor:
    """Return an operand, in float64 if the result is to be. Anything narrower is worked on in float32 anyway."""
    return asarray(a, FLOAT64 if dtype is not None and _resolved(dtype) == FLOAT64 else None)


@strong_zeros
def nanmean(a: ArrayLike, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    """Return the mean of the elements that are no NaN."""
    return _finished(statistics.nanmean(_precise_enough(a, dtype), axis, bool(keepdims)), dtype)


@strong_zeros
def nanvar(a: ArrayLike, axis: Axes = None, dtype: Any = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """Return the variance of the elements that are no NaN."""
    x, own = working(_precise_enough(a, dtype))
    deviations = select(isnan(x), 0, x - nanmean(x, axis, keepdims=True))
    freedom = sum(~isnan(x), axis, keepdims=keepdims) - ddof
    spread = sum(deviations * deviations, axis, keepdims=keepdims) / select(freedom > 0, freedom, 1)
    return _finished(select(freedom > 0, spread, math.nan), own if dtype is None else dtype)


@strong_zeros
def nanstd(a: ArrayLike, axis: Axes = None, dtype: Any = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    """Return the square root of `nanvar`."""
    x, own = working(_precise_enough(a, dtype))
    return _finished(root_of_squares(nanvar(x, axis, None, ddof, keepdims)), own if dtype is None else dtype)


@strong_zeros
def cov(
    m: ArrayLike,
    y: ArrayLike = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike = None,
    aweights: ArrayLike = None,
    dtype: Any = None,
) -> Tensor:
    """Return the covariances of the rows of m and y, or without `rowvar` of their columns."""
    tables = [_precise_enough(table, dtype) for table in (m, y) if table is not None]
    for table in tables:
        check_rank(table.shape, "the observations", 0, 2)
    rows = arranging.vstack([table if rowvar else movement.transpose(table) for table in tables])
    correction = int(not bias) if ddof is None else ddof
    return _finished(statistics.cov(rows, correction=correction, fweights=fweights, aweights=aweights), dtype)


@strong_zeros
def corrcoef(x: ArrayLike, y: ArrayLike = None, rowvar: bool = True, dtype: Any = None) -> Tensor:
    """Return Pearson's correlations of the rows of x and y, or without `rowvar` of their columns."""
    covariances = cov(_precise_enough(x, dtype), None if y is None else _precise_enough(y, dtype), rowvar)
    if not covariances.ndim:
        return _finished(covariances / covariances, dtype)
    deviations = covariances.diagonal().sqrt()
    return _finished((covariances / deviations[:, None] / deviations).clamp(-1, 1), dtype)


def bincount(x: ArrayLike, weights: ArrayLike = None, minlength: int = 0, length: int | None = None) -> Tensor:
    """Count each value of a vector of integers, or add up its weights, as floats. `length` fixes the result's."""
    if length is None:
        return statistics.bincount(asarray(x), weights, minlength)
    # Whatever is too large goes to one more bin, which is dropped.
    return statistics.bincount(asarray(x).clamp(max=length), weights, length + 1)[:length]
