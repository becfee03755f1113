"""A layer with its batch normalization and activation."""

from typing import Any

from ... import ops
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag
from ..cell import Cell
from .activation import LeakyReLU, get_activation
from .basic import Dense
from .conv import Conv2d
from .normalization import BatchNorm1d, BatchNorm2d

__all__ = ["Conv2dBnAct", "DenseBnAct"]


class _Combined(Cell):
    def _add_rest(self, batchnorm: Cell | None, activation: Any, alpha: float, after_fake: bool) -> None:
        if not isinstance(activation, str | Cell | ops.Primitive | None):
            raise TypeError(f"{self.cls_name}: activation must be a name, a Cell or an operator, not {activation!r}")
        self.has_bn, self.has_act = batchnorm is not None, activation is not None
        self.after_fake = flag(after_fake, "after_fake")  # A note for MindSpore's tools of quantization.
        self.batchnorm = batchnorm
        if isinstance(activation, str):
            activation = LeakyReLU(alpha) if activation == "leakyrelu" else get_activation(activation, self.cls_name)
        self.activation = activation

    def _rest(self, x: Tensor) -> Tensor:
        x = x if self.batchnorm is None else self.batchnorm(x)
        return x if self.activation is None else self.activation(x)


class Conv2dBnAct(_Combined):
    """A Conv2d, then perhaps a BatchNorm2d, then perhaps an activation. `alpha` is the slope of "leakyrelu"."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = "normal",
        bias_init: Any = "zeros",
        has_bn: bool = False,
        momentum: float = 0.997,
        eps: float = 1e-5,
        activation: Any = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        window = kernel_size, stride, pad_mode, padding, dilation
        self.conv = Conv2d(in_channels, out_channels, *window, group, has_bias, weight_init, bias_init)
        batchnorm = BatchNorm2d(out_channels, eps, momentum) if flag(has_bn, "has_bn") else None
        self._add_rest(batchnorm, activation, alpha, after_fake)

    def construct(self, x: Tensor) -> Tensor:
        """Apply the layers."""
        return self._rest(self.conv(x))


class DenseBnAct(_Combined):
    """A Dense, then perhaps a BatchNorm1d, then perhaps an activation. `alpha` is the slope of "leakyrelu"."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Any = "normal",
        bias_init: Any = "zeros",
        has_bias: bool = True,
        has_bn: bool = False,
        momentum: float = 0.9,
        eps: float = 1e-5,
        activation: Any = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        self.dense = Dense(in_channels, out_channels, weight_init, bias_init, has_bias)
        batchnorm = BatchNorm1d(out_channels, eps, momentum) if flag(has_bn, "has_bn") else None
        self._add_rest(batchnorm, activation, alpha, after_fake)

    def construct(self, x: Tensor) -> Tensor:
        """Apply the layers."""
        return self._rest(self.dense(x))
