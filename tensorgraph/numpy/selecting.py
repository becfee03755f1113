"""Picking elements, finding positions, sorting and sets."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import operator_error
from ..frontend.functional.vmap import vmap
from ..frontend.tensor.promotion import BOOL, INT32, convert
from ..frontend.tensor.tensor import Tensor, dtype_of
from ..operators.arguments import at_least, check_rank, integers, one_axis, one_of, sizes
from ..operators.assignment import stop_gradient
from ..operators.index import data_dependent, gathering, indexing
from ..operators.math import logic, sorting
from ..operators.shape import diagonals, movement
from ..operators.shape.creation import integer_tensor
from .creating import arange, zeros_like
from .operands import ArrayLike, _common, _flat_or_along, _operands, asarray


def take(a: ArrayLike, indices: ArrayLike, axis: int | None = None, mode: str = "clip") -> Tensor:
    """Pick along an axis, by default of the flattened tensor. Indices out of range "clip", "wrap" or "raise"."""
    return gathering.take_with_mode(asarray(a), asarray(indices), axis, mode)


def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: int | None) -> Tensor:
    """Pick an element along an axis for each index. The other axes broadcast against each other."""
    (x, along), index = _flat_or_along(arr, axis), asarray(indices)
    check_rank(index.shape, "indices", x.ndim)
    along = one_axis(along, x.shape)
    return indexing.take_along(x, indexing.checked_index(index, x.shape[along]), along)


def choose(a: ArrayLike, choices: Any, mode: str = "clip") -> Tensor:
    """At each place, take the element of that one of `choices` whose number `a` holds there."""
    index = asarray(a)
    return gathering.choose(convert(index, INT32) if dtype_of(index) == BOOL else index, _common(*choices), mode)


def where(condition: ArrayLike, x: ArrayLike = None, y: ArrayLike = None) -> Any:
    """Take x where the condition is nonzero, and y elsewhere. Alone, do as `nonzero`."""
    if x is None and y is None:
        return nonzero(condition)
    if x is None or y is None:
        raise operator_error(ValueError, "takes both x and y, or neither")
    return logic.select(asarray(condition, BOOL), *_operands(x, y))


def select(condlist: Any, choicelist: Any, default: ArrayLike = 0) -> Tensor:
    """At each place, take the choice of the first condition that holds there, or else the default."""
    if not 0 < len(condlist) == len(choicelist):
        raise operator_error(ValueError, f"got {len(condlist)} conditions for {len(choicelist)} choices")
    *choices, result = _common(*choicelist, default)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        result = where(condition, choice, result)
    return result


def piecewise(x: ArrayLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Tensor:
    """Apply the elementwise function, or take the value, of the last condition that holds. One more is the default."""
    x = asarray(x)
    is_single = not isinstance(condlist, list | tuple) and asarray(condlist).ndim <= x.ndim
    conditions = [condlist] if is_single else list(condlist)
    if len(funclist) - len(conditions) not in (0, 1):
        raise operator_error(ValueError, f"got {len(funclist)} functions for {len(conditions)} conditions")
    owner = zeros_like(x, INT32) + len(conditions)
    for number, condition in enumerate(conditions):
        owner = where(condition, number, owner)
    result = zeros_like(x)
    for number, piece in enumerate(funclist):
        # Outside its piece a function may have no derivative, which must not reach x.
        own = where(owner == number, x, stop_gradient(x))
        result = where(owner == number, asarray(piece(own, *args, **kw) if callable(piece) else piece, x.dtype), result)
    return result


def apply_along_axis(func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any) -> Tensor:
    """Replace each vector along an axis by the function's result for it. The function runs once, under `vmap`."""
    x = asarray(arr)
    axis = one_axis(axis, x.shape)
    rows = x.moveaxis(axis, -1)
    leading = rows.shape[:-1]
    results = vmap(lambda row: asarray(func1d(row, *args, **kwargs)))(rows.reshape(math.prod(leading), x.shape[axis]))
    order = (*range(axis), *range(len(leading), len(leading) + results.ndim - 1), *range(axis, len(leading)))
    return movement.transpose(movement.reshape(results, leading + results.shape[1:]), order)


def apply_over_axes(func: Callable[[Tensor, int], Tensor], a: ArrayLike, axes: int | Sequence[int]) -> Tensor:
    """Apply `func(a, axis)` for each axis in turn, putting back an axis that it removes."""
    x = asarray(a)
    for axis in [one_axis(axis, x.shape) for axis in integers(axes, "axes")]:
        result = asarray(func(x, axis))
        check_rank(result.shape, "the function's result", x.ndim - 1, x.ndim)
        x = result if result.ndim == x.ndim else movement.expand_dims(result, axis)
    return x


def nonzero(a: ArrayLike) -> tuple[Tensor, ...]:
    """Return the int64 coordinates of the nonzero elements, as a vector for each axis."""
    return data_dependent.nonzero(asarray(a), as_tuple=True)


def argwhere(a: ArrayLike) -> Tensor:
    """Return a row of int64 coordinates for each nonzero element."""
    return data_dependent.argwhere(asarray(a))


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """Replace two axes by a last one that runs along one of their diagonals."""
    return diagonals.diagonal(asarray(a), offset, axis1, axis2)


def _matrices(value: ArrayLike) -> Tensor:
    x = asarray(value)
    return movement.broadcast_to(x, x.shape * 2) if x.ndim == 1 else x


def tril(m: ArrayLike, k: int = 0) -> Tensor:
    """Zero what lies above diagonal k of the last two axes. A vector stands for each row of a square."""
    return diagonals.tril(_matrices(m), k)


def triu(m: ArrayLike, k: int = 0) -> Tensor:
    """Zero what lies below diagonal k of the last two axes. A vector stands for each row of a square."""
    return diagonals.triu(_matrices(m), k)


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """Return the rows and the columns of the places on and below diagonal k."""
    return movement.unstack(diagonals.tril_indices(n, n if m is None else m, k, dtype=INT32))


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """Return the rows and the columns of the places on and above diagonal k."""
    return movement.unstack(diagonals.triu_indices(n, n if m is None else m, k, dtype=INT32))


def tril_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Tensor, ...]:
    """Return `tril_indices` for a matrix's shape."""
    check_rank(shape := asarray(arr).shape, "arr", 2)
    return tril_indices(shape[0], k, shape[1])


def triu_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Tensor, ...]:
    """Return `triu_indices` for a matrix's shape."""
    check_rank(shape := asarray(arr).shape, "arr", 2)
    return triu_indices(shape[0], k, shape[1])


def diag_indices(n: int, ndim: int = 2) -> tuple[Tensor, ...]:
    """Return the index of the main diagonal of `ndim` axes of extent n."""
    return tuple(arange(at_least(n, "n", 0)) for _ in range(at_least(ndim, "ndim", 0)))


def _direction(order: str) -> int:
    return 1 if one_of(order, "order", "C", "F") == "C" else -1


def unravel_index(indices: ArrayLike, shape: int | Sequence[int], order: str = "C") -> tuple[Tensor, ...]:
    """Return the coordinates of flat positions in a shape, as a tensor for each axis."""
    step = _direction(order)
    return movement.unstack(data_dependent.unravel_index(asarray(indices), sizes(shape)[::step]))[::step]


def ravel_multi_index(multi_index: Any, dims: int | Sequence[int], mode: Any = "clip", order: str = "C") -> Tensor:
    """Return the flat positions of coordinates. Those out of range "clip", "wrap" or "raise", axis by axis."""
    shape = sizes(dims, "dims")
    modes = [mode] * len(shape) if isinstance(mode, str) else mode
    if not len(multi_index) == len(modes) == len(shape):
        raise operator_error(ValueError, f"needs coordinates and a mode for each axis of shape {shape}")
    position = asarray(0)
    for index, extent, rule in list(zip(multi_index, shape, modes, strict=True))[:: _direction(order)]:
        position = position * extent + gathering.in_range(integer_tensor(asarray(index), "multi_index"), extent, rule)
    return convert(position, INT32) if math.prod(shape) <= 2**31 else position


def sort(a: ArrayLike, axis: int | None = -1) -> Tensor:
    """Sort along an axis; with None, the flattened tensor."""
    return sorting.sort(*_flat_or_along(a, axis))[0]


def argsort(a: ArrayLike, axis: int | None = -1) -> Tensor:
    """Return the int32 positions that sort an axis, stably."""
    return sorting.argsort(*_flat_or_along(a, axis))


def searchsorted(a: ArrayLike, v: ArrayLike, side: str = "left", sorter: ArrayLike = None) -> Tensor:
    """Return the int32 position at which each value belongs in a sorted vector."""
    check_rank(asarray(a).shape, "a", 1)
    return sorting.searchsorted(*_operands(a, v), out_int32=True, side=side, sorter=sorter)


def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Tensor:
    """Return the number of each element's bin, among edges that either rise or fall."""
    edges, side = asarray(bins), "left" if right else "right"
    rising = searchsorted(edges, x, side)
    return (
        where(edges[0] > edges[-1], edges.size - searchsorted(edges[::-1], x, side), rising) if edges.size else rising
    )


def unique(x: ArrayLike, return_inverse: bool = False) -> Any:
    """Return the distinct elements in order of first appearance, and on request where each element is among them."""
    values, inverse = data_dependent.unique(asarray(x).ravel())
    return (values, inverse) if return_inverse else values


def isin(element: ArrayLike, test_elements: ArrayLike, invert: bool = False) -> Tensor:
    """Tell for each element whether it is among the test elements."""
    x, members = _common(element, test_elements)
    members = sort(members, None)
    is_found = take(members, searchsorted(members, x)) == x if members.size else zeros_like(x, BOOL)
    return ~is_found if invert else is_found


def in1d(ar1: ArrayLike, ar2: ArrayLike, invert: bool = False) -> Tensor:
    """Return `isin`, flattened."""
    return isin(ar1, ar2, invert).ravel()


def intersect1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, return_indices: bool = False) -> Any:
    """Return the values that both have, sorted; and on request the first position of each in either."""
    x, y = (operand.ravel() for operand in _common(ar1, ar2))
    values = sort(x) if assume_unique else data_dependent.sorted_unique(x)
    shared = data_dependent.masked_select(values, isin(values, y))
    if not return_indices:
        return shared
    return shared, *(take(argsort(source), searchsorted(sort(source), shared)) for source in (x, y))


def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Tensor:
    """Return the distinct values of the first that the second lacks; sorted, unless assumed to be unique."""
    values = asarray(ar1).ravel() if assume_unique else data_dependent.sorted_unique(asarray(ar1))
    return data_dependent.masked_select(values, isin(values, ar2, invert=True))
