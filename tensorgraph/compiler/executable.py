"""Graphs as machine code: runs of kernels, and between them the calls that return to Python."""

import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from ..ir import primitives as p
from ..ir.calls import is_tape
from ..ir.node import Graph, Kind, Node, as_written, in_order
from ..kernels.backend import Backend
from .plan import make_plan
from .simplify import simplify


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
    roots: list[dict[Node, None]] = [{} for _ in calls]
    for node in (*graph.outputs, *(operand for stage in calls for call in stage for operand in call.operands)):
        if node not in known:
            roots[stage_of[node]][node] = None
    return list(map(Stage, divide(list(map(list, roots)), [()] * len(roots), stage_of, known), calls))


def _kernels_of(graph: Graph, backend: Backend) -> Callable[[Sequence[Any]], list[Any]]:
    plan = make_plan(graph, backend)
    allocators = [backend.allocator(node.shape, node.dtype) for node in graph.outputs]
    launches = [step.launch for step in plan.steps]
    run_program = backend.program(launches, len(graph.inputs) + len(graph.outputs), plan.arena_bytes).run

    def run(inputs: Sequence[Any]) -> list[Any]:
        outputs = list(map(operator.call, allocators))
        run_program(inputs, outputs)
        return outputs

    return run


class _Step(NamedTuple):
    run: Callable[[list[Any]], list[Any]]
    reads: list[int]
    writes: list[int]
    last_reads: list[int]


def _with_calls(graph: Graph, backend: Backend) -> Callable[[Sequence[Any]], list[Any]]:
    slots: dict[Hashable, int] = {node: number for number, node in enumerate(graph.inputs)}

    def slot(node: Node) -> int:
        is_result = node.primitive.kind is Kind.RESULT
        return slots.setdefault((node.operands[0], node.params["number"]) if is_result else node, len(slots))

    steps = []
    for kernels, calls in stages_of(graph):
        if kernels.outputs:
            run = _kernels_of(simplify(detached(kernels)), backend)
            steps.append(_Step(run, list(map(slot, kernels.inputs)), list(map(slot, kernels.outputs)), []))
        for call in calls:
            results = [slots.setdefault((call, number), len(slots)) for number in range(len(call.params["types"]))]
            evaluate = functools.partial(call.primitive.evaluate, **call.params, backend=backend)
            steps.append(_Step(functools.partial(_spread, evaluate), list(map(slot, call.operands)), results, []))
    outputs = list(map(slot, graph.outputs))
    last_steps = {number: step for step in steps for number in (*step.reads, *step.writes)}
    for number in last_steps.keys() - set(outputs):
        last_steps[number].last_reads.append(number)
    blanks = [None] * (len(slots) - len(graph.inputs))

    def run_steps(inputs: Sequence[Any]) -> list[Any]:
        values = [*inputs, *blanks]
        for run, reads, writes, last_reads in steps:
            for number, value in zip(writes, run([values[number] for number in reads]), strict=True):
                values[number] = value
            for number in last_reads:
                values[number] = None
        return [values[number] for number in outputs]

    return run_steps


def _spread(function: Callable[..., list[Any]], arguments: list[Any]) -> list[Any]:
    return function(*arguments)


def executable(graph: Graph, backend: Backend) -> Callable[[Sequence[Any]], list[Any]]:
    """Return a function from a graph's inputs, in the back end's `place`, to new arrays for its outputs."""
    graph = simplify(graph)
    nodes = as_written([*graph.effects, *graph.outputs])
    is_plain = not any(map(is_tape, graph.inputs)) and all(node.primitive.kind is not Kind.CALL for node in nodes)
    return _kernels_of(graph, backend) if is_plain else _with_calls(graph, backend)


class Form:
    """A graph that equals any other of the same structure, so that the two can share an executable."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.executables: dict[Backend, Any] = {}  # For whoever runs it.
        numbers = {node: number for number, node in enumerate(graph.inputs)}
        key: list[Hashable] = [(node.shape, node.dtype) for node in graph.inputs]
        for node in as_written([*graph.effects, *graph.outputs], numbers.__contains__):
            numbers[node] = len(numbers)
            key.append((node.primitive, *(numbers[operand] for operand in node.operands), *node.params.items()))
        self._key = (*key, *(tuple(numbers[node] for node in nodes) for nodes in graph[1:]))
        self._hash = hash(self._key)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self._key == other._key

    def __repr__(self) -> str:
        return f"<{len(self._key) - 2} nodes>"
