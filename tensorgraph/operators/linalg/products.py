"""The products of vectors, matrices and tensors that are special cases of matmul or einsum."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...compiler.ir.types import broadcast_shapes
from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor, promote
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import kind_of
from ..arguments import integer, integers, one_axis
from ..composition import operator, strong_zeros
from ..math import reductions
from ..math.arithmetic import scaled
from ..math.complex_numbers import conj
from ..shape.diagonals import diagonal
from ..shape.movement import broadcast_to, concat, expand_dims, reshape, slice_along
from .einsum import contract
from .matrix_product import matmul


def _of_ranks(first: Operand, second: Operand, *ranks: int) -> list[Tensor]:
    x, y = promote(first, second)
    if (x.ndim, y.ndim) != ranks:
        raise operator_error(ValueError, f"needs {ranks[0]} and {ranks[1]} axes, not shapes {x.shape} and {y.shape}")
    return [x, y]


@operator
def mm(input: Operand, mat2: Operand) -> Tensor:
    """Multiply two matrices."""
    return matmul(*_of_ranks(input, mat2, 2, 2))


@operator
def mv(mat: Operand, vec: Operand) -> Tensor:
    """Multiply a matrix by a vector."""
    return matmul(*_of_ranks(mat, vec, 2, 1))


@operator
def bmm(input_x: Operand, mat2: Operand) -> Tensor:
    """Multiply stacks of matrices."""
    x, y = promote(input_x, mat2)
    if min(x.ndim, y.ndim) < 2:
        raise operator_error(ValueError, f"needs stacks of matrices, not shapes {x.shape} and {y.shape}")
    return matmul(x, y)


@operator
@strong_zeros
def outer(input: Operand, vec2: Operand) -> Tensor:
    """Return the matrix of the products of two vectors' elements."""
    x, y = _of_ranks(input, vec2, 1, 1)
    return expand_dims(x, 1) * y


def _plus(offset: Operand, product: Tensor, beta: Any, alpha: Any) -> Tensor:
    x, product = promote(offset, product)
    if isinstance(beta, int | float | np.floating) and beta == 0:  # Then even a NaN in the offset is ignored.
        return scaled(broadcast_to(product, broadcast_shapes(x.shape, product.shape)), alpha)
    return scaled(x, beta) + scaled(product, alpha)


@operator
def addmm(input: Operand, mat1: Operand, mat2: Operand, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return beta * input + alpha * (mat1 @ mat2)."""
    return _plus(input, bmm(mat1, mat2), beta, alpha)


@operator
def addmv(input: Operand, mat: Operand, vec: Operand, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return beta * input + alpha * (mat @ vec)."""
    return _plus(input, mv(mat, vec), beta, alpha)


@operator
def addr(x: Operand, vec1: Operand, vec2: Operand, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return beta * x + alpha * outer(vec1, vec2)."""
    return _plus(x, outer(vec1, vec2), beta, alpha)


@operator
def baddbmm(input: Operand, batch1: Operand, batch2: Operand, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return beta * input + alpha * (batch1 @ batch2)."""
    return _plus(input, matmul(*_of_ranks(batch1, batch2, 3, 3)), beta, alpha)


@operator
def addbmm(input: Operand, batch1: Operand, batch2: Operand, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return beta * input + alpha * (batch1 @ batch2).sum(0)."""
    x, y = _of_ranks(batch1, batch2, 3, 3)
    return _plus(input, _paired(x, y, (0, 2), (0, 1)), beta, alpha)


def _paired(x: Tensor, y: Tensor, left: Sequence[int], right: Sequence[int], batch: int = 0) -> Tensor:
    """Sum the products along pairs of axes. The first `batch` axes are shared, and the others follow in order."""
    left = [*range(batch), *(one_axis(axis, x.shape) for axis in left)]
    right = [*range(batch), *(one_axis(axis, y.shape) for axis in right)]
    if len(set(left)) < len(left) or len(set(right)) < len(right):
        raise operator_error(ValueError, f"axes {left} and {right} use an axis twice")
    if [x.shape[axis] for axis in left] != [y.shape[axis] for axis in right]:
        raise operator_error(ValueError, f"axes {left} of shape {x.shape} do not match {right} of shape {y.shape}")
    labels = [left[right.index(axis)] if axis in right else x.ndim + axis for axis in range(y.ndim)]
    output = [label for label in (*range(x.ndim), *labels) if label not in left]
    return contract([x, y], [range(x.ndim), labels], [*range(batch), *output])


@operator
def tensor_dot(x1: Operand, x2: Operand, axes: Any) -> Tensor:
    """Sum the products along the last `axes` axes of x1 and the first of x2, or along two lists of axes."""
    x, y = promote(x1, x2)
    if isinstance(axes, list | tuple):
        if len(axes) != 2:
            raise operator_error(ValueError, f"axes must be an int, or a pair with the axes of each operand: {axes}")
        return _paired(x, y, integers(axes[0], "axes"), integers(axes[1], "axes"))
    if not 0 <= (count := integer(axes, "axes")) <= min(x.ndim, y.ndim):
        raise operator_error(ValueError, f"cannot pair {count} axes of shapes {x.shape} and {y.shape}")
    return _paired(x, y, range(-count, 0), range(count))


@operator
def dot(input: Operand, other: Operand) -> Tensor:
    """Sum the products along the input's last axis and the other's last but one, or only one, as NumPy does."""
    x, y = promote(input, other)
    return _paired(x, y, [-1], [max(y.ndim - 2, 0)]) if x.ndim and y.ndim else x * y


@operator
def inner(input: Operand, other: Operand) -> Tensor:
    """Sum the products along the last axis of each."""
    x, y = promote(input, other)
    return _paired(x, y, [-1], [-1]) if x.ndim and y.ndim else x * y


@operator
def batch_dot(x1: Operand, x2: Operand, axes: int | Sequence[int] | None = None) -> Tensor:
    """Take `dot`, or the product along a pair of axes, for each example. The result has at least two axes."""
    x, y = promote(x1, x2)
    if min(x.ndim, y.ndim) < 2:
        raise operator_error(ValueError, f"needs at least two axes each, not shapes {x.shape} and {y.shape}")
    pair = (-1, max(y.ndim - 2, 1)) if axes is None else integers(axes, "axes")
    if len(pair) not in (1, 2):
        raise operator_error(ValueError, f"axes must be an int or a pair, not {axes}")
    product = _paired(x, y, pair[:1], pair[-1:], batch=1)
    return expand_dims(product, 1) if product.ndim == 1 else product


@operator
@strong_zeros
def vecdot(x: Operand, y: Operand, *, axis: int = -1) -> Tensor:
    """Sum the products along one axis, after broadcasting. A complex x is conjugated."""
    first, second = promote(conj(x), y)
    rank = len(shape := broadcast_shapes(first.shape, second.shape))
    output = [label for label in range(rank) if label != one_axis(axis, shape)]
    return contract([first, second], [range(rank - first.ndim, rank), range(rank - second.ndim, rank)], output)


@operator
@strong_zeros
def kron(input: Operand, other: Operand) -> Tensor:
    """Return the Kronecker product: a block of `other` for each element of the input."""
    x, y = promote(input, other)
    rank = max(x.ndim, y.ndim)
    pairs = list(zip((1,) * (rank - x.ndim) + x.shape, (1,) * (rank - y.ndim) + y.shape, strict=True))
    blocks = reshape(x, [extent for count, _ in pairs for extent in (count, 1)])
    within = reshape(y, [extent for _, size in pairs for extent in (1, size)])
    return reshape(blocks * within, [count * size for count, size in pairs])


@operator
@strong_zeros
def cross(input: Operand, other: Operand, dim: int | None = None) -> Tensor:
    """Return the cross product along an axis, by default the first of extent 3."""
    x, y = promote(input, other)
    shape = broadcast_shapes(x.shape, y.shape)
    axis = one_axis((shape.index(3) if 3 in shape else 0) if dim is None else dim, shape)
    if any(each.ndim < len(shape) - axis or each.shape[axis - len(shape)] != 3 for each in (x, y)):
        raise operator_error(ValueError, f"needs an axis of extent 3 in both of shapes {x.shape} and {y.shape}")
    a, b = ([slice_along(broadcast_to(each, shape), axis, start, start + 1) for start in range(3)] for each in (x, y))
    return concat([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]], axis)


@operator
def trace(input: Operand) -> Tensor:
    """Return the sum of a matrix's diagonal, in its own dtype; bools add up as int64."""
    x = as_tensor(input)
    if x.ndim != 2:
        raise operator_error(ValueError, f"needs a matrix, not shape {x.shape}")
    return reductions.sum(diagonal(x), dtype=None if kind_of(dtype_of(x)) == "b" else x.dtype)
