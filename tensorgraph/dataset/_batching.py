"""The stage that stacks rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..operators.arguments import flag, positive
from ._blocks import Block, Blocks, column_of, groups, values_of
from ._stages import Replacement
from ._workers import Job
from .datasets import Dataset, Epoch, Names


class BatchInfo:
    """Tells a `per_batch_map` or a `batch_size` function which batch is being made."""

    def __init__(self, epoch: int, batch: int) -> None:
        self._epoch, self._batch = epoch, batch

    def get_batch_num(self) -> int:
        """Return the batch's number within its epoch, from 0."""
        return self._batch

    def get_epoch_num(self) -> int:
        """Return the epoch's number, from 0."""
        return self._epoch


def stacked(pieces: Sequence[np.ndarray], name: str) -> np.ndarray:
    """Return a column whose one row is all the rows of some pieces. Dicts become one dict of stacks."""
    if len(shapes := {piece.shape[1:] for piece in pieces}) > 1:
        raise RuntimeError(f"batch: the rows of column {name!r} differ in shape: {sorted(shapes)[:4]}")
    rows = np.concatenate(pieces) if len(pieces) > 1 else pieces[0]
    if not rows.dtype.hasobject:
        return rows[None]
    if not all(isinstance(row, dict) and row.keys() == rows[0].keys() for row in rows):
        raise RuntimeError(f"batch: the rows of column {name!r} must all be dicts, with the same keys")
    parts = {key: stacked([column_of(row[key], "batch") for row in rows], f"{name}.{key}")[0] for key in rows[0]}
    return np.array([parts], object)


def collated(results: Any, caller: str) -> list[np.ndarray]:
    """Return the columns for what a user's function has made of a batch."""
    return [
        stacked([column_of(row, caller) for row in result], caller)
        if isinstance(result, list) and result and isinstance(result[0], dict)
        else column_of(result, caller)
        for result in (results if isinstance(results, tuple) else (results,))
    ]


def as_lists(columns: Sequence[Block]) -> list[list[Any]]:
    """Return the values of each column, which is given in pieces."""
    return [[value for piece in pieces for value in values_of(piece)] for pieces in columns]


class Batch(Dataset):
    """Rows that are stacks of rows."""

    def __init__(
        self,
        source: Dataset,
        batch_size: int | Callable[[BatchInfo], int],
        drop_remainder: bool,
        function: Callable[..., Any] | None,
        inputs: Names | None,
        outputs: Names | None,
        workers: Any = None,
        processes: Any = None,
    ) -> None:
        self._batch_size = batch_size if callable(batch_size) else positive(batch_size, "batch_size")
        self._drop_remainder = flag(drop_remainder, "drop_remainder")
        if function is None and (inputs is not None or outputs is not None):
            raise ValueError("batch: input_columns and output_columns need a per_batch_map")
        if function is not None and not callable(function):
            raise TypeError(f"batch: per_batch_map must be callable, and {function!r} is not")
        self._function = function
        self._change = Replacement(source._columns, source._columns if inputs is None else inputs, outputs, "batch")
        # Stacking alone is a copy, which is not worth handing to a worker.
        self._job = Job(self._stacked, function is None, 1 if function is None else workers, processes)
        super().__init__(self._change.columns, source)

    def get_batch_size(self) -> int:
        """Return the size, or -1 if a function gives it."""
        return -1 if callable(self._batch_size) else self._batch_size

    def _size(self) -> int:
        if callable(self._batch_size):
            return super()._size()
        full, rest = divmod(len(self._inputs[0]), self._batch_size)
        return full + (rest > 0 and not self._drop_remainder)

    def _groups(self, epoch: Epoch) -> Iterator[tuple[list[Block], BatchInfo]]:
        info, size = BatchInfo(epoch.number[0], 0), self._batch_size

        def next_size() -> int:
            return positive(size(info), "batch_size") if callable(size) else size

        for pieces in groups(self._inputs[0]._blocks(epoch), next_size, self._drop_remainder):
            yield list(zip(*pieces, strict=True)), info
            info = BatchInfo(info._epoch, info._batch + 1)

    def _stacked(self, group: tuple[list[Any], BatchInfo]) -> Block:
        columns, info = group
        if self._function is not None:
            results = self._function(*as_lists(self._change.inputs(columns)), info)
            columns = self._change.merged(columns, collated(results, "batch"))
        named = zip(columns, self._columns, strict=True)
        return [column if isinstance(column, np.ndarray) else stacked(column, name) for column, name in named]

    def _blocks(self, epoch: Epoch) -> Blocks:
        return self._results(self._job, self._groups(epoch), epoch)
