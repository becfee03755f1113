"""The methods for products, norms and linear algebra."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..functions import decompositions, diagonals, norms, products, reductions, solving
from ..functions.arguments import flag
from ..functions.promotion import Operand

if TYPE_CHECKING:
    from .._tensor import Tensor


class LinearMethods:
    """A part of Tensor. A method is written out only where its arguments differ from its function's."""

    __slots__ = ()

    addbmm = products.addbmm
    addmm = products.addmm
    addmv = products.addmv
    addr = products.addr
    baddbmm = products.baddbmm
    bmm = products.bmm
    cross = products.cross
    dot = products.dot
    inner = products.inner
    mm = products.mm
    ger = outer = products.outer
    norm = norms.norm
    renorm = norms.renorm
    adjoint = solving.adjoint
    cholesky = solving.cholesky
    cholesky_inverse = solving.cholesky_inverse
    cholesky_solve = solving.cholesky_solve
    matrix_determinant = det = solving.det
    inverse = solving.inverse
    logdet = solving.logdet
    lu_solve = solving.lu_solve
    matrix_power = solving.matrix_power
    log_matrix_determinant = slogdet = solving.slogdet
    lstsq = decompositions.lstsq
    svd = decompositions.svd

    def trace(self: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Tensor:
        """Return the sum along a diagonal of two axes."""
        return reductions.sum(diagonals.diagonal(self, offset, axis1, axis2), -1, dtype=dtype)

    def qr(self: Any, some: bool = True) -> tuple[Tensor, Tensor]:
        """Return orthonormal columns Q and an upper triangular R with Q @ R = self. Without `some`, Q is square."""
        return decompositions.qr(self, "reduced" if flag(some, "some") else "complete")

    def triangular_solve(
        self: Any,
        A: Operand,  # noqa: N803
        upper: bool = True,
        transpose: bool = False,
        unitriangular: bool = False,
    ) -> tuple[Tensor, Tensor]:
        """Return the solution for this right-hand side and one triangle of A, and a copy of A."""
        matrix = solving.matrices(A)
        solution = solving.solve_triangular(matrix, self, not flag(upper, "upper"), transpose, unitriangular)
        return solution, matrix.broadcast_to((*solution.shape[:-2], *matrix.shape[-2:]))
