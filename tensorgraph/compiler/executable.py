"""Graphs as machine code: runs of kernels, and between them the calls that return to Python."""

import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ..errors import Site
from ..ir import primitives as p
from ..ir.calls import is_tape
from ..ir.node import Graph, Kind, Node, as_written, in_order
from ..kernels.backend import Backend
from ..kernels.interrupts import Hold
from .checks import is_check, with_failure, with_stop
from .plan import Plan, make_plan, overwritable
from .simplify import simplify

_WORTH_WAITING = 1 << 17  # Bytes.

Donors = Mapping[int, int]  # By an output's number, that of an input whose successor it is.


class Spare(NamedTuple):
    """The numbers of the donors that may be overwritten, and the hold to start before that."""

    numbers: Container[int]
    hold: Hold


class Executable(Protocol):
    """A graph as a function."""

    def __call__(self, inputs: Sequence[Any], spare: Spare | None = None) -> list[Any]:
        """Return new arrays for the outputs, given inputs in the back end's `place`.

        The donors that are `spare` may be overwritten instead, once nothing can fail.
        """


def is_free(node: Node) -> bool:
    """Tell whether a node is a view or a constant, which is cheaper to build again than to hand on."""
    kind = node.primitive.kind
    return (kind is Kind.LEAF and node.primitive is not p.input_) or (kind is Kind.MOVEMENT and len(node.operands) == 1)


def divide(
    roots: Sequence[Sequence[Node]],
    effects: Sequence[Sequence[Node]],
    part_of: Mapping[Node, int],
    known: Container[Node],
) -> list[Graph]:
    """Cut a graph into parts that run in turn, each with its `roots` and `effects` and what later parts need of it.

    A part's inputs are nodes that are `known`, or outputs of earlier parts. Its roots come first among its outputs.
    """
    handed_on: defaultdict[int, dict[Node, None]] = defaultdict(dict)
    parts = []
    for number in reversed(range(len(roots))):

        def is_input(node: Node, number: int = number) -> bool:
            # A result belongs with its call, whose value no part can hand on.
            maker = node.operands[0] if node.primitive.kind is Kind.RESULT else node
            if node in known or is_free(node) or part_of[maker] >= number:
                return node in known
            handed_on[part_of[maker]][node] = None
            return True

        own = set(roots[number])
        outputs = [*roots[number], *(node for node in handed_on[number] if node not in own)]
        inside = in_order([*effects[number], *outputs], is_input)
        reached = dict.fromkeys([*(operand for node in inside for operand in node.operands), *outputs])
        computed = set(inside)
        parts.append(Graph([node for node in reached if node not in computed], outputs, effects[number]))
    return parts[::-1]


def detached(graph: Graph) -> Graph:
    """Return a copy whose inputs are input nodes. Before, they may be any nodes."""
    copies = {node: p.input_(shape=node.shape, dtype=node.dtype) for node in graph.inputs}
    for node in as_written([*graph.effects, *graph.outputs], copies.__contains__):
        copies[node] = Node(
            node.primitive, tuple(copies[x] for x in node.operands), node.params, node.shape, node.dtype
        )
        copies[node].location = node.location
    inputs, outputs, effects = ([copies[node] for node in nodes] for nodes in graph)
    return Graph(inputs, outputs, effects)


class Stage(NamedTuple):
    """Kernels, and then the calls that have waited for them."""

    kernels: Graph
    calls: list[Node]


def stages_of(graph: Graph) -> list[Stage]:
    """Cut a simplified graph at its calls, which keep the order of the program."""
    order = as_written([*graph.effects, *graph.outputs])
    stage_of: dict[Node, int] = {}
    calls: list[list[Node]] = [[]]
    for node in order:
        stage = max((stage_of[operand] for operand in node.operands), default=0) + (node.primitive.kind is Kind.RESULT)
        calls += [[] for _ in range(stage + 1 - len(calls))]
        if node.primitive.kind is Kind.CALL:
            stage = len(calls) - 1
            calls[stage].append(node)
        stage_of[node] = stage
    known = {*graph.inputs, *(node for node in order if node.primitive.kind is Kind.RESULT)}
    # Kernels run as late as they can. So the last ones follow every check, and may overwrite their inputs.
    calls += [[]] * bool(calls[-1])
    latest = dict.fromkeys(graph.outputs, len(calls) - 1)
    for node in reversed(order):
        if node.primitive.kind not in (Kind.CALL, Kind.RESULT):
            stage_of[node] = latest[node]
        for operand in node.operands:
            latest[operand] = min(latest.get(operand, len(calls)), stage_of[node])
    roots: list[dict[Node, None]] = [{} for _ in calls]
    for node in (*graph.outputs, *(operand for stage in calls for call in stage for operand in call.operands)):
        if node not in known:
            roots[stage_of[node]][node] = None
    return list(map(Stage, divide(list(map(list, roots)), [()] * len(roots), stage_of, known), calls))


class Kernels:
    """The executable of a graph without calls. `run` tells whether it has stopped at a failed check."""

    __slots__ = ("__weakref__", "_largest", "allocators", "reusable", "run")

    def __init__(self, plan: Plan, backend: Backend, donors: Donors) -> None:
        graph, launches = plan.graph, [step.launch for step in plan.steps]
        stored = [node for step in plan.steps for node in step.nodes if node.primitive is not p.input_]
        self._largest = "a plan"
        if largest := max(stored, key=lambda node: node.nbytes, default=None):
            self._largest = f"a {largest.dtype} tensor of shape {largest.shape}"
            self._largest += f", made at {largest.location}" if largest.location else ""
            if max(largest.nbytes, plan.arena_bytes) > backend.capacity:  # Before the work of compiling for it.
                raise MemoryError(f"no room for {self._largest}: the memory has {backend.capacity:,} bytes")
        self.allocators = [backend.allocator(node.shape, node.dtype) for node in graph.outputs]
        self.reusable = overwritable(plan, donors)
        self.run = (backend.probe and backend.probe.program(plan, backend)) or (
            backend.program(launches, len(graph.inputs) + len(graph.outputs), plan.arena_bytes).run
        )

    def _outputs(self, inputs: Sequence[Any], spare: Spare | None) -> list[Any]:
        if not spare:
            return list(map(operator.call, self.allocators))
        spare.hold.start()
        return [
            inputs[self.reusable[number]] if self.reusable.get(number) in spare.numbers else allocate()
            for number, allocate in enumerate(self.allocators)
        ]

    def __call__(self, inputs: Sequence[Any], spare: Spare | None = None) -> list[Any]:
        """Allocate the outputs, and run the kernels."""
        self._run(inputs, outputs := self._outputs(inputs, spare))
        return outputs

    def _run(self, inputs: Sequence[Any], outputs: list[Any]) -> bool | None:
        try:
            return self.run(inputs, outputs)
        except MemoryError as error:
            raise MemoryError(f"no room for intermediates as large as {self._largest}: {error}") from None


class _CheckedKernels(Kernels):
    """Kernels that also do a graph's checks. If one fails, the graph runs again with its calls, which raise."""

    __slots__ = ("_backend", "_graph")

    def __init__(self, graph: Graph, plan: Plan, backend: Backend, donors: Donors) -> None:
        super().__init__(plan, backend, donors)
        self._graph, self._backend = graph, backend

    def __call__(self, inputs: Sequence[Any], spare: Spare | None = None) -> list[Any]:
        if self._run(inputs, outputs := self._outputs(inputs, spare)):
            return _with_calls(self._graph, self._backend, {})(inputs)
        return outputs[:-1]


def _kernels_of(graph: Graph, backend: Backend, donors: Donors) -> Kernels:
    return Kernels(make_plan(simplify(detached(graph)), backend), backend, donors)


class _Step(NamedTuple):
    run: Callable[[list[Any]], list[Any]]
    reads: list[int]
    writes: list[int]
    last_reads: list[int]


def _with_calls(graph: Graph, backend: Backend, donors: Donors) -> Executable:
    slots: dict[Hashable, int] = {node: number for number, node in enumerate(graph.inputs)}

    def slot(node: Node) -> int:
        is_result = node.primitive.kind is Kind.RESULT
        return slots.setdefault((node.operands[0], node.params["number"]) if is_result else node, len(slots))

    nodes = in_order([*graph.effects, *graph.outputs])
    used = {(node.operands[0], node.params["number"]) for node in nodes if node.primitive.kind is Kind.RESULT}
    steps = []
    *earlier, (last, _) = stages_of(graph)
    for kernels, calls in earlier:
        if kernels.outputs:
            run = _kernels_of(kernels, backend, {})
            steps.append(_Step(run, list(map(slot, kernels.inputs)), list(map(slot, kernels.outputs)), []))
        for call in calls:
            results = [slots.setdefault((call, number), len(slots)) for number in range(len(call.params["types"]))]
            unused = {number for number in range(len(results)) if (call, number) not in used}
            evaluate = functools.partial(call.primitive.evaluate, **call.params, backend=backend, unused=unused)
            steps.append(_Step(functools.partial(_spread, evaluate), list(map(slot, call.operands)), results, []))
    # The graph's inputs keep their numbers in the last stage. A tape among them is no array, and no donor.
    is_numbered = bool(donors) and not any(map(is_tape, graph.inputs))
    last = last._replace(inputs=list(dict.fromkeys([*graph.inputs, *last.inputs]))) if is_numbered else last
    places = {node: number for number, node in enumerate(last.outputs)}
    own_donors = {places[graph.outputs[n]]: donors[n] for n in donors if is_numbered and graph.outputs[n] in places}
    finish: Any = _kernels_of(last, backend, own_donors) if last.outputs else lambda *_: []
    last_inputs, last_outputs, outputs = (list(map(slot, nodes)) for nodes in (*last[:2], graph.outputs))
    last_steps = {number: step for step in steps for number in (*step.reads, *step.writes)}
    for number in last_steps.keys() - {*outputs, *last_inputs}:
        last_steps[number].last_reads.append(number)
    blanks = [None] * (len(slots) - len(graph.inputs))

    def run_steps(inputs: Sequence[Any], spare: Spare | None = None) -> list[Any]:
        values = [*inputs, *blanks]
        for run, reads, writes, last_reads in steps:
            for number, value in zip(writes, run([values[number] for number in reads]), strict=True):
                values[number] = value
            for number in last_reads:
                values[number] = None
        for number, value in zip(last_outputs, finish([values[number] for number in last_inputs], spare), strict=True):
            values[number] = value
        return [values[number] for number in outputs]

    return run_steps


def _spread(function: Callable[..., list[Any]], arguments: list[Any]) -> list[Any]:
    return function(*arguments)


def executable(graph: Graph, backend: Backend, donors: Donors | None = None) -> Executable:
    """Compile a graph."""
    if backend.probe and (stand_in := backend.probe.executable(graph, backend)):
        return stand_in
    graph = simplify(graph)
    nodes, donors = as_written([*graph.effects, *graph.outputs]), donors or {}
    calls = [node for node in nodes if node.primitive.kind is Kind.CALL]
    if not any(map(is_tape, graph.inputs)):
        if not calls:
            return Kernels(make_plan(graph, backend), backend, donors)
        if backend.can_stop and all(map(is_check, calls)):
            plain = make_plan(with_failure(graph), backend)
            stopping = with_stop(plain)
            # Overwriting a large input is worth more than the return to Python, which lets it wait for the checks.
            lost = overwritable(plain, donors).keys() - overwritable(stopping, donors).keys()
            if all(graph.outputs[number].nbytes < _WORTH_WAITING for number in lost):
                return _CheckedKernels(graph, stopping, backend, donors)
    # A call may hand an operand back as it is, as a loop without turns does.
    lent = {graph_input for node in nodes if node.params.get("types") for graph_input in node.operands}
    return _with_calls(graph, backend, {n: x for n, x in donors.items() if graph.inputs[x] not in lent})


class Form:
    """A graph that equals any other of the same structure, so that the two can share an executable."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.executables: dict[Backend, Any] = {}  # For whoever runs it.
        numbers = {node: number for number, node in enumerate(graph.inputs)}
        key: list[Hashable] = [(node.shape, node.dtype) for node in graph.inputs]
        for node in as_written([*graph.effects, *graph.outputs], numbers.__contains__):
            numbers[node] = len(numbers)
            key += [node.location] * isinstance(node.location, Site)  # An error must name the right line.
            key.append((node.primitive, *(numbers[operand] for operand in node.operands), *node.params.items()))
        self._key = (*key, *(tuple(numbers[node] for node in nodes) for nodes in graph[1:]))
        self._hash = hash(self._key)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self._key == other._key

    def __repr__(self) -> str:
        return f"<{len(self._key) - 2} nodes>"
