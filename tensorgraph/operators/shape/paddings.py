"""Padding: with a constant, or with copies of a tensor's own elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ...compiler.ir import primitives as p
from ...compiler.ir.ranges import between, counted
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import Operand, as_tensor, in_dtype
from ...frontend.tensor.tensor import Tensor, dtype_of
from ..arguments import extents, one_of, pairs, positive
from ..composition import operator
from .movement import broadcast_to, concat, reshape, slice_at


def _border(x: Tensor, axis: int, before: int, after: int, mode: str) -> Tensor:
    """Extend one axis with copies of its own elements."""
    extent = x.shape[axis]
    most = {"reflect": extent - 1, "replicate": math.inf if extent else 0}.get(mode, extent)
    if before > most or after > most:
        raise operator_error(ValueError, f"axis {axis} of shape {x.shape} is too short for {before, after} of {mode}")
    if mode == "replicate":
        head, tail = (
            broadcast_to(slice_at(x, axis, counted(edge, 1)), (*x.shape[:axis], width, *x.shape[axis + 1 :]))
            for edge, width in ((0, before), (extent - 1, after))
        )
    elif mode == "circular":
        head, tail = slice_at(x, axis, counted(extent - before, before)), slice_at(x, axis, counted(0, after))
    else:
        skipped = int(mode == "reflect")  # The edge itself.
        head = slice_at(x, axis, counted(before - 1 + skipped, before, -1))
        tail = slice_at(x, axis, counted(extent - 1 - skipped, after, -1))
    return concat([head, x, tail], axis)


def _cropped(x: Tensor, widths: Sequence[Sequence[int]]) -> Tensor:
    for axis, (before, after) in enumerate(widths):
        if before < 0 or after < 0:
            start, stop = max(-before, 0), x.shape[axis] - max(-after, 0)
            if stop < start:
                raise operator_error(ValueError, f"padding {before, after} removes more than shape {x.shape} holds")
            x = slice_at(x, axis, between(start, stop))
    return x


def pad_axes(x: Tensor, widths: Sequence[Sequence[int]], mode: str = "constant", value: Operand = 0) -> Tensor:
    """Add (before, after) to each axis, or crop by a negative width. The modes are `pad`'s, and "symmetric"."""
    if len(widths) != x.ndim:
        raise operator_error(ValueError, f"needs a pair of widths for each axis of shape {x.shape}, not {widths}")
    added = tuple((max(before, 0), max(after, 0)) for before, after in widths)
    if mode == "constant" or not any(map(any, added)):
        return apply(p.pad, _cropped(x, widths), reshape(in_dtype(value, dtype_of(x)), ()), widths=added)
    # A circle closes around what is kept, while a mirror also shows what is cropped.
    x = _cropped(x, widths) if mode == "circular" else x
    for axis, pair in enumerate(added):
        x = _border(x, axis, *pair, mode) if any(pair) else x
    return x if mode == "circular" else _cropped(x, widths)


@operator
def pad(input_x: Operand, padding: Sequence[int], mode: str = "constant", value: Operand | None = None) -> Tensor:
    """Add a border. `padding` is (before, after) for the last axis, then for the one before it, and so on."""
    x, amounts = as_tensor(input_x), extents(padding, "padding")
    if one_of(mode, "mode", "constant", "reflect", "replicate", "circular") != "constant" and value is not None:
        raise operator_error(ValueError, f"mode {mode!r} takes no value")
    if len(amounts) % 2 or len(amounts) > 2 * x.ndim:
        raise operator_error(ValueError, f"padding {amounts} must hold a pair for some of the axes of shape {x.shape}")
    widths = [(0, 0)] * (x.ndim - len(amounts) // 2) + list(zip(amounts[-2::-2], amounts[::-2], strict=True))
    return pad_axes(x, widths, mode, 0 if value is None else value)


@operator
def mirror_pad(input_x: Operand, paddings: Any, mode: str) -> Tensor:
    """Mirror (before, after) elements at the ends of each axis. "SYMMETRIC" repeats the edge; "REFLECT" does not."""
    mode = one_of(mode, "mode", "REFLECT", "SYMMETRIC")
    return pad_axes(as_tensor(input_x), pairs(paddings, "paddings"), mode.lower())


@operator
def padding(x: Operand, pad_dim_size: int = 8) -> Tensor:
    """Extend a last axis of extent 1 with zeros."""
    x = as_tensor(x)
    if x.shape[-1:] != (1,):
        raise operator_error(ValueError, f"the last axis of shape {x.shape} must have extent 1")
    return pad(x, (0, positive(pad_dim_size, "pad_dim_size") - 1))
