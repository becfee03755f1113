"""What flows through a pipeline.

A block is a run of rows, held as one array per column with the rows along the first axis. Sources in memory make long
blocks, so that a transform is one NumPy call for many rows. Whatever comes from a user's code is a block of one row.
Every block is a copy, so a function that writes into its argument cannot change the source.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

Block = Sequence[np.ndarray]
Blocks = Iterator[Block]


def as_array(value: Any, caller: str) -> np.ndarray:
    """Copy a value that a user's code made, since that code may reuse its buffer."""
    try:
        array = np.array(value)
    except ValueError:
        raise RuntimeError(f"{caller}: a column must be one array, but its parts differ in shape") from None
    if array.dtype.kind == "O":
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


def _packed(rows: list[tuple[Any, ...]]) -> Blocks:
    """Join neighbouring rows that have the same layout, which is each row's first item."""
    for _, run in groupby(rows, key=lambda row: row[0]):
        _, *columns = zip(*run, strict=True)
        yield [np.array(column) for column in columns]


def shuffled(blocks: Blocks, size: int, random: np.random.Generator) -> Blocks:
    """Keep `size` rows in a buffer, and let each further row push out a random one."""
    buffer: list[tuple[Any, ...]] = []
    longest = 1
    for block in blocks:
        length = len(block[0])
        longest = max(longest, length)
        layout = [(column.shape[1:], column.dtype) for column in block]
        rows = list(zip([layout] * length, *block, strict=True))
        room = size - len(buffer)
        buffer += rows[:room]
        if rows := rows[room:]:
            for index, slot in enumerate(random.integers(size, size=len(rows)).tolist()):
                rows[index], buffer[slot] = buffer[slot], rows[index]
            yield from _packed(rows)
    order = random.permutation(len(buffer)).tolist()
    for start in range(0, len(order), longest):
        yield from _packed([buffer[slot] for slot in order[start : start + longest]])
