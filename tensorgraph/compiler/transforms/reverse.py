"""Reverse-mode differentiation of a graph."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import eager
from ..errors import Location, Site, site, user_location
from ..ir import primitives as p
from ..ir.calls import call_primitive, is_tape, results_of, types_of
from ..ir.node import Kind, Node, as_written, in_order, now
from ..kernels.backend import Array

_FLOAT64 = np.dtype(np.float64)


def gradients(
    seeds: Sequence[tuple[Node, Node]], targets: Sequence[Sequence[Node]], keeps_floats: bool = False
) -> list[Node]:
    """Return a gradient for each list of target nodes, summed over the list.

    Each seed is an output and the gradient that it starts with. Gradients of integers and bools are
    carried as floats, and rounded once at the end, unless it `keeps_floats`.
    """
    wanted = {node for group in targets for node in group}
    oldest = min((node.serial for node in wanted), default=0)
    order = as_written([output for output, _ in seeds], lambda node: node.serial < oldest)
    varying = set(wanted)
    for node in order:
        if _passes_gradient(node) and any(operand in varying for operand in _differentiable(node)):
            varying.add(node)

    totals: dict[Node, Node] = {}
    of_results: dict[Node, list[Node | None]] = {}

    def contribute(node: Node, gradient: Node, location: Location | None) -> None:
        totals[node] = _sum(totals.get(node), _fitted(gradient, node))
        location = site(location, location.operator, is_backward=True) if isinstance(location, Site) else location
        for made in in_order([totals[node]], lambda other: other in located or other.serial < first_new):
            located.add(made)
            if made.location in (None, caller):  # Any other line is that of the user's own rule.
                made.location = location

    first_new, caller, located = now(), user_location(), set[Node]()
    for output, seed in seeds:
        contribute(output, seed, output.location)
    for node in reversed(order):
        primitive, operands = node.primitive, node.operands
        if (
            (node not in totals and node not in of_results)
            or varying.isdisjoint(operands)
            or not _passes_gradient(node)
        ):
            continue
        if primitive.kind is Kind.RESULT:
            parts = of_results.setdefault(operands[0], [None] * len(operands[0].params["types"]))
            parts[node.params["number"]] = _sum(parts[node.params["number"]], totals[node])
            continue
        assert primitive.gradient
        if primitive.kind is Kind.CALL:
            rules = primitive.gradient(node, of_results[node], [operand in varying for operand in operands])
        else:
            seen = [x if place in primitive.selectors else _real(x) for place, x in enumerate(operands)]
            rules = primitive.gradient(totals[node], _real(node), *seen, **node.params)
        for operand, gradient in zip(operands, rules, strict=True):
            if gradient is not None and operand in varying:
                contribute(operand, gradient, node.location)

    results = []
    for group in targets:
        found = [totals[node] for node in group if node in totals] or [p.full(0, group[0].dtype, group[0].shape)]
        total = functools.reduce(p.add, found)
        results.append(total if keeps_floats else in_dtype(total, group[0].dtype))
    return results


def reached_by_gradient(outputs: Sequence[Node]) -> set[Node]:
    """Return the nodes to which some outputs' gradients may flow."""
    reached = set(outputs)
    for node in reversed(in_order(outputs)):
        if node in reached and _passes_gradient(node):
            reached.update(_differentiable(node))
    return reached


def _sum(total: Node | None, term: Node) -> Node:
    if total is not None and is_tape(term):
        return results_of(_add_tapes(total, term, types=types_of([term])))[0]
    return term if total is None else p.add(total, term)


def _run_sum_of_tapes(first: list[Array], second: list[Array], **_: Any) -> list[list[Array]]:
    return [[eager.run(p.add, pair, {}) for pair in zip(first, second, strict=True)]]


def _batch_sum_of_tapes(call: Node, size: int, tapes: list[Node], batched: list[bool]) -> tuple[Node, list[int]]:
    return call.on(*tapes, types=types_of([tapes[batched.index(True)]])), [0]  # A shared element broadcasts.


_add_tapes = call_primitive("add_tapes", _run_sum_of_tapes, lambda call, g, wanted: [*g, *g], _batch_sum_of_tapes)


def _differentiable(node: Node) -> list[Node]:
    return [operand for place, operand in enumerate(node.operands) if place not in node.primitive.selectors]


def _passes_gradient(node: Node) -> bool:
    is_rounding = node.primitive is p.cast and node.dtype.kind != "f" and node.operands[0].dtype.kind == "f"
    return (node.primitive.gradient is not None or node.primitive.kind is Kind.RESULT) and not is_rounding


def in_dtype(node: Node, dtype: np.dtype) -> Node:
    """Return a node converted to a dtype."""
    return node if node.dtype == dtype else p.cast(node, dtype=dtype)


def _real_dtype(node: Node) -> np.dtype:
    return node.dtype if node.dtype.kind == "f" else _FLOAT64


def _real(node: Node) -> Node:
    return in_dtype(node, _real_dtype(node))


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
    return in_dtype(gradient, _real_dtype(node))
