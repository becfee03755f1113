"""A scan, as launches in which each thread works on its own chunk."""

import textwrap

import numpy as np

from ...language.kernel import Routine
from ...language.rewrite import ExtraBuffers
from . import operations
from .writer import Writer, Written

_CHUNK = 32  # The elements that one thread of a scan takes.

# A thread has the point (row, step, column) of some (outer, steps, inner) shape. `first` is where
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


def _pointer(writer: Writer, buffer: int, dtype: np.dtype) -> str:
    return writer.buffer(buffer, operations.memory_type_name(dtype))


def _loaded(writer: Writer, buffer: int, dtype: np.dtype, place: str) -> str:
    return operations.from_memory(f"{_pointer(writer, buffer, dtype)}[{place}]", dtype)


def _written(writer: Writer, routine: Routine, steps: int, text: str) -> Written:
    outer, length, inner = routine.shape
    for name, number in {"length": length, "inner": inner, "steps": steps}.items():
        writer.parameter(name, number)
    with writer.each_point(outer * steps * inner) as grid:
        writer.lines(_POINT + text)
    return Written(writer.finish(grid), routine.dtype)


def stages_of(routine: Routine, buffers: ExtraBuffers, source: int = 0, result: int = 1) -> list[Written]:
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

    if length <= _CHUNK:
        return [launch(result)]
    totals, scanned = (buffers.add(outer * chunks * inner * wide.itemsize) for _ in range(2))
    between = stages_of(routine._replace(dtype=wide, shape=(outer, chunks, inner)), buffers, totals, scanned)
    return [launch(totals, stores_each=False), *between, launch(result, scanned)]
