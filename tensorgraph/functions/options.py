"""Checking the modes, counts and widths that the array operators take."""

from typing import Any

from ..errors import operator_error
from ..ir.node import Shape
from .arguments import integer, integers, one_axis


def one_of(value: Any, name: str, *choices: str) -> str:
    """Return an argument that must be one of some words."""
    if not isinstance(value, str) or value not in choices:
        kind = ValueError if isinstance(value, str) else TypeError
        raise operator_error(kind, f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def at_least(value: Any, name: str, least: int) -> int:
    """Return an argument that must be an integer of some size."""
    number = integer(value, name)
    if number < least:
        raise operator_error(ValueError, f"{name} must be at least {least}, not {number}")
    return number


def positive(value: Any, name: str) -> int:
    """Return an argument that must be a positive integer."""
    return at_least(value, name, 1)


def per_axis(value: Any, name: str, count: int, least: int = 1) -> tuple[int, ...]:
    """Return an integer for each of `count` axes, given one for all or one for each."""
    numbers = tuple(at_least(number, name, least) for number in integers(value, name))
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
    return tuple(per_axis(row, name, 2, least=0) for row in rows)


def distinct_axes(value: Any, shape: Shape, new: int = 0) -> tuple[int, ...]:
    """Return axes of `shape`, with `new` more, in the order given. None may come twice."""
    axes = tuple(one_axis(axis, shape, new) for axis in integers(value, "axis"))
    if len(set(axes)) < len(axes):
        raise operator_error(ValueError, f"axes {value} name one axis of shape {shape} twice")
    return axes


def check_rank(shape: Shape, name: str, least: int, most: float | None = None) -> None:
    """Refuse an operand unless it has `least` axes, or up to `most` if that is given."""
    if not least <= len(shape) <= (least if most is None else most):
        wanted = least if most is None else f"{least} to {most}" if isinstance(most, int) else f"at least {least}"
        raise operator_error(ValueError, f"the rank of {name} must be {wanted}, but its shape is {shape}")
