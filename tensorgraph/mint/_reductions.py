"""Reductions, running totals and sorting. They take `dim` and `keepdim`, and give positions and counts as int64."""

from __future__ import annotations

from typing import Any

from ..errors import operator_error
from ..frontend.tensor.promotion import FLOAT32, FLOAT64, INT64, Operand, as_tensor, convert
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..operators.arguments import Axes, flag, integers
from ..operators.composition import operator
from ..operators.linalg import norms
from ..operators.math import arithmetic, cumulative, reductions, sorting, statistics


def _with_wide_positions(pair: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    return pair[0], convert(pair[1], INT64)


def sum(input: Operand, dim: Axes = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Return the sum. Bools and integers add up as int64."""
    if dtype is None:  # A call without keywords is found sooner.
        return reductions.sum(input, dim, keepdim)
    return reductions.sum(input, dim, keepdim, dtype=dtype)


def mean(input: Operand, dim: Axes = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Return the mean, in `dtype` or else the input's."""
    if dtype is None:
        return reductions.mean(input, dim, keepdim)
    return reductions.mean(input, dim, keepdim, dtype=dtype)


def prod(input: Operand, dim: Axes = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Return the product. Bools and integers multiply as int64."""
    return reductions.prod(input, dim, keepdim, dtype)


@operator
def nansum(input: Operand, dim: Axes = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Return the sum of the elements that are no NaN. Bools and integers add up as int64."""
    return statistics.nansum(reductions.accumulating(input, None), dim, keepdim, dtype=dtype)


def all(input: Operand, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """Tell whether every element is nonzero."""
    return reductions.all(input, dim, keepdim)


def any(input: Operand, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """Tell whether some element is nonzero."""
    return reductions.any(input, dim, keepdim)


def count_nonzero(input: Operand, dim: Axes = None) -> Tensor:
    """Count the elements that are not zero."""
    return statistics.count_nonzero(input, dim, False, INT64)


def logsumexp(input: Operand, dim: Axes, keepdim: bool = False) -> Tensor:
    """Return log(sum(exp(input))), without overflow."""
    return reductions.logsumexp(input, dim, keepdim)


def var(input: Operand, dim: Axes = None, *, correction: int = 1, keepdim: bool = False) -> Tensor:
    """Return the sum of squared deviations over the count less `correction`."""
    return reductions.var(input, dim, correction, keepdim)


def std(input: Operand, dim: Axes = None, *, correction: int = 1, keepdim: bool = False) -> Tensor:
    """Return the square root of `var`."""
    return reductions.std(input, dim, correction, keepdim)


def var_mean(input: Operand, dim: Axes = None, *, correction: int = 1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """Return `var` and the mean."""
    return statistics.var_mean(input, dim, correction, keepdim)


def std_mean(input: Operand, dim: Axes = None, *, correction: int = 1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """Return `std` and the mean."""
    return statistics.std_mean(input, dim, correction, keepdim)


def norm(
    input: Operand, p: float | str = "fro", dim: Axes = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """Return the vector norm of order p over any number of axes, or the matrix norm "fro" or "nuc"."""
    x = as_tensor(input)
    if p == "nuc":
        axes = tuple(range(x.ndim)) if dim is None else integers(dim, "dim")
        return norms.matrix_norm(x, p, axes, keepdim, dtype=dtype)
    if isinstance(p, str) and p != "fro":
        raise operator_error(ValueError, f"p must be a number, 'fro' or 'nuc', not {p!r}")
    return norms.vector_norm(x, 2 if isinstance(p, str) else p, dim, keepdim, dtype=dtype)


def amax(input: Operand, dim: Axes = (), keepdim: bool = False) -> Tensor:
    """Return the largest element. Ties share the gradient evenly."""
    return reductions.amax(input, dim, keepdim)


def amin(input: Operand, dim: Axes = (), keepdim: bool = False) -> Tensor:
    """Return the smallest element. Ties share the gradient evenly."""
    return reductions.amin(input, dim, keepdim)


def _other_operand(dim: Any, keepdim: bool, other: Operand | None) -> Operand | None:
    """Return the second operand of `max` or `min`, which may come in the place of `dim`."""
    if other is None and isinstance(dim, Tensor):
        dim, other = None, dim
    if other is not None and (dim is not None or keepdim):
        raise operator_error(TypeError, "takes another tensor, or dim and keepdim, but not both")
    return other


def max(input: Operand, dim: Any = None, keepdim: bool = False, *, other: Operand | None = None) -> Any:
    """Return the largest element; along `dim`, also its first position; given another tensor, `maximum`."""
    if (other := _other_operand(dim, keepdim, other)) is not None:
        return arithmetic.maximum(input, other)
    return reductions.amax(input, None, keepdim) if dim is None else reductions.max(input, dim, keepdim)


def min(input: Operand, dim: Any = None, keepdim: bool = False, *, other: Operand | None = None) -> Any:
    """Return the smallest element; along `dim`, also its first position; given another tensor, `minimum`."""
    if (other := _other_operand(dim, keepdim, other)) is not None:
        return arithmetic.minimum(input, other)
    return reductions.amin(input, None, keepdim) if dim is None else reductions.min(input, dim, keepdim)


def argmax(input: Operand, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the position of the first largest element; a NaN counts as largest."""
    return reductions.argmax(input, dim, keepdim)


@operator
def argmin(input: Operand, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Return the position of the first smallest element; a NaN counts as smallest."""
    return convert(reductions.argmin(input, dim, keepdim), INT64)


@operator
def median(input: Operand, dim: int | None = None, keepdim: bool = False) -> Any:
    """Return the middle element, or the lower of two; along `dim`, also its position."""
    if dim is None:
        return sorting.median(as_tensor(input).ravel())[0]
    return sorting.median(input, dim, keepdim)


@operator
def cumsum(input: Operand, dim: int, dtype: Any = None) -> Tensor:
    """Return the running sums. Bools and integers add up as int64."""
    return cumulative.cumsum(reductions.accumulating(input, dtype), dim, dtype)


def cummax(input: Operand, dim: int) -> tuple[Tensor, Tensor]:
    """Return the largest element so far, and its last position."""
    return cumulative.cummax(input, dim)


@operator
def cummin(input: Operand, dim: int) -> tuple[Tensor, Tensor]:
    """Return the smallest element so far, and its last position."""
    return _with_wide_positions(cumulative.cummin(input, dim))


def diff(
    input: Operand, n: int = 1, dim: int = -1, prepend: Operand | None = None, append: Operand | None = None
) -> Tensor:
    """Take the differences of neighbours n times, after extending the axis at either end."""
    return cumulative.diff(input, n, dim, prepend, append)


@operator
def sort(input: Operand, dim: int = -1, descending: bool = False, stable: bool = False) -> tuple[Tensor, Tensor]:
    """Sort an axis, always stably. Return the elements, and their positions in the input."""
    flag(stable, "stable")
    return _with_wide_positions(sorting.sort(input, dim, descending))


@operator
def argsort(input: Operand, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    """Return the positions that sort an axis, always stably."""
    flag(stable, "stable")
    return convert(sorting.argsort(input, dim, descending), INT64)


@operator
def topk(input: Operand, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> tuple[Tensor, Tensor]:
    """Return the k largest or smallest elements and their positions; unless `sorted`, in the input's order."""
    return _with_wide_positions(sorting.topk(input, k, dim, largest, sorted))


def bincount(input: Operand, weights: Operand | None = None, minlength: int = 0) -> Tensor:
    """Count each value of a vector of integers, or add up its weights: float32 as such, and others as float64."""
    amounts = None if weights is None else as_tensor(weights)
    if amounts is not None and dtype_of(amounts) != FLOAT32:
        amounts = convert(amounts, FLOAT64)
    return statistics.occurrences(input, amounts, minlength)
