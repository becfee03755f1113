"""A stable merge sort by rank: an element's new place is its own, plus the number in other runs that precede it.

Elements are sorted as integer keys. Blocks sort tiles in shared memory, and each further launch merges several runs.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...language.dtypes import is_floating, kind_of
from ...language.kernel import Index, Instruction, Kernel, Routine
from ...language.rewrite import ExtraBuffers, without_idle_axes
from ...language.sizes import hint
from . import operations
from .writer import BLOCK, NARROW_LIMIT, Grid, Source, Writer, Written

_TILE, _WAYS = 1024, 4
_WORTH_TRANSPOSING = 1 << 18  # Elements.
_POSITION = np.dtype(np.int64)

_LOAD = """
slot = {I}(cuda.blockIdx.x * {tile} + cell)
line = {line}
position = {I}(slot - line * padded)
"""

# Runs are powers of two here, and what fills a line up sorts last.
_SORT_TILE = """
run = i32(1)
side = i32(0)
while run < last_run:
    cuda.syncthreads()
    cell = thread
    while cell < {tile}:
        key = keys[side + cell]
        is_right = (cell & run) != 0
        other = i32(side + ((cell ^ run) & -run))
        count = i32(0)
        jump = run
        while jump > 0:
            rival = keys[other + min(count + jump, run) - 1]
            precedes = (rival < key) | (is_right & (rival == key))
            count = select(precedes, i32(min(count + jump, run)), count)
            jump = i32(jump >> 1)
        place = i32((side ^ {tile}) + (cell & ~run) + count)
        keys[place] = key
        positions[place] = positions[side + cell]
        cell = i32(cell + {threads})
    run = i32(run * 2)
    side = i32(side ^ {tile})
cuda.syncthreads()
"""

_MERGE = """
line = {line}
first = {I}(line * length)
position = {I}(point - first)
key = {keys}[point]
own = {I}(position & -run)
other = {I}(position & -(run * {ways}))
place_in_line = {I}(other + position - own)
stop = {I}(min(other + run * {ways}, length))
while other < stop:
    low = other
    high = select(other == own, other, {I}(min(other + run, length)))
    while low < high:
        middle = {I}((low + high) >> 1)
        rival = {keys}[first + middle]
        precedes = (rival < key) | ((other < own) & (rival == key))
        low = select(precedes, {I}(middle + 1), low)
        high = select(precedes, high, middle)
    place_in_line = {I}(place_in_line + low - other)
    other = {I}(other + run)
"""


class Sorted(NamedTuple):
    """The buffers of some lines' keys in order, and of their former positions, with the types of both."""

    keys: int
    positions: int
    key_type: str
    index_type: str

    def pointers(self, writer: Writer) -> tuple[str, str]:
        """Return the pointers to the keys and to the positions."""
        return writer.buffer(self.keys, self.key_type), writer.buffer(self.positions, self.index_type)


# Each writes source. One returns the key at a `line` and a `position`, and one stores at a `place_in_line`.
KeyOf = Callable[[Writer], str]
Store = Callable[[Writer, str], None]


def index_type_for(*counts: int) -> str:
    """Return the type that counts elements, with room for those that fill up a tile or a merge."""
    return "i32" if max(counts) < NARROW_LIMIT // _WAYS else "i64"


def sort(
    lines: int, length: int, key_type: str, key_of: KeyOf, buffers: ExtraBuffers, store: Store | None = None
) -> tuple[list[Source], Sorted | None]:
    """Return the launches that sort some lines. The last leaves them in new buffers, unless it has another `store`."""
    index_type, runs = index_type_for(lines * length), [_TILE]
    while runs[-1] < length:
        runs.append(runs[-1] * _WAYS)
    key_bytes, index_bytes = (lines * length * operations.TYPES[name].itemsize for name in (key_type, index_type))
    count = min(2, len(runs) - bool(store))
    sides = [Sorted(buffers.add(key_bytes), buffers.add(index_bytes), key_type, index_type) for _ in range(count)]

    def store_of(turn: int) -> Store:
        def in_side(writer: Writer, position: str) -> None:
            for pointer, value in zip(sides[turn % 2].pointers(writer), ("key", position), strict=True):
                writer.let(f"{pointer}[line * length + place_in_line]", value)

        return store if store and turn == len(runs) - 1 else in_side

    launches = [_tiles(Writer(index_type), lines, length, key_type, key_of, store_of(0))]
    for turn, run in enumerate(runs[:-1]):
        writer = Writer(index_type)
        writer.parameter("run", run)
        (keys, positions), line = sides[turn % 2].pointers(writer), writer.quotient("point", "length", length)
        with writer.each_point(lines * length) as grid:
            writer.lines(_MERGE.format(I=index_type, line=line, keys=keys, ways=_WAYS))
            store_of(turn + 1)(writer, f"{positions}[point]")
        launches.append(writer.finish(grid))
    return launches, None if store else sides[(len(runs) - 1) % 2]


def _tiles(writer: Writer, lines: int, length: int, key_type: str, key_of: KeyOf, store: Store) -> Source:
    last_run = next((1 << bits for bits in range(_TILE.bit_length()) if length <= 1 << bits), _TILE)
    writer.parameter("last_run", last_run, "i32")
    padded = -(-length // last_run) * last_run
    is_real = f"if (line < {writer.parameter('lines', lines)}) & (position < {writer.parameter('length', length)})"
    load = _LOAD.format(I=writer.index_type, tile=_TILE, line=writer.quotient("slot", "padded", padded))
    writer.declare("thread", "i32(cuda.threadIdx.x)")
    writer.shared("keys", 2 * _TILE, key_type)
    writer.shared("positions", 2 * _TILE, writer.index_type)
    with writer.block(f"while {writer.let('cell', 'thread')} < {_TILE}"):
        writer.lines(load)
        writer.let("key", f"{key_type}({np.iinfo(operations.TYPES[key_type]).max})")
        with writer.block(is_real):
            writer.let("key", key_of(writer))
        writer.lines(f"keys[cell] = key\npositions[cell] = position\ncell = i32(cell + {BLOCK})")
    writer.lines(_SORT_TILE.format(tile=_TILE, threads=BLOCK))
    with writer.block(f"while {writer.let('cell', 'thread')} < {_TILE}"):
        writer.lines(load)
        with writer.block(is_real):
            writer.lines("key = keys[side + cell]\nplace_in_line = position")
            store(writer, "positions[side + cell]")
        writer.let("cell", f"i32(cell + {BLOCK})")
    return writer.finish(Grid(-(-lines * padded // _TILE)))


def argsort(routine: Routine, buffers: ExtraBuffers) -> Sequence[Kernel | Written]:
    """Return the launches of an ``argsort``. Long columns are turned into rows first, and their result back."""
    (outer, length, inner), dtype = routine.shape, routine.dtype
    count = outer * length * inner
    if hint(inner) == 1 or hint(count) <= _WORTH_TRANSPOSING or hint(length) * hint(inner) <= _TILE:
        return _argsort(routine.shape, dtype, 0, 1, buffers)
    rows, result = buffers.add(count * dtype.itemsize), buffers.add(count * _POSITION.itemsize)
    in_columns, in_rows = Index(0, (length * inner, inner, 1)), Index(0, (length * inner, 1, length))

    def copy(dtype: np.dtype, source: tuple[int, Index], target: tuple[int, Index]) -> Kernel:
        body = Instruction("load", dtype, (), *source), Instruction("store", dtype, (0,), *target)
        return without_idle_axes(Kernel(routine.shape, body))

    launches = _argsort((outer * inner, length, 1), dtype, rows, result, buffers)
    return [
        copy(dtype, (0, in_columns), (rows, in_rows)),
        *launches,
        copy(_POSITION, (result, in_rows), (1, in_columns)),
    ]


def _argsort(
    shape: tuple[int, int, int], dtype: np.dtype, source: int, result: int, buffers: ExtraBuffers
) -> list[Written]:
    outer, length, inner = shape
    name = operations.type_name(dtype)
    bits = 64 if dtype.itemsize == 8 else 32
    key_type = f"{'u' if kind_of(dtype) == 'u' else 'i'}{bits}"

    def element(writer: Writer, position: str) -> str:
        row = writer.let("row", writer.quotient("line", "inner", inner))
        return f"({row} * length + {position}) * inner + line - {row} * inner"

    def key_of(writer: Writer) -> str:
        pointer = writer.buffer(source, operations.memory_type_name(dtype))
        x = writer.let("x", operations.from_memory(f"{pointer}[{element(writer, 'position')}]", dtype))
        if not is_floating(dtype):
            return f"{key_type}({x})"
        # Adding zero makes both zeros alike. The bits of negative floats are in reverse order.
        writer.let("bits", f"float_bits(add(x, {name}(0)))")
        most = 2 ** (bits - 1) - 1
        return f"{key_type}(select(x != x, {most}, bits ^ ((bits >> 63) & {most})))"

    def store(writer: Writer, position: str) -> None:
        writer.let(f"{writer.buffer(result, 'i64')}[{element(writer, 'place_in_line')}]", f"i64({position})")

    return [Written(launch, dtype) for launch in sort(outer * inner, length, key_type, key_of, buffers, store)[0]]
