"""The formulas of gradient descent, which the optimizers and their operators share.

A rule takes the weight, its state, the gradient and then its settings. It returns the new weight and state.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ...frontend.tensor.promotion import convert, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ..assignment import assign
from ..composition import operator
from ..math.arithmetic import maximum, minimum
from ..math.elementary import sqrt
from ..math.logic import select

Scalar: TypeAlias = "Tensor | float"
Values: TypeAlias = "tuple[Tensor, ...]"
Rule: TypeAlias = "Callable[..., Values]"


@operator
def update(rule: Rule, variables: Sequence[Tensor], gradient: Tensor, *settings: Any) -> None:
    """Replace a weight and its state by what a rule makes of them. A narrow float is worked on in float32."""
    values = [widened(variable) for variable in variables]
    results = rule(*values, convert(gradient, dtype_of(values[0])), *settings)
    for variable, value, result in zip(variables, values, results, strict=True):
        if result is not value:
            assign(variable, convert(result, dtype_of(variable)))


@operator
def update_all(rule: Rule, variables: Sequence[Sequence[Tensor]], gradients: Sequence[Tensor], *settings: Any) -> None:
    """Do `update` for each weight. Each of the `variables`, and each setting that is a list, has an item for each."""
    for number, gradient in enumerate(gradients):
        own = [setting[number] if type(setting) is list else setting for setting in settings]
        update(rule, [each[number] for each in variables], gradient, *own)


def _blend(average: Tensor, sample: Tensor, decay: Scalar) -> Tensor:
    return average * decay + sample * (1 - decay)


def _shrunk(x: Tensor, amount: Scalar) -> Tensor:
    """Move x toward zero, and no further."""
    return x - minimum(maximum(x, -amount), amount)


def plain(weight: Tensor, gradient: Tensor, rate: Scalar) -> Values:
    """Step against the gradient."""
    return (weight - gradient * rate,)


def momentum(weight: Tensor, velocity: Tensor, gradient: Tensor, rate: Scalar, decay: Scalar, nesterov: bool) -> Values:
    """Step against a decaying sum of the gradients."""
    velocity = velocity * decay + gradient
    return weight - (gradient + velocity * decay if nesterov else velocity) * rate, velocity


def sgd(
    weight: Tensor,
    velocity: Tensor,
    is_first: Tensor,
    gradient: Tensor,
    rate: Scalar,
    decay: Tensor,
    dampening: float,
    nesterov: bool,
) -> Values:
    """Like `momentum`, but dampen each gradient after the first. Without momentum the state stays as it is."""
    has_momentum = decay > 0
    later = velocity * decay + (gradient * (1 - dampening) if dampening else gradient)
    moved = select(is_first > 0, gradient, later)
    direction = select(has_momentum, gradient + moved * decay if nesterov else moved, gradient)
    return weight - direction * rate, select(has_momentum, moved, velocity), select(has_momentum, 0, is_first)


@operator
def adam_rate(rate: Scalar, beta1_power: Tensor, beta2_power: Tensor) -> Tensor:
    """Return the rate with Adam's two bias corrections."""
    return sqrt(1 - beta2_power) / (1 - beta1_power) * rate


def adam(
    weight: Tensor,
    mean: Tensor,
    square: Tensor,
    gradient: Tensor,
    rate: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    nesterov: bool = False,
    weight_decay: Scalar | None = None,
) -> Values:
    """Step against the mean gradient over its root mean square. The weight decay bypasses both."""
    mean, square = _blend(mean, gradient, beta1), _blend(square, gradient * gradient, beta2)
    direction = (_blend(mean, gradient, beta1) if nesterov else mean) / (sqrt(square) + epsilon)
    return weight - (direction if weight_decay is None else direction + weight * weight_decay) * rate, mean, square


def amsgrad(
    weight: Tensor,
    mean: Tensor,
    square: Tensor,
    peak: Tensor,
    gradient: Tensor,
    rate: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    nesterov: bool = False,
) -> Values:
    """Like `adam`, but divide by the largest mean square so far."""
    mean, square = _blend(mean, gradient, beta1), _blend(square, gradient * gradient, beta2)
    peak = maximum(peak, square)
    direction = (_blend(mean, gradient, beta1) if nesterov else mean) / (sqrt(peak) + epsilon)
    return weight - direction * rate, mean, square, peak


def adamax(
    weight: Tensor,
    mean: Tensor,
    peak: Tensor,
    gradient: Tensor,
    rate: Scalar,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
) -> Values:
    """Step against the mean gradient over a decaying maximum of its size."""
    mean, peak = _blend(mean, gradient, beta1), maximum(peak * beta2, abs(gradient))
    return weight - mean / (peak + epsilon) * rate, mean, peak


def lamb(
    weight: Tensor,
    mean: Tensor,
    square: Tensor,
    gradient: Tensor,
    rate: Scalar,
    betas: tuple[Scalar, Scalar],
    corrections: tuple[Scalar, Scalar],
    epsilon: Scalar,
    weight_decay: Scalar | None,
) -> Values:
    """Take Adam's direction, scaled to the length of the weight."""
    mean, square = _blend(mean, gradient, betas[0]), _blend(square, gradient * gradient, betas[1])
    direction = mean * corrections[0] / (sqrt(square * corrections[1]) + epsilon)
    if weight_decay is not None:
        direction = direction + weight * weight_decay
    size, length = sqrt((weight * weight).sum()), sqrt((direction * direction).sum())
    trust = select((size > 0) & (length > 0), minimum(size / length, 10), 1)
    return weight - direction * (trust * rate), mean, square


def lars_gradient(
    weight: Tensor,
    gradient: Tensor,
    square_sums: tuple[Tensor, Tensor],
    weight_decay: Scalar,
    epsilon: float,
    coefficient: float,
    rate: Scalar | None,
) -> Tensor:
    """Return the decayed gradient, scaled to the length of the weight. Given a rate, the step stays within it."""
    size, length = map(sqrt, square_sums)
    trust = select((size > 0) & (length > 0), size * coefficient / (length + size * weight_decay + epsilon), 1)
    return (gradient + weight * weight_decay) * (trust if rate is None else minimum(trust / rate, 1))


def adagrad(weight: Tensor, total: Tensor, gradient: Tensor, rate: Scalar, epsilon: float, accumulates: bool) -> Values:
    """Step against the gradient over the root of its summed squares."""
    total = total + gradient * gradient if accumulates else total
    # Where no gradient has come yet, 0 / 0 would ruin the weight.
    return weight - select(gradient == 0, 0, gradient / (sqrt(total) + epsilon)) * rate, total


def adadelta(
    weight: Tensor, square: Tensor, step_square: Tensor, gradient: Tensor, rate: Scalar, rho: Scalar, epsilon: Scalar
) -> Values:
    """Scale the gradient by the root mean square of the steps over that of the gradients."""
    square = _blend(square, gradient * gradient, rho)
    step = gradient * sqrt(step_square + epsilon) / sqrt(square + epsilon)
    return weight - step * rate, square, _blend(step_square, step * step, rho)


def rmsprop(
    weight: Tensor,
    square: Tensor,
    velocity: Tensor,
    gradient: Tensor,
    rate: Scalar,
    rho: Scalar,
    decay: Scalar,
    epsilon: Scalar,
) -> Values:
    """Step against the gradient over its root mean square, with momentum."""
    square = _blend(square, gradient * gradient, rho)
    velocity = velocity * decay + gradient * rate / sqrt(square + epsilon)
    return weight - velocity, square, velocity


def centered_rmsprop(
    weight: Tensor,
    mean: Tensor,
    square: Tensor,
    velocity: Tensor,
    gradient: Tensor,
    rate: Scalar,
    rho: Scalar,
    decay: Scalar,
    epsilon: Scalar,
) -> Values:
    """Like `rmsprop`, but divide by the standard deviation."""
    mean, square = _blend(mean, gradient, rho), _blend(square, gradient * gradient, rho)
    spread = square - mean * mean + epsilon
    stalls = spread <= 0  # Rounding makes a steady gradient's variance negative; it then gets no step.
    velocity = select(stalls, velocity, velocity * decay + gradient * rate / sqrt(spread))
    return select(stalls, weight, weight - velocity), mean, square, velocity


def ftrl(
    weight: Tensor,
    total: Tensor,
    linear: Tensor,
    gradient: Tensor,
    rate: Scalar,
    l1: Scalar,
    l2: Scalar,
    power: Scalar,
    shrinkage: float = 0.0,
) -> Values:
    """Follow the regularized leader: solve for the weight that does best on all gradients so far."""
    grown = total + gradient * gradient
    is_root = isinstance(power, float) and power == -0.5
    old, new = (sqrt(x) if is_root else x**-power for x in (total, grown))
    linear = linear + (gradient + weight * (2 * shrinkage) if shrinkage else gradient) - (new - old) / rate * weight
    return select(abs(linear) <= l1, 0, -_shrunk(linear, l1) / (new / rate + 2 * l2)), grown, linear


def proximal(weight: Tensor, gradient: Tensor, rate: Scalar, l1: Scalar, l2: Scalar) -> Values:
    """Step against the gradient, and then shrink by both penalties."""
    return (_shrunk(weight - gradient * rate, rate * l1) / (1 + rate * l2),)


def proximal_adagrad(weight: Tensor, total: Tensor, gradient: Tensor, rate: Scalar, l1: Scalar, l2: Scalar) -> Values:
    """Like `proximal`, at Adagrad's rate."""
    total = total + gradient * gradient
    return *proximal(weight, gradient, select(total == 0, 0, rate / sqrt(total)), l1, l2), total


def add_sign(
    weight: Tensor, mean: Tensor, gradient: Tensor, rate: Scalar, alpha: Scalar, sign_decay: Scalar, beta: Scalar
) -> Values:
    """Add to the step where the gradient agrees with its mean, and take from it elsewhere."""
    mean = _blend(mean, gradient, beta)
    return weight - (gradient.sign() * mean.sign() * sign_decay + alpha) * gradient * rate, mean


def power_sign(
    weight: Tensor, mean: Tensor, gradient: Tensor, rate: Scalar, log_base: Scalar, sign_decay: Scalar, beta: Scalar
) -> Values:
    """Multiply the step where the gradient agrees with its mean, and divide it elsewhere."""
    mean = _blend(mean, gradient, beta)
    return weight - (gradient.sign() * mean.sign() * sign_decay * log_base).exp() * gradient * rate, mean


def averaged(weight: Tensor, average: Tensor, gradient: Tensor, rate: Tensor, share: Tensor, decay: float) -> Values:
    """Step against the gradient, and move the average a share of the way to the new weight."""
    weight = weight * (1 - rate * decay) - gradient * rate
    return weight, select(share == 1, weight, average + (weight - average) * share)


def rprop(
    weight: Tensor,
    previous: Tensor,
    size: Tensor,
    gradient: Tensor,
    rate: Scalar,
    is_first: Tensor,
    factors: tuple[float, float],
    limits: tuple[float, float],
) -> Values:
    """Step against the gradient's sign, by a size that grows while the sign holds and shrinks when it turns."""
    agreement, size = gradient.sign() * previous.sign(), select(is_first, rate, size)
    size = select(agreement > 0, size * factors[1], select(agreement < 0, size * factors[0], size))
    size, gradient = minimum(maximum(size, limits[0]), limits[1]), select(agreement < 0, 0, gradient)
    return weight - gradient.sign() * size, gradient, size
