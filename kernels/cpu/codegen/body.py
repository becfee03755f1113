"""The code of a kernel's instructions at one place in its loops. The loops around them are in `loops`."""

import functools
from collections import ChainMap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from llvmlite import ir

from ...language.dtypes import storage_dtype
from ...language.kernel import type_of_index
from .access import Access
from .conversions import cast, from_memory, rounded
from .operations import OPERATIONS
from .schedule import LOCAL
from .template import ANY_STRIDE, WORDS_PER_AXIS, LoopTemplate, argument_count
from .vector import BOOL, BYTE, INT32, INT64, POINTER, WORD, Vector, element_type, least


class Body:
    """Emits instructions, each once per scope, at the loop position given by `counters` and `mask`.

    A value has one lane unless it varies along the schedule's vector axis.
    """

    def __init__(self, function: ir.Function, template: LoopTemplate) -> None:
        self.kernel, self.schedule = template
        self.builder = builder = ir.IRBuilder(function.append_basic_block("entry"))
        self._arguments, arrays, self.scratch, task = function.args
        self.counters: dict[int, ir.Value] = {}
        self.mask: Vector | None = None
        self.values: ChainMap[int, Vector] = ChainMap()
        self.starts: dict[int, ir.Value] = {}
        self.stops: dict[int, ir.Value] = {}
        self.tile_numbers: dict[int, ir.Value] = {}
        self._origins: dict[int, ir.Value] = {}
        self._distances: dict[int, ir.Value] = {}  # In bytes, from the first access with the same strides.
        self._addresses: ChainMap[object, ir.Value] = ChainMap()
        self._strides: dict[int, dict[int, ir.Value]] = {}
        self._read_tile(task)
        self._read_operands(arrays)
        builder.branch(start := builder.append_basic_block("start"))
        builder.position_at_end(start)

    def _argument(self, slot: int) -> ir.Value:
        return self.builder.load(self.builder.gep(self._arguments, [WORD(slot)], source_etype=WORD), typ=WORD)

    def _read_tile(self, task: ir.Value) -> None:
        builder = self.builder
        for axis in range(len(self.kernel.extents)):
            extent, tile, count, spacing = (self._argument(WORDS_PER_AXIS * axis + n) for n in range(WORDS_PER_AXIS))
            self.tile_numbers[axis] = builder.urem(builder.udiv(task, spacing), count)
            self.starts[axis] = builder.mul(self.tile_numbers[axis], tile)
            self.stops[axis] = least(builder, builder.add(self.starts[axis], tile), extent)

    def _read_operands(self, arrays: ir.Value) -> None:
        builder, slot, offsets = self.builder, WORDS_PER_AXIS * len(self.kernel.extents), dict[int, ir.Value]()
        for number, step in enumerate(self.kernel.body):
            if step.operation == "constant":
                bits = cast(Vector.of_scalar(builder, self._argument(slot), INT64), np.dtype(f"i{step.dtype.itemsize}"))
                self.define(number, from_memory(bits.view(storage_dtype(step.dtype)), step.dtype))
            elif step.at.offset != number:
                self._strides[number] = self._strides[step.at.offset]
                distance = builder.sub(self._argument(slot + 1), offsets[step.at.offset])
                self._distances[number] = WORD(step.bits * step.dtype.itemsize) if step.bits else distance
            elif step.at.strides:
                self._strides[number] = {
                    axis: self._argument(slot + 2 + axis) if stride == ANY_STRIDE else WORD(stride)
                    for axis, stride in enumerate(step.at.strides)
                    if stride
                }
                origin = offsets[number] = self._argument(slot + 1)
                if step.buffer == LOCAL:
                    corner = functools.reduce(builder.add, self._terms(number, self.starts))
                    origin = builder.sub(origin, builder.mul(corner, WORD(step.dtype.itemsize)))
                    origin = builder.gep(self.scratch, [origin], source_etype=BYTE)
                elif step.buffer >= 0:
                    array = builder.load(builder.gep(arrays, [self._argument(slot)], source_etype=WORD), typ=POINTER)
                    origin = builder.gep(array, [origin], source_etype=BYTE)
                self._origins[number] = origin
            slot += argument_count(step)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Open a scope, whose values are forgotten at its end."""
        outside = self.counters, self.mask, self.values, self._addresses
        self.values, self._addresses = self.values.new_child(), self._addresses.new_child()
        yield
        self.counters, self.mask, self.values, self._addresses = outside

    @contextmanager
    def at(self, axis: int, counter: ir.Value, mask: Vector | None = None) -> Iterator[None]:
        """Open a scope in which an axis stands at `counter`, and only the lanes of `mask` are in use."""
        with self.scope():
            self.counters, self.mask = {**self.counters, axis: counter}, mask or self.mask
            yield

    def lanes_before(self, counter: ir.Value, stop: ir.Value) -> Vector:
        """Return the mask of the lanes from `counter` on that lie before `stop`."""
        builder, lanes = self.builder, self.schedule.lanes
        left = builder.trunc(least(builder, builder.sub(stop, counter), WORD(lanes)), element_type(INT32))
        return Vector.lane_numbers(builder, INT32, lanes) < Vector.of_scalar(builder, left, INT32)

    def in_scratch(self, offset: ir.Value, dtype: np.dtype, lanes: int) -> Access:
        """Return the vector at a byte offset into this worker's scratch memory."""
        return Access(self.builder, self.builder.gep(self.scratch, [offset], source_etype=BYTE), dtype, lanes)

    def define(self, number: int, value: Vector) -> None:
        """Give an instruction its value in this scope."""
        self.values[number] = value.ready_for(self.schedule.lanes)

    def evaluate(self, roots: Iterable[int]) -> None:
        """Emit these instructions, and whatever they need that this scope lacks."""
        for number in self.kernel.needed_by(roots, self.values):
            self.define(number, self._compute(number))

    def value(self, number: int) -> Vector:
        """Return an instruction's value, emitting it if need be."""
        self.evaluate([number])
        return self.values[number]

    def _compute(self, number: int) -> Vector:
        step = self.kernel.body[number]
        operands = [self.values[operand] for operand in step.operands]
        if step.operation == "load":
            return self._load(number, *operands)
        if step.operation == "literal":
            return Vector.constant(self.builder, step.bits, step.dtype)
        if step.operation == "index":
            return self._index(number)
        if step.operation == "cast":
            return cast(operands[0], step.dtype)
        return rounded(OPERATIONS[step.operation](*operands), step.dtype)

    def _terms(self, number: int, counters: dict[int, ir.Value]) -> list[ir.Value]:
        """Return each counter times its stride, outermost loop first so that LLVM can hoist the sums."""
        strides = self._strides[number]
        return [self.builder.mul(counter, strides[axis]) for axis, counter in counters.items() if axis in strides]

    def _index(self, number: int) -> Vector:
        builder = self.builder
        first = functools.reduce(builder.add, self._terms(number, self.counters), self._origins[number])
        value = Vector.of_scalar(builder, first, type_of_index)
        if stride := self._strides[number].get(self.schedule.vector):
            lanes = Vector.lane_numbers(builder, type_of_index, self.schedule.lanes)
            return value + lanes * Vector.of_scalar(builder, stride, type_of_index)
        return value

    def _address(self, number: int, counters: list[tuple[int, ir.Value]]) -> ir.Value:
        step, strides = self.kernel.body[number], self._strides[number]
        counters = [(axis, counter) for axis, counter in counters if axis in strides]
        if not counters:
            return self._origins[step.at.offset]
        if (key := (step.at.offset, *counters)) not in self._addresses:
            start, (axis, counter) = self._address(number, counters[:-1]), counters[-1]
            distance, element = self.builder.mul(counter, strides[axis]), element_type(storage_dtype(step.dtype))
            self._addresses[key] = self.builder.gep(start, [distance], source_etype=element)
        return self._addresses[key]

    def locate(self, numbers: Iterable[int]) -> None:
        """Work out now how far the loops so far move these accesses. LLVM would leave that in the innermost loop."""
        for number in numbers:
            self._address(number, list(self.counters.items()))

    def access(self, number: int, counters: dict[int, ir.Value], spans_lanes: bool = True) -> Access:
        """Return the memory that an instruction reads or writes at these counters."""
        step, vector = self.kernel.body[number], self.schedule.vector
        address = self._address(number, list(counters.items()))
        if number in self._distances:
            address = self.builder.gep(address, [self._distances[number]], source_etype=BYTE)
        if not (spans_lanes and step.at.strides[vector] and self.schedule.lanes > 1):
            return Access(self.builder, address, step.dtype, 1)
        stride = step.at.strides[vector]
        return Access(self.builder, address, step.dtype, self.schedule.lanes, stride, self._strides[number][vector])

    def _load(self, number: int, guard: Vector | None = None, distance: Vector | None = None) -> Vector:
        access = self.access(number, self.counters)
        access = access.moved(distance) if distance else access
        mask = self.mask if access.lanes > 1 or (guard and guard.lanes > 1) else None
        if guard:
            mask = guard & mask if mask else guard
        if mask and mask.lanes > access.lanes:
            return mask.select(access.load(Vector.of_scalar(self.builder, mask.any(), BOOL)), 0)
        return access.load(mask)

    def store(self, number: int, access: Access) -> None:
        """Emit a store. Its operand must have been evaluated."""
        value = self.values[self.kernel.body[number].operands[0]]
        if number == self.schedule.bypassing and not self.mask:
            access.store_past_caches(value)
        else:
            access.store(value, self.mask if access.lanes > 1 else None)
