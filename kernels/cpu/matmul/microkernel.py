"""The one function per dtype that runs every contraction's tasks: it copies, multiplies and finishes their blocks."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from ..codegen.task import Task
from ..codegen.vector import BYTE, POINTER, WORD, least, loop, variable
from .tiles import Multiplication, lanes_of, multiply, panel_of


class MicrokernelTemplate(NamedTuple):
    """All that the machine code depends on."""

    product_of: np.dtype


class Layout(NamedTuple):
    """A task's first arguments. Places and pitches count elements of scratch memory.

    A group's blocks have `size` points, but for the last of each `line`.
    """

    share: Any  # The blocks that one task takes.
    blocks: Any
    row_blocks: Any
    row_size: Any
    row_line: Any
    column_blocks: Any
    column_size: Any
    column_line: Any
    depth_blocks: Any
    depth_size: Any
    depth_line: Any
    # Columns may lie with gaps between them, which are multiplied along. The first `inner` take up `inner_span`
    # places, and each such run starts `outer_step` places after the one before.
    inner: Any
    inner_span: Any
    outer_step: Any
    has_runs: Any  # These two are as in a `Multiplication`.
    panel_step: Any
    panel: Any  # Where a copy of the columns' operand is, as (depth, columns).
    panel_pitch: Any
    raw: Any  # If its pitch is not 0, that operand is first copied here as (columns, depth).
    raw_pitch: Any
    sums: Any
    sums_pitch: Any
    transposed: Any  # If its pitch is not 0, the sums are finished from here as (columns, rows).
    transposed_pitch: Any
    results: Any  # Where they are transposed from, with the pitch of the sums.
    result_lines: Any = 0  # How many lines that has, if not one per row.
    planes: Any = 1  # A block may be several products, whose operands and sums each lie a step apart.
    streamed_step: Any = 0
    packed_step: Any = 0
    sums_step: Any = 0


class Slots(NamedTuple):
    """The arguments after the `Layout`: where each further part starts. The last three lie apart from the rest."""

    multiply: Any  # This one is the address of the function in `tiles`.
    condition: Any  # An array or -1, the offset of two bools in it, and whether the task runs if either is true.
    copy_rows: Any  # Each of four stages: its function's address or 0, and then its arguments.
    copy_columns: Any
    combine: Any
    finish: Any
    streamed: Any  # Each operand: its array or -1 for scratch memory, its offset in bytes, and the number of
    packed: Any  # its axes; then for each, innermost first, the number of blocks and the elements between them.
    row_offsets: Any  # The place of each point of a block, from that of the block's first.
    streamed_depth_offsets: Any
    packed_depth_offsets: Any


def scratch_bytes(template: MicrokernelTemplate) -> Callable[[Any], int]:
    """Return a function that gives the scratch memory that one task of a product needs."""
    return lambda product: product.scratch_bytes


def emit(function: ir.Function, template: MicrokernelTemplate) -> None:
    """Write the body of a function that runs one task."""
    _Task(function, template.product_of).emit()


class _Task(Task):
    def __init__(self, function: ir.Function, dtype: np.dtype) -> None:
        super().__init__(function, dtype)
        words = map(self.word, map(WORD, itertools.count()))
        self.layout = Layout(*itertools.islice(words, len(Layout._fields)))
        self.slots = Slots(*itertools.islice(words, len(Slots._fields)))

    def _points(self, block: ir.Value, size: ir.Value, line: ir.Value) -> ir.Value:
        builder = self.builder
        per_line = self.blocks_in(line, size)
        return least(builder, size, builder.sub(line, builder.mul(builder.urem(block, per_line), size)))

    def emit(self) -> None:
        builder, at = self.builder, self.layout
        array, offset, wanted = (self.word(self.slots.condition, part) for part in range(3))
        with builder.if_then(builder.icmp_signed(">=", array, WORD(0))):
            flags = builder.load(self.buffer(array, offset), typ=ir.IntType(16))
            with builder.if_then(builder.xor(self.is_set(builder.zext(flags, WORD)), self.is_set(wanted))):
                builder.ret_void()
        first = builder.mul(self.task, at.share)
        with loop(builder, first, least(builder, builder.add(first, at.share), at.blocks)) as block:
            column_block, rest = builder.urem(block, at.column_blocks), builder.udiv(block, at.column_blocks)
            self._block(builder.udiv(rest, at.row_blocks), builder.urem(rest, at.row_blocks), column_block)
        builder.ret_void()

    def _block(self, batch: ir.Value, row_block: ir.Value, column_block: ir.Value) -> None:
        builder, at, slots = self.builder, self.layout, self.slots

        def nested(outer: ir.Value, count: ir.Value, inner: ir.Value) -> ir.Value:
            return builder.add(builder.mul(outer, count), inner)

        rows, columns = (
            self._points(row_block, at.row_size, at.row_line),
            self._points(column_block, at.column_size, at.column_line),
        )
        span = nested(builder.sub(builder.udiv(columns, at.inner), WORD(1)), at.outer_step, at.inner_span)
        of_rows, of_columns = nested(batch, at.row_blocks, row_block), nested(batch, at.column_blocks, column_block)
        raw, panel, sums, by_column = (
            self.moved(self.scratch, place) for place in (at.raw, at.panel, at.sums, at.transposed)
        )
        with loop(builder, WORD(0), at.depth_blocks) as depth_block:
            depth = self._points(depth_block, at.depth_size, at.depth_line)
            left, right = (nested(block, at.depth_blocks, depth_block) for block in (of_rows, of_columns))
            self.run_stage(slots.copy_rows, left)
            self.run_stage(slots.copy_columns, right)
            self._transpose(raw, at.raw_pitch, panel, at.panel_pitch, columns, depth)
            corners = self._corner(slots.streamed, left), self._corner(slots.packed, right), sums
            with loop(builder, WORD(0), at.planes) as plane:
                steps = zip(corners, (at.streamed_step, at.packed_step, at.sums_step), strict=True)
                left, right, totals = (self.moved(corner, (plane, step)) for corner, step in steps)
                # Packed panels go on with the next plane, or else with the next part of the depth.
                further = builder.select(
                    self.is_set(at.packed_step), at.packed_step, builder.mul(depth, WORD(panel_of(self.dtype)))
                )
                addresses = left, right, totals, self.moved(right, further), *map(self.slot, slots[-3:])
                numbers = rows, span, depth, at.has_runs, at.panel_step, at.sums_pitch, depth_block
                multiply(self, slots.multiply, Multiplication._make([*addresses, *numbers]))
        self.run_stage(slots.combine, block := nested(of_rows, at.column_blocks, column_block))
        lines = builder.select(self.is_set(at.result_lines), at.result_lines, rows)
        self._transpose(
            self.moved(self.scratch, at.results), at.sums_pitch, by_column, at.transposed_pitch, lines, span
        )
        self.run_stage(slots.finish, block)

    def _corner(self, slot: ir.Value, block: ir.Value) -> ir.Value:
        """Return the address of the first element of an operand's block."""
        builder, left, offset = self.builder, variable(self.builder, WORD), variable(self.builder, WORD)
        array, start, count = (self.word(slot, part) for part in range(3))
        builder.store(block, left)
        builder.store(WORD(0), offset)
        with loop(builder, slot, builder.add(slot, builder.add(count, count)), 2) as pair:
            blocks, step, number = self.word(pair, 3), self.word(pair, 4), builder.load(left, typ=WORD)
            builder.store(builder.udiv(number, blocks), left)
            builder.store(
                builder.add(builder.load(offset, typ=WORD), builder.mul(builder.urem(number, blocks), step)), offset
            )
        is_local = builder.icmp_signed("<", array, WORD(0))
        base = self.word(builder.select(is_local, WORD(0), array), 0, self.arrays, POINTER)
        base = builder.select(is_local, self.scratch, base)
        return self.moved(builder.gep(base, [start], source_etype=BYTE), builder.load(offset, typ=WORD))

    def _transpose(
        self,
        source: ir.Value,
        pitch: ir.Value,
        target: ir.Value,
        new_pitch: ir.Value,
        lines: ir.Value,
        length: ir.Value,
    ) -> None:
        """Transpose, unless either pitch is 0."""
        with self.builder.if_then(self.is_set(self.builder.mul(pitch, new_pitch))):
            self.transpose(lanes_of(self.dtype), source, pitch, target, new_pitch, lines, length)
