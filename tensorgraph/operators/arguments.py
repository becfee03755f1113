"""Checking arguments. Each check returns the argument in its plain form, or raises an error that names it."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..compiler.ir.node import Shape
from ..errors import operator_error
from ..frontend.tensor.extremes import unpaired
from ..kernels.language.dtypes import kind_of
from ..kernels.language.sizes import Size

Axes: TypeAlias = int | Sequence[int] | None


def integer(value: Any, name: str) -> int:
    """Return an argument that must be an integer."""
    if isinstance(value, bool) or not hasattr(type(value), "__index__"):
        raise operator_error(TypeError, f"{name} must be an int, not {value!r}")
    return operator.index(value)


def extent(value: Any, name: str, least: int | None = None) -> int:
    """Like `integer`, or `at_least`, for an operator that can work with a size. The others pin one."""
    number = value if type(value) is Size else integer(value, name)
    if least is not None and number < least:  # type: ignore[operator]
        raise operator_error(ValueError, f"{name} must be at least {least}, not {number}")
    return number  # type: ignore[return-value]


def extents(value: Any, name: str) -> tuple[int, ...]:
    """Like `integers`, for an operator that can work with sizes."""
    return integers(value, name, extent)


def integers(value: Any, name: str, check: Callable[[Any, str], int] = integer) -> tuple[int, ...]:
    """Return an argument that must be an integer or a sequence of them."""
    if type(value) is int:
        return (value,)
    if type(value) is tuple and set(map(type, value)) == {int}:
        return value
    if getattr(value, "ndim", 0):
        value = value.tolist()
    items = value if isinstance(unpaired(value), tuple | list | range) else [value]
    return tuple(check(item, name) for item in items)


def spread_out(arguments: tuple[Any, ...]) -> Any:
    """Return the sequence that a method was given, either whole or as several arguments."""
    return arguments[0] if len(arguments) == 1 else arguments


def sizes(value: Any, name: str = "shape") -> Shape:
    """Return an argument that must be a shape."""
    shape = extents(value, name)
    if any(number < 0 for number in shape):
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


def of_type(value: Any, name: str, *kinds: type) -> Any:
    """Return an argument that must have one of some types. A bool does not count as an int."""
    if not isinstance(value, kinds) or (isinstance(value, bool) and bool not in kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise operator_error(TypeError, f"{name} must be of type {wanted}, not {value!r}")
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
    if unknown := sorted(aliases.keys() - {"dim", "keepdim", "keep_dims"}):
        raise operator_error(TypeError, f"does not support the argument {unknown[0]!r}")
    if "dim" in aliases and axis is not None:
        raise operator_error(TypeError, "takes axis or dim, not both")
    return aliases.get("dim", axis), flag(aliases.get("keepdim", aliases.get("keep_dims", keepdims)), "keepdims")


# Modes, counts and widths


def one_of(value: Any, name: str, *choices: str) -> str:
    """Return an argument that must be one of some words."""
    if not isinstance(value, str) or value not in choices:
        kind = ValueError if isinstance(value, str) else TypeError
        raise operator_error(kind, f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def check_device(device: str | None) -> None:
    """Accept MindSpore's names of devices. A tensor moves to the context's device when it is first used."""
    if device is not None:
        one_of(device.lower() if isinstance(device, str) else device, "device", "cpu", "gpu", "ascend", "npu")


def at_least(value: Any, name: str, least: int) -> int:
    """Return an argument that must be an integer of some size."""
    number = integer(value, name)
    if number < least:
        raise operator_error(ValueError, f"{name} must be at least {least}, not {number}")
    return number


def between(value: Any, name: str, least: int, most: int) -> int:
    """Return an argument that must be an integer from `least` to `most`."""
    number = integer(value, name)
    if not least <= number <= most:
        raise operator_error(ValueError, f"{name} must be between {least} and {most}, not {number}")
    return number


def positive(value: Any, name: str) -> int:
    """Return an argument that must be a positive integer."""
    return at_least(value, name, 1)


def per_axis(
    value: Any, name: str, count: int, least: int = 1, check: Callable[..., int] = at_least
) -> tuple[int, ...]:
    """Return an integer for each of `count` axes, given one for all or one for each."""
    numbers = tuple(check(number, name, least) for number in extents(value, name))
    if len(numbers) not in (1, count):
        raise operator_error(ValueError, f"{name} must hold 1 or {count} integers, not {numbers}")
    return numbers * count if len(numbers) == 1 else numbers


def pairs(value: Any, name: str) -> tuple[tuple[int, ...], ...]:
    """Return an argument that must be a sequence of (before, after), neither of them negative."""
    rows = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(rows, tuple | list) or not all(isinstance(row, tuple | list) for row in rows):
        raise operator_error(TypeError, f"{name} must be a sequence of pairs, not {rows!r}")
    if any(len(row) != 2 for row in rows):
        raise operator_error(ValueError, f"{name} must be a sequence of pairs, not {rows!r}")
    return tuple(per_axis(row, name, 2, least=0, check=extent) for row in rows)


def distinct_axes(value: Any, shape: Shape, new: int = 0) -> tuple[int, ...]:
    """Return axes of `shape`, with `new` more, in the order given. None may come twice."""
    axes = tuple(one_axis(axis, shape, new) for axis in integers(value, "axis"))
    if len(set(axes)) < len(axes):
        raise operator_error(ValueError, f"axes {value} name one axis of shape {shape} twice")
    return axes


def check_rank(shape: Shape, name: str, least: int, most: float | None = None) -> None:
    """Refuse an operand unless it has `least` axes, or up to `most` if that is given."""
    if not least <= len(shape) <= (least if most is None else most):
        wanted = str(least)
        if most is not None:
            wanted = f"{least} to {most}" if isinstance(most, int) else f"at least {least}"
        raise operator_error(ValueError, f"the rank of {name} must be {wanted}, but its shape is {shape}")


# Real numbers


def _is_real_scalar(value: Any) -> bool:
    """Tell whether a value is a NumPy integer or float. A bfloat16 is one, though it is no `np.number`."""
    return isinstance(value, np.generic) and kind_of(value.dtype) in "iuf"


def real(value: Any, name: str) -> float:
    """Return an argument that must be a number."""
    if isinstance(value, bool) or not (isinstance(value, int | float) or _is_real_scalar(value)):
        raise operator_error(TypeError, f"{name} must be a number, not {value!r}")
    return float(value)


def within(value: Any, name: str, low: float, high: float, ends: str = "[]") -> float:
    """Return a number that must lie in an interval. `ends` holds its two brackets."""
    number = real(value, name)
    is_above_low = number >= low if ends[0] == "[" else number > low
    is_below_high = number <= high if ends[1] == "]" else number < high
    if not (is_above_low and is_below_high):
        raise operator_error(ValueError, f"{name} must lie in {ends[0]}{low}, {high}{ends[1]}, not at {value}")
    return number


def not_negative(value: Any, name: str) -> float:
    """Return a number that must be finite and at least 0."""
    return within(value, name, 0, math.inf, "[)")


def above_zero(value: Any, name: str) -> float:
    """Return a number that must be finite and above 0."""
    return within(value, name, 0, math.inf, "()")


def floating(value: Any, name: str) -> Any:
    """Return an argument for which MindSpore refuses an int."""
    if isinstance(value, int):
        raise operator_error(TypeError, f"{name} must be a float, not {value!r}")
    return value
