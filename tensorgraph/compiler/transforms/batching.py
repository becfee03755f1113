"""From the graph of one example to the graph of a batch, whose first axis counts the examples."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..ir import primitives as p
from ..ir.builder import Builder
from ..ir.graph import in_program_order
from ..ir.node import Kind, Node, Shape
from ..ir.results import is_tape

REFUSAL = (
    "Python needs the value of a tensor that differs between the examples of a vmap; "
    "choose between tensors with ops.select"
)


class Batcher:
    """Rebuilds the nodes that depend on some that are replaced by batches."""

    def __init__(self, size: int, inner: Builder) -> None:
        """The nodes to rebuild are those of a nested builder. The new ones go to its parent."""
        assert inner.parent
        self._size, self._inner, self._scope = size, inner, inner.parent.scope
        self._copies: dict[Node, Node] = {}
        self._batches: set[Node] = set()
        self._result_axes: dict[Node, Sequence[int | None]] = {}
        self._decompositions: dict[Node, list[tuple[Node, bool]]] = {}

    def replace(self, node: Node, by: Node, is_batch: bool) -> None:
        """Put a batch in a node's place, or another node that all examples share."""
        self._scope.add(by)
        self._copies[node] = by
        if is_batch:
            self._batches.add(node)

    def rebuilt(self, roots: Sequence[Node]) -> list[tuple[Node, bool]]:
        """Return what stands for each root, and whether that is a batch."""
        copies, scope = self._copies, self._inner.scope
        scope.add(*roots)
        for node in in_program_order(roots, lambda node: node in copies or node not in scope):
            if any(operand in copies for operand in node.operands):
                self._rebuild(node)
        return [(copies.get(root, root), root in self._batches) for root in roots]

    def batches(self, roots: Sequence[Node]) -> list[Node]:
        """Return a batch for each root, repeating those that all examples share."""
        return [node if is_batch else repeated(node, self._size) for node, is_batch in self.rebuilt(roots)]

    def _rebuild(self, node: Node) -> None:
        operands = [self._copies.get(operand, operand) for operand in node.operands]
        batched = [operand in self._batches for operand in node.operands]
        primitive, rule = node.primitive, node.primitive.batch
        if primitive.kind is Kind.RESULT and node.operands[0] in self._decompositions:
            self.replace(node, *self._decompositions[node.operands[0]][node.params["number"]])
        elif primitive.kind is Kind.RESULT:
            axes = self._result_axes.get(node.operands[0])
            axis = axes[node.params["number"]] if axes else None
            self.replace(node, moved_axis(node.on(*operands), axis or 0, 0), axis is not None)
        elif not any(batched):
            self.replace(node, node.on(*operands), False)
        elif primitive.decompose and not rule:
            self._decompositions[node] = self.rebuilt(primitive.decompose(*node.operands, **node.params))
            self._copies[node] = node  # It has no stand-in, but this shows that its results have.
        elif primitive.has_several_results:
            assert rule
            batch, self._result_axes[node] = rule(node, self._size, operands, batched)
            self.replace(node, batch, False)
        else:
            assert rule
            lifted = [
                x if each else p.reshape(x, shape=(1, *x.shape)) for x, each in zip(operands, batched, strict=True)
            ]
            batch = rule(node, *lifted)
            is_batch = batch.shape[0] == self._size
            self.replace(node, batch if is_batch else p.reshape(batch, shape=node.shape), is_batch)


def repeated(node: Node, size: int) -> Node:
    """Return a batch of equal examples."""
    return p.broadcast(node, shape=(size, *node.shape))


def moved_axis(node: Node, source: int, target: int) -> Node:
    """Return a node with one axis in another place."""
    order = [axis for axis in range(len(node.shape)) if axis != source]
    order.insert(target, source)
    return node if source == target else p.transpose(node, order=tuple(order))


def batch_shape(example: Node, size: int) -> Shape:
    """Return the shape of a batch. A tape holds a batch for each iteration."""
    return (example.shape[0], size, *example.shape[1:]) if is_tape(example) else (size, *example.shape)


def example_shape(batch: Node) -> Shape:
    """Return the shape of one example."""
    return (batch.shape[0], *batch.shape[2:]) if is_tape(batch) else batch.shape[1:]


def mapped(
    builder: Builder,
    function: Callable[[Builder, list[Node]], Sequence[Node]],
    operands: Sequence[Node],
    batched: Sequence[bool],
    size: int,
) -> list[Node]:
    """Apply a function of a builder and nodes to each example of the `batched` operands, and return batches."""
    builder.scope.add(*operands)
    inner = builder.nested(REFUSAL)
    batcher, examples = Batcher(size, inner), list(operands)
    for number in (number for number, is_batch in enumerate(batched) if is_batch):
        examples[number] = inner.placeholder(example_shape(operands[number]), operands[number].dtype)
        batcher.replace(examples[number], operands[number], True)
    with inner:
        results = function(inner, examples)
    inner.hand_on(batcher.rebuilt)
    return batcher.batches(results)
