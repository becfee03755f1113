"""From the graph of one example to the graph of a batch, whose first axis counts the examples."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..dispatch import state
from ..ir import primitives as p
from ..ir.calls import is_tape
from ..ir.node import Kind, Node, Shape, as_written
from .subtrace import Subtrace

REFUSAL = (
    "Python needs the value of a tensor that differs between the examples of a vmap; "
    "choose between tensors with ops.select"
)


class Batcher:
    """Rebuilds the nodes that depend on some that are replaced by batches. Older nodes than `since` do not."""

    def __init__(self, size: int, since: int = 0) -> None:
        self._size, self._since = size, since
        self._copies: dict[Node, Node] = {}
        self._batches: set[Node] = set()
        self._result_axes: dict[Node, Sequence[int | None]] = {}

    def replace(self, node: Node, by: Node, is_batch: bool) -> None:
        """Put a batch in a node's place, or another node that all examples share."""
        self._copies[node] = by
        if is_batch:
            self._batches.add(node)

    def rebuilt(self, roots: Sequence[Node]) -> list[tuple[Node, bool]]:
        """Return what stands for each root, and whether that is a batch."""
        copies = self._copies
        for node in as_written(roots, lambda node: node in copies or node.serial < self._since):
            if any(operand in copies for operand in node.operands):
                self._rebuild(
                    node, [copies.get(x, x) for x in node.operands], [x in self._batches for x in node.operands]
                )
        return [(copies.get(root, root), root in self._batches) for root in roots]

    def batches(self, roots: Sequence[Node]) -> list[Node]:
        """Return a batch for each root, repeating those that all examples share."""
        return [node if is_batch else repeated(node, self._size) for node, is_batch in self.rebuilt(roots)]

    def _rebuild(self, node: Node, operands: list[Node], batched: list[bool]) -> None:
        kind, rule = node.primitive.kind, node.primitive.batch
        if kind is Kind.RESULT:
            axes = self._result_axes.get(node.operands[0])
            axis = axes[node.params["number"]] if axes else None
            self.replace(node, moved_axis(node.on(*operands), axis or 0, 0), axis is not None)
        elif not any(batched):
            self.replace(node, node.on(*operands), False)
        elif kind is Kind.CALL:
            assert rule
            self._copies[node], self._result_axes[node] = rule(node, self._size, operands, batched)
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


def example_shape(batch: Node) -> Shape:
    """Return the shape of one example. A tape holds a batch for each turn."""
    return (batch.shape[0], *batch.shape[2:]) if is_tape(batch) else batch.shape[1:]


def mapped(
    function: Callable[[list[Node]], Sequence[Node]], operands: Sequence[Node], batched: Sequence[bool], size: int
) -> list[Node]:
    """Apply a function of nodes to each example of the `batched` operands, and return batches."""
    assert state.recording
    inner = Subtrace(state.recording, REFUSAL)
    batcher, examples = Batcher(size, inner.start), list(operands)
    for number in (number for number, is_batch in enumerate(batched) if is_batch):
        examples[number] = inner.placeholder(example_shape(operands[number]), operands[number].dtype)
        batcher.replace(examples[number], operands[number], True)
    with inner.active():
        results = function(examples)
    hand_on(inner, batcher)
    return batcher.batches(results)


def hand_on(inner: Subtrace, batcher: Batcher) -> None:
    """Repeat a subtrace's effects and writes in its parent."""
    parent = inner.parent
    written = batcher.rebuilt([inner.read(tensor) for tensor in inner.written.values()])
    for tensor, (_, is_batch) in zip(inner.written.values(), written, strict=True):
        if is_batch:
            name = getattr(tensor, "name", "a tensor from outside")
            raise ValueError(f"vmap: each example writes its own value to {name}; pass it as a mapped argument")
    for effect, _ in batcher.rebuilt(inner.effects):
        parent.effect(effect)
    for tensor, value in zip(inner.written.values(), parent.tensors_for([node for node, _ in written]), strict=True):
        parent.write(tensor, value)
