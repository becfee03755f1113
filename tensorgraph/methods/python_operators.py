"""Python's operators and iteration on tensors."""

from __future__ import annotations

import builtins
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..frontend.tensor.promotion import Operand
from ..frontend.tensor.tensor import Tensor
from ..operators.linalg import matrix_product
from ..operators.math import arithmetic, logic

_OPERAND_TYPES: Any = (Tensor, int, float, complex, np.ndarray, np.generic, list, tuple)


def _is_comparable(x: Tensor, other: Any) -> bool:
    """Tell whether `==` goes by element. Libraries write `x == []` to tell a tensor from an empty slot."""
    if type(other) in (list, tuple) and not other:
        return not x.size
    return isinstance(other, _OPERAND_TYPES)


class OperatorMethods:
    """A part of Tensor."""

    __slots__ = ()

    def __iter__(self: Any) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self: Any, value: Operand) -> builtins.bool:
        return builtins.bool(logic.equal(self, value).any())

    def __eq__(self: Any, other: Any) -> Any:
        return logic.equal(self, other) if _is_comparable(self, other) else NotImplemented

    def __ne__(self: Any, other: Any) -> Any:
        return logic.not_equal(self, other) if _is_comparable(self, other) else NotImplemented

    def __pos__(self: Any) -> Tensor:
        return Tensor(self)

    def __radd__(self: Any, other: Operand) -> Tensor:
        return arithmetic.add(other, self)

    def __rsub__(self: Any, other: Operand) -> Tensor:
        return arithmetic.sub(other, self)

    def __rmul__(self: Any, other: Operand) -> Tensor:
        return arithmetic.mul(other, self)

    def __rtruediv__(self: Any, other: Operand) -> Tensor:
        return arithmetic.div(other, self)

    def __rfloordiv__(self: Any, other: Operand) -> Tensor:
        return arithmetic.floor_div(other, self)

    def __rmod__(self: Any, other: Operand) -> Tensor:
        return arithmetic.floor_mod(other, self)

    def __rpow__(self: Any, other: Operand) -> Tensor:
        return arithmetic.pow(other, self)

    def __rmatmul__(self: Any, other: Operand) -> Tensor:
        return matrix_product.matmul(other, self)
