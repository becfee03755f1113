"""Tracing a function on placeholders, inside any other recording: the start of vmap, loops and forward mode."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from ..compiler.executable import detached
from ..dispatch import Holder, wrap
from ..ir import primitives as p
from ..ir.interpreter import NoValueError
from ..ir.node import Graph, Node, Shape, as_written, depending_on, in_order, now
from ..kernels.backend import Array
from ..printing import printing_traced
from ..recording import Recording, Trace
from ..scalars import ScalarTape, TracedFloat

if TYPE_CHECKING:
    from .._tensor import Tensor


class Subtrace(Trace):
    """Builds nodes on top of its parent's. Effects and writes wait for the transform to hand them on.

    `refusal` is the error's text if Python asks for a value that depends on a placeholder.
    """

    def __init__(self, parent: Recording, refusal: str, is_forward: bool = False) -> None:
        super().__init__(ScalarTape(()), parent.value_of)
        self.parent, self.refusal = parent, refusal
        self.is_forward = is_forward or parent.is_forward
        if isinstance(parent, Trace):
            self.shown, self.consulted = parent.shown, parent.consulted
        self.start = now()
        self.observed: list[Node] = []
        self._placeholders: set[Node] = set()

    @contextmanager
    def active(self) -> Iterator[None]:
        """Record what this thread does in the block, its printing too."""
        with printing_traced(), super().active():
            yield

    @property
    def is_differentiating(self) -> bool:
        """Whether a gradient will be taken of what runs now, inside the transform or around it."""
        return super().is_differentiating or self.is_forward or self.parent.is_differentiating

    def placeholder(self, shape: Shape, dtype: np.dtype) -> Node:
        """Return a new input, which stands for many values."""
        self._placeholders.add(node := p.input_(shape=shape, dtype=dtype))
        return node

    def read(self, tensor: Holder) -> Node:
        """Return a tensor's node. One from outside gets an alias, which a loop replaces if the tensor is written."""
        value = Recording.read(self, tensor)
        if isinstance(value, Node) and value.serial > self.start:
            return value
        node = p.identity(self.parent.node_of(tensor))
        self._outside[id(tensor)] = tensor, node
        self.captured.append((tensor, node))
        return node

    def tensors_for(self, nodes: Sequence[Node]) -> list[Tensor]:
        """Wrap the nodes, as tensors of this trace."""
        return [wrap(node if node.serial > self.start else p.identity(node)) for node in nodes]

    def value_of(self, node: Node) -> Array:
        """Return a node's elements, if they are the same for all that the placeholders stand for."""
        self.observed.append(node)
        try:
            return super().value_of(node)
        except NoValueError as error:
            if error.node in self._placeholders:
                raise TypeError(self.refusal) from None
            raise

    def write(self, target: Holder, source: Holder) -> None:
        """Give `target` the value of `source`."""
        super().write(target, source)
        if lists := self.parent.versions_of(target):
            # A gradient outside cannot be taken for a node in here, but it can for a zero that is added to that.
            zero, node = p.input_(shape=source._value.shape, dtype=source._value.dtype), self.read(target)
            zero.value = np.full(zero.shape, -0.0, zero.dtype)
            for versions in lists:
                versions.append(zero)
            self._outside[id(target)] = target, p.add(node, zero)

    def versions_of(self, weight: Holder) -> list[list[Node]]:
        """Return the lists of a weight's versions, here and in the recordings around."""
        return super().versions_of(weight) + self.parent.versions_of(weight)

    def traced_float(self, number: TracedFloat, dtype: np.dtype) -> Tensor | None:
        """Return a float argument as the parent does."""
        return self.parent.traced_float(number, dtype)

    def note_attribute(self, owner: object, name: str) -> None:
        """Refuse: the tensor would stand for all examples or turns at once."""
        raise TypeError(f"cannot set the attribute {name!r} inside vmap or a structured loop; use a Parameter")

    def closed(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> tuple[Graph, list[Node]]:
        """Return the work done here as a graph of some inputs, and the nodes that its further inputs stand for."""
        observed = as_written(self.observed, lambda node: node.serial < self.start)
        if not depending_on(inputs, observed).isdisjoint(self.observed):
            raise TypeError(self.refusal)
        given = set(inputs)

        def is_outside(node: Node) -> bool:
            return (
                node in given
                or node.primitive is p.input_
                or (node.serial < self.start and node.primitive is not p.constant)
            )

        body = in_order([*self.effects, *outputs], is_outside)
        reached = dict.fromkeys([*(operand for node in body for operand in node.operands), *outputs])
        constants = [node for node in reached if is_outside(node) and node not in given]
        return detached(Graph([*inputs, *constants], outputs, self.effects)), constants
