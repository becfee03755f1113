"""The stage that stacks rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..operators.arguments import flag, positive
from ._blocks import Block, Blocks, as_array, groups
from ._stages import Replacement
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


def _joined(pieces: Sequence[np.ndarray], name: str) -> np.ndarray:
    if len(shapes := {piece.shape[1:] for piece in pieces}) > 1:
        raise RuntimeError(f"batch: the rows of column {name!r} differ in shape: {sorted(shapes)[:4]}")
    return np.concatenate(pieces) if len(pieces) > 1 else pieces[0]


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
    ) -> None:
        self._batch_size = batch_size if callable(batch_size) else positive(batch_size, "batch_size")
        self._drop_remainder = flag(drop_remainder, "drop_remainder")
        if function is None and (inputs is not None or outputs is not None):
            raise ValueError("batch: input_columns and output_columns need a per_batch_map")
        if function is not None and not callable(function):
            raise TypeError(f"batch: per_batch_map must be callable, and {function!r} is not")
        self._function = function
        self._change = Replacement(source._columns, source._columns if inputs is None else inputs, outputs, "batch")
        super().__init__(self._change.columns, source)

    def get_batch_size(self) -> int:
        """Return the size, or -1 if a function gives it."""
        return -1 if callable(self._batch_size) else self._batch_size

    def _size(self) -> int:
        if callable(self._batch_size):
            return super()._size()
        full, rest = divmod(len(self._inputs[0]), self._batch_size)
        return full + (rest > 0 and not self._drop_remainder)

    def _blocks(self, epoch: Epoch) -> Blocks:
        info, size = BatchInfo(epoch.number[0], 0), self._batch_size

        def next_size() -> int:
            return positive(size(info), "batch_size") if callable(size) else size

        for pieces in groups(self._inputs[0]._blocks(epoch), next_size, self._drop_remainder):
            columns: list[Block] = list(zip(*pieces, strict=True))
            if self._function is not None:
                columns = self._change.merged(columns, self._mapped(self._function, self._change.inputs(columns), info))
            yield [_joined(column, name)[None] for column, name in zip(columns, self._columns, strict=True)]
            info = BatchInfo(info._epoch, info._batch + 1)

    def _mapped(self, function: Callable[..., Any], columns: list[Block], info: BatchInfo) -> list[Block]:
        lists = [[piece[index, ...] for piece in column for index in range(len(piece))] for column in columns]
        results = function(*lists, info)
        return [[as_array(result, "batch")] for result in (results if isinstance(results, tuple) else (results,))]
