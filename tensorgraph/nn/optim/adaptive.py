"""Optimizers that scale each element's step by the squares of its gradients."""

import math
from typing import Any

from ...operators.arguments import above_zero, flag, floating, not_negative, within
from ...operators.optim import optimizers
from .optimizer import Gradients, Optimizer, one_step


def _amount(value: Any, name: str) -> float:
    return not_negative(floating(value, name), name)


class Adagrad(Optimizer):
    """h += g², then w -= rate * g / sqrt(h). h starts at `accum`, and without `update_slots` stays there."""

    def __init__(
        self,
        params: Any,
        accum: float = 0.1,
        learning_rate: Any = 0.001,
        update_slots: bool = True,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.update_slots = flag(update_slots, "update_slots")
        self.accum = self._new_state("accum", _amount(accum, "accum"))

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        self._apply_to_weights(
            optimizers.adagrad, [self.accum], self._prepared(gradients), self._advance(), 0.0, self.update_slots
        )


class ProximalAdagrad(Optimizer):
    """Adagrad, after each step of which an L1 and an L2 penalty shrink the weights."""

    def __init__(
        self,
        params: Any,
        accum: float = 0.1,
        learning_rate: Any = 0.001,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.l1, self.l2 = _amount(l1, "l1"), _amount(l2, "l2")
        self.use_locking = flag(use_locking, "use_locking")
        self.accum = self._new_state("accum", _amount(accum, "accum"))

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        gradients, rates = self._prepared(gradients), self._advance()
        self._apply_to_weights(optimizers.proximal_adagrad, [self.accum], gradients, rates, self.l1, self.l2)


class Adadelta(Optimizer):
    """Scales the gradient by the root mean square of the earlier steps over that of the gradients."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1.0,
        rho: float = 0.9,
        epsilon: float = 1e-6,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.rho = within(floating(rho, "rho"), "rho", 0, 1)
        self.epsilon = _amount(epsilon, "epsilon")
        self.accum = self._new_state("accum")
        self.accum_update = self._new_state("accum_update")

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        gradients, rates = self._prepared(gradients), self._advance()
        self._apply_to_weights(
            optimizers.adadelta, (self.accum, self.accum_update), gradients, rates, self.rho, self.epsilon
        )


class RMSProp(Optimizer):
    """v = momentum * v + rate * g / sqrt(s + epsilon), then w -= v. The mean square s starts at 1.

    `centered` takes the square of the mean gradient from s.
    """

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 0.1,
        decay: float = 0.9,
        momentum: float = 0.0,
        epsilon: float = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.decay, self.momentum = _amount(decay, "decay"), _amount(momentum, "momentum")
        self.epsilon = above_zero(floating(epsilon, "epsilon"), "epsilon")
        self.use_locking = flag(use_locking, "use_locking")
        self.centered = flag(centered, "centered")
        if centered:
            self.mg = self._new_state("mean_grad")
        self.ms = self._new_state("mean_square", 1.0)
        self.moment = self._new_state("moment")

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        gradients, rates = self._prepared(gradients), self._advance()
        rule: optimizers.Rule = optimizers.centered_rmsprop if self.centered else optimizers.rmsprop
        means = [self.mg] if self.centered else []
        self._apply_to_weights(
            rule, (*means, self.ms, self.moment), gradients, rates, self.decay, self.momentum, self.epsilon
        )


class FTRL(Optimizer):
    """Follows the regularized leader, at one fixed rate. The weight decay skips no name."""

    def __init__(
        self,
        params: Any,
        initial_accum: float = 0.1,
        learning_rate: float = 0.001,
        lr_power: float = -0.5,
        l1: float = 0.0,
        l2: float = 0.0,
        use_locking: bool = False,
        loss_scale: float = 1.0,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        if self.dynamic_lr or self.is_group_lr:
            raise ValueError("FTRL: the learning rate must be one number, for all steps and all groups")
        self.lr = above_zero(floating(learning_rate, "learning_rate"), "learning_rate")
        self.lr_power = within(floating(lr_power, "lr_power"), "lr_power", -math.inf, 0, "(]")
        self.l1, self.l2 = _amount(l1, "l1"), _amount(l2, "l2")
        self.use_locking = flag(use_locking, "use_locking")
        if not self.is_group:
            self.decay_flags = (True,) * self.param_length
        self.moments = self._new_state("moments", _amount(initial_accum, "initial_accum"))
        self.linear = self._new_state("linear")

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        gradients, rates = self._prepared(gradients), self._advance()
        self._apply_to_weights(
            optimizers.ftrl, (self.moments, self.linear), gradients, rates, self.l1, self.l2, self.lr_power
        )
