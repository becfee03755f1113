"""Diagonals, triangles and bands of matrices."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import operator_error
from ...frontend.tensor.promotion import INT64, Operand, as_tensor, in_dtype
from ...frontend.tensor.tensor import Tensor, dtype_of
from ..arguments import at_least, check_rank, flag, integer
from ..composition import operator
from ..math.logic import masked_fill, select
from .arranging import atleast_2d, movedim, ravel
from .creation import cast, counting
from .movement import broadcast_to, concat, expand_dims, reshape, slice_along
from .paddings import pad_axes


def offsets(rows: int, columns: int) -> Tensor:
    """Return the number of the diagonal on which each place of a matrix lies; those above the main one are positive."""
    return counting(columns) - counting(rows, 1)


def diagonal_numbers(x: Tensor) -> Tensor:
    """Return `offsets` for the last two axes."""
    check_rank(x.shape, "the input", 2, math.inf)
    return offsets(*x.shape[-2:])


@operator
def tril(input: Operand, diagonal: int = 0) -> Tensor:
    """Zero what lies above a diagonal of the last two axes."""
    return masked_fill(input, diagonal_numbers(as_tensor(input)) > integer(diagonal, "diagonal"), 0)


@operator
def triu(input: Operand, diagonal: int = 0) -> Tensor:
    """Zero what lies below a diagonal of the last two axes."""
    return masked_fill(input, diagonal_numbers(as_tensor(input)) < integer(diagonal, "diagonal"), 0)


@operator
def matrix_band_part(x: Operand, lower: int, upper: int) -> Tensor:
    """Keep `lower` diagonals below the main one and `upper` above it. A negative count keeps that whole side."""
    x, below, above = as_tensor(x), integer(lower, "lower"), integer(upper, "upper")
    return triu(tril(x, x.size if above < 0 else above), -x.size if below < 0 else -below)


def _triangle(find: Callable[..., Any], row: int, col: int, offset: int, dtype: Any) -> Tensor:
    return cast(np.stack(find(at_least(row, "row", 0), integer(offset, "offset"), at_least(col, "col", 0))), dtype)


@operator
def tril_indices(row: int, col: int, offset: int = 0, *, dtype: Any = INT64) -> Tensor:
    """Return the rows, and under them the columns, of the places on and below a diagonal."""
    return _triangle(np.tril_indices, row, col, offset, dtype)


@operator
def triu_indices(row: int, col: int, offset: int = 0, *, dtype: Any = INT64) -> Tensor:
    """Return the rows, and under them the columns, of the places on and above a diagonal."""
    return _triangle(np.triu_indices, row, col, offset, dtype)


@operator
def diagonal(input: Operand, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """Replace two axes by a last one that runs along one of their diagonals."""
    x, offset = movedim(input, (dim1, dim2), (-2, -1)), integer(offset, "offset")
    *batch, rows, columns = x.shape
    row, column = max(-offset, 0), max(offset, 0)
    first, count = row * columns + column, max(min(rows - row, columns - column), 0)
    return slice_along(
        reshape(x, (*batch, rows * columns)), len(batch), first, first + count * (columns + 1), columns + 1
    )


def _with_diagonal(base: Operand, values: Tensor, offset: int, rows: int, columns: int) -> Tensor:
    """Return matrices that hold `values` on a diagonal, and `base` elsewhere."""
    first = min(max(offset, 0), columns)
    widths = [(0, 0)] * (values.ndim - 1) + [(first, columns - first - values.shape[-1])]
    return select(offsets(rows, columns) == offset, expand_dims(pad_axes(values, widths), -2), base)


@operator
def diag_embed(input: Operand, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Lay the last axis along a diagonal of two new axes, among zeros."""
    x = as_tensor(input)
    check_rank(x.shape, "the input", 1, math.inf)
    extent = x.shape[-1] + abs(integer(offset, "offset"))
    return movedim(_with_diagonal(False, x, offset, extent, extent), (-2, -1), (dim1, dim2))


@operator
def diagflat(input: Operand, offset: int = 0) -> Tensor:
    """Return a matrix with all the elements along one diagonal."""
    return diag_embed(ravel(input), offset)


@operator
def diag(input: Operand, diagonal: int | None = None) -> Tensor:
    """Return a tensor of twice the rank, with input[i...] at [i..., i...].

    Given a `diagonal`, lay a vector along that diagonal, or return that diagonal of a matrix.
    """
    x = as_tensor(input)
    check_rank(x.shape, "the input", 1, math.inf if diagonal is None else 2)
    if diagonal is None:
        return reshape(diagflat(x), x.shape * 2)
    return diag_embed(x, diagonal) if x.ndim == 1 else x.diagonal(diagonal)


@operator
def diag_part(input_x: Operand) -> Tensor:
    """Undo `diag`: return input[i..., i...] for each i."""
    x = as_tensor(input_x)
    half = x.shape[: x.ndim // 2]
    if not half or x.shape != half * 2:
        raise operator_error(ValueError, f"the two halves of shape {x.shape} must be the same")
    return reshape(diagonal(reshape(x, (math.prod(half),) * 2)), half)


@operator
def diagonal_scatter(input: Operand, src: Operand, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """Return the input with `src` in place of what `diagonal` would pick."""
    x = movedim(input, (dim1, dim2), (-2, -1))
    values = broadcast_to(in_dtype(src, dtype_of(x)), diagonal(x, offset, -2, -1).shape)
    return movedim(_with_diagonal(x, values, offset, *x.shape[-2:]), (-2, -1), (dim1, dim2))


@operator
def fill_diagonal(input: Operand, fill_value: Operand, wrap: bool = False) -> Tensor:
    """Put a value where all coordinates are equal. With `wrap`, a tall matrix's diagonal restarts after a row's gap."""
    x = as_tensor(input)
    check_rank(x.shape, "the input", 2, math.inf)
    if x.ndim > 2 and len(set(x.shape)) > 1:
        raise operator_error(ValueError, f"above two axes all extents must be equal, unlike in shape {x.shape}")
    first, *others = (counting(extent, x.ndim - 1 - axis) for axis, extent in enumerate(x.shape))
    first = first % (x.shape[1] + 1) if flag(wrap, "wrap") else first
    is_diagonal = first == others[0]
    for other in others[1:]:
        is_diagonal = is_diagonal & (first == other)
    return masked_fill(x, is_diagonal, fill_value)


@operator
def block_diag(*inputs: Operand) -> Tensor:
    """Lay matrices corner to corner, among zeros. A vector counts as a row."""
    blocks = atleast_2d(inputs)
    for block in blocks:
        check_rank(block.shape, "each input", 0, 2)
    ends = list(itertools.accumulate((block.shape[1] for block in blocks), initial=0))
    widths = [(start, ends[-1] - stop) for start, stop in itertools.pairwise(ends)]
    return concat([pad_axes(block, [(0, 0), pair]) for block, pair in zip(blocks, widths, strict=True)])
