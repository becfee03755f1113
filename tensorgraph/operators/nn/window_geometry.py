"""Where the windows of a convolution or a pool lie, from MindSpore's spellings of sizes, strides and padding."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...compiler.ir import primitives as p
from ...compiler.ir.node import Shape
from ...errors import operator_error
from ...frontend.eager.keys import setting
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.tensor import Tensor
from ...kernels.language.sizes import larger, smaller
from ..arguments import at_least, flag, integers, one_of, per_axis

Widths = tuple[tuple[int, int], ...]


@setting
class Frame(NamedTuple):
    """Checked settings, one for each spatial axis."""

    sizes: Shape
    strides: Shape
    dilations: Shape
    pad_mode: str
    padding: Widths
    ceil_mode: bool = False
    channels_last: bool = False

    @property
    def rank(self) -> int:
        """The number of spatial axes."""
        return len(self.sizes)

    @property
    def spans(self) -> Shape:
        """The extents that a window covers, gaps included."""
        return tuple((size - 1) * dilation + 1 for size, dilation in zip(self.sizes, self.dilations, strict=True))

    def widths(self, space: Shape) -> Widths:
        """Return the padding of an input. Under "same", an odd element goes after."""
        if self.pad_mode != "same":
            return self.padding
        totals = [
            larger((extent - 1) // stride * stride + span - extent, 0)
            for extent, stride, span in zip(space, self.strides, self.spans, strict=True)
        ]
        return tuple((total // 2, total - total // 2) for total in totals)

    def counts(self, space: Shape) -> Shape:
        """Return the number of windows along each axis."""
        counts = []
        for extent, (before, after), stride, span in zip(
            space, self.widths(space), self.strides, self.spans, strict=True
        ):
            room = before + extent + after - span
            last = room // stride
            if self.ceil_mode:  # A last window may overhang, unless it would start beyond the input.
                last = larger(last, smaller(-(-room // stride), (before + extent - 1) // stride))
            counts.append(last + 1)
        if any(count < 1 for count in counts):
            message = f"a window that spans {self.spans} does not fit extents {space} with padding {self.widths(space)}"
            raise operator_error(ValueError, message)
        return tuple(counts)

    def covering(self, space: Shape) -> Widths:
        """Return the padding, with as much more as a last window overhangs."""
        axes = zip(space, self.widths(space), self.counts(space), self.strides, self.spans, strict=True)
        return tuple(
            (before, larger((count - 1) * stride + span - before - extent, 0))
            for extent, (before, _), count, stride, span in axes
        )


def spatial(value: Any, name: str, rank: int, channels_last: bool = False, least: int = 1) -> Shape:
    """Return a setting for each spatial axis. Operator classes also take one with entries for batch and channels."""
    numbers = integers(value, name)
    if rank > 1 and len(numbers) == rank + 2:
        if numbers[0] == numbers[1] <= 1 and not (channels_last and numbers[-1] == 1 != numbers[2]):
            numbers = numbers[2:]
        elif channels_last and numbers[0] == numbers[-1] == 1:
            numbers = numbers[1:-1]
    return per_axis(numbers, name, rank, least)


def _widths(padding: Any, rank: int) -> Widths:
    numbers = [at_least(number, "padding", 0) for number in integers(padding, "padding")]
    if len(numbers) == 2 * rank:
        return tuple(zip(numbers[::2], numbers[1::2], strict=True))
    if len(numbers) not in (1, rank):
        message = f"padding must hold one integer, one for each of {rank} axes or two for each, not {padding}"
        raise operator_error(ValueError, message)
    return tuple((number, number) for number in per_axis(numbers, "padding", rank, 0))


def is_channels_last(data_format: str, rank: int = 2) -> bool:
    """Return whether a format puts the channels after the spatial axes."""
    formats = ("NCDHW", "NDHWC") if rank == 3 else ("NCHW", "NHWC")
    return one_of(data_format, "data_format", *formats).endswith("C")


def frame_of(
    rank: int,
    kernel_size: Any,
    stride: Any,
    pad_mode: str = "pad",
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    data_format: str | None = None,
) -> Frame:
    """Check the settings of a convolution or a pool. Without a stride, windows lie side by side."""
    last = data_format is not None and is_channels_last(data_format, rank)
    mode = one_of(pad_mode.lower() if isinstance(pad_mode, str) else pad_mode, "pad_mode", "valid", "same", "pad")
    widths = _widths(padding, rank)
    if mode != "pad" and any(map(any, widths)):
        raise operator_error(ValueError, f"padding {padding} needs pad_mode 'pad', not {pad_mode!r}")
    sizes = spatial(kernel_size, "kernel_size", rank, last)
    strides = sizes if stride is None else spatial(stride, "stride", rank, last)
    dilations = spatial(dilation, "dilation", rank, last)
    return Frame(sizes, strides, dilations, mode, widths, flag(ceil_mode, "ceil_mode") and mode != "same", last)


def channels_forward(x: Tensor, frame: Frame) -> Tensor:
    """Return an operand with its spatial axes last."""
    if not frame.channels_last:
        return x
    first = x.ndim - frame.rank - 1
    return apply(p.transpose, x, order=(*range(first), x.ndim - 1, *range(first, x.ndim - 1)))


def channels_back(x: Tensor, frame: Frame) -> Tensor:
    """Return a result in the layout that its operands came in."""
    if not frame.channels_last:
        return x
    first = x.ndim - frame.rank - 1
    return apply(p.transpose, x, order=(*range(first), *range(first + 1, x.ndim), first))
