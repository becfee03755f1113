"""The one function per dtype that multiplies two blocks, with tiles of sums in registers.

It reads its operands through tables of offsets, so any view and any convolution is the same code.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from ...language.dtypes import is_floating
from ..codegen.access import Access
from ..codegen.task import Task
from ..codegen.vector import BYTE, POINTER, WORD, Vector, least, loop, variable
from ..runtime.memory import ALIGNMENT
from ..runtime.native import host

HEIGHTS = (6, 4, 2, 1)  # The rows of a register tile. The lower ones take what is left.
RUN = 8  # The steps of an unrolled loop.
_MOST_DEPTH = 320  # Of a panel that is copied.
_PREFETCHES = 3  # In eighths of a run's own bytes. The memory gives no more.


class TilesTemplate(NamedTuple):
    """All that the machine code depends on."""

    tiles_of: np.dtype
    name: str = "tiles"  # Templates are compared as tuples.


class Multiplication(NamedTuple):
    """The function's arguments: seven addresses, and then numbers. Offsets, steps and pitches count elements.

    The right operand's columns are contiguous. It is *packed* if each panel's lines also follow one another.
    """

    left: Any
    right: Any
    sums: Any
    following: Any  # The panel that the next call will start with, which this one prefetches.
    row_offsets: Any  # The tables, with the place of each row and each step along the depth.
    left_offsets: Any
    right_offsets: Any
    rows: Any
    columns: Any
    depth: Any
    has_runs: Any  # Whether the left operand is contiguous within each run of the depth.
    panel_step: Any  # If the right operand is packed, from one panel to the next; or else 0.
    sums_pitch: Any  # It has room for whole vectors.
    adds: Any  # Whether the sums hold an earlier part of the depth.


_ADDRESSES = 7


def lanes_of(dtype: np.dtype) -> int:
    """Return the elements in one vector of a tile."""
    return host().vector_bytes // max(dtype.itemsize, 4)


def panel_of(dtype: np.dtype) -> int:
    """Return the columns of the widest tile, which are a *panel*."""
    return lanes_of(dtype) * (host().vector_registers // 8)


def multiply(task: Task, function: ir.Value, arguments: Multiplication) -> None:
    """Emit a call of the function at an address."""
    builder = task.builder
    record = variable(builder, ir.ArrayType(WORD, len(arguments)))
    for number, value in enumerate(arguments):
        builder.store(value, builder.gep(record, [WORD(number)], source_etype=WORD))
    task.call(function, record, WORD(0))


def scratch_bytes(template: TilesTemplate) -> Callable[[Any], int]:
    """Return a function that gives the scratch memory that a call needs."""
    return lambda _: 0


def emit(function: ir.Function, template: TilesTemplate) -> None:
    """Write the function's body."""
    _Tiles(function, template.tiles_of).emit()


def _in_order(total: Vector) -> Vector:
    """Return a sum, which is now computed before any later load. LLVM would load far ahead, and spill the tile."""
    if not (host().has_avx512 or host().vector_bytes == 32) or not is_floating(total.dtype):
        return total
    kind = ir.FunctionType(total.value.type, [total.value.type])
    return total.wrap(total.builder.asm(kind, "", "=v,0,~{memory}", [total.value], side_effect=True))


class _Panel(NamedTuple):
    """A packed part of the right operand, and what goes with it."""

    lines: ir.Value
    depth: ir.Value
    left_offsets: ir.Value
    sums: ir.Value
    adds: ir.Value


class _Tiles(Task):
    def emit(self) -> None:
        """A panel stays in the first-level cache while all rows pass by, and meanwhile the next panel is fetched."""
        builder, self.lanes, self.width = self.builder, lanes_of(self.dtype), panel_of(self.dtype)
        kinds = [POINTER if number < _ADDRESSES else WORD for number in range(len(Multiplication._fields))]
        self.at = at = Multiplication(*(self.word(WORD(number), kind=kind) for number, kind in enumerate(kinds)))
        self.copy = variable(builder, ir.ArrayType(BYTE, _MOST_DEPTH * self.width * self.dtype.itemsize))
        self.copy.align = ALIGNMENT
        # Two rows are too few to hide the latency of a multiply-add, so they join six others as two tiles of four.
        tall, leftover = builder.udiv(at.rows, WORD(HEIGHTS[0])), builder.urem(at.rows, WORD(HEIGHTS[0]))
        is_short = builder.and_(self.is_set(tall), builder.icmp_signed("==", leftover, WORD(2)))
        self.tall_rows = builder.mul(builder.sub(tall, builder.zext(is_short, WORD)), WORD(HEIGHTS[0]))
        # The tiles share the prefetching of the next panel: a packed one's elements per step, or another's lines.
        tiles, is_packed = builder.add(tall, WORD(1)), self.is_set(at.panel_step)
        share = least(builder, self.blocks_in(WORD(self.width), tiles), WORD(self.width * _PREFETCHES // 8))
        self.share = builder.select(is_packed, share, WORD(0))
        self.lines = builder.select(is_packed, WORD(0), self.blocks_in(at.depth, tiles))
        with (
            loop(builder, WORD(0), at.columns, self.width) as column,
            loop(builder, WORD(0), at.depth, _MOST_DEPTH) as top,
        ):
            depth = least(builder, builder.sub(at.depth, top), WORD(_MOST_DEPTH))
            offsets, adds = self.slot(top, 0, at.left_offsets), self.is_set(builder.or_(at.adds, top))
            self._panel(column, top, _Panel(self.copy, depth, offsets, self.moved(at.sums, column), adds))
        builder.ret_void()

    def _panel(self, column: ir.Value, top: ir.Value, panel: _Panel) -> None:
        builder, at, lanes, width = self.builder, self.at, self.lanes, self.width
        share, lines = self.share, self.lines
        is_packed, remaining = self.is_set(at.panel_step), builder.sub(at.columns, column)
        step = builder.select(is_packed, at.panel_step, WORD(width))
        right, offsets = (
            self.moved(at.right, (builder.udiv(column, WORD(width)), step)),
            self.slot(top, 0, at.right_offsets),
        )
        following = builder.select(
            builder.icmp_signed(">", remaining, WORD(width)), self.moved(right, step), at.following
        )
        with builder.if_then(builder.not_(is_packed)):
            self._copy_panel(right, offsets, panel.depth, remaining)
        panel = panel._replace(lines=builder.select(is_packed, self.moved(right, (top, WORD(width))), self.copy))

        vectors, row = self.blocks_in(least(builder, remaining, WORD(width)), WORD(lanes)), WORD(0)
        for height in HEIGHTS:
            stop = builder.sub(at.rows, builder.urem(builder.sub(at.rows, row), WORD(height)))
            stop = self.tall_rows if height == HEIGHTS[0] else stop
            for count in range(1, width // lanes + 1):
                is_usual = count * lanes == width and height >= HEIGHTS[1]  # Nearly all of the work is in these.
                with (
                    builder.if_then(builder.icmp_signed("==", vectors, WORD(count))),
                    loop(builder, row, stop, height) as first,
                ):
                    if is_usual:
                        turn = self.blocks_in(first, WORD(HEIGHTS[0]))
                        start = builder.mul(turn, lines)
                        with loop(builder, start, least(builder, builder.add(start, lines), panel.depth)) as line:
                            self.vector(width, following, self.word(line, 0, offsets)).prefetch(0, for_writing=False)
                    ahead = (
                        (self.moved(following, (builder.mul(turn, share), panel.depth)), share) if is_usual else None
                    )
                    self._tile(panel, first, height, count, ahead)
            row = stop

    def _copy_panel(self, right: ir.Value, offsets: ir.Value, depth: ir.Value, columns: ir.Value) -> None:
        builder, lanes, starts = self.builder, self.lanes, range(0, self.width, self.lanes)
        masks: list[Any] = [self.lanes_before(builder.sub(columns, WORD(start)), lanes) for start in starts]
        with builder.if_else(builder.icmp_signed(">=", columns, WORD(self.width))) as branches:
            for branch, own in zip(branches, ([None] * len(masks), masks), strict=True):
                with branch, loop(builder, WORD(0), depth) as step:
                    line = self.moved(right, self.word(step, 0, offsets))
                    for start, mask in zip(starts, own, strict=True):
                        vector = self.vector(lanes, line, WORD(start)).load(mask)
                        self.vector(lanes, self.copy, (step, WORD(self.width)), WORD(start)).store(vector)

    def _tile(
        self, panel: _Panel, top: ir.Value, height: int, count: int, ahead: tuple[ir.Value, ir.Value] | None
    ) -> None:
        """Multiply some rows by `count` vectors. Given where and how fast to prefetch, it unrolls the loop."""
        builder, at, lanes = self.builder, self.at, self.lanes
        lefts = [self.moved(at.left, self.word(top, below, at.row_offsets)) for below in range(height)]
        cells = [[Access.holding(Vector.constant(builder, 0, self.dtype, lanes)) for _ in range(count)] for _ in lefts]

        def add_steps(first: ir.Value, steps: int, is_run: bool) -> None:
            lines, start = self.moved(panel.lines, (first, WORD(self.width))), self.word(first, 0, panel.left_offsets)
            for step in range(steps):
                vectors = [self.vector(lanes, lines, WORD(step * self.width + n * lanes)).load() for n in range(count)]
                offset = (start, WORD(step)) if is_run else (self.word(first, step, panel.left_offsets),)
                for left, totals in zip(lefts, cells, strict=True):
                    factor = self.vector(1, left, *offset).load().spread(lanes)
                    for vector, cell in zip(vectors, totals, strict=True):
                        is_float, total = is_floating(self.dtype), cell.load()
                        cell.store(vector.intrinsic("fmuladd", factor, total) if is_float else vector * factor + total)
                    for cell in totals if steps > 1 else ():
                        cell.store(_in_order(cell.load()))

        unrolled = builder.and_(panel.depth, WORD(-RUN)) if ahead else WORD(0)
        if ahead:
            with builder.if_else(self.is_set(at.has_runs)) as branches:
                for branch, steps in zip(branches, (RUN, RUN // 2), strict=True):
                    with branch, loop(builder, WORD(0), unrolled, steps) as first:
                        self.vector(steps * self.width * _PREFETCHES // 8, ahead[0], (first, ahead[1])).prefetch(
                            0, False
                        )
                        add_steps(first, steps, steps == RUN)
        with loop(builder, unrolled, panel.depth) as first:
            add_steps(first, 1, False)
        lines = [self.moved(panel.sums, (top, at.sums_pitch))]
        lines += [self.moved(lines[0], (WORD(below), at.sums_pitch)) for below in range(1, height)]
        pairs = [
            (cell, self.vector(lanes, line, WORD(number * lanes)))
            for line, totals in zip(lines, cells, strict=True)
            for number, cell in enumerate(totals)
        ]
        with builder.if_then(panel.adds):
            for cell, target in pairs:
                cell.store(cell.load() + target.load())
        for cell, target in pairs:
            target.store(cell.load())
