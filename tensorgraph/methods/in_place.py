"""The methods that compute and give a tensor its result as its new value."""

from __future__ import annotations

from typing import Any

from ..errors import operator_error
from ..frontend.tensor.dispatch import write
from ..frontend.tensor.promotion import Operand, convert
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..kernels.language.dtypes import category_of
from ..operators.linalg import products
from ..operators.math import arithmetic, elementary, special
from ..operators.nn import activations


def replaced(x: Tensor, result: Tensor) -> Tensor:
    """Write the result into x, which keeps its shape and dtype. Gradients pass through the write."""
    if category_of(dtype_of(result)) > category_of(dtype_of(x)):
        raise operator_error(TypeError, f"cannot write {dtype_of(result)} into {dtype_of(x)}; convert it with astype")
    if result.shape != x.shape:
        raise operator_error(ValueError, f"cannot write shape {result.shape} into shape {x.shape}")
    write(x, convert(result, dtype_of(x)))
    return x


class InPlaceMethods:
    """A part of Tensor. Each method returns the tensor itself."""

    __slots__ = ()

    def add_(self: Any, other: Operand, *, alpha: Operand = 1) -> Tensor:
        """Add alpha * other, in place."""
        return replaced(self, arithmetic.add(self, other, alpha=alpha))

    def sub_(self: Any, other: Operand, *, alpha: Operand = 1) -> Tensor:
        """Subtract alpha * other, in place."""
        return replaced(self, arithmetic.sub(self, other, alpha=alpha))

    def mul_(self: Any, other: Operand) -> Tensor:
        """Multiply by other, in place."""
        return replaced(self, arithmetic.mul(self, other))

    def div_(self: Any, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        """Divide by other, in place."""
        return replaced(self, arithmetic.div(self, other, rounding_mode=rounding_mode))

    def floor_divide_(self: Any, other: Operand) -> Tensor:
        """Divide by other and round down, in place."""
        return replaced(self, arithmetic.floor_div(self, other))

    def remainder_(self: Any, other: Operand) -> Tensor:
        """Take the remainder, in place."""
        return replaced(self, arithmetic.floor_mod(self, other))

    def addmm_(self: Any, mat1: Operand, mat2: Operand, *, beta: float = 1, alpha: float = 1) -> Tensor:
        """Scale by beta and add alpha * (mat1 @ mat2), in place."""
        return replaced(self, products.addmm(self, mat1, mat2, beta=beta, alpha=alpha))

    def clamp_(self: Any, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        """Limit to [min, max], in place."""
        return replaced(self, arithmetic.clamp(self, min, max))

    def floor_(self: Any) -> Tensor:
        """Round down, in place."""
        return replaced(self, arithmetic.floor(self))

    def sign_(self: Any) -> Tensor:
        """Take the sign, in place."""
        return replaced(self, arithmetic.sign(self))

    def exp_(self: Any) -> Tensor:
        """Take the exponential, in place."""
        return replaced(self, elementary.exp(self))

    def log_(self: Any) -> Tensor:
        """Take the natural logarithm, in place."""
        return replaced(self, elementary.log(self))

    def tanh_(self: Any) -> Tensor:
        """Take the hyperbolic tangent, in place."""
        return replaced(self, elementary.tanh(self))

    def sigmoid_(self: Any) -> Tensor:
        """Take the logistic function, in place."""
        return replaced(self, activations.sigmoid(self))

    def erfinv_(self: Any) -> Tensor:
        """Take the inverse of the error function, in place."""
        return replaced(self, special.erfinv(self))
