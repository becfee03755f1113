"""Borders, in each of NumPy's modes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import operator_error
from ..frontend.tensor.promotion import FLOAT64, convert
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..kernels.language.dtypes import is_floating
from ..operators.arguments import at_least, one_of, positive
from ..operators.index import indexing
from ..operators.math import reductions, sorting
from ..operators.math.logic import select
from ..operators.shape import movement, paddings
from ..operators.shape.creation import counting
from ..operators.shape.movement import slice_along
from .operands import ArrayLike, asarray

_COPYING = ("edge", "wrap", "reflect", "symmetric")
_STATISTICS = ("maximum", "minimum", "mean", "median")


def _pairs(value: Any, name: str, rank: int) -> list[list[Any]]:
    """Return (before, after) for each axis."""
    try:
        return np.broadcast_to(value.tolist() if isinstance(value, Tensor) else value, (rank, 2)).tolist()
    except ValueError:
        raise operator_error(ValueError, f"{name} {value} gives no pair for each of {rank} axes") from None


def _copied(x: Tensor, axis: int, widths: list[int], mode: str, is_odd: bool) -> Tensor:
    extent, trailing = x.shape[axis], x.ndim - 1 - axis
    places = counting(extent + sum(widths)) - widths[0]
    if mode == "edge" or extent == 1:
        return indexing.take(x, places.clamp(0, extent - 1), axis)
    period = extent - 1 if mode == "reflect" else extent
    laps, within = places // period, places % period
    if mode == "wrap":
        return indexing.take(x, within, axis)
    copies = indexing.take(x, select(laps % 2 == 1, extent - 1 - within, within), axis)
    if not is_odd:
        return copies
    # Two turns about the ends shift the values by twice the rise from the first to the last.
    first, last, laps = slice_along(x, axis, 0, 1), slice_along(x, axis, -1), laps.reshape(-1, *[1] * trailing)
    turned = select(laps % 2 == 1, 2 * last - copies, copies) + convert(laps - laps % 2, dtype_of(x)) * (last - first)
    return select(laps == 0, copies, turned)


def _border(x: Tensor, axis: int, width: int, mode: str, setting: Any) -> Tensor:
    """Return what goes before the start of an axis, or something that broadcasts to it."""
    if mode in ("constant", "empty"):
        return asarray(setting, x.dtype)
    is_float = is_floating(dtype_of(x))
    exact = x if is_float else convert(x, FLOAT64)
    if mode == "linear_ramp":
        steps = counting(width, x.ndim - 1 - axis, dtype_of(exact))
        ramp = setting + steps * ((slice_along(exact, axis, 0, 1) - setting) / max(width, 1))
        return ramp if is_float else ramp.floor()
    length = None if setting is None else positive(setting, "stat_length")
    if mode in ("maximum", "minimum"):
        return (reductions.amax if mode == "maximum" else reductions.amin)(slice_along(x, axis, 0, length), axis, True)
    near = slice_along(exact, axis, 0, length)
    middle = reductions.mean(near, axis, True) if mode == "mean" else sorting.quantile(near, 0.5, axis, True)
    return middle if is_float else middle.round()


def pad(
    arr: ArrayLike,
    pad_width: Any,
    mode: str = "constant",
    stat_length: Any = None,
    constant_values: Any = 0,
    end_values: Any = 0,
    reflect_type: str = "even",
) -> Tensor:
    """Add (before, after) elements to each axis: constants, copies, a ramp, or a statistic of those nearest."""
    x = asarray(arr)
    one_of(mode, "mode", "constant", "empty", "linear_ramp", *_COPYING, *_STATISTICS)
    is_odd = one_of(reflect_type, "reflect_type", "even", "odd") == "odd"
    widths = [[at_least(width, "pad_width", 0) for width in pair] for pair in _pairs(pad_width, "pad_width", x.ndim)]
    if mode == "constant" and not asarray(constant_values).ndim:
        return paddings.pad_axes(x, widths, value=constant_values)
    given = {"constant": constant_values, "empty": 0, "linear_ramp": end_values}.get(mode, stat_length)
    for axis, (pair, settings) in enumerate(zip(widths, _pairs(given, "the mode's setting", x.ndim), strict=True)):
        if not any(pair):
            continue
        if not x.shape[axis] and mode not in ("constant", "empty"):
            raise operator_error(ValueError, f"mode {mode!r} cannot extend the empty axis {axis} of shape {x.shape}")
        if mode in _COPYING:
            x = _copied(x, axis, pair, mode, is_odd)
            continue
        head, tail = (
            convert(_border(side, axis, width, mode, setting), dtype_of(x)).broadcast_to(
                (*x.shape[:axis], width, *x.shape[axis + 1 :])
            )
            for side, width, setting in zip((x, movement.flip(x, [axis])), pair, settings, strict=True)
        )
        x = movement.concat([head, x, movement.flip(tail, [axis])], axis)
    return x
