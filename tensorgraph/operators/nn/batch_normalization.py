"""The normalizations that keep moving averages of each channel's mean and variance."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor, convert, in_dtype, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ..arguments import check_rank, flag, real
from ..assignment import assign, stop_gradient
from ..composition import operator, strong_zeros
from ..math.elementary import rsqrt
from ..math.reductions import mean
from ..shape.creation import full
from ..shape.movement import concat
from .normalization import moments


def fraction(value: Any, name: str) -> float:
    """Return an argument that must lie between 0 and 1."""
    if not 0 <= real(value, name) <= 1:
        raise operator_error(ValueError, f"{name} must lie in [0, 1], not at {value}")
    return value


def per_channel(operand: Operand, name: str, x: Tensor, axis: int) -> Tensor:
    """Return a vector in the dtype of x, laid along its channel axis."""
    vector = in_dtype(operand, dtype_of(x))
    if vector.shape != (x.shape[axis],):
        message = f"an input of shape {x.shape} has {x.shape[axis]} channels, but {name} has shape {vector.shape}"
        raise operator_error(ValueError, message)
    return vector.reshape([extent if other == axis else 1 for other, extent in enumerate(x.shape)])


def _move(average: Operand | None, latest: Tensor, momentum: float) -> None:
    if isinstance(average, Tensor):
        old = as_tensor(average)
        assign(old, convert(widened(old) * (1 - momentum) + latest.reshape(old.shape) * momentum, dtype_of(old)))


@operator
@strong_zeros
def normalize_channels(
    input: Operand,
    gamma: Operand | None,
    beta: Operand | None,
    moving_mean: Operand | None,
    moving_variance: Operand | None,
    training: bool,
    momentum: float,
    epsilon: float,
    channels_last: bool = False,
    per_example: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the result, and the mean and the variance that it used. `momentum` weights the new statistics."""
    x = as_tensor(input)
    check_rank(x.shape, "the input", 2, math.inf)
    wide, axis = widened(x), x.ndim - 1 if channels_last else 1
    named = (("the moving mean", moving_mean), ("the moving variance", moving_variance))
    moving = [per_channel(operand, name, wide, axis) for name, operand in named if operand is not None]
    factor = None if gamma is None else per_channel(gamma, "the scale", wide, axis)
    shift = None if beta is None else per_channel(beta, "the shift", wide, axis)
    if training or per_example:
        axes = tuple(other for other in range(per_example, x.ndim) if other != axis)
        center, variance = moments(wide, axes)
        if training and x.size:
            count = math.prod(x.shape[other] for other in axes)
            for average, latest in ((moving_mean, center), (moving_variance, variance * (count / max(count - 1, 1)))):
                _move(average, mean(latest, 0) if per_example else latest, momentum)
    elif len(moving) == 2:
        center, variance = moving
    else:
        raise operator_error(ValueError, "needs a moving mean and a moving variance unless it is training")
    scale = rsqrt(variance + epsilon)
    # Folded into the shift, a large mean would cancel the digits that matter.
    result = (wide - center) * (scale if factor is None else scale * factor)
    return convert(result if shift is None else result + shift, dtype_of(x)), center, variance


@strong_zeros
def normalize_across_ranks(
    x: Tensor,
    gamma: Operand | None,
    beta: Operand | None,
    moving_mean: Operand | None,
    moving_variance: Operand | None,
    momentum: float,
    epsilon: float,
    summed: Callable[[Tensor], Tensor],
) -> Tensor:
    """Normalize (N, C, ...) by the statistics of several ranks' batches. `summed` adds up a vector over those ranks."""
    check_rank(x.shape, "the input", 2, math.inf)
    wide, axes = widened(x), (0, *range(2, x.ndim))
    own_count = full(1, math.prod(x.shape[axis] for axis in axes), dtype=wide.dtype)
    totals = summed(concat([wide.sum(axes), own_count]))
    count = stop_gradient(totals[-1])
    center = totals[:-1] / count
    # From sums of squares, in one exchange, the variance would lose its digits beside a large mean.
    deviations = wide - per_channel(center, "the mean", wide, 1)
    variance = summed((deviations * deviations).sum(axes)) / count
    _move(moving_mean, center, momentum)
    _move(moving_variance, variance * count / (count - 1).maximum(1), momentum)
    result = deviations * per_channel(rsqrt(variance + epsilon), "the variance", wide, 1)
    if gamma is not None:
        result = result * per_channel(gamma, "the scale", wide, 1)
    return convert(result if beta is None else result + per_channel(beta, "the shift", wide, 1), dtype_of(x))


@operator
def batch_norm(
    input_x: Operand,
    running_mean: Operand | None,
    running_var: Operand | None,
    weight: Operand | None,
    bias: Operand | None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize each channel by the running statistics, or in training by the batch's, which then update them."""
    settings = flag(training, "training"), fraction(momentum, "momentum"), real(eps, "eps")
    return normalize_channels(input_x, weight, bias, running_mean, running_var, *settings)[0]
