"""Common subexpressions, dead code, constants, and each primitive's own simplifications. None changes a bit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import Location
from ...kernels.language.kernel import from_bits, identity_of, to_bits
from ..ir import primitives as p
from ..ir.compressed import gather_before_expanding
from ..ir.graph import Graph, in_order, needed_for
from ..ir.interpreter import run_in_numpy
from ..ir.node import Kind, Node, Simplification
from ..ir.results import is_tape


def _empty_result(node: Node) -> Node | None:
    """Keep empty tensors out of kernels."""
    return None if node.size else p.full(0, node.dtype, node.shape)


def _empty_operand(node: Node) -> Node | None:
    """A sum, a product or a gather of no elements gives the value that it starts from."""
    if all(operand.size for operand in node.operands):
        return None
    return p.full(identity_of(node.primitive.name, node.dtype), node.dtype, node.shape)


def _constants(node: Node) -> Node | None:
    kind, operands = node.primitive.kind, node.operands
    if not operands or any(operand.primitive is not p.constant for operand in operands):
        return None
    if kind is Kind.ELEMENTWISE:
        values = [np.asarray(from_bits(operand.params["bits"], operand.dtype)) for operand in operands]
        bits = to_bits(run_in_numpy(node.primitive, values, node.params)[()])
    elif kind is Kind.MOVEMENT and len(operands) == 1:
        bits = operands[0].params["bits"]
    else:
        return None
    return p.constant(bits=bits, dtype=node.dtype, shape=node.shape)


def _simpler(node: Node, last_rules: Sequence[Simplification]) -> Node | None:
    primitive = node.primitive
    rules = primitive.simplifications
    if not (primitive is p.constant or primitive.has_several_results or primitive.kind is Kind.RESULT):
        rules = (_empty_result, _constants, *rules, _empty_operand, gather_before_expanding, *last_rules)
    for rule in rules:
        if found := rule(node):
            return found if found.shape == node.shape else p.broadcast(found, shape=node.shape)
    return None


def simplify(graph: Graph, last_rules: Sequence[Simplification] = ()) -> Graph:
    """Return a simpler graph with the same results. `last_rules` get the nodes that no other rule changes.

    Each output then needs an array of its own: an input, a constant or a node that is returned twice gets a copy.
    """
    simple: dict[Node, Node] = {node: node for node in graph.inputs}
    unique: dict[Any, Node] = {}  # In running order.

    def admit(nodes: Sequence[Node], location: Location | None = None) -> None:
        for old in nodes:
            node = old.copy_on(tuple(map(simple.__getitem__, old.operands)))
            node.location = old.location or location
            if better := _simpler(node, last_rules):
                admit(in_order([better], simple.__contains__), node.location)
                node = simple[better]
            elif node.primitive.has_several_results:  # Two equal calls may each have an effect.
                unique[node] = node
            else:
                node = unique.setdefault((node.primitive, node.operands, *node.params.items()), node)
            simple[old] = simple[node] = node

    admit(graph.nodes)
    nodes = list(unique.values())
    # Results share no memory with inputs or with each other, since the user may write to them.
    outputs: list[Node] = []
    taken: set[Node] = set()
    for old in graph.outputs:
        node = simple[old]
        if not is_tape(node) and (node in taken or node.primitive.kind in (Kind.LEAF, Kind.RESULT)):
            node = p.identity(node)
            node.location = old.location
            nodes.append(node)
        taken.add(node)
        outputs.append(node)
    effects = [simple[call] for call in graph.effects]
    return Graph(graph.inputs, needed_for([*effects, *outputs], nodes), outputs, effects)
