"""Checking the axes and shapes that operators take."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from ..errors import operator_error
from ..ir.node import Shape

Axes: TypeAlias = int | Sequence[int] | None


def integer(value: Any, name: str) -> int:
    """Return an argument that must be an integer."""
    if isinstance(value, bool) or not hasattr(type(value), "__index__"):
        raise operator_error(TypeError, f"{name} must be an int, not {value!r}")
    return operator.index(value)


def integers(value: Any, name: str) -> tuple[int, ...]:
    """Return an argument that must be an integer or a sequence of them."""
    if type(value) is int:
        return (value,)
    if type(value) is tuple and set(map(type, value)) == {int}:
        return value
    if getattr(value, "ndim", 0):
        value = value.tolist()
    return tuple(integer(item, name) for item in (value if isinstance(value, tuple | list | range) else [value]))


def spread_out(arguments: tuple[Any, ...]) -> Any:
    """Return the sequence that a method was given, either whole or as several arguments."""
    return arguments[0] if len(arguments) == 1 else arguments


def sizes(value: Any, name: str = "shape") -> Shape:
    """Return an argument that must be a shape."""
    shape = integers(value, name)
    if min(shape, default=0) < 0:
        raise operator_error(ValueError, f"{name} {shape} has a negative entry")
    return shape


def one_axis(axis: Any, shape: Shape, new: int = 0) -> int:
    """Return an axis of `shape`, with `new` more axes, counted from the front."""
    number, rank = integer(axis, "axis"), len(shape) + new
    if not -rank <= number < rank:
        raise operator_error(ValueError, f"axis {number} is out of range for shape {shape}")
    return number % rank


def reduced_axes(axis: Axes, shape: Shape) -> tuple[int, ...]:
    """Return the axes to reduce, in order. None and () both mean all, and a 0-d tensor accepts 0 and -1."""
    if type(axis) is int and -len(shape) <= axis < len(shape):
        return (axis % len(shape),)
    given = () if axis is None else integers(axis, "axis")
    if not given or (not shape and given in ((0,), (-1,))):
        return tuple(range(len(shape)))
    axes = sorted(one_axis(number, shape) for number in given)
    if len(set(axes)) < len(axes):
        raise operator_error(ValueError, f"axis {given} names an axis of shape {shape} twice")
    return tuple(axes)


def flag(value: Any, name: str) -> bool:
    """Return an argument that must be a bool."""
    if not isinstance(value, bool):
        raise operator_error(TypeError, f"{name} must be a bool, not {value!r}")
    return value


def either(default: Any = None, **spellings: Any) -> Any:
    """Return the argument that was given under one of its names, and refuse two. None stands for not given."""
    given = [name for name, value in spellings.items() if value is not None]
    if len(given) > 1:
        raise operator_error(TypeError, f"takes {given[0]} or {given[1]}, not both")
    return spellings[given[0]] if given else default


def axis_options(axis: Axes, keepdims: Any, aliases: dict[str, Any]) -> tuple[Axes, bool]:
    """Return a reduction's axis and keepdims, under whichever of MindSpore's spellings they came."""
    if not aliases and type(keepdims) is bool:
        return axis, keepdims
    for name in aliases.keys() - {"dim", "keepdim", "keep_dims"}:
        raise operator_error(TypeError, f"does not support the argument {name!r}")
    if "dim" in aliases and axis is not None:
        raise operator_error(TypeError, "takes axis or dim, not both")
    return aliases.get("dim", axis), flag(aliases.get("keepdim", aliases.get("keep_dims", keepdims)), "keepdims")
