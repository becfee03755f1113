"""The base of the built-in transforms, and how a list of operations runs on a row."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..frontend.tensor.tensor import Tensor
from . import config
from ._blocks import as_array, is_picture

Operation = Callable[..., Any]


class Implementation(enum.IntEnum):
    """MindSpore's two versions of a transform, for arrays and for Pillow's images. Here the input's type decides."""

    PY = 0
    C = 1


class RowTransform:
    """A built-in operation. In a pipeline it draws from its stage's random numbers."""

    def _on_row(self, values: Sequence[Any], random: np.random.Generator) -> tuple[Any, ...]:
        raise NotImplementedError

    def __call__(self, *data: Any) -> Any:
        """Transform the values of one row."""
        values = self._on_row(_copies(data), config._random())
        return values[0] if len(values) == 1 else values


class ValueTransform(RowTransform):
    """An operation on one column."""

    def _on_value(self, value: Any, random: np.random.Generator) -> Any:
        raise NotImplementedError

    def _on_row(self, values: Sequence[Any], random: np.random.Generator) -> tuple[Any, ...]:
        return (self._on_value(_only(values, self), random),)

    def __call__(self, data: Any) -> Any:
        """Transform one value."""
        result = self._on_value(_copies([data])[0], config._random())
        return np.asarray(result, order="C") if isinstance(result, np.ndarray) else result


class Transform(ValueTransform):
    """An operation on one column, written for many rows at once."""

    def _apply(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def _on_value(self, value: Any, random: np.random.Generator) -> Any:
        return self._apply(as_array(value, type(self).__name__, copies=False)[None], random)[0, ...]


class Compose:
    """Apply operations one after the other."""

    def __init__(self, transforms: Sequence[Operation]) -> None:
        if not isinstance(transforms, list | tuple):
            raise TypeError(f"Compose: transforms must be a list, not {transforms!r}")
        self.transforms = flattened(transforms, "Compose")

    def __call__(self, *data: Any) -> Any:
        """Transform the values of one row. Arrays come back as Pillow's images only if a built-in step asks for it."""
        values = call_in_turn(self.transforms, data, config._random())
        if not any(map(is_picture, data)) and not any(getattr(step, "to_pil", False) for step in self.transforms):
            values = tuple(np.array(value) if is_picture(value) else value for value in values)
        return values[0] if len(values) == 1 else values


def flattened(operations: Any, caller: str) -> list[Operation]:
    """Return one operation or several as a list, with each Compose opened."""
    found: list[Operation] = []
    for operation in operations if isinstance(operations, list | tuple) else [operations]:
        if not callable(operation):
            raise TypeError(f"{caller}: an operation must be callable, and {operation!r} is not")
        found += operation.transforms if type(operation) is Compose else [operation]
    if not found:
        raise ValueError(f"{caller}: the list of operations is empty")
    return found


def _is_built_in(operation: Any, kind: type[RowTransform] = RowTransform) -> bool:
    return isinstance(operation, kind) and type(operation).__call__ in (RowTransform.__call__, ValueTransform.__call__)


def _only(columns: Sequence[Any], operation: RowTransform) -> Any:
    if len(columns) != 1:
        raise RuntimeError(f"{type(operation).__name__}: takes one column, but got {len(columns)}")
    return columns[0]


def _copies(values: Sequence[Any]) -> list[Any]:
    """Copy a user's arrays, of which a built-in transform might otherwise return views."""
    return [np.array(value) if isinstance(value, np.ndarray | Tensor) else value for value in values]


def call_in_turn(operations: Sequence[Any], values: Sequence[Any], random: np.random.Generator) -> tuple[Any, ...]:
    """Run operations on one row. Between two of a user's functions, values may be of any type."""
    is_ours = False
    for operation in operations:
        if _is_built_in(operation):
            values, is_ours = operation._on_row(values if is_ours else _copies(values), random), True
        else:
            is_ours = False
            result = operation(*values)
            values = result if isinstance(result, tuple) else (result,)
    return tuple(values)


def is_all_built_in(operations: Sequence[Any]) -> bool:
    """Tell whether operations call none of a user's code."""
    return all(
        (type(each) is Compose or _is_built_in(each)) and is_all_built_in(getattr(each, "transforms", ()))
        for each in operations
    )


def for_whole_blocks(operations: list[Operation]) -> list[Any]:
    """Return the leading operations that can take many rows at once."""
    return list(itertools.takewhile(lambda operation: _is_built_in(operation, Transform), operations))
