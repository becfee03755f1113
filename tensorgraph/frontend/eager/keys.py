"""The key under which a call of an operator is cached: its arguments as one flat tuple, with types for tensors.

Each argument starts with a tag. After a tensor's come its shape and dtype; after a container's, its length and then its
items; after any other's, its value. So the arguments can be built again from the key.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from types import EllipsisType, FunctionType, NoneType
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ...compiler.ir.node import Primitive, Shape
from ...compiler.program.versions import LEAST_EXTENT
from ...dtype import Number
from ...errors import is_ours
from ..tensor.parameter import Parameter
from ..tensor.tensor import Tensor

Key: TypeAlias = tuple[Any, ...]
Class = TypeVar("Class", bound=type)

_MOST_ITEMS = 4096  # In one container.
_MOST_NUMBERS = 12  # A longer list of numbers is data, and no setting.
KEYWORDS = None, None  # Comes before the dict of keyword arguments, if there are any.
_FLOATS = float, np.floating

# The types whose values count as a whole, by equality.
WHOLE: set[type] = {bool, int, str, range, type, NoneType, EllipsisType, Primitive, *Number.__subclasses__()}


class Uncacheable(Exception):  # noqa: N818
    """A call must run as plain Python, since no graph can stand for it."""


def setting(kind: Class) -> Class:
    """Mark a class of hashable, checked settings, so that operators can take its objects as arguments."""
    WHOLE.add(kind)
    return kind


def encode(values: Any, key: list[Any], tensors: list[Tensor]) -> None:
    """Add some values to a key, and the tensors in them to a list."""
    for value in values:
        kind = type(value)
        if kind in WHOLE:
            key += kind, value
        elif issubclass(kind, Tensor):
            held = value._value
            key += Parameter if issubclass(kind, Parameter) else Tensor, held.shape, held.dtype
            tensors.append(value)
        elif issubclass(kind, _FLOATS):
            # Only the text tells -0.0 from 0.0, and finds a NaN equal to itself.
            key += kind, value if value and value == value else str(value)
        elif kind is tuple or kind is list or _is_named_tuple(kind):
            if len(value) > _MOST_NUMBERS and (len(value) > _MOST_ITEMS or {int, float}.issuperset(map(type, value))):
                raise Uncacheable
            key += kind, len(value)
            encode(value, key, tensors)
        elif kind is slice:
            key += kind, 3
            encode((value.start, value.stop, value.step), key, tensors)
        elif kind is dict:
            key += kind, 2 * len(value)
            encode((*value, *value.values()), key, tensors)
        elif issubclass(kind, np.dtype | np.integer | np.bool_) or _is_our_function(value):
            key += kind, value
        else:
            raise Uncacheable


def _is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def _is_our_function(value: Any) -> bool:
    return type(value) is FunctionType and is_ours(value.__code__) and not value.__closure__


class Outline(NamedTuple):
    """A key, parted into what all calls of a *family* share, and the numbers in which they may differ."""

    family: Hashable
    ints: list[int]
    floats: list[float]
    elements: int  # Of its largest tensor, or its largest int.


def _is_open(number: int) -> bool:
    return LEAST_EXTENT <= abs(number) < 1 << 31


def _is_float(kind: type | None) -> bool:
    return kind is not None and issubclass(kind, _FLOATS)


def outline_of(key: Key) -> Outline:
    """Return the outline of some encoded arguments. A Parameter's shape never varies, so it is the family's."""
    family, ints, floats, elements, tokens = list[Any](), list[int](), list[float](), 0, iter(key)
    for kind, value in zip(tokens, tokens, strict=True):
        if kind is Tensor or kind is Parameter:
            elements = max(elements, math.prod(value))
            if kind is Tensor:
                ints += [extent for extent in value if extent >= LEAST_EXTENT]
                value = tuple([extent if extent < LEAST_EXTENT else None for extent in value])
            family.append(next(tokens))
        elif kind is int and _is_open(value):
            ints.append(value)
            elements, value = max(elements, abs(value)), "+" if value > 0 else "-"
        elif kind not in WHOLE and _is_float(kind):
            floats.append(kind(value))
            value = None
        family += kind, value
    return Outline(tuple(family), ints, floats, elements)


def decode(
    key: Key, ints: Sequence[int], floats: Sequence[Any], tensor_for: Callable[[type, Shape, np.dtype], Tensor]
) -> tuple[list[Any], dict[str, Any]]:
    """Return the arguments that a key encodes, with other numbers in the places of its outline's."""
    tokens, unused_ints, unused_floats = iter(key), iter(ints), iter(floats)

    def value_of(kind: type, tokens: Iterator[Any]) -> Any:
        value = next(tokens)
        if kind is Tensor or kind is Parameter:
            shape = tuple(
                next(unused_ints) if kind is Tensor and extent >= LEAST_EXTENT else extent for extent in value
            )
            return tensor_for(kind, shape, next(tokens))
        if kind not in WHOLE and issubclass(kind, tuple | list | slice | dict):
            items = [value_of(next(tokens), tokens) for _ in range(value)]
            if kind is dict:
                return dict(zip(items[: value // 2], items[value // 2 :], strict=True))
            return kind(items) if kind in (tuple, list) else kind(*items)
        return (
            next(unused_ints) if kind is int and _is_open(value) else next(unused_floats) if _is_float(kind) else value
        )

    args: list[Any] = []
    for kind in tokens:
        if kind is None:
            next(tokens)
            return args, value_of(next(tokens), tokens)
        args.append(value_of(kind, tokens))
    return args, {}
