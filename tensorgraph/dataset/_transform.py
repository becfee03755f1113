"""The base of the built-in transforms, and how a list of operations runs on a block."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from . import config
from ._blocks import Block, as_array, rows_of

Operation = Callable[..., Any]


class Transform:
    """An operation on one column, written for many rows at once."""

    def _apply(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def __call__(self, data: Any) -> np.ndarray:
        """Transform one value."""
        return np.asarray(
            self._apply(as_array(data, type(self).__name__)[None], config._seeding().random)[0], order="C"
        )


class Compose:
    """Apply operations one after the other."""

    def __init__(self, transforms: Sequence[Operation]) -> None:
        if not isinstance(transforms, list | tuple):
            raise TypeError(f"Compose: transforms must be a list, not {transforms!r}")
        self.transforms = flattened(transforms, "Compose")

    def __call__(self, *data: Any) -> Any:
        """Transform the values of one row."""
        values = call_in_turn(self.transforms, data, config._seeding().random)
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


def _is_built_in(operation: Any) -> bool:
    return isinstance(operation, Transform) and type(operation).__call__ is Transform.__call__


def _on_block(operation: Any, columns: Block, random: np.random.Generator) -> Block:
    if len(columns) != 1:
        raise RuntimeError(f"{type(operation).__name__}: takes one column, but got {len(columns)}")
    return [operation._apply(columns[0], random)]


def call_in_turn(operations: list[Operation], values: Sequence[Any], random: np.random.Generator) -> tuple[Any, ...]:
    """Run operations on one row. Between two of a user's functions, values may be of any type."""
    for operation in operations:
        if _is_built_in(operation):
            (column,) = _on_block(operation, [as_array(value, "map")[None] for value in values], random)
            values = (column[0, ...],)
        else:
            result = operation(*values)
            values = result if isinstance(result, tuple) else (result,)
    return tuple(values)


def applier(operations: list[Operation], random: np.random.Generator) -> Callable[[Block], Iterable[Block]]:
    """Return a function from a block to one block of results or, if a user's function is involved, to one per row."""
    leading = next((index for index, each in enumerate(operations) if not _is_built_in(each)), len(operations))
    whole, by_row = operations[:leading], operations[leading:]

    def apply(columns: Block) -> Iterable[Block]:
        for operation in whole:
            columns = _on_block(operation, columns, random)
        if not by_row:
            return [columns]
        results = (call_in_turn(by_row, row, random) for row in rows_of([columns]))
        return ([as_array(value, "map")[None] for value in values] for values in results)

    return apply
