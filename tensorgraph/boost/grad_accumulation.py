"""Taking one step for several batches."""

from collections.abc import Sequence
from typing import Any

from .. import ops
from ..dtype import int32
from ..frontend.tensor.parameter import Parameter
from ..frontend.tensor.tensor import Tensor
from ..nn.cell import Cell
from ..nn.optim.optimizer import checked_gradients
from ..operators.arguments import positive
from ..operators.assignment import assign

__all__ = ["GradientAccumulation", "gradient_accumulation_op", "gradient_clear_op"]


def gradient_accumulation_op(accumulation_step: int, cumulative_grad: Parameter, grad: Tensor) -> Tensor:
    """Add a gradient's share to the mean of `accumulation_step` of them, and return the sum so far."""
    return assign(cumulative_grad, (cumulative_grad + grad / accumulation_step).astype(cumulative_grad.dtype))


def gradient_clear_op(cumulative_grad: Parameter) -> Tensor:
    """Set a sum of gradients to zero."""
    return assign(cumulative_grad, ops.zeros_like(cumulative_grad))


class GradientAccumulation(Cell):
    """Collects gradients, and gives an optimizer their mean at every `max_accumulation_step`-th call."""

    def __init__(self, max_accumulation_step: int, optimizer: Any) -> None:
        super().__init__(auto_prefix=False)
        self._max_accumulation_step = positive(max_accumulation_step, "max_accumulation_step")
        self.optimizer = optimizer
        self.weights = optimizer.parameters
        self.hyper_map = ops.HyperMap()
        self._grad_accumulation = self.weights.clone("grad_accumulation", "zeros")
        self._accumulation_step = Parameter(Tensor(0, int32), "accumulation_step")

    def construct(self, loss: Any, grads: Sequence[Tensor]) -> Any:
        """Collect one batch's gradients, and return the loss as it is."""
        for total, gradient in zip(self._grad_accumulation, checked_gradients(self.optimizer, grads), strict=True):
            gradient_accumulation_op(self._max_accumulation_step, total, gradient)
        count = assign(self._accumulation_step, (self._accumulation_step + 1) % self._max_accumulation_step)
        if count == 0:
            self.optimizer(tuple(total.value() for total in self._grad_accumulation))
            self.hyper_map(gradient_clear_op, self._grad_accumulation)
        return loss
