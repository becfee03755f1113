"""What flows through a pipeline.

A block is a run of rows, held as one array per column with the rows along the first axis. Sources in memory make long
blocks, so that a transform is one NumPy call for many rows. Whatever comes from a user's code is a block of one row.
A source yields copies, so a function that writes into its argument cannot change the source.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..kernels.language.dtypes import kind_of

Block = Sequence[np.ndarray]
Blocks = Iterator[Block]


def is_picture(value: Any) -> bool:
    """Tell whether a value is one of Pillow's images, without importing Pillow."""
    return "PIL.Image" in sys.modules and isinstance(value, sys.modules["PIL.Image"].Image)


def as_array(value: Any, caller: str) -> np.ndarray:
    """Copy a value that a user's code made, since that code may reuse its buffer."""
    try:
        array = np.array(value)
    except ValueError:
        raise RuntimeError(f"{caller}: a column must be one array, but its parts differ in shape") from None
    if kind_of(array.dtype) == "O":
        raise RuntimeError(f"{caller}: a column must hold numbers or strings, not a {type(value).__name__} of objects")
    return array


def block_of(values: Sequence[Any], names: list[str], caller: str) -> Block:
    """Return the block of one row."""
    if len(values) != len(names):
        raise RuntimeError(f"{caller}: got {len(values)} values for the {len(names)} columns {names}")
    return [as_array(value, caller)[None] for value in values]


def rows_of(blocks: Iterable[Block]) -> Iterator[list[np.ndarray]]:
    """Yield each row as arrays, of rank 0 for scalars."""
    for block in blocks:
        for index in range(len(block[0])):
            yield [column[index, ...] for column in block]


def window(blocks: Blocks, start: int, stop: int | None) -> Blocks:
    """Yield the rows from `start` to `stop`, and ask for no block beyond them."""
    seen = 0
    for block in blocks:
        first, seen = seen, seen + len(block[0])
        if seen > start:
            part = slice(max(start - first, 0), None if stop is None else stop - first)
            yield [column[part] for column in block]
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
    for block in blocks:
        length = len(block[0])
        for row in [block] if length == 1 else ([column[at : at + 1] for column in block] for at in range(length)):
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
