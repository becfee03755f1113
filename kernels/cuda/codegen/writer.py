"""The text of one kernel, and its parameters."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from . import operations


class Source(NamedTuple):
    """A module that defines `kernel`, and the arguments after its first, which points to its buffers' addresses.

    The text alone determines the machine code. Sizes, strides and constants are arguments.
    """

    text: str
    arguments: list[int]  # The bits of each.
    buffers: list[int]  # The kernel's buffers, in the order of their addresses.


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

    def declare(self, name: str, value: str) -> str:
        """Define a variable at the top of the kernel, once."""
        self._declarations.setdefault(name, value)
        return name

    def parameter(self, name: str, bits: int, type_name: str = "") -> str:
        """Return a parameter, by default in the type of indices, that gets this value at run time."""
        self._parameters[name] = type_name or self.index_type, bits
        return name

    def buffer(self, number: int, type_name: str) -> str:
        """Return the pointer to one of the kernel's buffers."""
        if number not in self._buffers:
            self._buffers.append(number)
        place = self._buffers.index(number)
        return self.declare(f"b{place}", f"pointer(buffers[{place}], {type_name})")

    def finish(self) -> Source:
        """Return the source."""
        parameters = ["buffers: addresses", *(f"{name}: {kind}" for name, (kind, _) in self._parameters.items())]
        declarations = [f"    {name} = {value}" for name, value in self._declarations.items()]
        kernel = "\n".join([f"def kernel({', '.join(parameters)}):", *declarations, *self._lines, ""])
        text = "\n\n".join([*operations.functions_called_by(kernel), kernel])
        return Source(text, [bits for _, bits in self._parameters.values()], self._buffers)
