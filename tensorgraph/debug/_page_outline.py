"""What a report's page shows, as plain data that keeps no graph or tensor alive."""

from __future__ import annotations

import functools
import linecache
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..compiler.ir import primitives as p
from ..compiler.ir.graph import Graph
from ..compiler.ir.node import Kind, Node
from ..compiler.ir.results import is_tape
from ..compiler.passes.checks import is_check
from ..compiler.passes.cut import memory_of
from ..compiler.passes.plan import Plan, PlanStep
from ..kernels.language.kernel import from_bits
from ._counts import Counts

Label = tuple[str, str]  # The user's name for a value, if it has one, and its role.

_AFTER_CALL = "It comes after a loop, a check or another call that runs in Python."
_INDEPENDENT = "It needs no earlier kernel, and shares its loops and data with none."
_MOST_OPERANDS = 8
_BULKY_PARAMS = ("shape", "dtype", "types", "body", "function", "bits")


@dataclass(eq=False)
class Value:
    """An array in memory. Its writers and readers are places in a section's `launches`."""

    name: str
    type: str
    nbytes: int | None  # None for a tape, which grows at run time.
    label: str = ""
    role: str = ""
    offset: int | None = None  # In the arena, if it lies there.
    writers: list[int] = field(default_factory=list)
    readers: list[int] = field(default_factory=list)

    def writers_before(self, place: int) -> list[int]:
        """Return the writers whose work the launch at this place reads."""
        return [writer for writer in self.writers if writer < place]


class Operation(NamedTuple):
    """A node as one launch computes it. An operand is an earlier operation's number, a load, or just text."""

    name: str
    primitive: str
    kind: str
    type: str
    operands: list[int | Value | str]
    params: list[str]
    place: str
    stores: list[Value]


class Launch(NamedTuple):
    """A kernel, or a call that runs in Python."""

    title: str
    is_kernel: bool
    operations: list[Operation]
    reads: list[Value]
    writes: list[Value]
    lines: list[tuple[str, str]]  # The place and the text.
    reasons: dict[Value, str]  # Why each value that an earlier launch has made is read from memory.
    note: str = ""
    loops: str = ""
    source: str = ""
    body: Section | None = None

    def statement(self, operation: Operation) -> str:
        """Return one of the operations as the graph's text has it."""
        names = [
            self.operations[x].name if isinstance(x, int) else x.name if isinstance(x, Value) else x
            for x in operation.operands
        ]
        return f"{operation.name} = {operation.primitive}({', '.join([*names, *operation.params])})"

    @property
    def number(self) -> str:
        """The title at its shortest."""
        return self.title.split()[-1] if self.is_kernel else "Py"

    @property
    def summary(self) -> str:
        """The operations' names and counts, with those first that tell most about the launch."""
        rank = {"elementwise": 1, "movement": 2, "leaf": 2}
        ranked = sorted(self.operations, key=lambda x: -1 if x.kind == "product" else rank.get(x.kind, 0))
        counts = Counter(operation.primitive for operation in ranked)
        return ", ".join(
            name if count == 1 else f"{name}\N{MULTIPLICATION SIGN}{count}" for name, count in counts.items()
        )


@dataclass(eq=False)
class Section:
    """The launches of a function, or of one iteration of a loop."""

    title: str = ""
    inputs: list[Value] = field(default_factory=list)
    outputs: list[tuple[Value, Label]] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    arena_bytes: int = 0
    counts: list[tuple[Counts, int]] = field(default_factory=list)  # On a GPU: of each kernel, and how often it runs.
    waits: int = 0  # How often Python needs the elements of an array.

    @functools.cached_property
    def operation_count(self) -> int:
        """The number of operations in the kernels, of which some are computed by several."""
        return len({operation.name for launch in self.launches if launch.is_kernel for operation in launch.operations})


class Outline(NamedTuple):
    """A function's section, and then those of its loops."""

    title: str
    device: str
    sections: list[Section]


def _type_of(node: Node) -> str:
    shape = node.shape[is_tape(node) :]
    text = f"{node.dtype}[{', '.join(map(str, shape))}]"
    return f"tape of {text}" if is_tape(node) else text


def _lines(nodes: Sequence[Node]) -> list[tuple[str, str]]:
    places = sorted({node.location for node in nodes if node.location})
    return [(str(place), linecache.getline(*place).strip()) for place in places]


def _params(node: Node) -> list[str]:
    return [f"{key}={value}" for key, value in node.params.items() if key not in _BULKY_PARAMS]


class SectionBuilder:
    """Collects a graph's launches in order. Each run of kernels is planned on a copy of its part of the graph."""

    def __init__(self, graph: Graph, names: dict[Node, str], inputs: Sequence[Label], outputs: Sequence[Label]) -> None:
        self._names = dict(names)
        self._values: dict[Node, Value] = {}
        self._stage_start = 0
        self._pieces: dict[Node, dict[Node, int]] = {}
        self._results: dict[Node, list[Node]] = {}
        for node in names:
            if node.primitive.kind is Kind.RESULT:
                self._results.setdefault(node.operands[0], []).append(node)
        self.section = Section(inputs=list(map(self.value, graph.inputs)))
        self.section.outputs = list(zip(map(self.value, graph.outputs), outputs, strict=True))
        for value, label in zip(self.section.inputs, inputs, strict=True):
            value.label, value.role = label

    def value(self, node: Node) -> Value:
        """Return the array that holds a node."""
        if node not in self._values:
            self._values[node] = Value(self._names[node], _type_of(node), None if is_tape(node) else node.nbytes)
        return self._values[node]

    def start_stage(self, part: Graph, plan: Plan, names: dict[Node, str]) -> None:
        """Begin the run of kernels that computes `part`."""
        self._names |= names
        self._ranks = {node: number for number, node in enumerate(plan.graph.nodes)}
        self._stage_start = len(self.section.launches)
        self.section.arena_bytes = max(self.section.arena_bytes, plan.arena_bytes)
        copies = [*plan.graph.inputs, *plan.graph.outputs]
        self._values.update(zip(copies, map(self.value, [*part.inputs, *part.outputs]), strict=True))

    def add_kernel(
        self, title: str, plan: Plan, step: PlanStep, read: list[Node], written: list[Node], loops: str, source: str
    ) -> None:
        """Add one step of the current stage's plan."""
        arena = len(plan.graph.inputs) + len(plan.graph.outputs)
        for node, (array, offset) in zip(step.nodes, step.launch.buffers, strict=True):
            if array == arena:
                self.value(node).offset = offset
        # A routine's result is among what it reads, which is true only if an earlier kernel has begun it.
        loads = {node: self.value(node) for node in read if node not in written or self.value(node).writers}
        stores = {node: self.value(node) for node in written}
        reasons = {
            value: plan.reasons[node] if value.writers[-1] >= self._stage_start else self._across_calls(value)
            for node, value in loads.items()
            if value.writers
        }
        note = ""
        if self.section.launches and not reasons:
            note = _AFTER_CALL if len(self.section.launches) == self._stage_start else _INDEPENDENT
        operations = self._operations(step.computed, loads, stores)
        accesses = list(loads.values()), list(stores.values())
        self._add(Launch(title, True, operations, *accesses, _lines(step.computed), reasons, note, loops, source))

    def add_call(self, call: Node, body: Section | None) -> None:
        """Add a call. A loop has a `body`."""
        operands = list(map(self.value, call.operands))
        results = list(map(self.value, self._results.get(call, ())))
        name = str(call.params.get("function", call.primitive))
        types, place = ", ".join(value.type for value in results), str(call.location or "")
        operation = Operation(self._names[call], name, "call", types, [*operands], [], place, results)
        reads = list(dict.fromkeys(operands))
        reasons = {value: "Python reads it from memory" for value in reads if value.writers}
        note = "Python starts each iteration of this loop." if body else "This call runs in Python, between kernels."
        if is_check(call):
            note += " In a graph with no calls but checks, the CPU can do it in a kernel instead."
        self._add(Launch(name, False, [operation], reads, results, _lines([call]), reasons, note, body=body))

    def _across_calls(self, value: Value) -> str:
        if self.section.launches[value.writers[-1]].is_kernel:
            return "a call runs in Python in between"
        return "it is computed outside the kernels"

    def _add(self, launch: Launch) -> None:
        for value in launch.reads:
            value.readers.append(len(self.section.launches))
        for value in launch.writes:
            value.writers.append(len(self.section.launches))
        self.section.launches.append(launch)

    def _operands(self, node: Node, known: set[Node]) -> Sequence[Node]:
        """Return a node's operands; of a long concatenation, which many kernels may share, only the `known` ones."""
        if len(node.operands) <= _MOST_OPERANDS:
            return node.operands
        if node not in self._pieces:
            self._pieces[node] = {piece: number for number, piece in enumerate(node.operands)}
        return sorted((x for x in known if x in self._pieces[node]), key=self._pieces[node].__getitem__)

    def _operations(
        self, computed: Sequence[Node], loads: dict[Node, Value], stores: dict[Node, Value]
    ) -> list[Operation]:
        known = {*computed, *loads}
        operands_of = {node: self._operands(node, known) for node in computed}
        operands_of |= {x: () for operands in operands_of.values() for x in operands if x.primitive is p.iota}
        numbers: dict[Node, int] = {}

        def operand(node: Node) -> int | Value | str:
            for source in (node, memory_of(node)):
                if source in numbers or source in loads:
                    return numbers[source] if source in numbers else loads[source]
            if node.primitive is p.constant:
                return str(from_bits(node.params["bits"], node.dtype))
            return self._names[node]  # A piece that another kernel writes.

        operations: list[Operation] = []
        for node in sorted(operands_of, key=self._ranks.__getitem__):
            operands = list(map(operand, operands_of[node]))
            if len(operands) < len(node.operands):
                operands.append("…")
            if node in loads and node in stores:  # A scatter updates what an earlier kernel has put there.
                operands[0] = loads[node]
            numbers[node] = len(operations)
            heading = self._names[node], node.primitive.name, node.primitive.kind.name.lower(), _type_of(node)
            stored = [stores[node]] if node in stores else []
            operations.append(Operation(*heading, operands, _params(node), str(node.location or ""), stored))
        return operations
