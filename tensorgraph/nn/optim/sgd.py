"""Stochastic gradient descent."""

from typing import Any

from ..._tensor import Tensor
from ...dtype import float32
from ...functions import descent
from ...functions.arguments import flag
from ...functions.host import require
from ...functions.ranges import not_negative
from ...parameter import Parameter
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
        self.accum = self.parameters.clone("accum", "zeros")
        self.stat = self.parameters.clone("stat", "ones")

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        if self._is_plain:
            require(self.momentum == 0, ValueError, "an SGD that was made without momentum cannot gain any")
        rows = zip(self.parameters, self.accum, self.stat, self._prepared(gradients), self._advance(), strict=True)
        for *variables, gradient, rate in rows:
            if self._is_plain:
                descent.update(descent.plain, variables[:1], gradient, rate)
            else:
                descent.update(descent.sgd, variables, gradient, rate, self.momentum, self.dampening, self.nesterov)
