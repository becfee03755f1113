"""Scan, sort and scatter, as launches in which each thread works on its own. Nothing is atomic."""

import math
import textwrap
from typing import NamedTuple

import numpy as np

from ...language.kernel import Routine
from ...language.rewrite import ExtraBuffers
from . import operations
from .writer import BLOCK, Grid, Source, Writer

_MOST_BLOCKS = 1 << 16
_CHUNK = 32  # The elements that one thread of a scan takes.
_INT64 = np.dtype(np.int64)

# In each text a thread has the point (row, step, column) of some (outer, steps, inner) shape. `first` is where
# its line starts in a buffer of the routine's own shape.
_POINT = """
line = i64(divide(point, inner))
column = i64(point - line * inner)
row = i64(divide(line, steps))
step = i64(line - row * steps)
first = i64(row * length * inner + column)
"""

# Scans one chunk, from the total of those before it. It stores each element's total, or only the last.
_SCAN = """
position = i64(step * {chunk})
total = {element}
{carry}
stop = i64(min(position + {chunk}, length))
while position < stop:
    {store_each}
    position = i64(position + 1)
    if position < stop:
        term = {element}
        total = {combined}
{store_last}
"""

# Merges two sorted runs: an element's new place is its own, plus the number in the other run that precede it.
_MERGE = """
own = select(run > 1, load_if(run > 1, {order}, point), step)
key = {own_key}
start = i64(divide(step, i64(2 * run)) * 2 * run)
is_left = step < start + run
other = select(is_left, i64(min(start + run, length)), start)
low = other
high = i64(min(other + run, length))
while low < high:
    middle = i64((low + high) >> 1)
    theirs = select(run > 1, load_if(run > 1, {order}, first + middle * inner), middle)
    rival = {rival_key}
    rival_first = ({rival_first}) | ((key != key) & (rival == rival))
    key_first = ({key_first}) | ((rival != rival) & (key == key))
    precedes = select(is_left, rival_first, not key_first)
    low = select(precedes, i64(middle + 1), low)
    high = select(precedes, high, middle)
{result}[first + (step - select(is_left, i64(0), run) + low - other) * inner] = own
"""

# The updates of one position are neighbours in the sorted order, and the thread of the first applies them all.
_SCATTER = """
origin = i64(row * across + column * within)
source = {order}[origin + step * along]
target = {index}[origin + source * along]
earlier = load_if(step > 0, {order}, origin + (step - 1) * along)
if (target >= 0) & (target < extent) & ((step == 0) | ({index}[origin + earlier * along] != target)):
    cell = i64((row * extent + target) * inner + column)
    total = {old}
    goes_on = target >= 0
    while goes_on:
        term = {update}
        total = {combined}
        step = i64(step + 1)
        source = load_if(step < length, {order}, origin + step * along)
        goes_on = (step < length) & ({index}[origin + source * along] == target)
    {result}[cell] = {stored}
"""


class Written(NamedTuple):
    """A launch whose source is ready."""

    source: Source
    dtype: np.dtype


def stages_of(routine: Routine, buffers: ExtraBuffers) -> list[Written]:
    """Return the launches that run a routine."""
    if routine.name == "scan":
        return _scan(routine, 0, 1, buffers)
    if routine.name == "argsort":
        return _argsort(routine, 0, 1, buffers)
    (outer, length, inner), (across, _, within) = routine.shape, routine.index_strides
    keys = Routine("argsort", _INT64, (outer if across else 1, length, inner if within else 1))
    order = buffers.add(8 * math.prod(keys.shape))
    return [*_argsort(keys, 0, order, buffers), _scatter(routine, order)]


def _pointer(writer: Writer, buffer: int, dtype: np.dtype) -> str:
    return writer.buffer(buffer, operations.memory_type_name(dtype))


def _loaded(writer: Writer, buffer: int, dtype: np.dtype, place: str) -> str:
    return operations.from_memory(f"{_pointer(writer, buffer, dtype)}[{place}]", dtype)


def _written(writer: Writer, routine: Routine, steps: int, text: str, **numbers: int) -> Written:
    outer, length, inner = routine.shape
    count = outer * steps * inner
    for name, number in {"count": count, "length": length, "inner": inner, "steps": steps, **numbers}.items():
        writer.parameter(name, number)
    writer.let_index("point", f"cuda.blockIdx.x * {BLOCK} + cuda.threadIdx.x")
    with writer.block("while point < count"):
        for line in filter(str.strip, (_POINT + text).splitlines()):
            writer.line(line)
        writer.let_index("point", f"point + cuda.gridDim.x * {BLOCK}")
    return Written(writer.finish(Grid(min(-(-count // BLOCK), _MOST_BLOCKS))), routine.dtype)


def _scan(routine: Routine, source: int, result: int, buffers: ExtraBuffers) -> list[Written]:
    """Total each chunk, scan those totals, and then scan each chunk."""
    (outer, length, inner), dtype = routine.shape, routine.dtype
    chunks, wide = -(-length // _CHUNK), operations.dtype_named(operations.type_name(dtype))

    def launch(target: int, totals: int | None = None, stores_each: bool = True) -> Written:
        writer, carry = Writer("i64"), ""
        if totals is not None:
            before = _loaded(writer, totals, wide, "point - inner")
            combined = operations.expression(routine.combine, wide, wide, ("term", "total"))
            carry = "if step > 0:\n" + textwrap.indent(f"term = {before}\ntotal = {combined}", "    ")
        pointer, here = _pointer(writer, target, dtype if stores_each else wide), "first + position * inner"
        text = _SCAN.format(
            chunk=_CHUNK,
            element=_loaded(writer, source, dtype, here),
            carry=carry,
            combined=operations.expression(routine.combine, wide, wide, ("total", "term")),
            store_each=f"{pointer}[{here}] = {operations.to_memory('total', dtype)}" * stores_each,
            store_last="" if stores_each else f"{pointer}[point] = total",
        )
        return _written(writer, routine, chunks, text)

    if chunks == 1:
        return [launch(result)]
    totals, scanned = (buffers.add(outer * chunks * inner * wide.itemsize) for _ in range(2))
    between = _scan(routine._replace(dtype=wide, shape=(outer, chunks, inner)), totals, scanned, buffers)
    return [launch(totals, stores_each=False), *between, launch(result, scanned)]


def _argsort(routine: Routine, keys: int, result: int, buffers: ExtraBuffers) -> list[Written]:
    length, dtype = routine.shape[1], routine.dtype
    sides, stages = (result, buffers.add(8 * math.prod(routine.shape))), []
    passes = max(1, (length - 1).bit_length())
    for turn in range(passes):
        writer = Writer("i64")
        text = _MERGE.format(
            order=_pointer(writer, sides[(passes - turn) % 2], _INT64),
            result=_pointer(writer, sides[(passes - turn - 1) % 2], _INT64),
            own_key=_loaded(writer, keys, dtype, "first + own * inner"),
            rival_key=_loaded(writer, keys, dtype, "first + theirs * inner"),
            rival_first=operations.expression("less", dtype, operations.BOOL, ("rival", "key")),
            key_first=operations.expression("less", dtype, operations.BOOL, ("key", "rival")),
        )
        stages.append(_written(writer, routine, length, text, run=1 << turn))
    return stages


def _scatter(routine: Routine, order: int) -> Written:
    writer, dtype, combine = Writer("i64"), routine.dtype, routine.combine
    text = _SCATTER.format(
        order=_pointer(writer, order, _INT64),
        index=_pointer(writer, 0, _INT64),
        update=_loaded(writer, 1, dtype, "first + source * inner"),
        old=_loaded(writer, 2, dtype, "cell"),
        result=_pointer(writer, 2, dtype),
        combined="term" if combine == "set" else operations.expression(combine, dtype, dtype, ("total", "term")),
        stored=operations.to_memory("total", dtype),
    )
    strides = dict(zip(("across", "along", "within"), routine.index_strides, strict=True))
    return _written(writer, routine, routine.shape[1], text, extent=routine.extent, **strides)
