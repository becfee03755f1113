"""The primitives that slide along axes: windows, and convolution.

Both gradients of a convolution are convolutions of views, so no patches are ever stored.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

from ...kernels.language.sizes import hint, is_same, larger, smaller
from . import primitives as p
from . import reference, types
from .node import Contraction, Kind, Linear, Node, Primitive, Shape
from .ranges import between, counted, only_along, whole

Widths = tuple[tuple[int, int], ...]  # The padding before and after, for each spatial axis.

LEAST_CHANNELS = 16
_MOST_TERMS = 4  # Written out in the gradient of a window. More would outgrow a kernel, and then be stored.


def _resized(x: Node, axis: int, extent: int, before: int = 0) -> Node:
    """Move an axis's elements `before` places on, and cut it or fill it up with zeros."""
    start = smaller(larger(-before, 0), x.shape[axis])
    lead = smaller(larger(before, 0), extent)
    kept = smaller(x.shape[axis] - start, extent - lead)
    cut = p.along(x, axis, counted(start, kept))
    return cut if is_same(kept, extent) else p.pad_along(cut, axis, lead, extent - lead - kept)


def padded(x: Node, widths: Widths) -> Node:
    """Put zeros around the spatial axes of a convolution's input."""
    return p.pad(x, p.full(0, x.dtype), widths=((0, 0),) * 3 + widths)


def _unpadded(rank: int) -> Widths:
    return ((0, 0),) * rank


def _regrouped(x: Node, axis: int, count: int, extents: Sequence[int]) -> Node:
    """Put axes of these extents in the place of `count` axes."""
    return p.reshape(x, shape=(*x.shape[:axis], *extents, *x.shape[axis + count :]))


def _in_phases(x: Node, axis: int, stride: int, dilation: int, start: int = 0) -> Node:
    """Spread a window's elements over its span, and part that into (steps of `stride`, the places in a step)."""
    span = start + (x.shape[axis] - 1) * dilation + 1
    steps = -(-span // stride)
    ranges = only_along(x.shape, axis, between(start, span, dilation))
    spread = p.unslice(x, ranges, (*x.shape[:axis], steps * stride, *x.shape[axis + 1 :]))
    return _regrouped(spread, axis, 1, (steps, stride))


def _spread(x: Node, axis: int, step: int) -> Node:
    """Put zeros between the elements along an axis, so that they lie `step` apart."""
    span = (x.shape[axis] - 1) * step + 1
    return p.unslice(
        x, only_along(x.shape, axis, between(0, span, step)), (*x.shape[:axis], span, *x.shape[axis + 1 :])
    )


def _unsheared(x: Node, axis: int, step: int) -> Node:
    """Move the elements along an axis, each by `step` times its place on the next axis, which comes out reversed."""
    margin = (x.shape[axis + 1] - 1) * step
    return shear(p.flipped(p.pad_along(x, axis, margin, margin), axis + 1), axis=axis, step=step)


def _shear_type(x: Node, axis: int, step: int) -> tuple[Shape, Any]:
    return (*x.shape[:axis], x.shape[axis] - (x.shape[axis + 1] - 1) * step, *x.shape[axis + 1 :]), x.dtype


# The element at (i, n) of an axis and the next is the operand's at (i + n * step, n).
shear: Primitive = p.movement(
    "shear",
    _shear_type,
    reference.shear,
    gradient=lambda g, out, x, axis, step: [p.flipped(_unsheared(g, axis, step), axis + 1)],
    batch=p.batch_along_axis,
    source=lambda at, operand, axis, step: [*at[:axis], at[axis] + at[axis + 1] * step, *at[axis + 1 :]],
)


def _window_gradient(g: Node, out: Node, x: Node, axis: int, size: int, stride: int, dilation: int) -> p.Gradients:
    return [_overlaid(g, x.shape[axis], axis, stride, dilation)]


def _overlaid(g: Node, extent: int, axis: int, stride: int, dilation: int) -> Node:
    """Add up windows, which lie along an axis and the next, in their places on one axis."""
    if g.primitive is p.slice_ and is_same(g.shape[axis:], g.operands[0].shape[axis:]):
        ranges, (uncut,) = g.params["ranges"], g.operands
        if is_same(ranges[axis:], whole(uncut.shape[axis:])):
            # The gradient along an earlier axis was cut to a length that its strides may not divide. No affine
            # index follows that, so the windows along this axis would be stored. Cutting last avoids it.
            total = _overlaid(uncut, extent, axis, stride, dilation)
            return p.slice_(total, ranges=(*ranges[:axis], *whole(total.shape[axis:])))
    if dilation > stride:  # The gaps between the taps would outnumber those between the windows.
        total = p.sum_(_unsheared(_spread(g, axis, stride), axis, dilation), axes=(axis + 1,))
        return _resized(_regrouped(total, axis, 2, [total.shape[axis]]), axis, extent)
    phases = _in_phases(g, axis + 1, stride, dilation)
    steps = phases.shape[axis + 1]
    if steps > _MOST_TERMS:
        total = p.sum_(_unsheared(phases, axis, 1), axes=(axis + 1,))
    else:
        parts = (p.along(phases, axis + 1, range(n, n + 1)) for n in range(steps))
        total = functools.reduce(p.add, [p.pad_along(part, axis, n, steps - 1 - n) for n, part in enumerate(parts)])
    return _resized(_regrouped(total, axis, 3, [total.shape[axis] * stride]), axis, extent)


def _window_source(at: Sequence[Any], operand: Shape, axis: int, size: int, stride: int, dilation: int) -> list[Any]:
    return [*at[:axis], at[axis] * stride + at[axis + 1] * dilation, *at[axis + 2 :]]


window = p.movement(
    "window", types.window, reference.window, gradient=_window_gradient, batch=p.batch_along_axis, source=_window_source
)


def _led_by(x: Node, *axes: int) -> Node:
    return p.transpose(x, order=(*axes, *(axis for axis in range(len(x.shape)) if axis not in axes)))


def transposed_conv(g: Node, w: Node, strides: Shape, dilations: Shape, widths: Widths, space: Shape) -> Node:
    """Return the gradient of a convolution's input, whose spatial extents are `space`.

    Each place within a stride gets filters of its own, so that the gaps between strides are not multiplied.
    """
    for axis, (stride, dilation) in enumerate(zip(strides, dilations, strict=True)):
        if dilation > stride > 1 and g.size:  # The gaps between the taps would outnumber those between the strides.
            g, strides = _spread(g, 3 + axis, stride), (*strides[:axis], 1, *strides[axis + 1 :])
    rank, (groups, filters, channels) = len(strides), w.shape[:3]
    spacings = [dilation if stride == 1 else 1 for stride, dilation in zip(strides, dilations, strict=True)]
    margins: list[tuple[int, int]] = []
    for axis, stride in reversed(list(enumerate(strides))):
        before, shift = widths[axis][0], -widths[axis][0] % stride  # The shift starts a stride at the first element.
        w = p.flipped(_in_phases(w, 3 + axis, stride, dilations[axis] // spacings[axis], shift), 3 + axis)
        reach = (w.shape[3 + axis] - 1) * spacings[axis]
        lead, extent = reach - (before + shift) // stride, -(-space[axis] // stride) + reach
        if lead < 0 or lead + g.shape[3 + axis] > extent:
            g, lead = _resized(g, 3 + axis, extent, lead), 0
        margins.insert(0, (lead, extent - lead - g.shape[3 + axis]))
    shape = groups, math.prod(strides) * channels, filters, *w.shape[3::2]
    w = p.reshape(_led_by(w, 0, *range(4, 3 + 2 * rank, 2), 2), shape=shape)
    phases = conv(g, w, strides=(1,) * rank, dilations=tuple(spacings), widths=tuple(margins))
    counts = phases.shape[3:]
    order = (0, 1, 2 + rank, *(place for axis in range(rank) for place in (3 + rank + axis, 2 + axis)))
    result = p.transpose(_regrouped(phases, 2, 1, (*strides, channels)), order=order)
    result = _regrouped(result, 3, 2 * rank, [count * stride for count, stride in zip(counts, strides, strict=True)])
    return p.slice_(result, ranges=whole((*result.shape[:3], *space)))


def _conv_gradient(
    g: Node, out: Node, x: Node, w: Node, strides: Shape, dilations: Shape, widths: Widths
) -> p.Gradients:
    used = padded(x, widths)
    for axis, (stride, dilation) in enumerate(zip(strides, dilations, strict=True), 3):
        used = p.along(used, axis, counted(0, (g.shape[axis] - 1) * stride + (w.shape[axis] - 1) * dilation + 1))
    # With batch and channels exchanged, the output's gradient is a window that slides over the input.
    exchanged = _led_by(used, 2, 1), _led_by(g, 1, 2)
    of_filters = conv(*exchanged, strides=dilations, dilations=strides, widths=_unpadded(len(widths)))
    of_input = transposed_conv(g, w, strides, dilations, widths, x.shape[3:]) if x.size else None
    return of_input, _led_by(of_filters, 1, 2)


def is_convolution(node: Node) -> bool:
    """Tell whether a node is a convolution."""
    return bool(node.primitive.contraction and node.primitive.contraction.is_convolution)


def is_depthwise(node: Node) -> bool:
    """Tell whether a node is a convolution with many groups of one channel and one filter each.

    Its gradients count too. That of a strided one's input has a filter for each place within a stride, and that of its
    filters has batch and channels exchanged.
    """
    if not is_convolution(node):
        return False
    batch, groups, channels, *space = map(hint, node.operands[0].shape)
    filters = hint(node.shape[2])
    is_single = (channels == 1 and filters in (1, 2 ** max(len(space), 2))) or (batch, filters) == (1, 1)
    return groups >= LEAST_CHANNELS and is_single


def wants_channels_last(node: Node) -> bool:
    """Tell whether a node is a convolution with enough groups or filters to fill vector lanes."""
    if is_depthwise(node) or not is_convolution(node):
        return is_depthwise(node)
    return hint(node.shape[2] * (node.shape[1] if hint(node.operands[0].shape[1]) == 1 else 1)) >= LEAST_CHANNELS


def _with_padding_apart(node: Node) -> Node | None:
    """Return a convolution that pads as one that reads a padded input, which is the form that kernels take."""
    (x, w), widths = node.operands, node.params["widths"]
    return node.on(padded(x, widths), w, widths=_unpadded(len(widths))) if widths != _unpadded(len(widths)) else None


def _batch_conv(node: Node, x: Node, w: Node) -> Node:
    if w.shape[0] == 1:
        result = node.on(_regrouped(x, 0, 2, [x.shape[0] * x.shape[1]]), _regrouped(w, 0, 1, ()))
        return _regrouped(result, 0, 1, x.shape[:2])
    x, w = p.unshared(x, w)  # Each example's filters are further groups.
    groups = [w.shape[0] * w.shape[1]]
    result = node.on(_regrouped(_led_by(x, 1), 1, 2, groups), _regrouped(w, 0, 2, groups))
    return _led_by(_regrouped(result, 1, 1, w.shape[:2]), 1)


def _conv_sources(at: Sequence[Any], depth: Sequence[Any], strides: Shape, dilations: Shape, **_: Any) -> Any:
    channel, *taps = depth
    steps = zip(at[3:], strides, taps, dilations, strict=True)
    space = [start * stride + tap * dilation for start, stride, tap, dilation in steps]
    return [*at[:2], channel, *space], [*at[1:3], *depth]


conv: Primitive = Primitive(
    "conv",
    Kind.PRODUCT,
    types.conv,
    reference.in_float64(reference.conv),
    gradient=_conv_gradient,
    batch=_batch_conv,
    linear=Linear.EACH,
    simplifications=(_with_padding_apart,),
    contraction=Contraction(depth=lambda x, w: w.shape[2:], sources=_conv_sources, is_convolution=True),
)
