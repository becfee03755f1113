"""The source of a kernel's instructions at one place in its loops. The loops around them are in `loops`."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ...language.kernel import Index, Instruction, Kernel
from . import operations
from .schedule import Stage, is_packed
from .writer import Writer


class Point(NamedTuple):
    """Where a thread stands: the variable that counts each axis, and the elements of its pack."""

    counters: dict[int, str]
    width: int = 1
    tag: str = ""  # Tells apart the packs that a thread holds at once.
    conditions: tuple[str, ...] = ()  # Where one fails, the counters are safe to read at, but the point is not real.


class Body:
    """Writes instructions, each once per scope. A value has a variable per element of the pack, or one for all."""

    def __init__(self, stage: Stage, writer: Writer) -> None:
        self.kernel, self.schedule = stage
        self.writer = writer
        self._values: ChainMap[tuple[int | Index, str], list[str]] = ChainMap()
        self._indices: dict[Index, int] = {}

    @contextmanager
    def scope(self, header: str | None) -> Iterator[None]:
        """Open a block whose values are forgotten at its end."""
        self._values = self._values.new_child()
        with self.writer.block(header):
            yield
        self._values = self._values.parents

    def _tag(self, axes: Iterable[int], point: Point) -> str:
        return point.tag if any(axis in (self.schedule.inner or self.schedule.outer) for axis in axes) else ""

    def _key(self, number: int, point: Point) -> tuple[int, str]:
        return number, self._tag(self.kernel.spans[number], point)

    def define(self, number: int, variables: list[str], point: Point) -> None:
        """Give an instruction a value that other threads have helped to find."""
        self._values[self._key(number, point)] = variables

    def missing(self, roots: Iterable[int], point: Point) -> list[int]:
        """Return what these instructions need, themselves included, that this scope lacks."""
        known = {number for number in range(len(self.kernel.body)) if self._key(number, point) in self._values}
        return self.kernel.needed_by(roots, known)

    def evaluate(self, roots: Iterable[int], point: Point) -> None:
        """Write these instructions, and whatever they need that this scope lacks."""
        for number in self.missing(roots, point):
            self._values[self._key(number, point)] = self._compute(number, point)

    def value(self, number: int, point: Point, width: int = 0) -> list[str]:
        """Return an evaluated instruction's variables; if a width is given, one for each element."""
        variables = self._values[self._key(number, point)]
        return variables * width if width and len(variables) == 1 else variables

    def source_of(self, number: int, point: Point) -> str | None:
        """Return the pointer and the index of an instruction that is a plain load, as the arguments of a call."""
        step = self.kernel.body[number]
        if step.operation != "load" or step.operands:
            return None
        return f"{self._pointer(step)}, {self._places(step.at, point, 1)[0]}"

    def _compute(self, number: int, point: Point) -> list[str]:
        step, writer = self.kernel.body[number], self.writer
        if step.operation == "constant":
            raw = writer.parameter(f"c{number}", step.bits, operations.memory_type_name(step.dtype))
            value = operations.from_memory(raw, step.dtype)
            return [raw if value == raw else writer.declare(f"v{number}", value)]
        width = point.width if self.schedule.vector in self.kernel.spans[number] else 1
        names = variable_names(f"v{number}{self._key(number, point)[1]}", width)
        operands = [self.value(operand, point, width) for operand in step.operands]
        if step.operation == "load":
            self._load(step, names, operands, point)
        elif step.operation == "index":
            for name, place in zip(names, self._places(step.at, point, width), strict=True):
                writer.let(name, f"u64(i64({place}))")
        else:
            operand_dtype = self.kernel.body[step.operands[-1]].dtype
            for name, *elements in zip(names, *operands, strict=True):
                writer.let(name, operations.expression(step.operation, operand_dtype, step.dtype, elements))
        return names

    def _places(self, at: Index, point: Point, width: int) -> list[str]:
        """Return the index of each element of a pack."""
        writer, serial = self.writer, self._indices.setdefault(at, len(self._indices))
        strides = {
            axis: "" if stride == 1 else f" * {writer.parameter(f's{serial}_{axis}', stride)}"
            for axis, stride in enumerate(at.strides)
            if stride
        }
        tag = self._tag(strides, point)
        if (at, tag) not in self._values:
            terms = [point.counters[axis] + stride for axis, stride in strides.items()]
            terms += [writer.parameter(f"start{serial}", at.offset)] if at.offset else []
            first = " + ".join(terms) or "0"
            self._values[at, tag] = [first if first.isalnum() else writer.let_index(f"at{serial}{tag}", first)]
        (first,), stride = self._values[at, tag], strides.get(self.schedule.vector)
        if stride is None:
            return [first] * width
        return [first, *(f"{writer.index_type}({first} + {element}{stride})" for element in range(1, width))]

    def _pointer(self, step: Instruction) -> str:
        return self.writer.buffer(step.buffer, operations.memory_type_name(step.dtype))

    def _load(self, step: Instruction, names: list[str], operands: list[list[str]], point: Point) -> None:
        writer, pointer, width = self.writer, self._pointer(step), len(names)
        places = self._places(step.at, point, width)
        if width > 1 and is_packed(step, self.schedule.vector, width):
            raws = [name if operations.from_memory(name, step.dtype) == name else f"{name}_raw" for name in names]
            writer.let(", ".join(raws), f"load{width}({pointer}, {places[0]})")
        elif operands:
            for distances in operands[1:]:
                places = [f"i64({place}) + {distance}" for place, distance in zip(places, distances, strict=True)]
            raws = [f"load_if({guard}, {pointer}, {place})" for guard, place in zip(operands[0], places, strict=True)]
        else:
            raws = [f"{pointer}[{place}]" for place in places]
        for name, raw in zip(names, raws, strict=True):
            if (value := operations.from_memory(raw, step.dtype)) != name:
                writer.let(name, value)

    def only_once(self, store: Instruction, point: Point) -> list[str]:
        """Return the conditions under which a point is the first along the axes that a store lacks."""
        return [f"{counter} == 0" for axis, counter in point.counters.items() if not store.at.strides[axis]]

    def store(self, step: Instruction, values: Sequence[str], point: Point, conditions: Sequence[str]) -> None:
        """Write values where a store or a partial result has its place, if all the conditions hold."""
        width = point.width if step.at.strides[self.schedule.vector] else 1
        elements = [operations.to_memory(value, step.dtype) for value in values] * (width // len(values))
        with self.scope(f"if {' and '.join(conditions)}" if conditions else None):
            pointer, places = self._pointer(step), self._places(step.at, point, width)
            if width > 1 and is_packed(step, self.schedule.vector, width):
                self.writer.line(f"store_pack({pointer}, {places[0]}, ({', '.join(elements)}))")
            else:
                for place, element in zip(places, elements, strict=True):
                    self.writer.let(f"{pointer}[{place}]", element)


def decoded(writer: Writer, number: str, extents: Mapping[str, int], tag: str = "") -> list[str]:
    """Return the coordinates of the point that has this number in C order, among axes with these names."""
    coordinates = []
    for name, extent in list(extents.items())[:0:-1]:
        above = writer.let(f"above{name}{tag}", writer.quotient(number, f"n{name}", extent))
        coordinates.append(f"({number} - {above} * n{name})")
        number = above
    return [number, *reversed(coordinates)][: len(extents)]


def counters_of(
    writer: Writer, kernel: Kernel, number: str, axes: Sequence[int], tag: str = "", stem: str = "_"
) -> dict[int, str]:
    """Return a variable for each coordinate of the point that has this number among some of a kernel's axes.

    The `stem` keeps the names apart from those of another kernel's axes in the same source.
    """
    places = decoded(writer, number, {f"{stem}{axis}": kernel.extents[axis] for axis in axes}, tag)
    return {axis: writer.let_index(f"i{stem}{axis}{tag}", place) for axis, place in zip(axes, places, strict=True)}


def variable_names(stem: str, width: int) -> list[str]:
    """Return a variable for each element of a pack."""
    return [stem] if width == 1 else [f"{stem}_{element}" for element in range(width)]
