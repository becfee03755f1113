"""Pools, as classes."""

from typing import Any

from ...dtype import int32, int64
from ...errors import operator_error
from ...frontend.tensor.promotion import INT32, Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import at_least, check_rank, flag
from ...operators.nn.adaptive_pooling import adaptive_averages, adaptive_maxima, wanted_extents
from ...operators.nn.pooling import averages, maxima, places_of_maxima
from ...operators.nn.unpooling import unpool, unpooling_frame
from ...operators.nn.window_geometry import frame_of
from ...operators.shape.creation import counting
from .._built_in import BuiltIn

# fmt: off
__all__ = [
    "AdaptiveAvgPool2D", "AdaptiveAvgPool3D", "AdaptiveMaxPool2D", "AdaptiveMaxPool3D", "AvgPool", "AvgPool3D",
    "MaxPool", "MaxPool3D", "MaxPool3DWithArgmax", "MaxPoolWithArgmax", "MaxPoolWithArgmaxV2", "MaxUnpool2D",
    "MaxUnpool3D",
]
# fmt: on


def _batched(input: Operand, rank: int) -> Tensor:
    x = as_tensor(input)
    check_rank(x.shape, "the input", rank + 2)
    return x


def _index_type(dtype: Any) -> Any:
    if dtype not in (int32, int64):
        raise operator_error(TypeError, f"argmax_type must be int32 or int64, not {dtype}")
    return dtype


class _Pool(BuiltIn):
    def __init__(
        self, kernel_size: Any = 1, strides: Any = 1, pad_mode: str = "valid", data_format: str = "NCHW"
    ) -> None:
        self._frame = frame_of(2, kernel_size, strides, pad_mode, data_format=data_format)
        if self._frame.pad_mode == "pad":
            raise operator_error(ValueError, f"pad_mode must be 'valid' or 'same', not {pad_mode!r}")
        self.kernel_size, self.strides, self.pad_mode, self.data_format = kernel_size, strides, pad_mode, data_format


class MaxPool(_Pool):
    """The maxima of windows over height and width."""

    def __call__(self, x: Operand) -> Tensor:
        """Return the maxima."""
        return maxima(_batched(x, 2), self._frame)


class AvgPool(_Pool):
    """The means of windows over height and width. Padding does not count."""

    def __call__(self, x: Operand) -> Tensor:
        """Return the means."""
        return averages(_batched(x, 2), self._frame)


class MaxPoolWithArgmax(_Pool):
    """The maxima of windows over height and width, and where they are."""

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return the maxima, and their int32 places in C order within the whole example."""
        x, frame = _batched(x, 2), self._frame
        within = places_of_maxima(x, frame).to(int32)
        if frame.channels_last:
            return maxima(x, frame), within * x.shape[3] + counting(x.shape[3], 0, INT32)
        return maxima(x, frame), within + counting(x.shape[1], 2, INT32) * (x.shape[2] * x.shape[3])


class MaxPoolWithArgmaxV2(BuiltIn):
    """The maxima of windows over height and width, and their places within a channel."""

    def __init__(
        self,
        kernel_size: Any,
        strides: Any = None,
        pads: Any = 0,
        dilation: Any = (1, 1),
        ceil_mode: bool = False,
        argmax_type: Any = int64,
    ) -> None:
        self._frame = frame_of(2, kernel_size, strides, "pad", pads, dilation, ceil_mode)
        self.argmax_type = _index_type(argmax_type)

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return the maxima and their places."""
        return maxima(_batched(x, 2), self._frame), places_of_maxima(x, self._frame).to(self.argmax_type)


class MaxPool3D(BuiltIn):
    """The maxima of windows over depth, height and width."""

    def __init__(
        self,
        kernel_size: Any = 1,
        strides: Any = 1,
        pad_mode: str = "VALID",
        pad_list: Any = 0,
        ceil_mode: bool | None = None,
        data_format: str = "NCDHW",
    ) -> None:
        self._frame = frame_of(3, kernel_size, strides, pad_mode, pad_list, 1, ceil_mode or False, data_format)
        if ceil_mode and self._frame.pad_mode != "pad":
            raise operator_error(ValueError, f"ceil_mode needs pad_mode 'pad', not {pad_mode!r}")

    def __call__(self, x: Operand) -> Tensor:
        """Return the maxima."""
        return maxima(_batched(x, 3), self._frame)


class MaxPool3DWithArgmax(BuiltIn):
    """The maxima of windows over depth, height and width, and their places within a channel."""

    def __init__(
        self,
        ksize: Any,
        strides: Any,
        pads: Any,
        dilation: Any = (1, 1, 1),
        ceil_mode: bool = False,
        data_format: str = "NCDHW",
        argmax_type: Any = int64,
    ) -> None:
        self._frame = frame_of(3, ksize, strides, "pad", pads, dilation, ceil_mode, data_format)
        self.argmax_type = _index_type(argmax_type)

    def __call__(self, x: Operand) -> tuple[Tensor, Tensor]:
        """Return the maxima and their places."""
        return maxima(_batched(x, 3), self._frame), places_of_maxima(x, self._frame).to(self.argmax_type)


class AvgPool3D(BuiltIn):
    """The means of windows over depth, height and width, or their sums over a `divisor_override` other than 0."""

    def __init__(
        self,
        kernel_size: Any = 1,
        strides: Any = 1,
        pad_mode: str = "valid",
        pad: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int = 0,
        data_format: str = "NCDHW",
    ) -> None:
        self._frame = frame_of(3, kernel_size, strides, pad_mode, pad, 1, ceil_mode, data_format)
        self.count_include_pad = flag(count_include_pad, "count_include_pad")
        self.divisor_override = at_least(divisor_override, "divisor_override", 0)

    def __call__(self, x: Operand) -> Tensor:
        """Return the means."""
        return averages(_batched(x, 3), self._frame, self.count_include_pad, self.divisor_override)


class AdaptiveAvgPool2D(BuiltIn):
    """Average the last two axes down to `output_size`, in which None keeps an extent."""

    def __init__(self, output_size: Any) -> None:
        self.output_size = wanted_extents(output_size, 2)

    def __call__(self, input_x: Operand) -> Tensor:
        """Return the means."""
        return adaptive_averages(input_x, self.output_size, 2)


class AdaptiveAvgPool3D(BuiltIn):
    """Average the last three axes down to `output_size`, in which None keeps an extent."""

    def __init__(self, output_size: Any) -> None:
        self.output_size = wanted_extents(output_size, 3)

    def __call__(self, x: Operand) -> Tensor:
        """Return the means."""
        return adaptive_averages(x, self.output_size, 3)


class AdaptiveMaxPool2D(BuiltIn):
    """Bring the last two axes down to `output_size` by maxima."""

    def __init__(self, output_size: Any) -> None:
        self.output_size = wanted_extents(output_size, 2)

    def __call__(self, input_x: Operand) -> tuple[Tensor, Tensor]:
        """Return the maxima, and their int64 places within a channel."""
        return adaptive_maxima(input_x, self.output_size, 2, True)


class AdaptiveMaxPool3D(BuiltIn):
    """Bring the last three axes down to a size by maxima."""

    def __call__(self, x: Operand, output_size: Any) -> tuple[Tensor, Tensor]:
        """Return the maxima, and their int32 places within a channel."""
        return adaptive_maxima(x, output_size, 3, True)


class MaxUnpool2D(BuiltIn):
    """Put the maxima of a pool over two axes back at their indices, among zeros."""

    def __init__(
        self, ksize: Any, strides: Any = 0, pads: Any = 0, output_shape: Any = (), data_format: str = "NCHW"
    ) -> None:
        self._frame, self.output_shape = unpooling_frame(2, ksize, strides, pads, data_format), output_shape

    def __call__(self, x: Operand, argmax: Operand) -> Tensor:
        """Return the images."""
        return unpool(_batched(x, 2), argmax, self._frame, self.output_shape)


class MaxUnpool3D(BuiltIn):
    """Put the maxima of a pool over three axes back at their indices, among zeros."""

    def __init__(
        self, ksize: Any, strides: Any = 0, pads: Any = 0, output_shape: Any = (), data_format: str = "NCDHW"
    ) -> None:
        self._frame, self.output_shape = unpooling_frame(3, ksize, strides, pads, data_format), output_shape

    def __call__(self, x: Operand, argmax: Operand) -> Tensor:
        """Return the volumes."""
        return unpool(_batched(x, 3), argmax, self._frame, self.output_shape)
