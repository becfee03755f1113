"""Resizing, cropping and regrouping images, as classes."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from ...errors import operator_error
from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ...operators.arguments import (
    at_least,
    check_rank,
    flag,
    integer,
    integers,
    one_of,
    pairs,
    per_axis,
    positive,
    sizes,
)
from ...operators.nn import grid_sampling, patches, resizing
from .._built_in import BuiltIn
from ._from_table import *


class _Resize(BuiltIn):
    _method: ClassVar[str]

    def __init__(self, align_corners: bool = False, half_pixel_centers: bool = False) -> None:
        resizing.mapping_for(align_corners, half_pixel_centers)
        self.align_corners, self.half_pixel_centers = align_corners, half_pixel_centers

    def _resize(self, image: Operand, size: Sequence[int]) -> Tensor:
        if len(integers(size, "size")) != 2:
            raise operator_error(ValueError, f"size must be a height and a width, not {size}")
        mapping = resizing.mapping_for(self.align_corners, self.half_pixel_centers)
        return resizing.resize(image, 4, size, self._method, mapping)


class _ResizeToOperand(_Resize):
    def __call__(self, image: Operand, size: Sequence[int]) -> Tensor:
        return self._resize(image, size)


class _ResizeToSetting(_Resize):
    def __init__(self, size: Sequence[int], align_corners: bool = False, half_pixel_centers: bool = False) -> None:
        super().__init__(align_corners, half_pixel_centers)
        self.size = sizes(size, "size")

    def __call__(self, image: Operand) -> Tensor:
        return self._resize(image, self.size)


class ResizeNearestNeighbor(_ResizeToSetting):
    """Resize (N, C, H, W) to a fixed size, by copying the nearest pixel."""

    _method = "nearest"


class ResizeBilinear(_ResizeToSetting):
    """Resize (N, C, H, W) to a fixed size, by bilinear interpolation."""

    _method = "linear"


class ResizeNearestNeighborV2(_ResizeToOperand):
    """Resize (N, C, H, W) to the size given in the call, by copying the nearest pixel."""

    _method = "nearest"


class ResizeBilinearV2(_ResizeToOperand):
    """Resize (N, C, H, W) to the size given in the call, by bilinear interpolation."""

    _method = "linear"


class ResizeBicubic(_ResizeToOperand):
    """Resize (N, C, H, W) to the size given in the call, by bicubic interpolation."""

    _method = "cubic"


class ResizeLinear1D(BuiltIn):
    """Resize (N, C, W) by linear interpolation."""

    def __init__(self, coordinate_transformation_mode: str = "align_corners") -> None:
        self.coordinate_transformation_mode = one_of(
            coordinate_transformation_mode, "coordinate_transformation_mode", "align_corners", "half_pixel"
        )

    def __call__(self, x: Operand, size: Sequence[int]) -> Tensor:
        """Return the resized tensor."""
        is_aligned = self.coordinate_transformation_mode == "align_corners"
        return resizing.interpolate(x, size, mode="linear", align_corners=is_aligned)


class UpsampleNearest3D(BuiltIn):
    """Resize (N, C, D, H, W) by copying the nearest voxel."""

    def __call__(self, x: Operand, output_size: Any = None, scales: Any = None) -> Tensor:
        """Return x at a size, or scaled by factors."""
        check_rank(as_tensor(x).shape, "the input", 5)
        return resizing.interpolate(x, output_size, scales)


class UpsampleTrilinear3D(BuiltIn):
    """Resize (N, C, D, H, W) by trilinear interpolation."""

    def __init__(self, align_corners: bool = False) -> None:
        self.align_corners = flag(align_corners, "align_corners")

    def __call__(self, x: Operand, output_size: Any = None, scales: Any = None) -> Tensor:
        """Return x at a size, or scaled by factors."""
        return resizing.interpolate(x, output_size, scales, "trilinear", self.align_corners)


class ROIAlign(BuiltIn):
    """Average bilinear samples of (N, C, H, W) in each bin of the regions (image, x1, y1, x2, y2)."""

    def __init__(
        self, pooled_height: int, pooled_width: int, spatial_scale: float, sample_num: int = 2, roi_end_mode: int = 1
    ) -> None:
        self.pooled_height = positive(pooled_height, "pooled_height")
        self.pooled_width = positive(pooled_width, "pooled_width")
        self.spatial_scale = spatial_scale
        self.sample_num = integer(sample_num, "sample_num")
        self.roi_end_mode = integer(roi_end_mode, "roi_end_mode")
        if roi_end_mode not in (0, 1, 2):
            raise operator_error(ValueError, f"roi_end_mode must be 0, 1 or 2, not {roi_end_mode}")

    def __call__(self, features: Operand, rois: Operand) -> Tensor:
        """Return (regions, C, pooled_height, pooled_width)."""
        bins = self.pooled_height, self.pooled_width
        return grid_sampling.roi_align(features, rois, bins, self.spatial_scale, self.sample_num, self.roi_end_mode)


class _GridSampler(BuiltIn):
    _rank: ClassVar[int]

    def __init__(
        self, interpolation_mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool = False
    ) -> None:
        self.interpolation_mode = one_of(interpolation_mode, "interpolation_mode", "bilinear", "nearest", "bicubic")
        self.padding_mode = one_of(padding_mode, "padding_mode", "zeros", "border", "reflection")
        self.align_corners = flag(align_corners, "align_corners")

    def __call__(self, input_x: Operand, grid: Operand) -> Tensor:
        check_rank(as_tensor(input_x).shape, "the input", self._rank)
        return grid_sampling.grid_sample(input_x, grid, self.interpolation_mode, self.padding_mode, self.align_corners)


class GridSampler2D(_GridSampler):
    """Read (N, C, H, W) at the points of a grid, as `grid_sample` does."""

    _rank = 4


class GridSampler3D(_GridSampler):
    """Read (N, C, D, H, W) at the points of a grid, as `grid_sample` does."""

    _rank = 5


class _Blocks(BuiltIn):
    _function: ClassVar[Callable[..., Tensor]]

    def __init__(self, block_size: int) -> None:
        self.block_size = at_least(block_size, "block_size", 2)

    def __call__(self, x: Operand) -> Tensor:
        check_rank(as_tensor(x).shape, "the input", 4)
        return type(self)._function(x, self.block_size)


class DepthToSpace(_Blocks):
    """Turn (N, r * r * C, H, W) into (N, C, H * r, W * r)."""

    _function = staticmethod(patches.depth_to_space)


class SpaceToDepth(_Blocks):
    """Turn (N, C, H * r, W * r) into (N, r * r * C, H, W)."""

    _function = staticmethod(patches.space_to_depth)


class SpaceToBatchND(BuiltIn):
    """Pad the last axes and cut them into blocks. Each place in a block becomes a batch of its own."""

    def __init__(self, block_shape: int | Sequence[int], paddings: Sequence[Sequence[int]]) -> None:
        self.paddings = pairs(paddings, "paddings")
        self.block_shape = per_axis(block_shape, "the block", len(self.paddings))

    def __call__(self, x: Operand) -> Tensor:
        """Return the batches."""
        return patches.space_to_batch_nd(x, self.block_shape, self.paddings)


class BatchToSpaceND(BuiltIn):
    """Undo `SpaceToBatchND`."""

    def __init__(self, block_shape: int | Sequence[int], crops: Sequence[Sequence[int]]) -> None:
        self.crops = pairs(crops, "crops")
        self.block_shape = per_axis(block_shape, "the block", len(self.crops))

    def __call__(self, x: Operand) -> Tensor:
        """Return the cropped images."""
        return patches.batch_to_space_nd(x, self.block_shape, self.crops)


class SpaceToBatch(SpaceToBatchND):
    """`SpaceToBatchND` with square blocks."""

    def __init__(self, block_size: int, paddings: Sequence[Sequence[int]]) -> None:
        super().__init__(at_least(block_size, "block_size", 2), paddings)
        self.block_size = block_size


class BatchToSpace(BatchToSpaceND):
    """`BatchToSpaceND` with square blocks."""

    def __init__(self, block_size: int, crops: Sequence[Sequence[int]]) -> None:
        super().__init__(at_least(block_size, "block_size", 2), crops)
        self.block_size = block_size


class ExtractImagePatches(BuiltIn):
    """Move sliding windows of (N, C, H, W) into the channels. Sizes come as (1, 1, height, width)."""

    def __init__(
        self, ksizes: Sequence[int], strides: Sequence[int], rates: Sequence[int], padding: str = "valid"
    ) -> None:
        self.ksizes = per_axis(ksizes, "ksizes", 4)
        self.strides = per_axis(strides, "strides", 4)
        self.rates = per_axis(rates, "rates", 4)
        self.padding = one_of(padding, "padding", "valid", "same", "VALID", "SAME").upper()
        if not self.ksizes[:2] == self.strides[:2] == self.rates[:2] == (1, 1):
            raise operator_error(ValueError, "ksizes, strides and rates must each be (1, 1, height, width)")

    def __call__(self, x: Operand) -> Tensor:
        """Return (N, places in a window * C, rows, columns)."""
        return patches.extract_image_patches(
            x, self.ksizes[2:], self.strides[2:], self.rates[2:], self.padding == "SAME"
        )


class Im2Col(BuiltIn):
    """List the sliding windows of (N, C, H, W)."""

    def __init__(self, ksizes: Any, strides: Any = 1, dilations: Any = 1, pads: Any = 0) -> None:
        self.ksizes, self.strides, self.dilations, self.pads = ksizes, strides, dilations, pads

    def __call__(self, x: Operand) -> Tensor:
        """Return (N, C, places in a window, windows)."""
        return patches.im2col(x, self.ksizes, self.dilations, self.pads, self.strides)


# fmt: off
__all__ = [
    "AffineGrid", "BatchToSpace", "BatchToSpaceND", "ChannelShuffle", "Col2Im", "CropAndResize", "DepthToSpace",
    "ExtractImagePatches", "GridSampler2D", "GridSampler3D", "Im2Col", "ROIAlign", "ResizeBicubic", "ResizeBilinear",
    "ResizeBilinearV2", "ResizeLinear1D", "ResizeNearestNeighbor", "ResizeNearestNeighborV2", "SpaceToBatch",
    "SpaceToBatchND", "SpaceToDepth", "UpsampleNearest3D", "UpsampleTrilinear3D",
]
# fmt: on
