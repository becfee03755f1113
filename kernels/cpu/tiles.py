"""The one function per dtype that runs every contraction's tasks: its tiles of sums in registers, and its loops."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from .access import Access
from .driver import KERNEL_TYPE
from .native import host
from .vector import BYTE, INT32, POINTER, WORD, Vector, element_type, least, loop, variable

HEIGHTS = (6, 4, 2, 1)  # The rows of a register tile. The lower ones take what is left.


class Template(NamedTuple):
    """All that the machine code depends on."""

    product_of: np.dtype


class Layout(NamedTuple):
    """A task's first arguments. Places and pitches count elements of scratch memory.

    After them come the address and the first argument's slot of each of the three stages; then, for a rows'
    operand that is read in place, its array, its offset in bytes, the number of its batch axes, and those.
    """

    share: Any  # The boxes that one task takes.
    boxes: Any
    row_boxes: Any
    row_size: Any
    row_line: Any
    column_boxes: Any
    column_size: Any
    column_line: Any
    depth_boxes: Any
    depth_size: Any
    depth_line: Any
    streamed: Any
    streamed_row_step: Any
    streamed_depth_step: Any
    panel: Any  # The columns' operand, as (depth, columns).
    panel_pitch: Any
    raw: Any  # If its pitch is not 0, that operand is first copied here as (columns, depth).
    raw_pitch: Any
    sums: Any
    sums_pitch: Any
    turned: Any  # If its pitch is not 0, the sums are finished from here as (columns, rows).
    turned_pitch: Any


STAGES_SLOT = len(Layout._fields)
IN_PLACE_SLOT = STAGES_SLOT + 6


def lanes_of(dtype: np.dtype) -> int:
    """Return the elements in one vector of a tile."""
    return host().vector_bytes // max(dtype.itemsize, 4)


def most_vectors() -> int:
    """Return the vectors in one row of the widest tile."""
    return host().vector_registers // 8


def scratch_bytes(template: Template) -> Callable[[Any], int]:
    """Return a function that gives the scratch memory that one task of a product needs."""
    return lambda product: product.scratch_bytes


def emit(function: ir.Function, template: Template) -> None:
    """Write the body of a function that runs one task."""
    _Task(function, template.product_of).emit()


class _Task:
    def __init__(self, function: ir.Function, dtype: np.dtype) -> None:
        self.dtype, self.lanes = dtype, lanes_of(dtype)
        self.builder = builder = ir.IRBuilder(function.append_basic_block("entry"))
        self.arguments, self.arrays, self.scratch, self.task = function.args
        builder.branch(start := builder.append_basic_block("start"))
        builder.position_at_end(start)
        self.layout = Layout(*(self._word(WORD(slot)) for slot in range(STAGES_SLOT)))
        self.zero = Vector.constant(builder, 0, dtype, self.lanes)

    def _slot(self, slot: ir.Value) -> ir.Value:
        return self.builder.gep(self.arguments, [slot], source_etype=WORD)

    def _word(self, slot: ir.Value) -> ir.Value:
        return self.builder.load(self._slot(slot), typ=WORD)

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

    def _run_stage(self, number: int, batch: ir.Value, *places: tuple[ir.Value, ir.Value]) -> None:
        """Run a stage's nest on one box, given the number of that in each of two groups and how many those have."""
        builder, task = self.builder, batch
        for box, count in places:
            task = builder.add(builder.mul(task, count), box)
        address, slot = (self._word(WORD(STAGES_SLOT + 2 * number + part)) for part in range(2))
        with builder.if_then(self._is_set(address)):
            function = builder.inttoptr(address, KERNEL_TYPE.as_pointer())
            builder.call(function, [self._slot(slot), self.arrays, self.scratch, task])

    def _span(self, box: ir.Value, size: ir.Value, line: ir.Value) -> tuple[ir.Value, ir.Value]:
        """Return a box's first point in its group, and how many it has."""
        builder = self.builder
        per_line = builder.udiv(builder.add(line, builder.sub(size, WORD(1))), size)
        start = builder.mul(builder.urem(box, per_line), size)
        return builder.add(builder.mul(builder.udiv(box, per_line), line), start), least(
            builder, size, builder.sub(line, start)
        )

    def emit(self) -> None:
        builder, at = self.builder, self.layout
        first = builder.mul(self.task, at.share)
        with loop(builder, first, least(builder, builder.add(first, at.share), at.boxes)) as box:
            row_box, rest = builder.urem(box, at.row_boxes), builder.udiv(box, at.row_boxes)
            self._box(builder.udiv(rest, at.column_boxes), row_box, builder.urem(rest, at.column_boxes))
        builder.ret_void()

    def _box(self, batch: ir.Value, row_box: ir.Value, column_box: ir.Value) -> None:
        builder, at = self.builder, self.layout
        first_row, rows = self._span(row_box, at.row_size, at.row_line)
        _, columns = self._span(column_box, at.column_size, at.column_line)
        panel, sums = self._moved(self.scratch, at.panel), self._moved(self.scratch, at.sums)
        is_copied = self._is_set(self._word(WORD(STAGES_SLOT)))
        matrix = self._moved(self._matrix_in_place(batch), (first_row, at.streamed_row_step))
        with loop(builder, WORD(0), at.depth_boxes) as depth_box:
            first_step, depth = self._span(depth_box, at.depth_size, at.depth_line)
            self._run_stage(0, batch, (row_box, at.row_boxes), (depth_box, at.depth_boxes))
            self._run_stage(1, batch, (column_box, at.column_boxes), (depth_box, at.depth_boxes))
            self._transpose(self._moved(self.scratch, at.raw), at.raw_pitch, panel, at.panel_pitch, columns, depth)
            self._clear_spare_lanes(panel, depth, columns)
            streamed = builder.select(
                is_copied, self._moved(self.scratch, at.streamed), self._moved(matrix, first_step)
            )
            self._multiply(streamed, panel, sums, rows, columns, depth, self._is_set(depth_box))
        self._transpose(sums, at.sums_pitch, self._moved(self.scratch, at.turned), at.turned_pitch, rows, columns)
        self._run_stage(2, batch, (row_box, at.row_boxes), (column_box, at.column_boxes))

    def _matrix_in_place(self, batch: ir.Value) -> ir.Value:
        builder, left, offset = self.builder, variable(self.builder, WORD), variable(self.builder, WORD)
        array, start, count = (self._word(WORD(IN_PLACE_SLOT + part)) for part in range(3))
        builder.store(batch, left)
        builder.store(WORD(0), offset)
        with loop(builder, WORD(0), builder.add(count, count), 2) as pair:
            extent, stride = (self._word(builder.add(pair, WORD(IN_PLACE_SLOT + part))) for part in (3, 4))
            number = builder.load(left, typ=WORD)
            builder.store(builder.udiv(number, extent), left)
            builder.store(
                builder.add(builder.load(offset, typ=WORD), builder.mul(builder.urem(number, extent), stride)), offset
            )
        base = builder.load(builder.gep(self.arrays, [array], source_etype=WORD), typ=POINTER)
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
        """Transpose square blocks in registers, unless either pitch is 0. Both sides have room for whole blocks."""
        builder, lanes, half = self.builder, self.lanes, self.lanes // 2
        zipped = [[first + lane // 2 + lane % 2 * lanes for lane in range(lanes)] for first in (0, half)]
        with builder.if_then(self._is_set(builder.mul(pitch, new_pitch))):
            with loop(builder, WORD(0), lines, lanes) as line, loop(builder, WORD(0), length, lanes) as position:
                corner = self._moved(source, (line, pitch), position)
                block = [self._vector(corner, (WORD(n), pitch)).load() for n in range(lanes)]
                for _ in range(half.bit_length()):
                    block = [block[n].shuffle(order, block[n + half]) for n in range(half) for order in zipped]
                corner = self._moved(target, (position, new_pitch), line)
                for number, vector in enumerate(block):
                    self._vector(corner, (WORD(number), new_pitch)).store(vector)

    def _clear_spare_lanes(self, panel: ir.Value, depth: ir.Value, columns: ir.Value) -> None:
        """Zero the lanes after the last column, where leftovers could be subnormal numbers, which are slow."""
        builder = self.builder
        used = builder.and_(columns, WORD(self.lanes - 1))
        count = Vector.of_scalar(builder, builder.trunc(used, element_type(INT32)), INT32)
        is_used = Vector.lane_numbers(builder, INT32, self.lanes) < count
        with builder.if_then(self._is_set(used)), loop(builder, WORD(0), depth) as step:
            cell = self._vector(panel, (step, self.layout.panel_pitch), builder.sub(columns, used))
            cell.store(is_used.select(cell.load(), 0))

    def _multiply(
        self,
        streamed: ir.Value,
        panel: ir.Value,
        sums: ir.Value,
        rows: ir.Value,
        columns: ir.Value,
        depth: ir.Value,
        adds: ir.Value,
    ) -> None:
        """Set the sums to the product, or add it to them. A few rows stay in cache while the panel streams past."""
        builder, at, widest, row = self.builder, self.layout, most_vectors(), WORD(0)
        vectors = builder.udiv(builder.add(columns, WORD(self.lanes - 1)), WORD(self.lanes))
        for height in HEIGHTS:
            stop = builder.sub(rows, builder.urem(builder.sub(rows, row), WORD(height)))
            with loop(builder, row, stop, height) as top, loop(builder, WORD(0), vectors, widest) as first:
                column, width = (
                    builder.mul(first, WORD(self.lanes)),
                    least(builder, builder.sub(vectors, first), WORD(widest)),
                )
                left, right = self._moved(streamed, (top, at.streamed_row_step)), self._moved(panel, column)
                result = self._moved(sums, (top, at.sums_pitch), column)
                for count in range(1, widest + 1):
                    with builder.if_then(builder.icmp_signed("==", width, WORD(count))):
                        self._tile(left, right, result, height, count, depth, adds)
            row = stop

    def _tile(
        self,
        left: ir.Value,
        right: ir.Value,
        result: ir.Value,
        height: int,
        width: int,
        depth: ir.Value,
        adds: ir.Value,
    ) -> None:
        builder, at = self.builder, self.layout
        cells = [[Access.holding(self.zero) for _ in range(width)] for _ in range(height)]
        rows = [self._moved(left, (WORD(row), at.streamed_row_step)) for row in range(height)]
        with loop(builder, WORD(0), depth) as step:
            line = self._moved(right, (step, at.panel_pitch))
            vectors = [self._vector(line, WORD(number * self.lanes)).load() for number in range(width)]
            for row, totals in zip(rows, cells, strict=True):
                element = Access(builder, self._moved(row, (step, at.streamed_depth_step)), self.dtype, 1)
                factor = element.load().spread(self.lanes)
                for vector, cell in zip(vectors, totals, strict=True):
                    total = cell.load()
                    cell.store(
                        vector.intrinsic("fmuladd", factor, total)
                        if self.dtype.kind == "f"
                        else vector * factor + total
                    )
        for row, totals in enumerate(cells):
            for number, cell in enumerate(totals):
                target = self._vector(result, (WORD(row), at.sums_pitch), WORD(number * self.lanes))
                total = cell.load()
                target.store(total.wrap(builder.select(adds, (total + target.load()).value, total.value)))
