"""Gradient descent with momentum."""

from typing import Any

from ...dtype import float32
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, floating, not_negative
from ...operators.optim import optimizers
from .optimizer import Gradients, Optimizer, one_step


class Momentum(Optimizer):
    """v = momentum * v + g, then w -= rate * v; with `use_nesterov`, w -= rate * (g + momentum * v)."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any,
        momentum: float,
        weight_decay: Any = 0.0,
        loss_scale: float = 1.0,
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.momentum = Parameter(Tensor(not_negative(floating(momentum, "momentum"), "momentum"), float32), "momentum")
        self.use_nesterov = flag(use_nesterov, "use_nesterov")
        self.params = self.parameters
        self.moments = self._new_state("moments")

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        gradients, rates = self._prepared(gradients), self._advance()
        self._apply_to_weights(optimizers.momentum, [self.moments], gradients, rates, self.momentum, self.use_nesterov)
