"""Operators that update a weight and its state in place. `use_locking` changes nothing, since no update races."""

from collections.abc import Sequence
from typing import Any

from ...errors import operator_error
from ...frontend.tensor.promotion import as_tensor, convert, in_dtype, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...operators.arguments import flag, not_negative, real
from ...operators.optim import optimizers
from ...operators.optim.optimizers import Scalar, Values
from .._built_in import BuiltIn

# fmt: off
__all__ = [
    "SGD", "Adam", "AdamWeightDecay", "ApplyAdaMax", "ApplyAdadelta", "ApplyAdagrad", "ApplyAdagradV2",
    "ApplyAdamWithAmsgradV2", "ApplyAddSign", "ApplyCenteredRMSProp", "ApplyFtrl", "ApplyGradientDescent",
    "ApplyMomentum", "ApplyPowerSign", "ApplyProximalAdagrad", "ApplyProximalGradientDescent", "ApplyRMSProp",
    "LARSUpdate",
]
# fmt: on


def scalars_for(weight: Tensor, *settings: Scalar) -> list[Tensor]:
    """Return numbers, or tensors of one element, as 0-d tensors of the dtype in which a weight is updated."""
    dtype = dtype_of(widened(as_tensor(weight)))
    tensors = [in_dtype(setting, dtype) for setting in settings]
    for tensor in tensors:
        if tensor.size != 1:
            raise operator_error(ValueError, f"a rate or a coefficient must be one number, not of shape {tensor.shape}")
    return [tensor.reshape(()) for tensor in tensors]


def updated(rule: optimizers.Rule, variables: Sequence[Tensor], gradient: Tensor, *settings: Any) -> Values:
    """Update a weight and its state by a rule, and return their new values."""
    for variable in variables:
        if not isinstance(variable, Tensor):
            raise operator_error(TypeError, f"can update only a Parameter or a Tensor, not {type(variable).__name__}")
    gradient = as_tensor(gradient)
    if len(shapes := {x.shape for x in (*variables, gradient)}) > 1:
        raise operator_error(ValueError, f"the weight, its state and its gradient differ in shape: {sorted(shapes)}")
    optimizers.update(rule, variables, gradient, *settings)
    return tuple(map(Tensor, variables))


class Locking(BuiltIn):
    """An operator whose one setting is `use_locking`."""

    def __init__(self, use_locking: bool = False) -> None:
        self.use_locking = flag(use_locking, "use_locking")


class ApplyGradientDescent(BuiltIn):
    """var -= alpha * delta."""

    def __call__(self, var: Tensor, alpha: Scalar, delta: Tensor) -> Tensor:
        """Return the new var."""
        return updated(optimizers.plain, [var], delta, *scalars_for(var, alpha))[0]


class ApplyProximalGradientDescent(BuiltIn):
    """Gradient descent, after which an L1 and an L2 penalty shrink the weight."""

    def __call__(self, var: Tensor, alpha: Scalar, l1: Scalar, l2: Scalar, delta: Tensor) -> Tensor:
        """Return the new var."""
        return updated(optimizers.proximal, [var], delta, *scalars_for(var, alpha, l1, l2))[0]


class ApplyMomentum(BuiltIn):
    """The step of `nn.Momentum`, on the gradient times `gradient_scale`."""

    def __init__(self, use_nesterov: bool = False, use_locking: bool = False, gradient_scale: float = 1.0) -> None:
        self.use_nesterov = flag(use_nesterov, "use_nesterov")
        self.use_locking = flag(use_locking, "use_locking")
        self.gradient_scale = real(gradient_scale, "gradient_scale")

    def __call__(
        self, variable: Tensor, accumulation: Tensor, learning_rate: Scalar, gradient: Tensor, momentum: Scalar
    ) -> Tensor:
        """Return the new variable."""
        scaled = gradient if self.gradient_scale == 1 else gradient * self.gradient_scale
        settings = scalars_for(variable, learning_rate, momentum)
        return updated(optimizers.momentum, [variable, accumulation], scaled, *settings, self.use_nesterov)[0]


class SGD(BuiltIn):
    """The step of `nn.SGD`. `stat` is positive before the first."""

    def __init__(self, dampening: float = 0.0, weight_decay: float = 0.0, nesterov: bool = False) -> None:
        self.dampening = not_negative(dampening, "dampening")
        self.weight_decay = not_negative(weight_decay, "weight_decay")
        self.nesterov = flag(nesterov, "nesterov")
        if nesterov and dampening:
            raise operator_error(ValueError, f"nesterov needs a dampening of 0, not {dampening}")

    def __call__(
        self, parameters: Tensor, gradient: Tensor, learning_rate: Scalar, accum: Tensor, momentum: Scalar, stat: Tensor
    ) -> Tensor:
        """Return the new parameters."""
        if self.weight_decay and gradient.shape == parameters.shape:
            gradient = gradient + widened(parameters) * self.weight_decay
        settings = scalars_for(parameters, learning_rate, momentum)
        return updated(optimizers.sgd, [parameters, accum, stat], gradient, *settings, self.dampening, self.nesterov)[0]


def adam_settings(weight: Tensor, *operands: Scalar) -> list[Tensor]:
    """Turn (beta1_power, beta2_power, lr, beta1, beta2, epsilon) into the settings of Adam's rule."""
    beta1_power, beta2_power, rate, *others = scalars_for(weight, *operands)
    return [optimizers.adam_rate(rate, beta1_power, beta2_power), *others]


# fmt: off
class Adam(BuiltIn):
    """The step of `nn.Adam`."""

    def __init__(self, use_locking: bool = False, use_nesterov: bool = False) -> None:
        self.use_locking = flag(use_locking, "use_locking")
        self.use_nesterov = flag(use_nesterov, "use_nesterov")

    def __call__(
        self, var: Tensor, m: Tensor, v: Tensor, beta1_power: Scalar, beta2_power: Scalar, lr: Scalar, beta1: Scalar,
        beta2: Scalar, epsilon: Scalar, gradient: Tensor,
    ) -> Values:
        """Return the new var, m and v."""
        settings = adam_settings(var, beta1_power, beta2_power, lr, beta1, beta2, epsilon)
        return updated(optimizers.adam, [var, m, v], gradient, *settings, self.use_nesterov)


class ApplyAdamWithAmsgradV2(Locking):
    """The step of `nn.Adam` with `use_amsgrad`."""

    def __call__(
        self, var: Tensor, m: Tensor, v: Tensor, vhat: Tensor, beta1_power: Scalar, beta2_power: Scalar, lr: Scalar,
        beta1: Scalar, beta2: Scalar, epsilon: Scalar, grad: Tensor,
    ) -> Values:
        """Return the new var, m, v and vhat."""
        settings = adam_settings(var, beta1_power, beta2_power, lr, beta1, beta2, epsilon)
        return updated(optimizers.amsgrad, [var, m, v, vhat], grad, *settings)


class AdamWeightDecay(Locking):
    """The step of `nn.AdamWeightDecay`."""

    def __call__(
        self, var: Tensor, m: Tensor, v: Tensor, lr: Scalar, beta1: Scalar, beta2: Scalar, epsilon: Scalar,
        decay: Scalar, gradient: Tensor,
    ) -> Values:
        """Return the new var, m and v."""
        *settings, decay = scalars_for(var, lr, beta1, beta2, epsilon, decay)
        return updated(optimizers.adam, [var, m, v], gradient, *settings, False, decay)


class ApplyAdaMax(BuiltIn):
    """The step of `nn.AdaMax`."""

    def __call__(
        self, var: Tensor, m: Tensor, v: Tensor, beta1_power: Scalar, lr: Scalar, beta1: Scalar, beta2: Scalar,
        epsilon: Scalar, grad: Tensor,
    ) -> Values:
        """Return the new var, m and v."""
        power, rate, *settings = scalars_for(var, beta1_power, lr, beta1, beta2, epsilon)
        return updated(optimizers.adamax, [var, m, v], grad, rate / (1 - power), *settings)


class ApplyRMSProp(Locking):
    """The step of `nn.RMSProp`."""

    def __call__(
        self, var: Tensor, mean_square: Tensor, moment: Tensor, learning_rate: Scalar, grad: Tensor, decay: Scalar,
        momentum: Scalar, epsilon: Scalar,
    ) -> Tensor:
        """Return the new var."""
        settings = scalars_for(var, learning_rate, decay, momentum, epsilon)
        return updated(optimizers.rmsprop, [var, mean_square, moment], grad, *settings)[0]


class ApplyCenteredRMSProp(Locking):
    """The step of `nn.RMSProp` with `centered`."""

    def __call__(
        self, var: Tensor, mean_gradient: Tensor, mean_square: Tensor, moment: Tensor, grad: Tensor,
        learning_rate: Scalar, decay: Scalar, momentum: Scalar, epsilon: Scalar,
    ) -> Tensor:
        """Return the new var."""
        settings = scalars_for(var, learning_rate, decay, momentum, epsilon)
        return updated(optimizers.centered_rmsprop, [var, mean_gradient, mean_square, moment], grad, *settings)[0]


class ApplyFtrl(Locking):
    """The step of `nn.FTRL`."""

    def __call__(
        self, var: Tensor, accum: Tensor, linear: Tensor, grad: Tensor, lr: Scalar, l1: Scalar, l2: Scalar,
        lr_power: Scalar,
    ) -> Tensor:
        """Return the new var."""
        power = lr_power if isinstance(lr_power, float) else scalars_for(var, lr_power)[0]
        return updated(optimizers.ftrl, [var, accum, linear], grad, *scalars_for(var, lr, l1, l2), power)[0]
# fmt: on


class ApplyAdadelta(BuiltIn):
    """The step of `nn.Adadelta`."""

    def __call__(
        self, var: Tensor, accum: Tensor, accum_update: Tensor, lr: Scalar, rho: Scalar, epsilon: Scalar, grad: Tensor
    ) -> Values:
        """Return the new var, accum and accum_update."""
        return updated(optimizers.adadelta, [var, accum, accum_update], grad, *scalars_for(var, lr, rho, epsilon))


class ApplyAdagradV2(BuiltIn):
    """accum += grad², then var -= lr * grad / (sqrt(accum) + epsilon)."""

    def __init__(self, epsilon: float, update_slots: bool = True) -> None:
        self.epsilon = real(epsilon, "epsilon")
        self.update_slots = flag(update_slots, "update_slots")

    def __call__(self, var: Tensor, accum: Tensor, lr: Scalar, grad: Tensor) -> Values:
        """Return the new var and accum."""
        return updated(optimizers.adagrad, [var, accum], grad, *scalars_for(var, lr), self.epsilon, self.update_slots)


class ApplyAdagrad(ApplyAdagradV2):
    """The step of `nn.Adagrad`."""

    def __init__(self, update_slots: bool = True) -> None:
        super().__init__(0.0, update_slots)


class ApplyProximalAdagrad(Locking):
    """The step of `nn.ProximalAdagrad`."""

    def __call__(self, var: Tensor, accum: Tensor, lr: Scalar, l1: Scalar, l2: Scalar, grad: Tensor) -> Values:
        """Return the new var and accum."""
        return updated(optimizers.proximal_adagrad, [var, accum], grad, *scalars_for(var, lr, l1, l2))


class ApplyAddSign(BuiltIn):
    """var -= lr * (alpha + sign_decay * sign(grad) * sign(m)) * grad, where m averages the gradients."""

    def __call__(
        self, var: Tensor, m: Tensor, lr: Scalar, alpha: Scalar, sign_decay: Scalar, beta: Scalar, grad: Tensor
    ) -> Values:
        """Return the new var and m."""
        return updated(optimizers.add_sign, [var, m], grad, *scalars_for(var, lr, alpha, sign_decay, beta))


class ApplyPowerSign(BuiltIn):
    """var -= lr * exp(logbase * sign_decay * sign(grad) * sign(m)) * grad, where m averages the gradients."""

    def __call__(
        self, var: Tensor, m: Tensor, lr: Scalar, logbase: Scalar, sign_decay: Scalar, beta: Scalar, grad: Tensor
    ) -> Values:
        """Return the new var and m."""
        return updated(optimizers.power_sign, [var, m], grad, *scalars_for(var, lr, logbase, sign_decay, beta))


class LARSUpdate(BuiltIn):
    """The gradient that `nn.LARS` hands on. The two norms come as sums of squares, and nothing is written."""

    def __init__(self, epsilon: float = 1e-05, hyperpara: float = 0.001, use_clip: bool = False) -> None:
        self.epsilon, self.hyperpara = real(epsilon, "epsilon"), real(hyperpara, "hyperpara")
        self.use_clip = flag(use_clip, "use_clip")

    def __call__(
        self, weight: Tensor, gradient: Tensor, norm_weight: Scalar, norm_gradient: Scalar, decay: Scalar, lr: Scalar
    ) -> Tensor:
        """Return the scaled gradient."""
        first, second, decay, lr = scalars_for(weight, norm_weight, norm_gradient, decay, lr)
        settings = decay, self.epsilon, self.hyperpara, lr if self.use_clip else None
        result = optimizers.lars_gradient(widened(weight), widened(gradient), (first, second), *settings)
        return convert(result, dtype_of(gradient))
