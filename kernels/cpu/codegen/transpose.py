"""Transposed loads. Square blocks are read along their own lines, transposed in registers, and kept in scratch."""

from llvmlite import ir

from ...language.dtypes import compute_dtype
from ..runtime.memory import ALIGNMENT
from .access import Access
from .body import Body
from .template import LoopTemplate
from .vector import WORD, Vector, least, loop


def transposed(block: list[Vector]) -> list[Vector]:
    """Return the transpose of as many vectors as each has lanes."""
    lanes, half = len(block), len(block) // 2
    zipped = [[first + lane // 2 + lane % 2 * lanes for lane in range(lanes)] for first in (0, half)]
    for _ in range(half.bit_length()):
        block = [block[number].shuffle(order, block[number + half]) for number in range(half) for order in zipped]
    return block


def record_bytes(template: LoopTemplate) -> int:
    """Return the scratch memory that one step along the vector axis needs."""
    return 8 * template.schedule.lanes**2 * len(template.schedule.transposed)


class Blocks:
    """The blocks of one band: as many rows as there are lanes, from `first_row` on, over a task's whole width."""

    def __init__(self, body: Body, first_row: ir.Value) -> None:
        self._body, self._first_row = body, first_row
        self._rows, self._vector, self._lanes = body.schedule.outer[-1], body.schedule.vector, body.schedule.lanes

    def _cell(self, number: int, column: ir.Value, row: ir.Value) -> Access:
        body, builder, loads = self._body, self._body.builder, self._body.schedule.transposed
        dtype, block = compute_dtype(body.kernel.body[number].dtype), builder.sub(column, body.starts[self._vector])
        first = builder.add(builder.mul(block, WORD(len(loads))), WORD(self._lanes * loads.index(number)))
        offset = builder.add(
            builder.mul(first, WORD(8 * self._lanes)), builder.mul(row, WORD(self._lanes * dtype.itemsize))
        )
        return body.in_scratch(offset, dtype, self._lanes)

    def fill(self) -> None:
        """Read and transpose the band."""
        body, builder, stop = self._body, self._body.builder, self._body.stops[self._vector]
        mask = body.lanes_before(self._first_row, body.stops[self._rows])
        with loop(builder, body.starts[self._vector], stop, self._lanes) as column:
            # Past the last column, that one is read again.
            columns = [
                least(builder, builder.add(column, WORD(n)), builder.sub(stop, WORD(1))) for n in range(self._lanes)
            ]
            for number in body.schedule.transposed:
                lines = [
                    body.access(number, body.counters | {self._rows: self._first_row, self._vector: at}, False)
                    for at in columns
                ]
                block = [Access(builder, line.address, line.dtype, self._lanes).load(mask) for line in lines]
                for line in lines:  # The hardware does not follow so many streams.
                    line.prefetch(2 * ALIGNMENT, for_writing=False)
                for row, vector in enumerate(transposed(block)):
                    self._cell(number, column, WORD(row)).store(vector)

    def fetch(self) -> None:
        """Give the transposed loads their values at the current point."""
        body = self._body
        row = body.builder.sub(body.counters[self._rows], self._first_row)
        for number in body.schedule.transposed:
            body.values[number] = self._cell(number, body.counters[self._vector], row).load()
