"""Norms, distances, and scaling by them. Where a norm is 0, so is its gradient."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...dtype import _to_numpy
from ...errors import operator_error
from ...frontend.tensor.extremes import unpaired
from ...frontend.tensor.promotion import Operand, as_tensor, convert, working
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_complex
from ..arguments import Axes, flag, integers, one_axis, real, reduced_axes
from ..assignment import stop_gradient
from ..composition import older_keywords, operator, strong_zeros
from ..host import require
from ..index.indexing import take
from ..math import reductions
from ..math.elementary import root_of_squares
from ..math.logic import isfinite, select
from ..math.pointwise import working_together
from ..shape.movement import expand_dims, reshape, stack, transpose
from .decompositions import singular_values
from .solving import inverse, matrices


@strong_zeros
def _length(x: Tensor, order: float, axis: Axes, keepdims: bool = False) -> Tensor:
    """Return a vector norm in the dtype of x."""
    if order == 0:
        return convert(reductions.sum(x != 0, axis, keepdims), dtype_of(x))
    if order == 1 or (order == math.inf and not x.size):
        return reductions.sum(abs(x), axis, keepdims)
    if math.isinf(order):
        return (reductions.amax if order > 0 else reductions.amin)(abs(x), axis, keepdims)
    if order == 2:
        return root_of_squares(reductions.sum(x * x, axis, keepdims))
    # In units of the element that weighs most, the powers stay in range.
    peak = stop_gradient(_length(x, math.copysign(math.inf, order), axis, True))
    unit = select((peak > 0) & isfinite(peak), peak, 1)
    total = reductions.sum(select(x == 0, 0, select(x == 0, 1, abs(x) / unit) ** order), axis, True)
    length = select(peak == 0, 0, unit * select(peak == 0, 1, total) ** (1 / order))
    return reductions.dropping(length, reduced_axes(axis, x.shape), flag(keepdims, "keepdims"))


def _in_dtype(value: Operand, dtype: Any, by_size: bool = True) -> tuple[Tensor, np.dtype]:
    """Like `working`. Complex elements are allowed if they count only `by_size`."""
    x = as_tensor(value) if dtype is None else convert(as_tensor(value), _to_numpy(dtype))
    return working(abs(x) if by_size and is_complex(dtype_of(x)) else x)


@operator
@older_keywords
def vector_norm(x: Operand, ord: float = 2, axis: Axes = None, keepdims: bool = False, *, dtype: Any = None) -> Tensor:
    """Return sum(|x| ** ord) ** (1 / ord), or its limit; for order 0, the number of elements that are not zero."""
    tensor, result = _in_dtype(x, dtype)
    return convert(_length(tensor, real(ord, "the ord of a vector norm"), axis, keepdims), result)


@operator
def matrix_norm(
    A: Operand,  # noqa: N803
    ord: float | str = "fro",
    axis: Sequence[int] = (-2, -1),
    keepdims: bool = False,
    *,
    dtype: Any = None,
) -> Tensor:
    """Return the norm "fro" or "nuc", or the largest or smallest column sum (±1), row sum (±inf) or gain (±2)."""
    x, result = _in_dtype(A, dtype, by_size=ord not in ("nuc", 2, -2))
    axes = [one_axis(number, x.shape) for number in integers(axis, "axis")]
    if len(axes) != 2 or axes[0] == axes[1]:
        raise operator_error(ValueError, f"needs two different axes, not {axis}")
    if ord not in ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise operator_error(ValueError, f"a matrix has the norms 'fro', 'nuc', ±1, ±2 and ±inf, not {ord!r}")
    last = transpose(x, [*(number for number in range(x.ndim) if number not in axes), *axes])
    if isinstance(ord, str):
        size = _length(last, 2, (-2, -1)) if ord == "fro" else reductions.sum(singular_values(last), -1)
    else:
        gains = singular_values(last) if abs(ord) == 2 else _length(last, 1, -2 if abs(ord) == 1 else -1)
        size = _length(gains, math.copysign(math.inf, ord), -1)
    kept = [1 if number in axes else extent for number, extent in enumerate(x.shape)]
    return convert(reshape(size, kept) if flag(keepdims, "keepdims") else size, result)


@operator
def norm(
    A: Operand,  # noqa: N803
    ord: float | str | None = None,
    dim: Axes = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
) -> Tensor:
    """Return a matrix norm over two axes, and a vector norm over any other number; by default the Euclidean one."""
    x = as_tensor(A)
    axes = tuple(range(x.ndim)) if dim is None else integers(dim, "dim")
    if ord is not None and len(axes) == 2:
        return matrix_norm(x, ord, axes, keepdim, dtype=dtype)
    is_euclidean = ord is None or (ord == "fro" and dim is None)
    return vector_norm(x, 2 if is_euclidean else real(ord, "the ord of a vector norm"), axes, keepdim, dtype=dtype)


@operator
@strong_zeros
def cond(A: Operand, p: float | str | None = None) -> Tensor:  # noqa: N803
    """Return the condition numbers of matrices in a matrix norm, by default that of order 2."""
    x = matrices(A, square=p not in (None, 2, -2))
    if p is not None and p not in (2, -2):
        return matrix_norm(x, p) * matrix_norm(inverse(x), p)
    s = singular_values(x)
    return s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]


@operator
def dist(input: Operand, other: Operand, p: float = 2) -> Tensor:
    """Return the p-norm of input - other."""
    (x, y), dtype = working_together(input, other)
    return convert(_length(x - y, real(p, "p"), None), dtype)


def _distance_order(value: float) -> float:
    if not (order := real(value, "p")) >= 0:
        raise operator_error(ValueError, f"p must not be negative, but is {value}")
    return order


@operator
def cdist(x1: Operand, x2: Operand, p: float = 2.0) -> Tensor:
    """Return the distance from each row of x1 to each row of x2."""
    (x, y), dtype = working_together(x1, x2)
    if min(x.ndim, y.ndim) < 2 or x.shape[-1] != y.shape[-1]:
        raise operator_error(ValueError, f"needs rows of one length, not shapes {x.shape} and {y.shape}")
    return convert(_length(expand_dims(x, -2) - expand_dims(y, -3), _distance_order(p), -1), dtype)


@operator
@strong_zeros
def pdist(input: Operand, p: float = 2.0) -> Tensor:
    """Return the distance from each row to each later one."""
    x, dtype = working(matrices(input, any_dtype=True))
    count = x.shape[-2]
    earlier, later = np.triu_indices(count, 1)
    # Picking the pairs of rows first would halve the work, but their gradients would all have to be stored.
    distances = cdist(x, x, p).reshape(*x.shape[:-2], count * count)
    return convert(take(distances, as_tensor(earlier * count + later), x.ndim - 2), dtype)


@strong_zeros
def _shrinkage(size: Tensor, limit: Operand) -> Tensor:
    """Return the factor that brings a norm down to the limit, if it is above."""
    return select(size <= limit, 1, limit / select(size <= limit, 1, size))


@operator
@strong_zeros
def renorm(input: Operand, p: float, axis: int, maxnorm: float) -> Tensor:
    """Scale each slice along an axis down to a p-norm of at most maxnorm."""
    x, dtype = working(input)
    if real(p, "p") <= 0 or maxnorm < 0:
        raise operator_error(ValueError, f"p must be positive and maxnorm not negative, not {p} and {maxnorm}")
    others = [number for number in range(x.ndim) if number != one_axis(axis, x.shape)]
    return convert(x * _shrinkage(_length(x, p, others, True) if others else abs(x), maxnorm), dtype)


def _tensor_list(x: Any) -> list[Tensor]:
    return [as_tensor(each) for each in (x if isinstance(unpaired(x), tuple | list) else [x])]


def _joint_length(tensors: list[Tensor], order: float) -> Tensor:
    """Return the norm of all the elements together."""
    lengths = [_length(working(each)[0], order, None) for each in tensors]
    return _length(stack(lengths), order or 1, None) if lengths else as_tensor(0.0)


@strong_zeros
def _all_scaled(x: Any, factor: Tensor) -> Any:
    """Scale a tensor, or make a tuple of scaled tensors. Each keeps its dtype."""
    pairs = map(working, _tensor_list(x))
    results = tuple(convert(each * convert(factor, dtype_of(each)), dtype) for each, dtype in pairs)
    return results if isinstance(unpaired(x), tuple | list) else results[0]


@operator
def clip_by_norm(x: Any, max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False) -> Any:
    """Scale a tensor, or several by one factor, down to a joint norm of at most max_norm."""
    total = _joint_length(_tensor_list(x), real(norm_type, "norm_type"))
    if flag(error_if_nonfinite, "error_if_nonfinite"):
        require(isfinite(total), RuntimeError, "the norm is {}, so no factor can limit it", total)
    return _all_scaled(x, _shrinkage(total + 1e-6, max_norm))


@operator
def clip_by_global_norm(x: Any, clip_norm: float = 1.0, use_norm: None = None) -> Any:
    """Scale tensors by one factor down to a joint Euclidean norm of at most clip_norm."""
    if use_norm is not None:
        raise operator_error(ValueError, "use_norm is not supported; leave it None")
    if isinstance(clip_norm, int | float) and not clip_norm > 0:
        raise operator_error(ValueError, f"clip_norm must be positive, not {clip_norm}")
    return _all_scaled(x, _shrinkage(_joint_length(_tensor_list(x), 2), clip_norm))
