"""The QR, singular value and eigenvalue decompositions, and what follows from them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, in_dtype, promote
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import complex_dtype, float_limits, part_dtype
from ..arguments import flag
from ..assignment import stop_gradient
from ..composition import strong_zeros
from ..math import reductions
from ..math.arithmetic import div_no_nan, maximum
from ..math.logic import select
from ..shape.creation import counting
from ..shape.diagonals import diagonal_numbers
from ..shape.movement import concat, expand_dims
from .solving import adjoint, lapack, matrices, matrix_solve, transposed, with_matrix_gradient

Tensors = Sequence[Tensor]

_DIVERGED = "the decomposition does not converge; the matrix may hold NaN or infinity"


def _mirrored(x: Tensor, lower: bool = True) -> Tensor:
    """Return the symmetric or Hermitian matrices that one triangle stands for."""
    return select(diagonal_numbers(x) <= 0 if lower else diagonal_numbers(x) >= 0, x, adjoint(x))


def _completed(thin: Tensor, full: Tensor) -> Tensor:
    """Append the vectors that complete a basis. They are arbitrary, so differentiating through them raises."""
    count = thin.shape[-1]
    return thin if count == full.shape[-1] else concat([thin, full[..., count:]], -1)


def _qr_gradient(gradients: Tensors, outputs: Tensors, inputs: Tensors) -> Tensors:
    (of_q, of_r), (q, r), rank = gradients, outputs, outputs[0].shape[-1]
    # The columns of a wide matrix beyond the first square are just Q times those of R.
    of_q = of_q + inputs[0][..., rank:] @ transposed(of_r[..., rank:])
    square = r[..., :rank]
    inner = _mirrored(square @ transposed(of_r[..., :rank]) - transposed(of_q) @ q)
    return [concat([transposed(matrix_solve(square, transposed(of_q + q @ inner))), q @ of_r[..., rank:]], -1)]


def qr(input: Operand, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    """Return orthonormal columns Q and an upper triangular R with Q @ R = input. In mode "complete" Q is square."""
    if mode not in ("reduced", "complete"):
        raise operator_error(ValueError, f"mode must be 'reduced' or 'complete', not {mode!r}")
    x = matrices(input)
    *batch, rows, columns = x.shape
    rank = min(rows, columns)
    inner = rank if mode == "reduced" else rows
    shapes = [(*batch, rows, inner), (*batch, inner, columns)]
    full_q, full_r = lapack(
        lambda a: np.linalg.qr(a, "reduced" if inner == rank else "complete"), [x], shapes, _DIVERGED
    )
    q, r = with_matrix_gradient([full_q[..., :rank], full_r[..., :rank, :]], [x], _qr_gradient)
    return _completed(q, full_q), concat([r, stop_gradient(full_r[..., rank:, :])], -2)


def _gaps(values: Tensor) -> Tensor:
    """Return the matrix whose element (i, j) is values[j] - values[i]."""
    return expand_dims(values, -2) - expand_dims(values, -1)


def _svd_gradient(gradients: Tensors, outputs: Tensors, inputs: Tensors) -> Tensors:
    (of_s, of_u, of_v), (s, u, v) = gradients, outputs
    row, column = expand_dims(s, -2), expand_dims(s, -1)
    left, right = transposed(u) @ of_u, transposed(v) @ of_v
    # Where singular values coincide the vectors have no derivative, and that part is left out.
    turning = div_no_nan((left - transposed(left)) * row + column * (right - transposed(right)), _gaps(s * s))
    total = u @ select(diagonal_numbers(turning) == 0, expand_dims(of_s, -2), turning) @ transposed(v)
    if u.shape[-2] > v.shape[-2]:
        return [total + div_no_nan(of_u - u @ left, row) @ transposed(v)]
    return [total + u @ transposed(div_no_nan(of_v - v @ right, row)) if u.shape[-2] < v.shape[-2] else total]


def singular_values(input: Operand) -> Tensor:
    """Return the singular values, largest first."""

    def rule(gradients: Tensors, outputs: Tensors, inputs: Tensors) -> Tensors:
        _, u, v = singular_triplet(inputs[0])
        return [(u * expand_dims(gradients[0], -2)) @ transposed(v)]

    x = matrices(input)
    return with_matrix_gradient(
        lapack(np.linalg.svdvals, [x], [(*x.shape[:-2], min(x.shape[-2:]))], _DIVERGED), [x], rule
    )[0]


def singular_triplet(input: Operand, full_matrices: bool = False) -> tuple[Tensor, Tensor, Tensor]:
    """Return s, U and V with (U * s) @ V.T = input. With `full_matrices`, U and V are completed to squares."""
    x = matrices(input)
    *batch, rows, columns = x.shape
    rank = min(rows, columns)
    left, right = (rows, columns) if full_matrices else (rank, rank)
    shapes = [(*batch, rows, left), (*batch, rank), (*batch, right, columns)]
    full_u, values, rows_of_v = lapack(lambda a: np.linalg.svd(a, full_matrices), [x], shapes, _DIVERGED)
    full_v = transposed(rows_of_v)
    s, u, v = with_matrix_gradient([values, full_u[..., :rank], full_v[..., :rank]], [x], _svd_gradient)
    return s, _completed(u, full_u), _completed(v, full_v)


def svd(input: Operand, full_matrices: bool = False, compute_uv: bool = True) -> Tensor | tuple[Tensor, Tensor, Tensor]:
    """Return s, U and V with (U * s) @ V.T = input; without `compute_uv`, s alone."""
    flag(full_matrices, "full_matrices")
    return singular_triplet(input, full_matrices) if flag(compute_uv, "compute_uv") else singular_values(input)


def _turned(decompose: Callable[..., Any], a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return eigenvalues, and eigenvectors whose largest elements are real. Their phases then have derivatives."""
    values, vectors = decompose(a)
    if not vectors.size:
        return values, vectors
    largest = np.take_along_axis(vectors, abs(vectors).argmax(-2, keepdims=True), -2)
    return values, vectors * np.where(largest.imag == 0, 1, abs(largest) / largest)


def _through_turn(of_vectors: Tensor, vectors: Tensor) -> Tensor:
    """Return the gradient of the eigenvectors as they were before `_turned`."""
    if not (vectors.is_complex() and vectors.size):
        return of_vectors
    is_largest = counting(vectors.shape[-2], 1) == abs(vectors.real()).argmax(-2, keepdims=True)
    twist = reductions.sum(vectors.conj() * of_vectors, -2, True).imag()
    return of_vectors - 1j * div_no_nan(twist, select(is_largest, vectors.real(), 0))


def eigh(input: Operand, lower: bool = True) -> tuple[Tensor, Tensor]:
    """Return the ascending eigenvalues, and the eigenvectors as columns, of the Hermitian matrix with this triangle."""

    def rule(gradients: Tensors, outputs: Tensors, inputs: Tensors) -> Tensors:
        (of_values, of_vectors), (values, vectors) = gradients, outputs
        turning = div_no_nan(adjoint(vectors) @ _through_turn(of_vectors, vectors), _gaps(values))
        inner = select(diagonal_numbers(turning) == 0, expand_dims(of_values, -2), turning)
        return [vectors @ inner @ adjoint(vectors)]

    x = _mirrored(matrices(input, square=True, or_complex=True), lower)
    x = select(diagonal_numbers(x) == 0, x.real(), x) if x.is_complex() else x
    shapes, dtypes = [x.shape[:-1], x.shape], [part_dtype(dtype_of(x)), dtype_of(x)]
    found = lapack(functools.partial(_turned, np.linalg.eigh), [x], shapes, _DIVERGED, dtypes=dtypes)
    values, vectors = with_matrix_gradient(found, [x], rule)
    return values, vectors


def eig(A: Operand) -> tuple[Tensor, Tensor]:  # noqa: N803
    """Return the complex eigenvalues in no order, and the eigenvectors as columns of length 1."""

    def rule(gradients: Tensors, outputs: Tensors, inputs: Tensors) -> Tensors:
        (of_values, of_vectors), (values, vectors) = gradients, outputs
        of_vectors = _through_turn(of_vectors, vectors)
        across = of_vectors - vectors * reductions.sum(vectors.conj() * of_vectors, -2, True).real()
        turning = div_no_nan(adjoint(vectors) @ across, _gaps(values).conj())
        inner = select(diagonal_numbers(turning) == 0, expand_dims(of_values, -2), turning)
        return [matrix_solve(vectors, inner @ adjoint(vectors), adjoint=True)]

    x = matrices(A, square=True, or_complex=True)
    shapes, dtypes = [x.shape[:-1], x.shape], [complex_dtype(dtype_of(x))] * 2
    found = lapack(functools.partial(_turned, np.linalg.eig), [x], shapes, _DIVERGED, dtypes=dtypes)
    values, vectors = with_matrix_gradient(found, [x], rule)
    return values, vectors


def eigvals(A: Operand) -> Tensor:  # noqa: N803
    """Return the complex eigenvalues, in no order."""
    return eig(A)[0]


def _pinv_gradient(gradients: Tensors, outputs: Tensors, inputs: Tensors) -> Tensors:
    # It holds for changes that keep the rank, and unlike that of the SVD also where singular values coincide.
    (g,), (pseudo,), (x,) = gradients, outputs, inputs
    back = transposed(pseudo)
    left, right = transposed(g) @ pseudo @ back, back @ pseudo @ transposed(g)
    return [left - x @ (pseudo @ left) + right - right @ pseudo @ x - back @ g @ back]


@strong_zeros
def pinv(x: Operand, *, atol: Operand | None = None, rtol: Operand | None = None, hermitian: bool = False) -> Tensor:
    """Return the pseudo-inverse. Singular values up to atol, or rtol times the largest, count as 0."""
    matrix = _mirrored(matrices(x, square=True)) if flag(hermitian, "hermitian") else matrices(x)
    if not matrix.size:
        return transposed(matrix)
    if rtol is None:
        rtol = max(matrix.shape[-2:]) * float(float_limits(dtype_of(matrix)).eps) if atol is None else 0
    s, u, v = singular_triplet(stop_gradient(matrix))
    absolute, relative = (in_dtype(0 if each is None else each, dtype_of(s)) for each in (atol, rtol))
    cutoff = expand_dims(maximum(absolute, relative * reductions.amax(s, -1)), -1)
    result = (v * expand_dims(select(s > cutoff, 1 / s, 0), -2)) @ transposed(u)
    matrix = matrix.broadcast_to((*result.shape[:-2], *matrix.shape[-2:]))
    return with_matrix_gradient([result], [matrix], _pinv_gradient)[0]


def lstsq(input: Operand, A: Operand) -> Tensor:  # noqa: N803
    """Return the shortest x for which input @ x comes closest to A."""
    matrix, rhs = promote(input, A)
    if matrices(matrix).shape[-2] != matrices(expand_dims(rhs, -1) if rhs.ndim == 1 else rhs).shape[-2]:
        raise operator_error(ValueError, f"shapes {matrix.shape} and {rhs.shape} differ in their number of rows")
    return pinv(matrix) @ rhs
