"""The operators that ONNX has as a whole, and that other runtimes would run badly as primitives.

Each function here gets the nodes of an operator's results, and its arguments with nodes in the place of tensors. It
returns nodes that can replace the first results, or None if this call does not suit ONNX's operator.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.node import Node, Shape
from ...compiler.ir.ranges import counted
from ...compiler.ir.types import INDEX
from ...kernels.language.dtypes import is_floating
from ...kernels.language.sizes import exact_quotient, is_same, sizes_in
from ...operators.arguments import axis_options, reduced_axes
from ...operators.index import gathering
from ...operators.math import reductions
from ...operators.nn import (
    activations,
    adaptive_pooling,
    batch_normalization,
    convolution,
    dense,
    normalization,
    pooling,
    recurrent,
    resizing,
)
from ...operators.nn.window_geometry import Frame
from .operation import like, onnx_node, onnx_pads

Found = Sequence[Node] | None


def _are_alike(*operands: Any) -> bool:
    """Tell whether all that are given are tensors of one floating dtype, as ONNX's operators demand."""
    given = [x for x in operands if x is not None]
    return all(isinstance(x, Node) and x.dtype == given[0].dtype and is_floating(x.dtype) for x in given)


def _plain(name: str) -> Callable[..., Found]:
    return lambda y, x: [like(y, name, x)] if _are_alike(y, x) else None


def _gelu(y: Node, x: Node, approximate: str) -> Found:
    return [like(y, "Gelu", x, approximate=approximate)] if _are_alike(y, x) else None


def _relu6(y: Node, x: Node) -> Found:
    return [like(y, "Clip", x, p.full(0, y.dtype), p.full(6, y.dtype))] if _are_alike(y, x) else None


def _leaky_relu(y: Node, x: Node, alpha: float) -> Found:
    return [like(y, "LeakyRelu", x, alpha=float(alpha))] if _are_alike(y, x) else None


def _along_axis(name: str) -> Callable[..., Found]:
    def replace(y: Node, x: Node, axis: Any, dtype: Any = None) -> Found:
        axes = reduced_axes(axis, y.shape)
        return [like(y, name, x, axis=axes[0])] if _are_alike(y, x) and len(axes) == 1 else None

    return replace


def softmax_or_zeros(x: Node) -> Node:
    """Return the softmax along the last axis, with zeros for a row of only -inf."""
    is_empty = p.equal(p.max_(x, axes=(len(x.shape) - 1,)), p.full(-np.inf, x.dtype))
    return p.select(is_empty, p.full(0, x.dtype), like(x, "Softmax", x, axis=-1))


def _mean(y: Node, x: Node, axis: Any, keepdims: Any, dtype: Any, **aliases: Any) -> Found:
    axis, keepdims = axis_options(axis, keepdims, aliases)
    if not (_are_alike(y, x) and (axes := reduced_axes(axis, x.shape))):
        return None
    return [like(y, "ReduceMean", x, axes, keepdims=int(keepdims))]


def _dense(y: Node, x: Node, weight: Node, bias: Node | None) -> Found:
    if not _are_alike(x, weight, bias) or len(weight.shape) != 2:
        return None
    if len(x.shape) == 2:
        return [like(y, "Gemm", x, weight, bias, transB=1)]
    product = like(y, "MatMul", x, p.swap_last(weight))
    return [product if bias is None else p.add(product, bias)]


def _window_attributes(frame: Frame) -> dict[str, Any]:
    return {"kernel_shape": frame.sizes, "strides": frame.strides, "dilations": frame.dilations}


def _has_images(x: Any, frame: Frame) -> bool:
    return _are_alike(x) and not (frame.channels_last or sizes_in(frame)) and len(x.shape) == frame.rank + 2


def _convolve(y: Node, x: Node, weight: Node, bias: Node | None, frame: Frame, groups: int) -> Found:
    if not (_has_images(x, frame) and _are_alike(x, weight, bias)):
        return None
    if sizes_in(widths := frame.widths(x.shape[2:])):  # ONNX Runtime has no automatic padding with dilation.
        x, widths = p.pad(x, p.full(0, x.dtype), widths=((0, 0), (0, 0), *widths)), ((0, 0),) * frame.rank
    return [like(y, "Conv", x, weight, bias, group=groups, pads=onnx_pads(widths), **_window_attributes(frame))]


def _convolve_transposed(
    y: Node, x: Node, weight: Node, bias: Node | None, frame: Frame, groups: int, space: Shape
) -> Found:
    if not (_has_images(x, frame) and _are_alike(x, weight, bias)):
        return None
    widths = frame.widths(space)
    axes = zip(space, widths, x.shape[2:], frame.strides, frame.spans, strict=True)
    extras = tuple(extent + sum(both) - (count - 1) * stride - span for extent, both, count, stride, span in axes)
    if sizes_in((widths, extras)) or min(extras) < 0:
        return None
    settings = {"pads": onnx_pads(widths), "output_padding": extras, **_window_attributes(frame)}
    return [like(y, "ConvTranspose", x, weight, bias, group=groups, **settings)]


def _pool_attributes(x: Node, frame: Frame) -> dict[str, Any] | None:
    if not _has_images(x, frame) or (frame.pad_mode == "same" and max(frame.dilations) > 1):
        return None
    if not sizes_in(widths := frame.widths(x.shape[2:])):
        is_inside = all(max(both) < size for both, size in zip(widths, frame.sizes, strict=True))
        settings = {"pads": onnx_pads(widths), "ceil_mode": int(frame.ceil_mode)}
        return settings | _window_attributes(frame) if is_inside else None
    covers_all = all(size >= stride for size, stride in zip(frame.sizes, frame.strides, strict=True))
    return {"auto_pad": "SAME_UPPER", **_window_attributes(frame)} if covers_all else None


def _maxima(y: Node, x: Node, frame: Frame) -> Found:
    return [like(y, "MaxPool", x, **settings)] if (settings := _pool_attributes(x, frame)) else None


def _averages(y: Node, x: Node, frame: Frame, count_include_pad: bool, divisor: int | None) -> Found:
    if divisor or (count_include_pad and frame.ceil_mode) or not (settings := _pool_attributes(x, frame)):
        return None
    return [like(y, "AveragePool", x, count_include_pad=int(count_include_pad), **settings)]


def _adaptive(name: str) -> Callable[..., Found]:
    def replace(y: Node, *others: Any) -> Found:
        x, _, rank = others[-4:-1] if isinstance(others[-1], bool) else others
        if not _are_alike(y, x) or len(x.shape) != rank + 2:
            return None
        if is_same(y.shape[2:], (1,) * rank):
            return [like(y, f"Global{name}", x)]
        sizes = tuple(map(exact_quotient, x.shape[2:], y.shape[2:]))
        return [like(y, name, x, kernel_shape=sizes, strides=sizes)] if set(map(type, sizes)) == {int} else None

    return replace


def _or_full(x: Node | None, number: float, model: Node, shape: Shape) -> Node:
    return p.full(number, model.dtype, shape) if x is None else x


def _normalize(
    y: Node, _: Node, __: Node, x: Node, first_axis: int, gamma: Any, beta: Any, shape: Shape, epsilon: float
) -> Found:
    trailing = x.shape[first_axis:]
    if not _are_alike(x, gamma, beta) or (shape != trailing and (gamma or beta)):
        return None
    scale = _or_full(gamma, 1, x, trailing)
    return [like(y, "LayerNormalization", x, scale, beta, axis=first_axis, epsilon=float(epsilon))]


def _group_norm(y: Node, x: Node, groups: int, weight: Any, bias: Any, eps: float) -> Found:
    if not _are_alike(x, weight, bias):
        return None
    scale, shift = _or_full(weight, 1, x, x.shape[1:2]), _or_full(bias, 0, x, x.shape[1:2])
    return [like(y, "GroupNormalization", x, scale, shift, num_groups=groups, epsilon=float(eps))]


def _rms_norm(y: Node, _: Node, x: Node, gamma: Node, epsilon: float) -> Found:
    if not _are_alike(x, gamma):
        return None
    return [like(y, "RMSNormalization", x, gamma, axis=-len(gamma.shape), epsilon=float(epsilon))]


def _normalize_channels(y: Node, _: Node, __: Node, x: Node, gamma: Any, beta: Any, *others: Any) -> Found:
    mean, variance, training, _, epsilon, channels_last, per_example = others
    if not _are_alike(x, gamma, beta, mean, variance) or channels_last or (training and not per_example):
        return None
    scale, shift = _or_full(gamma, 1, x, x.shape[1:2]), _or_full(beta, 0, x, x.shape[1:2])
    if per_example:
        return [like(y, "InstanceNormalization", x, scale, shift, epsilon=float(epsilon))]
    return [like(y, "BatchNormalization", x, scale, shift, mean, variance, epsilon=float(epsilon))]


def _gather(y: Node, x: Node, index: Node, axis: int, batch_dims: int = 0) -> Found:
    if batch_dims or not (isinstance(x, Node) and isinstance(index, Node)) or isinstance(axis, Node):
        return None
    return [like(y, "Gather", x, p.cast(index, dtype=INDEX), axis=int(axis))]


def _embedding(y: Node, index: Node, table: Node, padding_idx: Any = None, max_norm: Any = None, *_: Any) -> Found:
    return None if max_norm is not None else _gather(y, table, index, 0)


_MAPPINGS = {"corners": "align_corners", "edges": "half_pixel", "origin": "asymmetric"}


def _resize(y: Node, x: Node, rank: int, size: Any, method: str, mapping: str, ratios: Any) -> Found:
    if not _are_alike(y, x) or method == "area" or ("cubic" in method and rank != 4):
        return None
    settings: dict[str, Any] = {
        "mode": method.removeprefix("mint "),
        "coordinate_transformation_mode": _MAPPINGS[mapping],
    }
    if method == "nearest":
        settings["nearest_mode"] = "floor" if mapping == "origin" else "round_prefer_ceil"
    elif method == "cubic" and mapping == "edges":
        settings |= {"cubic_coeff_a": -0.5, "exclude_outside": 1}
    if not ratios or mapping == "corners":
        return [like(y, "Resize", x, None, None, y.shape, **settings)]
    scales = [p.full(1 / ratio, np.dtype(np.float32), (1,)) for ratio in (1, 1, *ratios)]
    return [like(y, "Resize", x, None, p.concat(*scales, axis=0), **settings)]


# Each kind's operator, the numbers of our gates in its order, and its attributes for one direction.
_RECURRENCES: dict[str, tuple[str, tuple[int, ...], dict[str, Any]]] = {
    "LSTM": ("LSTM", (0, 3, 1, 2), {}),
    "GRU": ("GRU", (1, 0, 2), {"linear_before_reset": 1}),
    "tanh": ("RNN", (0,), {}),
    "relu": ("RNN", (0,), {"activations": ("Relu",)}),
}


def _all_steps(y: Node, *others: Any) -> Found:
    *ends, kind, x, state, weights, directions, drop_rate, lengths = others
    starts = [None] * len(ends) if state is None else [state] if isinstance(state, Node) else list(state)
    if drop_rate or lengths is not None or y.dtype != np.float32:
        return None
    if not _are_alike(x, *starts, *(weight for each in weights for weight in each)):
        return None
    (name, order, settings), (steps, batch, _), width = _RECURRENCES[kind], x.shape, ends[0].shape[-1]
    settings = {key: value * directions if key == "activations" else value for key, value in settings.items()}
    settings |= {"hidden_size": width, "direction": "forward" if directions == 1 else "bidirectional"}

    def joined(layer: Sequence[Any], *numbers: int) -> Node:
        gates = [p.along(each[n], 0, counted(gate * width, width)) for each in layer for n in numbers for gate in order]
        shape = directions, len(numbers) * len(order) * width, *gates[0].shape[1:]
        return p.reshape(p.concat(*gates, axis=0), shape=shape)

    lasts = []
    for first in range(0, len(weights), directions):
        layer = weights[first : first + directions]
        has_biases = layer[0][2] is not None
        if has_biases and layer[0][3] is None:
            layer = [(*each[:3], p.full(0, x.dtype, each[2].shape)) for each in layer]
        own = [start and p.along(start, 0, counted(first, directions)) for start in starts]
        inputs = x, joined(layer, 0), joined(layer, 1), joined(layer, 2, 3) if has_biases else None, None, *own
        shapes = [(steps, directions, batch, width), *[(directions, batch, width)] * len(ends)]
        outputs, *last = (
            onnx_node(name, *inputs, shape=shape, dtype=x.dtype, output=(number, len(shapes)), **settings)
            for number, shape in enumerate(shapes)
        )
        x = p.reshape(p.transpose(outputs, order=(0, 2, 1, 3)), shape=(steps, batch, directions * width))
        lasts.append(last)
    return [x, *(p.concat(*parts, axis=0) for parts in zip(*lasts, strict=True))]


_BY_OPERATOR: dict[Any, Callable[..., Found]] = {
    activations.relu: _plain("Relu"),
    activations.relu6: _relu6,
    activations.leaky_relu: _leaky_relu,
    activations.gelu: _gelu,
    activations.hardswish: _plain("HardSwish"),
    activations.mish: _plain("Mish"),
    normalization.softmax: _along_axis("Softmax"),
    normalization.log_softmax: _along_axis("LogSoftmax"),
    normalization.masked_softmax: lambda y, x: [softmax_or_zeros(x)],
    normalization.normalize: _normalize,
    normalization.group_norm: _group_norm,
    normalization.rms_norm: _rms_norm,
    batch_normalization.normalize_channels: _normalize_channels,
    reductions.mean: _mean,
    dense.dense: _dense,
    convolution.convolve: _convolve,
    convolution.convolve_transposed: _convolve_transposed,
    pooling.maxima: _maxima,
    pooling.averages: _averages,
    adaptive_pooling.adaptive_averages: _adaptive("AveragePool"),
    adaptive_pooling.adaptive_maxima: _adaptive("MaxPool"),
    gathering.gather: _gather,
    gathering.embedding: _embedding,
    resizing.resize: _resize,
    recurrent.all_steps: _all_steps,
}
REPLACEMENTS = {function.__wrapped__: replace for function, replace in _BY_OPERATOR.items()}
