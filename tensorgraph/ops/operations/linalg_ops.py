"""Products, norms and linear algebra, as classes."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import Axes, flag, integer, real
from ...operators.linalg import decompositions, einsum, matrix_product, norms, products, solving
from ...operators.shape import creation
from .._built_in import BuiltIn
from ._from_table import *

_FIRST_OF_THREE = -65530  # MindSpore's mark for an axis that is not given.


class BatchMatMul(BuiltIn):
    """Multiply the last two axes as matrices, either of which may be transposed first."""

    def __init__(self, transpose_a: bool = False, transpose_b: bool = False) -> None:
        self.transpose_a = flag(transpose_a, "transpose_a")
        self.transpose_b = flag(transpose_b, "transpose_b")

    def __call__(self, a: Operand, b: Operand) -> Tensor:
        """Return the product."""
        x, y = as_tensor(a), as_tensor(b)
        if min(x.ndim, y.ndim) < 2 or (isinstance(self, MatMul) and max(x.ndim, y.ndim) > 2):
            raise operator_error(ValueError, f"needs matrices, not shapes {x.shape} and {y.shape}")
        return matrix_product.matmul(
            x.swapaxes(-1, -2) if self.transpose_a else x, y.swapaxes(-1, -2) if self.transpose_b else y
        )


class MatMul(BatchMatMul):
    """Multiply two matrices, either of which may be transposed first."""


class Einsum(BuiltIn):
    """Sum products by Einstein's convention."""

    def __init__(self, equation: str) -> None:
        if not isinstance(equation, str):
            raise operator_error(TypeError, f"equation must be a str, not {equation!r}")
        self.equation = equation

    def __call__(self, operands: Sequence[Operand]) -> Tensor:
        """Apply the equation to a tuple of tensors."""
        return einsum.einsum(self.equation, operands)


class Cross(BuiltIn):
    """The cross product along an axis, by default the first of extent 3."""

    def __init__(self, dim: int = _FIRST_OF_THREE) -> None:
        self.dim = integer(dim, "dim")

    def __call__(self, x1: Operand, x2: Operand) -> Tensor:
        """Return the product."""
        return products.cross(x1, x2, None if self.dim == _FIRST_OF_THREE else self.dim)


class LpNorm(BuiltIn):
    """The p-norm along some axes, but at least epsilon."""

    def __init__(self, axis: Axes, p: int = 2, keep_dims: bool = False, epsilon: float = 1e-12) -> None:
        self.axis = axis
        self.p = integer(p, "p")
        self.keep_dims = flag(keep_dims, "keep_dims")
        self.epsilon = real(epsilon, "epsilon")

    def __call__(self, input: Operand) -> Tensor:
        """Return the norms."""
        return norms.vector_norm(input, self.p, self.axis, self.keep_dims).clamp(self.epsilon)


class MatrixInverse(BuiltIn):
    """Invert matrices, or with `adjoint` their transposes."""

    def __init__(self, adjoint: bool = False) -> None:
        self.adjoint = flag(adjoint, "adjoint")

    def __call__(self, x: Operand) -> Tensor:
        """Return the inverses."""
        return solving.inverse(solving.adjoint(x) if self.adjoint else x)


class DetTriangle(BuiltIn):
    """The determinant of triangular matrices: lower ones for fill_mode 0, and upper ones for 1."""

    def __init__(self, fill_mode: int = 0) -> None:
        if integer(fill_mode, "fill_mode") not in (0, 1):
            raise operator_error(ValueError, f"fill_mode must be 0 or 1, not {fill_mode}")
        self.fill_mode = fill_mode

    def __call__(self, x: Operand) -> Tensor:
        """Return the determinants."""
        return solving.triangular_determinant(x, lower=self.fill_mode == 0)


class Qr(BuiltIn):
    """Factor matrices into orthonormal columns and an upper triangle."""

    def __init__(self, full_matrices: bool = False) -> None:
        self.full_matrices = flag(full_matrices, "full_matrices")

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return Q and R."""
        return decompositions.qr(x, "complete" if self.full_matrices else "reduced")


class Svd(BuiltIn):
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


class Eig(BuiltIn):
    """The eigenvalues and eigenvectors of square matrices."""

    def __init__(self, compute_v: bool = False) -> None:
        self.compute_v = flag(compute_v, "compute_v")

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return the eigenvalues, and the eigenvectors or without `compute_v` a 0."""
        values, vectors = decompositions.eig(x)
        return values, vectors if self.compute_v else creation.zeros((), values.dtype)


class Eigh(BuiltIn):
    """The eigenvalues of the symmetric matrices that one triangle stands for."""

    def __init__(self, compute_eigenvectors: bool = True, lower: bool = True) -> None:
        self.compute_eigenvectors = flag(compute_eigenvectors, "compute_eigenvectors")
        self.lower = flag(lower, "lower")

    def __call__(self, a: Operand) -> Tensor | tuple[Tensor, Tensor]:
        """Return the ascending eigenvalues, and if asked the eigenvectors as columns."""
        values, vectors = decompositions.eigh(a, self.lower)
        return (values, vectors) if self.compute_eigenvectors else values


class Lstsq(BuiltIn):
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
