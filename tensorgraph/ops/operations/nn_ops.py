"""Activations, normalization and losses, as classes."""

from __future__ import annotations

from collections.abc import Sequence

from ..._tensor import Tensor
from ...errors import operator_error
from ...functions import (
    activations,
    dense,
    elementary,
    linear,
    movement,
    normalization,
    state,
)
from ...functions.arguments import flag, integer, integers, one_axis
from ...functions.batch_statistics import fraction, normalize_channels
from ...functions.framing import is_channels_last
from ...functions.promotion import Operand, as_tensor
from ..primitive import Primitive, _Direct


class ReLU(_Direct):
    """Return max(input, 0), whose gradient at 0 is 0."""

    _function = staticmethod(activations.relu)


class ReLU6(_Direct):
    """Limit x to [0, 6]."""

    _function = staticmethod(activations.relu6)


class SeLU(_Direct):
    """Return the self-normalizing multiple of ELU."""

    _function = staticmethod(activations.selu)


class Sigmoid(_Direct):
    """Return 1 / (1 + e**-input)."""

    _function = staticmethod(activations.sigmoid)


class Softsign(_Direct):
    """Return x / (1 + |x|)."""

    _function = staticmethod(activations.softsign)


class Mish(_Direct):
    """Return x * tanh(softplus(x))."""

    _function = staticmethod(activations.mish)


class HSigmoid(_Direct):
    """Return (input + 3) / 6, limited to [0, 1]."""

    _function = staticmethod(activations.hardsigmoid)


class HSwish(_Direct):
    """Return input * hardsigmoid(input)."""

    _function = staticmethod(activations.hardswish)


class Tanh(_Direct):
    """Return the hyperbolic tangent."""

    _function = staticmethod(elementary.tanh)


class L2Loss(_Direct):
    """Return half the sum of squares."""

    _function = staticmethod(normalization.l2_loss)


class GeLU(Primitive):
    """GELU in its tanh approximation."""

    def __call__(self, x: Operand) -> Tensor:
        """Return the activation."""
        return activations.gelu(x, "tanh")


class Softplus(Primitive):
    """log(1 + e**x)."""

    def __call__(self, x: Operand) -> Tensor:
        """Return the activation."""
        return activations.softplus(x, threshold=float("inf"))


class Elu(Primitive):
    """x where it is positive, and alpha * (e**x - 1) elsewhere."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def __call__(self, x: Operand) -> Tensor:
        """Return the activation."""
        return activations.elu(x, self.alpha)


class Softmax(Primitive):
    """exp(x), scaled to add up to 1 along an axis."""

    def __init__(self, axis: int | Sequence[int] = -1) -> None:
        self.axis = integers(axis, "axis")

    def __call__(self, logits: Operand) -> Tensor:
        """Return the probabilities."""
        return normalization.softmax(logits, self.axis)


class LogSoftmax(Primitive):
    """The logarithm of the softmax along an axis."""

    def __init__(self, axis: int = -1) -> None:
        self.axis = integer(axis, "axis")

    def __call__(self, logits: Operand) -> Tensor:
        """Return the log-probabilities."""
        return normalization.log_softmax(logits, self.axis)


class LayerNorm(Primitive):
    """Normalize the axes from `begin_norm_axis` on; gamma and beta span those from `begin_params_axis` on."""

    def __init__(self, begin_norm_axis: int = 1, begin_params_axis: int = 1, epsilon: float = 1e-7) -> None:
        self.begin_norm_axis = integer(begin_norm_axis, "begin_norm_axis")
        self.begin_params_axis = integer(begin_params_axis, "begin_params_axis")
        self.epsilon = epsilon

    def __call__(self, input_x: Operand, gamma: Operand, beta: Operand) -> tuple[Tensor, Tensor, Tensor]:
        """Return the result, the mean and the variance. No gradient passes through the last two."""
        x = as_tensor(input_x)
        first, first_parameter = (one_axis(axis, x.shape) for axis in (self.begin_norm_axis, self.begin_params_axis))
        result, mean, variance = normalization.normalize(x, first, gamma, beta, x.shape[first_parameter:], self.epsilon)
        return result, state.stop_gradient(mean.to(x.dtype)), state.stop_gradient(variance.to(x.dtype))


class BatchNorm(Primitive):
    """Normalize each channel. In training, the batch's statistics are used, and move the given ones by `momentum`."""

    def __init__(
        self, is_training: bool = False, epsilon: float = 1e-5, momentum: float = 0.1, data_format: str = "NCHW"
    ) -> None:
        self.is_training, self.epsilon = flag(is_training, "is_training"), fraction(epsilon, "epsilon")
        self.momentum, self.data_format = fraction(momentum, "momentum"), data_format
        self._channels_last = is_channels_last(data_format)

    def __call__(
        self, input_x: Operand, scale: Operand, bias: Operand, mean: Operand | None, variance: Operand | None
    ) -> tuple[Tensor, ...]:
        """Return the result, then twice the mean and the variance that were used, through which no gradient passes."""
        settings = self.is_training, self.momentum, self.epsilon, self._channels_last
        result, *used = normalize_channels(input_x, scale, bias, mean, variance, *settings)
        statistics = [state.stop_gradient(vector.reshape(-1)) for vector in used]
        return result, *statistics, *statistics


class BiasAdd(Primitive):
    """Add a vector along the channel axis."""

    def __init__(self, data_format: str = "NCHW") -> None:
        if data_format not in ("NCHW", "NCDHW", "NHWC"):
            raise operator_error(ValueError, f"data_format must be 'NCHW', 'NCDHW' or 'NHWC', not {data_format!r}")
        self.data_format = data_format

    def __call__(self, input_x: Operand, bias: Operand) -> Tensor:
        """Return the sum."""
        return linear.add_to_channels(input_x, bias, -1 if self.data_format == "NHWC" else 1)


class Flatten(Primitive):
    """Merge all axes but the first."""

    def __call__(self, input_x: Operand) -> Tensor:
        """Return the matrix."""
        x = as_tensor(input_x)
        return movement.flatten(x) if x.ndim > 1 else movement.reshape(x, (x.size, 1))


class PReLU(_Direct):
    """Scale the elements that are not positive by one weight, or by one for each channel on axis 1."""

    _function = staticmethod(activations.prelu)


class FastGeLU(_Direct):
    """Return x * sigmoid(1.702 x), which is near GELU."""

    _function = staticmethod(activations.fast_gelu)


class Dense(_Direct):
    """Return input @ weight.T + bias."""

    _function = staticmethod(dense.dense)


class CeLU(Primitive):
    """x where it is positive, and alpha * (e**(x / alpha) - 1) elsewhere."""

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def __call__(self, input_x: Operand) -> Tensor:
        """Return the activation."""
        return activations.celu(input_x, self.alpha)


class GLU(Primitive):
    """The first half along an axis, times the sigmoid of the second."""

    def __init__(self, axis: int = -1) -> None:
        self.axis = integer(axis, "axis")

    def __call__(self, x: Operand) -> Tensor:
        """Return the activation."""
        return activations.glu(x, self.axis)


class HShrink(Primitive):
    """0 for the elements in [-lambd, lambd], and the others as they are."""

    def __init__(self, lambd: float = 0.5) -> None:
        self.lambd = lambd

    def __call__(self, input: Operand) -> Tensor:
        """Return the activation."""
        return activations.hardshrink(input, self.lambd)


class SoftShrink(Primitive):
    """Each element moved towards 0 by lambd, and no further than 0."""

    def __init__(self, lambd: float = 0.5) -> None:
        self.lambd = lambd

    def __call__(self, input: Operand) -> Tensor:
        """Return the activation."""
        return activations.softshrink(input, self.lambd)


class L2Normalize(Primitive):
    """Divide by the root of the sum of squares along an axis, or by that of epsilon if it is larger."""

    def __init__(self, axis: int | Sequence[int] = 0, epsilon: float = 1e-4) -> None:
        self.axis, self.epsilon = integers(axis, "axis"), epsilon

    def __call__(self, x: Operand) -> Tensor:
        """Return the normalized tensor."""
        return normalization.l2_normalize(x, self.axis, self.epsilon)


class RmsNorm(Primitive):
    """Divide gamma's axes, the last of x, by their root mean square, and scale by gamma."""

    def __init__(self, epsilon: float = 1e-6) -> None:
        self.epsilon = epsilon

    def __call__(self, x: Operand, gamma: Operand) -> tuple[Tensor, Tensor]:
        """Return the result, and the inverse of the root mean square, through which no gradient passes."""
        return normalization.rms_norm(x, gamma, self.epsilon)


class LRN(Primitive):
    """Divide by (bias + alpha * s)**beta, where s adds the squares of the channels within the radius."""

    def __init__(
        self,
        depth_radius: int = 5,
        bias: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.5,
        norm_region: str = "ACROSS_CHANNELS",
    ) -> None:
        self.depth_radius, self.norm_region = integer(depth_radius, "depth_radius"), norm_region
        self.bias, self.alpha, self.beta = bias, alpha, beta

    def __call__(self, x: Operand) -> Tensor:
        """Return the normalized tensor."""
        return normalization.lrn(x, self.depth_radius, self.bias, self.alpha, self.beta, self.norm_region)


# fmt: off
__all__ = [
    "BatchNorm", "BiasAdd", "CeLU", "Dense", "Elu", "FastGeLU", "Flatten", "GLU", "GeLU", "HShrink", "HSigmoid",
    "HSwish", "L2Loss", "L2Normalize", "LRN", "LayerNorm", "LogSoftmax", "Mish", "PReLU", "ReLU", "ReLU6", "RmsNorm",
    "SeLU", "Sigmoid", "SoftShrink", "Softmax", "Softplus", "Softsign", "Tanh",
]
# fmt: on
