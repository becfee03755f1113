"""ONNX's operators that make, move and pick elements."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...compiler.ir.node import Shape
from ...compiler.ir.types import broadcast_shapes
from ...frontend.tensor.promotion import INT64, convert
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.sizes import Size
from ...operators.index import data_dependent, gathering, scattering
from ...operators.math.logic import select
from ...operators.shape import creation, movement
from ...operators.shape.paddings import pad_axes
from .values import Value, as_tensor, known, number, numbers, reads

_FAR = 1 << 30  # An end of a slice from here on stands for none. Comparing it with a size would leave a guard.
_COMBINERS = {"none": "set", "add": "add", "mul": "mul", "max": "maximum", "min": "minimum"}
_PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


def reshaped(old: Shape, shape: Value, allowzero: int = 0) -> list[int]:
    """Return the shape that Reshape asks for."""
    return [old[axis] if type(x) is int and x == 0 and not allowzero else x for axis, x in enumerate(numbers(shape))]


def squeezed(shape: Shape, axes: Value) -> list[int]:
    """Return a shape without some axes, by default all of extent 1."""
    dropped = [n for n, extent in enumerate(shape) if extent == 1] if axes is None else numbers(axes)
    return [extent for n, extent in enumerate(shape) if n not in dropped and n - len(shape) not in dropped]


def unsqueezed(shape: Shape, axes: Value) -> list[int]:
    """Return a shape with new axes of extent 1."""
    added, extents = numbers(axes), iter(shape)
    rank = len(shape) + len(added)
    return [1 if n in added or n - rank in added else next(extents) for n in range(rank)]


def slices(rank: int, starts: Value, ends: Value, axes: Value = None, steps: Value = None) -> tuple[slice, ...]:
    """Return the index that Slice stands for."""
    index, count = [slice(None)] * rank, len(numbers(starts))
    parts = numbers(axes) or range(count), numbers(starts), numbers(ends), numbers(steps) or [1] * count
    for axis, start, end, step in zip(*parts, strict=True):
        is_open = type(end) is not Size and (end >= _FAR if step > 0 else end <= -_FAR)
        index[axis] = slice(start, None if is_open else end, step)
    return tuple(index)


reads("Identity", settings=[0])(lambda x: x)
reads("Shape", settings=[0])(lambda x, start=0, end=None: known(x.shape[start:end]))
reads("Size", settings=[0])(lambda x: known([math.prod(x.shape)]).reshape(()))
reads("Reshape", settings=[1])(lambda x, shape, allowzero=0: x.reshape(reshaped(x.shape, shape, allowzero)))
reads("Squeeze", settings=[1])(lambda x, axes=None: x.reshape(squeezed(x.shape, axes)))
reads("Unsqueeze", settings=[1])(lambda x, axes: x.reshape(unsqueezed(x.shape, axes)))
reads("Flatten")(lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))
reads("Transpose")(lambda x, perm=None: movement.transpose(x, perm))
reads("Concat")(lambda *xs, axis: movement.concat(xs, axis))
reads("Tile", settings=[1])(lambda x, repeats: movement.tile(x, numbers(repeats)))
reads("Expand", settings=[1])(lambda x, shape: x.broadcast_to(broadcast_shapes(x.shape, tuple(numbers(shape)))))
reads("GatherElements")(lambda x, indices, axis=0: gathering.gather_elements(x, axis, indices))
reads("NonZero")(lambda x: data_dependent.nonzero(x).T)


@reads("Constant")
def _constant(
    value: Any = None, value_float: Any = None, value_floats: Any = None, value_int: Any = None, value_ints: Any = None
) -> np.ndarray:
    if value is not None:
        return value
    is_float = value_float is not None or value_floats is not None
    (given,) = (x for x in (value_float, value_floats, value_int, value_ints) if x is not None)
    return np.array(given, np.float32 if is_float else INT64)


@reads("ConstantOfShape", settings=[0])
def _constant_of_shape(shape: Value, value: np.ndarray | None = None) -> Tensor:
    return Tensor(np.float32(0) if value is None else value.reshape(())).broadcast_to(numbers(shape))


@reads("Range", settings=[0, 1, 2])
def _range(start: Value, limit: Value, delta: Value, stash_type: int = 1) -> Tensor:
    dtype = dtype_of(as_tensor(start))
    first, last, step = (number(x) for x in (start, limit, delta))
    count = -((first - last) // step) if isinstance(step, int) else math.ceil((last - first) / step)
    counts = creation.counting(max(count, 0), dtype=INT64 if isinstance(step, int) else np.dtype(np.float64))
    return convert(counts * step + first, dtype)


@reads("Slice", settings=[1, 2, 3, 4])
def _slice(x: Tensor, starts: Value, ends: Value, axes: Value = None, steps: Value = None) -> Tensor:
    return x[slices(x.ndim, starts, ends, axes, steps)]


@reads("Split", settings=[1])
def _split(x: Tensor, split: Value = None, axis: int = 0, num_outputs: int = 0, *, outputs: int) -> list[Tensor]:
    ends = itertools.accumulate(numbers(split) or [-(-x.shape[axis] // outputs)] * outputs, initial=0)
    return [movement.slice_along(x, axis % x.ndim, start, end) for start, end in itertools.pairwise(ends)]


@reads("Pad", settings=[1, 3])
def _pad(x: Tensor, pads: Value, value: Value = None, axes: Value = None, mode: str = "constant") -> Tensor:
    given, widths = numbers(pads), [(0, 0)] * x.ndim
    for place, axis in enumerate(numbers(axes) or range(x.ndim)):
        widths[axis] = given[place], given[place + len(given) // 2]
    if mode != "constant" or min(given, default=0) >= 0:
        return pad_axes(x, widths, _PAD_MODES[mode], 0 if value is None else value)
    for limit in (max, min):  # What is cut off at one end may reach into what is added at the other.
        x = pad_axes(
            x, [(limit(before, 0), limit(after, 0)) for before, after in widths], value=0 if value is None else value
        )
    return x


@reads("Gather", settings=[1])
def _gather(x: Tensor, indices: Value, axis: int = 0) -> Tensor:
    if isinstance(indices, np.ndarray) and not indices.ndim:  # A slice needs no check at run time.
        return x[(*[slice(None)] * (axis % x.ndim), number(indices))]
    return gathering.gather(x, as_tensor(indices), axis)


@reads("GatherND")
def _gather_nd(x: Tensor, indices: Tensor, batch_dims: int = 0) -> Tensor:
    batch = [creation.counting(x.shape[axis], indices.ndim - 2 - axis) for axis in range(batch_dims)]
    return x[(*batch, *movement.unstack(indices, -1))]


def _scattered(scatter: Callable[..., Tensor], x: Tensor, updates: Tensor, reduction: str) -> Tensor:
    if reduction != "mean":
        return scatter(x, updates, _COMBINERS[reduction])
    counts = scatter(creation.ones_like(x), creation.ones_like(updates), "add")
    return scatter(x, updates, "add").div(counts, rounding_mode=None if x.is_floating_point() else "floor")


@reads("ScatterElements Scatter")
def _scatter_elements(x: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, reduction: str = "none") -> Tensor:
    return _scattered(lambda base, *how: scattering.scatter_elements(base, axis, indices, *how), x, updates, reduction)


@reads("ScatterND")
def _scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, reduction: str = "none") -> Tensor:
    extents = as_tensor(known(x.shape[: indices.shape[-1]]))
    points = select(indices < 0, indices + extents, indices)
    return _scattered(lambda base, *how: scattering.scatter_points(base, points, *how), x, updates, reduction)


@reads("Trilu")
def _trilu(x: Tensor, k: Value = None, upper: int = 1) -> Tensor:
    above = creation.counting(x.shape[-1]) - creation.counting(x.shape[-2], 1) - (0 if k is None else k)
    return select(above >= 0 if upper else above <= 0, x, creation.zeros((), x.dtype))


@reads("OneHot", settings=[1])
def _one_hot(indices: Tensor, depth: Value, values: Tensor, axis: int = -1) -> Tensor:
    count, places = int(number(depth)), movement.expand_dims(convert(indices, INT64), axis)
    classes = creation.counting(count, indices.ndim - axis % places.ndim)
    return select(select(places < 0, places + count, places) == classes, values[1], values[0])


@reads("DepthToSpace")
def _depth_to_space(x: Tensor, blocksize: int, mode: str = "DCR") -> Tensor:
    (batch, channels, height, width), block = x.shape, (blocksize, blocksize)
    depth = channels // blocksize**2
    parts, order = ((*block, depth), (0, 3, 4, 1, 5, 2)) if mode == "DCR" else ((depth, *block), (0, 1, 4, 2, 5, 3))
    return x.reshape(batch, *parts, height, width).transpose(order).reshape(batch, depth, height * blocksize, -1)


@reads("SpaceToDepth")
def _space_to_depth(x: Tensor, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, channels, height, width = x.shape
    blocks = x.reshape(batch, channels, height // blocksize, blocksize, width // blocksize, blocksize)
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    return blocks.transpose(order).reshape(batch, -1, height // blocksize, width // blocksize)
