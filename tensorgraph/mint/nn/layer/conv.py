"""Convolutions. Weights and biases start uniform in ±1 / sqrt(fan-in)."""

import functools
from typing import Any

from ....errors import operator_error
from ....frontend.tensor.tensor import Tensor
from ....nn.offered import Offered
from ....operators.arguments import flag, integers, one_of, per_axis, positive
from .. import functional
from .._windows import convolved, frame_for
from ._layer import Layer, new_parameter, uniform_for

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose2d"]


class _Conv(Layer):
    _rank: int
    transposed = False
    # Subclasses that were written for MindSpore use these.
    conv1d = conv2d = conv3d = Offered(lambda cell: functools.partial(convolved, cell._rank))
    _reversed_padding: Any = Offered(lambda cell: cell._border())

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.in_channels = positive(in_channels, "in_channels")
        self.out_channels = positive(out_channels, "out_channels")
        self.groups = positive(groups, "groups")
        if in_channels % groups or out_channels % groups:
            message = f"groups {groups} must divide in_channels {in_channels} and out_channels {out_channels}"
            raise operator_error(ValueError, message)
        frame = frame_for(self._rank, kernel_size, stride, padding, dilation)
        self.kernel_size, self.stride, self.dilation = frame.sizes, frame.strides, frame.dilations
        self.padding = padding if isinstance(padding, str) else tuple(before for before, _ in frame.padding)
        self.padding_mode = one_of(padding_mode, "padding_mode", "zeros", "reflect", "replicate", "circular")
        first, second = (in_channels, out_channels) if self.transposed else (out_channels, in_channels)
        shape = first, second // groups, *self.kernel_size
        self.weight = new_parameter(uniform_for(shape), shape, dtype)
        self.bias = new_parameter(uniform_for(shape), (out_channels,), dtype) if flag(bias, "bias") else None

    def _border(self) -> list[int]:
        """Return the padding as `pad` takes it. "same" needs strides of 1, so the input's size makes no difference."""
        frame = frame_for(self._rank, self.kernel_size, self.stride, self.padding, self.dilation)
        return [width for both in reversed(frame.widths(self.kernel_size)) for width in both]

    def construct(self, input: Tensor) -> Tensor:
        """Correlate the input with each filter."""
        padding: Any = self.padding
        if self.padding_mode != "zeros":
            input, padding = functional.pad(input, self._border(), self.padding_mode), 0
        return convolved(self._rank, input, self.weight, self.bias, self.stride, padding, self.dilation, self.groups)


class Conv1d(_Conv):
    """A convolution of ([N,] C, L). The padding is a width, "valid" or "same"."""

    _rank = 1


class Conv2d(_Conv):
    """A convolution of ([N,] C, H, W). The padding is a width for each axis, "valid" or "same"."""

    _rank = 2


class Conv3d(_Conv):
    """A convolution of ([N,] C, D, H, W). The padding is a width for each axis, "valid" or "same"."""

    _rank = 3


class ConvTranspose2d(_Conv):
    """The transpose of `Conv2d`. Its weight is (in_channels, out_channels / groups, height, width)."""

    _rank = 2
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Any = 1,
        padding_mode: str = "zeros",
        dtype: Any = None,
    ) -> None:
        widths, mode = per_axis(padding, "padding", 2, 0), one_of(padding_mode, "padding_mode", "zeros")
        super().__init__(in_channels, out_channels, kernel_size, stride, widths, dilation, groups, bias, mode, dtype)
        self.output_padding = per_axis(output_padding, "output_padding", 2, 0)

    def _extras_for(self, input: Tensor, output_size: Any) -> tuple[int, ...]:
        """Return the output padding that gives a result of some size."""
        wanted = integers(output_size, "output_size")
        if len(wanted) not in (2, input.ndim):
            raise operator_error(ValueError, f"output_size must hold 2 or {input.ndim} integers, not {wanted}")
        extras = []
        for axis in (-2, -1):
            span = (self.kernel_size[axis] - 1) * self.dilation[axis] + 1
            least = (input.shape[axis] - 1) * self.stride[axis] + span - 2 * int(self.padding[axis])
            most = least + self.stride[axis] - 1
            if not least <= wanted[axis] <= most:
                message = f"output_size {wanted} needs an extent from {least} to {most} in the place of {wanted[axis]}"
                raise operator_error(ValueError, message)
            extras.append(wanted[axis] - least)
        return tuple(extras)

    def construct(self, input: Tensor, output_size: Any = None) -> Tensor:
        """Spread the input through the filters. If given, `output_size` stands in for the output padding."""
        extras = self.output_padding if output_size is None else self._extras_for(input, output_size)
        return functional.conv_transpose2d(
            input, self.weight, self.bias, self.stride, self.padding, extras, self.groups, self.dilation
        )
