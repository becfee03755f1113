"""The passes in running order: `optimize` goes from graph to graph, and `make_plan` on to launches and memory."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...errors import Location
from ...kernels.backend import Backend
from ...kernels.language.kernel import STOP, Kernel, Launch
from ..ir.graph import Graph
from ..ir.node import Node
from .cut import cut
from .fuse import Group, fuse
from .lower import lower
from .memory import place_in_arena
from .simplify import simplify

_MOST_BYTES = 1 << 56  # Of a value, stored or not. Kernels compute addresses in 64 bits.


class PlanStep(NamedTuple):
    """A launch, the node in each of its buffers, and the user's lines and the nodes that it computes."""

    launch: Launch
    nodes: list[Node]
    locations: list[Location]
    computed: Sequence[Node] = ()


class Plan(NamedTuple):
    """Launches on numbered arrays: the graph's inputs, then its outputs, then an arena for the rest."""

    graph: Graph
    steps: list[PlanStep]
    arena_bytes: int
    reasons: dict[Node, str]


def optimize(graph: Graph) -> Graph:
    """Run the passes from graph to graph. The last must be `simplify`, whose form `make_plan` relies on."""
    return simplify(graph)


def make_plan(graph: Graph, backend: Backend) -> Plan:
    """Fuse and lower a simplified graph that has no calls."""
    for node in graph.nodes:
        if node.nbytes > _MOST_BYTES:
            raise MemoryError(f"no room for a {node.dtype} tensor of shape {node.shape}, not even for its addresses")
    nests, reasons = cut(graph)
    groups = fuse(nests, reasons, backend.fuses_after_matmul)
    kept = {*graph.outputs, *(node for group in groups for node, _ in group.loads)}
    lowered = [lower(group, kept) for group in groups]
    places = {node: (number, 0) for number, node in enumerate([*graph.inputs, *graph.outputs])}
    offsets, arena_bytes = place_in_arena([[node for node in nodes if node not in places] for _, nodes in lowered])
    places |= {node: (len(graph.inputs) + len(graph.outputs), offset) for node, offset in offsets.items()}
    steps = [
        PlanStep(Launch(kernel, tuple(places[node] for node in nodes)), nodes, _locations(computed), computed)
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
        if first_write < stop:  # A check may still fail, and then nothing must have changed.
            return False
        if last_read != first_write:
            return last_read < first_write
        # One kernel reads the old value and writes the new one.
        step = plan.steps[first_write]
        return isinstance(kernel := step.launch.kernel, Kernel) and kernel.may_share(*map(step.nodes.index, (old, new)))

    outputs, inputs = plan.graph.outputs, plan.graph.inputs
    return {new: old for new, old in donors.items() if outputs[new].size and is_safe(outputs[new], inputs[old])}


def _computed(group: Group) -> list[Node]:
    inlined = [use.node for nest in group.nests for use in nest.uses if use.operands]
    return list(dict.fromkeys([*inlined, *(nest.node for nest in group.nests)]))


def _locations(nodes: list[Node]) -> list[Location]:
    return sorted({node.location for node in nodes if node.location})
