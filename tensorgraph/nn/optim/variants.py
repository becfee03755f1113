"""Gradient descent with averaging, with signs alone, and with a rate for each layer."""

import math
from collections.abc import Callable
from typing import Any

from ... import ops
from ...dtype import float32
from ...frontend.tensor.parameter import Parameter, ParameterTuple
from ...frontend.tensor.promotion import widened
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, floating, real, within
from ...operators.assignment import assign
from ...operators.optim import optimizers
from .optimizer import Gradients, Optimizer, one_step


class ASGD(Optimizer):
    """Gradient descent at a falling rate, which from step t0 on keeps the average of each weight in `ax`."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 0.1,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self.lambd = real(floating(lambd, "lambd"), "lambd")
        self.alpha = real(floating(alpha, "alpha"), "alpha")
        self.t0 = real(floating(t0, "t0"), "t0")
        self.mu = ParameterTuple(Parameter(Tensor(1.0), f"mu_{weight.name}") for weight in self.parameters)
        self.eta = ParameterTuple(Parameter(Tensor(0.0), f"eta_{weight.name}") for weight in self.parameters)
        self.ax = self._new_state("ax_")

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        gradients, rates = self._prepared(gradients), self._advance()
        step = self.global_step.reshape(()).astype(float32)
        is_first, next_share = step == 1, 1 / ops.maximum(step - self.t0, 1)
        rows = zip(self.parameters, self.ax, gradients, rates, self.eta, self.mu, strict=True)
        for *variables, gradient, rate, eta, share in rows:
            optimizers.update(
                optimizers.averaged, variables, gradient, ops.select(is_first, rate, eta), share, self.lambd
            )
            assign(eta, rate / (1 + self.lambd * rate * step) ** self.alpha)
            assign(share, next_share)


def _pair(value: Any, name: str) -> tuple[float, float]:
    if not isinstance(value, tuple):
        raise TypeError(f"Rprop: {name} must be a tuple, not {value!r}")
    if len(value) != 2:
        raise ValueError(f"Rprop: {name} must hold two numbers, not {value!r}")
    return real(value[0], name), real(value[1], name)


class Rprop(Optimizer):
    """Steps against the gradient's sign, by a size that `etas` shrink when it turns and grow when it holds."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 0.1,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50.0),
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        shrinking, growing = _pair(etas, "etas")
        self.etaminus = within(shrinking, "etas[0]", 0, 1, "()")
        self.etaplus = within(growing, "etas[1]", 1, math.inf, "()")
        self.step_size_min, self.step_size_max = _pair(step_sizes, "step_sizes")
        if self.step_size_min > self.step_size_max:
            raise ValueError(f"Rprop: step_sizes must be (least, most), not {step_sizes}")
        self.prev = self._new_state("prev")
        self.step_size = self._new_state("step_size")

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        gradients, rates = self._prepared(gradients), self._advance()
        is_first = self.global_step.reshape(()) == 1
        factors, limits = (self.etaminus, self.etaplus), (self.step_size_min, self.step_size_max)
        self._apply_to_weights(
            optimizers.rprop, (self.prev, self.step_size), gradients, rates, is_first, factors, limits
        )


def _is_scaled_by_default(weight: Parameter) -> bool:
    return "LayerNorm" not in weight.name and "bias" not in weight.name


# What LARS needs of the optimizer that it wraps.
_SHARED = (
    "decay_flags dynamic_lr dynamic_weight_decay exec_weight_decay global_step is_group is_group_lr learning_rate "
    "loss_scale need_scale reciprocal_scale weight_decay"
).split()


class LARS(Optimizer):
    """Scales each gradient to a share of its weight's length, and hands it to another optimizer.

    It takes over that one's loss scale and weight decay. The weights that `lars_filter` rejects do not decay.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        epsilon: float = 1e-05,
        coefficient: float = 0.001,
        use_clip: bool = False,
        lars_filter: Callable[[Parameter], bool] = _is_scaled_by_default,
    ) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"LARS: optimizer must be an Optimizer, not {type(optimizer).__name__}")
        super().__init__(0.0, optimizer.parameters)
        self.epsilon = real(floating(epsilon, "epsilon"), "epsilon")
        self.coefficient = real(floating(coefficient, "coefficient"), "coefficient")
        self.use_clip = flag(use_clip, "use_clip")
        self.lars_flag = tuple(map(lars_filter, self.parameters))
        self.opt = optimizer
        vars(self).update({name: getattr(optimizer, name) for name in _SHARED})
        optimizer.exec_weight_decay = optimizer.need_scale = False

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        results = []
        rows = zip(self.parameters, self.scale_grad(gradients), self._decays(), self._rates(), strict=True)
        for (weight, gradient, decay, rate), is_scaled in zip(rows, self.lars_flag, strict=True):
            if is_scaled:
                value, decay = widened(weight), 0.0 if decay is None else decay / self.loss_scale
                sums, limit = (value.square().sum(), gradient.square().sum()), rate if self.use_clip else None
                gradient = optimizers.lars_gradient(value, gradient, sums, decay, self.epsilon, self.coefficient, limit)
            results.append(gradient)
        self.opt(tuple(results))
