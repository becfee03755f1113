"""NumPy's indexing, for reading and assigning, and the unchecked gathers and scatters beneath it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...compiler.ir import primitives as p
from ...compiler.ir.node import Shape
from ...compiler.ir.ranges import count_of, counted, sliced, whole
from ...compiler.ir.reference import take_slice
from ...compiler.ir.types import broadcast_shapes
from ...errors import operator_error
from ...frontend.tensor.dispatch import apply, array_to_overwrite, write, write_slice
from ...frontend.tensor.extremes import unpaired
from ...frontend.tensor.promotion import BOOL, INT64, Operand, as_tensor, constant, convert, in_dtype
from ...frontend.tensor.recording import array_of
from ...frontend.tensor.tensor import Tensor, dtype_of
from ...frontend.tensor.views import base_of, viewing_index
from ...kernels.backend import on_host
from ...kernels.language.dtypes import compute_dtype, is_floating, is_integral, kind_of
from ...kernels.language.sizes import Size, is_same
from ..composition import operator
from ..host import require_range


def _reshaped(x: Tensor, shape: Sequence[int]) -> Tensor:
    return x if is_same(x.shape, tuple(shape)) else apply(p.reshape, x, shape=tuple(shape))


def _spread(x: Tensor, shape: Shape) -> Tensor:
    return x if is_same(x.shape, shape) else apply(p.broadcast, x, shape=shape)


def checked_index(index: Operand, extent: int, negative: bool = True, within: tuple[Any, ...] = ()) -> Tensor:
    """Return positions in range(extent) as int64, or raise. If allowed, a negative one counts from the end.

    `within` names the axis for an error: a text, and what goes into each `%s` in that.
    """
    given = as_tensor(index)
    if not is_integral(dtype_of(given)):
        raise operator_error(TypeError, f"an index must hold integers, not {dtype_of(given)}")
    axis, *details = within or ("an axis of extent %s", extent)
    if given.size and not extent:
        raise operator_error(IndexError, f"every index is out of range for {axis % tuple(details)}")
    if given.size:
        require_range(
            given, -extent * int(negative), extent, IndexError, f"index {{}} is out of range for {axis}", *details
        )
    positions = convert(given, INT64)
    if not negative or kind_of(dtype_of(given)) == "u":
        return positions
    return apply(p.select, positions < 0, positions + extent, positions)


def take_along(x: Tensor, index: Tensor, axis: int) -> Tensor:
    """Pick elements along an axis, by an index of x's rank. The other axes broadcast. Outside the axis lies 0."""
    return apply(p.gather, x, convert(index, INT64), axis=axis)


def take(x: Tensor, index: Tensor, axis: int) -> Tensor:
    """Pick slices along an axis, in whose place the index's axes come. Outside the axis lies 0."""
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    picked = take_along(x, _reshaped(index, (*[1] * len(before), index.size, *[1] * len(after))), axis)
    return _reshaped(picked, (*before, *index.shape, *after))


def scatter_along(base: Tensor, index: Tensor, updates: Operand, axis: int, combine: str) -> Tensor:
    """Return `base` with updates where `take_along` would read: in order, and dropping those outside the axis."""
    dtype, shape = dtype_of(base), (*base.shape[:axis], index.shape[axis], *base.shape[axis + 1 :])
    if dtype == BOOL:
        combine = {"add": "maximum", "mul": "minimum"}.get(combine, combine)
    wide = compute_dtype(dtype) if combine in ("add", "mul") else dtype
    operands = convert(base, wide), convert(index, INT64), _spread(convert(in_dtype(updates, dtype), wide), shape)
    return convert(apply(p.scatter, *operands, axis=axis, combine=combine), dtype)


def true_positions(mask: Tensor) -> Tensor:
    """Return the places in C order of the true elements. A plan holds for one count of them."""
    flags = _reshaped(convert(mask, BOOL), (mask.size,))
    if not mask.size:
        return apply(p.iota, size=0, dtype=INT64)
    counts = apply(p.scan, convert(flags, INT64), axis=0, combine="add")
    slots = apply(p.select, flags, counts - 1, constant(-1, INT64))
    found = apply(p.iota, size=int(counts[-1]), dtype=INT64)
    return scatter_along(found, slots, apply(p.iota, size=mask.size, dtype=INT64), 0, "set")


class _Index(NamedTuple):
    """A parsed index: first a slice, then a pick by integer tensors along some axes of that."""

    ranges: tuple[range, ...]
    picks: dict[int, Tensor]  # Checked positions, by axis. They broadcast against each other.
    shape: Shape  # Of the result.
    place: int  # How many of the axes that are not picked come before the picks' axes in the result.


def _part(item: Any) -> Any:
    """Return a part of an index as None, Ellipsis, a slice, an int, or a tensor of integers or bools."""
    if item is None or item is Ellipsis or type(item) in (int, slice, Size):
        return item
    if isinstance(item, np.integer):
        return int(item)
    if not isinstance(item, Tensor | np.ndarray | list | tuple | range | bool | np.bool_):
        if hasattr(type(item), "__index__"):
            return item.__index__()
        raise operator_error(
            TypeError, f"an index must be an int, a slice, None, ... or a tensor, not {type(item).__name__}"
        )
    tensor = as_tensor(list(item) if isinstance(item, range) else item)
    if is_floating(dtype_of(tensor)) and (tensor.size or not isinstance(item, Sequence)):
        raise operator_error(IndexError, f"an index must hold integers or bools, not {dtype_of(tensor)}")
    return convert(tensor, INT64) if is_floating(dtype_of(tensor)) else tensor


def _is_mask(item: Any) -> bool:
    return isinstance(item, Tensor) and dtype_of(item) == BOOL


def _parts(index: Any, shape: Shape) -> list[Any]:
    """Return an index's parts. Ellipsis stays, but is followed by the slices that it stands for."""
    if type(index) is list and any(item is None or item is Ellipsis or type(item) is slice for item in index):
        index = tuple(index)  # As in MindSpore. No array of positions could be meant.
    items = [_part(item) for item in (index if isinstance(unpaired(index), tuple) else [index])]
    ellipses = [place for place, item in enumerate(items) if item is Ellipsis]
    named = sum(item.ndim if _is_mask(item) else item is not None and item is not Ellipsis for item in items)
    if len(ellipses) > 1:
        raise operator_error(IndexError, "an index may hold only one ...")
    if named > len(shape):
        raise operator_error(IndexError, f"an index of {named} axes has too many parts for shape {shape}")
    place = ellipses[0] + 1 if ellipses else len(items)
    return [*items[:place], *[slice(None)] * (len(shape) - named), *items[place:]]


def _parse(items: list[Any], shape: Shape) -> _Index:
    ranges: list[range] = []
    picks: dict[int, Tensor] = {}
    result: list[int] = []
    picked_shapes: list[Shape] = []
    places: list[tuple[int, int, int]] = []  # Of each int and tensor: in the index, in the result, among the axes.
    for number, item in enumerate(items):
        axis = len(ranges)
        if item is None:
            result.append(1)
        elif isinstance(item, slice):
            ranges.append(sliced(shape[axis], item))
            result.append(count_of(ranges[-1]))
        elif item is not Ellipsis:
            places.append((number, len(result), axis))
            if isinstance(item, int):
                if not -shape[axis] <= item < shape[axis]:
                    raise operator_error(IndexError, f"index {item} is out of range for axis {axis} of shape {shape}")
                ranges.append(counted(item + shape[axis] if item < 0 else item, 1))
                continue
            if _is_mask(item):
                _check_mask(item, axis, shape)
                positions = true_positions(item)
                own = [positions // math.prod(item.shape[n + 1 :]) % item.shape[n] for n in range(item.ndim)]
            else:
                positions = checked_index(item, shape[axis], within=("axis %s of shape %s", axis, shape))
                own = [positions]
            picked_shapes.append(positions.shape)
            picks.update(enumerate(own, axis))
            ranges += whole(shape[axis : axis + len(own)])
    # As in NumPy, the picks' axes take the place of neighbouring parts, and otherwise come first.
    _, in_result, place = places[0] if places and places[-1][0] - places[0][0] < len(places) else (0, 0, 0)
    if picked_shapes:
        try:
            result[in_result:in_result] = picked = broadcast_shapes(*picked_shapes)
        except ValueError:
            raise operator_error(IndexError, f"indices of shapes {picked_shapes} do not broadcast") from None
        picks = {axis: _spread(positions, picked) for axis, positions in picks.items()}
    if not picks and not math.prod(result) and all(map(count_of, ranges)):  # A false 0-d mask.
        return _Index((range(0),) * len(ranges), {}, tuple(result), 0)
    simple = tuple(x if x.step == 1 or count_of(x) not in (0, 1) else counted(x.start, count_of(x)) for x in ranges)
    return _Index(simple, picks, tuple(result), place)


def _check_mask(mask: Tensor, axis: int, shape: Shape) -> None:
    if mask.shape != shape[axis : axis + mask.ndim]:
        raise operator_error(IndexError, f"a mask of shape {mask.shape} does not fit shape {shape} from axis {axis}")


def _merged(view: Tensor, index: _Index) -> tuple[Tensor, Tensor, tuple[int, ...]]:
    """Return a view as (before, picked, after), the positions along the middle axis, and the order of its axes."""
    others = [axis for axis in range(view.ndim) if axis not in index.picks]
    groups = others[: index.place], list(index.picks), others[index.place :]
    order = tuple(axis for group in groups for axis in group)
    moved = view if order == tuple(range(view.ndim)) else apply(p.transpose, view, order=order)
    (_, positions), *rest = index.picks.items()
    for axis, more in rest:
        positions = positions * view.shape[axis] + more
    extents = [math.prod(view.shape[axis] for axis in group) for group in groups]
    return _reshaped(moved, extents), _reshaped(positions, (1, positions.size, 1)), order


def _selected(x: Tensor, index: _Index) -> Tensor:
    if not math.prod(index.shape):
        return apply(p.broadcast, constant(0, dtype_of(x)), shape=index.shape)
    view = apply(p.slice_, x, ranges=index.ranges)
    if index.picks:
        view = take_along(*_merged(view, index)[:2], axis=1)
    return _reshaped(view, index.shape)


@viewing_index
@operator
def getitem(x: Tensor, index: Any) -> Tensor:
    """Return x[index]."""
    return _selected(x, _parse(_parts(index, x.shape), x.shape))


def setitem(x: Tensor, index: Any, value: Operand) -> None:
    """Give x a new value, in which x[index] is `value`. Arrays and tensors taken from x earlier stay as they are."""
    parsed, new = _assignment(x, index, value)
    if parsed is None:
        write(x, new)
    elif len(parsed.picks) == 1 and (array := array_to_overwrite(x)) is not None:
        axis, positions, updates = _along_one_axis(parsed, new)
        picked: Any = (*[slice(None)] * axis, on_host(array_of(positions)).ravel())
        take_slice(array, parsed.ranges)[picked] = on_host(array_of(updates))
    else:
        write_slice(x, _box(x, parsed, new), parsed.ranges)
    if origin := base_of(x)._picked_from:
        source, source_index = origin
        setitem(source, source_index, base_of(x))


def updated(x: Tensor, index: Any, value: Operand) -> Tensor:
    """Return x with `value`, in x's dtype, in the place of x[index]. Of repeated positions the last counts."""
    parsed, new = _assignment(x, index, value)
    return new if parsed is None else apply(p.update_slice, x, _box(x, parsed, new), ranges=parsed.ranges)


def _assignment(x: Tensor, index: Any, value: Operand) -> tuple[_Index | None, Tensor]:
    """Return an assignment's index, and its value in the shape that that picks; or None, and all of x's new value."""
    items, new = _parts(index, x.shape), _in_dtype_of(x, value)
    if (mask := _whole_mask(items, x.shape, new)) is not None:
        return None, apply(p.select, mask, _reshaped(new, ()), x)
    parsed = _parse(items, x.shape)
    extra = new.ndim - len(parsed.shape)
    fitted = _reshaped(new, new.shape[extra:]) if extra > 0 and new.shape[:extra] == (1,) * extra else new
    pairs = zip(reversed(fitted.shape), reversed(parsed.shape), strict=False)
    if fitted.ndim > len(parsed.shape) or any(extent not in (1, wanted) for extent, wanted in pairs):
        raise operator_error(ValueError, f"cannot write shape {new.shape} into shape {parsed.shape}")
    if not math.prod(parsed.shape):
        return None, x
    return parsed, _spread(fitted, parsed.shape)


def _along_one_axis(index: _Index, new: Tensor) -> tuple[int, Tensor, Tensor]:
    """Return the one axis that is picked, and the positions and the new values as a scatter along it takes them."""
    ((axis, positions),) = index.picks.items()
    others = [count_of(each) for other, each in enumerate(index.ranges) if other != axis]
    lined_up = _reshaped(new, (*others[: index.place], positions.size, *others[index.place :]))
    if index.place != axis:
        order = [other for other in range(len(index.ranges)) if other != index.place]
        lined_up = apply(p.transpose, lined_up, order=(*order[:axis], index.place, *order[axis:]))
    return (
        axis,
        _reshaped(positions, [positions.size if other == axis else 1 for other in range(lined_up.ndim)]),
        lined_up,
    )


def _box(x: Tensor, index: _Index, new: Tensor) -> Tensor:
    """Return what the slice of x at an index's ranges holds after an assignment."""
    if not index.picks:
        return _reshaped(new, tuple(map(count_of, index.ranges)))
    view = apply(p.slice_, x, ranges=index.ranges)
    if len(index.picks) == 1:  # Without a reshape around it, the scatter can work in place.
        axis, positions, updates = _along_one_axis(index, new)
        return scatter_along(view, positions, updates, axis, "set")
    base, positions, order = _merged(view, index)
    box = scatter_along(base, positions, _reshaped(new, (base.shape[0], positions.size, base.shape[2])), 1, "set")
    box = _reshaped(box, [view.shape[axis] for axis in order])
    return apply(p.transpose, box, order=tuple(map(order.index, range(view.ndim))))


def _in_dtype_of(x: Tensor, value: Operand) -> Tensor:
    if isinstance(value, list | tuple):  # Straight to the dtype, without a stop at float32.
        return Tensor(value, dtype_of(x))
    return in_dtype(value, dtype_of(x))


def _whole_mask(items: list[Any], shape: Shape, value: Tensor) -> Tensor | None:
    """Return the mask of an assignment of one value that needs no count, and so suits every mask and vmap."""
    parts = [item for item in items if item is not Ellipsis]
    named = [axis for axis, item in enumerate(parts) if not (isinstance(item, slice) and item == slice(None))]
    if value.size != 1 or len(named) != 1 or not _is_mask(mask := parts[named[0]]):
        return None
    _check_mask(mask, named[0], shape)
    return _reshaped(mask, (*mask.shape, *[1] * (len(parts) - named[0] - 1)))
