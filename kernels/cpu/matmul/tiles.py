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
from ..codegen.vector import POINTER, WORD, Vector, least, loop, variable
from ..runtime.native import host

HEIGHTS = (6, 4, 2, 1)  # The rows of a register tile. The lower ones take what is left.
_UNROLLED = 4


class TilesTemplate(NamedTuple):
    """All that the machine code depends on."""

    tiles_of: np.dtype
    name: str = "tiles"  # Templates are compared as tuples.


class Multiplication(NamedTuple):
    """The function's arguments: seven addresses, and then numbers. Offsets, steps and pitches count elements."""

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
    panel_step: Any  # From one panel of the right operand's columns to the next.
    sums_pitch: Any  # It has room for whole vectors.
    adds: Any  # Whether the sums hold an earlier part of the depth.


_ADDRESSES = 7


def has_masks() -> bool:
    """Tell whether a load can cheaply stop short, as it must to read the columns' operand in place."""
    return host().vector_bytes >= 32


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
    if not (has_masks() and is_floating(total.dtype)):
        return total
    kind = ir.FunctionType(total.value.type, [total.value.type])
    return total.wrap(total.builder.asm(kind, "", "=v,0,~{memory}", [total.value], side_effect=True))


class _Tiles(Task):
    def emit(self) -> None:
        """A panel stays in the first-level cache while all rows pass by, and meanwhile the next panel is fetched."""
        builder, panel, tallest = self.builder, panel_of(self.dtype), HEIGHTS[0]
        kinds = [POINTER if number < _ADDRESSES else WORD for number in range(len(Multiplication._fields))]
        self.at = at = Multiplication(*(self.word(WORD(number), kind=kind) for number, kind in enumerate(kinds)))
        self.lanes = lanes = lanes_of(self.dtype)
        tall_tiles = builder.udiv(at.rows, WORD(tallest))
        # The tall tiles share the prefetching of a panel. This is what each asks for in one step.
        share = builder.udiv(builder.add(WORD(panel), tall_tiles), builder.add(tall_tiles, WORD(1)))
        self.share = builder.select(builder.icmp_signed(">", at.panel_step, WORD(panel)), share, WORD(0))
        with loop(builder, WORD(0), at.columns, panel) as column:
            right = self.moved(at.right, (builder.udiv(column, WORD(panel)), at.panel_step))
            remaining, sums = builder.sub(at.columns, column), self.moved(at.sums, column)
            has_more = builder.icmp_signed(">", remaining, WORD(panel))
            ahead = builder.select(has_more, self.moved(right, at.panel_step), at.following)
            count = builder.select(builder.icmp_signed(">=", remaining, WORD(panel)), tall_tiles, WORD(0))
            with loop(builder, WORD(0), count) as number:  # Nearly all of the work is in these.
                own = self.moved(ahead, (builder.mul(number, self.share), at.depth))
                self._tile(right, sums, builder.mul(number, WORD(tallest)), tallest, [None] * (panel // lanes), own)
            row, columns = builder.mul(count, WORD(tallest)), least(builder, remaining, WORD(panel))
            whole = builder.udiv(builder.sub(columns, WORD(1)), WORD(lanes))
            mask = self.lanes_before(builder.sub(columns, builder.mul(whole, WORD(lanes))), lanes)
            for height in HEIGHTS:
                stop = builder.sub(at.rows, builder.urem(builder.sub(at.rows, row), WORD(height)))
                for width in range(panel // lanes):
                    with builder.if_then(builder.icmp_signed("==", whole, WORD(width))):
                        with loop(builder, row, stop, height) as top:
                            self._tile(right, sums, top, height, [*[None] * width, mask if has_masks() else None])
                row = stop
        builder.ret_void()

    def _tile(
        self,
        right: ir.Value,
        sums: ir.Value,
        top: ir.Value,
        height: int,
        masks: list[Vector | None],
        ahead: ir.Value | None = None,
    ) -> None:
        builder, at, lanes = self.builder, self.at, self.lanes
        lefts = [self.moved(at.left, self.word(top, below, at.row_offsets)) for below in range(height)]
        cells = [[Access.holding(Vector.constant(builder, 0, self.dtype, lanes)) for _ in masks] for _ in lefts]

        def add_step(step: ir.Value, further: int = 0) -> None:
            line = self.moved(right, self.word(step, further, at.right_offsets))
            vectors = [self.vector(lanes, line, WORD(n * lanes)).load(mask) for n, mask in enumerate(masks)]
            offset = self.word(step, further, at.left_offsets)
            for left, totals in zip(lefts, cells, strict=True):
                factor = self.vector(1, left, offset).load().spread(lanes)
                for vector, cell in zip(vectors, totals, strict=True):
                    is_float, total = is_floating(self.dtype), cell.load()
                    cell.store(vector.intrinsic("fmuladd", factor, total) if is_float else vector * factor + total)
                for cell in totals:
                    cell.store(_in_order(cell.load()))

        unrolled = WORD(0)
        if ahead is not None:
            unrolled = builder.and_(at.depth, WORD(-_UNROLLED))
            with loop(builder, WORD(0), unrolled, _UNROLLED) as step:
                self.vector(2 * lanes * len(masks), ahead, (step, self.share)).prefetch(0, for_writing=False)
                for further in range(_UNROLLED):
                    add_step(step, further)
        with loop(builder, unrolled, at.depth) as step:
            add_step(step)
        lines = [self.moved(sums, (builder.add(top, WORD(below)), at.sums_pitch)) for below in range(height)]
        pairs = [
            (cell, self.vector(lanes, line, WORD(number * lanes)))
            for line, totals in zip(lines, cells, strict=True)
            for number, cell in enumerate(totals)
        ]
        with builder.if_then(self.is_set(at.adds)):
            for cell, target in pairs:
                cell.store(cell.load() + target.load())
        for cell, target in pairs:
            target.store(cell.load())
