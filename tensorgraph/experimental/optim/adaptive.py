"""Optimizers that give each element a step size of its own, without Adam's averages."""

from typing import Any, ClassVar

from ... import ops
from ...dtype import float32
from ...frontend.tensor.tensor import Tensor
from ...operators.optim import optimizers
from ...operators.optim.optimizers import Values, _blend
from .optimizer import BuiltIn, Group, Plan


class Adadelta(BuiltIn):
    """Scales the gradient by the root mean square of the steps over that of the gradients."""

    _counter = ""
    _state: ClassVar = {"accum": 0.0, "accum_update": 0.0}

    def __init__(
        self,
        params: Any,
        lr: Any = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr=lr, rho=rho, eps=eps, weight_decay=weight_decay, maximize=maximize)

    def _plan(self, group: Group, rate: Tensor, step: Tensor) -> Plan:
        return optimizers.adadelta, list(self._state), (rate, group["rho"], group["eps"])


class Adagrad(BuiltIn):
    """Divides the gradient by the root of its summed squares, and the rate by 1 + lr_decay * the steps so far."""

    _state: ClassVar = {"accum": "initial_accumulator_value"}

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-2,
        lr_decay: float = 0.0,
        weight_decay: float = 0.0,
        initial_accumulator_value: float = 0.0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            lr_decay=lr_decay,
            weight_decay=weight_decay,
            initial_accumulator_value=initial_accumulator_value,
            eps=eps,
            maximize=maximize,
        )

    def _plan(self, group: Group, rate: Tensor, step: Tensor) -> Plan:
        decayed = rate / (1 + (step - 1) * group["lr_decay"])
        return optimizers.adagrad, list(self._state), (decayed.astype(float32), group["eps"], True)


def _rmsprop(
    weight: Tensor,
    square: Tensor,
    mean: Tensor,
    velocity: Tensor,
    gradient: Tensor,
    rate: Tensor,
    alpha: float,
    eps: float,
    momentum: float | None,
    is_centered: bool,
) -> Values:
    square = spread = _blend(square, gradient * gradient, alpha)
    if is_centered:
        mean = _blend(mean, gradient, alpha)
        spread = ops.maximum(square - mean * mean, 0)  # Rounding can make a steady gradient's variance negative.
    direction = gradient / (spread.sqrt() + eps)
    if momentum is not None:
        direction = velocity = velocity * momentum + direction
    return weight - direction * rate, square, mean, velocity


class RMSprop(BuiltIn):
    """Divides the gradient by eps plus its root mean square or, if `centered`, its standard deviation."""

    _counter = ""
    _state: ClassVar = {"mean_square": 0.0, "mean_grad": 0.0, "moment": 0.0}

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        centered: bool = False,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            alpha=alpha,
            eps=eps,
            weight_decay=weight_decay,
            momentum=momentum,
            centered=centered,
            maximize=maximize,
        )

    def _plan(self, group: Group, rate: Tensor, step: Tensor) -> Plan:
        settings = rate, group["alpha"], group["eps"], group["momentum"] or None, group["centered"]
        return _rmsprop, list(self._state), settings


class Rprop(BuiltIn):
    """Steps against the gradient's sign, by a size that starts at lr, and that `etas` shrink or grow."""

    _state: ClassVar = {"prev": 0.0, "step_size": 0.0}

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr=lr, etas=etas, step_sizes=step_sizes, maximize=maximize)

    def _plan(self, group: Group, rate: Tensor, step: Tensor) -> Plan:
        return optimizers.rprop, list(self._state), (rate, step == 1, tuple(group["etas"]), tuple(group["step_sizes"]))
