"""Kernel descriptions: what one fused loop nest computes, with no word on how.

A kernel has a few axes and a list of instructions. Each instruction defines one scalar for every point
of the axes that it *spans*, from the instructions before it. Loop order, vectors and threads are left
to a back end. Extents, offsets, strides and the bits of an integer constant may be sizes.
"""

import math
import sys
from collections.abc import Container, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .dtypes import is_floating, kind_of
from .sizes import hint

type_of_index = np.dtype(np.uint64)  # Unsigned, so that one comparison checks both ends of a range.

REDUCTIONS = frozenset({"sum", "prod", "max", "min", "dot"})
COMBINING_OPERATIONS = {"sum": "add", "prod": "mul", "max": "maximum", "min": "minimum"}

# Rough prices, in vector instructions, of the operations that cost more than one.
_COSTS = {
    **dict.fromkeys(("div", "sqrt"), 6),
    **dict.fromkeys(("exp", "expm1", "log", "log1p", "tanh", "sigmoid", "sin", "cos"), 20),
    **dict.fromkeys(("erf", "log2", "log10", "mod", "floor_mod", "floor_div"), 30),
    **dict.fromkeys(("pow", "erfc", "atan2"), 100),
    "constant": 0,
    "literal": 0,
}


def cost_of(operation: str) -> int:
    """Return the rough price of an operation, where an addition costs 1."""
    return _COSTS.get(operation, 1)


def to_bits(value: Any) -> int:
    """Return the bit pattern of a NumPy scalar. Unlike the number, it tells -0.0 from 0.0 and equals itself."""
    return int.from_bytes(value.tobytes(), sys.byteorder, signed=True)


def from_bits(bits: int, dtype: np.dtype) -> Any:
    """Return the NumPy scalar that has this bit pattern."""
    return np.frombuffer(int(bits).to_bytes(dtype.itemsize, sys.byteorder, signed=True), dtype)[0]


def identity_of(reduction: str, dtype: np.dtype) -> float:
    """Return the value that a reduction starts from."""
    if reduction not in ("max", "min"):
        return int(reduction == "prod")
    if kind_of(dtype) in "fb":
        least, most = (-np.inf, np.inf) if is_floating(dtype) else (0, 1)
    else:
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    return least if reduction == "max" else most


class Index(NamedTuple):
    """An element's place in a buffer: the offset, plus each axis's counter times its stride."""

    offset: int
    strides: tuple[int, ...]


class Instruction(NamedTuple):
    """One step of a kernel. Operands are the numbers of earlier instructions.

    ==================  ==========================================================================
    ``constant``        the value with the pattern `bits`
    ``index``           the number `at` itself
    ``load``            `buffer[at]`; given an operand, 0 and no read where that is false; given
                        a second, `buffer[at + second]`
    ``store``           `buffer[at] = operand`
    one of REDUCTIONS   the operand combined over the axes `reduced`, for each point of `kept`;
                        ``dot`` sums the product of its two operands
    any other           the elementwise operation of that name, rounded or wrapped to `dtype`
    ==================  ==========================================================================

    A back end that splits a reduction gives it a `buffer`, where it gathers each task's part.
    """

    operation: str
    dtype: np.dtype
    operands: tuple[int, ...] = ()
    buffer: int = -1
    at: Index = Index(0, ())
    bits: int = 0
    reduced: frozenset[int] = frozenset()
    kept: frozenset[int] = frozenset()
    is_convolution: bool = False  # For a ``dot``. A user allows TF32 for convolutions and for matmuls separately.
    # For a ``dot`` whose second operand is 3 x 3 filters: whether these go on, a tap's step apart, with Winograd's 16
    # planes and then with their largest magnitude.
    has_planes: bool = False


@dataclass(frozen=True)
class Kernel:
    """A fused loop nest.

    A reduction over exactly `row_axes` may feed any instruction. Any other reduction is *final*: it
    feeds only elementwise work on its kept axes, which can wait until the whole nest has run.
    No kernel loads a buffer that it stores. At each point, all loads come before the stores.
    """

    extents: tuple[int, ...]
    body: tuple[Instruction, ...]
    row_axes: frozenset[int] = frozenset()

    @cached_property
    def spans(self) -> list[frozenset[int]]:
        """For each instruction, the axes along which its value varies."""
        spans: list[frozenset[int]] = []
        for step in self.body:
            own = frozenset(axis for axis, stride in enumerate(step.at.strides) if stride != 0)
            spans.append(step.kept if step.reduced else own.union(*(spans[number] for number in step.operands)))
        return spans

    @cached_property
    def effects(self) -> list[int]:
        """The numbers of the instructions that write to memory."""
        return [number for number, step in enumerate(self.body) if step.buffer >= 0 and step.operation != "load"]

    def size(self, axes: Iterable[int]) -> int:
        """Return the number of points of these axes."""
        return math.prod(self.extents[axis] for axis in axes)

    def points(self, axes: Iterable[int]) -> int:
        """Like `size`, but an int: if extents are sizes, for their present values. It serves to estimate costs."""
        return math.prod(hint(self.extents[axis]) for axis in axes)

    def contiguous_axis(self) -> int:
        """Return the axis along which the largest accesses step through memory one element at a time."""

        def weight(axis: int) -> int:
            accesses = zip(self.body, self.spans, strict=True)
            return sum(len(span) for step, span in accesses if step.buffer >= 0 and step.at.strides[axis] in (1, -1))

        return max(reversed(range(len(self.extents))), key=weight)

    def find(self, *operations: str) -> list[int]:
        """Return the numbers of the instructions that do one of these operations."""
        return [number for number, step in enumerate(self.body) if step.operation in operations]

    def needed_by(self, roots: Iterable[int], known: Container[int] = ()) -> list[int]:
        """Return `roots` and all that they are computed from, in order, stopping short of what is `known`."""
        found: set[int] = set()
        pending = list(roots)
        while pending:
            number = pending.pop()
            if number not in found and number not in known:
                found.add(number)
                pending += self.body[number].operands
        return sorted(found)

    def depending_on(self, sources: Iterable[int]) -> set[int]:
        """Return `sources` and all that is computed from them."""
        found = set(sources)
        for number, step in enumerate(self.body):
            if not found.isdisjoint(step.operands):
                found.add(number)
        return found

    def may_share(self, loaded: int, stored: int) -> bool:
        """Tell whether two buffers may be one: each element is loaded only at the one point that then stores it."""
        reductions = [self.body[number] for number in self.find(*REDUCTIONS)]
        if any(step.operation != "dot" for step in reductions):
            return False
        points = reductions[0].kept if reductions else frozenset(range(len(self.extents)))
        factors = self.needed_by(operand for step in reductions for operand in step.operands)
        accesses = {number: step for number, step in enumerate(self.body) if step.buffer in (loaded, stored)}
        return len({step.at for step in accesses.values()}) == 1 and all(
            self.spans[number] == points and number not in factors and len(step.operands) < 2
            for number, step in accesses.items()
        )

    def passes(self, row_axes: frozenset[int]) -> list[int]:
        """For each instruction, how many passes over a row must end before its value is known."""
        passes: list[int] = []
        for step in self.body:
            waits = max((passes[number] for number in step.operands), default=0)
            passes.append(waits + bool(step.reduced and step.reduced == row_axes))
        return passes

    def work_by_pass(self, inner: frozenset[int]) -> tuple[list[list[int]], list[int]]:
        """Return the reductions and effects of each pass over the inner axes, and the effects outside the passes."""
        waits = self.passes(inner)
        passes: list[list[int]] = [[] for _ in range(max(waits) + 1)]
        outside: list[int] = []
        for number in sorted({*self.effects, *self.find(*REDUCTIONS)}):
            step = self.body[number]
            ranged = self.spans[number] if step.operation == "store" else step.reduced | step.kept
            (outside if inner.isdisjoint(ranged) else passes[waits[step.operands[0]]]).append(number)
        return [members for members in passes if members], outside


class Routine(NamedTuple):
    """Work along the middle axis of (outer, length, inner) arrays, in an order that no loop nest can state.

    ===========  ==================  ===================================================================
    ``scan``     x, result           each element of x, combined with all before it
    ``argsort``  x, result           the positions of x in stable ascending order, with NaN last
    ``scatter``  index, x, result    combines each element of x in turn into the result, at the position
                                     that the index gives, unless that lies outside range(`extent`)
    ===========  ==================  ===================================================================

    A routine may get operands as the values that the kernel `feed` stores, in their order, and then
    computes them a block at a time. That kernel's buffers come first. `loops` has its axes for each of the routine's.
    There are also ``attention`` and ``attention_gradient``, which `compiler.ir.attention` defines.
    """

    name: str
    dtype: np.dtype
    shape: tuple[int, int, int]
    combine: str = ""  # An elementwise operation, or "set".
    extent: int = 0
    index_strides: tuple[int, int, int] = (0, 0, 0)
    feed: Kernel | None = None
    loops: tuple[tuple[int, ...], ...] = ()
    planes: tuple[str, ...] = ()  # Those that attention has.


STOP = Routine("stop", np.dtype(bool), (1, 1, 1))  # Ends the program if its one buffer holds true.


class Launch(NamedTuple):
    """A kernel and where its buffers lie: for each, the number of an array and a byte offset into it."""

    kernel: Kernel | Routine
    buffers: tuple[tuple[int, int], ...]
