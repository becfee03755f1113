"""The elementwise functions and the products whose arguments or results differ from those of `ops`."""

from __future__ import annotations

from typing import Any

from ..errors import operator_error
from ..frontend.tensor.promotion import Operand, as_tensor
from ..frontend.tensor.tensor import Tensor
from ..operators.arguments import one_of
from ..operators.composition import operator
from ..operators.linalg import norms, products
from ..operators.math import elementary, logic, pointwise, reductions
from ..operators.nn import normalization


def sqrt(input: Operand) -> Tensor:
    """Return the square root."""
    return elementary.sqrt(input)


def frac(input: Operand) -> Tensor:
    """Return what truncation removes."""
    return pointwise.frac(input)


def bitwise_not(input: Operand) -> Tensor:
    """Flip every bit."""
    return logic.invert(input)


def equal(input: Operand, other: Operand) -> bool:
    """Tell whether two tensors have the same shape and the same elements."""
    x, y = as_tensor(input), as_tensor(other)
    return x.shape == y.shape and bool(reductions.all(logic.equal(x, y)))


def allclose(input: Operand, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    """Tell whether `isclose` holds everywhere."""
    return as_tensor(input).allclose(other, rtol, atol, equal_nan)


def item(input: Tensor) -> Any:
    """Return the only element as a Python number."""
    return as_tensor(input).item()


def softmax(input: Operand, dim: int, *, dtype: Any = None) -> Tensor:
    """Return exp(input), scaled to add up to 1 along an axis."""
    return normalization.softmax(input, dim, dtype=dtype)


def bmm(input: Operand, mat2: Operand) -> Tensor:
    """Multiply stacks of matrices."""
    return products.bmm(input, mat2)


def mv(input: Operand, vec: Operand) -> Tensor:
    """Multiply a matrix by a vector."""
    return products.mv(input, vec)


def dot(input: Operand, other: Operand) -> Tensor:
    """Return the inner product of two vectors."""
    x, y = as_tensor(input), as_tensor(other)
    if x.ndim != 1 or x.shape != y.shape:
        raise operator_error(ValueError, f"needs two vectors of one length, not shapes {x.shape} and {y.shape}")
    return products.dot(x, y)


@operator
def trace(input: Operand) -> Tensor:
    """Return the sum of a matrix's diagonal. Bools and integers add up as int64."""
    return products.trace(reductions.accumulating(input, None))


def cdist(
    x1: Operand, x2: Operand, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary"
) -> Tensor:
    """Return the distance from each row of x1 to each row of x2. In every mode it comes from their differences."""
    modes = "use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist"
    one_of(compute_mode, "compute_mode", *modes)
    return norms.cdist(x1, x2, p)


def triangular_solve(
    b: Operand,
    A: Operand,  # noqa: N803
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return the solution for the right-hand side b and one triangle of A, and a copy of A."""
    return as_tensor(b).triangular_solve(A, upper, transpose, unitriangular)
