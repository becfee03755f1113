"""The text of one kernel, and its parameters."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ...language.sizes import Size
from . import operations

WARP = 32
BLOCK = 256  # With this many threads a block fits, however many registers each takes.
MOST_BLOCKS = 1 << 18
# A kernel over so many elements should have two blocks for each of a large card's 132 multiprocessors.
MANY_ELEMENTS, ENOUGH_BLOCKS = 1_000_000, 264
_NARROW_BITS = 30
NARROW_LIMIT = 1 << _NARROW_BITS  # Of 32-bit indices. It leaves room for a counter that has passed its end.


class Grid(NamedTuple):
    """The threads of a launch."""

    blocks: int
    chunks: int = 1  # The grid's second axis.
    threads: int = BLOCK


class Derived(NamedTuple):
    """An argument that is a function of a size, and no polynomial in it."""

    function: Callable[[int], int]
    of: Any


def _shift_for(divisor: int) -> int:
    return _NARROW_BITS + (max(divisor, 1) - 1).bit_length()


def _factor_for(divisor: int) -> int:
    return -(-(1 << _shift_for(divisor)) // max(divisor, 1))


def blocks_for(count: int, each: int) -> int:
    """Return the blocks of a grid that has one for every `each` of some things, unless those are too many."""
    return min(-(-count // each), MOST_BLOCKS)


class Source(NamedTuple):
    """A module that defines `kernel`, whose first parameters are its buffers' addresses, and how to launch it.

    The text alone determines the machine code. Sizes, strides and constants are arguments.
    """

    text: str
    arguments: list[Any]  # The bits of each, after the addresses.
    buffers: list[int]  # The kernel's buffers, in the order of their addresses.
    grid: Grid


class Written(NamedTuple):
    """A launch of a routine, whose source is ready."""

    source: Source
    dtype: np.dtype


class Writer:
    """Collects lines, declarations and parameters."""

    def __init__(self, index_type: str) -> None:
        self.index_type = index_type
        self._lines: list[str] = []
        self._declarations: dict[str, str] = {}
        self._parameters: dict[str, tuple[str, int]] = {}
        self._buffers: list[int] = []
        self._depth = 1

    def line(self, text: str) -> None:
        """Add a statement."""
        self._lines.append("    " * self._depth + text)

    def lines(self, text: str) -> None:
        """Add the statements of a text."""
        for line in filter(str.strip, text.splitlines()):
            self.line(line)

    def let(self, name: str, value: str) -> str:
        """Add an assignment, and return the variable."""
        self.line(f"{name} = {value}")
        return name

    def let_index(self, name: str, value: str) -> str:
        """Assign an integer in the type of indices."""
        return self.let(name, f"{self.index_type}({value})")

    @contextmanager
    def block(self, header: str | None) -> Iterator[None]:
        """Indent what is added in the block under an `if` or a `while`, if one is given."""
        if header:
            self.line(header + ":")
        self._depth += bool(header)
        yield
        self._depth -= bool(header)

    @contextmanager
    def each_point(self, count: int) -> Iterator[Grid]:
        """Let what is added in the block run for each `point` in range(count), on the grid that is given."""
        self.let_index("point", f"cuda.blockIdx.x * {BLOCK} + cuda.threadIdx.x")
        with self.block(f"while point < {self.parameter('count', count)}"):
            yield Grid(blocks_for(count, BLOCK))
            self.let_index("point", f"point + cuda.gridDim.x * {BLOCK}")

    def declare(self, name: str, value: str) -> str:
        """Define a variable at the top of the kernel, once."""
        self._declarations.setdefault(name, value)
        return name

    def parameter(self, name: str, bits: Any, type_name: str = "") -> str:
        """Return a parameter, by default in the type of indices, that gets this value at run time."""
        self._parameters[name] = type_name or self.index_type, bits
        return name

    def buffer(self, number: int, type_name: str) -> str:
        """Return the pointer to one of the kernel's buffers."""
        if number not in self._buffers:
            self._buffers.append(number)
        place = self._buffers.index(number)
        return self.declare(f"b{place}", f"pointer(address{place}, {type_name})")

    def quotient(self, number: str, name: str, divisor: int) -> str:
        """Return an expression that divides an index by the parameter `name`, which gets this value."""
        self.parameter(name, divisor)
        if self.index_type == "i64":
            return f"i64(divide(u64({number}), u64({name})))"
        # A division takes some 25 instructions. This multiplication by the reciprocal is exact below NARROW_LIMIT.
        factor, shift = (
            self.parameter(
                f"{name}_{part}", Derived(function, divisor) if type(divisor) is Size else function(divisor), "u32"
            )
            for part, function in (("factor", _factor_for), ("shift", _shift_for))
        )
        return f"i32(mul(u64(u32({number})), u64({factor})) >> u64({shift}))"

    def shared(self, name: str, count: int, type_name: str) -> str:
        """Return the pointer to elements in the block's shared memory."""
        return self.declare(name, f"shared_memory({count}, {type_name})")

    def finish(self, grid: Grid, most_registers: int = 0) -> Source:
        """Return the source. A limit on each thread's registers lets more threads run at once."""
        parameters = [f"address{place}: u64" for place in range(len(self._buffers))]
        parameters += [f"{name}: {kind}" for name, (kind, _) in self._parameters.items()]
        declarations = [f"    {name} = {value}" for name, value in self._declarations.items()]
        kernel = "\n".join([f"def kernel({', '.join(parameters)}):", *declarations, *self._lines, ""])
        limit = [f"MOST_REGISTERS = {most_registers}\n"] if most_registers else []
        text = "\n\n".join([*limit, *operations.functions_called_by(kernel), kernel])
        return Source(text, [bits for _, bits in self._parameters.values()], self._buffers, grid)
