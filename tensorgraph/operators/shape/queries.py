"""What a tensor is, as Python values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...frontend.tensor.extremes import unpaired
from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.dtypes import is_floating

if TYPE_CHECKING:
    from ...dtype import Type


def shape(input_x: Operand) -> tuple[int, ...]:
    """Return a tensor's shape."""
    return as_tensor(input_x).shape


def dtype(input_x: Operand) -> Type:
    """Return a tensor's element type."""
    return as_tensor(input_x).dtype


def is_tensor(obj: Any) -> bool:
    """Tell whether something is a Tensor."""
    return isinstance(unpaired(obj), Tensor)


def is_floating_point(input: Operand) -> bool:
    """Tell whether a tensor holds floats."""
    return is_floating(dtype_of(as_tensor(input)))


def rank(input_x: Operand) -> int:
    """Return the number of a tensor's axes."""
    return as_tensor(input_x).ndim


def size(input_x: Operand) -> int:
    """Return the number of a tensor's elements."""
    return as_tensor(input_x).size


def numel(input: Operand) -> int:
    """Return the number of a tensor's elements."""
    return size(input)
