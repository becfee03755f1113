"""Scan, scatter and sort. Each task takes some *lines*: runs along the middle axis, a vector of them at a time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from ...language.dtypes import compute_dtype, is_floating, kind_of, storage_dtype
from ...language.kernel import COMBINING_OPERATIONS, Routine, identity_of
from ...language.sizes import hint
from .access import Access
from .conversions import cast, rounded
from .operations import OPERATIONS
from .vector import BOOL, BYTE, FLOAT64, INT32, INT64, POINTER, WORD, Vector, element_type, least, loop, variable

_TASK_ELEMENTS = 1 << 14
_MOST_TASKS = 128
_NUMBERS = 8  # Before the buffers: the shape, the extent, the index's strides, and the lines in a task.
_REDUCTION_OF = {operation: reduction for reduction, operation in COMBINING_OPERATIONS.items()}


class RoutineTemplate(NamedTuple):
    """All that a routine's machine code depends on."""

    name: str
    dtype: np.dtype
    combine: str
    lanes: int
    word_bits: int  # Of a sort: a word holds a key in its upper half, and a position in its lower.


def template_of(routine: Routine) -> RoutineTemplate:
    """Choose how to run a routine."""
    _, length, inner = routine.shape
    if routine.name == "argsort":
        return RoutineTemplate(
            "argsort", routine.dtype, "", 1, 64 if routine.dtype.itemsize < 8 and length < 2**32 else 128
        )
    lanes = 1 if inner == 1 or routine.index_strides[2] else 16 if hint(inner) < 128 else 64
    return RoutineTemplate(routine.name, routine.dtype, routine.combine, lanes, 0)


def tasks_and_arguments(routine: Routine, buffers: Sequence[tuple[int, int]]) -> tuple[int, list[int]]:
    """Return the number of tasks, and the words that each is given."""
    (outer, length, inner), lanes = routine.shape, template_of(routine).lanes
    lines = outer * -(-inner // lanes)
    share = max(1, _TASK_ELEMENTS // (hint(length) * min(lanes, hint(inner))), hint(lines) // _MOST_TASKS)
    numbers = [*routine.shape, routine.extent, *routine.index_strides, share]
    return -(-lines // share), [*numbers, *(word for place in buffers for word in place)]


def scratch_bytes(template: RoutineTemplate) -> Callable[[Routine], int]:
    """Return a function that gives the scratch memory that one task needs."""
    return lambda routine: 2 * (routine.shape[1] + 1) * template.word_bits // 8


def emit(function: ir.Function, template: RoutineTemplate) -> None:
    """Write the body of a function that runs one task."""
    _Emitter(function, template).emit()


class _Emitter:
    def __init__(self, function: ir.Function, template: RoutineTemplate) -> None:
        self.template = template
        self.builder = builder = ir.IRBuilder(function.append_basic_block("entry"))
        arguments, arrays, self.scratch, self.task = function.args

        def word(table: ir.Value, slot: ir.Value, kind: ir.Type = WORD) -> ir.Value:
            return builder.load(builder.gep(table, [slot], source_etype=WORD), typ=kind)

        count = _NUMBERS + (6 if template.name == "scatter" else 4)
        words = [word(arguments, WORD(slot)) for slot in range(count)]
        self.outer, self.length, self.inner, self.extent, *self.index_strides, self.share = words[:_NUMBERS]
        places = zip(words[_NUMBERS::2], words[_NUMBERS + 1 :: 2], strict=True)
        self.buffers = [builder.gep(word(arrays, array, POINTER), [at], source_etype=BYTE) for array, at in places]
        builder.branch(start := builder.append_basic_block("start"))
        builder.position_at_end(start)

    def emit(self) -> None:
        builder, lanes = self.builder, self.template.lanes
        vectors = builder.udiv(builder.add(self.inner, WORD(lanes - 1)), WORD(lanes))
        first = builder.mul(self.task, self.share)
        with loop(
            builder, first, least(builder, builder.add(first, self.share), builder.mul(self.outer, vectors))
        ) as n:
            self.row, self.column = builder.udiv(n, vectors), builder.mul(builder.urem(n, vectors), WORD(lanes))
            left = builder.trunc(least(builder, builder.sub(self.inner, self.column), WORD(lanes)), element_type(INT32))
            is_used = Vector.lane_numbers(builder, INT32, lanes) < Vector.of_scalar(builder, left, INT32)
            self.mask = is_used if lanes > 1 else None
            {"scan": self._scan, "scatter": self._scatter, "argsort": self._argsort}[self.template.name]()
        builder.ret_void()

    def _at(self, buffer: int, dtype: np.dtype, position: ir.Value, extent: ir.Value | None = None) -> Access:
        """Return this line's elements at a position along the middle axis."""
        builder = self.builder
        offset = builder.mul(builder.add(builder.mul(self.row, extent or self.length), position), self.inner)
        element = element_type(storage_dtype(dtype))
        address = builder.gep(self.buffers[buffer], [builder.add(offset, self.column)], source_etype=element)
        return Access(builder, address, dtype, self.template.lanes)

    def _scan(self) -> None:
        _, dtype, combine, lanes, _ = self.template
        wide = FLOAT64 if is_floating(dtype) and combine in ("add", "mul") else compute_dtype(dtype)
        start = -0.0 if (combine, wide) == ("add", FLOAT64) else identity_of(_REDUCTION_OF[combine], wide)
        total = Access.holding(Vector.constant(self.builder, start, wide, lanes))
        with loop(self.builder, WORD(0), self.length) as position:
            value = OPERATIONS[combine](total.load(), cast(self._at(0, dtype, position).load(self.mask), wide))
            total.store(value)
            self._at(1, dtype, position).store(cast(value, dtype), self.mask)

    def _scatter(self) -> None:
        builder, (_, dtype, combine, _, _) = self.builder, self.template
        across, along, within = self.index_strides
        first = builder.add(builder.mul(self.row, across), builder.mul(self.column, within))
        with loop(builder, WORD(0), self.length) as position:
            place = builder.add(first, builder.mul(position, along))
            target = builder.load(builder.gep(self.buffers[0], [place], source_etype=WORD), typ=WORD)
            with builder.if_then(builder.icmp_unsigned("<", target, self.extent), likely=True):
                cell, value = self._at(2, dtype, target, self.extent), self._at(1, dtype, position).load(self.mask)
                if combine != "set":
                    value = rounded(OPERATIONS[combine](cell.load(self.mask), value), dtype)
                cell.store(value, self.mask)

    def _argsort(self) -> None:
        """Merge runs of doubling length, back and forth between two halves of the scratch memory."""
        builder, length, word = self.builder, self.length, ir.IntType(self.template.word_bits)
        half, stride = word(word.width // 2), builder.add(length, WORD(1))  # A merge may read one past the end.

        def slot(side: ir.Value, position: ir.Value) -> ir.Value:
            return builder.gep(self.scratch, [builder.add(builder.mul(side, stride), position)], source_etype=word)

        with loop(builder, WORD(0), length) as position:
            key = _sort_key(self._at(0, self.template.dtype, position).load()).scalar()
            builder.store(
                builder.or_(builder.shl(builder.sext(key, word), half), builder.zext(position, word)),
                slot(WORD(0), position),
                align=8,
            )
        passes = builder.sub(WORD(64), builder.ctlz(builder.sub(length, WORD(1)), ir.IntType(1)(0)))
        with loop(builder, WORD(0), passes) as turn:
            side, run = builder.and_(turn, WORD(1)), builder.shl(WORD(1), turn)
            pairs = builder.lshr(
                builder.add(length, builder.sub(builder.add(run, run), WORD(1))), builder.add(turn, WORD(1))
            )
            with loop(builder, WORD(0), pairs) as pair:
                start = builder.mul(pair, builder.add(run, run))
                middle = least(builder, builder.add(start, run), length)
                stop = least(builder, builder.add(middle, run), length)
                self._merge(slot(side, WORD(0)), slot(builder.xor(side, WORD(1)), WORD(0)), start, middle, stop, word)
        with loop(builder, WORD(0), length) as position:
            entry = builder.load(slot(builder.and_(passes, WORD(1)), position), typ=word, align=8)
            source = builder.zext(builder.trunc(entry, ir.IntType(word.width // 2)), WORD)
            self._at(1, INT64, position).store(Vector.of_scalar(builder, source, INT64))

    def _merge(
        self, source: ir.Value, target: ir.Value, start: ir.Value, middle: ir.Value, stop: ir.Value, word: ir.Type
    ) -> None:
        builder, taken = self.builder, variable(self.builder, WORD)
        builder.store(start, taken)
        with loop(builder, start, stop) as position:
            left = builder.load(taken, typ=WORD)
            right = builder.add(middle, builder.sub(position, left))
            one, other = (
                builder.load(builder.gep(source, [at], source_etype=word), typ=word, align=8) for at in (left, right)
            )
            is_less = builder.and_(builder.icmp_signed("<", left, middle), builder.icmp_signed("<", one, other))
            takes_left = builder.or_(builder.icmp_signed(">=", right, stop), is_less)
            # Arithmetic instead of a choice, which LLVM would turn into a branch that cannot be predicted.
            chosen = builder.xor(other, builder.and_(builder.xor(one, other), builder.sext(takes_left, word)))
            builder.store(chosen, builder.gep(target, [position], source_etype=word), align=8)
            builder.store(builder.add(left, builder.zext(takes_left, WORD)), taken)


def _sort_key(x: Vector) -> Vector:
    """Return a signed integer that is ordered as x is, with -0.0 equal to 0.0 and NaN last."""
    if is_floating(x.dtype):
        bits = (x + 0.0).bits()
        most = np.iinfo(bits.dtype).max
        return x.compare("!=", x).select(most, (bits < 0).select(bits ^ most, bits))
    if x.dtype == BOOL:
        return cast(x, INT32)
    return x if kind_of(x.dtype) == "i" else x.bits() ^ np.iinfo(x.bits().dtype).min
