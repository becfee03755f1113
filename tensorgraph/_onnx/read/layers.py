"""ONNX's convolutions, pools and normalizations."""

import math
from typing import Any

from ...compiler.ir.node import Shape
from ...frontend.tensor.promotion import convert, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.sizes import larger
from ...operators.math import reductions
from ...operators.math.elementary import rsqrt
from ...operators.nn import convolution, normalization, pooling, sliding_windows
from ...operators.nn.batch_normalization import normalize_channels
from ...operators.nn.window_geometry import Frame
from ...operators.shape.creation import counting, ones
from ...operators.shape.paddings import pad_axes
from .values import reads, unsupported

Numbers = list[int] | None


def _halves(total: int, auto_pad: str) -> tuple[int, int]:
    return (total // 2, total - total // 2) if auto_pad == "SAME_UPPER" else (total - total // 2, total // 2)


def _frame(space: Shape, sizes: Any, strides: Numbers, dilations: Numbers, pads: Numbers, auto_pad: str) -> Frame:
    rank = len(space)
    widths = tuple(zip(pads[:rank], pads[rank:], strict=True)) if pads else ((0, 0),) * rank
    frame = Frame(tuple(sizes), tuple(strides or [1] * rank), tuple(dilations or [1] * rank), "pad", widths)
    if not auto_pad.startswith("SAME"):
        return frame
    totals = map(sum, frame._replace(pad_mode="same").widths(space))
    return frame._replace(padding=tuple(_halves(total, auto_pad) for total in totals))


@reads("Conv")
def _conv(
    x: Tensor,
    w: Tensor,
    b: Tensor | None = None,
    auto_pad: str = "NOTSET",
    dilations: Numbers = None,
    group: int = 1,
    kernel_shape: Numbers = None,
    pads: Numbers = None,
    strides: Numbers = None,
) -> Tensor:
    frame = _frame(x.shape[2:], kernel_shape or w.shape[2:], strides, dilations, pads, auto_pad)
    return convolution.convolve(x, w, b, frame, group)


@reads("ConvTranspose")
def _conv_transpose(
    x: Tensor,
    w: Tensor,
    b: Tensor | None = None,
    auto_pad: str = "NOTSET",
    dilations: Numbers = None,
    group: int = 1,
    kernel_shape: Numbers = None,
    output_padding: Numbers = None,
    output_shape: Numbers = None,
    pads: Numbers = None,
    strides: Numbers = None,
) -> Tensor:
    frame = _frame(x.shape[2:], kernel_shape or w.shape[2:], strides, dilations, pads, "NOTSET")
    axes = zip(x.shape[2:], frame.strides, frame.spans, output_padding or [0] * frame.rank, strict=True)
    fulls = [(extent - 1) * stride + span + extra for extent, stride, span, extra in axes]
    if output_shape or auto_pad.startswith("SAME"):
        space = output_shape or [extent * stride for extent, stride in zip(x.shape[2:], frame.strides, strict=True)]
        totals = (larger(full - extent, 0) for full, extent in zip(fulls, space, strict=True))
        frame = frame._replace(padding=tuple(_halves(total, auto_pad) for total in totals))
    else:
        space = [full - sum(both) for full, both in zip(fulls, frame.padding, strict=True)]
    return convolution.convolve_transposed(x, w, b, frame, group, tuple(space))


@reads("MaxPool")
def _max_pool(
    x: Tensor,
    kernel_shape: list[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Numbers = None,
    pads: Numbers = None,
    storage_order: int = 0,
    strides: Numbers = None,
    *,
    outputs: int,
) -> list[Tensor]:
    space = x.shape[2:]
    frame = _frame(space, kernel_shape, strides, dilations, pads, auto_pad)._replace(ceil_mode=bool(ceil_mode))
    if outputs == 1:
        return [pooling.maxima(x, frame)]
    maxima, places = pooling.max_pool(x, frame, True)
    if storage_order:  # The first spatial axis then counts fastest.
        axes = enumerate(space)
        places = sum(places // math.prod(space[n + 1 :]) % extent * math.prod(space[:n]) for n, extent in axes)
    channels = counting(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * frame.rank)
    return [maxima, places + channels * math.prod(space)]


@reads("AveragePool")
def _average_pool(
    x: Tensor,
    kernel_shape: list[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Numbers = None,
    pads: Numbers = None,
    strides: Numbers = None,
) -> Tensor:
    space = x.shape[2:]
    frame = _frame(space, kernel_shape, strides, dilations, pads, auto_pad)._replace(ceil_mode=bool(ceil_mode))
    if max(frame.dilations) == 1 and all(
        max(both) < size for both, size in zip(frame.padding, frame.sizes, strict=True)
    ):
        return pooling.averages(x, frame, bool(count_include_pad))
    if count_include_pad and ceil_mode:  # ONNX's reference counts what overhangs, and ONNX Runtime does not.
        raise unsupported("AveragePool with dilations, ceil_mode and count_include_pad together")
    covering, settings = frame.covering(space), (frame.sizes, frame.strides, frame.dilations)
    counted = sliding_windows.padded(ones(space), frame.padding, count_include_pad)
    overhang = [(0, larger(whole[1] - given[1], 0)) for whole, given in zip(covering, frame.padding, strict=True)]
    totals = sliding_windows.window_sums(sliding_windows.padded(widened(x), covering), *settings)
    counts = sliding_windows.window_sums(sliding_windows.padded(counted, overhang), *settings)
    return convert(totals / counts[tuple(map(slice, totals.shape[2:]))], dtype_of(x))


reads("GlobalAveragePool")(lambda x: reductions.mean(x, tuple(range(2, x.ndim)), True))
reads("GlobalMaxPool")(lambda x: reductions.amax(x, tuple(range(2, x.ndim)), True))


@reads("BatchNormalization")
def _batch_normalization(
    x: Tensor,
    scale: Tensor,
    shift: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,  # Without it the statistics have more axes, which is refused below.
) -> list[Tensor]:
    if not training_mode:
        return [normalize_channels(x, scale, shift, mean, variance, False, 0.0, epsilon)[0]]
    result, *found = normalize_channels(x, scale, shift, None, None, True, 0.0, epsilon)
    return [
        result,
        *(old * momentum + new.ravel() * (1 - momentum) for old, new in zip((mean, variance), found, strict=True)),
    ]


@reads("InstanceNormalization")
def _instance_normalization(x: Tensor, scale: Tensor, shift: Tensor, epsilon: float = 1e-5) -> Tensor:
    return normalize_channels(x, scale, shift, None, None, False, 0.0, epsilon, False, True)[0]


@reads("GroupNormalization")
def _group_normalization(
    x: Tensor, scale: Tensor, shift: Tensor, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    scale, shift = (each.repeat_interleave(x.shape[1] // each.size) for each in (scale, shift))  # Once, one per group.
    return normalization.group_norm(x, num_groups, scale, shift, epsilon)


@reads("LayerNormalization")
def _layer_normalization(
    x: Tensor, scale: Tensor, shift: Tensor | None = None, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> list[Tensor]:
    trailing = x.shape[axis:]
    if any(each is not None and each.shape != trailing for each in (scale, shift)):
        result, mean, variance = normalization.normalize(x, axis % x.ndim, None, None, (), epsilon)
        result = result * scale + (0 if shift is None else shift)
    else:
        result, mean, variance = normalization.normalize(x, axis % x.ndim, scale, shift, trailing, epsilon)
    return [result, mean, rsqrt(variance + epsilon)]


@reads("RMSNormalization")
def _rms_normalization(x: Tensor, scale: Tensor, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1) -> Tensor:
    return normalization.rms_norm(x, scale.broadcast_to(x.shape[axis:]), epsilon)[0]


@reads("LRN")
def _lrn(x: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Tensor:
    squares = pad_axes(widened(x) ** 2, [(0, 0), ((size - 1) // 2, size // 2), *[(0, 0)] * (x.ndim - 2)])
    total = sum(squares[:, start : start + x.shape[1]] for start in range(size))
    return convert(x / (bias + alpha / size * total) ** beta, dtype_of(x))
