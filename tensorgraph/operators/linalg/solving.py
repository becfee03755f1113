"""Linear systems, inverses and determinants of stacks of matrices. LAPACK computes them on the host."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.node import Shape
from ...compiler.ir.strong_zeros import unless_zero
from ...compiler.ir.types import broadcast_shapes
from ...errors import operator_error, operator_name
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import FLOAT32, FLOAT64, INT64, Operand, as_tensor, convert, promote
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_integral, part_dtype
from ..arguments import flag, integer
from ..assignment import stop_gradient
from ..host import call_host, require, with_gradient
from ..index.indexing import take_along
from ..math import reductions
from ..math.complex_numbers import conj
from ..math.logic import select
from ..shape.creation import zeros_like
from ..shape.diagonals import diagonal, diagonal_numbers
from ..shape.movement import broadcast_to, concat, expand_dims, reshape, swapaxes
from .matrix_product import matmul

Tensors = Sequence[Tensor]


def matrices(value: Operand, square: bool = False, any_dtype: bool = False, or_complex: bool = False) -> Tensor:
    """Return an operand that must be a stack of matrices, in a dtype that LAPACK has."""
    x = as_tensor(value)
    if not any_dtype and (part_dtype(dtype_of(x)) if or_complex else dtype_of(x)) not in (FLOAT32, FLOAT64):
        raise operator_error(TypeError, f"needs float32 or float64, not {dtype_of(x)}")
    if x.ndim < 2 or (square and x.shape[-1] != x.shape[-2]):
        raise operator_error(ValueError, f"needs {'square ' * square}matrices, not shape {x.shape}")
    return x


def lapack(
    function: Callable[..., Any],
    tensors: Tensors,
    shapes: Sequence[Shape],
    failure: str,
    kind: type[Exception] = ValueError,
    dtypes: Sequence[np.dtype] = (),
) -> list[Tensor]:
    """Run a function of arrays in double precision. Its results get the `dtypes`, or else the first tensor's."""
    dtypes = dtypes or [dtype_of(tensors[0])] * len(shapes)
    message = f"{operator_name()}: {failure}"  # A plan runs the function long after the operator's call.

    def run(*arrays: np.ndarray) -> tuple[np.ndarray, ...]:
        with np.errstate(all="ignore"):
            try:
                results = function(*(array.astype(np.promote_types(array.dtype, FLOAT64)) for array in arrays))
            except np.linalg.LinAlgError:
                raise kind(message) from None
            return tuple(results) if len(shapes) > 1 else (results,)

    return call_host(run, list(tensors), list(zip(shapes, dtypes, strict=True)))


def transposed(x: Tensor) -> Tensor:
    """Exchange the last two axes."""
    return swapaxes(x, -1, -2)


def triangle(x: Tensor, lower: bool, unit: bool = False) -> Tensor:
    """Keep one triangle of the matrices. With `unit`, the diagonal becomes ones."""
    above = diagonal_numbers(x)
    kept = select(above <= 0 if lower else above >= 0, x, 0)
    return select(above == 0, 1, kept) if unit else kept


def _per_matrix(x: Tensor) -> Tensor:
    return reshape(x, (*x.shape, 1, 1))


def with_matrix_gradient(outputs: Tensors, inputs: Tensors, rule: Callable[..., Tensors]) -> list[Tensor]:
    """Like `with_gradient`, for stacks of matrices. One that the loss leaves out gets zeros, whatever it holds."""

    def guarded(gradients: Tensors, outputs: Tensors, inputs: Tensors) -> Tensors:
        batch = inputs[0].shape[:-2]
        flat = [reshape(abs(g), (*batch, math.prod(g.shape[len(batch) :]))) for g in gradients]
        weight = _per_matrix(reductions.sum(concat(flat, -1), -1))
        return [apply(unless_zero, weight, found) for found in rule(gradients, outputs, inputs)]

    return with_gradient(outputs, inputs, guarded)


def adjoint(x: Operand) -> Tensor:
    """Transpose the last two axes, and conjugate."""
    return conj(transposed(matrices(x, any_dtype=True)))


def inverse(input: Operand) -> Tensor:
    """Return the inverse matrices. A singular one is a ValueError."""

    def rule(gradients: Tensors, outputs: Tensors, inputs: Tensors) -> Tensors:
        return [-(outputs[0].mH @ gradients[0] @ outputs[0].mH)]

    x = matrices(input, square=True, or_complex=True)
    return with_matrix_gradient(lapack(np.linalg.inv, [x], [x.shape], "the matrix is singular"), [x], rule)[0]


def _system(matrix: Operand, rhs: Operand, square: bool = True) -> list[Tensor]:
    """Return the two sides of a system, with the same leading axes."""
    a, b = promote(matrix, rhs)
    if matrices(a, square, or_complex=True).shape[-2] != matrices(b, or_complex=True).shape[-2]:
        raise operator_error(ValueError, f"shapes {a.shape} and {b.shape} differ in their number of rows")
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return [side if side.shape[:-2] == batch else broadcast_to(side, batch + side.shape[-2:]) for side in (a, b)]


def matrix_solve(matrix: Operand, rhs: Operand, adjoint: bool = False) -> Tensor:
    """Return x such that matrix @ x = rhs; with `adjoint`, for its conjugate transpose."""

    def rule(gradients: Tensors, outputs: Tensors, inputs: Tensors) -> Tensors:
        back = matrix_solve(inputs[0], gradients[0], adjoint=True)
        return [-(back @ outputs[0].mH), back]

    a, b = _system(matrix, rhs)
    a = a.mH if flag(adjoint, "adjoint") else a
    return with_matrix_gradient(lapack(np.linalg.solve, [a, b], [b.shape], "the matrix is singular"), [a, b], rule)[0]


def solve_triangular(matrix: Operand, rhs: Operand, lower: bool, adjoint: bool = False, unit: bool = False) -> Tensor:
    """Solve a system that is given by one triangle of the matrix."""
    return matrix_solve(triangle(matrices(matrix, square=True), lower, unit), rhs, adjoint)


def _cofactors_of_array(a: np.ndarray) -> np.ndarray:
    """Return det(a) * inv(a).T through the singular values, so that singular matrices have it too."""
    is_finite = np.isfinite(a).all((-2, -1), keepdims=True)
    u, s, vh = np.linalg.svd(np.where(is_finite, a, 0))
    others = np.where(np.eye(a.shape[-1], dtype=bool), 1, s[..., None, :]).prod(-1)
    return np.where(is_finite, np.linalg.det(u @ vh)[..., None, None] * (u * others[..., None, :]) @ vh, np.nan)


def _cofactors(x: Tensor) -> Tensor:
    def rule(gradients: Tensors, outputs: Tensors, inputs: Tensors) -> Tensors:
        (g,), (cofactors,), back = gradients, outputs, transposed(inverse(inputs[0]))
        return [reductions.sum(g * back, (-2, -1), True) * cofactors - cofactors @ transposed(g) @ back]

    return with_matrix_gradient(
        lapack(_cofactors_of_array, [x], [x.shape], "the gradient does not converge"), [x], rule
    )[0]


def det(input: Operand) -> Tensor:
    """Return the determinants."""

    def rule(gradients: Tensors, outputs: Tensors, inputs: Tensors) -> Tensors:
        return [_per_matrix(gradients[0]) * _cofactors(inputs[0])]

    x = matrices(input, square=True)
    return with_matrix_gradient(lapack(np.linalg.det, [x], [x.shape[:-2]], "the factorization failed"), [x], rule)[0]


def slogdet(input: Operand) -> tuple[Tensor, Tensor]:
    """Return the signs of the determinants, and the logarithms of their sizes."""

    def rule(gradients: Tensors, outputs: Tensors, inputs: Tensors) -> Tensors:
        # A singular matrix has no derivative. It gets zeros, and leaves the rest of its batch alone.
        is_singular = _per_matrix(outputs[0] == -math.inf)
        regular = select(is_singular, diagonal_numbers(inputs[0]) == 0, inputs[0])
        return [select(is_singular, 0, _per_matrix(gradients[0])) * transposed(inverse(regular))]

    x = matrices(input, square=True)
    sign, size = lapack(np.linalg.slogdet, [x], [x.shape[:-2]] * 2, "the factorization failed")
    return stop_gradient(sign), with_matrix_gradient([size], [x], rule)[0]


def logdet(input: Operand) -> Tensor:
    """Return the logarithms of the determinants; NaN for negative ones."""
    sign, size = slogdet(input)
    return select(sign < 0, math.nan, size)


def triangular_determinant(value: Operand, lower: bool) -> Tensor:
    """Return the determinants of matrices that must be triangular."""
    x = matrices(value, square=True, any_dtype=True)
    is_inside = diagonal_numbers(x) <= 0 if lower else diagonal_numbers(x) >= 0
    require(is_inside | (x == 0), ValueError, f"the matrix is not {'lower' if lower else 'upper'} triangular")
    return reductions.prod(diagonal(x, 0, -2, -1), -1, dtype=x.dtype)


def cholesky(input_x: Operand, upper: bool = False) -> Tensor:
    """Return the lower triangular L with L @ L.T = input_x, or its transpose. The gradient is symmetric."""

    def rule(gradients: Tensors, outputs: Tensors, inputs: Tensors) -> Tensors:
        (factor,) = outputs
        inner = triangle(transposed(factor) @ gradients[0], lower=True)
        inner = select(diagonal_numbers(inner) == 0, inner, inner + transposed(inner)) * 0.5
        return [matrix_solve(factor, transposed(matrix_solve(factor, inner, adjoint=True)), adjoint=True)]

    x = matrices(input_x, square=True)
    x = transposed(x) if flag(upper, "upper") else x
    factors = lapack(np.linalg.cholesky, [x], [x.shape], "the matrix is not positive definite", RuntimeError)
    (factor,) = with_matrix_gradient(factors, [x], rule)
    return transposed(factor) if upper else factor


def cholesky_solve(input: Operand, input2: Operand, upper: bool = False) -> Tensor:
    """Solve for the right-hand side `input` the system whose Cholesky factor is input2."""
    halfway = solve_triangular(input2, input, lower=not flag(upper, "upper"), adjoint=upper)
    return solve_triangular(input2, halfway, lower=not upper, adjoint=not upper)


def cholesky_inverse(input_x: Operand, upper: bool = False) -> Tensor:
    """Return the inverse of the matrix that has this Cholesky factor."""
    root = inverse(triangle(matrices(input_x, square=True), lower=not flag(upper, "upper")))
    return root @ transposed(root) if upper else transposed(root) @ root


def _row_order(pivots: Operand, factors: Tensor) -> Tensor:
    """Return the order of the rows after LAPACK's exchanges: of row i with row pivots[i], counted from 1."""
    exchanges, count = as_tensor(pivots), factors.shape[-2]
    if not is_integral(dtype_of(exchanges)):
        raise operator_error(TypeError, f"the pivots must be integers, not {dtype_of(exchanges)}")
    if exchanges.shape != (*factors.shape[:-2], min(factors.shape[-2:])):
        raise operator_error(ValueError, f"pivots of shape {exchanges.shape} do not fit shape {factors.shape}")
    require((exchanges >= 1) & (exchanges <= count), ValueError, "pivot {} names no row", exchanges)

    def exchange(rows: np.ndarray) -> np.ndarray:
        order = np.broadcast_to(np.arange(count), (*rows.shape[:-1], count)).copy()
        for step in range(rows.shape[-1]):
            other = np.clip(rows[..., step, None].astype(np.int64) - 1, 0, count - 1)
            displaced = np.take_along_axis(order, other, -1)
            np.put_along_axis(order, other, order[..., step, None].copy(), -1)
            order[..., step, None] = displaced
        return order

    return call_host(exchange, [stop_gradient(exchanges)], [(factors.shape[:-1], INT64)])[0]


def lu_unpack(
    LU_data: Operand,  # noqa: N803
    LU_pivots: Operand,  # noqa: N803
    unpack_data: bool = True,
    unpack_pivots: bool = True,
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    """Return the P, L and U of a packed factorization P @ L @ U, with None for those not asked for."""
    packed = matrices(LU_data, any_dtype=True)
    rank, rows = min(packed.shape[-2:]), apply(p.iota, size=packed.shape[-2], dtype=INT64)
    permutation = convert(expand_dims(_row_order(LU_pivots, packed), -2) == expand_dims(rows, 1), dtype_of(packed))
    factors = triangle(packed[..., :rank], lower=True, unit=True), triangle(packed[..., :rank, :], lower=False)
    lower, upper = factors if flag(unpack_data, "unpack_data") else (None, None)
    return permutation if flag(unpack_pivots, "unpack_pivots") else None, lower, upper


def lu_solve(b: Operand, LU_data: Operand, LU_pivots: Operand) -> Tensor:  # noqa: N803
    """Solve for the right-hand side b the system that has this packed LU factorization."""
    packed, rhs = _system(LU_data, b)
    order = broadcast_to(_row_order(LU_pivots, as_tensor(LU_data)), packed.shape[:-1])
    halfway = solve_triangular(packed, take_along(rhs, expand_dims(order, -1), rhs.ndim - 2), lower=True, unit=True)
    return solve_triangular(packed, halfway, lower=False)


def matrix_power(input: Operand, n: int) -> Tensor:
    """Multiply n copies of each matrix, or for a negative n of its inverse."""
    x, count = matrices(input, square=True, any_dtype=True), integer(n, "n")
    if count == 0:
        return broadcast_to(convert(diagonal_numbers(x) == 0, dtype_of(x)), x.shape)
    power = base = inverse(x) if count < 0 else apply(p.identity, x)
    for bit in f"{abs(count):b}"[1:]:
        power = matmul(power, power) @ base if bit == "1" else matmul(power, power)
    return power


def _exponential_of_array(a: np.ndarray) -> np.ndarray:
    """Halve each matrix until its norm is below 1, sum Taylor's series, and square as often."""
    halvings = np.maximum(np.frexp(abs(a).sum(-1, keepdims=True).max(-2, keepdims=True, initial=0))[1], 0)
    small, identity = np.ldexp(a, -halvings), np.eye(a.shape[-1])
    total = identity
    for order in range(18, 0, -1):
        total = identity + small @ total / order
    for step in range(halvings.max(initial=0)):
        total = np.where(step < halvings, total @ total, total)
    return total


def matrix_exp(input: Operand) -> Tensor:
    """Return the matrix exponentials."""

    def rule(gradients: Tensors, outputs: Tensors, inputs: Tensors) -> Tensors:
        # The derivative is the upper right block of the exponential of [[A.T, g], [0, A.T]].
        back, size = transposed(inputs[0]), inputs[0].shape[-1]
        blocks = concat([concat([back, gradients[0]], -1), concat([zeros_like(back), back], -1)], -2)
        return [matrix_exp(blocks)[..., :size, size:]]

    x = matrices(input, square=True)
    return with_matrix_gradient(lapack(_exponential_of_array, [x], [x.shape], "the series failed"), [x], rule)[0]
