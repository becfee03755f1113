"""Gradient descent, with momentum or with an average of the weights."""

from typing import Any, ClassVar

from ... import ops
from ...dtype import float32
from ...frontend.tensor.tensor import Tensor
from ...operators.optim import optimizers
from ...operators.optim.optimizers import Values
from .optimizer import BuiltIn, Group, Plan


class SGD(BuiltIn):
    """a = momentum * a + (1 - dampening) * g, or g on the first step; w -= lr * a."""

    _counter = ""
    _state: ClassVar = {"accum": 0.0, "stat": 1.0}

    def __init__(
        self,
        params: Any,
        lr: Any,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
            maximize=maximize,
        )
        if nesterov and (momentum == 0 or dampening != 0):
            raise ValueError(f"{self.cls_name}: nesterov needs a momentum above 0, and no dampening")

    def _plan(self, group: Group, rate: Tensor, step: Tensor) -> Plan:
        if not group["momentum"]:
            return optimizers.plain, [], [rate]
        momentum = Tensor(group["momentum"], float32)
        return optimizers.sgd, list(self._state), (rate, momentum, float(group["dampening"]), group["nesterov"])


def _asgd(
    weight: Tensor,
    average: Tensor,
    eta: Tensor,
    share: Tensor,
    gradient: Tensor,
    rate: Tensor,
    is_first: Tensor,
    decay: float,
    following: Values,
) -> Values:
    """`following` holds the next step's eta and share."""
    return *optimizers.averaged(weight, average, gradient, ops.select(is_first, rate, eta), share, decay), *following


class ASGD(BuiltIn):
    """Descends at the rate lr / (1 + lambd * lr * t) ** alpha. `ax` averages the weights from step t0 on."""

    _state: ClassVar = {"ax": 0.0}
    _scalars: ClassVar = {"eta": 0.0, "mu": 1.0}

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0.0,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr=lr, lambd=lambd, alpha=alpha, t0=t0, weight_decay=weight_decay, maximize=maximize)

    def _plan(self, group: Group, rate: Tensor, step: Tensor) -> Plan:
        eta = rate / (1 + group["lambd"] * rate * step) ** group["alpha"]
        share = 1 / ops.maximum(step - group["t0"], 1.0)
        following = eta.astype(float32), share.astype(float32)
        return _asgd, [*self._state, *self._scalars], (rate, step == 1, group["lambd"], following)
