"""Norms, inverses and factorizations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..frontend.tensor.promotion import Operand
from ..frontend.tensor.tensor import Tensor
from ..operators.arguments import Axes, one_of
from ..operators.linalg import decompositions, norms
from ..operators.linalg.norms import norm
from ..operators.linalg.solving import inverse as inv
from ..operators.shape.creation import zeros

__all__ = ["inv", "matrix_norm", "norm", "qr", "vector_norm"]


def vector_norm(x: Operand, ord: float = 2, dim: Axes = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Return sum(|x| ** ord) ** (1 / ord), or its limit; for order 0, the number of elements that are not zero."""
    return norms.vector_norm(x, ord, dim, keepdim, dtype=dtype)


def matrix_norm(
    A: Operand,  # noqa: N803
    ord: float | str = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: Any = None,
) -> Tensor:
    """Return the norm "fro" or "nuc", or the largest or smallest column sum (±1), row sum (±inf) or gain (±2)."""
    return norms.matrix_norm(A, ord, dim, keepdim, dtype=dtype)


def qr(A: Operand, mode: str = "reduced") -> tuple[Tensor, Tensor]:  # noqa: N803
    """Return orthonormal columns Q and an upper triangular R with Q @ R = A. Mode "r" leaves Q empty."""
    if one_of(mode, "mode", "reduced", "complete", "r") != "r":
        return decompositions.qr(A, mode)
    triangle = decompositions.qr(A)[1]
    return zeros(0, triangle.dtype), triangle
