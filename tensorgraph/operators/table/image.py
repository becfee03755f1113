"""Resizing, sampling and regrouping images."""

from ..arguments import flag, one_of, positive
from ..nn import grid_sampling, patches, resizing
from .row import Class, Row, Setting

ROWS = (
    Row(
        grid_sampling.affine_grid,
        ops="affine_grid",
        classes=Class("AffineGrid", "theta, output_size", align_corners=Setting(flag, default=False)),
    ),
    Row(
        grid_sampling.crop_and_resize,
        ops="crop_and_resize",
        classes=Class(
            "CropAndResize",
            "x, boxes, box_index, crop_size",
            method=Setting(one_of, "bilinear", "nearest", "bilinear_v2", default="bilinear"),
            extrapolation_value=Setting(default=0.0),
        ),
    ),
    Row(grid_sampling.grid_sample, ops="grid_sample"),
    Row(patches.batch_to_space_nd, ops="batch_to_space_nd"),
    Row(patches.channel_shuffle, ops="channel_shuffle", classes=Class("ChannelShuffle", "x", group=Setting(positive))),
    Row(
        patches.col2im,
        ops="col2im",
        classes=Class(
            "Col2Im",
            "x, output_size",
            kernel_size=Setting(),
            dilation=Setting(default=1),
            padding=Setting(default=0),
            stride=Setting(default=1),
        ),
        methods="col2im",
    ),
    Row(patches.fold, ops="fold", methods="fold"),
    Row(patches.pixel_shuffle, ops="pixel_shuffle"),
    Row(patches.pixel_unshuffle, ops="pixel_unshuffle"),
    Row(patches.space_to_batch_nd, ops="space_to_batch_nd"),
    Row(patches.unfold, ops="unfold", methods="unfold"),
    Row(resizing.interpolate, ops="interpolate upsample"),
)
