"""Graphs, which list their nodes in running order, and the scopes in which they are built.

A rule, such as a gradient's, builds a loose tree of nodes. Whoever runs the rule adds that tree to a `Scope`, which
puts its nodes in order. Closing the scope's work over some inputs gives a `Graph`, and the passes only see those.
No walk here recurses, since unrolled loops make deep graphs.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...errors import Site
from ...kernels.language.sizes import map_sizes, structurally
from .node import Node
from .primitives import input_


@dataclass(frozen=True, eq=False)
class Graph:
    """A computation from inputs to outputs. Two graphs are equal if they have the same structure."""

    inputs: Sequence[Node]
    nodes: Sequence[Node]  # All but the inputs, in the order in which they run.
    outputs: Sequence[Node]
    effects: Sequence[Node] = ()  # Those of the nodes that must run, though no output needs them.

    def copy(self) -> Graph:
        """Return the same graph in new nodes. Its inputs are then input nodes; before, they may be any."""
        copies = {node: input_(shape=node.shape, dtype=node.dtype) for node in self.inputs}
        for node in self.nodes:
            copies[node] = node.copy_on(tuple(map(copies.__getitem__, node.operands)))
        parts = self.inputs, self.nodes, self.outputs, self.effects
        return Graph(*([copies[node] for node in part] for part in parts))

    def map_sizes(self, function: Callable[[Any], Any]) -> Graph:
        """Return a copy with a function applied to each size in it."""
        graph = self.copy()
        for node in (*graph.inputs, *graph.nodes):
            node.params, node.shape, node.types = map_sizes(function, (node.params, node.shape, node.types))
        return graph

    @functools.cached_property
    def structure(self) -> tuple[Hashable, ...]:
        """All that tells the graph from others."""
        numbers = {node: number for number, node in enumerate([*self.inputs, *self.nodes])}
        key: list[Hashable] = [(node.shape, node.dtype) for node in self.inputs]
        for node in self.nodes:
            key.append((node.primitive, *map(numbers.__getitem__, node.operands), *node.params.items()))
            if isinstance(node.location, Site):  # A tool is at work whose errors must name the right line.
                key.append(node.location)
        return *key, tuple(map(numbers.__getitem__, self.outputs)), tuple(map(numbers.__getitem__, self.effects))

    @functools.cached_property
    @structurally
    def _hash(self) -> int:
        return hash(self.structure)

    def __hash__(self) -> int:
        return self._hash

    @structurally
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self.structure == other.structure

    def __repr__(self) -> str:
        return f"<{len(self.inputs) + len(self.nodes)} nodes>"


class Scope:
    """The nodes of one traced function, loop body or mapped function, in the order in which they were added.

    A scope does not hold its nodes, or an eager gradient would keep every array that it has ever seen. Each node notes
    its scope and position instead. A nested scope goes on with its parent's positions.
    """

    __slots__ = ("_positions", "parent")

    def __init__(self, parent: Scope | None = None) -> None:
        self.parent = parent
        self._positions: itertools.count[int] = parent._positions if parent else itertools.count()

    def append(self, node: Node) -> Node:
        """Add a node whose operands are inputs or have been added, and return it."""
        node.scope, node.position = self, next(self._positions)
        return node

    def add(self, *roots: Node) -> None:
        """Add these nodes and all that they are computed from, except inputs and what some scope has already."""
        for node in in_order(roots, lambda node: node.scope is not None or node.primitive is input_):
            self.append(node)

    def mark(self) -> int:
        """Return a position after those of all nodes so far, and before those of all to come."""
        return next(self._positions)

    def __contains__(self, node: Node) -> bool:
        """Tell whether a node is in this scope, or in one that is nested in it."""
        scope = node.scope
        while scope is not None and scope is not self:
            scope = scope.parent
        return scope is self


def in_order(
    roots: Iterable[Node], is_known: Callable[[Node], bool] | None = None, after: Mapping[Node, Node] | None = None
) -> list[Node]:
    """Return the roots and all they are computed from, operands first, leaving out what `is_known`.

    `after` gives some nodes one more that must come before them.
    """
    order: list[Node] = []
    seen: set[Node] = set()
    pending = [(root, False) for root in roots][::-1]
    while pending:
        node, operands_are_done = pending.pop()
        if operands_are_done:
            order.append(node)
        elif node not in seen and not (is_known and is_known(node)):
            seen.add(node)
            pending.append((node, True))
            pending += [(operand, False) for operand in reversed(node.operands)]
            if after and node in after:
                pending.append((after[node], False))
    return order


def in_program_order(
    roots: Iterable[Node], is_known: Callable[[Node], bool] | None = None, effects: Sequence[Node] = ()
) -> list[Node]:
    """Like `in_order`, but by the nodes' positions, so that values live no longer than they do in the program.

    The `effects` are roots too. They keep the order in which they are given.
    """
    by_position = sorted(in_order([*effects, *roots], is_known), key=operator.attrgetter("position"))
    return in_order(by_position, is_known, {later: earlier for earlier, later in itertools.pairwise(effects)})


def graph_of(inputs: Sequence[Node], outputs: Sequence[Node], effects: Sequence[Node] = ()) -> Graph:
    """Return the graph of the work that leads from some nodes to others."""
    return Graph(inputs, in_program_order(outputs, set(inputs).__contains__, effects), outputs, effects)


def needed_for(roots: Iterable[Node], nodes: Sequence[Node]) -> list[Node]:
    """Return those of some nodes in running order that the roots are computed from."""
    needed = set(roots)
    for node in reversed(nodes):
        if node in needed:
            needed.update(node.operands)
    return [node for node in nodes if node in needed]


def read_from_outside(nodes: Sequence[Node], outputs: Iterable[Node]) -> list[Node]:
    """Return the operands of some nodes, and the outputs, that are not among those nodes."""
    inside = set(nodes)
    reached = dict.fromkeys([*(operand for node in nodes for operand in node.operands), *outputs])
    return [node for node in reached if node not in inside]


def substitute(nodes: Iterable[Node], copies: dict[Node, Node]) -> list[Node]:
    """Return some nodes in running order as computed from the replacements in `copies`, which gains the new ones."""
    result = []
    for node in nodes:
        if node not in copies and any(operand in copies for operand in node.operands):
            copies[node] = node.copy_on(tuple(copies.get(operand, operand) for operand in node.operands))
        result.append(copies.get(node, node))
    return result


def depending_on(sources: Iterable[Node], order: Iterable[Node]) -> set[Node]:
    """Return the sources, and the nodes of `order` that are computed from them."""
    found = set(sources)
    for node in order:
        if not found.isdisjoint(node.operands):
            found.add(node)
    return found
