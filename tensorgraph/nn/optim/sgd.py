"""Stochastic gradient descent."""

from typing import Any

from ...dtype import float32
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, not_negative
from ...operators.host import require
from ...operators.optim import optimizers
from .optimizer import Gradients, Optimizer, one_step


class SGD(Optimizer):
    """Gradient descent with optional momentum, whose sum starts as the first gradient and dampens the later ones."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 0.1,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: Any = 0.0,
        nesterov: bool = False,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.momentum = Parameter(Tensor(not_negative(momentum, "momentum"), float32), "momentum")
        self.dampening = not_negative(dampening, "dampening")
        self.nesterov = flag(nesterov, "nesterov")
        if nesterov and (dampening or not momentum):
            raise ValueError(f"SGD: nesterov needs momentum and no dampening, but they are {momentum} and {dampening}")
        self._is_plain = not momentum  # Its steps then skip the state, which is over half of their memory traffic.
        self.accum = self._new_state("accum")
        self.stat = self._new_state("stat", 1.0)

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        if self._is_plain:
            require(self.momentum == 0, ValueError, "an SGD that was made without momentum cannot gain any")
        gradients, rates = self._prepared(gradients), self._advance()
        if self._is_plain:
            self._apply_to_weights(optimizers.plain, (), gradients, rates)
        else:
            state = self.accum, self.stat
            self._apply_to_weights(
                optimizers.sgd, state, gradients, rates, self.momentum, self.dampening, self.nesterov
            )
