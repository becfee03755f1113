"""Typed LLVM vectors with Python operators, so that generated code reads like the arithmetic it does."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
from llvmlite import ir

from ...language.dtypes import is_floating, kind_of

BOOL, FLOAT16, FLOAT32, FLOAT64 = (np.dtype(name) for name in ("bool", "float16", "float32", "float64"))
INT32, INT64, UINT8, UINT16, UINT32 = (np.dtype(name) for name in ("int32", "int64", "uint8", "uint16", "uint32"))
BIT, BYTE, LANE, WORD = (ir.IntType(width) for width in (1, 8, 32, 64))
POINTER = ir.PointerType()

Operand: TypeAlias = "Vector | float"


@functools.cache
def element_type(dtype: np.dtype) -> ir.Type:
    """Return the LLVM type that holds one element in a register."""
    if is_floating(dtype):
        return {2: ir.HalfType, 4: ir.FloatType, 8: ir.DoubleType}[dtype.itemsize]()
    return BIT if kind_of(dtype) == "b" else ir.IntType(8 * dtype.itemsize)


@functools.cache
def vector_type(dtype: np.dtype, lanes: int) -> ir.VectorType:
    """Return the LLVM type of a vector."""
    return ir.VectorType(element_type(dtype), lanes)


class _Text(ir.Value):
    """A constant given as LLVM text. llvmlite would format a vector constant lane by lane."""

    def __init__(self, kind: ir.Type, text: str) -> None:
        self.type, self._text = kind, text

    def get_reference(self) -> str:
        return self._text


@functools.cache
def _integers(dtype: np.dtype, numbers: tuple[int, ...]) -> ir.Constant:
    return vector_type(dtype, len(numbers))(numbers)


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call an intrinsic or a C library function, declaring it on first use."""
    function = builder.module.globals.get(name)
    if function is None:
        function = ir.Function(builder.module, ir.FunctionType(result, [value.type for value in arguments]), name)
    return builder.call(function, arguments)


def variable(builder: ir.IRBuilder, kind: ir.Type) -> ir.Value:
    """Reserve a stack slot, in the entry block so that LLVM can keep it in a register."""
    entry = ir.IRBuilder(builder.function.entry_basic_block)
    entry.position_at_start(entry.block)
    slot = entry.alloca(kind)
    slot.type = POINTER
    return slot


@contextmanager
def loop(builder: ir.IRBuilder, start: ir.Value, stop: ir.Value, step: int = 1) -> Iterator[ir.Value]:
    """Emit `for counter in range(start, stop, step)` around the code emitted in the block."""
    before = builder.block
    head, body, after = (builder.append_basic_block(name) for name in ("head", "body", "after"))
    builder.branch(head)
    builder.position_at_end(head)
    counter = builder.phi(WORD)
    counter.add_incoming(start, before)
    builder.cbranch(builder.icmp_signed("<", counter, stop), body, after)
    builder.position_at_end(body)
    yield counter
    counter.add_incoming(builder.add(counter, WORD(step), flags=["nsw"]), builder.block)
    builder.branch(head)
    builder.position_at_end(after)


def least(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    """Return the smaller of two words."""
    return builder.select(builder.icmp_signed("<", first, second), first, second)


class Vector:
    """A value of one dtype in each of `lanes` lanes. A single lane, or a Python number, stands for all."""

    __slots__ = ("_spread", "builder", "dtype", "value")

    def __init__(self, builder: ir.IRBuilder, value: ir.Value, dtype: np.dtype) -> None:
        self.builder = builder
        self.value = value
        self.dtype = dtype
        self._spread: Vector | None = None

    @staticmethod
    def constant(builder: ir.IRBuilder, number: float, dtype: np.dtype, lanes: int = 1) -> Vector:
        """Return a number in every lane."""
        # LLVM spells every float as the bits of a float64.
        text = "0x" + struct.pack(">d", dtype.type(number)).hex() if is_floating(dtype) else int(number)
        value = _Text(vector_type(dtype, lanes), f"splat ({element_type(dtype)} {text})")
        return Vector(builder, value, dtype)

    @staticmethod
    def of_scalar(builder: ir.IRBuilder, scalar: ir.Value, dtype: np.dtype) -> Vector:
        """Return an LLVM scalar as a vector of one lane."""
        return Vector(builder, builder.insert_element(vector_type(dtype, 1)(ir.Undefined), scalar, LANE(0)), dtype)

    @staticmethod
    def lane_numbers(builder: ir.IRBuilder, dtype: np.dtype, lanes: int) -> Vector:
        """Return 0, 1, 2, ..."""
        return Vector(builder, _integers(dtype, tuple(range(lanes))), dtype)

    @property
    def lanes(self) -> int:
        """The number of lanes."""
        return int(self.value.type.count)

    @property
    def suffix(self) -> str:
        """The type as the names of intrinsics spell it."""
        return f"v{self.lanes}{self.value.type.element.intrinsic_name}"

    def scalar(self) -> ir.Value:
        """Return the first lane as an LLVM scalar."""
        return self.builder.extract_element(self.value, LANE(0))

    def like(self, number: float) -> Vector:
        """Return a constant of this type."""
        return Vector.constant(self.builder, number, self.dtype, self.lanes)

    def wrap(self, value: ir.Value, dtype: np.dtype | None = None) -> Vector:
        """Return an LLVM value as a vector, of this dtype unless another is given."""
        return Vector(self.builder, value, self.dtype if dtype is None else dtype)

    def shuffle(self, order: Sequence[int], other: Vector | None = None) -> Vector:
        """Pick lanes by number; those of `other` are numbered after this vector's."""
        picks = _integers(INT32, tuple(order))
        return self.wrap(self.builder.shuffle_vector(self.value, (other or self).value, picks))

    def spread(self, lanes: int) -> Vector:
        """Repeat a single lane. A vector that has `lanes` lanes already is returned as it is."""
        if self.lanes == lanes:
            return self
        return self._spread if self._spread and self._spread.lanes == lanes else self.shuffle([0] * lanes)

    def ready_for(self, lanes: int) -> Vector:
        """Spread a single lane here and now, so that the loops that use it need not."""
        self._spread = self.spread(lanes)
        return self

    def matched(self, *operands: Operand, lanes: int = 1) -> list[ir.Value]:
        """Return the LLVM values of this vector and the operands, all with the same number of lanes."""
        lanes = max(lanes, self.lanes, *(operand.lanes for operand in operands if isinstance(operand, Vector)))
        first = self.spread(lanes)
        rest = [operand.spread(lanes) if isinstance(operand, Vector) else first.like(operand) for operand in operands]
        return [vector.value for vector in (first, *rest)]

    def intrinsic(self, name: str, *operands: Operand) -> Vector:
        """Call `llvm.<name>` on this vector and the operands."""
        values = self.matched(*operands)
        return self.wrap(call(self.builder, f"llvm.{name}.{self.wrap(values[0]).suffix}", values[0].type, *values))

    def arithmetic(self, other: Operand, floating: str, signed: str, unsigned: str = "") -> Vector:
        """Apply whichever of three LLVM instructions suits the dtype."""
        name = {"f": floating, "i": signed}.get(kind_of(self.dtype), unsigned or signed)
        return self.wrap(getattr(self.builder, name)(*self.matched(other)))

    def compare(self, relation: str, other: Operand) -> Vector:
        """Compare as Python does: with a NaN, only `!=` holds."""
        if is_floating(self.dtype):
            emit = self.builder.fcmp_unordered if relation == "!=" else self.builder.fcmp_ordered
        else:
            emit = self.builder.icmp_signed if kind_of(self.dtype) == "i" else self.builder.icmp_unsigned
        return self.wrap(emit(relation, *self.matched(other)), BOOL)

    def select(self, if_true: Operand, if_false: Operand) -> Vector:
        """Choose lane by lane, with this vector as the condition. One of the choices may be a number."""
        if isinstance(if_true, Vector):
            model, (first, second) = if_true, if_true.matched(if_false, lanes=self.lanes)
        else:
            assert isinstance(if_false, Vector)
            model, (second, first) = if_false, if_false.matched(if_true, lanes=self.lanes)
        return model.wrap(self.builder.select(self.spread(first.type.count).value, first, second))

    def converted(self, instruction: str, dtype: np.dtype) -> Vector:
        """Apply one of LLVM's conversion instructions."""
        result = self.wrap(getattr(self.builder, instruction)(self.value, vector_type(dtype, self.lanes)), dtype)
        # LLVM would merge this with a later rounding to float16, into a call of a library that is not there.
        return result.fenced() if (instruction, dtype) == ("fptrunc", FLOAT32) else result

    def fenced(self) -> Vector:
        """Return the same value, of at least 4 bytes, which LLVM then combines with nothing that uses it."""
        builder, floats = self.builder, vector_type(FLOAT32, lanes := self.lanes * self.dtype.itemsize // 4)
        result = call(builder, f"llvm.arithmetic.fence.v{lanes}f32", floats, builder.bitcast(self.value, floats))
        return self.wrap(builder.bitcast(result, self.value.type))

    def view(self, dtype: np.dtype) -> Vector:
        """Read the same bits as another dtype."""
        return self.converted("bitcast", dtype)

    def bits(self) -> Vector:
        """Read the same bits as signed integers."""
        return self.view(np.dtype(f"i{self.dtype.itemsize}"))

    def any(self) -> ir.Value:
        """Return whether any lane is true, as an LLVM bit."""
        return call(self.builder, f"llvm.vector.reduce.or.{self.suffix}", BIT, self.value)

    def fold(self, combine: Callable[[Vector, Vector], Vector], lanes: int = 1) -> Vector:
        """Combine the lower half with the upper, until `lanes` lanes are left."""
        result = self
        while result.lanes > lanes:
            half = result.lanes // 2
            result = combine(result.shuffle(range(half)), result.shuffle(range(half, 2 * half)))
        return result

    def except_where(self, condition: Vector, compute: Callable[[], Vector]) -> Vector:
        """Take the lanes where `condition` holds from `compute`, whose code runs only if there are some."""
        builder, usual = self.builder, self.builder.block
        with builder.if_then(condition.any(), likely=False):
            mended, rare = condition.select(compute(), self), builder.block
        merged = builder.phi(self.value.type)
        merged.add_incoming(self.value, usual)
        merged.add_incoming(mended.value, rare)
        return self.wrap(merged)

    def __add__(self, other: Operand) -> Vector:
        return self.arithmetic(other, "fadd", "add").contractible()

    def contractible(self) -> Vector:
        """Allow this sum or product to be part of a fused multiply-add. LLVM fuses two only if both allow it."""
        if is_floating(self.dtype):
            self.value.flags.append("contract")
        return self

    def term(self, other: Vector) -> Vector:
        """Return a product that need not be rounded before it is added, as in a ``dot``."""
        return (self * other).contractible()

    def __sub__(self, other: Operand) -> Vector:
        return self.arithmetic(other, "fsub", "sub")

    def __rsub__(self, other: float) -> Vector:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Vector:
        return self.arithmetic(other, "fmul", "mul")

    def __truediv__(self, other: Operand) -> Vector:
        return self.arithmetic(other, "fdiv", "sdiv", "udiv")

    def __and__(self, other: Operand) -> Vector:
        return self.arithmetic(other, "", "and_")

    def __or__(self, other: Operand) -> Vector:
        return self.arithmetic(other, "", "or_")

    def __xor__(self, other: Operand) -> Vector:
        return self.arithmetic(other, "", "xor")

    def __lshift__(self, other: Operand) -> Vector:
        return self.arithmetic(other, "", "shl")

    def __rshift__(self, other: Operand) -> Vector:
        return self.arithmetic(other, "", "ashr", "lshr")

    def __invert__(self) -> Vector:
        return self ^ -1

    def __neg__(self) -> Vector:
        return self.wrap(self.builder.fneg(self.value)) if is_floating(self.dtype) else 0 - self

    def __abs__(self) -> Vector:
        return self.intrinsic("fabs") if is_floating(self.dtype) else (self < 0).select(-self, self)

    def __lt__(self, other: Operand) -> Vector:
        return self.compare("<", other)

    def __le__(self, other: Operand) -> Vector:
        return self.compare("<=", other)

    def __gt__(self, other: Operand) -> Vector:
        return self.compare(">", other)

    def __ge__(self, other: Operand) -> Vector:
        return self.compare(">=", other)
