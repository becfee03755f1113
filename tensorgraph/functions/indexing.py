"""Basic indexing: integers, slices, None and Ellipsis."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..dispatch import apply
from ..errors import operator_error
from ..ir import primitives as p
from ..ir.node import Shape
from .movement import reshape

if TYPE_CHECKING:
    from .._tensor import Tensor


def _parse(index: Any, shape: Shape) -> tuple[tuple[range, ...], Shape]:
    """Return the positions that an index picks along each axis, and the shape of the result."""
    items = list(index) if isinstance(index, tuple) else [index]
    ellipses = [place for place, item in enumerate(items) if item is Ellipsis]
    unnamed = len(shape) - sum(item is not None for item in items) + len(ellipses)
    if unnamed < 0 or len(ellipses) > 1:
        raise operator_error(IndexError, f"index {index!r} has too many parts for shape {shape}")
    place = ellipses[0] if ellipses else len(items)
    items[place : place + 1] = [slice(None)] * unnamed
    ranges: list[range] = []
    result = []
    for item in items:
        if item is None:
            result.append(1)
            continue
        extent = shape[len(ranges)]
        if isinstance(item, slice):
            ranges.append(range(extent)[item])
            result.append(len(ranges[-1]))
        elif isinstance(item, bool) or not isinstance(item, int | np.integer):
            raise operator_error(TypeError, f"an index must be an int, a slice, None or ..., not {type(item).__name__}")
        elif -extent <= item < extent:
            ranges.append(range(int(item) % extent, int(item) % extent + 1))
        else:
            raise operator_error(IndexError, f"index {item} is out of range for axis {len(ranges)} of shape {shape}")
    return tuple(each if len(each) > 1 else range(each.start, each.start + len(each)) for each in ranges), tuple(result)


def getitem(x: Tensor, index: Any) -> Tensor:
    """Return x[index]."""
    ranges, shape = _parse(index, x.shape)
    return reshape(apply(p.slice_, x, ranges=ranges), shape)
