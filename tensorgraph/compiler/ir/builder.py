"""A graph that is being built, as the transforms see it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Self, TypeAlias

import numpy as np

from ...errors import Location
from . import primitives as p
from .graph import Graph, Scope, in_program_order, read_from_outside
from .node import Kind, Node, Shape

# From some nodes to what stands for each outside a nested builder, and whether that is a batch.
Rebuild: TypeAlias = Callable[[Sequence[Node]], list[tuple[Node, bool]]]


def unchanged(nodes: Sequence[Node]) -> list[tuple[Node, bool]]:
    """Let each node stand for itself."""
    return [(node, False) for node in nodes]


class Builder:
    """A scope and its effects.

    A transform runs rules `with` a builder, because a rule may be the user's Python code. The front end's recordings
    are builders that follow such code.
    """

    def __init__(self, parent: Builder | None = None, is_forward: bool = False) -> None:
        self.parent = parent
        self.scope: Scope = Scope(parent.scope if parent else None)
        self.effects: list[Node] = []
        # Whether gradient rules run only to be turned into forward-mode derivatives.
        self.is_forward: bool = is_forward or bool(parent and parent.is_forward)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def nested(self, refusal: str = "", is_forward: bool = False) -> Builder:
        """Return a builder for work on placeholders. `refusal` is the error if a rule asks for the value of one."""
        return Builder(self, is_forward)

    def placeholder(self, shape: Shape, dtype: np.dtype) -> Node:
        """Return a new input of this scope."""
        return self.scope.append(p.input_(shape=shape, dtype=dtype))

    def effect(self, call: Node) -> None:
        """Have a call run, whether or not its results are needed."""
        self.scope.add(call)
        self.effects.append(call)

    @property
    def has_writes(self) -> bool:
        """Whether a rule has written to something outside."""
        return False

    def watch(self, is_on: bool) -> None:
        """Stop or go on looking at the Python code that runs, which is slow, and needless for the compiler's own."""

    def current_line(self) -> Location | None:
        """Return the user's line that is running."""
        return None

    def nodes_for(self, roots: Sequence[Node]) -> list[Node]:
        """Return the roots and the nodes of this scope that they are computed from, in running order."""
        self.scope.add(*roots)
        return in_program_order(roots, lambda node: node not in self.scope)

    def hand_on(self, rebuild: Rebuild = unchanged) -> None:
        """Make this nested builder's effects its parent's."""
        assert self.parent
        for effect, _ in rebuild(self.effects):
            self.parent.effect(effect)

    def closed(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> tuple[Graph, list[Node]]:
        """Return the work done here as a graph of some inputs, and the nodes that its further inputs stand for."""
        self.scope.add(*outputs)
        given = set(inputs)

        def is_outside(node: Node) -> bool:
            if node in given or node.primitive is p.input_:
                return True
            # A result stays with the node that has it, since no input can stand for several arrays.
            source = node.operands[0] if node.primitive.kind is Kind.RESULT else node
            return source not in self.scope and node.primitive is not p.constant

        nodes = in_program_order(outputs, is_outside, self.effects)
        constants = [node for node in read_from_outside(nodes, outputs) if node not in given]
        return Graph([*inputs, *constants], nodes, outputs, self.effects).copy(), constants
