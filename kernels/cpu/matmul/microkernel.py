"""The one function per dtype that runs every contraction's tasks: its tiles of sums in registers, and its loops."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from ...language.dtypes import is_floating
from ..codegen.access import Access
from ..codegen.transpose import transposed
from ..codegen.vector import BYTE, INT32, POINTER, WORD, Vector, element_type, least, loop, variable
from ..runtime.driver import KERNEL_TYPE
from ..runtime.native import host

HEIGHTS = (6, 4, 2, 1)  # The rows of a register tile. The lower ones take what is left.
_UNROLLED = 4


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


def has_masks() -> bool:
    """Tell whether a load can cheaply stop short, as it must to read the columns' operand in place."""
    return host().vector_bytes >= 32


def lanes_of(dtype: np.dtype) -> int:
    """Return the elements in one vector of a tile."""
    return host().vector_bytes // max(dtype.itemsize, 4)


def most_vectors() -> int:
    """Return the vectors in one row of the widest tile."""
    return host().vector_registers // 8


def scratch_bytes(template: MicrokernelTemplate) -> Callable[[Any], int]:
    """Return a function that gives the scratch memory that one task of a product needs."""
    return lambda product: product.scratch_bytes


def emit(function: ir.Function, template: MicrokernelTemplate) -> None:
    """Write the body of a function that runs one task."""
    _Task(function, template.product_of).emit()


class _Operands(NamedTuple):
    left: ir.Value
    right: ir.Value
    sums: ir.Value
    depth: ir.Value
    adds: ir.Value  # Whether the sums hold an earlier part of the depth.


class _Task:
    def __init__(self, function: ir.Function, dtype: np.dtype) -> None:
        self.dtype, self.lanes = dtype, lanes_of(dtype)
        self.builder = builder = ir.IRBuilder(function.append_basic_block("entry"))
        self.arguments, self.arrays, self.scratch, self.task = function.args
        builder.branch(start := builder.append_basic_block("start"))
        builder.position_at_end(start)
        words = map(self._word, map(WORD, itertools.count()))
        self.layout = Layout(*itertools.islice(words, len(Layout._fields)))
        self.slots = Slots(*itertools.islice(words, len(Slots._fields)))
        self.zero = Vector.constant(builder, 0, dtype, self.lanes)

    def _address_of(self, slot: ir.Value, further: ir.Value | int = 0) -> ir.Value:
        slot = self.builder.add(slot, WORD(further) if isinstance(further, int) else further)
        return self.builder.gep(self.arguments, [slot], source_etype=WORD)

    def _word(self, slot: ir.Value, further: ir.Value | int = 0) -> ir.Value:
        return self.builder.load(self._address_of(slot, further), typ=WORD)

    def _moved(self, address: ir.Value, *terms: ir.Value | tuple[ir.Value, ir.Value]) -> ir.Value:
        """Return an address some elements further on. A pair stands for its product."""
        for term in terms:
            count = self.builder.mul(*term) if isinstance(term, tuple) else term
            address = self.builder.gep(address, [count], source_etype=element_type(self.dtype))
        return address

    def _vector(self, address: ir.Value, *terms: ir.Value | tuple[ir.Value, ir.Value]) -> Access:
        return Access(self.builder, self._moved(address, *terms), self.dtype, self.lanes)

    def _is_set(self, word: ir.Value) -> ir.Value:
        return self.builder.icmp_signed("!=", word, WORD(0))

    def _run_stage(self, slot: ir.Value, block: ir.Value) -> None:
        with self.builder.if_then(self._is_set(address := self._word(slot))):
            function = self.builder.inttoptr(address, KERNEL_TYPE.as_pointer())
            self.builder.call(function, [self._address_of(slot, 1), self.arrays, self.scratch, block])

    def _points(self, block: ir.Value, size: ir.Value, line: ir.Value) -> ir.Value:
        builder = self.builder
        per_line = builder.udiv(builder.add(line, builder.sub(size, WORD(1))), size)
        return least(builder, size, builder.sub(line, builder.mul(builder.urem(block, per_line), size)))

    def emit(self) -> None:
        builder, at = self.builder, self.layout
        array, offset, wanted = (self._word(self.slots.condition, part) for part in range(3))
        with builder.if_then(builder.icmp_signed(">=", array, WORD(0))):
            base = builder.load(builder.gep(self.arrays, [array], source_etype=WORD), typ=POINTER)
            flags = builder.load(builder.gep(base, [offset], source_etype=BYTE), typ=ir.IntType(16))
            with builder.if_then(builder.xor(self._is_set(builder.zext(flags, WORD)), self._is_set(wanted))):
                builder.ret_void()
        first = builder.mul(self.task, at.share)
        with loop(builder, first, least(builder, builder.add(first, at.share), at.blocks)) as block:
            row_block, rest = builder.urem(block, at.row_blocks), builder.udiv(block, at.row_blocks)
            self._block(builder.udiv(rest, at.column_blocks), row_block, builder.urem(rest, at.column_blocks))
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
            self._moved(self.scratch, place) for place in (at.raw, at.panel, at.sums, at.transposed)
        )
        with loop(builder, WORD(0), at.depth_blocks) as depth_block:
            depth = self._points(depth_block, at.depth_size, at.depth_line)
            left, right = (nested(block, at.depth_blocks, depth_block) for block in (of_rows, of_columns))
            self._run_stage(slots.copy_rows, left)
            self._run_stage(slots.copy_columns, right)
            self._transpose(raw, at.raw_pitch, panel, at.panel_pitch, columns, depth)
            corners = self._corner(slots.streamed, left), self._corner(slots.packed, right), sums
            with loop(builder, WORD(0), at.planes) as plane:
                steps = zip(corners, (at.streamed_step, at.packed_step, at.sums_step), strict=True)
                left, right, totals = (self._moved(corner, (plane, step)) for corner, step in steps)
                self._multiply(_Operands(left, right, totals, depth, self._is_set(depth_block)), rows, span)
        self._run_stage(slots.combine, block := nested(of_rows, at.column_blocks, column_block))
        lines = builder.select(self._is_set(at.result_lines), at.result_lines, rows)
        self._transpose(
            self._moved(self.scratch, at.results), at.sums_pitch, by_column, at.transposed_pitch, lines, span
        )
        self._run_stage(slots.finish, block)

    def _corner(self, slot: ir.Value, block: ir.Value) -> ir.Value:
        """Return the address of the first element of an operand's block."""
        builder, left, offset = self.builder, variable(self.builder, WORD), variable(self.builder, WORD)
        array, start, count = (self._word(slot, part) for part in range(3))
        builder.store(block, left)
        builder.store(WORD(0), offset)
        with loop(builder, slot, builder.add(slot, builder.add(count, count)), 2) as pair:
            blocks, step, number = self._word(pair, 3), self._word(pair, 4), builder.load(left, typ=WORD)
            builder.store(builder.udiv(number, blocks), left)
            builder.store(
                builder.add(builder.load(offset, typ=WORD), builder.mul(builder.urem(number, blocks), step)), offset
            )
        is_local = builder.icmp_signed("<", array, WORD(0))
        entry = builder.gep(self.arrays, [builder.select(is_local, WORD(0), array)], source_etype=WORD)
        base = builder.select(is_local, self.scratch, builder.load(entry, typ=POINTER))
        return self._moved(builder.gep(base, [start], source_etype=BYTE), builder.load(offset, typ=WORD))

    def _transpose(
        self,
        source: ir.Value,
        pitch: ir.Value,
        target: ir.Value,
        new_pitch: ir.Value,
        lines: ir.Value,
        length: ir.Value,
    ) -> None:
        """Transpose squares in registers, unless either pitch is 0. Both sides have room for whole squares."""
        builder, lanes = self.builder, self.lanes
        with builder.if_then(self._is_set(builder.mul(pitch, new_pitch))):
            with loop(builder, WORD(0), lines, lanes) as line, loop(builder, WORD(0), length, lanes) as position:
                corner = self._moved(source, (line, pitch), position)
                square = [self._vector(corner, (WORD(n), pitch)).load() for n in range(lanes)]
                corner = self._moved(target, (position, new_pitch), line)
                for number, vector in enumerate(transposed(square)):
                    self._vector(corner, (WORD(number), new_pitch)).store(vector)

    def _multiply(self, operands: _Operands, rows: ir.Value, span: ir.Value) -> None:
        """Set the sums to the product, or add it to them. A few rows stay in cache while the columns stream past."""
        builder, widest, row = self.builder, most_vectors(), WORD(0)
        for height in HEIGHTS:
            stop = builder.sub(rows, builder.urem(builder.sub(rows, row), WORD(height)))
            with loop(builder, row, stop, height) as top, loop(builder, WORD(0), span, widest * self.lanes) as column:
                columns = least(builder, builder.sub(span, column), WORD(widest * self.lanes))
                whole = builder.udiv(builder.sub(columns, WORD(1)), WORD(self.lanes))
                in_last = builder.trunc(builder.sub(columns, builder.mul(whole, WORD(self.lanes))), element_type(INT32))
                mask = Vector.lane_numbers(builder, INT32, self.lanes) < Vector.of_scalar(builder, in_last, INT32)
                offsets = [self._word(builder.add(self.slots.row_offsets, top), below) for below in range(height)]
                lefts = [self._moved(operands.left, offset) for offset in offsets]
                sums = self._moved(operands.sums, (top, self.layout.sums_pitch), column)
                tile = operands._replace(right=self._moved(operands.right, column), sums=sums)
                # The tiles of some rows take turns to ask for one of the next rows, which may still be far away.
                turn = builder.urem(builder.udiv(column, WORD(widest * self.lanes)), WORD(height))
                later = least(builder, builder.add(top, builder.add(turn, WORD(height))), builder.sub(rows, WORD(1)))
                ahead = self._moved(operands.left, self._word(self.slots.row_offsets, later))
                for width in range(1, widest + 1):
                    with builder.if_then(builder.icmp_signed("==", whole, WORD(width - 1))):
                        self._tile(tile, lefts, ahead, [*[None] * (width - 1), mask if has_masks() else None])
            row = stop

    def _tile(self, operands: _Operands, lefts: list[ir.Value], ahead: ir.Value, masks: list[Vector | None]) -> None:
        builder, slots = self.builder, self.slots
        cells = [[Access.holding(self.zero) for _ in masks] for _ in lefts]

        def add_step(step: ir.Value, further: int = 0) -> ir.Value:
            line = self._moved(operands.right, self._word(builder.add(slots.packed_depth_offsets, step), further))
            vectors = [self._vector(line, WORD(n * self.lanes)).load(mask) for n, mask in enumerate(masks)]
            offset = self._word(builder.add(slots.streamed_depth_offsets, step), further)
            for left, totals in zip(lefts, cells, strict=True):
                factor = Access(builder, self._moved(left, offset), self.dtype, 1).load().spread(self.lanes)
                for vector, cell in zip(vectors, totals, strict=True):
                    is_float, total = is_floating(self.dtype), cell.load()
                    cell.store(vector.intrinsic("fmuladd", factor, total) if is_float else vector * factor + total)
            return offset

        unrolled = WORD(0)
        if (len(lefts), len(masks)) == (HEIGHTS[0], most_vectors()):  # Nearly all of the work is in such tiles.
            unrolled = builder.and_(operands.depth, WORD(-_UNROLLED))
            with loop(builder, WORD(0), unrolled, _UNROLLED) as step:
                offsets = [add_step(step, further) for further in range(_UNROLLED)]
                Access(builder, self._moved(ahead, offsets[-1]), self.dtype, 1).prefetch(0, for_writing=False)
        with loop(builder, unrolled, operands.depth) as step:
            add_step(step)
        for row, totals in enumerate(cells):
            for number, cell in enumerate(totals):
                target, total = (
                    self._vector(operands.sums, (WORD(row), self.layout.sums_pitch), WORD(number * self.lanes)),
                    cell.load(),
                )
                target.store(total.wrap(builder.select(operands.adds, (total + target.load()).value, total.value)))
