"""Choosing the codes and scales of a compressed matrix."""

import math

import numpy as np

from ...compiler.ir.compressed import Layout
from ...compiler.ir.node import Shape
from ...kernels.language.dtypes import float_limits, named

_GROUP = 32
_LEAST_GROUP = 8  # Below this the scales take too much room.
_MOST_INT4_GROUP = 128  # Beyond this, 16 levels are too few.
_BLOCK = 1 << 16  # So many elements are encoded at a time, so that the temporaries stay in the cache.
# The codes that int4 tries for a group's largest element. Beyond -8 it is clipped, which gives the others finer steps.
_INT4_TRIALS = -8.0, -7.0, 7.0, -7.5, -8.5, -9.0, -7.75, -8.25, -6.5, 7.4
_LEAST_IMPORTANCE = 0.2  # That of a 0, where a group's largest element has 1 more.


def layout_for(format: str, shape: Shape, dtype: np.dtype) -> Layout:
    """Return a matrix's layout. Its group is the divisor of a row's length that is nearest to 32.

    Where that gives int4 no small group of an even length, the format is int8.
    """
    rows, columns = shape
    if format == "bfloat16":
        return Layout(format, rows, columns, columns, dtype)
    groups = [group for group in range(min(_LEAST_GROUP, columns), columns + 1) if columns % group == 0]
    if format == "int4" and (even := [group for group in groups if group % 2 == 0 and group <= _MOST_INT4_GROUP]):
        groups = even
    else:
        format = "int8"
    return Layout(format, rows, columns, min(groups, key=lambda group: abs(math.log(group / _GROUP))), dtype)


def encoded(name: str, matrix: np.ndarray, layout: Layout) -> list[np.ndarray]:
    """Return the parts for a matrix. Raise ValueError, with its name, if it has an element that they cannot hold."""
    parts = [np.empty(shape, dtype) for shape, dtype in layout.part_types]
    step = max(1, _BLOCK // layout.columns)
    largest = min(float(float_limits(dtype).max) for dtype in (layout.dtype, named("bfloat16")))
    for start in range(0, layout.rows, step):
        rows = matrix[start : start + step]
        with np.errstate(all="ignore"):
            block = rows.astype(np.float32)
            if not (is_finite := np.isfinite(block)).all():
                raise ValueError(f"cannot compress {name!r}, which holds {rows[~is_finite][0]}")
            pieces = [block.clip(-largest, largest)] if len(parts) == 1 else _in_groups(block, layout, largest)
        for part, piece in zip(parts, pieces, strict=True):
            part[start : start + step] = piece.reshape(-1, *part.shape[1:])
    return parts


def _in_groups(block: np.ndarray, layout: Layout, largest: float) -> list[np.ndarray]:
    """Return the codes and scales of some rows. No element expands to more than `largest`."""
    groups = np.ascontiguousarray(block.reshape(-1, layout.group).T)  # One in each column, for long inner loops.
    high, low = groups.max(0), groups.min(0)
    if layout.format == "int8":
        lowest, highest, scales = -127, 127, np.maximum(high, -low) / 127
    else:
        peaks = np.where(high > -low, high, low)
        lowest, highest, scales = -8, 7, peaks * _best_int4_scales(groups / np.where(peaks, peaks, 1))
    scales = scales.astype(named("bfloat16")).astype(np.float32) + 0  # Without a -0.0.
    divisors = np.where(scales, scales, np.inf)
    most = np.floor(largest / np.abs(scales, dtype=np.float64)).astype(np.float32)
    codes = np.rint(groups / divisors).clip(np.maximum(lowest, -most), np.minimum(highest, most)).astype(np.int8)
    if layout.format == "int4":
        first, second = np.split(codes, 2)
        codes = (first & 15) | (second << 4)
    return [codes.T, scales]


def _best_int4_scales(groups: np.ndarray) -> np.ndarray:
    """Return for each column, whose largest element is 1, the scale with the least squared error among some trials.

    The errors of large elements count more. Otherwise the search shrinks those, which costs a network accuracy.
    """
    importance = groups * groups + _LEAST_IMPORTANCE
    best, best_gain = np.zeros((2, groups.shape[1]), np.float32)
    for trial in _INT4_TRIALS:
        codes = np.rint(groups * trial).clip(-8, 7)
        weighted = codes * importance
        overlap = np.einsum("ij,ij->j", weighted, groups)
        # Least squares gives the scale for these codes, and by how much it lowers the error from that of zeros.
        scales = overlap / np.maximum(np.einsum("ij,ij->j", weighted, codes), 1)
        gain = scales * overlap
        best, best_gain = np.where(gain > best_gain, scales, best), np.maximum(gain, best_gain)
    return best
