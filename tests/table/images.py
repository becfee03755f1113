"""Regrouping, resizing and sampling images."""

import itertools

import numpy as np

from tensorgraph import ops
from tensorgraph.ops import operations as P

from .rows import row


def case(name, spellings, reference, *shapes, **options):
    row(name, spellings, reference, ("float32",), [list(shapes)], **options)


def windows(x, kernel=(2, 2), stride=(1, 2)):
    """Return (N, C, rows, columns, kernel rows, kernel columns)."""
    return np.lib.stride_tricks.sliding_window_view(x, kernel, (2, 3))[:, :, :: stride[0], :: stride[1]]


def places(x):
    """Return the element at each place of the 2 by 2 blocks."""
    return [x[..., down::2, across::2] for down in (0, 1) for across in (0, 1)]


def folded(columns):
    image = np.zeros((1, 1, 3, 4))
    for (down, across), values in zip(np.ndindex(2, 2), columns[0], strict=True):
        image[0, 0, down : down + 2, across::2] += values.reshape(2, 2)
    return image


def stretched(x, *coordinates):
    """Interpolate the last axes linearly, at these coordinates along each."""
    for axis, at in enumerate(coordinates, start=x.ndim - len(coordinates)):
        x = np.apply_along_axis(lambda line, at=at: np.interp(at, range(len(line)), line), axis, x)
    return x


def centres(extent, size):
    return (np.arange(size) + 0.5) * extent / size - 0.5


def keys(distance, slope):
    near = (slope + 2) * distance**3 - (slope + 3) * distance**2 + 1
    return np.where(distance <= 1, near, slope * (distance**3 - 5 * distance**2 + 8 * distance - 4) * (distance < 2))


def cubic(x, at, slope):
    """Interpolate the last axis, whose edges repeat."""
    weights = keys(abs(np.arange(-2, x.shape[-1] + 2)[:, None] - at), slope)
    return x[..., np.arange(-2, x.shape[-1] + 2).clip(0, x.shape[-1] - 1)] @ weights


def sampled(x, grid):
    """Weigh every pixel by a tent around each point."""
    tents = [
        np.maximum(1 - abs(((grid[..., place, None] + 1) * extent - 1) / 2 - np.arange(extent)), 0)
        for place, extent in ((1, x.shape[2]), (0, x.shape[3]))
    ]
    return np.einsum("nchw,nijh,nijw->ncij", x, *tents)


case(
    "blocks_to_channels",
    lambda x: (ops.pixel_unshuffle(x, 2), P.SpaceToDepth(2)(x), P.SpaceToBatch(2, [[0, 0], [2, 0]])(x)),
    lambda x: (
        np.stack(places(x), 2).reshape(2, 8, 1, 2),
        np.concatenate(places(x), 1),
        np.concatenate(places(np.pad(x, [(0, 0)] * 3 + [(2, 0)]))),
    ),
    (2, 2, 2, 4),
)
case(
    "channels_to_blocks",
    lambda x: (
        ops.pixel_shuffle(ops.stack(places(x), 2).flatten(1, 2), 2),
        P.DepthToSpace(2)(ops.concat(places(x), 1)),
        P.BatchToSpace(2, [[0, 0], [1, 0]])(ops.concat(places(x))),
    ),
    lambda x: (x, x, x[..., 1:]),
    (2, 2, 2, 4),
)
case(
    "channel_shuffle",
    (lambda x: ops.channel_shuffle(x, 2), P.ChannelShuffle(2)),
    lambda x: x[:, [0, 3, 1, 4, 2, 5]],
    (1, 6, 2),
)
case(
    "unfold",
    (lambda x: ops.unfold(x, 2, stride=(1, 2)), lambda x: P.Im2Col(2, (1, 2))(x).flatten(1, 2)),
    lambda x: windows(x).transpose(0, 1, 4, 5, 2, 3).reshape(1, 8, 4),
    (1, 2, 3, 4),
)
case(
    "extract_image_patches",
    P.ExtractImagePatches((1, 1, 2, 2), (1, 1, 1, 2), (1, 1, 1, 1), "same"),
    lambda x: windows(np.pad(x, ((0, 0), (0, 0), (0, 1), (0, 1)))).transpose(0, 4, 5, 1, 2, 3).reshape(1, 8, 2, 2),
    (1, 2, 2, 3),
)
case(
    "fold",
    (lambda x: ops.fold(x, (3, 4), 2, stride=(1, 2)), lambda x: P.Col2Im(2, stride=(1, 2))(x[:, None], (3, 4))),
    folded,
    (1, 4, 4),
)

case(
    "resize_nearest",
    (
        lambda x: (ops.interpolate(x, (4, 5)), ops.interpolate(x, (4, 5), mode="nearest-exact")),
        lambda x: (P.ResizeNearestNeighbor((4, 5))(x), P.ResizeNearestNeighborV2(half_pixel_centers=True)(x, (4, 5))),
    ),
    lambda x: (x.repeat(2, 2)[..., [0, 0, 1, 1, 2]], x.repeat(2, 2)[..., [0, 0, 1, 2, 2]]),
    (1, 2, 2, 3),
)
case(
    "resize_bilinear",
    (lambda x: ops.interpolate(x, (5, 3), mode="bilinear"), lambda x: P.ResizeBilinearV2(False, True)(x, (5, 3))),
    lambda x: stretched(x, centres(2, 5), centres(4, 3)),
    (1, 2, 2, 4),
)
case(
    "resize_linear",
    (
        lambda x: ops.interpolate(x, scale_factor=2.0, mode="linear", align_corners=True),
        lambda x: P.ResizeLinear1D()(x, (6,)),
        lambda x: P.ResizeBilinear((2, 6), True)(x[None])[0],
        lambda x: P.UpsampleTrilinear3D(True)(x[None, None], (1, 2, 6))[0, 0],
    ),
    lambda x: stretched(x, np.linspace(0, 2, 6)),
    (1, 2, 3),
)
case(
    "resize_cubic_and_area",
    lambda x: (ops.interpolate(x, (1, 7), mode="bicubic", align_corners=True), ops.interpolate(x[0], 3, mode="area")),
    lambda x: (
        cubic(x, np.linspace(0, 4, 7), -0.75),
        np.stack([x[0, ..., :2].mean(-1), x[0, ..., 1:4].mean(-1), x[0, ..., 3:].mean(-1)], -1),
    ),
    (1, 2, 1, 5),
)
case("grid_sample", (ops.grid_sample, P.GridSampler2D()), sampled, (2, 2, 2, 3), (2, 1, 3, 2), domain=(-1.2, 1.2))
case(
    "affine_grid",
    (lambda theta: ops.affine_grid(theta, (1, 1, 2, 3), True), lambda theta: P.AffineGrid(True)(theta, (1, 1, 2, 3))),
    lambda theta: (np.array([(x, y, 1) for y, x in itertools.product((-1, 1), (-1, 0, 1))]) @ theta[0].T).reshape(
        1, 2, 3, 2
    ),
    (1, 2, 3),
)
case(
    "roi_align",
    lambda x: P.ROIAlign(1, 2, 0.5)(x, [[1.0, 1, 0, 4, 2]]),
    lambda x: stretched(x[1:], [0.375, 1.125], [0.75, 1.25, 1.75, 2.25]).reshape(1, 2, 1, 2, 2, 2).mean((3, 5)),
    (2, 2, 3, 4),
)
case(
    "crop_and_resize",
    lambda x: P.CropAndResize()(x, [[0.25, 1, 1, 0.5]], [1], (2, 3)),
    lambda x: stretched(x[1:].transpose(0, 3, 1, 2), [0.5, 2], [3, 2.25, 1.5]).transpose(0, 2, 3, 1),
    (2, 3, 4, 2),
    differentiable=False,  # Its result is float32 whatever the image is; test_arrays.py checks the gradient.
    keeps_bfloat16=False,
)
