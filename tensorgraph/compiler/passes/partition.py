"""Cutting a graph into parts that run in turn: at its host calls and loops, or wherever else Python must step in."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from ..ir import primitives as p
from ..ir.compressed import expansion_of
from ..ir.graph import Graph, in_order, read_from_outside
from ..ir.node import Kind, Node
from .checks import is_check


def _is_free(node: Node) -> bool:
    """Tell whether a node is a view or a constant, which is cheaper to build again than to hand on."""
    kind = node.primitive.kind
    return (kind is Kind.LEAF and node.primitive is not p.input_) or (kind is Kind.MOVEMENT and len(node.operands) == 1)


def partition(
    order: Sequence[Node],
    roots: Sequence[Sequence[Node]],
    effects: Sequence[Sequence[Node]],
    part_of: Mapping[Node, int],
    known: Container[Node],
) -> list[Graph]:
    """Cut nodes in running order into parts, each with its `roots` and `effects` and what later parts need of it.

    A part's inputs are nodes that are `known`, or outputs of earlier parts. Its roots come first among its outputs.
    """
    ranks = {node: number for number, node in enumerate(order)}
    handed_on: defaultdict[int, dict[Node, None]] = defaultdict(dict)
    expanding: set[Node] = set()  # The steps from compressed matrices to their floats, which each part takes again.
    parts = []
    for number in reversed(range(len(roots))):

        def is_input(node: Node, number: int = number) -> bool:
            # A result belongs with the node that has it, whose value no part can hand on.
            maker = node.operands[0] if node.primitive.kind is Kind.RESULT else node
            if node in known or _is_free(node) or part_of[maker] >= number:
                return node in known
            if node not in expanding:
                expanding.update(expansion_of(node) or ())
            if node in expanding:
                return False
            handed_on[part_of[maker]][node] = None
            return True

        own = set(roots[number])
        outputs = [*roots[number], *(node for node in handed_on[number] if node not in own)]
        nodes = sorted(in_order([*effects[number], *outputs], is_input), key=ranks.__getitem__)
        parts.append(Graph(read_from_outside(nodes, outputs), nodes, outputs, effects[number]))
    return parts[::-1]


class Phase(NamedTuple):
    """Work for kernels, and then the host calls and loops that have waited for it."""

    kernels: Graph
    calls: list[Node]


def _is_pure_loop(call: Node) -> bool:
    return call.primitive.kind is Kind.LOOP and not call.params["body"].effects


def phases_of(graph: Graph) -> list[Phase]:
    """Cut a simplified graph at its host calls and loops, whose effects keep their order. The last phase has none."""
    calls: list[list[Node]] = [[]]
    phase_of = dict.fromkeys(graph.inputs, 0)  # At first, the earliest phase in which each node can run.
    last_effect = 0, 0  # The phase of the last call that has one, and the place after it.
    for node in graph.nodes:
        phase = max((phase_of[operand] for operand in node.operands), default=0)
        if node.primitive.kind is Kind.RESULT:
            phase += 1
        if phase == len(calls):
            calls.append([])
        if is_check(node) and phase <= last_effect[0]:
            # It joins the last check, ahead of the loops since, so that a card is waited for once.
            phase = last_effect[0]
            calls[phase].insert(last_effect[1], node)
            last_effect = phase, last_effect[1] + 1
        elif node.primitive.has_several_results:
            phase = len(calls) - 1
            calls[phase].append(node)
            last_effect = last_effect if _is_pure_loop(node) else (phase, len(calls[phase]))
        phase_of[node] = phase
    if calls[-1]:
        calls.append([])

    # Kernels run as late as they can. So the last ones follow every check, and may overwrite their inputs.
    known = {*graph.inputs, *(node for node in graph.nodes if node.primitive.kind is Kind.RESULT)}
    latest = dict.fromkeys(graph.outputs, len(calls) - 1)
    for node in reversed(graph.nodes):
        if not (node.primitive.has_several_results or node in known):
            phase_of[node] = latest[node]
        for operand in node.operands:
            latest[operand] = min(latest.get(operand, len(calls)), phase_of[node])
    roots: list[dict[Node, None]] = [{} for _ in calls]
    for node in (*graph.outputs, *(operand for phase in calls for call in phase for operand in call.operands)):
        if node not in known:
            roots[phase_of[node]][node] = None
    parts = partition(graph.nodes, list(map(list, roots)), [()] * len(roots), phase_of, known)
    return list(map(Phase, parts, calls))
