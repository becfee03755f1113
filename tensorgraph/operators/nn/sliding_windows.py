"""What convolutions and pools are built from, for any number of spatial axes. Settings come one per axis."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from ...compiler.ir import primitives as p
from ...compiler.ir import windows
from ...compiler.ir.node import Shape
from ...errors import operator_error
from ...frontend.eager.tape import recorded
from ...frontend.functional.custom import with_gradient
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import INT32, constant
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.sizes import Size, exact_quotient, hint, is_same

Widths = Sequence[tuple[int, int]]  # The padding before and after.

_MOST_TAPS = 16  # Of a pool that takes its whole window at once.


def padded(x: Tensor, widths: Widths, fill: float = 0) -> Tensor:
    """Pad the last axes."""
    if is_same(tuple(map(tuple, widths)), ((0, 0),) * len(widths)):
        return x
    return apply(p.pad, x, constant(fill, dtype_of(x)), widths=((0, 0),) * (x.ndim - len(widths)) + tuple(widths))


def _grouped(x: Tensor, axis: int, groups: int) -> Tensor:
    if x.shape[axis] % groups:
        raise operator_error(ValueError, f"cannot part axis {axis} of shape {x.shape} into {groups} groups")
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])


def _ungrouped(x: Tensor) -> Tensor:
    return x.reshape(x.shape[0], x.shape[1] * x.shape[2], *x.shape[3:])


def _check_channels(x: Tensor, weight: Tensor, rank: int, channels: int) -> None:
    if not x.ndim == weight.ndim == rank + 2 or x.shape[1] != channels:
        raise operator_error(ValueError, f"a weight of shape {weight.shape} does not fit an input of shape {x.shape}")


def convolve(x: Tensor, weight: Tensor, strides: Shape, widths: Widths, dilations: Shape, groups: int) -> Tensor:
    """Correlate (batch, channels, *space) with (filters, channels / groups, *window)."""
    _check_channels(x, weight, len(strides), math.prod(weight.shape[1:2]) * groups)
    settings = {"strides": tuple(strides), "dilations": tuple(dilations), "widths": tuple(map(tuple, widths))}
    return _ungrouped(apply(windows.conv, _grouped(x, 1, groups), _grouped(weight, 0, groups), **settings))


def convolve_transposed(
    x: Tensor, weight: Tensor, strides: Shape, widths: Widths, dilations: Shape, groups: int, space: Shape
) -> Tensor:
    """Return the gradient that `convolve` has for an input of spatial extents `space`, if its result's is x."""
    _check_channels(x, weight, len(strides), math.prod(weight.shape[:1]))
    operands = _grouped(x, 1, groups), _grouped(weight, 0, groups)
    with recorded() as recording:
        gradient, filters = map(recording.node_of, operands)
        node = windows.transposed_conv(gradient, filters, tuple(strides), tuple(dilations), tuple(widths), tuple(space))
        (result,) = recording.tensors_for([node])
    return _ungrouped(result)


def _windows_of(x: Tensor, sizes: Shape, strides: Shape, dilations: Shape) -> Tensor:
    """Return windows over the last axes, as a view: first the axes that count them, and last those within one."""
    first = x.ndim - len(sizes)
    for axis, size, stride, dilation in reversed(
        list(zip(range(first, x.ndim), sizes, strides, dilations, strict=True))
    ):
        if type(size) is Size and is_same(size, stride) and (count := exact_quotient(x.shape[axis], size)):
            x = x.reshape(*x.shape[:axis], count, size, *x.shape[axis + 1 :])  # A window's gradient would pin the size.
        else:
            x = apply(windows.window, x, axis=axis, size=size, stride=stride, dilation=dilation)
    return apply(p.transpose, x, order=(*range(first), *range(first, x.ndim, 2), *range(first + 1, x.ndim, 2)))


def _over_window(primitive: p.Primitive, view: Tensor, rank: int) -> Tensor:
    return apply(primitive, view, axes=tuple(range(view.ndim - rank, view.ndim)))


def _first_at(view: Tensor, largest: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """Return the place in C order of each window's first largest element or first NaN, and each element's place."""
    sizes = view.shape[view.ndim - rank :]
    places = apply(p.iota, size=math.prod(sizes), dtype=INT32).reshape(sizes)
    return _over_window(
        p.min_, apply(p.select, (view == largest) | (view != view), places, places + places.size), rank
    ), places


def _axis_by_axis(sizes: Shape, strides: Shape) -> list[tuple[Shape, Shape]]:
    """Return the sizes and strides of one pool for each axis, last first, if that saves work."""
    overlapping = [
        size for size, stride in zip(sizes, strides, strict=True) if type(size) is int and size > hint(stride)
    ]
    if len(overlapping) < 2 or math.prod(overlapping) <= _MOST_TAPS:
        return []

    def along(numbers: Shape, axis: int) -> Shape:
        return tuple(number if other == axis else 1 for other, number in enumerate(numbers))

    return [(along(sizes, axis), along(strides, axis)) for axis in reversed(range(len(sizes)))]


def window_maxima(x: Tensor, sizes: Shape, strides: Shape, dilations: Shape) -> Tensor:
    """Return each window's maximum. At a tie, the first gets all of the gradient."""
    if passes := _axis_by_axis(sizes, strides):  # The first row that has the maximum also has its first place.
        return functools.reduce(lambda y, each: window_maxima(y, each[0], each[1], dilations), passes, x)
    view, rank = _windows_of(x, sizes, strides, dilations), len(sizes)

    def rule(gradients: list[Tensor], outputs: list[Tensor], inputs: list[Tensor]) -> list[Tensor]:
        first, places = _first_at(inputs[0], outputs[0], rank)
        return [apply(p.select, places == first, gradients[0], constant(0, dtype_of(x)))]

    return with_gradient([_over_window(p.max_, view, rank)], [view], rule)[0].reshape(view.shape[: x.ndim])


def window_argmax(x: Tensor, sizes: Shape, strides: Shape, dilations: Shape) -> Tensor:
    """Return where each window has its first maximum, as an int32 place in C order within the window."""
    view, rank = _windows_of(x, sizes, strides, dilations), len(sizes)
    return _first_at(view, _over_window(p.max_, view, rank), rank)[0].reshape(view.shape[: x.ndim])


def window_sums(x: Tensor, sizes: Shape, strides: Shape, dilations: Shape) -> Tensor:
    """Return each window's sum."""
    if passes := _axis_by_axis(sizes, strides):
        return functools.reduce(lambda y, each: window_sums(y, each[0], each[1], dilations), passes, x)
    view = _windows_of(x, sizes, strides, dilations)
    return _over_window(p.sum_, view, len(sizes)).reshape(view.shape[: x.ndim])
