"""Training with a scaled loss, which keeps small float16 gradients from vanishing."""

import functools
from collections.abc import Sequence
from typing import Any

from ... import ops
from ...dtype import float32, int32
from ...frontend import tree
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.promotion import as_tensor, convert, widened
from ...frontend.tensor.recording import state
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...operators.arguments import above_zero, positive
from ...operators.assignment import assign
from ...operators.distributed.collectives import all_reduce
from ..cell import Cell
from ..offered import offered
from .cell_wrapper import Network, TrainOneStepCell, loss_and_gradients

__all__ = ["DynamicLossScaleUpdateCell", "FixedLossScaleUpdateCell", "TrainOneStepWithLossScaleCell"]


def all_finite(inputs: Any) -> Tensor:
    """Return a 0-d bool tensor that tells whether some tensors hold neither an infinity nor a NaN."""
    verdicts = [ops.isfinite(x).all() for x in tree.flatten(inputs)[0]]
    return functools.reduce(ops.logical_and, verdicts) if verdicts else Tensor(True)


def times(inputs: Any, factor: Tensor) -> Any:
    """Multiply some tensors by a factor that their own dtype may be too narrow to hold."""
    return tree.map_leaves(lambda x: convert(widened(x) * factor.reshape(()), dtype_of(x)), inputs)


def _grad_scale(scale: Tensor, grad: Tensor) -> Tensor:
    """Divide a gradient by the scale. Programs import this and the next, and map them over their gradients."""
    return times(grad, 1 / as_tensor(scale))


def _grad_overflow(grad: Tensor) -> Tensor:
    return ops.FloatStatus()(grad)


grad_scale = _grad_scale


class FixedLossScaleUpdateCell(Cell):
    """Leaves the loss scale as it is."""

    def __init__(self, loss_scale_value: float) -> None:
        super().__init__()
        self.loss_scale_value = above_zero(loss_scale_value, "loss_scale_value")

    def get_loss_scale(self) -> float:
        """Return the scale."""
        return self.loss_scale_value

    def construct(self, loss_scale: Any, overflow: Any) -> Any:
        """Return `overflow`."""
        return overflow


class DynamicLossScaleUpdateCell(Cell):
    """Divides the loss scale by a factor at an overflow, down to 1, and multiplies it after a window without any."""

    def __init__(self, loss_scale_value: float, scale_factor: float, scale_window: int) -> None:
        super().__init__()
        self.loss_scale_value = above_zero(loss_scale_value, "loss_scale_value")
        self.scale_factor = above_zero(scale_factor, "scale_factor")
        self.scale_window = positive(scale_window, "scale_window")
        self.cur_iter = Parameter(Tensor(1, int32), "current_iterator_step")
        self.last_overflow_iter = Parameter(Tensor(0, int32), "last_overflow_iterator_step")

    def get_loss_scale(self) -> float:
        """Return the scale to start with."""
        return self.loss_scale_value

    def construct(self, loss_scale: Parameter, overflow: Any) -> Any:
        """Write the next scale into `loss_scale`, and return `overflow`."""
        overflows = as_tensor(overflow).reshape(())
        is_due = self.cur_iter - self.last_overflow_iter >= self.scale_window
        larger, smaller = loss_scale * self.scale_factor, ops.maximum(loss_scale / self.scale_factor, 1)
        # An infinite scale could never shrink again.
        assign(loss_scale, ops.select(overflows, smaller, ops.select(is_due & larger.isfinite(), larger, loss_scale)))
        assign(self.last_overflow_iter, ops.select(overflows | is_due, self.cur_iter, self.last_overflow_iter))
        assign(self.cur_iter, self.cur_iter + 1)
        return overflow


def _step_unless(overflow: Tensor, optimizer: Cell, gradients: Sequence[Tensor]) -> None:
    if not (state.recording and state.recording.is_trace):
        if not overflow:
            optimizer(gradients)
        return
    # A choice for each element fuses into the update, where a branch would cost a second trace.
    before = [(parameter, parameter.value()) for parameter in optimizer.get_parameters()]
    optimizer(gradients)
    for parameter, value in before:
        if state.recording.node_of(parameter) is not state.recording.node_of(value):
            assign(parameter, ops.select(overflow.reshape(()), value, parameter))


class TrainOneStepWithLossScaleCell(TrainOneStepCell):
    """A training step on a scaled loss, which is skipped if a gradient is not finite.

    `scale_sense` is the scale as a Tensor, or a Cell that updates it.
    """

    # Subclasses that were written for MindSpore use these.
    base, base0 = offered(Tensor, 1, float32), offered(Tensor, 0, int32)
    reduce_sum, reduce_all = offered(ops.ReduceSum), offered(ops.ReduceAll)
    less_equal, equal, logic_not = offered(ops.LessEqual), offered(ops.Equal), offered(ops.LogicalNot)
    allreduce = offered(ops.AllReduce)
    gpu_target = True  # It tells them to look for an overflow in the gradients, and not in Ascend's registers.
    ascend_910a_target = ascend_910b_target = ascend_910bc_target = False

    def __init__(self, network: Network, optimizer: Any, scale_sense: Any) -> None:
        super().__init__(network, optimizer)
        self.loss_scaling_manager = scale_sense if isinstance(scale_sense, Cell) else None
        if hasattr(scale_sense, "get_loss_scale") and self.loss_scaling_manager is not None:
            scale_sense = Tensor(scale_sense.get_loss_scale(), float32)
        if not isinstance(scale_sense, Tensor):
            raise TypeError(f"{self.cls_name}: scale_sense must be a Cell or a Tensor, not {scale_sense!r}")
        if scale_sense.shape not in ((), (1,)):
            raise ValueError(f"{self.cls_name}: scale_sense must have shape () or (1,), not {scale_sense.shape}")
        self.scale_sense = Parameter(scale_sense, "scale_sense")
        # Subclasses that were written for MindSpore use these.
        self.hyper_map, self.is_distributed = ops.HyperMap(), self.reducer_flag

    def construct(self, *inputs: Any) -> tuple[Any, Tensor, Tensor]:
        """Take a step. Return the loss, whether the gradients overflowed, and the scale that was used."""
        scale = self.scale_sense.value()
        loss, gradients = loss_and_gradients(self.network, self.weights, inputs, scale)
        gradients = self.grad_reducer(times(gradients, 1 / scale.astype(float32)))
        overflow = self.get_overflow_status(None, gradients)
        _step_unless(as_tensor(self.process_loss_scale(overflow)), self.optimizer, gradients)
        return loss, overflow, scale

    def set_sense_scale(self, sens: Tensor) -> None:
        """Replace the scale."""
        if not isinstance(sens, Tensor):
            raise TypeError(f"set_sense_scale: expected a Tensor, not {type(sens).__name__}")
        self.scale_sense.set_data(sens.reshape(self.scale_sense.shape))

    def start_overflow_check(self, pre_cond: Any, compute_input: Any) -> tuple[Tensor, Any]:
        """Return a status for `get_overflow_status`, and `compute_input`. No device here has a flag to clear."""
        return ops.zeros(8, int32), compute_input

    def get_overflow_status(self, status: Any, compute_output: Any) -> Tensor:
        """Tell whether some tensors hold an infinity or a NaN, on any rank."""
        overflow = ops.logical_not(all_finite(compute_output))
        return all_reduce(overflow, "max") if self.is_distributed else overflow

    def process_loss_scale(self, overflow: Any) -> Any:
        """Update the scale, and return whether to skip the step."""
        manager = self.loss_scaling_manager
        return overflow if manager is None else manager(self.scale_sense, overflow)
