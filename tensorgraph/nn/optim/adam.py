"""Adam and the optimizers that keep the same two averages."""

from collections.abc import Callable, Sequence
from typing import Any

from ...dtype import float32
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import above_zero, flag, floating, within
from ...operators.assignment import assign
from ...operators.optim import optimizers
from .optimizer import Gradients, Optimizer, one_step


def _settings(beta1: float, beta2: float, eps: float) -> list[Tensor]:
    betas = [within(floating(beta, name), name, 0, 1, "()") for name, beta in (("beta1", beta1), ("beta2", beta2))]
    return [Tensor(number, float32) for number in (*betas, above_zero(floating(eps, "eps"), "eps"))]


def _corrected(rates: Sequence[Tensor], correct: Callable[[Tensor], Tensor]) -> list[Tensor]:
    """Apply a function to the rates, once for all weights that share one."""
    results = {key: correct(rate) for key, rate in {id(rate): rate for rate in rates}.items()}
    return [results[id(rate)] for rate in rates]


class Adam(Optimizer):
    """w -= rate * sqrt(1 - beta2^t) / (1 - beta1^t) * m / (sqrt(v) + eps). The weight decay joins the gradient.

    `use_lazy` and `use_offload` concern sparse gradients and placement, so they change no answer here.
    """

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        use_locking: bool = False,
        use_nesterov: bool = False,
        weight_decay: Any = 0.0,
        loss_scale: float = 1.0,
        use_amsgrad: bool = False,
        **kwargs: bool,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        for name in kwargs.keys() - {"use_lazy", "use_offload"}:
            raise KeyError(f"{self.cls_name} has no argument {name!r}")
        self.beta1, self.beta2, self.eps = _settings(beta1, beta2, eps)
        self.use_locking = flag(use_locking, "use_locking")
        self.use_nesterov = flag(use_nesterov, "use_nesterov")
        self.use_amsgrad = flag(use_amsgrad, "use_amsgrad")
        self.use_lazy = flag(kwargs.get("use_lazy", False), "use_lazy")
        self.use_offload = flag(kwargs.get("use_offload", False), "use_offload")
        if self.use_amsgrad + self.use_lazy + self.use_offload > 1:
            raise ValueError(f"{self.cls_name}: use_amsgrad, use_lazy and use_offload exclude one another")
        self.beta1_power = Parameter(Tensor(1.0), "beta1_power")
        self.beta2_power = Parameter(Tensor(1.0), "beta2_power")
        self.moment1 = self._new_state("moment1")
        self.moment2 = self._new_state("moment2")
        if use_amsgrad:
            self.vhat = self._new_state("vhat")

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        gradients, rates = self._prepared(gradients), self._advance()
        first = assign(self.beta1_power, self.beta1_power * self.beta1)
        second = assign(self.beta2_power, self.beta2_power * self.beta2)
        rates = _corrected(rates, lambda rate: optimizers.adam_rate(rate, first, second))
        rule: optimizers.Rule = optimizers.amsgrad if self.use_amsgrad else optimizers.adam
        peaks = [self.vhat] if self.use_amsgrad else []
        state = self.moment1, self.moment2, *peaks
        self._apply_to_weights(rule, state, gradients, rates, self.beta1, self.beta2, self.eps, self.use_nesterov)


class LazyAdam(Adam):
    """Adam, from which it differs only for sparse gradients. All gradients are dense here."""


class AdamWeightDecay(Optimizer):
    """w -= rate * (m / (sqrt(v) + eps) + weight_decay * w), without bias correction."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self.beta1, self.beta2, self.eps = _settings(beta1, beta2, eps)
        self.moments1 = self._new_state("adam_m")
        self.moments2 = self._new_state("adam_v")

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        gradients, decays, rates = self.gradients_centralization(gradients), self._decays(), self._advance()
        state = self.moments1, self.moments2
        self._apply_to_weights(
            optimizers.adam, state, gradients, rates, self.beta1, self.beta2, self.eps, False, decays
        )


class AdaMax(Optimizer):
    """Adam with a decaying maximum of the gradient's size in place of its root mean square."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-08,
        weight_decay: Any = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        self.beta1, self.beta2, self.eps = _settings(beta1, beta2, eps)
        self.beta1_power = Parameter(Tensor([1.0]), "beta1_power")
        self.moment1 = self._new_state("moment1")
        self.moment2 = self._new_state("moment2")

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        gradients, rates = self._prepared(gradients), self._advance()
        power = assign(self.beta1_power, self.beta1_power * self.beta1).reshape(())
        rates = _corrected(rates, lambda rate: rate / (1 - power))
        self._apply_to_weights(
            optimizers.adamax, (self.moment1, self.moment2), gradients, rates, self.beta1, self.beta2, self.eps
        )


class Lamb(Optimizer):
    """Adam's direction plus the weight decay, scaled by the weight's length over its own, at most by 10."""

    def __init__(
        self,
        params: Any,
        learning_rate: Any,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: Any = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        self.beta1, self.beta2, self.eps = _settings(beta1, beta2, eps)
        self.params = self.parameters
        self.moments1 = self._new_state("lamb_m")
        self.moments2 = self._new_state("lamb_v")

    @one_step
    def construct(self, gradients: Gradients) -> None:
        """Update the weights."""
        gradients, decays, rates = self.gradients_centralization(gradients), self._decays(), self._advance()
        betas, step = (self.beta1, self.beta2), self.global_step.reshape(()).astype(float32)
        corrections = tuple(1 / (1 - beta**step) for beta in betas)
        state = self.moments1, self.moments2
        self._apply_to_weights(optimizers.lamb, state, gradients, rates, betas, corrections, self.eps, decays)
