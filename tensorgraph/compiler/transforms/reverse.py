"""Reverse-mode differentiation of a graph."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...errors import Location, Site, site
from ...kernels.language.dtypes import is_complex, is_inexact
from ...kernels.language.sizes import is_same
from ..ir import primitives as p
from ..ir.builder import Builder
from ..ir.calls import loop_primitive
from ..ir.graph import Graph, in_order, in_program_order
from ..ir.node import Kind, Linear, Node
from ..ir.results import TAPE, is_tape, results_of
from ..ir.strong_zeros import added

_FLOAT64 = np.dtype(np.float64)


def gradients(
    builder: Builder, seeds: Sequence[tuple[Node, Node]], targets: Sequence[Sequence[Node]], keeps_floats: bool = False
) -> list[Node]:
    """Return a gradient for each list of target nodes, summed over the list.

    Each seed is an output and the gradient that it starts with. Gradients of integers and bools are
    carried as floats, and rounded once at the end, unless it `keeps_floats`.
    """
    try:
        builder.watch(False)
        return _gradients(builder, seeds, targets, keeps_floats)
    finally:
        builder.watch(True)


def _gradients(
    builder: Builder, seeds: Sequence[tuple[Node, Node]], targets: Sequence[Sequence[Node]], keeps_floats: bool
) -> list[Node]:
    wanted = {node for group in targets for node in group}
    scope, outputs = builder.scope, [output for output, _ in seeds]
    scope.add(*(node for group in targets for node in group), *outputs)
    first = min((node.position for node in wanted), default=0)
    order = in_program_order(outputs, lambda node: node.position < first)  # What came before depends on no target.
    varying = varying_with(wanted, order)

    totals: dict[Node, Node] = {}
    of_results: dict[Node, list[Node | None]] = {}

    start, caller, located = scope.mark(), builder.current_line(), set[Node]()

    def is_old(node: Node) -> bool:
        if node.scope is None:
            return node.primitive is p.input_
        return node in located or node.position < start or node not in scope

    def contribute(node: Node, gradient: Node, location: Location | None) -> None:
        totals[node] = _sum(totals.get(node), _fitted(gradient, node))
        location = site(location, location.operator, is_backward=True) if isinstance(location, Site) else location
        for made in in_order([totals[node]], is_old):
            located.add(made)
            if made.scope is None:
                scope.append(made)
            if made.location in (None, caller):  # Any other line is that of the user's own rule.
                made.location = location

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
            parts = of_results.setdefault(operands[0], [None] * len(operands[0].types))
            parts[node.params["number"]] = _sum(parts[node.params["number"]], totals[node])
            continue
        if primitive.has_several_results:
            builder.watch(True)  # The rule may be the user's.
            arguments = builder, node, of_results[node], [operand in varying for operand in operands]
            rules = primitive.gradient(*arguments) if primitive.gradient else None
            rules = _through_decomposition(*arguments) if rules is None else rules
            builder.watch(False)
        else:
            rules = _of_operands(node, totals[node])
        for operand, gradient in zip(operands, rules, strict=True):
            if gradient is not None and operand in varying:
                contribute(operand, gradient, node.location)

    results = []
    for group in targets:
        found = [totals[node] for node in group if node in totals] or [p.full(0, group[0].dtype, group[0].shape)]
        total = functools.reduce(p.add, found)
        results.append(total if keeps_floats else in_dtype(total, group[0].dtype))
    scope.add(*results)
    return results


def _of_operands(node: Node, gradient: Node) -> p.Gradients:
    """Apply a primitive's rule. The gradient of x + iy is x's plus i times y's, so slopes are conjugated."""
    primitive = node.primitive
    assert primitive.gradient
    seen = [x if place in primitive.selectors else _real(x) for place, x in enumerate(node.operands)]
    has_real_slopes = primitive.linear is Linear.ALL and (not primitive.linear_if or primitive.linear_if(node))
    if has_real_slopes or not is_complex(node.dtype):
        return primitive.gradient(gradient, _real(node), *seen, **node.params)
    return [x and p.conjugate(x) for x in primitive.gradient(p.conjugate(gradient), node, *seen, **node.params)]


def gradients_or_none(
    builder: Builder, outputs: Sequence[Node], given: Sequence[Node | None], inputs: Sequence[Node]
) -> list[Node | None]:
    """Return the inputs' gradients, with None where none arrives. Zeros could meet an infinite slope later."""
    seeds = [(output, seed) for output, seed in zip(outputs, given, strict=True) if seed]
    reached = reached_by_gradient([output for output, _ in seeds])
    found = gradients(builder, seeds, [[x] for x in inputs], keeps_floats=True)
    return [gradient if x in reached else None for x, gradient in zip(inputs, found, strict=True)]


def _through_decomposition(builder: Builder, node: Node, given: Sequence[Node | None], _: Any) -> list[Node | None]:
    assert node.primitive.decompose
    inputs = list(map(p.identity, node.operands))
    return gradients_or_none(builder, node.primitive.decompose(*inputs, **node.params), given, inputs)


def varying_with(sources: Iterable[Node], order: Iterable[Node]) -> set[Node]:
    """Return the sources, and those of some nodes in running order from which a gradient may flow to one."""
    varying = set(sources)
    for node in order:
        if _passes_gradient(node) and any(operand in varying for operand in _differentiable(node)):
            varying.add(node)
    return varying


def reached_by_gradient(outputs: Sequence[Node]) -> set[Node]:
    """Return the nodes to which some outputs' gradients may flow."""
    reached = set(outputs)
    for node in reversed(in_order(outputs)):
        if node in reached and _passes_gradient(node):
            reached.update(_differentiable(node))
    return reached


def _sum(total: Node | None, term: Node) -> Node:
    if total is None:
        return term
    return results_of(_sum_of_tapes(total, term))[0] if is_tape(term) else added(total, term)


def _sum_of_tapes(first: Node, second: Node) -> Node:
    """Return a loop that adds two tapes, element by element. Under vmap, an element that is shared broadcasts."""
    elements = [p.input_(shape=tape.shape[1:], dtype=tape.dtype) for tape in (first, second)]
    total = p.add(*elements)
    body, types = Graph(elements, [total], [total]), (((TAPE, *total.shape), total.dtype),)
    return _add_tapes(first, second, body=body, carries=0, sequences=2, iterations=TAPE, reverse=False, types=types)


_add_tapes = loop_primitive(
    "add_tapes",
    gradient=lambda builder, node, given, wanted: [*given, *given],
    batch=lambda node, size, tapes, batched: (_sum_of_tapes(*tapes), [0]),
)


def _differentiable(node: Node) -> list[Node]:
    return [operand for place, operand in enumerate(node.operands) if place not in node.primitive.selectors]


def _passes_gradient(node: Node) -> bool:
    primitive = node.primitive
    if primitive.gradient_if and not primitive.gradient_if(node):
        return False
    return bool(primitive.gradient or primitive.decompose) or primitive.kind is Kind.RESULT


def in_dtype(node: Node, dtype: np.dtype) -> Node:
    """Return a node converted to a dtype."""
    return node if node.dtype == dtype else p.cast(node, dtype=dtype)


def gradient_dtype(node: Node) -> np.dtype:
    """Return the dtype in which a node's gradient is carried."""
    return node.dtype if is_inexact(node.dtype) else _FLOAT64


def _real(node: Node) -> Node:
    return in_dtype(node, gradient_dtype(node))


def _fitted(gradient: Node, node: Node) -> Node:
    """Give a gradient its node's shape: sum where the node was broadcast, and broadcast where it was summed."""
    if not is_same(gradient.shape, node.shape):
        extra = len(gradient.shape) - len(node.shape)
        axes = tuple(
            axis
            for axis, extent in enumerate(gradient.shape)
            if extent != 1 and (axis < extra or node.shape[axis - extra] == 1)
        )
        gradient = p.sum_(gradient, axes=axes) if axes else gradient
        gradient = p.reshape(gradient, shape=gradient.shape[extra:]) if extra > 0 else gradient
        gradient = gradient if is_same(gradient.shape, node.shape) else p.broadcast(gradient, shape=node.shape)
    return in_dtype(gradient, gradient_dtype(node))
