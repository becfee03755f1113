"""What flows through a pipeline.

A block is a run of rows, held as one array per column with the rows along the first axis. Sources in memory make long
blocks, so that a transform is one NumPy call for many rows. Whatever comes from a user's code is a block of one row.
A source yields copies, so a function that writes into its argument cannot change the source.
A column of dicts is an array of objects.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..kernels.language.dtypes import kind_of

Block = Sequence[np.ndarray]
Blocks = Iterator[Block]


class FromFile(list[Any]):
    """The block of one row, which remembers where it came from, so that an error can say so."""

    def __init__(self, columns: Iterable[Any], origin: str) -> None:
        super().__init__(columns)
        self.origin = origin


def origin_of(block: Any) -> str | None:
    """Return the file that a block came from, if it has one."""
    return block.origin if type(block) is FromFile else None


def made_from(block: Block, columns: list[np.ndarray]) -> Block:
    """Return a block of new columns, with the origin of an old one."""
    return FromFile(columns, block.origin) if type(block) is FromFile else columns


def is_picture(value: Any) -> bool:
    """Tell whether a value is one of Pillow's images, without importing Pillow."""
    return "PIL.Image" in sys.modules and isinstance(value, sys.modules["PIL.Image"].Image)


def as_array(value: Any, caller: str, copies: bool = True) -> np.ndarray:
    """Copy a value that a user's code made, since that code may reuse its buffer."""
    try:
        array = np.array(value, order="C") if copies else np.asarray(value)
    except ValueError:
        raise RuntimeError(f"{caller}: a column must be one array, but its parts differ in shape") from None
    if kind_of(array.dtype) == "O":
        raise RuntimeError(f"{caller}: a column must hold numbers or strings, not a {type(value).__name__} of objects")
    return array


def over_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply a function to all that nested dicts, lists and tuples hold."""
    if isinstance(value, dict):
        return {key: over_leaves(function, part) for key, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(over_leaves(function, part) for part in value)
    return function(value)


def column_of(value: Any, caller: str) -> np.ndarray:
    """Return a column of one row, with a copy of a value."""
    if not isinstance(value, dict):
        return as_array(value, caller)[None]
    return np.array([over_leaves(lambda leaf: leaf.copy() if isinstance(leaf, np.ndarray) else leaf, value)], object)


def values_of(column: np.ndarray) -> list[Any]:
    """Return a column's value in each row: a dict, or an array, of rank 0 for a scalar."""
    return list(column) if column.dtype.hasobject else [column[index, ...] for index in range(len(column))]


def only_row(block: Block) -> list[Any]:
    """Return the values of a block of one row."""
    return [column[0] if column.dtype.hasobject else column[0, ...] for column in block]


def single_rows(blocks: Iterable[Block]) -> Blocks:
    """Cut blocks into those of one row."""
    for block in blocks:
        if (length := len(block[0])) == 1:
            yield block
        else:
            yield from ([column[at : at + 1] for column in block] for at in range(length))


def block_of(values: Sequence[Any], names: list[str], caller: str) -> Block:
    """Return the block of one row."""
    if len(values) != len(names):
        raise RuntimeError(f"{caller}: got {len(values)} values for the {len(names)} columns {names}")
    return [column_of(value, caller) for value in values]


def rows_of(blocks: Iterable[Block]) -> Iterator[list[Any]]:
    """Yield the values of each row."""
    for block in blocks:
        if len(block[0]) == 1:
            yield only_row(block)
        else:
            yield from map(list, zip(*map(values_of, block), strict=True))


def window(blocks: Blocks, start: int, stop: int | None) -> Blocks:
    """Yield the rows from `start` to `stop`, and ask for no block beyond them."""
    seen = 0
    for block in blocks:
        first, seen = seen, seen + len(block[0])
        if seen > start:
            part = slice(max(start - first, 0), None if stop is None else stop - first)
            yield made_from(block, [column[part] for column in block])
        if stop is not None and seen >= stop:
            return


def groups(blocks: Blocks, next_size: Callable[[], int], drop_remainder: bool) -> Iterator[list[Block]]:
    """Cut blocks, and yield lists of pieces that add up to `next_size()` rows."""
    pieces: list[Block] = []
    missing = 0
    for block in blocks:
        start, length = 0, len(block[0])
        while start < length:
            missing = missing or next_size()
            count = min(missing, length - start)
            pieces.append(block if count == length else [column[start : start + count] for column in block])
            start, missing = start + count, missing - count
            if not missing:
                yield pieces
                pieces = []
    if pieces and not drop_remainder:
        yield pieces


def _layout(block: Block) -> list[tuple[Any, ...]]:
    return [(column.shape[1:], column.dtype) for column in block]


def _shuffled_by_row(blocks: Iterable[Block], size: int, random: np.random.Generator) -> Blocks:
    buffer: list[Block] = []
    slots: list[int] = []
    for row in single_rows(blocks):
        if len(buffer) < size:
            buffer.append(row)
            continue
        slots = slots or random.integers(size, size=256).tolist()
        yield buffer[slots[-1]]
        buffer[slots.pop()] = row
    yield from (buffer[slot] for slot in random.permutation(len(buffer)))


def _exchanged(buffer: Block, block: Block, random: np.random.Generator) -> Block:
    """Put each row in turn into a random slot, and return the rows that were there."""
    slots = random.integers(len(buffer[0]), size=len(block[0]))
    order = np.argsort(slots, kind="stable")
    repeats = np.flatnonzero(np.diff(slots[order]) == 0)
    earlier, later, last = order[repeats], order[repeats + 1], np.delete(order, repeats)
    results = [held[slots] for held in buffer]
    for held, column, result in zip(buffer, block, results, strict=True):
        result[later] = column[earlier]  # These push out a row that came with the same block.
        held[slots[last]] = column[last]
    return results


def shuffled(blocks: Blocks, size: int, random: np.random.Generator) -> Blocks:
    """Keep `size` rows in a buffer, and let each further row push out a random one.

    The buffer is one block for as long as the blocks are long and alike, and otherwise a list of rows.
    """
    pieces: list[Block] = []
    room, step, layout = size, 0, None
    for block in blocks:
        if layout is None:
            step, layout = len(block[0]), _layout(block)
        if step == 1 or _layout(block) != layout:
            yield from _shuffled_by_row(chain(pieces, [block], blocks), size, random)
            return
        if room:
            pieces.append([column[:room] for column in block])
            block, room = [column[room:] for column in block], max(room - len(block[0]), 0)
            if not room:
                pieces = [list(map(np.concatenate, zip(*pieces, strict=True)))]
        if len(block[0]):
            yield _exchanged(pieces[0], block, random)
    if pieces:
        buffer = list(map(np.concatenate, zip(*pieces, strict=True))) if room else pieces[0]
        pieces.clear()
        order = random.permutation(len(buffer[0]))
        yield from ([held[order[start : start + step]] for held in buffer] for start in range(0, len(order), step))
