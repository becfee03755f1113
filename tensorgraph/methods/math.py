"""The methods that compute element by element."""

from __future__ import annotations

from typing import Any

from ..frontend.tensor.promotion import Operand
from ..frontend.tensor.tensor import Tensor
from ..operators.arguments import either
from ..operators.math import arithmetic, logic, pointwise


class MathMethods:
    """A part of Tensor. A method is written out only where its arguments differ from its function's."""

    __slots__ = ()

    def where(self: Any, condition: Operand, y: Operand) -> Tensor:
        """Take this tensor where the condition holds, and y elsewhere."""
        return logic.select(condition, self, y)

    def round(self: Any, decimals: int = 0) -> Tensor:
        """Round to the nearest number with so many decimals, and to the even one at a tie."""
        return arithmetic.round(self, decimals=decimals)

    def __round__(self: Any, ndigits: int | None = None) -> Tensor:
        return arithmetic.round(self, decimals=0 if ndigits is None else ndigits)

    def floor_divide(self: Any, y: Any = None, *, other: Any = None) -> Tensor:
        """Return self // y. The divisor may also be given as `other`."""
        return arithmetic.floor_div(self, either(y=y, other=other))

    def remainder(self: Any, y: Any = None, *, other: Any = None, divisor: Any = None) -> Tensor:
        """Return self % y, which has the sign of y. That may also be given as `other` or `divisor`."""
        return arithmetic.floor_mod(self, either(y=y, other=other, divisor=divisor))

    def float_power(self: Any, other: Operand) -> Tensor:
        """Return self ** other in float64."""
        return pointwise.float_power(self, other)

    def allclose(self: Any, other: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
        """Tell whether `isclose` holds everywhere."""
        return bool(pointwise.isclose(self, other, rtol, atol, equal_nan).all())
