"""SciPy's linear algebra. `overwrite_a` and its kin only allow a write, and none is made."""

from __future__ import annotations

from typing import Any

from ..errors import operator_error
from ..frontend.tensor.promotion import FLOAT64, Operand, as_tensor, convert
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..kernels.language.dtypes import is_inexact
from ..operators.host import require
from ..operators.linalg import decompositions, solving
from ..operators.math.logic import isfinite
from ..operators.shape.diagonals import block_diag as block_diag


def _operand(a: Operand, check_finite: bool) -> Tensor:
    x = as_tensor(a)
    if check_finite:
        require(isfinite(x), ValueError, "the input holds NaN or infinity")
    return x if is_inexact(dtype_of(x)) else convert(x, FLOAT64)


def eigh(
    a: Operand,
    b: Operand | None = None,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    turbo: bool = True,
    eigvals: tuple[int, int] | None = None,
    type: int = 1,
    check_finite: bool = True,
) -> Any:
    """Return the ascending eigenvalues and the eigenvectors of a Hermitian matrix; or a range of them."""
    if b is not None:
        raise operator_error(NotImplementedError, "b must be None, since the generalized problem is not implemented")
    values, vectors = decompositions.eigh(_operand(a, check_finite), lower)
    if eigvals is not None:
        low, high = eigvals
        if not 0 <= low <= high < values.shape[-1]:
            raise operator_error(ValueError, f"eigvals {eigvals} is no range among {values.shape[-1]} eigenvalues")
        values, vectors = values[..., low : high + 1], vectors[..., low : high + 1]
    return values if eigvals_only else (values, vectors)


def inv(a: Operand, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    """Return the inverse."""
    return solving.inverse(_operand(a, check_finite))


def det(a: Operand, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    """Return the determinant."""
    return solving.det(_operand(a, check_finite))


def cholesky(a: Operand, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    """Return the upper or lower Cholesky factor."""
    return solving.cholesky(_operand(a, check_finite), upper=not lower)
