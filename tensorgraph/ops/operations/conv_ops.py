"""Convolutions, as classes. With "NHWC", the weight has its channels last as well."""

from typing import Any

from ...compiler.ir.node import Shape
from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import check_rank, integer, positive, sizes
from ...operators.nn.convolution import convolve, convolve_transposed, extra_extents, transposed_space
from ...operators.nn.window_geometry import Frame, frame_of
from .._built_in import BuiltIn

__all__ = ["Conv2D", "Conv2DBackpropInput", "Conv2DTranspose", "Conv3D", "Conv3DTranspose", "DepthwiseConv2dNative"]


def _check_mode(mode: int, only: int) -> None:
    if integer(mode, "mode") != only:
        raise operator_error(ValueError, f"mode must be {only}, not {mode}")


def _check_filters(weight: Operand, count: int, name: str) -> None:
    if (shape := as_tensor(weight).shape)[:1] != (count,):
        raise operator_error(ValueError, f"{name} is {count}, but the weight has shape {shape}")


def _with_pad_list(frame: Frame, pad_list: Any) -> Frame:
    """Put the widths that a forward convolution worked out in the place of the pad mode."""
    if pad_list is None or not any(sizes(pad_list, "pad_list")):
        return frame
    return frame._replace(pad_mode="pad", padding=frame_of(frame.rank, 1, 1, "pad", pad_list).padding)


class _Convolution(BuiltIn):
    def _keep(self, frame: Frame, out_channel: int, mode: int, pad: Any, group: int, data_format: str) -> None:
        _check_mode(mode, 1)
        self.out_channel, self.group = positive(out_channel, "out_channel"), positive(group, "group")
        self.kernel_size, self.stride, self.dilation = frame.sizes, frame.strides, frame.dilations
        self.pad_mode, self.pad, self.data_format, self._frame = frame.pad_mode, pad, data_format, frame


class Conv2D(_Convolution):
    """Correlate images with filters. Four paddings are top, bottom, left and right."""

    def __init__(
        self,
        out_channel: int,
        kernel_size: Any,
        mode: int = 1,
        pad_mode: str = "valid",
        pad: Any = 0,
        stride: Any = 1,
        dilation: Any = 1,
        group: int = 1,
        data_format: str = "NCHW",
    ) -> None:
        frame = frame_of(2, kernel_size, stride, pad_mode, pad, dilation, data_format=data_format)
        self._keep(frame, out_channel, mode, pad, group, data_format)

    def __call__(self, x: Operand, weight: Operand) -> Tensor:
        """Return one channel for each filter."""
        _check_filters(weight, self.out_channel, "out_channel")
        return convolve(x, weight, None, self._frame, self.group)


class Conv3D(_Convolution):
    """Correlate volumes with filters. Six paddings are head, tail, top, bottom, left and right."""

    def __init__(
        self,
        out_channel: int,
        kernel_size: Any,
        mode: int = 1,
        pad_mode: str = "valid",
        pad: Any = 0,
        stride: Any = 1,
        dilation: Any = 1,
        group: int = 1,
        data_format: str = "NCDHW",
    ) -> None:
        frame = frame_of(3, kernel_size, stride, pad_mode, pad, dilation, data_format=data_format)
        self._keep(frame, out_channel, mode, pad, group, data_format)

    def __call__(self, x: Operand, weight: Operand) -> Tensor:
        """Return one channel for each filter."""
        _check_filters(weight, self.out_channel, "out_channel")
        return convolve(x, weight, None, self._frame, self.group)


class _Conv2DBackprop(_Convolution):
    def __init__(
        self,
        out_channel: int,
        kernel_size: Any,
        pad_mode: str = "valid",
        pad: Any = 0,
        pad_list: Any = None,
        mode: int = 1,
        stride: Any = 1,
        dilation: Any = 1,
        group: int = 1,
        data_format: str = "NCHW",
    ) -> None:
        frame = frame_of(2, kernel_size, stride, pad_mode, pad, dilation, data_format=data_format)
        self._keep(_with_pad_list(frame, pad_list), out_channel, mode, pad, group, data_format)


def _fitted(frame: Frame, weight_shape: Shape) -> Frame:
    """In MindSpore's gradient operators the weight's shape decides the window, whatever `kernel_size` says."""
    check_rank(weight_shape, "the weight", 4)
    return frame._replace(sizes=weight_shape[1:3] if frame.channels_last else weight_shape[2:])


class Conv2DBackpropInput(_Conv2DBackprop):
    """The gradient of Conv2D's input."""

    def __call__(self, dout: Operand, weight: Operand, input_size: Any) -> Tensor:
        """Return a tensor of the shape `input_size`."""
        gradient, shape = as_tensor(dout), sizes(input_size, "input_size")
        frame = _fitted(self._frame, as_tensor(weight).shape)
        check_rank(shape, "input_size", 4)
        spatial = slice(1, 3) if frame.channels_last else slice(2, 4)
        if frame.counts(shape[spatial]) == gradient.shape[spatial]:
            result = convolve_transposed(gradient, weight, None, frame, self.group, shape[spatial])
            if result.shape == shape:
                return result
        message = f"shape {shape} and a weight of shape {as_tensor(weight).shape} do not convolve to {gradient.shape}"
        raise operator_error(ValueError, message)


class Conv2DTranspose(Conv2DBackpropInput):
    """The transpose of Conv2D, which is given its result's shape."""


class Conv3DTranspose(_Convolution):
    """The transpose of Conv3D. The weight has shape (in_channel, out_channel / group, depth, height, width)."""

    def __init__(
        self,
        in_channel: int,
        out_channel: int,
        kernel_size: Any,
        mode: int = 1,
        pad_mode: str = "valid",
        pad: Any = 0,
        stride: Any = 1,
        dilation: Any = 1,
        group: int = 1,
        output_padding: Any = 0,
        data_format: str = "NCDHW",
    ) -> None:
        frame = frame_of(3, kernel_size, stride, pad_mode, pad, dilation, data_format=data_format)
        self._keep(frame, out_channel, mode, pad, group, data_format)
        self.in_channel, self.output_padding = positive(in_channel, "in_channel"), extra_extents(output_padding, frame)

    def __call__(self, dout: Operand, weight: Operand) -> Tensor:
        """Spread each element through the filters."""
        _check_filters(weight, self.in_channel, "in_channel")
        space = transposed_space(as_tensor(dout), self._frame, self.output_padding)
        return convolve_transposed(dout, weight, None, self._frame, self.group, space)


class DepthwiseConv2dNative(BuiltIn):
    """Correlate each channel with filters of its own. The weight is (channel_multiplier, C, height, width)."""

    def __init__(
        self,
        channel_multiplier: int,
        kernel_size: Any,
        mode: int = 3,
        pad_mode: str = "valid",
        pad: Any = 0,
        stride: Any = 1,
        dilation: Any = 1,
        group: int = 1,
    ) -> None:
        _check_mode(mode, 3)
        self.channel_multiplier = positive(channel_multiplier, "channel_multiplier")
        self.group = positive(group, "group")  # Each channel is a group, whatever this says.
        self._frame = frame_of(2, kernel_size, stride, pad_mode, pad, dilation)

    def __call__(self, x: Operand, weight: Operand) -> Tensor:
        """Return `channel_multiplier` neighbouring channels for each of the input's."""
        w = as_tensor(weight)
        check_rank(w.shape, "the weight", 4)
        _check_filters(w, self.channel_multiplier, "channel_multiplier")
        return convolve(x, w.swapaxes(0, 1).reshape(-1, 1, *w.shape[2:]), None, self._frame, w.shape[1])
