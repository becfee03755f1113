"""Parting a computation and its gradient into a forward and a backward graph, which run at different times."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ...kernels.language.sizes import hint
from ..ir import primitives as p
from ..ir.graph import Graph, Scope, needed_for
from ..ir.node import Kind, Node
from ..ir.types import BOOL

_COSTLY = frozenset({Kind.PRODUCT, Kind.REDUCTION, Kind.ROUTINE, Kind.RESULT})


class Split(NamedTuple):
    """Two graphs. The backward one takes the seeds and then the saved values, and gives the gradients."""

    forward: Graph  # After its results, it gives what only the backward graph needs.
    backward: Graph
    saved: list[int]  # Their numbers among the forward graph's inputs and then its outputs.


def split(joint: Graph, seed_count: int, result_count: int, always_saved: Collection[Node]) -> Split:
    """Part a simplified graph whose inputs end with the seeds, and whose outputs start with the results.

    The backward graph computes again whatever is cheap beside a pass over memory.
    """
    inputs, seeds = joint.inputs[:-seed_count], joint.inputs[-seed_count:]
    results, gradients = joint.outputs[:result_count], joint.outputs[result_count:]
    forward = set(needed_for([*results, *joint.effects], joint.nodes))
    holders: dict[Node, Node] = {}  # The result that has each node's elements, in some shape.
    for result in results:
        node = result
        while node.primitive.kind is not Kind.LEAF:
            holders.setdefault(node, result)
            if not node.primitive.keeps_layout:
                break
            node = node.operands[0]

    needed, stored = {*gradients, *always_saved}, dict[Node, None]()
    for node in reversed(joint.nodes):
        if node in needed and node in forward and (node in holders or _is_worth_saving(node, needed)):
            stored[holders.get(node, node)] = None
        elif node in needed:
            needed.update(node.operands)

    saved = [*(node for node in inputs if node in needed), *stored]
    copies = {node: p.input_(shape=node.shape, dtype=node.dtype) for node in (*seeds, *saved)}
    backward_inputs, nodes = list(copies.values()), []
    for node in joint.nodes:
        if node in needed and node not in copies:
            if holders.get(node) in stored:
                copies[node] = p.reshape(copies[holders[node]], shape=node.shape)
            else:
                copies[node] = node.copy_on(tuple(map(copies.__getitem__, node.operands)))
            nodes.append(copies[node])
    outputs = [*results, *(node for node in stored if node not in results)]
    return Split(
        Graph(inputs, [node for node in joint.nodes if node in forward], outputs, joint.effects),
        Graph(backward_inputs, nodes, [copies[node] for node in gradients]),
        list(map([*inputs, *outputs].index, saved)),
    )


def _is_worth_saving(node: Node, needed: set[Node]) -> bool:
    """Tell whether a node is costly; or a mask that is smaller than what it would else be computed from."""
    if node.primitive.kind in _COSTLY:
        return True
    is_mask = node.dtype == BOOL and not node.primitive.has_several_results
    return is_mask and any(x not in needed and _bytes_of(x) > _bytes_of(node) for x in node.operands)


def _bytes_of(node: Node) -> int:
    return math.prod(map(hint, node.shape)) * node.dtype.itemsize


def applied(backward: Graph, seeds: Sequence[Node | None], saved: Sequence[Node], scope: Scope) -> list[Node | None]:
    """Add a backward graph's work on other nodes to a scope, and return the gradients. None stands for zero.

    The graph is linear in its seeds, so what only absent ones lead to is left out. Zeros could meet an infinite slope.
    """
    copies = dict(zip(backward.inputs, [*seeds, *saved], strict=True))
    seeded = {node for node, seed in zip(backward.inputs, seeds, strict=False) if seed}
    for node in backward.nodes:
        operands = [copies[operand] for operand in node.operands]
        if not seeded.isdisjoint(node.operands) or (node.primitive.has_several_results and not all(operands)):
            seeded.add(node)
        if node in seeded or all(operands):
            # Simplification drops a term of -0.0 from a sum.
            zero = -0.0 if node.primitive is p.add else 0
            scope.add(copy := node.copy_on(tuple(copies[x] or p.full(zero, x.dtype, x.shape) for x in node.operands)))
            copies[node] = copy
        else:
            copies[node] = None
    return [copies[node] for node in backward.outputs]
