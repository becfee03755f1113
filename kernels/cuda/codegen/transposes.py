"""An elementwise kernel whose accesses lie in different orders. Each block takes a tile, a box of its points.

The threads number the tile's points once for each order, so that every access is coalesced. They compute in the order
of the vector axis, and values cross between the orders through shared memory.
"""

import math
import string
from collections.abc import Sequence

from . import operations
from .body import Body, Point, decoded, variable_names
from .crossings import Order
from .loops import index_type_of
from .schedule import Stage
from .writer import BLOCK, WARP, Grid, Source, Writer

Placed = tuple[Point, dict[int, str]]  # A point, and its coordinates within the tile.


def source_of(stage: Stage) -> Source:
    """Return the CUDA source of a stage that has a tile."""
    return _Tile(stage).source()


class _Tile:
    def __init__(self, stage: Stage) -> None:
        self.kernel, self.schedule = stage
        self.writer = Writer(index_type_of(stage))
        self.body = Body(stage, self.writer)
        self.tile, self.crossings = self.schedule.tile, dict(self.schedule.crossings)

    def source(self) -> Source:
        kernel, writer, tile = self.kernel, self.writer, self.tile
        counts = {str(axis): -(-extent // tile[axis]) for axis, extent in enumerate(kernel.extents)}
        writer.declare("thread", "i32(cuda.threadIdx.x)")
        writer.let_index("tile", "cuda.blockIdx.x")
        with self.body.scope(f"while tile < {writer.parameter('tile_count', math.prod(counts.values()))}"):
            for axis, place in enumerate(decoded(writer, "tile", counts)):
                writer.let_index(f"corner{axis}", f"{place} * {tile[axis]}")
            self._work()
            writer.let_index("tile", "tile + cuda.gridDim.x")
        return writer.finish(Grid(self.schedule.blocks))

    def _work(self) -> None:
        kernel, body, crossings = self.kernel, self.body, self.crossings
        home = self._points(self.schedule.outer[::-1], self.schedule.width, "")
        orders = dict.fromkeys(crossings.values())
        across = {order: self._points(order, 1, f"x{serial}") for serial, order in enumerate(orders)}
        loads = [number for number in crossings if number not in kernel.effects]
        # All loads are under way before the first barrier.
        waiting = kernel.depending_on(loads)
        for number in kernel.find("load"):
            if number in loads or number not in waiting:
                for point, _ in across[crossings[number]] if number in loads else home:
                    body.evaluate([number], point)
        for number in loads:
            self._exchange(number, crossings[number], across[crossings[number]], home)
        for point, _ in home:
            body.evaluate([kernel.body[number].operands[0] for number in kernel.effects], point)
        for number in kernel.effects:
            step, points = kernel.body[number], home
            if number in crossings:
                self._exchange(step.operands[0], crossings[number], home, points := across[crossings[number]])
            for point, _ in points:
                conditions = (*point.conditions, *body.only_once(step, point))
                body.store(step, body.value(step.operands[0], point), point, conditions)

    def _points(self, order: Order, width: int, stem: str) -> list[Placed]:
        """Return this thread's points, if the tile is numbered in an order, in packs of some width."""
        writer, placed = self.writer, []
        for turn in range(math.prod(self.tile) // (BLOCK * width)):
            tag, shift = stem + string.ascii_lowercase[turn], 0
            counters, within, conditions = {}, {}, []
            for axis in order:
                counters[axis], unit = f"corner{axis}", width if axis == self.schedule.vector else 1
                if self.tile[axis] == 1:
                    continue
                # Each axis has some bits of the pack's number. The low bits of that are the thread's.
                mask = self.tile[axis] // unit - 1
                bits = f"((thread >> {shift}) & {mask}) + {((turn * BLOCK) >> shift) & mask}"
                within[axis], shift = writer.let(f"in{axis}{tag}", f"i32(({bits}) * {unit})"), shift + mask.bit_length()
                position, extent = f"corner{axis} + {within[axis]}", self.kernel.extents[axis]
                if type(extent) is not int or extent % self.tile[axis]:
                    last = writer.parameter(f"last{axis}_{unit}", extent - unit)
                    conditions.append(writer.let(f"has{axis}{tag}", f"{position} <= {last}"))
                    position = f"min({position}, {last})"
                counters[axis] = writer.let_index(f"i{axis}{tag}", position)
            placed.append((Point(counters, width, tag, tuple(conditions)), within))
        return placed

    def _cells(self, order: Order, within: dict[int, str], width: int) -> list[str]:
        """Return the places in shared memory of a pack's elements. The tile lies there in a crossing's order."""
        strides = {axis: math.prod(self.tile[other] for other in order[:place]) for place, axis in enumerate(order)}
        period, gap = self._gaps(order)
        number = self.writer.let("cell", f"i32({' + '.join(f'{x} * {strides[axis]}' for axis, x in within.items())})")
        self.writer.let(number, f"i32({number} + ({number} >> {period.bit_length() - 1}) * {gap})")
        return [f"{number} + {element * strides[self.schedule.vector]}" for element in range(width)]

    def _gaps(self, order: Order) -> tuple[int, int]:
        """Return the cells from one pack to the next, and how many to leave empty there, so that banks differ."""
        vector, width = self.schedule.vector, self.schedule.width
        period = width * math.prod(self.tile[axis] for axis in order[: order.index(vector)])
        # A warp has a few lines of packs. Each pack then starts so many banks after the one before.
        return period, min(max(WARP * width // self.tile[vector], 1), period // 2)

    def _exchange(self, number: int, order: Order, senders: Sequence[Placed], receivers: Sequence[Placed]) -> None:
        """Hand an instruction's values from the threads that have them to those that need them."""
        writer, body, dtype, points = self.writer, self.body, self.kernel.body[number].dtype, math.prod(self.tile)
        carrier = operations.carrier_of(dtype)
        size = points + max(points // period * gap for period, gap in map(self._gaps, self.crossings.values()))
        name = operations.type_name(carrier)
        shared = writer.shared(f"shared_{name}", size, name)
        for point, within in senders:
            values = body.value(number, point, point.width)
            for cell, value in zip(self._cells(order, within, point.width), values, strict=True):
                writer.let(f"{shared}[{cell}]", operations.cast(value, dtype, carrier))
        writer.line("cuda.syncthreads()")
        for point, within in receivers:
            names = variable_names(f"w{number}{point.tag}", point.width)
            for cell, variable in zip(self._cells(order, within, point.width), names, strict=True):
                writer.let(variable, operations.cast(f"{shared}[{cell}]", carrier, dtype))
            body.define(number, names, point)
        writer.line("cuda.syncthreads()")
