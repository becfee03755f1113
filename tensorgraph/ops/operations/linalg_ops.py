"""Products, norms and linear algebra, as classes."""

from __future__ import annotations

from collections.abc import Sequence

from ..._tensor import Tensor
from ...errors import operator_error
from ...functions import creation, decompositions, einsum, linear, norms, products, solving
from ...functions.arguments import Axes, flag, integer
from ...functions.pointwise import real
from ...functions.promotion import Operand, as_tensor
from ..primitive import Primitive, _Direct

_FIRST_OF_THREE = -65530  # MindSpore's mark for an axis that is not given.


class BatchMatMul(Primitive):
    """Multiply the last two axes as matrices, either of which may be transposed first."""

    def __init__(self, transpose_a: bool = False, transpose_b: bool = False) -> None:
        self.transpose_a = flag(transpose_a, "transpose_a")
        self.transpose_b = flag(transpose_b, "transpose_b")

    def __call__(self, a: Operand, b: Operand) -> Tensor:
        """Return the product."""
        x, y = as_tensor(a), as_tensor(b)
        if min(x.ndim, y.ndim) < 2 or (isinstance(self, MatMul) and max(x.ndim, y.ndim) > 2):
            raise operator_error(ValueError, f"needs matrices, not shapes {x.shape} and {y.shape}")
        return linear.matmul(
            x.swapaxes(-1, -2) if self.transpose_a else x, y.swapaxes(-1, -2) if self.transpose_b else y
        )


class MatMul(BatchMatMul):
    """Multiply two matrices, either of which may be transposed first."""


class Einsum(Primitive):
    """Sum products by Einstein's convention."""

    def __init__(self, equation: str) -> None:
        if not isinstance(equation, str):
            raise operator_error(TypeError, f"equation must be a str, not {equation!r}")
        self.equation = equation

    def __call__(self, operands: Sequence[Operand]) -> Tensor:
        """Apply the equation to a tuple of tensors."""
        return einsum.einsum(self.equation, operands)


class Ger(_Direct):
    """Return the matrix of the products of two vectors' elements."""

    _function = staticmethod(products.outer)


class Trace(_Direct):
    """Return the sum of a matrix's diagonal."""

    _function = staticmethod(products.trace)


class MatrixDeterminant(_Direct):
    """Return the determinants."""

    _function = staticmethod(solving.det)


class LogMatrixDeterminant(_Direct):
    """Return the signs of the determinants, and the logarithms of their sizes."""

    _function = staticmethod(solving.slogdet)


class MatrixExp(_Direct):
    """Return the matrix exponentials."""

    _function = staticmethod(solving.matrix_exp)


class LuSolve(_Direct):
    """Solve a system from its right-hand side, its packed LU factors and their pivots."""

    _function = staticmethod(solving.lu_solve)


class Cross(Primitive):
    """The cross product along an axis, by default the first of extent 3."""

    def __init__(self, dim: int = _FIRST_OF_THREE) -> None:
        self.dim = integer(dim, "dim")

    def __call__(self, x1: Operand, x2: Operand) -> Tensor:
        """Return the product."""
        return products.cross(x1, x2, None if self.dim == _FIRST_OF_THREE else self.dim)


class LpNorm(Primitive):
    """The p-norm along some axes, but at least epsilon."""

    def __init__(self, axis: Axes, p: int = 2, keep_dims: bool = False, epsilon: float = 1e-12) -> None:
        self.axis = axis
        self.p = integer(p, "p")
        self.keep_dims = flag(keep_dims, "keep_dims")
        self.epsilon = real(epsilon, "epsilon")

    def __call__(self, input: Operand) -> Tensor:
        """Return the norms."""
        return norms.vector_norm(input, self.p, self.axis, self.keep_dims).clamp(self.epsilon)


class Renorm(Primitive):
    """Scale each slice along an axis down to a p-norm of at most maxnorm."""

    def __init__(self, p: float, dim: int, maxnorm: float) -> None:
        self.p = real(p, "p")
        self.dim = integer(dim, "dim")
        self.maxnorm = real(maxnorm, "maxnorm")

    def __call__(self, x: Operand) -> Tensor:
        """Return the scaled tensor."""
        return norms.renorm(x, self.p, self.dim, self.maxnorm)


class Cdist(Primitive):
    """The distances between two sets of rows, in the p-norm."""

    def __init__(self, p: float = 2.0) -> None:
        self.p = real(p, "p")

    def __call__(self, input_x: Operand, input_y: Operand) -> Tensor:
        """Return the distance from each row of input_x to each row of input_y."""
        return norms.cdist(input_x, input_y, self.p)


class Pdist(Primitive):
    """The distances within a set of rows, in the p-norm."""

    def __init__(self, p: float = 2.0) -> None:
        self.p = real(p, "p")

    def __call__(self, x: Operand) -> Tensor:
        """Return the distance from each row to each later one."""
        return norms.pdist(x, self.p)


class MatrixInverse(Primitive):
    """Invert matrices, or with `adjoint` their transposes."""

    def __init__(self, adjoint: bool = False) -> None:
        self.adjoint = flag(adjoint, "adjoint")

    def __call__(self, x: Operand) -> Tensor:
        """Return the inverses."""
        return solving.inverse(solving.adjoint(x) if self.adjoint else x)


class MatrixPower(Primitive):
    """Multiply n copies of a matrix, or for a negative n of its inverse."""

    def __init__(self, n: int) -> None:
        self.n = integer(n, "n")

    def __call__(self, x: Operand) -> Tensor:
        """Return the powers."""
        return solving.matrix_power(x, self.n)


class MatrixSolve(Primitive):
    """Solve linear systems, with `adjoint` for the transposed matrices."""

    def __init__(self, adjoint: bool = False) -> None:
        self.adjoint = flag(adjoint, "adjoint")

    def __call__(self, matrix: Operand, rhs: Operand) -> Tensor:
        """Return x such that matrix @ x = rhs."""
        return solving.matrix_solve(matrix, rhs, self.adjoint)


class MatrixTriangularSolve(Primitive):
    """Solve linear systems that are given by one triangle of their matrices."""

    def __init__(self, lower: bool = True, adjoint: bool = False) -> None:
        self.lower = flag(lower, "lower")
        self.adjoint = flag(adjoint, "adjoint")

    def __call__(self, matrix: Operand, rhs: Operand) -> Tensor:
        """Return x such that the triangle, or with `adjoint` its transpose, times x is rhs."""
        return solving.solve_triangular(matrix, rhs, self.lower, self.adjoint)


class DetTriangle(Primitive):
    """The determinant of triangular matrices: lower ones for fill_mode 0, and upper ones for 1."""

    def __init__(self, fill_mode: int = 0) -> None:
        if integer(fill_mode, "fill_mode") not in (0, 1):
            raise operator_error(ValueError, f"fill_mode must be 0 or 1, not {fill_mode}")
        self.fill_mode = fill_mode

    def __call__(self, x: Operand) -> Tensor:
        """Return the determinants."""
        return solving.triangular_determinant(x, lower=self.fill_mode == 0)


class Cholesky(Primitive):
    """Factor positive definite matrices as L @ L.T."""

    def __init__(self, upper: bool = False) -> None:
        self.upper = flag(upper, "upper")

    def __call__(self, input_x: Operand) -> Tensor:
        """Return L, or with `upper` its transpose."""
        return solving.cholesky(input_x, self.upper)


class CholeskySolve(Primitive):
    """Solve linear systems from the Cholesky factors of their matrices."""

    def __init__(self, upper: bool = False) -> None:
        self.upper = flag(upper, "upper")

    def __call__(self, x1: Operand, x2: Operand) -> Tensor:
        """Return the solution for the right-hand side x1 and the factor x2."""
        return solving.cholesky_solve(x1, x2, self.upper)


class CholeskyInverse(Primitive):
    """Invert matrices from their Cholesky factors."""

    def __init__(self, upper: bool = False) -> None:
        self.upper = flag(upper, "upper")

    def __call__(self, x: Operand) -> Tensor:
        """Return the inverses."""
        return solving.cholesky_inverse(x, self.upper)


class LuUnpack(Primitive):
    """Unpack an LU factorization."""

    def __init__(self, unpack_data: bool = True, unpack_pivots: bool = True) -> None:
        self.unpack_data = flag(unpack_data, "unpack_data")
        self.unpack_pivots = flag(unpack_pivots, "unpack_pivots")

    def __call__(self, data: Operand, pivots: Operand) -> tuple[Tensor | None, ...]:
        """Return P, L and U."""
        return solving.lu_unpack(data, pivots, self.unpack_data, self.unpack_pivots)


class Qr(Primitive):
    """Factor matrices into orthonormal columns and an upper triangle."""

    def __init__(self, full_matrices: bool = False) -> None:
        self.full_matrices = flag(full_matrices, "full_matrices")

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return Q and R."""
        return decompositions.qr(x, "complete" if self.full_matrices else "reduced")


class Svd(Primitive):
    """The singular value decomposition."""

    def __init__(self, full_matrices: bool = False, compute_uv: bool = True) -> None:
        self.full_matrices = flag(full_matrices, "full_matrices")
        self.compute_uv = flag(compute_uv, "compute_uv")

    def __call__(self, input: Operand) -> tuple[Tensor, Tensor, Tensor]:
        """Return s, U and V. Without `compute_uv`, the last two are [0]."""
        if self.compute_uv:
            return decompositions.singular_triplet(input, self.full_matrices)
        values = decompositions.singular_values(input)
        return values, creation.zeros(1, values.dtype), creation.zeros(1, values.dtype)


class Eigh(Primitive):
    """The eigenvalues of the symmetric matrices that one triangle stands for."""

    def __init__(self, compute_eigenvectors: bool = True, lower: bool = True) -> None:
        self.compute_eigenvectors = flag(compute_eigenvectors, "compute_eigenvectors")
        self.lower = flag(lower, "lower")

    def __call__(self, a: Operand) -> Tensor | tuple[Tensor, Tensor]:
        """Return the ascending eigenvalues, and if asked the eigenvectors as columns."""
        values, vectors = decompositions.eigh(a, self.lower)
        return (values, vectors) if self.compute_eigenvectors else values


class Lstsq(Primitive):
    """Solve linear systems in the sense of least squares."""

    def __init__(self, fast: bool = True, l2_regularizer: float = 0.0) -> None:
        if l2_regularizer != 0:
            raise operator_error(ValueError, "l2_regularizer is not supported; leave it 0")
        self.fast = flag(fast, "fast")  # It names a method, and the answer is the same.

    def __call__(self, x: Operand, a: Operand) -> Tensor:
        """Return the shortest solution for which x times it comes closest to a."""
        return decompositions.lstsq(x, a)


# fmt: off
__all__ = [
    "BatchMatMul", "Cdist", "Cholesky", "CholeskyInverse", "CholeskySolve", "Cross", "DetTriangle", "Einsum", "Ger",
    "LogMatrixDeterminant", "LpNorm", "Lstsq", "LuSolve", "LuUnpack", "MatMul", "MatrixDeterminant",
    "MatrixExp", "MatrixInverse", "MatrixPower", "MatrixSolve", "MatrixTriangularSolve", "Pdist", "Qr", "Renorm", "Svd",
    "Trace",
]
# fmt: on
