"""The meanings that take more than one NumPy call. Kernels must agree with them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.language.dtypes import (
    as_array,
    complex_dtype,
    is_complex,
    is_floating,
    is_inexact,
    is_integral,
    kind_of,
    via_dtype,
)

Array = np.ndarray


def in_float64(function: Callable[..., Any]) -> Callable[..., Array]:
    """Make a function of floats work in float64 and round once. Other dtypes are left as they are."""

    def evaluate(*operands: Array, **params: Any) -> Array:
        dtype = operands[0].dtype
        if is_inexact(dtype):
            wide = np.float64 if is_floating(dtype) else np.complex128
            operands = tuple(operand.astype(wide, copy=False) for operand in operands)
        return as_array(function(*operands, **params), dtype)

    return evaluate


def reduce_with(ufunc: np.ufunc) -> Callable[..., Any]:
    """Return the reduction that keeps its operand's dtype and rank."""
    return lambda x, axes: ufunc.reduce(x, axis=axes, dtype=x.dtype, keepdims=True)


def each_element(function: Callable[[float], float]) -> Callable[..., Array]:
    """Apply a function of the `math` module that NumPy lacks."""
    return in_float64(lambda x: np.fromiter(map(function, x.ravel().tolist()), np.float64, x.size).reshape(x.shape))


def sigmoid(x: Array) -> Array:
    """Return 1 / (1 + e**-x), without overflow."""
    decayed = np.exp(np.where(x.real > 0, -x, x))
    return np.where(x.real > 0, 1, decayed) / (1 + decayed)


def divide(x: Array, y: Array) -> Array:
    """Divide. Integers round toward zero, and give 0 for a zero divisor."""
    return np.true_divide(x, y) if is_inexact(x.dtype) else np.floor_divide(np.subtract(x, np.fmod(x, y)), y)


def power(base: Array, exponent: Array) -> Array:
    """Raise to a power. Integers wrap, and a negative exponent gives the true power rounded toward zero."""
    if is_inexact(base.dtype):
        # Given one exponent for all, NumPy takes 0.5 as a square root, which differs at -0.0 and -inf.
        return in_float64(np.power)(*(np.array(operand) for operand in np.broadcast_arrays(base, exponent)))
    is_negative = exponent < 0
    return np.where(is_negative & (np.abs(base) != 1), 0, np.power(base, np.where(is_negative, exponent & 1, exponent)))


def cast(x: Array, dtype: np.dtype) -> Array:
    """Convert. A float goes to an integer by truncation, NaN as 0, and a complex number to its real part.

    It saturates at the limits of int32, int64 and uint64. It reaches the other types through the
    signed one of those that holds them, and then wraps, which is what NumPy does on common hardware.
    """
    if is_complex(x.dtype) and kind_of(dtype) not in "bc":
        x = x.real
    if not is_floating(x.dtype) or not is_integral(dtype):
        return x.astype(via_dtype(dtype)).astype(dtype, copy=False)
    wide = np.dtype(np.int32 if dtype.itemsize < 4 else np.int64 if dtype == np.uint32 else dtype)
    limits, exact = np.iinfo(wide), x.astype(np.float64)
    bound = float(limits.max + 1)
    inside = np.maximum(np.where(exact < bound, exact, 0), limits.min).astype(wide)
    return np.where(exact >= bound, wide.type(limits.max), inside).astype(dtype)


def from_parts(real: Array, imag: Array) -> Array:
    """Return complex numbers. `real + 1j * imag` would make NaN of an infinite part."""
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), complex_dtype(real.dtype))
    result.real, result.imag = real, imag
    return result


def index_for(ranges: tuple[range, ...]) -> Any:
    """Return the index that picks, along each axis, the positions of a range."""
    # A stop of -1 would count from the end.
    return *[slice(x.start, None if x.stop < 0 else x.stop, x.step) if x else slice(0) for x in ranges], ...


def take_slice(array: Array, ranges: tuple[range, ...]) -> Array:
    """Return a view of the positions of some ranges."""
    return array[index_for(ranges)]


def update_slice(base: Array, box: Array, ranges: tuple[range, ...]) -> Array:
    """Return a copy of `base` with `box` at the positions of some ranges."""
    result = base.copy()
    take_slice(result, ranges)[...] = box
    return result


def pad(x: Array, fill: Array, widths: tuple[tuple[int, int], ...]) -> Array:
    """Surround with a border."""
    result = np.full([extent + sum(both) for extent, both in zip(x.shape, widths, strict=True)], fill)
    result[tuple(slice(low, low + extent) for extent, (low, _) in zip(x.shape, widths, strict=True))] = x
    return result


_COMBINERS = {"add": np.add, "mul": np.multiply, "maximum": np.maximum, "minimum": np.minimum}


def gather(x: Array, index: Array, axis: int) -> Array:
    """Pick elements along an axis. A position outside it gives 0."""
    is_inside = index.view(np.uint64) < x.shape[axis]
    if not is_inside.all() or not x.shape[axis]:
        x = np.concatenate([x, np.zeros((*x.shape[:axis], 1, *x.shape[axis + 1 :]), x.dtype)], axis)
        index = np.where(is_inside, index, -1)
    if index.size == index.shape[axis]:
        return x.take(index.ravel(), axis)
    return np.take_along_axis(x, index, axis)


def scatter(base: Array, index: Array, updates: Array, axis: int, combine: str) -> Array:
    """Apply updates one after another. One whose position lies outside the axis is dropped."""
    result, extent = base.copy(), base.shape[axis]
    places = gather(np.arange(base.size).reshape(base.shape), index, axis)
    is_inside = np.broadcast_to(index.view(np.uint64) < extent, updates.shape)
    if combine == "set":
        result.ravel()[places[is_inside]] = updates[is_inside]
    else:
        _COMBINERS[combine].at(result.ravel(), places[is_inside], updates[is_inside])
    return result


def scan(x: Array, axis: int, combine: str) -> Array:
    """Return each element combined with all before it along an axis."""
    return _COMBINERS[combine].accumulate(x, axis, x.dtype)


def window(x: Array, axis: int, size: int, stride: int, dilation: int) -> Array:
    """Return sliding windows along an axis."""
    starts = np.arange(0, x.shape[axis] - (size - 1) * dilation, stride)
    return x.take(starts[:, None] + dilation * np.arange(size), axis)


def shear(x: Array, axis: int, step: int) -> Array:
    """Shift each line along an axis back by `step` times its place on the next axis, and keep what all lines cover."""
    places = np.arange(x.shape[axis + 1])
    starts = np.arange(x.shape[axis] - (len(places) - 1) * step)
    index: Any = *[slice(None)] * axis, starts[:, None] + places * step, places
    return x[index]


def conv(x: Array, w: Array, strides: tuple[int, ...], dilations: tuple[int, ...], widths: Any) -> Array:
    """Correlate each group's channels with its filters."""
    rank, x = len(strides), pad(x, np.zeros((), x.dtype), ((0, 0),) * 3 + widths)
    for axis in reversed(range(rank)):
        x = window(x, 3 + axis, w.shape[3 + axis], strides[axis], dilations[axis])
    patches = x.transpose(0, 1, 2, *range(4, x.ndim, 2), *range(3, x.ndim, 2))
    depth, counts = math.prod(w.shape[2:]), patches.shape[-rank:]
    sums = w.reshape(*w.shape[:2], depth) @ patches.reshape(*x.shape[:2], depth, math.prod(counts))
    return sums.reshape(*sums.shape[:3], *counts)


def argsort(x: Array, axis: int) -> Array:
    """Return the positions that sort an axis, stably and with NaN last."""
    x = x.astype(via_dtype(x.dtype), copy=False)  # With ml_dtypes 0.5, NumPy sorts bfloat16 wrongly.
    # NumPy sorts arrays of no more than 32 axes.
    lines = x.reshape(math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :]))
    return np.argsort(lines, 1, kind="stable").astype(np.int64, copy=False).reshape(x.shape)


def log1p(x: np.ndarray) -> np.ndarray:
    """Return log(1 + x). For a complex x near zero, NumPy's own loses the digits of the real part."""
    result = np.log1p(x)
    if result.dtype.kind != "c":
        return result
    near = np.log1p(x.real * (2 + x.real) + x.imag * x.imag) / 2 + 1j * result.imag
    return np.where(abs(x) < 0.5, near, result).astype(result.dtype)
