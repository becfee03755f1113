"""Pools that are given the result's extents. Window i of n over e elements is [floor(ie / n), ceil((i + 1)e / n))."""

from __future__ import annotations

import math
from typing import Any

from ...compiler.ir.node import Shape
from ...errors import operator_error
from ...frontend.tensor.promotion import INT32, INT64, Operand, as_tensor, convert, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.sizes import exact_quotient, known_factor
from ..arguments import check_rank, flag, positive
from ..composition import operator
from ..index.gathering import gather
from ..math.logic import select
from ..shape.creation import counting
from . import sliding_windows
from .pooling import maxima, places_of_maxima
from .window_geometry import Frame, frame_of


def wanted_extents(output_size: Any, rank: int) -> tuple[int | None, ...]:
    """Check an output size, in which None stands for the input's extent."""
    given = output_size.tolist() if hasattr(output_size, "tolist") else output_size
    entries = given if isinstance(given, tuple | list) else [positive(given, "output_size")] * rank
    if len(entries) != rank:
        raise operator_error(ValueError, f"output_size must be an int or hold {rank} entries, not {given}")
    return tuple(None if entry is None else positive(entry, "output_size") for entry in entries)


def _counts(x: Tensor, output_size: Any, rank: int) -> Shape:
    check_rank(x.shape, "the input", rank + 1, rank + 2)
    if 0 in x.shape[-rank:]:
        raise operator_error(ValueError, f"cannot pool an empty axis of shape {x.shape}")
    return tuple(
        count or extent for count, extent in zip(wanted_extents(output_size, rank), x.shape[-rank:], strict=True)
    )


def _bounds(extent: int, count: int) -> tuple[Tensor, Tensor, int]:
    """Return the starts and the ends of the windows as columns, and a length that none exceeds."""
    numbers, common = counting(count, 1), math.gcd(known_factor(extent), known_factor(count))
    longest = -(-(extent + count - common) // count)
    return numbers * extent // count, ((numbers + 1) * extent + count - 1) // count, longest


def _sources(extent: int, count: int) -> Tensor:
    """Return the places of each window in turn. A short window repeats its last."""
    starts, ends, longest = _bounds(extent, count)
    return (starts + counting(longest)).minimum(ends - 1).reshape(-1)


def _side_by_side(x: Tensor, counts: Shape) -> tuple[Tensor, Frame]:
    """Copy elements so that the windows have one size and do not overlap."""
    for axis, count in enumerate(counts, x.ndim - len(counts)):
        if exact_quotient(x.shape[axis], count) is None:
            x = gather(x, _sources(x.shape[axis], count), axis)
    lengths = tuple(extent // count for extent, count in zip(x.shape[-len(counts) :], counts, strict=True))
    return x, frame_of(len(counts), 1, None)._replace(sizes=lengths, strides=lengths)


@operator
def adaptive_averages(input: Operand, output_size: Any, rank: int) -> Tensor:
    """Return each window's mean."""
    x = as_tensor(input)
    counts = _counts(x, output_size, rank)
    spread, frame = _side_by_side(widened(x), counts)
    population: Any = 1
    for axis, (extent, count) in enumerate(zip(x.shape[-rank:], counts, strict=True)):
        if exact_quotient(extent, count) is None:
            starts, ends, longest = _bounds(extent, count)
            column = (-1,) + (1,) * (rank - 1 - axis)
            spread = select((starts + counting(longest) < ends).reshape(column), spread, 0)
            population = population * (ends - starts).reshape(column)
        else:
            population = population * (extent // count)
    return convert(
        sliding_windows.window_sums(spread, frame.sizes, frame.strides, frame.dilations) / population, dtype_of(x)
    )


@operator
def adaptive_maxima(input: Operand, output_size: Any, rank: int, return_indices: bool = False) -> Any:
    """Return each window's maximum, and on request its place in C order within its channel."""
    x = as_tensor(input)
    counts, space = _counts(x, output_size, rank), x.shape[-rank:]
    spread, frame = _side_by_side(x, counts)
    values = maxima(spread, frame)
    if not flag(return_indices, "return_indices"):
        return values
    dtype = INT32 if rank == 3 else INT64  # As in MindSpore.
    origins = _side_by_side(counting(math.prod(space), dtype=dtype).reshape(space), counts)[0]
    return values, gather(origins.reshape(-1), places_of_maxima(spread, frame), 0)


@operator
def adaptive_avg_pool1d(input: Operand, output_size: Any) -> Tensor:
    """Average the last axis down to `output_size`."""
    return adaptive_averages(input, output_size, 1)


@operator
def adaptive_avg_pool2d(input: Operand, output_size: Any) -> Tensor:
    """Average the last two axes down to `output_size`, in which None keeps an extent."""
    return adaptive_averages(input, output_size, 2)


@operator
def adaptive_avg_pool3d(input: Operand, output_size: Any) -> Tensor:
    """Average the last three axes down to `output_size`, in which None keeps an extent."""
    return adaptive_averages(input, output_size, 3)


@operator
def adaptive_max_pool1d(input: Operand, output_size: Any) -> Tensor:
    """Bring the last axis down to `output_size` by maxima."""
    return adaptive_maxima(input, output_size, 1)


@operator
def adaptive_max_pool2d(input: Operand, output_size: Any, return_indices: bool = False) -> Any:
    """Bring the last two axes down to `output_size` by maxima. On request, also return their places."""
    return adaptive_maxima(input, output_size, 2, return_indices)


@operator
def adaptive_max_pool3d(input: Operand, output_size: Any, return_indices: bool = False) -> Any:
    """Bring the last three axes down to `output_size` by maxima. On request, also return their places."""
    return adaptive_maxima(input, output_size, 3, return_indices)
