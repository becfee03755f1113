"""The loops of a ``dot``: a tile of sums in registers, swept over a packed panel of one operand."""

from collections.abc import Callable, Sequence

from llvmlite import ir

from .access import Access
from .body import Body
from .conversions import register_dtype, rounded
from .schedule import Stage
from .template import Template
from .vector import WORD, Vector, least, loop

_TILE_ROWS = 6
_PANEL_DEPTH = 128  # Keeps the panel in the first-level cache, and bounds each run of roundings.


def _row_bytes(template: Template) -> int:
    dot = template.kernel.body[template.kernel.find("dot")[0]]
    return template.schedule.lanes * register_dtype(dot.dtype).itemsize


def scratch_bytes(template: Template) -> Callable[[Stage], int]:
    """Return a function that gives the scratch memory that one task of a stage needs: the panel, then the sums."""
    row_bytes, rows = _row_bytes(template), template.schedule.outer[-1]
    return lambda stage: (_PANEL_DEPTH + stage.tiles[rows] + _TILE_ROWS) * row_bytes


def emit(function: ir.Function, template: Template) -> None:
    """Write the body of a function that runs one task."""
    _Matmul(function, template).emit()


class _Matmul:
    def __init__(self, function: ir.Function, template: Template) -> None:
        self.kernel, self.schedule = template
        self.body = Body(function, template)
        self.builder = self.body.builder
        self.row_bytes = _row_bytes(template)
        self.columns, self.rows = self.schedule.outer[-2:]
        (self.dot,) = self.kernel.find("dot")
        dot = self.kernel.body[self.dot]
        self.streamed, self.packed = sorted(dot.operands, key=lambda number: self.columns in self.kernel.spans[number])
        self.zero = Vector.constant(self.builder, 0, register_dtype(dot.dtype), self.schedule.lanes)

    def emit(self) -> None:
        self._loops(self.schedule.outer[:-2], self._matrix)
        self.builder.ret_void()

    def _loops(self, axes: Sequence[int], inside: Callable[[], None]) -> None:
        if not axes:
            inside()
            return
        with loop(self.builder, self.body.starts[axes[0]], self.body.stops[axes[0]]) as counter:
            with self.body.at(axes[0], counter):
                self._loops(axes[1:], inside)

    def _scratch_row(self, position: ir.Value, first: ir.Value, skipped: int) -> Access:
        number = self.builder.add(self.builder.sub(position, first), WORD(skipped))
        return self.body.in_scratch(self.builder.mul(number, WORD(self.row_bytes)), self.zero.dtype, self.zero.lanes)

    def _sums(self, row: ir.Value) -> Access:
        return self._scratch_row(row, self.body.starts[self.rows], _PANEL_DEPTH)

    def _matrix(self) -> None:
        body, builder = self.body, self.builder
        stop = body.stops[self.columns]
        with loop(builder, body.starts[self.columns], stop, self.schedule.lanes) as column:
            with body.at(self.columns, column, body.lanes_before(column, stop)):
                with loop(builder, body.starts[self.rows], builder.add(body.stops[self.rows], WORD(_TILE_ROWS))) as row:
                    self._sums(row).store(self.zero)
                self._loops(self.schedule.inner[:-1], self._panels)
                self._loops([self.rows], self._epilogue)

    def _panels(self) -> None:
        body, builder, depth = self.body, self.builder, self.schedule.inner[-1]
        with loop(builder, body.starts[depth], body.stops[depth], _PANEL_DEPTH) as first:
            last = least(builder, builder.add(first, WORD(_PANEL_DEPTH)), body.stops[depth])
            with loop(builder, first, last) as counter, body.at(depth, counter):
                self._scratch_row(counter, first, 0).store(body.value(self.packed))
            with loop(builder, body.starts[self.rows], body.stops[self.rows], _TILE_ROWS) as top:
                self._tile(top, first, last)

    def _tile(self, top: ir.Value, first: ir.Value, last: ir.Value) -> None:
        body, builder, zero = self.body, self.builder, self.zero
        rows = [builder.add(top, WORD(below)) for below in range(_TILE_ROWS)]
        # Past the last row the tile computes that row again, into sums that nobody reads.
        sources = [least(builder, row, builder.sub(body.stops[self.rows], WORD(1))) for row in rows]
        cells = [Access.holding(zero) for _ in rows]
        with loop(builder, first, last) as counter:
            packed = self._scratch_row(counter, first, 0).load()
            for source, cell in zip(sources, cells, strict=True):
                with body.at(self.rows, source), body.at(self.schedule.inner[-1], counter):
                    factor, total = body.value(self.streamed), cell.load()
                is_float = zero.dtype.kind == "f"
                cell.store(packed.intrinsic("fmuladd", factor, total) if is_float else packed * factor + total)
        for row, cell in zip(rows, cells, strict=True):
            self._sums(row).store(self._sums(row).load() + cell.load())

    def _epilogue(self) -> None:
        body, kernel = self.body, self.kernel
        body.values[self.dot] = rounded(self._sums(body.counters[self.rows]).load(), kernel.body[self.dot].dtype)
        body.evaluate(kernel.body[number].operands[0] for number in kernel.effects)
        for number in kernel.effects:
            body.store(number)
