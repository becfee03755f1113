"""A scatter through a sort of its index, so that nothing is atomic and the order is fixed.

The updates of one position are then neighbours, and the thread of the first applies them all in turn. Where they fill
whole chunks of the sorted order, other threads have combined each chunk beforehand.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from ...language.kernel import Index, Instruction, Kernel, Routine
from ...language.rewrite import ExtraBuffers
from . import operations, sorting
from .body import Body, Point, counters_of, decoded
from .loops import index_type_of
from .schedule import Schedule, Stage
from .writer import Grid, Source, Writer, Written

_CHUNK = 256


def _with_feed(routine: Routine) -> tuple[Routine, int, int]:
    """Return a scatter that has a feed, which may only load the updates; and the buffers of its index and result."""
    if routine.feed:
        index = routine.feed.body[routine.feed.effects[0]].buffer
        return routine, index, index + 1
    _, length, inner = routine.shape
    load = Instruction("load", routine.dtype, (), 1, Index(0, (length * inner, inner, 1)))
    feed = Kernel(routine.shape, (load, Instruction("store", routine.dtype, (0,), 2, Index(0, (0, 0, 0)))))
    return routine._replace(feed=feed, loops=((0,), (1,), (2,))), 0, 2


def stages_of(routine: Routine, buffers: ExtraBuffers) -> list[Written]:
    """Return the launches of a scatter."""
    routine, index, result = _with_feed(routine)
    (outer, length, inner), (across, along, within) = routine.shape, routine.index_strides
    columns, key_type = inner if within else 1, sorting.index_type_for(routine.extent)

    def key_of(writer: Writer) -> str:
        row, column = decoded(writer, "line", {"row": 0, "column": columns})
        strides = writer.parameter("across", across), writer.parameter("along", along)
        writer.let(
            "target", f"{writer.buffer(index, 'i64')}[{row} * {strides[0]} + position * {strides[1]} + {column}]"
        )
        extent = writer.parameter("extent", routine.extent, "u64")
        return f"{key_type}(select(u64(target) < {extent}, target, -1))"

    if length == 1 and not (across or within):  # One index is in order as it is, as when a token enters a cache.
        return [Written(_Threads(routine, sorting.Sorted(index, -1, "i64", "")).apply(0, None, result), routine.dtype)]
    sources, order = sorting.sort((outer if across else 1) * columns, length, key_type, key_of, buffers)
    assert order
    chunks = length // _CHUNK if length >= 2 * _CHUNK else 0
    totals = buffers.add(outer * chunks * inner * routine.dtype.itemsize) if chunks else None
    if totals is not None:
        sources.append(_Threads(routine, order).combine_chunks(chunks, totals))
    sources.append(_Threads(routine, order).apply(chunks, totals, result))
    return [Written(source, routine.dtype) for source in sources]


class _Threads:
    """A launch in which each thread has a row, a column, and a step of their sorted line."""

    def __init__(self, routine: Routine, order: sorting.Sorted) -> None:
        assert routine.feed
        self.routine, self.feed, self.dtype = routine, routine.feed, routine.dtype
        stage = Stage(self.feed, Schedule((), tuple(range(len(self.feed.extents))), -1, 1, 1, 0, 0))
        outer, _, inner = routine.shape
        self.writer = Writer(max(index_type_of(stage), sorting.index_type_for(outer * routine.extent * inner)))
        self.body, self.order, self.keys = (
            Body(stage, self.writer),
            order,
            self.writer.buffer(order.keys, order.key_type),
        )

    @contextmanager
    def _each(self, steps: int) -> Iterator[Grid]:
        writer, (outer, length, inner), (across, _, within) = (
            self.writer,
            self.routine.shape,
            self.routine.index_strides,
        )
        with writer.each_point(outer * steps * inner) as grid:
            extents = {"row": outer, "step": steps, "column": inner}
            for name, place in zip(extents, decoded(writer, "point", extents), strict=True):
                writer.let_index(name, place)
            per_row = writer.parameter("lines_per_row", (inner if within else 1) * bool(across))
            line = f"row * {per_row} + column * {writer.parameter('within', within)}"
            writer.let_index("first", f"({line}) * {writer.parameter('length', length)}")
            yield grid

    def _update(self) -> str:
        """Return the update at `step` of the sorted line."""
        writer, (rows, (along,), columns) = self.writer, self.routine.loops
        counters = counters_of(writer, self.feed, "row", rows) | counters_of(writer, self.feed, "column", columns)
        source = f"{self.order.pointers(writer)[1]}[first + step]" if self.order.positions >= 0 else "step"
        point = Point(counters | {along: writer.let_index("source", source)})
        (value,) = self.feed.body[self.feed.effects[0]].operands
        self.body.evaluate([value], point)
        return self.body.value(value, point)[0]

    def _take(self, term: str) -> None:
        combine, dtype = self.routine.combine, self.dtype
        self.writer.let("term", term)
        self.writer.let(
            "total", "term" if combine == "set" else operations.expression(combine, dtype, dtype, ("total", "term"))
        )

    def _pointer(self, buffer: int) -> str:
        return self.writer.buffer(buffer, operations.memory_type_name(self.dtype))

    def combine_chunks(self, chunks: int, totals: int) -> Source:
        writer, keys = self.writer, self.keys
        with self._each(chunks) as grid:
            writer.let_index("step", f"step * {_CHUNK}")
            writer.let_index("stop", f"step + {_CHUNK}")
            with self.body.scope(f"if {keys}[first + step] == {keys}[first + stop - 1]"):
                with self.body.scope(None):
                    writer.let("total", self._update())
                with self.body.scope("while step + 1 < stop"):
                    writer.let_index("step", "step + 1")
                    self._take(self._update())
                writer.let(f"{self._pointer(totals)}[point]", operations.to_memory("total", self.dtype))
        return writer.finish(grid)

    def apply(self, chunks: int, totals: int | None, result: int) -> Source:
        writer, keys, dtype = self.writer, self.keys, self.dtype
        with self._each(self.routine.shape[1]) as grid:
            writer.let("target", f"{keys}[first + step]")
            is_first = f"(step == 0) | (load_if(step > 0, {keys}, first + step - 1) != target)"
            extent = writer.parameter("extent", self.routine.extent)
            with self.body.scope(f"if (target >= 0) & (target < {extent}) & ({is_first})"):
                cell = f"{self._pointer(result)}[(row * {extent} + target) * ncolumn + column]"
                writer.let("total", operations.from_memory(cell, dtype))
                with self.body.scope(f"while {self._goes_on(0)}"):
                    if totals is not None:
                        writer.let("is_chunk", f"(step & {_CHUNK - 1}) == 0")
                        writer.let("is_chunk", self._goes_on(_CHUNK - 1, "is_chunk & "))
                        with writer.block("if is_chunk"):
                            chunk = f"row * {writer.parameter('chunks', chunks)} + (step >> {_CHUNK.bit_length() - 1})"
                            self._take(
                                operations.from_memory(f"{self._pointer(totals)}[({chunk}) * ncolumn + column]", dtype)
                            )
                            writer.let_index("step", f"step + {_CHUNK}")
                    with self.body.scope("if not is_chunk" if totals is not None else None):
                        self._take(self._update())
                        writer.let_index("step", "step + 1")
                writer.let(cell, operations.to_memory("total", dtype))
        return writer.finish(grid)

    def _goes_on(self, distance: int, condition: str = "") -> str:
        """Return the test that the update so many steps on has the same target."""
        is_inside = f"{condition}(step + {distance} < length)"
        return f"{is_inside} & (load_if({is_inside}, {self.keys}, first + step + {distance}) == target)"
