"""Activations, normalization and losses, as classes."""

from __future__ import annotations

from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ...operators import assignment
from ...operators.arguments import flag, integer, one_axis
from ...operators.linalg import matrix_product
from ...operators.nn import activations, normalization
from ...operators.nn.batch_normalization import fraction, normalize_channels
from ...operators.nn.window_geometry import is_channels_last
from ...operators.shape import movement
from .._built_in import BuiltIn
from ._from_table import *


class GeLU(BuiltIn):
    """GELU in its tanh approximation."""

    def __call__(self, x: Operand) -> Tensor:
        """Return the activation."""
        return activations.gelu(x, "tanh")


class Softplus(BuiltIn):
    """log(1 + e**x)."""

    def __call__(self, x: Operand) -> Tensor:
        """Return the activation."""
        return activations.softplus(x, threshold=float("inf"))


class LayerNorm(BuiltIn):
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
        return result, assignment.stop_gradient(mean.to(x.dtype)), assignment.stop_gradient(variance.to(x.dtype))


class BatchNorm(BuiltIn):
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
        statistics = [assignment.stop_gradient(vector.reshape(-1)) for vector in used]
        return result, *statistics, *statistics


class BiasAdd(BuiltIn):
    """Add a vector along the channel axis."""

    def __init__(self, data_format: str = "NCHW") -> None:
        if data_format not in ("NCHW", "NCDHW", "NHWC"):
            raise operator_error(ValueError, f"data_format must be 'NCHW', 'NCDHW' or 'NHWC', not {data_format!r}")
        self.data_format = data_format

    def __call__(self, input_x: Operand, bias: Operand) -> Tensor:
        """Return the sum."""
        return matrix_product.add_to_channels(input_x, bias, -1 if self.data_format == "NHWC" else 1)


class Flatten(BuiltIn):
    """Merge all axes but the first."""

    def __call__(self, input_x: Operand) -> Tensor:
        """Return the matrix."""
        x = as_tensor(input_x)
        return movement.flatten(x) if x.ndim > 1 else movement.reshape(x, (x.size, 1))


class LRN(BuiltIn):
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
