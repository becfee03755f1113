"""Convolution layers."""

import math
from typing import Any

from ... import ops
from ...common.initializer import Uniform, initializer
from ...dtype import float32
from ...frontend.tensor.parameter import Parameter
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, positive
from ...operators.nn.convolution import convolve, convolve_transposed, extra_extents, transposed_space
from ...operators.nn.sliding_windows import padded
from ...operators.nn.window_geometry import Frame, frame_of
from ..cell import Cell
from ..offered import Offered, offered

__all__ = ["Conv1d", "Conv1dTranspose", "Conv2d", "Conv2dTranspose", "Conv3d", "Conv3dTranspose"]


class _Conv(Cell):
    """Weight and bias start uniform in ±1 / sqrt(the size of weight[0])."""

    _is_transposed = False
    bias_add = Offered(lambda cell: ops.BiasAdd(cell.data_format))
    shape = offered(ops.Shape)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        frame: Frame,
        padding: Any,
        group: int,
        has_bias: bool,
        weight_init: Any,
        bias_init: Any,
        dtype: Any,
    ) -> None:
        super().__init__()
        self.in_channels = positive(in_channels, "in_channels")
        self.out_channels = positive(out_channels, "out_channels")
        self.group, self.has_bias = positive(group, "group"), flag(has_bias, "has_bias")
        if in_channels % group or out_channels % group:
            message = f"group {group} must divide in_channels {in_channels} and out_channels {out_channels}"
            raise ValueError(f"{self.cls_name}: {message}")
        self._frame, self.pad_mode, self.padding = frame, frame.pad_mode, padding
        axes = "DHW" if frame.rank == 3 else "HW"
        self.data_format = f"N{axes}C" if frame.channels_last else f"NC{axes}"
        height = (1,) * (frame.rank == 1)  # MindSpore's checkpoints hold one-dimensional filters as images of one row.
        self.kernel_size, self.stride = height + frame.sizes, height + frame.strides
        self.dilation = height + frame.dilations
        filters, channels = (in_channels, out_channels) if self._is_transposed else (out_channels, in_channels)
        shape = (filters, channels // group, *self.kernel_size)
        if frame.channels_last:
            shape = (filters, *self.kernel_size, channels // group)
        if height and isinstance(weight_init, Tensor) and weight_init.ndim == 3:
            weight_init = weight_init.expand_dims(2)
        default = Uniform(1 / math.sqrt(math.prod(shape[1:])))
        self.weight = Parameter(initializer(default if weight_init is None else weight_init, shape, dtype))
        self.bias = None
        if has_bias:
            self.bias = Parameter(initializer(default if bias_init is None else bias_init, out_channels, dtype))

    def construct(self, x: Tensor) -> Tensor:
        """Return one channel for each filter."""
        weight = self.weight.squeeze(2) if self._frame.rank == 1 else self.weight
        return convolve(x, weight, self.bias if self.has_bias else None, self._frame, self.group)

    def _operator(self, kind: type[ops.Primitive], **settings: Any) -> ops.Primitive:
        """Return the operator that does this layer's work without the bias. For one axis, it takes a row of images."""
        padding = (0, 0, *self._frame.padding[0]) if self._frame.rank == 1 else self.padding
        settings |= {"kernel_size": self.kernel_size, "stride": self.stride, "dilation": self.dilation}
        settings |= {"pad_mode": self.pad_mode, "pad": padding, "group": self.group, "data_format": self.data_format}
        return kind(**settings)

    def extend_repr(self) -> str:
        """Return the settings."""
        return (
            f"input_channels={self.in_channels}, output_channels={self.out_channels}, kernel_size={self.kernel_size}, "
            f"stride={self.stride}, pad_mode={self.pad_mode}, padding={self.padding}, dilation={self.dilation}, "
            f"group={self.group}, has_bias={self.has_bias}, format={self.data_format}"
        )


class Conv1d(_Conv):
    """A convolution of (N, C, L). The weight has shape (out_channels, in_channels / group, 1, kernel_size)."""

    conv2d = Offered(lambda cell: cell._operator(ops.Conv2D, out_channel=cell.out_channels))
    expand_dims, squeeze = offered(ops.ExpandDims), offered(ops.Squeeze, 2)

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
        weight_init: Any = None,
        bias_init: Any = None,
        dtype: Any = float32,
    ) -> None:
        frame = frame_of(1, kernel_size, stride, pad_mode, padding, dilation)
        super().__init__(in_channels, out_channels, frame, padding, group, has_bias, weight_init, bias_init, dtype)


class Conv2d(_Conv):
    """A convolution of (N, C, H, W). Four paddings are top, bottom, left and right."""

    conv2d = Offered(lambda cell: cell._operator(ops.Conv2D, out_channel=cell.out_channels))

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
        weight_init: Any = None,
        bias_init: Any = None,
        data_format: str = "NCHW",
        dtype: Any = float32,
    ) -> None:
        frame = frame_of(2, kernel_size, stride, pad_mode, padding, dilation, data_format=data_format)
        super().__init__(in_channels, out_channels, frame, padding, group, has_bias, weight_init, bias_init, dtype)


class Conv3d(_Conv):
    """A convolution of (N, C, D, H, W). Six paddings are head, tail, top, bottom, left and right."""

    conv3d = Offered(lambda cell: cell._operator(ops.Conv3D, out_channel=cell.out_channels))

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
        weight_init: Any = None,
        bias_init: Any = None,
        data_format: str = "NCDHW",
        dtype: Any = float32,
    ) -> None:
        frame = frame_of(3, kernel_size, stride, pad_mode, padding, dilation, data_format=data_format)
        super().__init__(in_channels, out_channels, frame, padding, group, has_bias, weight_init, bias_init, dtype)


class Conv1dTranspose(_Conv):
    """The transpose of Conv1d. The weight has shape (in_channels, out_channels / group, 1, kernel_size)."""

    _is_transposed = True
    conv2d_transpose = Offered(lambda cell: cell._operator(ops.Conv2DTranspose, out_channel=cell.in_channels))
    expand_dims, squeeze = offered(ops.ExpandDims), offered(ops.Squeeze, 2)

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
        weight_init: Any = None,
        bias_init: Any = None,
        dtype: Any = float32,
    ) -> None:
        frame = frame_of(1, kernel_size, stride, pad_mode, padding, dilation)
        super().__init__(in_channels, out_channels, frame, padding, group, has_bias, weight_init, bias_init, dtype)

    def construct(self, x: Tensor) -> Tensor:
        """Spread each element through the filters."""
        weight, bias = self.weight.squeeze(2), self.bias if self.has_bias else None
        return convolve_transposed(x, weight, bias, self._frame, self.group, transposed_space(x, self._frame))


class Conv2dTranspose(_Conv):
    """The transpose of Conv2d. As in MindSpore, `output_padding` appends zeros, without the bias."""

    _is_transposed = True
    conv2d_transpose = Offered(lambda cell: cell._operator(ops.Conv2DTranspose, out_channel=cell.in_channels))

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        output_padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        dtype: Any = float32,
    ) -> None:
        frame = frame_of(2, kernel_size, stride, pad_mode, padding, dilation)
        super().__init__(in_channels, out_channels, frame, padding, group, has_bias, weight_init, bias_init, dtype)
        self.output_padding = extra_extents(output_padding, frame)

    def construct(self, x: Tensor) -> Tensor:
        """Spread each element through the filters."""
        bias = self.bias if self.has_bias else None
        y = convolve_transposed(x, self.weight, bias, self._frame, self.group, transposed_space(x, self._frame))
        return padded(y, [(0, extra) for extra in self.output_padding])


class Conv3dTranspose(_Conv):
    """The transpose of Conv3d. `output_padding` extends the result at the end of each axis."""

    _is_transposed = True
    conv3d_transpose = Offered(
        lambda cell: cell._operator(
            ops.Conv3DTranspose,
            in_channel=cell.in_channels,
            out_channel=cell.out_channels,
            output_padding=cell.output_padding,
        )
    )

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
        output_padding: Any = 0,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        data_format: str = "NCDHW",
        dtype: Any = float32,
    ) -> None:
        frame = frame_of(3, kernel_size, stride, pad_mode, padding, dilation, data_format=data_format)
        super().__init__(in_channels, out_channels, frame, padding, group, has_bias, weight_init, bias_init, dtype)
        self.output_padding = extra_extents(output_padding, frame)

    def construct(self, x: Tensor) -> Tensor:
        """Spread each element through the filters."""
        space = transposed_space(x, self._frame, self.output_padding)
        return convolve_transposed(x, self.weight, self.bias if self.has_bias else None, self._frame, self.group, space)
