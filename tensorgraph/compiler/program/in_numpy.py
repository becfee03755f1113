"""A graph as one Python function that calls NumPy for each node, which needs no compiler."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.backend import Backend
from ..ir import primitives as p
from ..ir.graph import Graph
from ..ir.node import Kind, Node, Primitive, Shape
from ..ir.reference import index_for
from .build import action_for

_SHARED_ELEMENTS = 1 << 10  # A leaf of no more than these is computed once, for all calls.


def numpy_function(primitive: Primitive, params: dict[str, Any], shape: Shape) -> Callable[..., Any]:
    """Return the function that gives a primitive's result, of this shape, in C order. Its operands must be so too."""
    if primitive.keeps_layout:
        return operator.methodcaller("reshape", shape)
    if shape and isinstance(primitive.evaluate, np.ufunc) and primitive.kind is Kind.ELEMENTWISE:
        return primitive.evaluate
    if primitive is p.slice_:
        index = index_for(params["ranges"])
        return lambda x: x[index].copy()
    if primitive is p.pad:
        inside = tuple(
            slice(before, extent - after) for extent, (before, after) in zip(shape, params["widths"], strict=True)
        )
        return functools.partial(_padded, shape, inside)
    evaluate = functools.partial(primitive.evaluate, **params) if params else primitive.evaluate
    return lambda *operands: np.asarray(evaluate(*operands), order="C")


def _padded(shape: Shape, inside: tuple[slice, ...], x: np.ndarray, fill: np.ndarray) -> np.ndarray:
    result = np.empty(shape, x.dtype)
    result[...], result[inside] = fill, x
    return result


def in_numpy(graph: Graph, backend: Backend, may_share: bool) -> Callable[..., list[Any]]:
    """Return a function like `Program.run`, for a simplified graph without sizes.

    Unless they `may_share` memory with the inputs and each other, the outputs have their own.
    """
    names = {node: f"v{number}" for number, node in enumerate([*graph.inputs, *graph.nodes])}
    last_readers = {operand: node for node in graph.nodes for operand in node.operands}
    lines, known, shared = [f"[{', '.join(names[x] for x in graph.inputs)}] = inputs"], list[Any](), set[Node]()
    for node in graph.nodes:
        primitive, operands = node.primitive, ", ".join(names[operand] for operand in node.operands)
        function = f"known{len(known)}"
        if primitive.kind is Kind.RESULT:
            lines.append(f"{names[node]} = {operands}[{node.params['number']}]")
        elif primitive.has_several_results:
            known.append(action_for(primitive, node.params, backend).run)
            lines.append(f"{names[node]} = {function}([{operands}])")
        elif primitive.kind is Kind.LEAF and math.prod(node.shape) <= _SHARED_ELEMENTS:
            known.append(numpy_function(primitive, node.params, node.shape)())
            names[node] = function
            shared.add(node)
        else:
            known.append(numpy_function(primitive, node.params, node.shape))
            lines.append(f"{names[node]} = {function}({operands})")
        done = [x for x in dict.fromkeys(node.operands) if last_readers[x] is node and x.size > _SHARED_ELEMENTS]
        lines += [f"del {names[x]}" for x in done if x not in graph.outputs]
    outputs, taken = [], shared if may_share else {*shared, *graph.inputs}
    for node in graph.outputs:
        owner = node
        while owner.primitive.keeps_layout:
            owner = owner.operands[0]
        is_shared = owner in taken or (owner is not node and owner.primitive.kind is Kind.RESULT)
        outputs.append(names[node] + ".copy()" * is_shared)
        if not may_share:
            taken.add(owner)
    return _maker(len(known), (*lines, f"return [{', '.join(outputs)}]"))(*known)


@functools.lru_cache(maxsize=1024)
def _maker(count: int, lines: tuple[str, ...]) -> Callable[..., Any]:
    """Return a function that closes some lines over `count` values. Graphs that differ only in shapes share it."""
    head = f"def make({', '.join(f'known{number}' for number in range(count))}):\n  def run(inputs, donation=None):"
    exec(compile("\n    ".join([head, *lines]) + "\n  return run", __file__, "exec"), namespace := dict[str, Any]())
    return namespace["make"]
