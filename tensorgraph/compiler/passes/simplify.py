"""Common subexpressions, dead code, constants and identities. No rule changes a bit of any result."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import Location
from ..ir import primitives as p
from ..ir import windows
from ..ir.calls import is_tape, passed_through
from ..ir.interpreter import run_in_numpy
from ..ir.node import Graph, Kind, Node, Primitive, as_written
from ..kernels.language import from_bits, identity_of, to_bits

Rule = Callable[[Node], Node | None]


def _is_constant(node: Node, number: float) -> bool:
    return node.primitive is p.constant and node.params["bits"] == to_bits(np.array(number).astype(node.dtype)[()])


def _empty(node: Node) -> Node | None:
    """Keep empty tensors out of kernels."""
    if not node.size:
        return p.full(0, node.dtype, node.shape)
    filled = [operand for operand in node.operands if operand.size]
    if len(filled) == len(node.operands):
        return None
    if node.primitive is p.concat:
        return p.concat(*filled, **node.params)
    if node.primitive is p.scatter:
        return node.operands[0]
    if node.primitive is p.pad:
        return p.broadcast(node.operands[1], shape=node.shape)
    return p.full(identity_of(node.primitive.name, node.dtype), node.dtype, node.shape)


def _constants(node: Node) -> Node | None:
    kind, operands = node.primitive.kind, node.operands
    if not operands or any(operand.primitive is not p.constant for operand in operands):
        return None
    if kind is Kind.ELEMENTWISE:
        values = [np.asarray(from_bits(operand.params["bits"], operand.dtype)) for operand in operands]
        bits = to_bits(run_in_numpy(node.primitive, values, node.params)[()])
    elif kind is Kind.MOVEMENT and len(operands) == 1:
        bits = operands[0].params["bits"]
    else:
        return None
    return p.constant(bits=bits, dtype=node.dtype, shape=node.shape)


def _neutral(number: float, positions: tuple[int, ...]) -> Rule:
    """Return the rule that drops an operand equal to `number`, sign included, at one of these positions."""

    def rule(node: Node) -> Node | None:
        for position in positions:
            if _is_constant(node.operands[position], number):
                return p.broadcast(node.operands[1 - position], shape=node.shape)
        return None

    return rule


def _unless_type_changes(node: Node) -> Node | None:
    x = node.operands[0]
    return x if (x.shape, x.dtype) == (node.shape, node.dtype) else None


def _repeated(combine: Callable[[Node, Node], Node]) -> Rule:
    """Return the rule for a primitive applied to its own result."""
    return lambda node: combine(node, node.operands[0]) if node.operands[0].primitive is node.primitive else None


def _compose_transposes(outer: Node, inner: Node) -> Node:
    return p.transpose(*inner.operands, order=tuple(inner.params["order"][axis] for axis in outer.params["order"]))


def _trivial_transpose(node: Node) -> Node | None:
    moved = [axis for axis in node.params["order"] if node.operands[0].shape[axis] != 1]
    return p.reshape(*node.operands, shape=node.shape) if moved == sorted(moved) else None


def _whole_slice(node: Node) -> Node | None:
    return node.operands[0] if node.params["ranges"] == tuple(map(range, node.operands[0].shape)) else None


def _partly_shared_index(node: Node) -> Node | None:
    """Leave a scatter an index that has all or none of the axes before its own, and likewise of those after."""
    (base, index, updates), axis = node.operands, node.params["axis"]
    parts = (slice(axis), slice(axis, axis + 1), slice(axis + 1, None))
    sources = [(index if math.prod(index.shape[part]) == 1 else updates).shape[part] for part in parts]
    shape = tuple(itertools.chain(*sources))
    return None if shape == index.shape else node.on(base, p.broadcast(index, shape=shape), updates)


_RULES: dict[Primitive, list[Rule]] = {
    p.add: [_neutral(-0.0, (0, 1))],  # Not +0.0, which turns -0.0 into +0.0.
    p.sub: [_neutral(0.0, (1,))],
    p.mul: [_neutral(1, (0, 1))],
    p.div: [_neutral(1, (1,))],
    p.neg: [_repeated(lambda outer, inner: inner.operands[0])],
    p.reshape: [_unless_type_changes, _repeated(lambda outer, inner: p.reshape(*inner.operands, shape=outer.shape))],
    p.transpose: [_trivial_transpose, _repeated(_compose_transposes)],
    p.borrowed: [lambda node: node.operands[1]],
    windows.conv: [windows.with_padding_apart],
    p.slice_: [_whole_slice],
    p.scatter: [_partly_shared_index],
    **{
        primitive: [_unless_type_changes]
        for primitive in (
            p.identity,
            p.stop_gradient,
            p.cast,
            p.broadcast,
            p.pad,
            p.concat,
            p.sum_,
            p.prod,
            p.max_,
            p.min_,
        )
    },
}


def _rewritten(node: Node) -> Node | None:
    if node.primitive is p.constant or node.primitive.kind in (Kind.CALL, Kind.RESULT):
        return passed_through(node)
    results = (rule(node) for rule in (_empty, _constants, *_RULES.get(node.primitive, ())))
    return next(filter(None, results), None)


def simplify(graph: Graph) -> Graph:
    """Return a graph with the same results, in which each output but a tape is a computed node of its own."""
    simple: dict[Node, Node] = {node: node for node in graph.inputs}
    unique: dict[Any, Node] = {}

    def admit(roots: list[Node], location: Location | None = None) -> None:
        for old in as_written(roots, simple.__contains__):
            node = Node(old.primitive, tuple(map(simple.__getitem__, old.operands)), old.params, old.shape, old.dtype)
            node.location = old.location or location
            if better := _rewritten(node):
                admit([better], node.location)
                node = simple[better]
            elif node.primitive.kind is not Kind.CALL:  # Two equal calls may each have an effect.
                node = unique.setdefault((node.primitive, node.operands, *node.params.items()), node)
            simple[old] = simple[node] = node

    admit([*graph.effects, *graph.outputs])
    # Results share no memory with inputs or with each other, since the user may write to them.
    outputs: list[Node] = []
    taken: set[Node] = set()
    for old in graph.outputs:
        node = simple[old]
        if not is_tape(node) and (node in taken or node.primitive.kind in (Kind.LEAF, Kind.RESULT)):
            node = p.identity(node)
            node.location = old.location
        taken.add(node)
        outputs.append(node)
    return Graph(graph.inputs, outputs, [simple[call] for call in graph.effects])
