"""Taking out of a graph the work on *steady* inputs, which stay the same over many runs.

For a compiled function those are the weights that it does not write, and for a loop's body they are its constants.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from ...kernels.backend import Backend
from ...kernels.language.sizes import hint, sizes_in
from ..ir import primitives as p
from ..ir.compressed import expansion_of
from ..ir.graph import Graph, in_order, needed_for, substitute
from ..ir.node import Kind, Node
from .packing import packed, with_packed_weights

_COSTLY = 6  # In a primitive's `cost`. Cheaper work is as quick inside the kernel that needs it.
_LEAST_ELEMENTS = 1 << 13  # Of a graph's largest value. A smaller graph takes less time than looking at versions.
_SHARE_OF_MEMORY = 8  # Packed weights take at most one part in so many.


class Hoisted(NamedTuple):
    """A graph with further inputs after its own, and for each of those the node that computes it from steady ones."""

    graph: Graph
    values: list[Node]


def hoist(graph: Graph, steady_inputs: Collection[Node], backend: Backend) -> Hoisted:
    """Take out what is worth keeping from run to run."""
    graph = with_loops_hoisted(graph, backend)
    has_loops = any(node.primitive.kind is Kind.LOOP for node in graph.nodes)
    if not steady_inputs or not (has_loops or any(hint(node.size) >= _LEAST_ELEMENTS for node in graph.nodes)):
        return Hoisted(graph, [])
    return _hoisted(graph, steady_inputs, backend)


def with_loops_hoisted(graph: Graph, backend: Backend) -> Graph:
    """Return a graph that does before each loop what its iterations would all do alike."""
    if backend.probe or not any(node.primitive.kind is Kind.LOOP for node in graph.nodes):
        return graph
    rewriter = _Rewriter(graph)
    for node in rewriter:
        if node.primitive.kind is Kind.LOOP and not node.params.get("is_hoisted"):
            first = node.params["carries"] + node.params["sequences"]
            body, constants = _with_expansions_inside(node.params["body"], node.operands[first:])
            body = with_loops_hoisted(body, backend)
            inner, values = _hoisted(body, body.inputs[first:], backend)
            copies = dict(zip(body.inputs[first:], constants, strict=True))
            substitute(in_order(values, copies.__contains__), copies)
            constants += map(copies.__getitem__, values)
            rewriter.replace(node.on(*node.operands[:first], *constants, body=inner, is_hoisted=True))
    return rewriter.finish()


def _with_expansions_inside(body: Graph, constants: Sequence[Node]) -> tuple[Graph, list[Node]]:
    """Give a loop's body the parts of each compressed matrix, and not its floats. Return it with its new constants."""
    first = len(body.inputs) - len(constants)
    inputs, operands, added, copies = list(body.inputs[:first]), list[Node](), [], dict[Node, Node]()
    for inner, outer in zip(body.inputs[first:], constants, strict=True):
        order = expansion_of(outer) or [outer]
        parts = [node for node in order if node.primitive is p.input_ or len(order) == 1]
        own = {part: p.input_(shape=part.shape, dtype=part.dtype) for part in parts}
        inputs, operands = [*inputs, *own.values()], [*operands, *parts]
        for node in order:
            if node not in own:
                added.append(own.setdefault(node, node.copy_on(tuple(map(own.__getitem__, node.operands)))))
        copies[inner] = own[outer]
    nodes = [*added, *substitute(body.nodes, copies)]
    outputs, effects = ([copies.get(node, node) for node in each] for each in (body.outputs, body.effects))
    return Graph(inputs, nodes, outputs, effects), operands


class _Rewriter:
    """Walks through a graph, and yields each node on its operands' replacements."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._copies, self._nodes = graph, dict[Node, Node](), dict.fromkeys(graph.inputs)

    def __iter__(self) -> Iterator[Node]:
        for old in self._graph.nodes:
            self._current, (node,) = old, substitute([old], self._copies)
            self._nodes[node] = None
            yield node

    def replace(self, node: Node) -> list[Node]:
        """Put a node in the place of the last one, and return the nodes that this adds."""
        self._copies[self._current], added = node, in_order([node], self._nodes.__contains__)
        for each in added:
            each.location = each.location or self._current.location
        self._nodes.update(dict.fromkeys(added))
        return added

    def finish(self, inputs: Iterable[Node] = ()) -> Graph:
        """Return the new graph, with further inputs."""
        graph, copies = self._graph, self._copies
        outputs, effects = ([copies.get(node, node) for node in nodes] for nodes in (graph.outputs, graph.effects))
        nodes = [node for node in needed_for([*effects, *outputs], list(self._nodes)) if node.primitive is not p.input_]
        return Graph([*graph.inputs, *inputs], nodes, outputs, effects) if copies else graph


def _hoisted(graph: Graph, steady_inputs: Collection[Node], backend: Backend) -> Hoisted:
    # Each steady node has the inputs that it comes from.
    sources = {node: frozenset([node]) for node in steady_inputs if not sizes_in(node.shape)}
    costly: set[Node] = set()

    def note(node: Node) -> None:
        primitive = node.primitive
        if all(map(sources.__contains__, node.operands)) and not (
            primitive.has_several_results or sizes_in(node.params)
        ):
            sources[node] = frozenset().union(*map(sources.__getitem__, node.operands))
            is_light = primitive.kind in (Kind.LEAF, Kind.MOVEMENT, Kind.ELEMENTWISE) and primitive.cost < _COSTLY
            if sources[node] and not (is_light and costly.isdisjoint(node.operands)):
                costly.add(node)

    def is_no_larger(node: Node) -> bool:  # Or compressed weights would be kept as floats.
        largest = max(sources[node], key=lambda source: source.size, default=node)
        return node.dtype.itemsize <= largest.dtype.itemsize and node.size <= sum(x.size for x in sources[node])

    room, rewriter = backend.capacity // _SHARE_OF_MEMORY, _Rewriter(graph)
    for node in rewriter:
        note(node)
        if node.primitive.kind is Kind.PRODUCT and node not in sources and (weights := node.operands[1]) in sources:
            fits = 0 < weights.nbytes <= room and is_no_larger(weights)
            if fits and (panel := backend.panel_of(weights.dtype)) and (better := with_packed_weights(node, panel)):
                room -= weights.nbytes
                for each in rewriter.replace(better):
                    note(each)
    graph = rewriter.finish()

    # From the edge of the steady work, go back through views and through what is not worth keeping.
    kept: dict[Node, Node] = {}
    wanted = {x for node in graph.nodes if node not in sources for x in node.operands}.union(graph.outputs)
    for node in reversed(graph.nodes):
        if node in wanted and node in sources:
            if node.primitive is packed or (
                node in costly and node.primitive.kind is not Kind.MOVEMENT and is_no_larger(node)
            ):
                kept[node] = p.input_(shape=node.shape, dtype=node.dtype)
            else:
                wanted.update(node.operands)
    rewriter = _Rewriter(graph)
    for old, _ in zip(graph.nodes, rewriter, strict=True):
        if old in kept:
            rewriter.replace(kept[old])
    return Hoisted(rewriter.finish(kept.values()), list(kept))
