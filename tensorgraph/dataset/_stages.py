"""The stages that Dataset's methods add to a pipeline."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from . import _checks as check
from . import config
from ._blocks import Block, Blocks, column_of, made_from, only_row, rows_of, shuffled, single_rows, window
from ._prefetching import watched
from ._transform import _only, call_in_turn, flattened, for_whole_blocks, is_all_built_in
from ._workers import Job
from .datasets import Dataset, Epoch, Names


class Replacement:
    """Where a function's outputs go: in place of its inputs if they are as many, and otherwise to the front."""

    def __init__(self, columns: list[str], inputs: Names, outputs: Names | None, caller: str) -> None:
        names = check.column_names(inputs, "input_columns")
        self._inputs = check.positions(names, columns, caller)
        self._outputs = names if outputs is None else check.column_names(outputs, "output_columns")
        self._caller = caller
        new = range(len(columns), len(columns) + len(self._outputs))
        if len(new) == len(names):
            self._order = [new[names.index(name)] if name in names else at for at, name in enumerate(columns)]
        else:
            self._order = [*new, *(at for at, name in enumerate(columns) if name not in names)]
        self.columns = _distinct(self.merged(columns, self._outputs), caller)

    def inputs(self, values: Sequence[Any]) -> list[Any]:
        """Pick the function's arguments from one value per column."""
        return [values[at] for at in self._inputs]

    def merged(self, values: Sequence[Any], results: Sequence[Any]) -> list[Any]:
        """Return one value for each new column."""
        if len(results) != len(self._outputs):
            raise RuntimeError(f"{self._caller}: got {len(results)} values for the output columns {self._outputs}")
        both = [*values, *results]
        return [both[at] for at in self._order]


def _distinct(columns: list[str], caller: str) -> list[str]:
    if len(set(columns)) < len(columns):
        raise RuntimeError(f"{caller}: the columns would be {columns}, but each name may occur only once")
    return columns


class Map(Dataset):
    """Rows with some columns transformed."""

    def __init__(
        self,
        source: Dataset,
        operations: Any,
        inputs: Names | None,
        outputs: Names | None,
        workers: Any,
        processes: Any,
    ) -> None:
        operations, inputs = flattened(operations, "map"), source._columns[0] if inputs is None else inputs
        self._by_block = for_whole_blocks(operations)
        self._by_row = operations[len(self._by_block) :]
        self._change = Replacement(source._columns, inputs, outputs, "map")
        self._interim = Replacement(source._columns, inputs, None, "map") if self._by_row else self._change
        self._block_job = Job(self._on_block, True, workers, processes)
        self._row_job = Job(self._on_row, is_all_built_in(self._by_row), workers, processes)
        super().__init__(self._change.columns, source)

    def _size(self) -> int:
        return len(self._inputs[0])

    def _on_block(self, block: Block) -> Block:
        columns = self._interim.inputs(block)
        for operation in self._by_block:
            columns = [operation._apply(_only(columns, operation), config._random())]
        return made_from(block, self._interim.merged(block, columns))

    def _on_row(self, block: Block) -> Block:
        results = call_in_turn(self._by_row, only_row(self._change.inputs(block)), config._random())
        return made_from(block, self._change.merged(block, [column_of(value, "map") for value in results]))

    def _blocks(self, epoch: Epoch) -> Blocks:
        blocks = self._inputs[0]._blocks(epoch)
        if self._by_block:
            blocks = self._results(self._block_job, blocks, epoch, part=1)
        return self._results(self._row_job, single_rows(blocks), epoch) if self._by_row else blocks


class Shuffle(Dataset):
    """Rows that have passed through a shuffling buffer."""

    def __init__(self, source: Dataset, buffer_size: int) -> None:
        super().__init__(source._columns, source)
        self._buffer_size = buffer_size

    def _size(self) -> int:
        return len(self._inputs[0])

    def _blocks(self, epoch: Epoch) -> Blocks:
        return shuffled(self._inputs[0]._blocks(epoch), self._buffer_size, self._random(epoch.order or epoch))


def _round_of(epoch: Epoch, index: int) -> Epoch:
    return replace(epoch, number=(*epoch.number, index), order=epoch.order and _round_of(epoch.order, index))


class Repeat(Dataset):
    """Several passes as one."""

    def __init__(self, source: Dataset, count: int | None) -> None:
        super().__init__(source._columns, source)
        self._count = count

    def get_repeat_count(self) -> int:
        """Return the count, or -1 if it is endless."""
        return self._count or -1

    def _size(self) -> int:
        return len(self._inputs[0]) * (self._count or 1)

    def _blocks(self, epoch: Epoch) -> Blocks:
        for index in itertools.islice(itertools.count(), self._count):
            is_empty = True
            for block in self._inputs[0]._blocks(_round_of(epoch, index)):
                is_empty = False
                yield block
            if is_empty and self._count is None:
                return


def is_endless(dataset: Dataset) -> bool:
    """Tell whether an epoch never ends. The size of such a dataset is that of one round."""
    if isinstance(dataset, Repeat) and dataset._count is None:
        return True
    if isinstance(dataset, Window) and dataset._stop is not None:
        return False
    return (all if isinstance(dataset, Zip) else any)(map(is_endless, dataset._inputs))


class Window(Dataset):
    """A range of rows."""

    def __init__(self, source: Dataset, start: int, stop: int | None) -> None:
        super().__init__(source._columns, source)
        self._start, self._stop = start, stop

    def _size(self) -> int:
        # Counting is safe where the source's own size is not: a generator may never end.
        if self._stop is not None and any(map(_has_no_size, self._pipeline())):
            return super()._size()
        return len(range(len(self._inputs[0]))[self._start : self._stop])

    def _blocks(self, epoch: Epoch) -> Blocks:
        return window(self._inputs[0]._blocks(epoch), self._start, self._stop)


def _has_no_size(stage: Dataset) -> bool:
    return stage._is_stream or (isinstance(stage, Repeat) and stage._count is None)


class Filter(Dataset):
    """The rows that a predicate accepts."""

    def __init__(self, source: Dataset, predicate: Callable[..., Any], inputs: Names | None, workers: Any) -> None:
        super().__init__(source._columns, source)
        if not callable(predicate):
            raise TypeError(f"filter: the predicate must be callable, and {predicate!r} is not")
        names = source._columns if inputs is None else check.column_names(inputs, "input_columns")
        self._predicate, self._positions = predicate, check.positions(names, source._columns, "filter")
        self._job = Job(self._kept, False, workers)

    def _kept(self, block: Block) -> Block:
        kept = [bool(self._predicate(*row)) for row in rows_of([[block[at] for at in self._positions]])]
        return block if all(kept) else [column[np.array(kept)] for column in block]

    def _blocks(self, epoch: Epoch) -> Blocks:
        return (block for block in self._results(self._job, self._inputs[0]._blocks(epoch), epoch) if len(block[0]))


class Select(Dataset):
    """Some columns, under given names."""

    def __init__(self, source: Dataset, positions: Sequence[int], names: list[str]) -> None:
        super().__init__(names, source)
        self._positions = positions

    def _size(self) -> int:
        return len(self._inputs[0])

    def _blocks(self, epoch: Epoch) -> Blocks:
        return (made_from(block, [block[at] for at in self._positions]) for block in self._inputs[0]._blocks(epoch))


def _branches(sources: Sequence[Dataset], epoch: Epoch) -> list[Callable[[], Blocks]]:
    """Return what starts each input of a stage, with random numbers of its own for a user's functions."""
    return [
        functools.partial(source._blocks, replace(epoch, branch=(*epoch.branch, at)))
        for at, source in enumerate(sources)
    ]


class Zip(Dataset):
    """The columns of several datasets."""

    def __init__(self, sources: Sequence[Dataset]) -> None:
        super().__init__(_distinct([name for source in sources for name in source._columns], "zip"), *sources)

    def _size(self) -> int:
        return min(map(len, [source for source in self._inputs if not is_endless(source)] or self._inputs))

    def _blocks(self, epoch: Epoch) -> Blocks:
        streams = [start() for start in _branches(self._inputs, epoch)]
        heads = [next(stream, ()) for stream in streams]
        while all(heads):
            count = min(len(head[0]) for head in heads)
            yield [column[:count] for head in heads for column in head]
            heads = [
                next(stream, ()) if len(head[0]) == count else [column[count:] for column in head]
                for head, stream in zip(heads, streams, strict=True)
            ]


class Concat(Dataset):
    """The rows of several datasets."""

    def __init__(self, sources: Sequence[Dataset]) -> None:
        super().__init__(sources[0]._columns, *sources)
        for source in sources:
            if source._columns != self._columns:
                raise RuntimeError(f"concat: the columns differ: {self._columns} and {source._columns}")

    def _size(self) -> int:
        return sum(map(len, self._inputs))

    def _blocks(self, epoch: Epoch) -> Blocks:
        for blocks in [watched(start, epoch.crew) for start in _branches(self._inputs, epoch)]:
            yield from blocks
