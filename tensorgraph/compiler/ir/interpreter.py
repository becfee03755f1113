"""Running primitives one at a time: eager mode, and the reference that compiled code is tested against."""

import contextvars
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...kernels.backend import Array
from .graph import in_program_order
from .node import Node, Primitive
from .primitives import input_


class NoValueError(RuntimeError):
    """An evaluation has met an input whose value is not known."""

    def __init__(self, node: Node) -> None:
        super().__init__(f"a tensor of shape {node.shape} has escaped from a traced function, and has no value")
        self.node = node


# As in kernels, overflow and NaN raise no warning. Running in a copy of this is quicker than `np.errstate`.
WITHOUT_WARNINGS = contextvars.Context()
WITHOUT_WARNINGS.run(np.seterr, all="ignore")


def run_in_numpy(primitive: Primitive, operands: Sequence[np.ndarray], params: dict[str, Any]) -> np.ndarray:
    """Return a primitive's result in C order."""
    return np.asarray(WITHOUT_WARNINGS.copy().run(primitive.evaluate, *operands, **params), order="C")


def still_to_compute(roots: Sequence[Node]) -> list[Node]:
    """Return the nodes without a value that the roots need, in running order."""
    return in_program_order(roots, lambda node: node.value is not None)


def evaluate(
    order: Sequence[Node], roots: Sequence[Node], run: Callable[[Node, list[Any]], Any], keeps: bool = False
) -> list[Any]:
    """Compute some nodes in order, from those whose `value` is known, and return the values of the roots.

    If it `keeps` them, all nodes on the way get theirs.
    """
    for node in order:
        if node.primitive is input_:
            raise NoValueError(node)
    uses_left = Counter([*roots, *(operand for node in order for operand in node.operands)])
    computed: dict[Node, Array] = {}

    def take(node: Node) -> Array:
        if node.value is not None:
            return node.value
        uses_left[node] -= 1
        return computed[node] if uses_left[node] else computed.pop(node)

    for node in order:
        computed[node] = run(node, [take(operand) for operand in node.operands])
        if keeps:
            node.value = computed.pop(node)
    return [take(root) for root in roots]
