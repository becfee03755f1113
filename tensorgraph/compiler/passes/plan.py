"""The passes in running order: `optimize` goes from graph to graph, and `make_plan` on to launches and memory."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...errors import Location
from ...kernels.backend import Backend, Fusion
from ...kernels.language.kernel import STOP, Kernel, Launch
from ...kernels.language.sizes import hint
from ..ir.graph import Graph
from ..ir.node import Node
from .complex_parts import in_parts
from .cut import cut
from .fuse import Group, fuse
from .layout import put_channels_last
from .long_rows import in_one_pass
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
    is_copy: bool = False  # Whether it only copies its first node to its second, which an update then changes.


class Plan(NamedTuple):
    """Launches on numbered arrays: the graph's inputs, then its outputs, then an arena for the rest."""

    graph: Graph
    steps: list[PlanStep]
    arena_bytes: int
    reasons: dict[Node, str]


def optimize(graph: Graph, fusion: Fusion) -> Graph:
    """Run the passes from graph to graph. The last must be `simplify`, whose form `make_plan` relies on."""
    graph = simplify(graph, [in_parts])
    in_pieces = in_one_pass(graph, fusion) if fusion.piece else graph
    return graph if in_pieces is graph else simplify(in_pieces)


def make_plan(graph: Graph, backend: Backend) -> Plan:
    """Fuse and lower a simplified graph that has no calls."""
    for node in graph.nodes:
        if hint(node.nbytes) > _MOST_BYTES:
            raise MemoryError(f"no room for a {node.dtype} tensor of shape {node.shape}, not even for its addresses")
    nests, reasons = cut(graph, backend.fusion)
    if backend.is_host:
        put_channels_last(nests, {*graph.inputs, *graph.outputs})
    groups = fuse(nests, reasons, backend.fusion)
    kept = {*graph.outputs, *(node for group in groups for node, _ in group.loads)}
    steps = []
    for group in groups:
        (kernel, nodes), computed = lower(group, kept), _computed(group)
        steps.append(PlanStep(Launch(kernel, ()), nodes, _locations(computed), computed, bool(group.nests[0].copies)))
    steps, homes = _without_copies(graph, steps)
    places = {node: (number, 0) for number, node in enumerate([*graph.inputs, *graph.outputs])}
    stored = [[homes.get(node, node) for node in step.nodes] for step in steps]
    offsets, arena_bytes = place_in_arena([[node for node in nodes if node not in places] for nodes in stored])
    places |= {node: (len(graph.inputs) + len(graph.outputs), offset) for node, offset in offsets.items()}
    steps = [
        step._replace(launch=Launch(step.launch.kernel, tuple(places[node] for node in nodes)))
        for step, nodes in zip(steps, stored, strict=True)
    ]
    return Plan(graph, steps, arena_bytes, reasons)


def _without_copies(graph: Graph, steps: list[PlanStep]) -> tuple[list[PlanStep], dict[Node, Node]]:
    """Let an update work in place where nothing needs the old value after it.

    Return the steps that remain, and for each such old value the node in whose memory it lives.
    """
    needed, homes, remaining = {*graph.inputs, *graph.outputs}, dict[Node, Node](), []
    for step in reversed(steps):
        if step.is_copy and step.nodes[0] not in needed:
            old, new = step.nodes
            homes[old] = homes.get(new, new)
        else:
            remaining.append(step)
        needed.update(step.nodes)
    return remaining[::-1], homes


def overwritable(plan: Plan, donors: Mapping[int, int]) -> dict[int, int]:
    """Return those pairs of an output's and an input's numbers in which the one can be stored over the other."""
    steps_of, count = defaultdict(list), len(plan.graph.inputs)
    for number, step in enumerate(plan.steps if donors else ()):
        for array, _ in step.launch.buffers:
            steps_of[array].append(number)
    stop = max((number for number, step in enumerate(plan.steps) if step.launch.kernel is STOP), default=-1)

    def is_safe(new: int, old: int) -> bool:
        first_write, last_read = steps_of[new][0], max(steps_of[old], default=-1)
        if first_write < stop:  # A check may still fail, and then nothing must have changed.
            return False
        if last_read != first_write:
            return last_read < first_write
        # One kernel reads the old value and writes the new one.
        kernel, buffers = plan.steps[first_write].launch
        return isinstance(kernel, Kernel) and kernel.may_share(buffers.index((old, 0)), buffers.index((new, 0)))

    return {new: old for new, old in donors.items() if plan.graph.outputs[new].size and is_safe(count + new, old)}


def _computed(group: Group) -> list[Node]:
    inlined = [use.node for nest in group.nests for use in nest.uses if use.operands]
    return list(dict.fromkeys([*inlined, *(nest.node for nest in group.nests)]))


def _locations(nodes: list[Node]) -> list[Location]:
    return sorted({node.location for node in nodes if node.location})
