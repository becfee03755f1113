"""What the functions that are written out by hand share: their arguments, addresses, and calls of other functions."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from llvmlite import ir

from ...language.dtypes import storage_dtype
from .access import Access
from .transpose import transposed
from .vector import BYTE, INT32, POINTER, WORD, Vector, element_type, least, loop

KERNEL_TYPE = ir.FunctionType(ir.VoidType(), [POINTER, POINTER, POINTER, WORD])  # arguments, arrays, scratch, task

Term: TypeAlias = ir.Value | tuple[ir.Value, ir.Value]  # A number of elements. A pair stands for its product.


class Task:
    """Emits a function of `KERNEL_TYPE` that works on elements of one dtype."""

    def __init__(self, function: ir.Function, dtype: np.dtype) -> None:
        self.dtype = dtype
        self.builder = builder = ir.IRBuilder(function.append_basic_block("entry"))
        self.arguments, self.arrays, self.scratch, self.task = function.args
        builder.branch(start := builder.append_basic_block("start"))
        builder.position_at_end(start)

    def slot(self, number: ir.Value, further: ir.Value | int = 0, table: ir.Value | None = None) -> ir.Value:
        """Return the address of a word of the arguments, or of another table."""
        number = self.builder.add(number, WORD(further) if isinstance(further, int) else further)
        return self.builder.gep(table or self.arguments, [number], source_etype=WORD)

    def word(
        self, number: ir.Value, further: ir.Value | int = 0, table: ir.Value | None = None, kind: ir.Type = WORD
    ) -> ir.Value:
        """Load the word at a `slot`."""
        return self.builder.load(self.slot(number, further, table), typ=kind)

    def buffer(self, array: ir.Value, offset: ir.Value) -> ir.Value:
        """Return the address at a byte offset into the array that has a number."""
        return self.builder.gep(self.word(array, 0, self.arrays, POINTER), [offset], source_etype=BYTE)

    def moved(self, address: ir.Value, *terms: Term) -> ir.Value:
        """Return an address some elements further on."""
        for term in terms:
            count = self.builder.mul(*term) if isinstance(term, tuple) else term
            address = self.builder.gep(address, [count], source_etype=element_type(storage_dtype(self.dtype)))
        return address

    def vector(self, lanes: int, address: ir.Value, *terms: Term) -> Access:
        """Return the vector at a `moved` address."""
        return Access(self.builder, self.moved(address, *terms), self.dtype, lanes)

    def is_set(self, word: ir.Value) -> ir.Value:
        """Return whether a word is not 0."""
        return self.builder.icmp_signed("!=", word, WORD(0))

    def blocks_in(self, count: ir.Value, size: ir.Value) -> ir.Value:
        """Return how many blocks of a size cover `count` points."""
        return self.builder.udiv(self.builder.add(count, self.builder.sub(size, WORD(1))), size)

    def lanes_before(self, count: ir.Value, lanes: int) -> Vector:
        """Return the mask of the first `count` lanes."""
        builder = self.builder
        count = builder.trunc(least(builder, count, WORD(lanes)), element_type(INT32))
        return Vector.lane_numbers(builder, INT32, lanes) < Vector.of_scalar(builder, count, INT32)

    def transpose(self, lanes: int, *blocks: ir.Value) -> None:
        """Transpose squares in registers. Both sides have room for whole ones.

        It gets the source and its pitch, the target and its pitch, and the number and length of the source's lines.
        """
        builder, (source, pitch, target, new_pitch, lines, length) = self.builder, blocks
        with loop(builder, WORD(0), lines, lanes) as line, loop(builder, WORD(0), length, lanes) as position:
            corner = self.moved(source, (line, pitch), position)
            square = [self.vector(lanes, corner, (WORD(n), pitch)).load() for n in range(lanes)]
            corner = self.moved(target, (position, new_pitch), line)
            for number, vector in enumerate(transposed(square)):
                self.vector(lanes, corner, (WORD(number), new_pitch)).store(vector)

    def each_vector(self, count: ir.Value, lanes: int, inside: Callable[[ir.Value, Vector | None], None]) -> None:
        """Emit some code for each vector of `count` elements. It gets the position, and for the last few a mask."""
        builder = self.builder
        with loop(builder, WORD(0), whole := builder.and_(count, WORD(-lanes)), lanes) as position:
            inside(position, None)
        with builder.if_then(builder.icmp_signed("<", whole, count)):
            inside(whole, self.lanes_before(builder.sub(count, whole), lanes))

    def call(self, function: ir.Value, arguments: ir.Value, task: ir.Value) -> None:
        """Call the function at an address, on the same arrays and scratch memory."""
        pointer = self.builder.inttoptr(function, KERNEL_TYPE.as_pointer())
        self.builder.call(pointer, [arguments, self.arrays, self.scratch, task])

    def run_stage(self, slot: ir.Value, block: ir.Value) -> None:
        """Run a task of a stage, whose function's address or 0 is in a slot, with its arguments after it."""
        with self.builder.if_then(self.is_set(address := self.word(slot))):
            self.call(address, self.slot(slot, 1), block)
