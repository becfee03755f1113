"""The whole way from a graph to launches, and where each buffer lies."""

import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import Location
from ..ir.node import Graph, Node, in_order
from ..kernels.backend import Backend, aligned
from ..kernels.language import STOP, Kernel, Launch
from .fuse import Group, fuse
from .lower import lower
from .nests import cut

_MOST_BYTES = 1 << 56  # Of a value, stored or not. Kernels compute addresses in 64 bits.


class Step(NamedTuple):
    """A launch, the node in each of its buffers, and the user's lines and the nodes that it computes."""

    launch: Launch
    nodes: list[Node]
    locations: list[Location]
    computed: Sequence[Node] = ()


class Plan(NamedTuple):
    """Launches on numbered arrays: the graph's inputs, then its outputs, then an arena for the rest."""

    graph: Graph
    steps: list[Step]
    arena_bytes: int
    reasons: dict[Node, str]


def make_plan(graph: Graph, backend: Backend) -> Plan:
    """Fuse and lower a simplified graph that has no calls."""
    for node in in_order(graph.outputs):
        if node.nbytes > _MOST_BYTES:
            raise MemoryError(f"no room for a {node.dtype} tensor of shape {node.shape}, not even for its addresses")
    nests, reasons = cut(graph)
    groups = fuse(nests, reasons, backend.fuses_after_matmul)
    kept = {*graph.outputs, *(node for group in groups for node, _ in group.loads)}
    lowered = [lower(group, kept) for group in groups]
    places = {node: (number, 0) for number, node in enumerate([*graph.inputs, *graph.outputs])}
    offsets, arena_bytes = _place([[node for node in nodes if node not in places] for _, nodes in lowered])
    places |= {node: (len(graph.inputs) + len(graph.outputs), offset) for node, offset in offsets.items()}
    steps = [
        Step(Launch(kernel, tuple(places[node] for node in nodes)), nodes, _locations(computed), computed)
        for computed, (kernel, nodes) in zip(map(_computed, groups), lowered, strict=True)
    ]
    return Plan(graph, steps, arena_bytes, reasons)


def overwritable(plan: Plan, donors: Mapping[int, int]) -> dict[int, int]:
    """Return those pairs of an output's and an input's numbers in which the one can be stored over the other."""
    steps_of = defaultdict(list)
    for number, step in enumerate(plan.steps if donors else ()):
        for node in step.nodes:
            steps_of[node].append(number)
    stop = max((number for number, step in enumerate(plan.steps) if step.launch.kernel is STOP), default=-1)

    def is_safe(new: Node, old: Node) -> bool:
        first_write, last_read = steps_of[new][0], max(steps_of[old], default=-1)
        if first_write < stop or last_read != first_write:
            return max(stop, last_read) < first_write
        step = plan.steps[first_write]
        return isinstance(kernel := step.launch.kernel, Kernel) and kernel.may_share(*map(step.nodes.index, (old, new)))

    outputs, inputs = plan.graph.outputs, plan.graph.inputs
    return {new: old for new, old in donors.items() if outputs[new].size and is_safe(outputs[new], inputs[old])}


def _computed(group: Group) -> list[Node]:
    inlined = [use.node for nest in group.nests for use in nest.uses if use.operands]
    return list(dict.fromkeys([*inlined, *(nest.node for nest in group.nests)]))


def _locations(nodes: list[Node]) -> list[Location]:
    return sorted({node.location for node in nodes if node.location})


def _place(nodes_by_step: list[list[Node]]) -> tuple[dict[Node, int], int]:
    """Give each intermediate the lowest offset that is free from its first step to its last."""
    dying = defaultdict(list)
    for node, last in {node: step for step, nodes in enumerate(nodes_by_step) for node in nodes}.items():
        dying[last].append(node)
    offsets: dict[Node, int] = {}
    gaps = [(0, 1 << 63)]
    arena_bytes = 0
    for step, nodes in enumerate(nodes_by_step):
        for node in nodes:
            if node not in offsets:
                size = aligned(node.nbytes)
                number, (start, stop) = next((n, gap) for n, gap in enumerate(gaps) if gap[1] - gap[0] >= size)
                gaps[number : number + 1] = [(start + size, stop)] if start + size < stop else []
                offsets[node], arena_bytes = start, max(arena_bytes, start + size)
        for node in dying[step]:
            _free(gaps, offsets[node], offsets[node] + aligned(node.nbytes))
    return offsets, arena_bytes


def _free(gaps: list[tuple[int, int]], start: int, stop: int) -> None:
    number = bisect.bisect(gaps, (start, stop))
    if gaps[number][0] == stop:
        stop = gaps.pop(number)[1]
    if number and gaps[number - 1][1] == start:
        number -= 1
        start = gaps.pop(number)[0]
    gaps.insert(number, (start, stop))
