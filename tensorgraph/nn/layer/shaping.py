"""Layers that move, mask or resize."""

from collections.abc import Sequence

from ... import ops
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import check_rank, flag, integer, integers, one_axis, per_axis, positive
from ...ops.operations.image_ops import ExtractImagePatches
from ..cell import Cell

# fmt: off
__all__ = [
    "ChannelShuffle", "Flatten", "PixelShuffle", "PixelUnshuffle", "ResizeBilinear", "Roll", "TimeDistributed", "Tril",
    "Triu", "Unflatten", "Unfold", "Upsample",
]
# fmt: on


class Flatten(Cell):
    """Merges a run of axes into one; by default all but the first."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = integer(start_dim, "start_dim"), integer(end_dim, "end_dim")

    def construct(self, x: Tensor) -> Tensor:
        """Return the reshaped tensor."""
        return ops.flatten(x, start_dim=self.start_dim, end_dim=self.end_dim)


class Unflatten(Cell):
    """Splits one axis into several."""

    def __init__(self, axis: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        self.axis, self.unflattened_size = integer(axis, "axis"), integers(unflattened_size, "unflattened_size")

    def construct(self, input_x: Tensor) -> Tensor:
        """Return the reshaped tensor."""
        axis, shape = one_axis(self.axis, input_x.shape), input_x.shape
        return ops.reshape(input_x, (*shape[:axis], *self.unflattened_size, *shape[axis + 1 :]))


class Unfold(Cell):
    """Turns (N, C, H, W) into (N, places in a window * C, rows, columns). Sizes come as (1, height, width, 1)."""

    def __init__(
        self, ksizes: Sequence[int], strides: Sequence[int], rates: Sequence[int], padding: str = "valid"
    ) -> None:
        super().__init__()
        settings = []
        for name, value in (("ksizes", ksizes), ("strides", strides), ("rates", rates)):
            numbers = integers(value, name)
            if len(numbers) != 4 or numbers[0] != 1 or numbers[3] != 1:
                raise ValueError(f"Unfold: {name} must be (1, height, width, 1), not {value}")
            settings.append((1, 1, *numbers[1:3]))
        self.extract_image_patches = ExtractImagePatches(settings[0], settings[1], settings[2], padding)

    def construct(self, input_x: Tensor) -> Tensor:
        """Return the windows."""
        return self.extract_image_patches(input_x)


class Tril(Cell):
    """Keeps the elements on and below diagonal k."""

    def construct(self, x: Tensor, k: int = 0) -> Tensor:
        """Return x with zeros elsewhere."""
        return ops.tril(x, k)


class Triu(Cell):
    """Keeps the elements on and above diagonal k."""

    def construct(self, x: Tensor, k: int = 0) -> Tensor:
        """Return x with zeros elsewhere."""
        return ops.triu(x, k)


class Roll(Cell):
    """Shifts along axes. What leaves at one end enters at the other."""

    def __init__(self, shift: int | Sequence[int], axis: int | Sequence[int]) -> None:
        super().__init__()
        self.shift, self.axis = integers(shift, "shift"), integers(axis, "axis")

    def construct(self, input_x: Tensor) -> Tensor:
        """Return the shifted tensor."""
        return ops.roll(input_x, self.shift, self.axis)


class PixelShuffle(Cell):
    """Turns (..., C * r * r, H, W) into (..., C, H * r, W * r)."""

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = positive(upscale_factor, "upscale_factor")

    def construct(self, input: Tensor) -> Tensor:
        """Return the rearranged tensor."""
        return ops.pixel_shuffle(input, self.upscale_factor)


class PixelUnshuffle(Cell):
    """Turns (..., C, H * r, W * r) into (..., C * r * r, H, W)."""

    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        self.downscale_factor = positive(downscale_factor, "downscale_factor")

    def construct(self, input: Tensor) -> Tensor:
        """Return the rearranged tensor."""
        return ops.pixel_unshuffle(input, self.downscale_factor)


class ChannelShuffle(Cell):
    """Interleaves groups of channels."""

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = positive(groups, "groups")

    def construct(self, x: Tensor) -> Tensor:
        """Return the rearranged tensor."""
        return ops.channel_shuffle(x, self.groups)


class Upsample(Cell):
    """Resizes as `ops.interpolate` does."""

    def __init__(
        self,
        size: int | Sequence[int] | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor, self.mode = size, scale_factor, mode
        self.align_corners, self.recompute_scale_factor = align_corners, recompute_scale_factor

    def construct(self, x: Tensor) -> Tensor:
        """Return the resized tensor."""
        return ops.interpolate(
            x, self.size, self.scale_factor, self.mode, self.align_corners, self.recompute_scale_factor
        )


class ResizeBilinear(Cell):
    """Resizes (N, C, H, W) by bilinear interpolation."""

    def __init__(self, half_pixel_centers: bool = False) -> None:
        super().__init__()
        self.half_pixel_centers = flag(half_pixel_centers, "half_pixel_centers")

    def construct(
        self, x: Tensor, size: Sequence[int] | None = None, scale_factor: int | None = None, align_corners: bool = False
    ) -> Tensor:
        """Resize to a size, or by a whole factor."""
        check_rank(x.shape, "the input", 4)
        if (size is None) == (scale_factor is None):
            raise ValueError("ResizeBilinear: give either size or scale_factor")
        if size is None:
            size = [extent * positive(scale_factor, "scale_factor") for extent in x.shape[2:]]
        return ops.ResizeBilinearV2(align_corners, self.half_pixel_centers)(x, per_axis(size, "size", 2))


class TimeDistributed(Cell):
    """Applies a layer to each step along `time_axis`, or to all at once, merged with `reshape_with_axis`."""

    def __init__(self, layer: Cell | ops.Primitive, time_axis: int, reshape_with_axis: int | None = None) -> None:
        super().__init__()
        if not isinstance(layer, Cell | ops.Primitive):
            raise TypeError(f"TimeDistributed: layer must be a Cell or an operator, not {type(layer).__name__}")
        self.layer, self.time_axis = layer, integer(time_axis, "time_axis")
        self.reshape_with_axis = None if reshape_with_axis is None else integer(reshape_with_axis, "reshape_with_axis")

    def construct(self, inputs: Tensor) -> Tensor:
        """Return the layer's results, with the time axis where it was."""
        check_rank(inputs.shape, "the input", 3, float("inf"))
        time = one_axis(self.time_axis, inputs.shape)
        if self.reshape_with_axis is None:
            return ops.stack(list(map(self.layer, ops.unstack(inputs, time))), time)
        other = one_axis(self.reshape_with_axis, inputs.shape)
        if other == time:
            raise ValueError(f"TimeDistributed: time_axis and reshape_with_axis are both {time}")
        merged = other - (time < other)  # Where that axis is in one step.
        x = ops.movedim(inputs, time, merged + 1)
        pair = x.shape[merged : merged + 2]
        y = self.layer(x.reshape((*x.shape[:merged], pair[0] * pair[1], *x.shape[merged + 2 :])))
        y = y.reshape((*y.shape[:merged], *pair, *y.shape[merged + 1 :]))
        return ops.movedim(y, merged + 1, min(time, y.ndim - 1))
