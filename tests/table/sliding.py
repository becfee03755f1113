"""Convolutions, pools and batch norm."""

import numpy as np

from tensorgraph import ops

from .rows import row


def case(name, spellings, reference, *shapes, **options):
    row(name, spellings, reference, ("float32",), [list(shapes)], **options)


def windows(x, size, stride, widths=(0, 0), fill=0.0):
    """Return (N, C, rows, columns, size, size)."""
    whole = np.pad(x, [(0, 0), (0, 0), widths, widths], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(whole, (size, size), (2, 3))[:, :, ::stride, ::stride]


def spread(x, w):
    result = np.zeros((len(x), w.shape[1], 2 * x.shape[2] + 1, 2 * x.shape[3] + 1))
    for down, across in np.ndindex(x.shape[2:]):
        result[..., 2 * down : 2 * down + 3, 2 * across : 2 * across + 3] += np.tensordot(x[..., down, across], w, 1)
    return result


def normalized(x, scale, shift):
    centred = x - x.mean((0, 2), keepdims=True)
    return centred / np.sqrt(x.var((0, 2), keepdims=True) + 1e-5) * scale[:, None] + shift[:, None]


case(
    "conv2d",
    (lambda x, w: ops.conv2d(x, w, None, 2, "same"), ops.Conv2D(3, 3, pad_mode="pad", pad=(0, 1, 0, 1), stride=2)),
    lambda x, w: np.einsum("nchwij,fcij->nfhw", windows(x, 3, 2, (0, 1)), w),
    (1, 2, 4, 4),
    (3, 2, 3, 3),
    scale=8,
)
case(
    "conv_transpose2d",
    (
        lambda x, w: ops.conv_transpose2d(x, w, stride=2),
        lambda x, w: ops.Conv2DTranspose(2, 3, stride=2)(x, w, (1, 1, 5, 5)),
    ),
    spread,
    (1, 2, 2, 2),
    (2, 1, 3, 3),
    scale=8,
)
case(
    "max_pool2d",
    (lambda x: ops.max_pool2d(x, 3, 2, 1), ops.MaxPool(3, 2, "same")),
    lambda x: windows(x, 3, 2, (1, 1), -np.inf).max((4, 5)),
    (1, 2, 5, 5),
    has_jumps=True,
)
case(
    "avg_pool2d",
    (lambda x: ops.avg_pool2d(x, 3, 2, 1, count_include_pad=False), ops.AvgPool(3, 2, "same")),
    lambda x: np.nanmean(windows(x, 3, 2, (1, 1), np.nan), (4, 5)),
    (1, 2, 5, 5),
)
case(
    "adaptive_avg_pool2d",
    (lambda x: ops.adaptive_avg_pool2d(x, (None, 3)), ops.AdaptiveAvgPool2D((2, 3))),
    lambda x: np.stack([x[..., start:end].mean(-1) for start, end in ((0, 2), (1, 4), (3, 5))], -1),
    (1, 2, 2, 5),
)
case(
    "batch_norm",
    lambda x, scale, shift: ops.batch_norm(x, None, None, scale, shift, True),
    normalized,
    (3, 2, 4),
    (2,),
    (2,),
    scale=4,
)
