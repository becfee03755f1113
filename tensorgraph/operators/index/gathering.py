"""Picking elements by index."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.node import Shape
from ...compiler.ir.ranges import whole
from ...compiler.ir.types import broadcast_shapes
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply
from ...frontend.tensor.promotion import INT64, Operand, as_tensor, convert, promote, widened
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...kernels.language.sizes import is_same
from ..arguments import at_least, check_rank, distinct_axes, integer, one_axis, one_of, sizes
from ..assignment import assign, stop_gradient
from ..composition import operator
from ..host import require, with_gradient
from ..math.logic import select
from ..shape.arranging import ravel, repeat_each
from ..shape.creation import counting, integer_tensor, zeros
from ..shape.movement import broadcast_to, expand_dims, reshape, slice_along, stack, unstack
from .indexing import checked_index, scatter_along, take, take_along


@operator
def gather(input_params: Operand, input_indices: Operand, axis: int, batch_dims: int = 0) -> Tensor:
    """Replace an axis by the axes of the indices, of which the first `batch_dims` pair off with the input's."""
    x = as_tensor(input_params)
    axis = one_axis(axis, x.shape)
    index, count = checked_index(as_tensor(input_indices), x.shape[axis]), integer(batch_dims, "batch_dims")
    if not count:
        return take(x, index, axis)
    count += index.ndim * (count < 0)
    if not 0 <= count <= min(axis, index.ndim) or x.shape[:count] != index.shape[:count]:
        raise operator_error(
            ValueError, f"shapes {x.shape} and {index.shape} do not share {batch_dims} batch axes before axis {axis}"
        )
    picked, after = index.shape[count:], x.shape[axis + 1 :]
    lined_up = reshape(index, (*x.shape[:count], *(1,) * (axis - count), math.prod(picked), *(1,) * len(after)))
    return reshape(take_along(x, lined_up, axis), (*x.shape[:axis], *picked, *after))


@operator
def index_select(input: Operand, axis: int, index: Operand) -> Tensor:
    """Return the slices along an axis that a vector of indices names."""
    check_rank(as_tensor(index).shape, "index", 0, 1)
    return gather(input, ravel(index), axis)


def corner(x: Tensor, shape: Shape, free_axis: int | None = None) -> Tensor:
    """Return as much of x, from its start, as an index of `shape` covers. One axis may stay whole."""
    kept = [
        extent if axis == free_axis else wanted
        for axis, (extent, wanted) in enumerate(zip(x.shape, shape, strict=False))
    ]
    if len(shape) != x.ndim or any(wanted > extent for wanted, extent in zip(kept, x.shape, strict=True)):
        raise operator_error(ValueError, f"an index of shape {shape} does not fit shape {x.shape}")
    return x if is_same(tuple(kept), x.shape) else apply(p.slice_, x, ranges=whole(tuple(kept)))


@operator
def gather_elements(input: Operand, dim: int, index: Operand) -> Tensor:
    """Pick an element for each one of `index`, which replaces its own coordinate along `dim`."""
    x, index = as_tensor(input), as_tensor(index)
    axis = one_axis(dim, x.shape)
    return take_along(corner(x, index.shape, axis), checked_index(index, x.shape[axis]), axis)


def gather_d(x: Operand, dim: int, index: Operand) -> Tensor:
    """Pick an element for each one of `index`, which replaces its own coordinate along `dim`."""
    return gather_elements(x, dim, index)


def rows_at(x: Tensor, indices: Operand) -> tuple[Tensor, Tensor]:
    """Merge the axes of x into which the last axis of `indices` points. Return that, and the checked rows meant."""
    coordinates = integer_tensor(indices, "indices")
    if not coordinates.ndim or coordinates.shape[-1] > x.ndim:
        raise operator_error(ValueError, f"indices of shape {coordinates.shape} cannot point into shape {x.shape}")
    depth = coordinates.shape[-1]
    rows = zeros(coordinates.shape[:-1], INT64)
    for coordinate, extent in zip(unstack(coordinates, -1), x.shape, strict=False):
        rows = rows * extent + checked_index(coordinate, extent, negative=False)
    return reshape(x, (math.prod(x.shape[:depth]), *x.shape[depth:])), rows


@operator
def gather_nd(input_x: Operand, indices: Operand) -> Tensor:
    """Pick the elements or slices whose leading coordinates lie along the last axis of `indices`."""
    return take(*rows_at(as_tensor(input_x), indices), 0)


@operator
def take_flat(input: Operand, index: Operand) -> Tensor:
    """Pick elements of the flattened input."""
    return gather(ravel(input), index, 0)


def in_range(index: Tensor, extent: int, mode: str) -> Tensor:
    """Bring int64 indices into range(extent): "wrap" them around, "clip" them, or "raise"."""
    if one_of(mode, "mode", "raise", "wrap", "clip") == "raise" or not extent:
        return checked_index(index, extent, negative=False)
    return index % extent if mode == "wrap" else index.clamp(0, extent - 1)


def take_with_mode(input: Operand, indices: Operand, axis: int | None = None, mode: str = "clip") -> Tensor:
    """Pick along an axis, by default of the flattened input. Negative indices count from the end in every mode."""
    x, index = ravel(input) if axis is None else as_tensor(input), integer_tensor(indices, "indices")
    axis = one_axis(0 if axis is None else axis, x.shape)
    extent = x.shape[axis]
    return take(x, in_range(select((index < 0) & (index >= -extent), index + extent, index), extent, mode), axis)


@operator
def choose(input: Operand, choices: Tensor | Sequence[Operand], mode: str = "clip") -> Tensor:
    """At each place, take the element of that one of `choices` whose number the input holds there."""
    index, options = integer_tensor(input, "the input"), promote(*choices)
    shape = broadcast_shapes(index.shape, *(option.shape for option in options))
    numbers = broadcast_to(in_range(index, len(options), mode), (1, *shape))
    return reshape(take_along(stack([broadcast_to(option, shape) for option in options]), numbers, 0), shape)


@operator
def embedding_lookup(params: Operand, indices: Operand, offset: int) -> Tensor:
    """Return the rows `indices - offset`, and zeros for those that the table does not hold."""
    table = as_tensor(params)
    check_rank(table.shape, "the table", 1, math.inf)
    return take(table, integer_tensor(indices, "indices") - integer_tensor(offset, "offset"), 0)


@operator
def reverse_sequence(x: Operand, seq_lengths: Operand, seq_dim: int, batch_dim: int = 0) -> Tensor:
    """Reverse the first seq_lengths[i] positions along `seq_dim`, for each i along `batch_dim`."""
    x, lengths = as_tensor(x), integer_tensor(seq_lengths, "seq_lengths")
    axis, batch = distinct_axes((seq_dim, batch_dim), x.shape)
    if lengths.shape != (x.shape[batch],):
        raise operator_error(
            ValueError, f"seq_lengths of shape {lengths.shape} does not match axis {batch} of {x.shape}"
        )
    require(
        (lengths >= 0) & (lengths <= x.shape[axis]), ValueError, "length {} does not fit in %s", lengths, x.shape[axis]
    )
    ends = reshape(lengths, [extent if other == batch else 1 for other, extent in enumerate(x.shape)])
    steps = counting(x.shape[axis], x.ndim - 1 - axis)
    return take_along(x, select(steps < ends, ends - 1 - steps, steps), axis)


@operator
def repeat_interleave(input: Operand, repeats: Any, axis: int | None = None) -> Tensor:
    """Repeat each slice along an axis, by default each element. `repeats` is one count for all, or one for each."""
    x = ravel(input) if axis is None else as_tensor(input)
    axis, counts = one_axis(0 if axis is None else axis, x.shape), sizes(repeats, "repeats")
    if len(counts) == 1:
        return repeat_each(x, counts[0], axis)
    if len(counts) != x.shape[axis]:
        raise operator_error(ValueError, f"{len(counts)} repeats do not match axis {axis} of shape {x.shape}")
    return take(x, as_tensor(np.repeat(np.arange(len(counts)), np.array(counts, INT64))), axis)


@operator
def combinations(input: Operand, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Return a row for each way to choose r elements of a vector."""
    x, count = as_tensor(input), at_least(r, "r", 0)
    check_rank(x.shape, "the input", 1)
    if not count:
        return slice_along(x, 0, 0, 0)
    ways = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    return take(x, as_tensor(np.array(list(ways(range(x.size), count)), INT64).reshape(-1, count)), 0)


@operator
def embedding(
    input: Operand,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    """Look up rows of a matrix. Row `padding_idx` gets no gradient; those longer than `max_norm` shrink in place."""
    check_rank(weight.shape, "weight", 2)
    index, count = checked_index(input, weight.shape[0], negative=False), weight.shape[0]
    if max_norm is not None or scale_grad_by_freq:
        uses = scatter_along(zeros(count, INT64), ravel(index), 1, 0, "add")
    if max_norm is not None:
        table = widened(weight)
        norms = abs(table).amax(1) if norm_type == math.inf else (abs(table) ** norm_type).sum(1) ** (1 / norm_type)
        factors = select((uses > 0) & (norms > max_norm), max_norm / (norms + 1e-7), 1)
        assign(weight, convert(table * expand_dims(factors, 1), dtype_of(weight)))
    rows = take(weight, index, 0)
    if scale_grad_by_freq:
        shares = 1 / convert(expand_dims(take(uses, index, 0), -1), dtype_of(rows))
        (rows,) = with_gradient([rows], [rows, shares], lambda gradients, _, inputs: [gradients[0] * inputs[1], None])
    if padding_idx is None:
        return rows
    if not -count <= integer(padding_idx, "padding_idx") < count:
        raise operator_error(ValueError, f"padding_idx {padding_idx} is out of range for {count} rows")
    return select(expand_dims(index == padding_idx % count, -1), stop_gradient(rows), rows)
