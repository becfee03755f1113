"""Pooling layers. Each also takes an input without the batch axis."""

from typing import Any, ClassVar

from ... import ops
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import flag, positive
from ...operators.nn.adaptive_pooling import adaptive_averages, adaptive_maxima, wanted_extents
from ...operators.nn.pooling import averages, max_pool, power_norms
from ...operators.nn.unpooling import unpool, unpooling_frame
from ...operators.nn.window_geometry import frame_of
from ..cell import Cell
from ..offered import Offered

# fmt: off
__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d", "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d", "AvgPool1d", "AvgPool2d", "AvgPool3d", "LPPool1d", "LPPool2d", "MaxPool1d", "MaxPool2d",
    "MaxPool3d", "MaxUnpool1d", "MaxUnpool2d", "MaxUnpool3d",
]
# fmt: on


class _Pool(Cell):
    _rank: ClassVar[int]

    def __init__(self, kernel_size: Any, stride: Any, pad_mode: str, padding: Any, **settings: Any) -> None:
        super().__init__()
        self._frame = frame_of(self._rank, kernel_size, stride, pad_mode, padding, **settings)
        self.kernel_size, self.stride, self.pad_mode, self.padding = kernel_size, stride, pad_mode.upper(), padding

    def _operator(self, kind: type[ops.Primitive]) -> Any:
        """Return the operator that does this layer's work, which exists for the pad modes "valid" and "same"."""
        layout = "NHWC" if self._frame.channels_last else "NCHW"
        settings: Any = self.kernel_size, self.stride, self.pad_mode, layout
        return kind(*settings)

    def extend_repr(self) -> str:
        """Return the settings."""
        return f"kernel_size={self.kernel_size}, stride={self.stride}, pad_mode={self.pad_mode}"


class _MaxPool(_Pool):
    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str | None = None,
    ) -> None:
        super().__init__(
            kernel_size, stride, pad_mode, padding, dilation=dilation, ceil_mode=ceil_mode, data_format=data_format
        )
        self.return_indices = flag(return_indices, "return_indices")
        if self.pad_mode != "PAD" and (return_indices or ceil_mode or max(self._frame.dilations) > 1):
            raise ValueError(f"{self.cls_name}: dilation, return_indices and ceil_mode need pad_mode 'pad'")

    def construct(self, x: Tensor) -> Any:
        """Return each window's maximum, and with `return_indices` its place within its channel."""
        return max_pool(x, self._frame, self.return_indices)


class MaxPool1d(_MaxPool):
    """The maxima of windows over the last axis. The stride is 1 by default."""

    _rank = 1


class MaxPool2d(_MaxPool):
    """The maxima of windows over height and width. The stride is 1 by default."""

    _rank = 2
    max_pool = Offered(lambda cell: cell._operator(ops.MaxPool))


class MaxPool3d(_MaxPool):
    """The maxima of windows over depth, height and width. The stride is 1 by default."""

    _rank = 3


class _AvgPool(_Pool):
    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        data_format: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, padding, ceil_mode=ceil_mode, data_format=data_format)
        self.count_include_pad = flag(count_include_pad, "count_include_pad")
        self.divisor_override = None if divisor_override is None else positive(divisor_override, "divisor_override")

    def construct(self, x: Tensor) -> Tensor:
        """Return each window's mean. As in MindSpore, the padding that "same" adds can count only in AvgPool3d."""
        counts_padding = self.count_include_pad and (self.pad_mode == "PAD" or self._rank == 3)
        return averages(x, self._frame, counts_padding, self.divisor_override)


class AvgPool1d(_AvgPool):
    """The means of windows over the last axis. The stride is 1 by default."""

    _rank = 1


class AvgPool2d(_AvgPool):
    """The means of windows over height and width. The stride is 1 by default."""

    _rank = 2
    avg_pool = Offered(lambda cell: cell._operator(ops.AvgPool))


class AvgPool3d(_AvgPool):
    """The means of windows over depth, height and width. The stride is 1 by default."""

    _rank = 3


class _LPPool(_Pool):
    def __init__(self, norm_type: float, kernel_size: Any, stride: Any = None, ceil_mode: bool = False) -> None:
        super().__init__(kernel_size, stride, "valid", 0, ceil_mode=ceil_mode)
        self.norm_type = norm_type

    def construct(self, x: Tensor) -> Tensor:
        """Return sum(x**norm_type) ** (1 / norm_type) for each window."""
        return power_norms(x, self.norm_type, self._frame)


class LPPool1d(_LPPool):
    """The p-norms of windows over the last axis."""

    _rank = 1


class LPPool2d(_LPPool):
    """The p-norms of windows over height and width."""

    _rank = 2


class _Adaptive(Cell):
    _rank: ClassVar[int]

    def __init__(self, output_size: Any) -> None:
        super().__init__()
        wanted_extents(output_size, self._rank)
        self.output_size = output_size

    def extend_repr(self) -> str:
        """Return the size."""
        return f"output_size={self.output_size}"


class _AdaptiveAvgPool(_Adaptive):
    def construct(self, input: Tensor) -> Tensor:
        """Return each window's mean."""
        return adaptive_averages(input, self.output_size, self._rank)


class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    """Averages the last axis down to `output_size`."""

    _rank = 1


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    """Averages the last two axes down to `output_size`, in which None keeps an extent."""

    _rank = 2


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    """Averages the last three axes down to `output_size`, in which None keeps an extent."""

    _rank = 3


class _AdaptiveMaxPool(_Adaptive):
    def __init__(self, output_size: Any, return_indices: bool = False) -> None:
        super().__init__(output_size)
        self.return_indices = flag(return_indices, "return_indices")

    def construct(self, input: Tensor) -> Any:
        """Return each window's maximum, and with `return_indices` its place within its channel."""
        return adaptive_maxima(input, self.output_size, self._rank, self.return_indices)


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """Brings the last axis down to `output_size` by maxima."""

    _rank = 1


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """Brings the last two axes down to `output_size` by maxima. None keeps an extent."""

    _rank = 2


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    """Brings the last three axes down to `output_size` by maxima. None keeps an extent."""

    _rank = 3


class _MaxUnpool(Cell):
    _rank: ClassVar[int]

    def __init__(self, kernel_size: Any, stride: Any = None, padding: Any = 0) -> None:
        super().__init__()
        self._frame = unpooling_frame(self._rank, kernel_size, stride, padding)
        self.kernel_size, self.stride, self.padding = kernel_size, stride or kernel_size, padding

    def construct(self, x: Tensor, indices: Tensor, output_size: Any = None) -> Tensor:
        """Return zeros, with each maximum at its place within its channel."""
        return unpool(x, indices, self._frame, output_size)


class MaxUnpool1d(_MaxUnpool):
    """Puts the maxima of MaxPool1d back where they came from."""

    _rank = 1


class MaxUnpool2d(_MaxUnpool):
    """Puts the maxima of MaxPool2d back where they came from."""

    _rank = 2


class MaxUnpool3d(_MaxUnpool):
    """Puts the maxima of MaxPool3d back where they came from."""

    _rank = 3
