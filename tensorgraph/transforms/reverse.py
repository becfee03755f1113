"""Reverse-mode differentiation of a graph."""

from collections.abc import Sequence

import numpy as np

from ..errors import Location
from ..ir import primitives as p
from ..ir.node import Node, in_order

_FLOAT64 = np.dtype(np.float64)


def gradients(seeds: Sequence[tuple[Node, Node]], targets: Sequence[Sequence[Node]]) -> list[Node]:
    """Return a gradient for each list of target nodes, summed over the list.

    Each seed is an output and the gradient that it starts with. Gradients of integers and bools are
    carried as floats, and rounded once at the end.
    """
    wanted = {node for group in targets for node in group}
    oldest = min((node.serial for node in wanted), default=0)
    order = in_order([output for output, _ in seeds], lambda node: node.serial < oldest)
    varying = set(wanted)
    for node in order:
        if _passes_gradient(node) and not varying.isdisjoint(node.operands):
            varying.add(node)

    totals: dict[Node, Node] = {}

    def contribute(node: Node, gradient: Node, location: Location | None) -> None:
        gradient = _fitted(gradient, node)
        totals[node] = p.add(totals[node], gradient) if node in totals else gradient
        for made in in_order([totals[node]], lambda other: other.location is not None or other.serial < first_new):
            made.location = location

    first_new = p.full(0, _FLOAT64).serial
    for output, seed in seeds:
        contribute(output, seed, output.location)
    for node in reversed(order):
        if node in totals and node.primitive.gradient and _passes_gradient(node) and node in varying:
            rules = node.primitive.gradient(totals[node], _real(node), *map(_real, node.operands), **node.params)
            for operand, gradient in zip(node.operands, rules, strict=True):
                if gradient is not None and operand in varying:
                    contribute(operand, gradient, node.location)

    results = []
    for group in targets:
        parts = [totals[node] for node in group if node in totals] or [p.full(0, group[0].dtype, group[0].shape)]
        total = parts[0]
        for part in parts[1:]:
            total = p.add(total, part)
        results.append(_cast(total, group[0].dtype))
    return results


def _passes_gradient(node: Node) -> bool:
    is_rounding = node.primitive is p.cast and node.dtype.kind != "f" and node.operands[0].dtype.kind == "f"
    return node.primitive.gradient is not None and not is_rounding


def _cast(node: Node, dtype: np.dtype) -> Node:
    return node if node.dtype == dtype else p.cast(node, dtype=dtype)


def _real_dtype(node: Node) -> np.dtype:
    return node.dtype if node.dtype.kind == "f" else _FLOAT64


def _real(node: Node) -> Node:
    return _cast(node, _real_dtype(node))


def _fitted(gradient: Node, node: Node) -> Node:
    """Give a gradient its node's shape: sum where the node was broadcast, and broadcast where it was summed."""
    if gradient.shape != node.shape:
        extra = len(gradient.shape) - len(node.shape)
        axes = tuple(
            axis
            for axis, extent in enumerate(gradient.shape)
            if extent != 1 and (axis < extra or node.shape[axis - extra] == 1)
        )
        gradient = p.sum_(gradient, axes=axes) if axes else gradient
        gradient = p.reshape(gradient, shape=gradient.shape[extra:]) if extra > 0 else gradient
        gradient = gradient if gradient.shape == node.shape else p.broadcast(gradient, shape=node.shape)
    return _cast(gradient, _real_dtype(node))
