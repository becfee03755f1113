"""Forward mode, as the gradient of a gradient: that is linear in its seed, and transposing it back gives a tangent."""

from collections.abc import Sequence

from ...kernels.backend import on_host
from ..ir import primitives as p
from ..ir.builder import Builder
from ..ir.graph import in_order, substitute
from ..ir.node import Kind, Linear, Node
from ..ir.results import passed_through
from .reverse import gradients

_OPAQUE = "forward mode cannot use a bprop that reads the value of dout; write it with operators, or use reverse mode"


def tangents(
    builder: Builder, outputs: Sequence[Node], inputs: Sequence[Node], directions: Sequence[Node]
) -> list[Node]:
    """Return how fast each output changes while the inputs move in these directions."""
    with builder.nested(_OPAQUE, is_forward=True) as inner:
        seeds = [inner.placeholder(y.shape, y.dtype) for y in outputs]
        backward = gradients(inner, list(zip(outputs, seeds, strict=True)), [[x] for x in inputs], keeps_floats=True)
        found = gradients(inner, list(zip(backward, directions, strict=True)), [[seed] for seed in seeds])
    copies = {seed: p.full(0, seed.dtype, seed.shape) for seed in seeds}
    builder.scope.add(*substitute(inner.nodes_for(found), copies))
    return [copies.get(node, node) for node in found]


def is_linear(outputs: Sequence[Node], inputs: Sequence[Node]) -> bool:
    """Tell whether some outputs are built from some inputs by linear steps alone. Zeros count as linear."""
    linear, varying = set(inputs), set(inputs)
    for node in in_order(outputs, linear.__contains__):
        if not varying.isdisjoint(node.operands):
            varying.add(node)
        if _keeps_linearity(node, linear, varying):
            linear.add(node)
    return linear.issuperset(outputs)


def _keeps_linearity(node: Node, linear: set[Node], varying: set[Node]) -> bool:
    primitive, operands = node.primitive, node.operands
    if primitive is p.constant:
        return not node.params["bits"]
    if primitive is p.input_:
        return node.value is not None and not on_host(node.value).any()
    if primitive.kind is Kind.RESULT and passed_through(node):  # Its rule is trusted to be its derivative.
        call = operands[0]
        return node in varying and linear.issuperset(varying.intersection(call.operands[len(call.types) :]))
    if primitive.linear_if and not primitive.linear_if(node):
        return False
    if any(operands[place] in varying for place in primitive.selectors):
        return False
    values = [operand for place, operand in enumerate(operands) if place not in primitive.selectors]
    if primitive.linear is Linear.ALL:
        return linear.issuperset(values)
    places = {Linear.NONE: (), Linear.FIRST: (0,), Linear.EACH: (0, 1)}[primitive.linear]
    return any(values[place] in linear and values[1 - place] not in varying for place in places)
