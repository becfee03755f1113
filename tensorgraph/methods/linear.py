"""The methods for products, norms and linear algebra."""

from __future__ import annotations

from typing import Any

from ..frontend.tensor.promotion import Operand
from ..frontend.tensor.tensor import Tensor
from ..operators.arguments import flag
from ..operators.linalg import decompositions, solving
from ..operators.math import reductions
from ..operators.shape import diagonals


class LinearMethods:
    """A part of Tensor. A method is written out only where its arguments differ from its function's."""

    __slots__ = ()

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
