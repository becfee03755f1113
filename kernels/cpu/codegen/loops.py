"""The loops of a kernel: for each row of a task's tile, passes over the row."""

import functools
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext

from llvmlite import ir

from ...language.dtypes import compute_dtype
from ...language.kernel import REDUCTIONS, identity_of
from . import transpose
from .access import Access
from .accumulators import BlockedSum, accumulator_for
from .body import Body
from .conversions import cast
from .operations import COMBINERS
from .row_cache import PROLOGUE, RowCache, kept_lanes, plan_row_cache
from .schedule import BLOCK_STEPS, LOCAL, MOST_STEPS, Stage, is_long_chain
from .template import LoopTemplate
from .vector import BIT, BOOL, WORD, Vector, least, loop, variable

_PREFETCH_BYTES = 4096
_MANY_GUARDS = 6


def _plan_passes(template: LoopTemplate) -> tuple[list[list[int]], list[int], RowCache]:
    """Return the reductions and effects of each pass, the effects outside the passes, and what is kept between."""
    kernel = template.kernel
    passes, per_row = kernel.work_by_pass(frozenset(template.schedule.inner))
    if template.schedule.transposed:  # The blocks have the scratch memory.
        return passes, per_row, RowCache({}, {}, transpose.record_bytes(template))
    return (
        passes,
        per_row,
        plan_row_cache(template, [[kernel.body[n].operands[0] for n in members] for members in passes]),
    )


def scratch_bytes(template: LoopTemplate) -> Callable[[Stage], int]:
    """Return a function that gives the scratch memory that one task of a stage needs."""
    record_bytes = _plan_passes(template)[2].record_bytes

    def measure(stage: Stage) -> int:
        size, schedule = record_bytes, stage.schedule
        for axis in schedule.inner:
            size *= -(-stage.tiles[axis] // (schedule.lanes if axis == schedule.vector else 1))
        return size

    return measure


def emit(function: ir.Function, template: LoopTemplate) -> None:
    """Write the body of a function that runs one task."""
    _Nest(function, template).emit()


class _Nest:
    def __init__(self, function: ir.Function, template: LoopTemplate) -> None:
        self.template = template
        self.kernel, self.schedule = template
        self.body = Body(function, template)
        self.builder = self.body.builder
        self.passes, self.per_row, self.row_cache = _plan_passes(template)
        self.blocks: transpose.Blocks | None = None

    def emit(self) -> None:
        if PROLOGUE in self.row_cache.written_in.values():
            self._pass(PROLOGUE, [])
        if self.schedule.transposed:
            self._loops(self.schedule.outer[:-1], self.kernel.effects, self._bands)
        else:
            self._loops(self.schedule.outer, self.kernel.effects, self._row)
        if self.schedule.bypassing >= 0:
            self.builder.fence("seq_cst")  # Such stores are in no order with the counter that says the task is done.
        self.builder.ret_void()

    def _bands(self) -> None:
        body, builder, axis, lanes = self.body, self.builder, self.schedule.outer[-1], self.schedule.lanes
        with loop(builder, body.starts[axis], body.stops[axis], lanes) as first:
            self.blocks = transpose.Blocks(body, first)
            self.blocks.fill()
            self._loop(axis, first, least(builder, builder.add(first, WORD(lanes)), body.stops[axis]), self._row)

    def _row(self) -> None:
        """Emit the passes. Where a window's taps are guarded row by row, most rows take a copy without the guards."""
        body, varying = self.body, {self.schedule.vector, *self.schedule.inner}
        loads = [self.kernel.body[number] for number in self.kernel.find("load")]
        guards = {
            x.operands[0]
            for x in loads
            if len(x.operands) == 1 and varying.isdisjoint(self.kernel.spans[x.operands[0]])
        }
        if len(guards) < _MANY_GUARDS or not self.passes:
            return self._passes()
        holds = functools.reduce(Vector.__and__, map(body.value, sorted(guards))).scalar()
        with self.builder.if_else(holds) as branches:
            for branch, known in zip(branches, (sorted(guards), []), strict=True):
                with branch, body.scope():
                    for guard in known:
                        body.define(guard, Vector.constant(self.builder, 1, BOOL))
                    self._passes()
        return None

    def _passes(self) -> None:
        for current, members in enumerate(self.passes):
            self._pass(current, members)
        self._write(self.per_row)
        if not self.passes:
            self._prefetch_lines()

    def _prefetch_lines(self) -> None:
        if self.schedule.ahead:
            (axis, distance), body = self.schedule.ahead, self.body
            counters = body.counters | {axis: self.builder.add(body.counters[axis], WORD(distance))}
            for number, step in enumerate(self.kernel.body):
                if 0 <= step.buffer != LOCAL and step.at.strides[axis] and step.at.strides[self.schedule.vector] == 1:
                    body.access(number, counters).prefetch(0, step.operation == "store")

    def _hoist(self, roots: Iterable[int]) -> None:
        """Compute now whatever the roots need that no deeper loop can change."""
        kernel, body = self.kernel, self.body
        ready = set(body.values)
        for number in kernel.needed_by(roots, ready):
            step = kernel.body[number]
            is_value = step.operation != "store" and step.operation not in REDUCTIONS
            if is_value and kernel.spans[number] <= body.counters.keys() and ready.issuperset(step.operands):
                ready.add(number)
        body.evaluate(ready)
        body.locate(kernel.find("load", "store"))

    def _loops(self, axes: Sequence[int], roots: Sequence[int], inside: Callable[[], None]) -> None:
        self._hoist(roots)
        if axes:
            start, stop = self.body.starts[axes[0]], self.body.stops[axes[0]]
            self._loop(axes[0], start, stop, lambda: self._loops(axes[1:], roots, inside))
        else:
            inside()

    def _loop(self, axis: int, start: ir.Value, stop: ir.Value, inside: Callable[[], None]) -> None:
        builder, body = self.builder, self.body
        step = self.schedule.lanes if axis == self.schedule.vector else 1
        if axis == self.schedule.vector and self.schedule.steps:
            *firsts, last = (WORD(number * step) for number in range(self.schedule.steps))
            last_mask = None if self.schedule.is_whole else body.lanes_before(last, stop)
            for counter, mask in (*((first, None) for first in firsts), (last, last_mask)):
                with body.at(axis, counter, mask):
                    inside()
            return
        whole = builder.sub(stop, builder.and_(builder.sub(stop, start), WORD(step - 1)))
        with loop(builder, start, whole, step) as counter, body.at(axis, counter):
            inside()
        if step > 1:
            with builder.if_then(builder.icmp_signed("<", whole, stop)):
                with body.at(axis, whole, body.lanes_before(whole, stop)):
                    inside()

    def _pass(self, current: int, members: list[int]) -> None:
        kernel, body, builder, schedule = self.kernel, self.body, self.builder, self.schedule
        effects = [number for number in members if number in kernel.effects]
        sums = {n: accumulator_for(builder, kernel, n, schedule) for n in members if n not in effects}
        blocked = [accumulator for accumulator in sums.values() if isinstance(accumulator, BlockedSum)]
        to_keep = [number for number, writer in self.row_cache.written_in.items() if writer == current]
        kept = {number for number, writer in self.row_cache.written_in.items() if writer < current}
        roots = [*(kernel.body[number].operands[0] for number in members), *to_keep]
        needed = kernel.needed_by(roots, kept)
        to_fetch = sorted(
            kept.intersection([*roots, *(operand for n in needed for operand in kernel.body[n].operands)])
        )
        streams = self._streams(current)
        # Where the lanes lie across the rows, the rows to come are in the next lanes.
        ahead = _PREFETCH_BYTES if schedule.vector in schedule.inner else 4 * schedule.lanes
        position = variable(builder, WORD)
        builder.store(WORD(0), position)

        def step() -> None:
            record = builder.load(position, typ=WORD)
            builder.store(builder.add(record, WORD(self.row_cache.record_bytes)), position)
            for number in to_fetch:
                body.values[number] = self._in_row_cache(number, record).load()
            if self.blocks:
                self.blocks.fetch()
            body.evaluate(roots)
            for number in to_keep:
                self._in_row_cache(number, record).store(body.values[number])
            for number, accumulator in sums.items():
                accumulator.add(body.values[kernel.body[number].operands[0]], body.mask)
            self._write(effects)
            self._prefetch_lines()
            for number in streams:
                body.access(number, body.counters).prefetch(ahead, number in kernel.effects)

        # A sum's blocks run along the last loop that is not short.
        place = len(schedule.inner) - 1 - (schedule.short if blocked else 0)
        axis, short = schedule.inner[place], schedule.inner[place + 1 :]

        def in_blocks() -> None:
            start, stop = body.starts[axis], body.stops[axis]
            length = BLOCK_STEPS * (schedule.lanes if axis == schedule.vector else 1) // (MOST_STEPS if short else 1)
            with loop(builder, start, stop, length) if blocked else nullcontext(start) as first:
                last = least(builder, builder.add(first, WORD(length)), stop) if blocked else stop
                self._loop(axis, first, last, (lambda: self._loops(short, roots, step)) if short else step)
                for accumulator in blocked:
                    accumulator.end_block()

        self._loops(schedule.inner[:place], roots, in_blocks)
        for number, accumulator in sums.items():
            body.define(number, accumulator.result())

    def _streams(self, current: int) -> list[int]:
        """Return the loads and stores for which this pass prefetches the rows to come.

        The hardware fetches ahead only while a pass reads memory, and would idle during the others.
        Nor does it follow a walk down many rows.
        """
        kernel, vector = self.kernel, self.schedule.vector
        is_one_stream = len(self.passes) < 2 and vector in self.schedule.inner
        waits_for_memory = self.schedule.bypassing >= 0 and is_long_chain(kernel)
        if (is_one_stream and not waits_for_memory) or current == PROLOGUE or self.schedule.steps:
            return []
        return [
            number
            for number in kernel.find("load", "store")
            if len(kernel.spans[number]) == len(kernel.extents) and kernel.body[number].at.strides[vector] == 1
            if number != self.schedule.bypassing
        ]

    def _in_row_cache(self, number: int, record: ir.Value) -> Access:
        offset = self.builder.add(record, WORD(self.row_cache.offsets[number]))
        return self.body.in_scratch(
            offset, compute_dtype(self.kernel.body[number].dtype), kept_lanes(self.template, number)
        )

    def _write(self, effects: list[int]) -> None:
        self.body.evaluate(self.kernel.body[number].operands[0] for number in effects)
        for number in effects:
            if self.kernel.body[number].operation == "store":
                access = self.body.access(number, self.body.counters)  # Outside the branch, since others may reuse it.
                with self._once(set(self.body.starts) - self.kernel.spans[number]):
                    self.body.store(number, access)
            else:
                self._accumulate(number)

    def _all_equal(self, pairs: Iterable[tuple[ir.Value, ir.Value]]) -> ir.Value:
        return functools.reduce(self.builder.and_, (self.builder.icmp_signed("==", *pair) for pair in pairs), BIT(1))

    def _once(self, axes: set[int]) -> AbstractContextManager[object]:
        """Let only the first point of these axes through, so that no two threads write one element."""
        positions = {**self.body.starts, **self.body.counters}
        return self.builder.if_then(self._all_equal((positions[axis], WORD(0)) for axis in sorted(axes)))

    def _accumulate(self, number: int) -> None:
        """Combine a value into this task's partial result."""
        body, step, vector = self.body, self.kernel.body[number], self.schedule.vector
        combine, identity = COMBINERS[step.operation], identity_of(step.operation, step.dtype)
        term = cast(body.values[step.operands[0]], compute_dtype(step.dtype))
        if vector in step.reduced:
            term = (body.mask.select(term, identity) if body.mask else term).spread(self.schedule.lanes).fold(combine)
        counters = {axis: tile for axis, tile in body.tile_numbers.items() if axis not in step.kept}
        counters.update((axis, counter) for axis, counter in body.counters.items() if axis in step.kept)
        cell = body.access(number, counters, vector in step.kept)
        mask = body.mask if cell.lanes > 1 else None
        is_first = self._all_equal((body.counters[axis], body.starts[axis]) for axis in sorted(step.reduced))
        before = cell.load(mask)
        cell.store(
            combine(before.wrap(self.builder.select(is_first, before.like(identity).value, before.value)), term), mask
        )
