"""Learning rates as Cells that map the number of steps taken to a rate."""

import math

from .. import ops
from ..dtype import float32
from ..frontend.tensor.promotion import as_tensor
from ..frontend.tensor.tensor import Tensor
from ..operators.arguments import above_zero, flag, floating, not_negative, positive
from .cell import Cell

__all__ = [
    "CosineDecayLR",
    "ExponentialDecayLR",
    "InverseDecayLR",
    "NaturalExpDecayLR",
    "PolynomialDecayLR",
    "WarmUpLR",
]


class LearningRateSchedule(Cell):
    """The base of schedules: define `construct(global_step)`, which returns the rate."""

    def __init__(self) -> None:
        super().__init__()


def _steps(global_step: Tensor | int) -> Tensor:
    return as_tensor(global_step).astype(float32)


class _Decay(LearningRateSchedule):
    def __init__(self, learning_rate: float, decay_rate: float, decay_steps: int, is_stair: bool = False) -> None:
        super().__init__()
        self.learning_rate = above_zero(floating(learning_rate, "learning_rate"), "learning_rate")
        self.decay_rate = above_zero(floating(decay_rate, "decay_rate"), "decay_rate")
        self.decay_steps = positive(decay_steps, "decay_steps")
        self.is_stair = flag(is_stair, "is_stair")


def _periods(global_step: Tensor | int, length: int, is_stair: bool) -> Tensor:
    return _steps(global_step // length) if is_stair else _steps(global_step) / length


class ExponentialDecayLR(_Decay):
    """learning_rate * decay_rate ** (step / decay_steps). With `is_stair` the quotient is rounded down."""

    def construct(self, global_step: Tensor) -> Tensor:
        """Return the rate."""
        return self.learning_rate * self.decay_rate ** _periods(global_step, self.decay_steps, self.is_stair)


class NaturalExpDecayLR(_Decay):
    """learning_rate * exp(-decay_rate * step). With `is_stair` the rate changes only every decay_steps."""

    def construct(self, global_step: Tensor) -> Tensor:
        """Return the rate."""
        step = global_step - global_step % self.decay_steps if self.is_stair else global_step
        return self.learning_rate * ops.exp(-self.decay_rate * _steps(step))


class InverseDecayLR(_Decay):
    """learning_rate / (1 + decay_rate * step / decay_steps). With `is_stair` the quotient is rounded down."""

    def construct(self, global_step: Tensor) -> Tensor:
        """Return the rate."""
        return self.learning_rate / (1 + self.decay_rate * _periods(global_step, self.decay_steps, self.is_stair))


class CosineDecayLR(LearningRateSchedule):
    """Falls from max_lr to min_lr along half a cosine wave, and stays there."""

    def __init__(self, min_lr: float, max_lr: float, decay_steps: int) -> None:
        super().__init__()
        self.min_lr = not_negative(floating(min_lr, "min_lr"), "min_lr")
        self.max_lr = above_zero(floating(max_lr, "max_lr"), "max_lr")
        self.decay_steps = positive(decay_steps, "decay_steps")
        if min_lr >= max_lr:
            raise ValueError(f"CosineDecayLR: min_lr must be below max_lr, but they are {min_lr} and {max_lr}")

    def construct(self, global_step: Tensor) -> Tensor:
        """Return the rate."""
        left = ops.maximum(self.decay_steps - _steps(global_step), 0) / self.decay_steps
        # 1 + cos would cancel near the end.
        return self.min_lr + (self.max_lr - self.min_lr) * ops.square(ops.sin(left * (math.pi / 2)))


class PolynomialDecayLR(LearningRateSchedule):
    """Falls to end_learning_rate as (1 - step / decay_steps) ** power. `update_decay_steps` then extends the span."""

    def __init__(
        self,
        learning_rate: float,
        end_learning_rate: float,
        decay_steps: int,
        power: float,
        update_decay_steps: bool = False,
    ) -> None:
        super().__init__()
        self.start_learning_rate = above_zero(floating(learning_rate, "learning_rate"), "learning_rate")
        self.end_learning_rate = not_negative(floating(end_learning_rate, "end_learning_rate"), "end_learning_rate")
        self.decay_steps = positive(decay_steps, "decay_steps")
        self.power = above_zero(floating(power, "power"), "power")
        self.update_decay_steps = flag(update_decay_steps, "update_decay_steps")

    def construct(self, global_step: Tensor) -> Tensor:
        """Return the rate."""
        step = _steps(global_step)
        spans = ops.maximum(ops.ceil(step / self.decay_steps), 1) if self.update_decay_steps else 1
        left = ops.maximum(spans * self.decay_steps - step, 0) / (spans * self.decay_steps)
        return (self.start_learning_rate - self.end_learning_rate) * left**self.power + self.end_learning_rate


class WarmUpLR(LearningRateSchedule):
    """Rises in a straight line from 0 to learning_rate, and stays there."""

    def __init__(self, learning_rate: float, warmup_steps: int) -> None:
        super().__init__()
        self.learning_rate = not_negative(floating(learning_rate, "learning_rate"), "learning_rate")
        self.warmup_steps = positive(warmup_steps, "warmup_steps")

    def construct(self, global_step: Tensor) -> Tensor:
        """Return the rate."""
        return self.learning_rate * ops.minimum(_steps(global_step) / self.warmup_steps, 1)
