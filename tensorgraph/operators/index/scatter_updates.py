"""Scatters that write their result into the Parameter that they are given, and return it.

Updates are applied in order and never race, so the options that ask for a lock change nothing.
"""

from __future__ import annotations

from ...frontend.tensor.promotion import Operand, as_tensor
from ...frontend.tensor.tensor import Tensor
from ..arguments import check_rank
from ..assignment import assign
from ..math.logic import select
from ..shape.arranging import ravel
from ..shape.creation import integer_tensor, zeros
from .indexing import checked_index
from .scattering import place_slices, scatter_points, scatter_slices


def _written(variable: Tensor, result: Tensor) -> Tensor:
    assign(variable, result)
    return result  # Unlike what `assign` returns, this has a gradient.


def scatter_update(input_x: Tensor, indices: Operand, updates: Operand) -> Tensor:
    """Put updates in the rows of a Parameter that `indices` names."""
    return _written(input_x, scatter_slices(input_x, indices, updates, "set"))


def scatter_nd_update(input_x: Tensor, indices: Operand, updates: Operand, use_locking: bool = False) -> Tensor:
    """Put updates in what `gather_nd` would pick from a Parameter."""
    return _written(input_x, scatter_points(input_x, indices, updates, "set"))


def scatter_add(input_x: Tensor, indices: Operand, updates: Operand) -> Tensor:
    """Add updates to the rows of a Parameter that `indices` names."""
    return _written(input_x, scatter_slices(input_x, indices, updates, "add"))


def scatter_nd_add(input_x: Tensor, indices: Operand, updates: Operand, use_locking: bool = False) -> Tensor:
    """Add updates to what `gather_nd` would pick from a Parameter."""
    return _written(input_x, scatter_points(input_x, indices, updates, "add"))


def scatter_sub(input_x: Tensor, indices: Operand, updates: Operand) -> Tensor:
    """Subtract updates from the rows of a Parameter that `indices` names."""
    return _written(input_x, scatter_slices(input_x, indices, updates, "sub"))


def scatter_nd_sub(input_x: Tensor, indices: Operand, updates: Operand, use_locking: bool = False) -> Tensor:
    """Subtract updates from what `gather_nd` would pick from a Parameter."""
    return _written(input_x, scatter_points(input_x, indices, updates, "sub"))


def scatter_mul(input_x: Tensor, indices: Operand, updates: Operand) -> Tensor:
    """Multiply by updates the rows of a Parameter that `indices` names."""
    return _written(input_x, scatter_slices(input_x, indices, updates, "mul"))


def scatter_nd_mul(input_x: Tensor, indices: Operand, updates: Operand, use_locking: bool = False) -> Tensor:
    """Multiply by updates what `gather_nd` would pick from a Parameter."""
    return _written(input_x, scatter_points(input_x, indices, updates, "mul"))


def scatter_div(input_x: Tensor, indices: Operand, updates: Operand) -> Tensor:
    """Divide by updates the rows of a Parameter that `indices` names."""
    return _written(input_x, scatter_slices(input_x, indices, updates, "div"))


def scatter_nd_div(input_x: Tensor, indices: Operand, updates: Operand, use_locking: bool = False) -> Tensor:
    """Divide by updates what `gather_nd` would pick from a Parameter."""
    return _written(input_x, scatter_points(input_x, indices, updates, "div"))


def scatter_max(input_x: Tensor, indices: Operand, updates: Operand) -> Tensor:
    """Raise to at least the updates the rows of a Parameter that `indices` names."""
    return _written(input_x, scatter_slices(input_x, indices, updates, "maximum"))


def scatter_nd_max(input_x: Tensor, indices: Operand, updates: Operand, use_locking: bool = False) -> Tensor:
    """Raise to at least the updates what `gather_nd` would pick from a Parameter."""
    return _written(input_x, scatter_points(input_x, indices, updates, "maximum"))


def scatter_min(input_x: Tensor, indices: Operand, updates: Operand) -> Tensor:
    """Lower to at most the updates the rows of a Parameter that `indices` names."""
    return _written(input_x, scatter_slices(input_x, indices, updates, "minimum"))


def scatter_nd_min(input_x: Tensor, indices: Operand, updates: Operand, use_locking: bool = False) -> Tensor:
    """Lower to at most the updates what `gather_nd` would pick from a Parameter."""
    return _written(input_x, scatter_points(input_x, indices, updates, "minimum"))


def index_add(
    x: Tensor, indices: Operand, y: Operand, axis: int, use_lock: bool = True, check_index_bound: bool = True
) -> Tensor:
    """Add y to a Parameter's slices along an axis. The indices are always checked."""
    check_rank(as_tensor(indices).shape, "indices", 1)
    return _written(x, scatter_slices(x, indices, y, "add", axis))


def update_cache(input_x: Tensor, indices: Operand, updates: Operand, max_num: int) -> Tensor:
    """Put updates in rows of a Parameter, skipping indices outside range(max_num). Return a single zero."""
    rows = ravel(integer_tensor(indices, "indices"))
    is_used = (rows >= 0) & (rows < max_num)
    checked_index(select(is_used, rows, 0), len(input_x))
    assign(input_x, place_slices(input_x, select(is_used, rows, -1), updates, 0, "set"))
    return zeros(1, input_x.dtype)


def inplace_index_add(var: Tensor, indices: Operand, updates: Operand, axis: int) -> Tensor:
    """Add updates to a Parameter's slices along an axis."""
    return index_add(var, indices, updates, axis)
