"""Products of vectors and matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..errors import operator_error
from ..frontend.tensor.tensor import Tensor
from ..operators.arguments import check_rank
from ..operators.composition import strong_zeros
from ..operators.linalg import products, solving
from ..operators.shape import diagonals, movement, paddings
from .operands import ArrayLike, _common, asarray
from .reducing import sum


def dot(a: ArrayLike, b: ArrayLike) -> Tensor:
    """Sum the products along the last axis of a, and the last but one, or only one, of b."""
    return products.dot(*_common(a, b))


def inner(a: ArrayLike, b: ArrayLike) -> Tensor:
    """Sum the products along the last axis of each."""
    return products.inner(*_common(a, b))


@strong_zeros
def outer(a: ArrayLike, b: ArrayLike) -> Tensor:
    """Return the matrix of the products of each element of a with each of b."""
    x, y = _common(a, b)
    return products.outer(x.ravel(), y.ravel())


def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2) -> Tensor:
    """Sum the products along the last `axes` axes of a and the first of b, or along two lists of axes."""
    x, y = _common(a, b)
    return products.tensor_dot(x, y, axes)


def kron(a: ArrayLike, b: ArrayLike) -> Tensor:
    """Return the Kronecker product: a block of b for each element of a."""
    return products.kron(*_common(a, b))


@strong_zeros
def cross(
    a: ArrayLike, b: ArrayLike, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Tensor:
    """Return the cross products of vectors of 3 or 2 elements. Two of the latter give only the third component."""
    axisa, axisb, axisc = (axisa, axisb, axisc) if axis is None else (axis, axis, axis)
    x, y = (operand.moveaxis(number, -1) for operand, number in zip(_common(a, b), (axisa, axisb), strict=True))
    if not {x.shape[-1], y.shape[-1]} <= {2, 3}:
        raise operator_error(ValueError, f"needs vectors of 2 or 3 elements, not {x.shape[-1]} and {y.shape[-1]}")
    u, v = (movement.unstack(paddings.pad(operand, (0, 3 - operand.shape[-1])), -1) for operand in (x, y))
    third = u[0] * v[1] - u[1] * v[0]
    if x.shape[-1] == y.shape[-1] == 2:
        return third
    return movement.stack([u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], third], axisc)


def trace(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Tensor:
    """Return the sum along a diagonal of two axes."""
    return sum(diagonals.diagonal(asarray(a), offset, axis1, axis2), -1, dtype)


def matrix_power(a: ArrayLike, n: int) -> Tensor:
    """Multiply square matrices by themselves n times."""
    return solving.matrix_power(asarray(a), n)


def multi_dot(arrays: Sequence[ArrayLike]) -> Tensor:
    """Multiply matrices in the cheapest order. The first and the last may be vectors."""
    if len(arrays) < 2:
        raise operator_error(ValueError, f"needs at least two operands, not {len(arrays)}")
    factors = _common(*arrays)
    if len(factors) == 2:
        return dot(*factors)
    for number, factor in enumerate(factors):
        check_rank(factor.shape, f"operand {number}", 1 if number in (0, len(factors) - 1) else 2, 2)
    extents = [math.prod(factors[0].shape[:-1]), *(x.shape[0] for x in factors[1:]), math.prod(factors[-1].shape[1:])]
    # For each run of factors, the least cost and the cut that has it.
    best = {(start, start + 1): (0, start) for start in range(len(factors))}
    for length in range(2, len(factors) + 1):
        for start, stop in enumerate(range(length, len(factors) + 1)):
            best[start, stop] = min(
                (best[start, cut][0] + best[cut, stop][0] + extents[start] * extents[cut] * extents[stop], cut)
                for cut in range(start + 1, stop)
            )

    def product(start: int, stop: int) -> Tensor:
        cut = best[start, stop][1]
        return factors[start] if stop == start + 1 else dot(product(start, cut), product(cut, stop))

    return product(0, len(factors))
