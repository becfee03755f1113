"""Adam and its kin. Unlike `nn.Adam`, they add eps after the bias correction."""

from typing import Any, ClassVar

from ... import ops
from ...dtype import float32
from ...frontend.tensor.tensor import Tensor
from ...operators.optim.optimizers import Scalar, Values, _blend
from .optimizer import BuiltIn, Group, Plan

Betas = tuple[float, float]


def _moved(mean: Tensor, square: Tensor, gradient: Tensor, betas: Betas) -> Values:
    return _blend(mean, gradient, betas[0]), _blend(square, gradient * gradient, betas[1])


def _narrow(*scalars: Tensor) -> Values:
    return tuple(scalar.astype(float32) for scalar in scalars)


def _adam(
    weight: Tensor, mean: Tensor, square: Tensor, gradient: Tensor, betas: Betas, eps: float, factors: Values
) -> Values:
    """`factors` multiply the weight, the step and the root mean square."""
    mean, square = _moved(mean, square, gradient, betas)
    return weight * factors[0] - mean / (square.sqrt() * factors[2] + eps) * factors[1], mean, square


def _amsgrad(
    weight: Tensor,
    mean: Tensor,
    square: Tensor,
    peak: Tensor,
    gradient: Tensor,
    betas: Betas,
    eps: float,
    factors: Values,
) -> Values:
    mean, square = _moved(mean, square, gradient, betas)
    peak = ops.maximum(peak, square)
    return weight * factors[0] - mean / (peak.sqrt() * factors[2] + eps) * factors[1], mean, square, peak


class Adam(BuiltIn):
    """w -= lr * m / (sqrt(v) + eps), with both averages corrected for bias. The weight decay joins the gradient."""

    _counter = "state_step"
    _state: ClassVar = {"exp_avg": 0.0, "exp_avg_sq": 0.0, "max_exp_avg_sq": 0.0}

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(
            params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, amsgrad=amsgrad, maximize=maximize
        )

    def _plan(self, group: Group, rate: Tensor, step: Tensor) -> Plan:
        beta1, beta2 = group["betas"]
        decay = 0.0 if self._decays_gradient else group["weight_decay"]
        factors = _narrow(1 - rate * decay, rate / (1 - beta1**step), (1 - beta2**step).rsqrt())
        settings = (beta1, beta2), group["eps"], factors
        if group["amsgrad"]:
            return _amsgrad, list(self._state), settings
        return _adam, ["exp_avg", "exp_avg_sq"], settings


class AdamW(Adam):
    """Adam, after w *= 1 - lr * weight_decay. Unlike `nn.AdamWeightDecay`, it corrects for bias."""

    _decays_gradient = False

    def __init__(
        self,
        params: Any,
        lr: Any = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize)


def _adamax(
    weight: Tensor, mean: Tensor, peak: Tensor, gradient: Tensor, betas: Betas, eps: float, rate: Scalar
) -> Values:
    mean, peak = _blend(mean, gradient, betas[0]), ops.maximum(peak * betas[1], abs(gradient) + eps)
    return weight - mean / peak * rate, mean, peak


class Adamax(BuiltIn):
    """Adam with a decaying maximum of the gradient's size in place of its root mean square."""

    _state: ClassVar = {"exp_avg": 0.0, "exp_inf": 0.0}

    def __init__(
        self,
        params: Any,
        lr: Any = 2e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, maximize=maximize)

    def _plan(self, group: Group, rate: Tensor, step: Tensor) -> Plan:
        beta1, beta2 = group["betas"]
        return _adamax, list(self._state), ((beta1, beta2), group["eps"], *_narrow(rate / (1 - beta1**step)))


def _nadam(
    weight: Tensor,
    mean: Tensor,
    square: Tensor,
    product: Tensor,
    gradient: Tensor,
    betas: Betas,
    eps: float,
    scalars: Values,
) -> Values:
    rate, momentum, next_momentum, correction = scalars
    mean, square = _moved(mean, square, gradient, betas)
    product = product * momentum
    direction = gradient * ((1 - momentum) / (1 - product)) + mean * (next_momentum / (1 - product * next_momentum))
    return weight - direction / (square.sqrt() * correction + eps) * rate, mean, square, product


class NAdam(BuiltIn):
    """Adam with Nesterov's momentum, which rises toward betas[0] at the pace of `momentum_decay`."""

    _state: ClassVar = {"exp_avg": 0.0, "exp_avg_sq": 0.0}
    _scalars: ClassVar = {"mu_product": 1.0}

    def __init__(
        self,
        params: Any,
        lr: Any = 2e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
        momentum_decay: float = 4e-3,
    ) -> None:
        super().__init__(params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay, momentum_decay=momentum_decay)

    def _plan(self, group: Group, rate: Tensor, step: Tensor) -> Plan:
        beta1, beta2 = group["betas"]
        momenta = [beta1 * (1 - 0.96 ** (at * group["momentum_decay"]) / 2) for at in (step, step + 1)]
        scalars = _narrow(rate, *momenta, (1 - beta2**step).rsqrt())
        return _nadam, [*self._state, *self._scalars], ((beta1, beta2), group["eps"], scalars)


def _radam(
    weight: Tensor,
    mean: Tensor,
    square: Tensor,
    gradient: Tensor,
    betas: Betas,
    eps: float,
    is_adaptive: Tensor,
    rate: Tensor,
) -> Values:
    mean, square = _moved(mean, square, gradient, betas)
    return weight - ops.select(is_adaptive, mean / (square.sqrt() + eps), mean) * rate, mean, square


class RAdam(BuiltIn):
    """Adam that takes plain momentum steps until the mean square rests on enough gradients, and then eases in."""

    _state: ClassVar = {"exp_avg": 0.0, "exp_avg_sq": 0.0}

    def __init__(
        self, params: Any, lr: Any = 1e-3, betas: Betas = (0.9, 0.999), eps: float = 1e-8, weight_decay: float = 0.0
    ) -> None:
        super().__init__(params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)

    def _plan(self, group: Group, rate: Tensor, step: Tensor) -> Plan:
        beta1, beta2 = group["betas"]
        power, longest = beta2**step, 2 / (1 - beta2) - 1
        length = longest - 2 * step * power / (1 - power)  # Of the plain average that this one resembles.
        easing = (length - 4) * (length - 2) * longest / (length * ((longest - 4) * (longest - 2)))
        is_adaptive = length > 5
        size = rate / (1 - beta1**step) * ops.select(is_adaptive, (easing * (1 - power)).sqrt(), 1.0)
        return _radam, list(self._state), ((beta1, beta2), group["eps"], is_adaptive, *_narrow(size))
