"""The base class of losses."""

from typing import Any

from ... import ops
from ...frontend.tensor.promotion import Operand, in_dtype, working
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...operators.nn.regression_losses import checked_reduction, reduced
from ..cell import Cell

__all__ = ["LossBase"]


class LossBase(Cell):
    """A loss: define `construct`, and end it with `get_loss`."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = checked_reduction(reduction)
        # Subclasses that were written for MindSpore use these.
        self.average, self.reduce = reduction != "sum", reduction != "none"
        self.reduce_mean, self.reduce_sum = ops.ReduceMean(), ops.ReduceSum()
        self.mul, self.cast = ops.Mul(), ops.Cast()

    def get_axis(self, x: Tensor) -> tuple[int, ...]:
        """Return all axes of x."""
        return tuple(range(x.ndim))

    def get_loss(self, x: Tensor, weights: Operand = 1.0) -> Tensor:
        """Weigh the losses of the elements, and combine them as `reduction` says."""
        losses, _ = working(x)
        if type(weights) is not float or weights != 1:
            losses = losses * in_dtype(weights, dtype_of(losses))
        return reduced(losses, self._function(), dtype_of(x))

    def _function(self) -> str:
        """Return the reduction. Graph mode watches the attributes that a method of this name reads."""
        return self.reduction


def optional_tensor(value: Any, name: str, owner: Cell) -> Tensor | None:
    """Return an argument that must be a Tensor or None."""
    if not isinstance(value, Tensor | None):
        raise TypeError(f"{owner.cls_name}: {name} must be a Tensor or None, not {type(value).__name__}")
    return value
